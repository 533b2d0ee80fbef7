"""Searching a library against grep, and what a process costs: python tests/benchmarks/library.py

The library is 5,000 files of 20 KB in 50 folders, cut from the source of Python's standard library.
A second has its letters replaced with Cyrillic ones. An argument multiplies the number of files.
Figures are the best wall time of 7, from a warm cache.
"""

import subprocess
import sys
import sysconfig
from collections.abc import Callable
from functools import partial
from pathlib import Path
from string import ascii_lowercase
from tempfile import TemporaryDirectory
from time import perf_counter

import anyio

from botledger.adapters.documents import ChildConverter
from botledger.adapters.library.folder import FolderStore
from botledger.adapters.processes import Process, environment
from botledger.application.files.library import Library

FILE_BYTES = 20_000
CYRILLIC = str.maketrans(ascii_lowercase, "абцдефгхийклмнопярстувшжыз")
QUERIES = {
    "english": ("Quarterly Invoice", "zebrafish", "Café Crème", "4711-0815", "季度发票"),
    "cyrillic": ("Квартальный Счёт", "договор"),
}


def fill(folder: Path, files: int) -> None:
    sources = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    text = "".join(source.read_text("utf-8") for source in sources)
    data = (text.translate(CYRILLIC) if folder.name == "cyrillic" else text).encode()
    for n in range(files):
        start = n * FILE_BYTES % (len(data) - FILE_BYTES)
        path = folder / f"folder-{n // 100}" / f"file-{n}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(data[start : start + FILE_BYTES].decode(errors="ignore"), "utf-8")


def best_ms(work: Callable[[], object]) -> float:
    times = []
    for _ in range(7):
        start = perf_counter()
        work()
        times.append(perf_counter() - start)
    return 1000 * min(times)


def grep(flags: str, query: str, folder: Path) -> None:
    env = environment() | {"LC_ALL": "C.UTF-8"}
    assert subprocess.run(["grep", flags, query, folder], env=env).returncode == 1


def search(library: Library, bot: str, query: str) -> None:
    found = anyio.run(library.search, bot, query)
    assert (found.hits, found.stopped) == ((), None)


async def run_true(times: int) -> None:
    async def drop(_: bytes) -> None: ...

    for _ in range(times):
        await Process(["true"], env=environment()).run(drop)


def compare(folder: Path, query: str) -> str:
    ours = best_ms(
        partial(search, Library(FolderStore(folder.parent), ChildConverter()), folder.name, query)
    )
    line = f"{folder.name}, {query}: {ours:.0f} ms"
    for flags in ("-r", "-ri"):
        theirs = best_ms(partial(grep, flags, query, folder))
        line += f"; grep {flags} {theirs:.0f} ms ({ours / theirs:.1f}x)"
    return line


def main(scale: int) -> None:
    for bot, queries in QUERIES.items():
        with TemporaryDirectory() as root:
            fill(Path(root, bot), 5000 * scale)
            for query in queries:
                print(compare(Path(root, bot), query))
    bare = best_ms(lambda: [subprocess.run(["true"]) for _ in range(20)]) / 20
    print(f"true: {best_ms(partial(anyio.run, run_true, 20)) / 20:.1f} ms; bare {bare:.1f} ms")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1)
