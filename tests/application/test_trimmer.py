"""`botledger.Trimmer`, as an agent loop uses it."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from botledger import BadInput, NotFound, Trimmer
from botledger.application import trimming
from botledger.domain.trimming import compression
from tests.support.outputs import MARK, log, marks, numbered, source

READ = "read_file", {"path": "steps.py"}
RUN = "shell", "make test"
quick = settings(max_examples=60, derandomize=True, deadline=None)

LINES = st.sampled_from(
    ["", "x" * 3000, "ERROR it broke", "INFO fine", "a,b,c", "def f(x):", "# Title", "é漢\r", "İ"]
) | st.text(max_size=60)
BLOCKS = st.tuples(LINES, st.integers(1, 150), st.booleans()).map(
    lambda b: "\n".join(f"{b[0]}{n if b[2] else ''}" for n in range(b[1] if len(b[0]) < 99 else 3))
)
TEXTS = st.lists(BLOCKS, min_size=1, max_size=8).map("\n".join)


def filled_in(trimmer, shown):
    """What was shown, with each mark replaced by what it recalls."""

    def recalled(found):
        text = trimmer.recall(**marks(found[0])[0])
        return text.removesuffix("\n") if found[2] and not found[4] else text

    without_footer = re.sub(r"\n\[(?:This is an outline|A table of|At least).*\]", "", shown)
    return MARK.sub(recalled, without_footer)


@quick
@given(TEXTS, st.booleans(), st.sampled_from([READ, RUN]))
def test_recalling_every_mark_gives_the_original(text, failed, call):
    trimmer = Trimmer()
    assert filled_in(trimmer, trimmer.trim(*call, text, failed)) == text


@quick
@given(st.integers(1, 400), st.integers(0, 500))
def test_any_range_can_be_recalled(start, more):
    trimmer, text = Trimmer(), log()
    trimmer.trim(*RUN, text)
    assert trimmer.recall(1, start, start + more) == "".join(
        text.splitlines(keepends=True)[start - 1 : start + more]
    )
    assert trimmer.recall(1, start, start + more, "chars") == text[start - 1 : start + more]


@quick
@given(st.lists(st.tuples(st.sampled_from("ab"), st.none() | st.integers(0, 3)), max_size=10))
def test_a_model_that_reads_the_marks_never_has_stale_text(reads):
    """This reader has no recall. It fills a mark from what it last read after the same lines."""
    trimmer, last, after = Trimmer(), {}, {}
    for path, changed in reads:
        text = source(4, changed)
        shown, lines = trimmer.trim("read_file", {"path": path}, text), []
        for line in (last[path] if "same output" in shown else shown).splitlines():
            if run := re.match(r"\[(\d+) lines unchanged", line):
                for _ in range(int(run[1])):
                    lines.append(after[tuple(lines[-3:])])
            else:
                lines.append(line)
        assert lines == text.splitlines()
        last[path] = text
        after |= {tuple(lines[n - 3 : n]): lines[n] for n in range(3, len(lines))}


@quick
@given(TEXTS, TEXTS, st.sampled_from([READ, RUN]))
def test_a_failure_survives_every_repeat(before, after, call):
    trimmer, text = Trimmer(), f"{before}\nKeyError: 'total'\n{after}\n[Exit status 3.]"
    for _ in range(3):
        shown = trimmer.trim(*call, text, failed=True)
        assert "KeyError: 'total'" in shown
        assert shown.count("[Exit status 3.]") == 1


def test_one_broken_suite_among_many_keeps_its_error_and_the_exit_code():
    passing = [f"PASS src/part{n}.test.js" for n in range(600)]
    broken = ["FAIL src/cart.test.js", "  ● Test suite failed to run", "", "    No module './tax'"]
    text = "\n".join([*passing[:300], *broken, *passing[300:], "Tests: 600 passed", "exit code 1"])
    shown = Trimmer().trim(*RUN, text, failed=True)
    assert all(line in shown for line in [*broken, "exit code 1"])
    assert len(shown) < len(text) / 8


def test_a_read_after_a_write_shows_what_was_written():
    trimmer = Trimmer()
    assert trimmer.trim(*READ, "No such file.", failed=True) == "No such file."
    assert trimmer.trim("write_file", {"path": "steps.py", "content": "x"}, "Done.") == "Done."
    assert trimmer.trim(*READ, "x") == "x"


def test_an_identical_repeat_is_left_out_only_while_the_first_is_in_the_context():
    trimmer, text = Trimmer(), source()
    assert trimmer.trim(*READ, text) == text
    repeat = trimmer.trim("read_file", '{ "path": "steps.py" }', text)
    assert repeat == "[the same output as when this call was last made: recall_output(1)]"
    trimmer.compacted()
    assert trimmer.trim(*READ, text) == text == trimmer.recall(1)


def test_asking_again_for_what_was_cut_gets_all_of_it_once():
    trimmer, text = Trimmer(), source(100)
    first, second, third = (trimmer.trim(*READ, text) for _ in range(3))
    assert ("outline" in first, second, "same output" in third) == (True, text, True)


def test_an_outline_names_the_definitions_and_shows_the_one_that_the_task_is_about():
    shown = Trimmer("Why is step_31 slow?").trim(*READ, text := source(50))
    assert all(f"def step_{n}(" in shown for n in range(50))
    assert text[text.index("def step_31") : text.index("def step_32")] in shown
    assert "return value + 40\n" not in shown


@pytest.mark.parametrize(
    ("tool", "args", "text"),
    [
        ("read_file", {"path": "a.py", "start_line": 1, "end_line": 900}, source(100)),
        ("bash", "sed -n '1,900p' a.py", source(100)),
        ("bash", {"command": "cat package.json"}, json.dumps(list(range(500)), indent=4)),
        ("read_file", {"path": "a.log"}, log(100)),
    ],
    ids=["a range", "a range by sed", "padded JSON", "a short log"],
)
def test_a_short_file_or_a_chosen_range_is_shown_exactly(tool, args, text):
    assert Trimmer().trim(tool, args, text) == text


def test_lines_that_moved_say_by_how_much_and_numbers_never_seen_are_shown():
    trimmer, text = Trimmer(), source()
    trimmer.trim("bash", "cat a.py", text)
    assert trimmer.trim("bash", "nl a.py", numbered(text)) == numbered(text)
    shown = trimmer.trim("bash", "nl a.py", numbered("import os\n\n" + text))
    assert "import os" in shown
    assert "unchanged since last shown, but numbered +2" in shown


def test_long_json_gives_its_count_fields_samples_errors_and_what_the_task_names():
    rows = [{"sku": f"K{n:04}", "price": 1.10, "error": None} for n in range(2000)]
    rows[1500]["error"] = "out of stock"
    text = json.dumps({"rows": rows, "next": "page-2"}).replace("1.1,", "1.10,")
    trimmer = Trimmer("What does K0777 cost?")
    shown = trimmer.trim("list_stock", {}, text)
    wanted = "of 2,000", "sku, price, error", '"K0000","price":1.10', "K0777", "out of", "page-2"
    assert all(part in shown for part in wanted)
    assert (len(shown) < 600, trimmer.recall(**marks(shown)[0])) == (True, text)


def test_an_error_deep_in_a_json_string_survives_with_the_exit_code():
    shown = Trimmer().trim(*RUN, json.dumps({"stdout": log(), "exit_code": 1}), failed=True)
    assert all(part in shown for part in ("disk /dev/sdb is full", '"exit_code":1', "a sample"))


def test_short_json_loses_only_its_padding():
    value = {"rows": [{"name": "two  spaces", "n": n} for n in range(30)]}
    shown = Trimmer().trim("api", None, text := json.dumps(value, indent=4))
    assert (json.loads(shown), len(shown) < len(text) / 2) == (value, True)


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        (
            "id,name,price\n" + "".join(f"{n},item_{n},3\n" for n in range(2000)),
            ["id,name,price\n0,item_0", "777,item_777", "2,001 lines"],
        ),
        (
            "".join(f"src/f{n // 100}.py:{n}:    use(thing)\n" for n in range(2000)),
            ["src/f0.py:0:", "src/f19.py:1900:", "2,000 lines in 20 files"],
        ),
        (
            "".join(f"./src/part{n // 10}/file{n}.py\n" for n in range(2000))
            + "find: './x': Permission denied\n",
            ["./src/part0/: file0.py  file1.py", "Permission denied"],
        ),
        (
            ".:\nsrc\n\n" + "".join(f"./src/item_{n}:\nmain.py\nmore.py\n\n" for n in range(2000)),
            [".:  src", "src/item_777:  main.py  more.py"],
        ),
        (
            "".join(f"## Part {n}\n\nIt opens.\n\n{'It goes on. ' * 200}\n\n" for n in range(30)),
            ["## Part 17\n\nIt opens."],
        ),
        ("Start\n" + "waiting for the lock\n" * 100 + "End", ["lock\n[98 lines cut", "End"]),
        ("word " * 20_000 + "fatal: no remote " + "word " * 20_000, ["fatal: no remote"]),
    ],
    ids=["table", "hits", "paths", "tree", "Markdown", "repeats", "one line"],
)
def test_each_kind_keeps_what_it_is_read_for(text, wanted):
    shown = Trimmer("Find item_777").trim(*RUN, text)
    assert [part for part in wanted if part not in shown] == []
    assert len(shown) < len(text) / 4


def test_a_small_gain_is_skipped():
    text = source(3) + "and again and again\n" * 10
    assert Trimmer().trim(*RUN, text) == text


def test_a_stage_that_fails_leaves_the_output_as_it_was(monkeypatch):
    monkeypatch.setattr(compression, "choose", None)
    assert Trimmer().trim(*RUN, log()) == log()
    assert Trimmer().trim("odd", object(), log()) == log()


def test_the_oldest_originals_give_way_and_a_bad_recall_says_why(monkeypatch):
    monkeypatch.setattr(trimming, "MAX_KEPT_CHARS", 30_000)
    trimmer = Trimmer()
    for lines in (400, 401):
        trimmer.trim(*RUN, log(lines))
    with pytest.raises(NotFound, match="Make the call again"):
        trimmer.recall(1)
    with pytest.raises(BadInput, match="has 403 lines"):
        trimmer.recall(2, 999)
