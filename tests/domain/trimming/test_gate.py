from datetime import UTC, datetime, timedelta

from botledger.domain.bots.conversation import Note, Noted
from botledger.domain.trimming import gate
from botledger.domain.trimming.gate import Offer

NOW = datetime(2026, 1, 1, tzinfo=UTC)


def admitted(texts, known=(), minutes_ago=0):
    at = NOW - timedelta(minutes=minutes_ago)
    notes = [Note(Noted("owner", text, len(text)), at, 0) for text in known]
    offers = [Offer("owner", text) for text in texts]
    return [o.text for o in gate.admit(offers, notes, lambda n, text: n.noted.text == text, NOW)]


def test_what_the_context_holds_is_not_told_again():
    assert admitted(["a", "b", "b", " "], known=["a"], minutes_ago=60) == ["b"]


def test_an_offer_is_cut_to_its_limit_and_still_known_again():
    (cut,) = admitted(["x" * 5000, "y"])
    assert (len(cut), admitted(["x" * 5000], known=[cut])) == (1600, [])


def test_the_rate_is_limited_in_notes_and_in_characters():
    for known in (list("0123456789"), ["x" * 1600, "y" * 1600]):
        assert admitted(["new"], known, minutes_ago=9) == []
        assert admitted(["new"], known, minutes_ago=10) == ["new"]
