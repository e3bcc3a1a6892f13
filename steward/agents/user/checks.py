"""Checks what a user's desk or signal returned. A ValueError says what is wrong with it."""

import math
import reprlib
from collections.abc import Collection, Iterator, Mapping
from decimal import Decimal
from numbers import Real

from steward.core.intents import Target, Trigger

_MOST_CHARACTERS = 2_000


def checked_targets(returned: object) -> list[Target]:
    if not isinstance(returned, list | tuple | Iterator):
        raise ValueError(f"it returned {_shown(returned)}, not a list of steward.Target")
    targets: dict[str, Target] = {}
    for item in returned:
        add_target(targets, item)
    return list(targets.values())


def add_target(targets: dict[str, Target], item: object) -> None:
    """Adds it with plain values in place of NumPy's or the user's own types."""
    if not isinstance(item, Target):
        raise ValueError(f"its list holds {_shown(item)}, not a steward.Target")
    if (symbol := _symbol(item.symbol)) in targets:
        raise ValueError(f"{symbol} has two targets")
    stop, confidence = item.stop, item.confidence
    if stop is not None and not 0 < _number(stop) < math.inf:
        raise ValueError(f"the stop of {symbol} is {_shown(stop)}, not a price")
    targets[symbol] = Target(
        symbol,
        _within(item.weight, 0, f"the weight of {symbol}"),
        None if stop is None else float(stop),
        _text(item.thesis),
        _text(item.invalidation),
        Trigger(item.trigger),
        None if confidence is None else _within(confidence, 0, f"the confidence in {symbol}"),
        bool(item.contradiction),
    )


def checked_scores(returned: object) -> dict[str, float]:
    from pandas import Series

    if not isinstance(returned, Mapping | Series):
        raise ValueError(f"it returned {_shown(returned)}, not a dict or Series of scores")
    scores = {
        _symbol(symbol): _within(score, -1, f"the score of {symbol}")
        for symbol, score in returned.items()
    }
    if len(scores) < len(returned):
        raise ValueError("a symbol has two scores")
    return scores


def within_universe(
    targets: list[Target], symbols: Collection[str]
) -> tuple[list[Target], tuple[str, ...]]:
    """Those that can be traded, and a note on each other one, which must not hold up a sale."""
    kept = [target for target in targets if target.symbol in symbols]
    if targets and not kept:
        raise ValueError(f"{_shown(targets[0].symbol)} is not a symbol of the universe")
    outside = (target.symbol for target in targets if target.symbol not in symbols)
    return kept, tuple(f"targets {_shown(each)}: not a symbol of the universe" for each in outside)


def _symbol(symbol: object) -> str:
    if not (isinstance(symbol, str) and symbol.isprintable() and 0 < len(symbol) <= 40):
        raise ValueError(f"{_shown(symbol)} is not a symbol")
    return _text(symbol)


def _within(value: object, least: int, what: str) -> float:
    if not least <= (number := _number(value)) <= 1:
        raise ValueError(f"{what} is {_shown(value)}, not a number from {least} to 1")
    return number


def _number(value: object) -> float:
    is_number = isinstance(value, Real | Decimal) and not isinstance(value, bool)
    return float(value) if is_number else math.nan  # type: ignore[arg-type]


def _text(value: object) -> str:
    return str(value)[:_MOST_CHARACTERS].encode(errors="replace").decode()


def _shown(value: object) -> str:
    return str(value) if isinstance(value, float) else reprlib.repr(value)
