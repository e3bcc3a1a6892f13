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
        self._bars = bars
        self._adjusted: dict[str, Bars] = {}
        self.benchmark = benchmark if benchmark in bars else EQUAL_WEIGHT
        """Without the benchmark's own prices, the mean of all symbols stands in for it."""

    def from_price(self, symbol: str, day: date, price: float | None, until: date) -> float | None:
        """From a price paid on `day`, or with None from that day's close."""
        start, end = self._row(symbol, day), self._row(symbol, until)
        if start is None or end is None:
            return None
        closes = self._adjusted_bars(symbol).close
        to_close = self._bars[symbol].close[start] / price if price else 1.0
        return float(to_close * closes[end] / closes[start] - 1)

    def from_open(self, symbol: str, day: date, until: date) -> float | None:
        row = self._row(symbol, day)
        if row is None:
            return None
        return self.from_price(symbol, day, float(self._bars[symbol].open[row]), until)

    def benchmark_from_price(self, day: date, price: float | None, until: date) -> float | None:
        if self.benchmark != EQUAL_WEIGHT:
            return self.from_price(self.benchmark, day, price, until)
        return _mean([self.from_price(symbol, day, None, until) for symbol in self._bars])

    def benchmark_from_open(self, day: date, until: date) -> float | None:
        if self.benchmark != EQUAL_WEIGHT:
            return self.from_open(self.benchmark, day, until)
        return _mean([self.from_open(symbol, day, until) for symbol in self._bars])

    def bars_from(self, symbol: str, day: date, until: date) -> Bars | None:
        """The bars of both days and those between, with prices in the terms of the first."""
        start, end = self._row(symbol, day), self._row(symbol, until)
        if start is None or end is None:
            return None
        bars = self._adjusted_bars(symbol)[start : end + 1]
        scale = self._bars[symbol].close[start] / bars.close[0]
        prices = {name: getattr(bars, name) * scale for name in ("open", "high", "low", "close")}
        return replace(bars, **prices)

    def _adjusted_bars(self, symbol: str) -> Bars:
        if symbol not in self._adjusted:
            self._adjusted[symbol] = self._bars[symbol].adjusted()
        return self._adjusted[symbol]

    def _row(self, symbol: str, day: date) -> int | None:
        return self._bars[symbol].row(day) if symbol in self._bars else None


def _mean(values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None
