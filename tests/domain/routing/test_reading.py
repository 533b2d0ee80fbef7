import pytest
from hypothesis import given
from hypothesis import strategies as st

from botledger.domain.routing.reading import estimate_tokens, read


@pytest.mark.parametrize(
    ("task", "category", "band"),
    [
        ("What is the capital of France?", "general", "simple"),
        ("A resourceful aftermath, on television", "general", "simple"),
        ("Fix the login bug in my Python app", "code", "simple"),
        ("DEBUGGING two APIs", "code", "balanced"),
        ("Why does this fail?\n```\nx = 1\n```", "code", "simple"),
        ("Solve these equations", "math", "simple"),
        ("Three short stories, please", "writing", "simple"),
        ("What is in these images?", "vision", "simple"),
        ("Explain this essay", "general", "simple"),
        ("Explain this theorem", "math", "simple"),
        ("Summarise this API code", "code", "simple"),
        ("Summarise this and fix the production API", "code", "complex"),
        ("Design a security architecture", "general", "complex"),
        ("Draft an essay, then translate it", "general", "complex"),
        ("Fix the bug. Draft a blog post.", "writing", "complex"),
        ("List fruit. List trees.", "general", "simple"),
        ("法国的首都是哪里？", "general", "simple"),
        ("调试这个API的代码", "code", "balanced"),
        ("请总结这篇报告", "summarization", "simple"),
        ("证明这个定理", "math", "complex"),
        ("分析需求，然后编写代码", "code", "complex"),
    ],
)
def test_a_task_is_read_by_its_whole_words(task, category, band):
    reading = read(task)
    assert (reading.category, reading.band) == (category, band)


def test_difficulty_adds_length_list_items_markers_and_kinds():
    task = "- api\n- image\n- theorem\n".ljust(1100, "x")
    expected = 0.10 + 0.30 / 2 + 0.18 * 3 / 8 + 0.28 / 5 + 0.22 + 0.20 + 0.12
    assert read(task).difficulty == pytest.approx(expected)


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "bullets", [("1. ", "2. "), ("1) ", "2) "), ("- ", "  * "), ("1、", "2、")]
)
def test_a_list_gives_the_requirements_however_it_is_typed(line_end, bullets):
    lines = ["Review this:", f"{bullets[0]}Fix it", "", f"{bullets[1]}TEST it", "- a plain note"]
    assert [one.text for one in read(line_end.join(lines)).requirements] == ["Fix it", "TEST it"]


def test_orders_in_a_sentence_keep_their_trailing_clauses():
    found = read("Design a cache, small and fast, and implement it. Then, test it.").requirements
    assert [(one.text, one.sequel) for one in found] == [
        ("Design a cache, small and fast", False),
        ("and implement it.", False),
        ("Then, test it.", True),
    ]


def test_a_letter_that_grows_when_lowered_moves_no_order():
    found = read("Describe İİİ, at length. Write to İzmir.").requirements
    assert [one.text for one in found] == ["Describe İİİ, at length.", "Write to İzmir."]


@pytest.mark.parametrize("repeats", [3, 5000])
def test_a_code_fence_holds_no_requirements(repeats):
    task = "Review this\n```\n" + "- fix a\n" * repeats + "```\nList the faults"
    assert [one.text for one in read(task).requirements] == ["Review this", "List the faults"]


def test_an_instruction_after_a_long_document_is_read():
    assert read("lorem ipsum " * 50_000 + "\nSummarise it.").category == "summarization"


def test_chinese_takes_more_tokens_for_its_length():
    assert estimate_tokens("a" * 370) == estimate_tokens("汉" * 100) == 100
    assert estimate_tokens("a" * 370 + "汉" * 100) == 200


@given(st.lists(st.sampled_from(["fix ", "```", "\n", "1. ", "证明", "\ud800", "İ"]) | st.text()))
def test_any_text_has_a_difficulty_and_no_more_tokens_than_bytes(parts):
    text = "".join(parts)
    assert 0.1 <= read(text).difficulty <= 1
    assert estimate_tokens(text) <= len(text.encode(errors="surrogatepass"))
