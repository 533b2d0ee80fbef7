from tests.support.llama import llama

__all__ = ["llama"]
