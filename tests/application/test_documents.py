"""Documents in libraries, in work folders and on messages."""

import anyio
import pytest

import botledger
from botledger import Attachment, BadInput
from botledger.adapters.documents import ChildConverter
from botledger.adapters.library.folder import FolderStore
from botledger.adapters.library.fsspec import FsspecStore
from botledger.application.files.library import Library
from botledger.testing import ScriptedProvider
from tests.support.bots import calls, results
from tests.support.cli import cli, server  # noqa: F401
from tests.support.documents import pdf, word, workbook
from tests.support.ledgers import bytes_on_disk, opened, parts

pytestmark = pytest.mark.anyio

SHEET = workbook(Costs=[["Rent", 900], ["Zebrafish food", 12]])
LONG = "".join(f"line {number}\n" for number in range(1, 6001))


class Counting:
    """The real converter, which notes what it is given, and can do something after each file."""

    def __init__(self):
        self.names, self.meanwhile = [], anyio.lowlevel.checkpoint

    async def convert(self, files, each):
        async def noted(index, result):
            self.names.append(files[index][0])
            await self.meanwhile()
            await each(index, result)

        await ChildConverter().convert(files, noted)


@pytest.fixture
def library(tmp_path):
    return Library(FolderStore(tmp_path), Counting())


def places(found):
    return sorted((hit.path, hit.line, hit.text) for hit in found.hits)


async def test_search_finds_text_in_documents_and_converts_each_once(library):
    files = {"a/costs.xlsx": SHEET, "b.docx": word("Intro", "Zebrafish food is dear")}
    files |= {"c.pdf": pdf("One\nBuy zebrafish food"), "bad.pdf": b"%PDF", "d": b"zebrafish food"}
    for path, data in files.items():
        await library.put("ann", path, data)
    first, second = [await library.search("ann", "zebrafish FOOD") for _ in range(2)]
    assert places(first) == places(second)
    assert places(first) == [
        ("a/costs.xlsx", 3, "| Zebrafish food | 12 |"),
        ("b.docx", 3, "Zebrafish food is dear"),
        ("c.pdf", 2, "Buy zebrafish food"),
        ("d", 1, "zebrafish food"),
    ]
    for found in (first, second):
        assert [each.path for each in found.unsearched] == ["bad.pdf"]
        assert "'bad.pdf' is damaged" in found.stopped
    assert (await library.read("ann", "b.docx", line=3)).text == "Zebrafish food is dear\n"
    assert sorted(library.converter.names) == ["a/costs.xlsx", "b.docx", "bad.pdf", "c.pdf"]
    assert [entry.name for entry in await library.list("ann", "a")] == ["costs.xlsx"]
    assert (await library.search("bob", "zebrafish")).hits == ()


@pytest.mark.parametrize("how", ["file", "fsspec", "folder", "bot", "by hand", "replaced"])
async def test_a_documents_text_goes_with_it(library, tmp_path, how):
    if how == "fsspec":
        library = Library(FsspecStore(f"file://{tmp_path}", tmp_path), Counting())
    await library.put("ann", "a/costs.xlsx", SHEET)
    await library.read("ann", "a/costs.xlsx")
    assert b"Zebrafish" in bytes_on_disk(tmp_path)
    if how in ("by hand", "replaced"):
        (tmp_path / "ann/a/costs.xlsx").unlink()
        if how == "replaced":
            (tmp_path / "ann/a/costs.xlsx").write_bytes(workbook(A=[[1]]))
        assert (await library.search("ann", "zebrafish")).hits == ()
    elif how == "bot":
        await library.erase("ann")
    else:
        await library.delete("ann", "a" if how == "folder" else "a/costs.xlsx", recursive=True)
    assert b"Zebrafish" not in bytes_on_disk(tmp_path)


async def test_a_document_deleted_while_it_is_converted_leaves_no_text(library, tmp_path):
    await library.put("ann", "costs.xlsx", SHEET)
    library.converter.meanwhile = lambda: library.delete("ann", "costs.xlsx")
    await library.search("ann", "zebrafish")
    assert library.converter.names == ["costs.xlsx"]
    assert b"Zebrafish" not in bytes_on_disk(tmp_path)


async def test_a_search_that_runs_out_of_time_says_so_and_keeps_what_it_converted(library):
    for name in "ab":
        await library.put("ann", f"{name}.xlsx", SHEET)
    library.converter.meanwhile = lambda: anyio.sleep(1)
    found = await library.search("ann", "zebrafish", timeout=1)
    assert (len(found.hits), "Search again" in found.stopped) == (1, True)
    library.converter.meanwhile = anyio.lowlevel.checkpoint
    found = await library.search("ann", "zebrafish")
    assert (len(found.hits), found.stopped) == (2, None)
    assert library.converter.names.count("a.xlsx") == 1


