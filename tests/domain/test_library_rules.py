from pathlib import PurePosixPath, PureWindowsPath
from unicodedata import normalize

import pytest
from hypothesis import given
from hypothesis import strategies as st

from botledger.domain.errors import BadInput
from botledger.domain.files import text
from botledger.domain.files.library import HIT_CHARS, Hit, Query, split

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16"]


@pytest.mark.parametrize(
    "path",
    [
        *("", ".", "/etc/x", "../bob/x", "a/../../b", "a//b", "C:x", "a\\b", "a\0", "a\nb"),
        *("a.", "a /b", "NUL", "com1.txt", ".Botledger-draft", "\u202efdp.exe", "\ud800"),
        *("文" * 86, "a/" * 33),
    ],
    ids=ascii,
)
def test_a_name_that_is_unsafe_anywhere_is_refused(path):
    with pytest.raises(BadInput, match="cannot be a library path"):
        split(path)


@given(st.text("./\\:a ", max_size=8))
def test_an_accepted_path_means_the_same_everywhere_and_stays_inside(path):
    try:
        names = split(path)
    except BadInput:
        return
    assert PurePosixPath(path).parts == PureWindowsPath(path).parts == names
    assert ".." not in names


@given(st.text("a\r\né文\ufeff"), st.sampled_from(ENCODINGS))
def test_an_unchanged_text_is_saved_as_the_same_bytes(content, encoding):
    data = content.encode(encoding)
    opened, form = text.editable(data)
    assert form.encode(opened) == data


@given(
    lines=st.lists(st.text("aAbéÉжЖрР文 .", max_size=6), max_size=6),
    words=st.text("aAbéÉЖрР文.", min_size=1, max_size=2),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(ENCODINGS),
    form=st.sampled_from(["NFC", "NFD"]),
)
def test_a_search_finds_the_same_lines_however_the_file_was_saved(
    lines, words, newline, encoding, form
):
    data = normalize(form, newline.join(lines)).encode(encoding)
    assert list(Query(words).hits("p", data)) == [
        Hit("p", number, normalize(form, line))
        for number, line in enumerate(lines, 1)
        if words.lower() in line.lower()
    ]


@pytest.mark.parametrize("words", ["договор", "οδός", "ένας σας", "çay 7", "հայ", "한글", "a文"])
def test_letter_case_is_ignored_in_any_script(words):
    lines = [words, words.upper(), words.title(), normalize("NFD", words)]
    for query in lines:
        assert all(list(Query(query).hits("p", line.encode())) for line in lines)


def test_a_long_line_is_shown_around_its_match():
    (hit,) = Query("needle").hits("p", b"x" * 5000 + b"needle" + b"y" * 5000)
    assert (hit.text[0], hit.text[-1], len(hit.text)) == ("…", "…", HIT_CHARS + 2)
    assert "needle" in hit.text


@pytest.mark.parametrize("words", ["", " ", "a\nb", "x" * 257])
def test_a_query_is_one_short_line(words):
    with pytest.raises(BadInput):
        Query(words)
