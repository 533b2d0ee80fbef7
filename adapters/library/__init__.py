"""Where the Bots' private files are kept: a folder, or whatever a URL's scheme names."""

import os
from pathlib import Path

from botledger.adapters import plugins
from botledger.adapters.documents import ChildConverter
from botledger.adapters.library.folder import FolderStore
from botledger.application.files.library import BotExists, Library
from botledger.application.ports.library import LibraryStore
from botledger.application.settings import Settings

DEFAULT_FOLDER = "libraries"


def open_library(home: Path, settings: Settings, exists: BotExists | None = None) -> Library:
    """Nothing is created, and nothing connected to, until it is needed."""
    return Library(_store(settings.library or DEFAULT_FOLDER, home), ChildConverter(), exists)


def _store(location: str, home: Path) -> LibraryStore:
    scheme, is_url, _ = location.partition("://")
    if not is_url:
        return FolderStore(home / os.path.expanduser(location))  # noqa: PTH111 (Path's can raise)
    connect = plugins.load("library", scheme, otherwise="fsspec")
    store: LibraryStore = connect(location, home)
    return store
