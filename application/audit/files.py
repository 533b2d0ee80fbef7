"""Exports as files."""

import os
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from botledger.application.audit import jsonl
from botledger.application.audit.jsonl import Export, Exported
from botledger.application.audit.source import Source
from botledger.application.drafts import replacing, sync_folder
from botledger.application.ids import new_id
from botledger.domain.errors import BadInput

File = str | os.PathLike[str]


@contextmanager
def opened(path: File) -> Iterator[Export]:
    try:
        stream = _expanded(path).open("rb")
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    with stream:
        yield Export(stream, str(path))


def export(source: Source, path: File, *, text: bool) -> Exported:
    """The file appears whole or not at all, and only its owner can read it."""
    try:
        target = _expanded(path).resolve()
        if target.exists() and not _is_replaceable(target):
            raise BadInput(f"{path} exists and is not an export. Name another file.")
        with replacing(target, f".botledger-{new_id()}.part", mode=0o600) as out, source.trusted():
            exported = jsonl.write(source, out, text=text)
        sync_folder(target.parent)
    except OSError as error:
        raise BadInput(f"Cannot write {path}: {error.strerror}. Name another place.") from None
    return exported


def _expanded(path: File) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path's raises for "~typo")


def _is_replaceable(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        start = stream.read(100)
    return not start or start.removeprefix(BOM_UTF8).lstrip().startswith(jsonl.SIGNATURE)
