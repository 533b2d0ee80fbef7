from datetime import datetime

import pytest

from botledger.adapters import documents
from botledger.adapters.documents import ChildConverter
from botledger.domain.files.documents import Unreadable
from tests.support.documents import encrypted, pdf, slides, swollen, word, workbook

pytestmark = pytest.mark.anyio


async def converted(files, **limits):
    names, results = list(files), {}

    async def each(index, result):
        results[names[index]] = result

    await ChildConverter(**limits).convert(list(files.items()), each)
    assert results.keys() == files.keys()
    return results


async def test_each_kind_gives_its_text_as_it_was_typed():
    text = await converted(
        {
            "a.docx": word("Ship order_form * 2 on Friday", "Café 季度发票"),
            "B.PPTX": slides("Roadmap", "Mention the budget"),
            "c.pdf": pdf("First page", "Second page"),
            "empty.docx": word(),
        }
    )
    assert text["a.docx"] == "Ship order_form * 2 on Friday\n\nCafé 季度发票\n"
    assert "# Roadmap" in text["B.PPTX"]
    assert "Mention the budget" in text["B.PPTX"]
    assert text["c.pdf"].split() == ["First", "page", "Second", "page"]
    assert text["empty.docx"] == ""


@pytest.mark.parametrize("anyio_backend", ["asyncio", "trio"])
async def test_a_workbook_keeps_every_digit_and_every_sheet():
    day = datetime(2030, 1, 2)  # noqa: DTZ001 (Excel has no time zones)
    rows = [["00123", 1234567.89, "NA"], [], [None, day, "a|b\nc", "=B1*2", 0.1 + 0.2]]
    text = await converted({"a.xlsx": workbook(Sums=rows, Other=[[1]])})
    assert text["a.xlsx"].splitlines() == [
        "## Sums",
        "| 00123 | 1234567.89 | NA |",
        r"|  | 2030-01-02 | a\|b c | =B1*2 | 0.3 |",
        "",
        "## Other",
        "| 1 |",
    ]


async def test_a_bad_file_is_told_by_its_cause_and_spoils_no_other():
    good = word("Fine")
    bad = {
        "cut.docx": (good[: len(good) // 2], "is damaged"),
        "nothing.xlsx": (b"", "is damaged"),
        "renamed.pptx": (good, "is not a .pptx"),
        "cut.pdf": (pdf("Text")[:300], "is damaged"),
        "locked.docx": (encrypted(good), "is encrypted"),
        "locked.pdf": (pdf("Text", password="password"), "is encrypted"),
        "scan.pdf": (pdf(""), "OCR"),
        "old.xls": (b"", "Save it as .xlsx"),
        "big.docx": (swollen(good, "word/document.xml", 40), "expands"),
        "huge.xlsx": (swollen(workbook(A=[[1]]), "xl/workbook.xml", 257), "expands"),
    }
    results = await converted({name: data for name, (data, _) in bad.items()} | {"ok.docx": good})
    assert results.pop("ok.docx") == "Fine\n"
    for name, result in results.items():
        assert bad[name][1] in result.why, name
        assert result.lasting


async def test_a_file_that_takes_too_long_is_stopped_and_the_next_is_converted():
    slow = swollen(workbook(A=[[1]]), "xl/worksheets/sheet1.xml", 60, b"<?a?>")
    results = await converted({"slow.xlsx": slow, "ok.xlsx": workbook(A=[[1]])}, cpu_s=1.5)
    assert results["slow.xlsx"] == Unreadable("takes over 1.5 s to convert. Split it.")
    assert results["ok.xlsx"] == "## A\n| 1 |\n"


async def test_a_file_that_needs_too_much_memory_is_refused():
    files = {"a.xlsx": swollen(workbook(A=[[1]]), "xl/workbook.xml", 200)}
    results = await converted(files | {"ok.xlsx": workbook(A=[[1]])}, memory_bytes=180 * 2**20)
    assert "expands" in results["a.xlsx"].why
    assert results["ok.xlsx"] == "## A\n| 1 |\n"


async def test_without_the_extra_a_document_gives_the_install_command(monkeypatch):
    monkeypatch.setattr(documents, "find_spec", lambda name: None)
    result = (await converted({"a.pdf": b""}))["a.pdf"]
    assert "pip install" in result.why
    assert "[documents]" in result.why
    assert not result.lasting
