"""Limits how fast tokens can be guessed."""

import math
from collections.abc import Callable
from datetime import datetime, timedelta

MOST_PER_ADDRESS, MOST_IN_ALL = 10, 100
WINDOW = timedelta(minutes=1)


class Throttled(Exception):
    def __init__(self, seconds: int) -> None:
        super().__init__(f"Too many wrong tokens. Try again in {seconds} s.")
        self.headers = {"Retry-After": str(seconds)}


class TokenThrottle:
    """Counts wrong tokens by address and in all. Only the server's event loop may use it."""

    def __init__(self) -> None:
        self._wrong: list[tuple[datetime, str]] = []
        self._proven: set[str] = set()
        """Addresses that have sent the right token. Guesses from elsewhere do not stop them."""

    def attempt(self, address: str, now: datetime, is_right: Callable[[], bool]) -> bool:
        """Raises Throttled without looking at the token, or the answer would still tell."""
        self._wrong = wrong = [(at, who) for at, who in self._wrong if now - WINDOW < at <= now]
        own = [each for each in wrong if each[1] == address]
        crowded = len(wrong) >= MOST_IN_ALL and address not in self._proven
        if counted := (own if len(own) >= MOST_PER_ADDRESS else wrong if crowded else None):
            raise Throttled(math.ceil((counted[0][0] + WINDOW - now).total_seconds()))
        if right := is_right():
            self._proven.add(address)
        else:
            wrong.append((now, address))
        return right
