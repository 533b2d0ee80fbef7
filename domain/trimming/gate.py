"""The injection gate. Whatever we add to a conversation unasked is paid for in every later step."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, timedelta

from attrs import evolve, frozen

from botledger.domain.aggregate import TextRef
from botledger.domain.bots.conversation import Note

MAX_CHARS = 1600
"""For one offer."""
WINDOW = timedelta(minutes=10)
MAX_NOTES_IN_WINDOW = 10
MAX_CHARS_IN_WINDOW = 3200
MAX_STANDING_CHARS = 24_000
"""For all that stands through a segment. A small context window allows less."""
CUT = "\n[The rest is cut.]"

_LEAST_CHARS = 80


@frozen
class Offer:
    owner: str
    """Whose text it is. Erasing that owner's text takes it out of the conversation."""
    text: str
    source: TextRef | None = None
    """For one that stands: a text of its owner, which is gone if that was erased meanwhile."""
    whole: bool = False
    """It is left out rather than cut."""


def admit_standing(offers: Iterable[Offer], notes: Sequence[Note], window: int) -> list[Offer]:
    """Those that may stand until the segment ends, in a context of `window` tokens. Best first."""
    room = min(MAX_STANDING_CHARS, window // 4)
    room -= sum(note.noted.chars for note in notes if note.noted.standing)
    admitted = []
    for offer in offers:
        if len(offer.text) > room:
            if offer.whole or room < 4 * _LEAST_CHARS:
                continue
            offer = evolve(offer, text=offer.text[: room - len(CUT)] + CUT)
        admitted.append(offer)
        room -= len(offer.text)
    return admitted


def admit(
    offers: Iterable[Offer],
    notes: Sequence[Note],
    holds: Callable[[Note, str], bool],
    now: datetime,
) -> list[Offer]:
    """Those that may go in, given the notes that the context has. Offer the best first.

    `holds` compares a note's digest with a text.
    """
    recent = [note for note in notes if now - note.at < WINDOW and not note.noted.standing]
    room = min(MAX_CHARS, MAX_CHARS_IN_WINDOW - sum(note.noted.chars for note in recent))
    admitted: list[Offer] = []
    for offer in offers:
        if room < _LEAST_CHARS or len(recent) + len(admitted) >= MAX_NOTES_IN_WINDOW:
            break
        text = offer.text if len(offer.text) <= MAX_CHARS else offer.text[: MAX_CHARS - 1] + "…"
        known = any(text == each.text for each in admitted) or any(holds(n, text) for n in notes)
        if text.strip() and len(text) <= room and not known:
            admitted.append(evolve(offer, text=text))
            room -= len(text)
    return admitted
