"""A limit on how often something may happen."""

from time import monotonic


class Rate:
    """So many a second, and as many at once after a quiet second."""

    def __init__(self, per_second: float) -> None:
        self._rate = self._left = per_second
        self._at = monotonic()

    def allows(self) -> bool:
        now = monotonic()
        self._left = min(self._rate, self._left + (now - self._at) * self._rate)
        self._at = now
        if allowed := self._left >= 1:
            self._left -= 1
        return allowed
