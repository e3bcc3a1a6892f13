"""How figures are written, in the terminal and on pages alike. It is quick to import."""

from collections.abc import Mapping
from datetime import timedelta
from decimal import Decimal
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from steward.replay.rescore.evidence import Scope
    from steward.replay.statistics.paired import Comparison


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


def interval(result: "Comparison", style: str, scale: float = 1.0) -> str:
    if result.low is None or result.high is None:
        return "n/a" if result.effect is None else "too few days"
    return f"{cell(result.low * scale, style)} to {cell(result.high * scale, style)}"


def daily_bps(result: "Comparison") -> tuple[str, str]:
    """A mean daily difference in basis points, and its interval."""
    effect = None if result.effect is None else result.effect * 10_000
    return cell(effect, "+.1f"), interval(result, "+.1f", 10_000)


def window(scope: "Scope") -> str:
    who = [
        f"{' and '.join(names)} {what}"
        for names, what in ((scope.desks, "desk"), (scope.minds, "minds"))
        if names
    ]
    parts = [counted(scope.days, "trading day"), *who, f"in {scope.currency}"]
    return f"{scope.first} to {scope.last}: {', '.join(parts)}."
