import pytest

from botledger import BadInput, NameTaken, NotFound, StaleSave
from botledger.adapters.documents import ChildConverter
from botledger.adapters.library.folder import FolderStore
from botledger.application.files.library import Library
from botledger.domain.files.library import MAX_FILE_BYTES, MAX_TEXT_BYTES, Found, Hit

pytestmark = pytest.mark.anyio


@pytest.fixture(params=["asyncio", "trio"])
def anyio_backend(request):
    return request.param


@pytest.fixture
def library(tmp_path):
    return Library(FolderStore(tmp_path), ChildConverter())


async def test_a_name_is_taken_in_every_spelling(library):
    await library.put("ann", "Notes/café.txt", b"first")
    with pytest.raises(NameTaken):
        await library.put("ANN", "Notes/café.txt", b"second")
    with pytest.raises(NameTaken):
        await library.make_folder("ann", "Notes/café.txt")
    for path in ("Notes/CAFÉ.txt", "Notes/cafe\u0301.txt", "notes/other.txt"):
        with pytest.raises(BadInput, match="letter case or Unicode form"):
            await library.put("ann", path, b"second")
    with pytest.raises(BadInput, match="is a file"):
        await library.put("ann", "Notes/café.txt/inside", b"second")
    assert await library.get("ann", "Notes/café.txt") == b"first"


async def test_sizes_are_limited_to_the_byte(library):
    await library.put("ann", "big", b"x" * MAX_FILE_BYTES)
    assert len(await library.get("ann", "big")) == MAX_FILE_BYTES
    await library.save_text("ann", "text", "x" * MAX_TEXT_BYTES)
    with pytest.raises(BadInput, match="16 MiB"):
        await library.put("ann", "bigger", b"x" * (MAX_FILE_BYTES + 1))
    with pytest.raises(BadInput, match="1 MiB"):
        await library.read_text("ann", "big")
    with pytest.raises(BadInput, match="1 MiB"):
        await library.save_text("ann", "more", "é" * (MAX_TEXT_BYTES // 2 + 1))
    assert [entry.name for entry in await library.list("ann")] == ["big", "text"]


async def test_a_save_keeps_the_files_form_and_needs_its_current_version(library):
    await library.put("ann", "a.txt", "one\r\n".encode("utf-16"))
    read = await library.read_text("ann", "a.txt")
    version = await library.save_text("ann", "a.txt", read.text + "two\n", read.version)
    with pytest.raises(StaleSave):
        await library.save_text("ann", "a.txt", "stale", read.version)
    with pytest.raises(NameTaken):
        await library.save_text("ann", "a.txt", "blind")
    assert await library.get("ann", "a.txt") == "one\r\ntwo\r\n".encode("utf-16")
    await library.delete("ann", "a.txt")
    with pytest.raises(StaleSave):
        await library.save_text("ann", "a.txt", "too late", version)


async def test_what_is_not_text_cannot_be_edited(library):
    await library.put("ann", "a.txt", "café".encode("cp1252"))
    with pytest.raises(BadInput, match="not UTF-8"):
        await library.read_text("ann", "a.txt")


async def test_the_filter_narrows_one_folder(library):
    for path in ("Report.txt", "reports/old report.txt", "plan.txt"):
        await library.put("ann", path, b"")
    assert [e.name for e in await library.list("ann", name="REPORT")] == ["reports", "Report.txt"]
    with pytest.raises(NotFound):
        await library.list("ann", "absent")


async def test_a_search_says_exactly_when_it_is_incomplete(library, tmp_path):
    await library.put("ann", "b/c.txt", b"x\nhit hit\n")
    await library.put("ann", "a.txt", b"hit")
    await library.put("ann", "binary", b"\0hit")
    hits = (Hit("a.txt", 1, "hit"), Hit("b/c.txt", 2, "hit hit"))
    assert await library.search("ann", "hit", limit=2) == Found(hits)
    cut = await library.search("ann", "hit", limit=1)
    assert cut == Found(hits[:1], "Stopped at 1 hits; there are more.")
    assert "after 0 s" in (await library.search("ann", "hit", timeout=0)).stopped
    (tmp_path / "ann/huge").write_bytes(b"x" * (MAX_FILE_BYTES + 1))
    assert "'huge'" in (await library.search("ann", "hit")).stopped


async def test_only_a_bot_that_exists_has_a_library(tmp_path):
    async def exists(bot):
        return bot == "ann"

    library = Library(FolderStore(tmp_path), ChildConverter(), exists)
    assert await library.list("ann") == []
    with pytest.raises(NotFound, match="No Bot"):
        await library.put("bob", "a", b"")
    with pytest.raises(BadInput, match="not a Bot's name"):
        await library.list("../ann")
