"""Noticing that `botledger.toml` was edited while a ledger is open."""

import logging
import time
from pathlib import Path

from botledger.adapters.settings import FILE_NAME, load
from botledger.application.settings import Settings
from botledger.domain.errors import BadInput

_LOOK_AGAIN_S = 0.05


class Watch:
    def __init__(self, home: Path) -> None:
        """Make it before the file is first read, so that no edit falls between the two."""
        self._home = home
        self._seen = self._stamp()
        self._looked_at = 0.0

    def edited(self) -> Settings | None:
        """The settings, once after each edit. A file that is wrong changes nothing."""
        if (now := time.monotonic()) - self._looked_at < _LOOK_AGAIN_S:
            return None
        self._looked_at, stamp = now, self._stamp()
        if stamp is None or stamp == self._seen:
            return None
        self._seen = stamp
        try:
            return load(self._home)
        except BadInput as error:
            logging.getLogger("botledger").warning("%s The earlier settings stay.", error)
            return None

    def _stamp(self) -> tuple[int, int] | None:
        try:
            found = (self._home / FILE_NAME).stat()
        except OSError:
            return None
        return found.st_mtime_ns, found.st_size
