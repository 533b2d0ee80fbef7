"""The built-in tools, and `tool`, which makes one of any typed function."""

import os
from collections.abc import Iterable

from botledger.adapters.tools.function import FunctionTool, tool
from botledger.application.files.library import Library
from botledger.application.ports.tool import Tool

__all__ = ["FunctionTool", "built_in", "tool"]


def built_in(library: Library, protected: Iterable[str | os.PathLike[str]] = ()) -> list[Tool]:
    """The file tools keep out of `protected`, which should name the home, and of the libraries."""
    from botledger.adapters.tools.kit import kit

    paths = filter(None, (*protected, library.local_folder))
    return kit(library, tuple(os.path.abspath(path) for path in paths))  # noqa: PTH100
