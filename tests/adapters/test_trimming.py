"""The decision graph, from its file."""

import json

import pytest

from botledger import BadInput, DecisionGraph, Trimmer

PICKED = ["hs_code", "name", "import_tariff", "category"]
TARIFFS = {
    "id": "tax-table-pick-fields",
    "match": {"tool": "read", "args": {"file_path": {"$re": "hs_codes"}}},
    "guard": {"minChars": 2000},
    "then": [{"act": "readJson", "path": "${args.file_path}", "limit": 3, "pick": PICKED}],
}
ROWS = [dict.fromkeys([*PICKED, "unit", "notes"], n) for n in range(8972)]
TABLE = json.dumps(ROWS)
REPLACED = "\n[a rule replaced the output: recall_output(1)]"


@pytest.fixture
def work(tmp_path):
    (work := tmp_path / "work").mkdir()
    (work / "hs_codes.json").write_text(TABLE)
    (work / "notes.txt").write_text("one\na.b\naxb\nfour\n")
    return work


@pytest.fixture
def shown(work):
    def trim(text=TABLE, failed=False, args=None, **changes):
        (file := work.parent / "graph.json").write_text(json.dumps([TARIFFS | changes]))
        trimmer = Trimmer(graph=DecisionGraph(file), folders=[work])
        return trimmer.trim("read", {"file_path": "hs_codes.json"} | (args or {}), text, failed)

    return trim


def test_a_rule_gives_the_count_and_four_fields_of_three_rows(shown):
    assert json.loads(shown().removesuffix(REPLACED)) == {
        "total": 8972,
        "first": [dict.fromkeys(PICKED, n) for n in range(3)],
    }
    assert shown(TABLE[:1999]) == TABLE[:1999]
    assert REPLACED not in shown(args={"file_path": "notes.txt"})


@pytest.mark.parametrize(
    ("guard", "applies"),
    [
        ({"exitCode": 0}, True),
        ({"exitCode": 1}, False),
        ({"fileExists": "${args.file_path}"}, True),
        ({"fileExists": "../graph.json"}, False),
        ({"regex": '"unit": 89\\d\\d'}, True),
        ({"regex": "(.*)*(.*)*!"}, False),
        ({"jsonPath": "$[0].hs_code"}, True),
        ({"jsonPath": "$.rows"}, False),
        ({"any": [{"exitCode": 1}, {"minChars": 1}]}, True),
        ({"all": [{"exitCode": 1}, {"minChars": 1}]}, False),
    ],
    ids=str,
)
def test_guards(shown, guard, applies):
    assert (REPLACED in shown(guard=guard)) == applies


@pytest.mark.parametrize(
    ("action", "wanted"),
    [
        ({"act": "readFileSlice", "start": 2, "end": 3}, "a.b\naxb\n["),
        ({"act": "grep", "pattern": "^${args.word}$"}, "Matching lines: 1\n2:a.b\n["),
        ({"act": "stat"}, '{"bytes": 17, "modified": "2'),
    ],
)
def test_actions(shown, action, wanted):
    assert shown(then=[action | {"path": "notes.txt"}], args={"word": "a.b"}).startswith(wanted)


def test_a_rule_never_hides_a_failure(shown):
    text = "reading\n" * 400 + "error: bad row\n" + "reading\n" * 400 + "[Exit status 2.]"
    result = shown(text, failed=True, guard={"exitCode": 2})
    assert all(part in result for part in (REPLACED, "error: bad row", "[Exit status 2.]"))


@pytest.mark.parametrize("path", ["../private.txt", "link.txt", "missing.txt", "${args.none}"])
def test_an_action_that_may_not_or_cannot_read_changes_nothing(shown, work, path):
    (work.parent / "private.txt").write_text("private")
    (work / "link.txt").symlink_to(work.parent / "private.txt")
    without = Trimmer().trim("read", {"file_path": "hs_codes.json"}, TABLE)
    assert shown(then=[{"act": "readFileSlice", "path": path}]) == without


@pytest.mark.parametrize(
    ("change", "error"),
    [
        ({"then": [{"act": "exec", "cmd": "ls"}]}, r"nodes\[0\].then\[0\]: exec is refused"),
        ({"then": [{"act": "grep", "path": "a"}]}, "pattern is missing"),
        ({"guard": {"minChar": 1}}, "minChars"),
        ({"guard": {"regex": "(?=a)"}}, "guard.regex is not a usable expression"),
        ({"match": {"tool": {"re": "a"}}}, "match.tool must be a value"),
    ],
)
def test_a_bad_rule_is_refused_at_load(shown, change, error):
    with pytest.raises(BadInput, match=error):
        shown(**change)


@pytest.mark.parametrize("data", [TARIFFS, [TARIFFS], {"version": 1, "nodes": [TARIFFS]}])
def test_a_file_saved_on_windows_reads_the_same(work, data):
    (file := work / "g.json").write_text(json.dumps(data, indent=1), "utf-8-sig", newline="\r\n")
    trimmer = Trimmer(graph=DecisionGraph(file), folders=[work])
    assert REPLACED in trimmer.trim("read", {"file_path": "hs_codes.json"}, TABLE)
