"""The injection gate. Whatever we add to a conversation unasked is paid for in every later step."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, timedelta

from attrs import evolve, frozen

from botledger.domain.conversation import Note

MAX_CHARS = 1600
"""For one offer."""
WINDOW = timedelta(minutes=10)
MAX_NOTES_IN_WINDOW = 10
MAX_CHARS_IN_WINDOW = 3200

_LEAST_CHARS = 80


@frozen
class Offer:
    owner: str
    """Whose text it is. Erasing that owner's text takes it out of the conversation."""
    text: str


def admit(
    offers: Iterable[Offer],
    notes: Sequence[Note],
    holds: Callable[[Note, str], bool],
    now: datetime,
) -> list[Offer]:
    """Those that may go in, given the notes that the context has. Offer the best first.

    `holds` compares a note's digest with a text.
    """
    recent = [note for note in notes if now - note.at < WINDOW]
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