async def test_a_bot_reads_documents_and_goes_on_after_a_bad_one(tmp_path):
    (work := tmp_path / "work").mkdir()
    (work / "costs.xlsx").write_bytes(SHEET)
    (work / "bad.xlsx").write_bytes(SHEET[:500])
    wanted = [("read_file", {"path": "costs.xlsx", "start_line": 2, "end_line": 2})]
    wanted += [("read_file", {"path": "bad.xlsx"}), ("library_read", {"path": "long.txt"})]
    wanted += [("library_read", {"path": "long.txt", "start_line": 6000})]
    provider = ScriptedProvider(calls(*wanted), "Done")
    async with opened(tmp_path / "home", provider) as ledger:
        tools = ["read_file", "library_read"]
        await ledger.bots.create("ann", route="main", tools=tools, folders=[work], trim=False)
        await ledger.library.put("ann", "long.txt", LONG.encode("utf-16"))
        assert (await ledger.bots.chat("ann", "Read")).text == "Done"
    row, bad, start, end = results(provider.calls[-1])
    assert row.text == "| Rent | 900 |\n"
    assert (bad.failed, "is damaged" in bad.text) == (True, True)
    assert start.text.endswith("2110\n[Cut. It has 6,000 lines. Read on with start_line=2111.]")
    assert end.text == "line 6000\n"


async def read_the_end(call):
    said = next(m.text for m in call.messages if " id='" in m.text)
    return calls(("read_attachment", {"id": said.split(" id='")[1][:8], "start_line": 6000}))


def test_attachments_are_shown_and_the_rest_of_a_long_one_can_be_read(tmp_path):
    (tmp_path / "costs.xlsx").write_bytes(SHEET)
    files = [tmp_path / "costs.xlsx", Attachment("long.txt", LONG.encode())]
    provider = ScriptedProvider("Seen", read_the_end, "Done")
    with botledger.open_sync(tmp_path / "home", **parts(provider)) as ledger:
        ledger.bots.create("ann", route="main")
        first, again = (ledger.bots.chat("ann", "Look", attachments=files, key="k") for _ in "12")
        assert first.id == again.id
        assert ledger.bots.chat("ann", "How does it end?").text == "Done"
    said = provider.calls[0].messages[-1].text
    assert said.startswith("Look\n\n<attachment name='costs.xlsx'>\n## Costs\n| Rent | 900 |\n")
    assert ("line 1\n" in said, "line 6000" in said) == (True, False)
    assert results(provider.calls[-1])[0].text == "line 6000\n"


async def test_an_attachment_stays_in_its_chat_and_is_forgotten_with_its_turn(tmp_path):
    async def pry(_):
        return await read_the_end(provider.calls[0])

    provider = ScriptedProvider("Seen", pry, "Done")
    async with opened(tmp_path, provider) as ledger:
        await ledger.bots.create("ann", route="main")
        mine, other = [Attachment("a", LONG.encode())], [Attachment("a", b"x\n" * 20_000)]
        turn = await ledger.bots.chat("ann", "Look", attachments=mine, tenant="acme")
        await ledger.bots.chat("ann", "Look", attachments=other, tenant="rival")
        assert "no attachment" in results(provider.calls[-1])[0].text
        assert b"line 6000" in bytes_on_disk(tmp_path)
        await ledger.audit.forget(turn.id)
        assert b"line 6000" not in bytes_on_disk(tmp_path)


@pytest.mark.parametrize(
    ("files", "why"),
    [
        (["missing.txt"], "Cannot attach"),
        (["."], "Cannot attach"),
        ("a.txt", "must be a list"),
        ([b"data"], "is a path"),
        ([Attachment("a.png", b"\x89PNG\0")], "is binary"),
        ([Attachment("a.xlsx", b"PK")], "is damaged"),
    ],
)
async def test_a_bad_attachment_is_refused_and_nothing_is_sent(tmp_path, files, why):
    async with opened(tmp_path, provider := ScriptedProvider("Hi")) as ledger:
        await ledger.bots.create("ann", route="main")
        with pytest.raises(BadInput, match=why):
            await ledger.bots.chat("ann", "Look", attachments=files)
        assert not provider.calls
        assert (await ledger.bots.chat("ann", "Hello")).text == "Hi"


def test_the_command_line_reads_searches_and_attaches(cli, tmp_path):  # noqa: F811
    (file := tmp_path / "costs.xlsx").write_bytes(SHEET)
    cli.json("bot", "create", "ann", "--route", "paid")
    cli.json("library", "put", "ann", file)
    assert cli("library", "read", "ann", "costs.xlsx", "--line", 3).out == (
        "| Zebrafish food | 12 |\n"
    )
    assert cli("library", "search", "ann", "rent").out == "costs.xlsx:2: | Rent | 900 |\n"
    cli.json("chat", "ann", "Sum it", "--attach", file)
    assert "| Rent | 900 |" in cli.json("bot", "history", "ann")["messages"][0]["text"]
