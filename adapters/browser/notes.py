"""What happened in a browser that its pages do not show."""

MAX_NOTES = 8
NOTE_CHARS = 300


class Notes:
    """The newest few. A page can cause any number of them."""

    def __init__(self) -> None:
        self._notes: list[str] = []

    def add(self, note: str) -> None:
        note = " ".join(note[:NOTE_CHARS].split())
        self._notes = [*(each for each in self._notes if each != note), note][-MAX_NOTES:]

    def after(self, text: str) -> str:
        """The text, followed by the notes, which are then forgotten."""
        notes, self._notes = self._notes, []
        return "\n".join([text, *(f"[{note}]" for note in notes)])
