import pytest
from hypothesis import given
from hypothesis import strategies as st

from botledger import BadInput
from botledger.domain.files.documents import is_document, passage


@given(st.text("ab\n", max_size=40), st.integers(1, 12))
def test_following_next_gives_every_character_once(text, chars):
    parts, place = [], (1, 1)
    while place:
        page = passage(text, *place, chars)
        parts.append(page.text)
        place = page.next
    assert "".join(parts) == text
    assert max(map(len, parts)) <= chars


@pytest.mark.parametrize("place", [(3, 1), (0, 1), (1, 9), ("1", 1)])
def test_a_place_outside_the_text_is_refused(place):
    with pytest.raises(BadInput):
        passage("one\ntwo\n", *place)


def test_a_document_is_known_by_its_ending_in_any_case():
    names = ["a/Q1.XLSX", "a.pdf", "a.doc", "a.pdf.txt", "pdf", "a/~$open.docx"]
    assert list(filter(is_document, names)) == names[:3]
