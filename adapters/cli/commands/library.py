"""library and its subcommands."""

from pathlib import Path

from cyclopts import App

from botledger.adapters.cli.layout import table
from botledger.adapters.cli.shell import Shell
from botledger.domain.errors import BadInput
from botledger.domain.files.library import MAX_FILE_BYTES

PREVIEW_CHARS = 2000

app = App(name="library", help="Put, get, read, list and search a Bot's private files.")


@app.command
async def put(bot: str, file: str, path: str | None = None, /, *, shell: Shell) -> None:
    """Upload a file, byte for byte. A name that is taken is refused.

    Parameters
    ----------
    path
        Its place in the library, or a folder that ends in /. Default: its own name.
    """
    try:
        with Path(file).open("rb") as source:
            data = source.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise BadInput(f"Cannot read {file}: {error.strerror}. Check the path.") from None
    path = path if path and not path.endswith("/") else (path or "") + Path(file).name
    async with shell.ledger() as ledger:
        entry = await ledger.library.put(bot, path, data)
    shell.show(
        {"path": path, "size": entry.size}, lambda: [f"Stored {path}, {entry.size:,} bytes."]
    )


@app.command
async def get(bot: str, path: str, out: str, /, *, force: bool = False, shell: Shell) -> None:
    """Download a file, byte for byte.

    Parameters
    ----------
    out
        A file to write, or a folder to write it in.
    force
        Replace a file that has other content.
    """
    async with shell.ledger() as ledger:
        data = await ledger.library.get(bot, path)
    target = Path(out)
    try:
        target = target / Path(path).name if target.is_dir() else target
        if not force and target.is_file() and target.read_bytes() not in (b"", data):
            raise BadInput(f"{target} exists, with other content. Pass --force to replace it.")
        target.write_bytes(data)
    except OSError as error:
        raise BadInput(f"Cannot write {target}: {error.strerror}. Choose another place.") from None
    shell.show({"path": str(target), "size": len(data)}, lambda: [f"Wrote {target}."])


@app.command
async def read(
    bot: str, path: str, /, *, line: int = 1, preview: bool = False, shell: Shell
) -> None:
    """Show the text of a text, docx, xlsx, pptx or PDF file.

    Parameters
    ----------
    line
        Start here, as a search's hit gives it.
    preview
        Show only the first 2,000 characters.
    """
    chars = PREVIEW_CHARS if preview else MAX_FILE_BYTES
    async with shell.ledger() as ledger:
        passage = await ledger.library.read(bot, path, line=line, chars=chars)
    shell.show(passage, lambda: passage.text.removesuffix("\n").split("\n"))
    if passage.next:
        shell.note(f"It has {passage.lines:,} lines. Read on with --line {passage.next[0]}.")


@app.command(name="list")
async def list_files(bot: str, folder: str = "", /, *, name: str = "", shell: Shell) -> None:
    """List a folder.

    Parameters
    ----------
    name
        Only names that hold this text.
    """
    async with shell.ledger() as ledger:
        entries = await ledger.library.list(bot, folder, name=name)
    rows = [(f"{e.name}/", None) if e.is_folder else (e.name, f"{e.size:,}") for e in entries]
    shell.show(
        {"entries": entries},
        lambda: table(("~Name", ">Bytes"), rows) if rows else ["Nothing here."],
    )


@app.command
async def search(bot: str, text: str, /, *, limit: int = 100, shell: Shell) -> None:
    """Find the lines that hold a text, in any letter case. Documents are searched too."""
    async with shell.ledger() as ledger:
        found = await ledger.library.search(bot, text, limit=limit)
    lines = [f"{hit.path}:{hit.line}: {hit.text}" for hit in found.hits] or ["No line holds that."]
    missed = [f"{each.path!r} {each.why}" for each in found.unsearched[1:]]
    shell.show(found, lambda: [*lines, *filter(None, [found.stopped]), *missed])


@app.command
async def mkdir(bot: str, path: str, /, *, shell: Shell) -> None:
    """Make a folder."""
    async with shell.ledger() as ledger:
        await ledger.library.make_folder(bot, path)
    shell.show({"path": path}, lambda: [f"Made {path}."])


@app.command
async def delete(bot: str, path: str, /, *, recursive: bool = False, shell: Shell) -> None:
    """Delete a file or an empty folder.

    Parameters
    ----------
    recursive
        Delete a folder with all that is in it.
    """
    async with shell.ledger() as ledger:
        await ledger.library.delete(bot, path, recursive=recursive)
    shell.show({"path": path}, lambda: [f"Deleted {path}."])
