"""A macro series reduced to the few numbers that an analyst needs."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from steward.market.evidence import MONTHLY_SERIES, Observation

OBSERVATIONS = 100
"""Enough for a daily series' change over a quarter, and a monthly one's over a year."""

_TITLES = {
    "VIXCLS": "VIX",
    "DGS2": "2-year Treasury yield, %",
    "DGS10": "10-year Treasury yield, %",
    "DFF": "Federal funds rate, %",
    "BAMLH0A0HYM2": "High-yield spread, %",
    "CPIAUCSL": "CPI inflation, % a year",
    "CPILFESL": "Core CPI inflation, % a year",
    "PCEPI": "PCE inflation, % a year",
    "UNRATE": "Unemployment, %",
    "PUT_CALL": "Put/call ratio",
    "FEAR_GREED": "Fear and greed, 0 to 100",
}
_PRICE_INDEXES = frozenset({"CPIAUCSL", "CPILFESL", "PCEPI"})
# A monthly figure is dated by the first day of its month, and the latest is up to 90 days old.
_STALE_AFTER_DAYS = {"daily": 7, "monthly": 100}


@dataclass(frozen=True, slots=True)
class MacroSummary:
    series: str
    title: str
    value: float
    period: date
    change_1m: float | None
    change_3m: float | None
    stale: bool
    """Older than this series' own cadence explains."""


def summarize_series(
    series: str, observations: Sequence[Observation], today: date
) -> MacroSummary | None:
    values = {observation.period: observation.value for observation in observations}
    if series in _PRICE_INDEXES:
        values = _yearly_change(values)
    if not values:
        return None
    periods = sorted(values)
    period = periods[-1]

    def change(days: int) -> float | None:
        earlier = bisect_right(periods, period - timedelta(days))
        return round(values[period] - values[periods[earlier - 1]], 2) if earlier else None

    limit = _STALE_AFTER_DAYS["monthly" if series in MONTHLY_SERIES else "daily"]
    stale = (today - period).days > limit
    title = _TITLES.get(series, series)
    return MacroSummary(
        series, title, round(values[period], 2), period, change(28), change(89), stale
    )


def _yearly_change(levels: dict[date, float]) -> dict[date, float]:
    by_month = {(day.year, day.month): level for day, level in levels.items()}
    return {
        day: 100 * (level / before - 1)
        for day, level in levels.items()
        if (before := by_month.get((day.year - 1, day.month)))
    }
