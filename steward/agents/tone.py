"""A word count that lets rules tell good news from bad. It knows nothing of meaning."""

import re
from collections.abc import Sequence
from functools import lru_cache

_GOOD = re.compile(
    r"\b(beats?|tops?|surges?|soars?|jumps?|rall(?:y|ies)|upgrade[sd]?|raise[sd]|raising|lifts?"
    r"|boosts?|wins?|approv(?:al|ed|es)|record|buyback|outperforms?|strong(?:er)?|bullish"
    r"|gains?|rebounds?|exceeds?|breakthrough|undervalued)\b"
)
_BAD = re.compile(
    r"\b(miss(?:es|ed)?|plunges?|slumps?|tumbles?|sinks?|downgrade[sd]?|cuts?|lower(?:s|ed|ing)"
    r"|warn(?:s|ing)|probe[sd]?|investigation|lawsuit|sue[sd]|recalls?|fraud|layoffs?|bankruptcy"
    r"|weak(?:er)?|bearish|falls?|drops?|loses|resigns?|delays?|halts?|sell-?off|overvalued)\b"
)


@lru_cache(maxsize=4096)  # Each review, and each shadow, reads the same headlines again.
def tone(text: str) -> int:
    """1 where good words outnumber bad ones, -1 the other way round, else 0."""
    lower = text.lower()
    balance = len(_GOOD.findall(lower)) - len(_BAD.findall(lower))
    return (balance > 0) - (balance < 0)


def news_score(tones: Sequence[int]) -> float:
    """The mean tone of one symbol's headlines, shrunk toward zero when they are few."""
    return round(sum(tones) / (len(tones) + 1), 2)
