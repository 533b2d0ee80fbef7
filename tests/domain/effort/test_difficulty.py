"""Every row of the difficulty tables."""

import pytest

from botledger.domain.effort.difficulty import difficulty
from botledger.domain.effort.settings import EffortSettings


def padded(text, size):
    return text.ljust(size, " ")[: size - 1] + "x" if len(text) < size else text


@pytest.mark.parametrize(
    ("size", "score"),
    [
        (7, 0.05),
        (8, 0.15),
        (29, 0.15),
        (30, 0.3),
        (79, 0.3),
        (80, 0.45),
        (199, 0.45),
        (200, 0.6),
        (499, 0.6),
        (500, 0.75),
    ],
)
def test_length_gives_the_base(size, score):
    judged = difficulty(f"  {'x' * size}\n")
    assert (judged.score, judged.reasons) == (score, (f"len:{size}",))


@pytest.mark.parametrize(
    ("text", "size", "score", "reasons"),
    [
        ("Refactor", 40, 0.65, ["kw:refactor"]),
        ("refactor, debug", 500, 0.85, ["kw:refactor", "kw:debug"]),
        ("请refactor它", 40, 0.65, ["kw:refactor"]),
        ("整个", 40, 0.4, ["kw:整个"]),
        ("show", 40, 0.21, ["kw:show"]),
        ("thanks", 40, 0.09, ["kw:thanks"]),
        ("thanks, design all", 59, 0.2, ["kw:design", "kw:all", "kw:thanks"]),
        ("thanks", 60, 0.3, []),
        ("install the category book", 40, 0.3, []),
        ("```", 40, 0.45, ["code-block"]),
        ("Traceback", 40, 0.5, ["stack-trace"]),
        ("panic", 40, 0.5, ["stack-trace"]),
        ("see main.py", 40, 0.4, ["file-path"]),
        ("see example.google", 40, 0.3, []),
        ("x" * 39 + "？", 40, 0.24, ["short-question"]),
        ("x" * 59 + "?", 60, 0.3, []),
    ],
)
def test_words_and_shape(text, size, score, reasons):
    judged = difficulty(padded(text, size))
    assert (judged.score, list(judged.reasons[1:])) == (score, reasons)


@pytest.mark.parametrize(
    ("counts", "score", "band"),
    [
        ({"tool_calls": 5}, 0.3, "simple"),
        ({"attachments": 2}, 0.35, "simple"),
        ({"tool_calls": 6}, 0.4, "simple"),
        ({"tool_errors": 1}, 0.45, "moderate"),
        ({"tool_errors": 3}, 0.55, "moderate"),
        ({"tool_errors": 3, "tool_calls": 6, "attachments": 1}, 0.7, "complex"),
    ],
)
def test_the_turn_so_far_and_the_bands(counts, score, band):
    judged = difficulty("x" * 40, **counts)
    assert (judged.score, judged.band) == (score, band)


def test_the_ends_of_the_scale():
    assert difficulty("hi").band == "trivial"
    assert difficulty("Rewrite all ``` main.py error: " * 999).score == 1


def test_the_worked_example():
    judged = difficulty(
        "帮我重构 src/auto-schedule-projection.ts 的缓存层，附上报错：TypeError at index.ts:42"
    )
    assert (judged.score, judged.band) == (0.95, "complex")
    assert judged.reasons[1:] == ("kw:重构", "file-path", "stack-trace")


@pytest.mark.parametrize(
    ("text", "asked"),
    [
        ("[effort: high]", "high"),
        ("{effort=max}", "max"),
        ("【EFFORT = low】", "low"),
        ("effort: low", None),
    ],
)
def test_a_marker_needs_its_brackets(text, asked):
    assert difficulty(f"Do it {text}").asked == asked


def test_keywords_can_be_replaced():
    settings = EffortSettings(complex_keywords=("Überarbeite",))
    assert [difficulty(t, settings).score for t in ("überarbeite es", "refactor it")] == [
        0.65,
        0.15,
    ]
