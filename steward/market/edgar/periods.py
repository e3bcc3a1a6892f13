"""Quarters and trailing years from the spans that companies report.

A 10-K has no fourth quarter, cash flows come only as year to date, and a fiscal quarter lasts
from twelve to seventeen weeks. So spans are told apart by their length, never by their label.
"""

from collections.abc import Mapping
from datetime import date, timedelta

Span = tuple[date, date]

_QUARTER_DAYS = range(77, 122)
_YEAR_DAYS = range(350, 381)
_DAY = timedelta(days=1)


class Periods:
    """One figure, such as revenue, over every span it was reported for."""

    def __init__(self, values: Mapping[Span, float]) -> None:
        self._ending: dict[date, dict[date, float]] = {}
        for (start, end), value in values.items():
            self._ending.setdefault(end, {})[start] = value

    def quarter(self, end: date) -> float | None:
        found = self._quarter(end)
        return found[1] if found else None

    def year(self, end: date) -> float | None:
        """The twelve months to `end`."""
        if whole := self._reported(end, _YEAR_DAYS):
            return whole[1]
        earlier = self.year_before(end)
        for start, to_date in sorted(self._ending.get(end, {}).items()):
            last_year = self._reported(start - _DAY, _YEAR_DAYS)
            if last_year and earlier and last_year[0] in self._ending[earlier]:
                return to_date + last_year[1] - self._ending[earlier][last_year[0]]
        total = 0.0
        for _ in range(4):
            if not (quarter := self._quarter(end)):
                return None
            total, end = total + quarter[1], quarter[0] - _DAY
        return total

    def year_before(self, end: date) -> date | None:
        return next(iter(self._ends_before(end, _YEAR_DAYS)), None)

    def _quarter(self, end: date) -> tuple[date, float] | None:
        """Its first day and its value."""
        if reported := self._reported(end, _QUARTER_DAYS):
            return reported
        for start, total in self._ending.get(end, {}).items():
            for previous in self._ends_before(end, _QUARTER_DAYS):
                if (so_far := self._total(start, previous)) is not None:
                    return previous + _DAY, total - so_far
        return None

    def _total(self, start: date, end: date) -> float | None:
        """As reported, or as the sum of reported quarters."""
        total = 0.0
        while start not in self._ending.get(end, {}):
            if not (quarter := self._reported(end, _QUARTER_DAYS)):
                return None
            total, end = total + quarter[1], quarter[0] - _DAY
        return total + self._ending[end][start]

    def _reported(self, end: date, days: range) -> tuple[date, float] | None:
        spans = self._ending.get(end, {}).items()
        return next(((start, value) for start, value in spans if (end - start).days in days), None)

    def _ends_before(self, end: date, days: range) -> list[date]:
        return [other for other in self._ending if (end - other).days in days]
