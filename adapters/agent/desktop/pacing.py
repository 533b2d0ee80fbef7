"""How many frames may be under way, and how good they may be.

The viewer reports each frame that it takes. One that took much longer than a bare round trip has
waited in a queue, where an input's acknowledgement would wait too. So lateness halves the number
under way and lowers the quality, and both creep back while frames are on time.
"""

from collections import deque

BEST_QUALITY, WORST_QUALITY = 70, 30
MAX_UNDER_WAY = 8
LATE_S = 0.1


class Pace:
    def __init__(self) -> None:
        self.quality = BEST_QUALITY
        self._window = 2.0
        self._sent: deque[float] = deque()
        self._round_trip: float | None = None

    @property
    def has_room(self) -> bool:
        return len(self._sent) < int(self._window)

    def pinged(self, seconds: float) -> None:
        self._round_trip = min(seconds, self._round_trip or seconds)

    def sent(self, now: float) -> None:
        self._sent.append(now)

    def taken(self, now: float) -> None:
        if not self._sent:
            return
        if now - self._sent.popleft() > (self._round_trip or 0) + LATE_S:
            self._window = max(1, self._window / 2)
            self.quality = max(WORST_QUALITY, self.quality - 10)
        else:
            self._window = min(MAX_UNDER_WAY, self._window + 1 / self._window)
            self.quality = min(BEST_QUALITY, self.quality + 2)
