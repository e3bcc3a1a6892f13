"""Total returns between a moment in one day and the close of another."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date
from statistics import fmean

from steward.market.bars import Bars

EQUAL_WEIGHT = "equal-weight universe"


class Returns:
    """Splits and dividends are counted. A return is None where a bar at either end is missing."""

    def __init__(self, bars: Mapping[str, Bars], benchmark: str) -> None:
        self.bars = bars
        self.benchmark = benchmark if benchmark in bars else EQUAL_WEIGHT
        """Without the benchmark's own prices, the mean of all symbols stands in for it."""
        # Several roles, and every shadow's, give opinions of the same symbols on the same day.
        self._from_opens: dict[tuple[str, date, date], float | None] = {}

    def from_price(self, symbol: str, day: date, price: float | None, until: date) -> float | None:
        """From a price paid on `day`, or with None from that day's close."""
        bars = self.bars.get(symbol)
        if bars is None or (start := bars.row(day)) is None or (end := bars.row(until)) is None:
            return None
        closes = bars.adjusted().close
        if not (first := closes.item(start)):
            return None  # A source gave a later dividend of the whole price.
        to_close = bars.close.item(start) / price if price else 1.0
        return float(to_close * closes.item(end) / first - 1)

    def from_open(self, symbol: str, day: date, until: date) -> float | None:
        key = symbol, day, until
        if key not in self._from_opens:
            if (row := self._row(symbol, day)) is None:
                return None
            opening = self.bars[symbol].open.item(row)
            self._from_opens[key] = self.from_price(symbol, day, opening, until)
        return self._from_opens[key]

    def benchmark_from_price(self, day: date, price: float | None, until: date) -> float | None:
        if self.benchmark != EQUAL_WEIGHT:
            return self.from_price(self.benchmark, day, price, until)
        return _mean([self.from_price(symbol, day, None, until) for symbol in self.bars])

    def benchmark_from_open(self, day: date, until: date) -> float | None:
        if self.benchmark != EQUAL_WEIGHT:
            return self.from_open(self.benchmark, day, until)
        return _mean([self.from_open(symbol, day, until) for symbol in self.bars])

    def bars_from(self, symbol: str, day: date, until: date) -> Bars | None:
        """The bars of both days and those between, with prices in the terms of the first."""
        start, end = self._row(symbol, day), self._row(symbol, until)
        if start is None or end is None:
            return None
        bars = self.bars[symbol].adjusted()[start : end + 1]
        scale = self.bars[symbol].close[start] / bars.close[0]
        prices = {name: getattr(bars, name) * scale for name in ("open", "high", "low", "close")}
        return replace(bars, **prices)

    def _row(self, symbol: str, day: date) -> int | None:
        return self.bars[symbol].row(day) if symbol in self.bars else None


def _mean(values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None
