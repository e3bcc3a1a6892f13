"""Masks free text, and maps a model's own back.

Only text that code or a masked model wrote comes here: no rule could mask what was written in
sight of the news. The record keeps an alias as a cashtag, `$MA`, which tells it from a word.
"""

import re
from functools import cache, lru_cache

from steward.agents.masking.mapping import PREFIX, Mask
from steward.agents.prompts import Prompts
from steward.core.instruments import Instrument
from steward.data.mentions import mentions_of

_NAME, _DATE = "[name]", "[date]"
_ALIAS = re.compile(rf"\$?\b({PREFIX}\d+)\b", re.IGNORECASE)
_CUT_WORD = re.compile(r"(?<!\S)\S*…$")
_MONTH = (
    "(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|June?|July?|Aug(?:ust)?|"
    "Sep(?:t|tember)?|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?)"
)
_YEAR = r"(?:19|20)\d\d"
_DATES = re.compile(
    rf"\b(?:{_YEAR}[-/]\d\d?(?:[-/]\d\d?)?|\d\d?[/.]\d\d?[/.]{_YEAR}"
    rf"|(?:\d\d? )?(?:{_MONTH}|May(?= \d))(?: \d\d?(?:st|nd|rd|th)?\b)?(?:,? {_YEAR})?"
    rf"|\d\d? May|(?<=[a-z] )May|(?<![.,])(?:FY)?{_YEAR}(?![.,]\d))\b"
)
# Also tickers, but in these texts they are ordinary words or the trade's own.
_TERMS = frozenset({"A", "I", "MA", "SMA", "EMA", "ATR", "RSI", "MACD", "HOLD", "SELL", "BUY"})


def masked_text(text: str, mask: Mask) -> str:
    """A name that is not a cashtag is a guess. Given its alias, the next reader would know."""

    def hidden(match: re.Match[str]) -> str:
        tag, ticker = match.groups()
        if tag and ticker in mask.aliases:
            return mask.alias(ticker)
        return ticker if ticker in _TERMS else _NAME

    # Memory clips long text, perhaps in the middle of a symbol.
    text = _tickers(tuple(mask.aliases)).sub(hidden, _CUT_WORD.sub("…", text))
    companies = {s: Instrument(s, alias.company) for s, alias in mask.aliases.items()}
    return _DATES.sub(_DATE, mentions_of(companies).without_names(text, _NAME))


def clear_text(text: str, mask: Mask) -> str:
    """Prices in it stay rebased: no rule can tell one from another number."""
    if not mask.hides:
        return text

    def cashtag(match: re.Match[str]) -> str:
        symbol = mask.symbol(match[1].upper())
        return f"${symbol}" if symbol else match[0]

    return _ALIAS.sub(cashtag, _tickers(tuple(mask.aliases)).sub(r"\2", text))


def masked_prompt(prompt: str, mask: Mask) -> str:
    """Masks the lines that the operator or a learning has added."""
    if not mask.hides:
        return prompt
    lines = prompt.split("\n")
    return "\n".join(line if line in _shipped() else masked_text(line, mask) for line in lines)


@lru_cache(4)
def _tickers(symbols: tuple[str, ...]) -> re.Pattern[str]:
    """Matches any of them, with or without dollar signs. BRK-B may be written BRK.B."""
    longest_first = sorted(symbols, key=len, reverse=True)
    spellings = "|".join(re.escape(s).replace(r"\-", "[-.]") for s in longest_first) or "(?!)"
    return re.compile(rf"(?<!\$)(\$+|(?<!\w))({spellings})(?!\w)")


@cache
def _shipped() -> frozenset[str]:
    prompts = Prompts.shipped()
    return frozenset(line for role in prompts.roles for line in prompts.text(role).split("\n"))
