"""The embedded model: llama.cpp on this machine, called like any other Chat server."""

from botledger.adapters.local.provider import LocalModel

__all__ = ["LocalModel"]
