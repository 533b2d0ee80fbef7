"""What converting and searching documents costs: python tests/benchmarks/documents.py

Figures are CPU time, of this process and of the converter that it starts.
"""

import os
import resource
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import anyio

sys.path.insert(0, str(Path(__file__).parents[2]))

from botledger.adapters.documents import ChildConverter
from botledger.adapters.library.folder import FolderStore
from botledger.application.files.library import Library
from tests.support.documents import pdf, word, workbook

LINE = "The quarterly figures were reviewed, and the board agreed to revisit them in spring."
PAGE = "\n".join([LINE] * 40)


async def timed(name, work):
    def spent():
        usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        return sum(each.ru_utime + each.ru_stime for each in usages)

    start = spent()
    result = await work
    print(f"{name}: {spent() - start:.3f} s")
    return result


async def main(root):
    library = Library(FolderStore(root), ChildConverter())
    files = {f"{n} paragraphs.docx": word(*[LINE] * n) for n in (400, 4000)}
    files |= {f"{n} rows.xlsx": workbook(A=[["Rent", *range(9)]] * n) for n in (2000, 20_000)}
    files |= {f"{n} pages.pdf": pdf(*[PAGE] * n) for n in (10, 100)}
    for name, data in files.items():
        await library.put("one", name, data)
        await timed(name, library.read("one", name))
    letter = word(*[LINE] * 40)
    for number in range(100):
        await library.put("many", f"{number}.docx", letter)
    for name in ("100 letters, first search", "100 letters, again"):
        found = await timed(name, library.search("many", "zebrafish", timeout=600))
        assert found.stopped is None


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        anyio.run(main, os.fspath(folder))
