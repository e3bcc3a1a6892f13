"""Formats numbers and text, for the terminal and pages alike. It is quick to import."""

import re
from collections.abc import Mapping, Sequence
from datetime import timedelta
from decimal import Decimal
from typing import Protocol

# Control characters other than tab and newline, and those that reverse the direction of text.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_EXAMPLES = 3


class EffectWithInterval(Protocol):
    @property
    def effect(self) -> float | None: ...
    @property
    def low(self) -> float | None: ...
    @property
    def high(self) -> float | None: ...


def cell(value: float | Decimal | None, style: str) -> str:
    """`style` is a format such as "+.1%". What rounds to zero carries no minus sign."""
    if value is None:
        return "n/a"
    sign = "+" if style.startswith("+") else ""
    return format(value, f"{sign}z{style.removeprefix('+')}")


def price(value: float | Decimal) -> str:
    return f"{value:,.2f}" if value >= 1 else f"{value:.4f}"


def dollars(amount: float | Decimal, places: int = 2) -> str:
    """Models are billed in US dollars, whatever the account's currency."""
    return f"US${amount:,.{places}f}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def fractions(parts: Mapping[str, Decimal]) -> str:
    return ", ".join(f"{part.normalize():f} of {symbol}" for symbol, part in sorted(parts.items()))


def duration(span: timedelta) -> str:
    if span >= timedelta(days=2):
        return counted(span.days, "day")
    minutes = span // timedelta(minutes=1)
    return counted(minutes // 60, "hour") if minutes >= 120 else counted(minutes, "minute")


def interval(result: EffectWithInterval, style: str, scale: float = 1.0) -> str:
    if result.low is None or result.high is None:
        return "n/a" if result.effect is None else "too few days"
    return f"{cell(result.low * scale, style)} to {cell(result.high * scale, style)}"


def daily_bps(result: EffectWithInterval) -> tuple[str, str]:
    """A mean daily difference in basis points, and its interval."""
    effect = None if result.effect is None else result.effect * 10_000
    return cell(effect, "+.1f"), interval(result, "+.1f", 10_000)


def some(items: Sequence[str]) -> str:
    """The first few, and a count of the rest."""
    more = len(items) - _EXAMPLES
    return ", ".join(items[:_EXAMPLES]) + (f" and {more:,} more" if more > 0 else "")


def plain(text: object) -> str:
    """Removes the characters with which outside text could drive a terminal."""
    return _UNPRINTABLE.sub("", str(text))


def one_line(text: str) -> str:
    """Puts outside text on one line, so that it cannot pose as another line of ours."""
    return " ".join(plain(text.encode(errors="replace").decode()).split())


def spaced(name: str) -> str:
    return name.replace("_", " ")
