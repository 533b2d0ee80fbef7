from tests.support.cli import cli, server

__all__ = ["cli", "server"]
