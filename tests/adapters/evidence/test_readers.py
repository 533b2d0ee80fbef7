import gzip
import json

import pytest

from botledger.adapters.evidence import outcomes, read_livebench, read_outcomes
from botledger.domain.errors import BadInput
from botledger.domain.money import usd

GOOD = json.dumps(
    {
        "id": "1",
        "category": "sums",
        "prompt": "What is 2 + 2?",
        "outcomes": {
            "a": {"score": 1, "cost_usd": 9.99e-05, "output_tokens": 7.0, "answer": "4.0"},
            "b": {"score": True, "cost_usd": None, "output_tokens": None, "answer": 4},
            "c": {"score": 0, "answer": None},
            "other": {"score": 0},
        },
    }
)
TABLE = "model,code_generation,olympiad\nnew-1-high,80.5,90\nnew-2,40,\n"


@pytest.fixture
def saved(tmp_path):
    def save(content, name="file"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


def read(path):
    return read_outcomes(path, {"a", "b", "c"})


def test_nulls_are_valid_and_other_models_are_counted(saved):
    imported = read(saved(GOOD))
    [row] = imported.rows
    assert (row.kind, row.scores) == ("sums", {"a": 1, "b": 1, "c": 0})
    assert [(o.cost_usd, o.output_tokens, o.answer) for o in row.outcomes] == [
        (usd("0.0000999"), 7, 0),
        (None, None, 0),
        (None, None, None),
    ]
    assert imported.skipped == {"other": 1}


@pytest.mark.parametrize(
    "content", [gzip.compress(GOOD.encode()), f"\ufeff{GOOD}\r\n\r\n"], ids="zw"
)
def test_how_a_file_was_saved_makes_no_difference(saved, content):
    assert read(saved(content)) == read(saved(GOOD))


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ('"score": 1,', '"score": 2,', "'a'.*score"),
        ('"score": 1,', '"score": "nan",', "'a'.*score"),
        ('"score": 1,', "", "'a'.*score"),
        ("9.99e-05", "-1", "'a'.*cost_usd"),
        ("7.0", "7.5", "'a'.*output_tokens"),
        ('"other": {', '"other": {"effort": "hihg", ', "'other'.*'high'"),
        ('"prompt"', '"task"', "prompt"),
        ("What is 2 + 2?", " ", "prompt"),
        ("sums", "a\\u001bb", "category"),
        ("}}}", "", "JSON object"),
    ],
)
def test_a_bad_row_is_refused_with_its_line_and_field(saved, old, new, named):
    with pytest.raises(BadInput, match=f"line 3: .*{named}"):
        read(saved(f"{GOOD}\n\n{GOOD.replace(old, new)}\n"))


@pytest.mark.parametrize(
    ("content", "cause"),
    [("", "no outcomes"), (GOOD.encode("utf-16"), "UTF-8"), (gzip.compress(b"  ")[:-6], "gzip")],
    ids=range(3),
)
def test_an_unreadable_file_is_refused_with_the_cause(saved, content, cause):
    with pytest.raises(BadInput, match=cause):
        read(saved(content))


@pytest.mark.parametrize(
    "limit", ["MAX_LINE_CHARS", "MAX_CHARS", "MAX_LINES", "MAX_OUTCOMES", "MAX_CATEGORIES"]
)
def test_every_limit_holds_after_unpacking(saved, monkeypatch, limit):
    monkeypatch.setattr(outcomes, limit, 1)
    with pytest.raises(BadInput, match="over"):
        read(saved(gzip.compress(f"{GOOD}\n{GOOD.replace('sums', 'more')}".encode())))


def test_a_table_gives_qualities_by_category(saved):
    board = read_livebench(saved(TABLE)).leaderboard
    assert board.quality("new-1", "high", "code") == 0.92
    assert board.quality("new-2", None, "code") < 0.75


def test_a_spreadsheets_table_reads_the_same(saved):
    excel = "\ufeffScores\r\n" + TABLE.replace(",", ";").replace(".", ",").replace("model", "Model")
    assert read_livebench(saved(excel + ";;\n")) == read_livebench(saved(TABLE))


def test_a_row_with_cells_missing_is_skipped_and_named(saved):
    release = read_livebench(saved(TABLE + "short,50\n"))
    assert (release.skipped, len(release.entries)) == (("short",), 2)


def test_a_new_task_needs_its_releases_categories(saved):
    table = saved(TABLE.replace("olympiad", "sudoku"))
    with pytest.raises(BadInput, match="'sudoku' is in no category"):
        read_livebench(table)
    categories = saved('{"Coding": ["code_generation"], "Reasoning": ["sudoku"]}', "categories")
    assert read_livebench(table, categories).entries["new-1-high"]["reasoning"] == 0.92


@pytest.mark.parametrize("row", ["x,101,1", "x,many,1", "x,1,1,1", "new-2,1,1", ",1,1"])
def test_a_bad_table_row_is_refused_with_its_line(saved, row):
    with pytest.raises(BadInput, match="line 4"):
        read_livebench(saved(TABLE + row))
