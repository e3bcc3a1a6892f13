"""The recorded prices of a window, as one table of days by symbols."""

from collections.abc import Mapping, Sequence
from datetime import date

import numpy as np

from steward.market.bars import Bars, Floats


class Grid:
    """A symbol with no bar on a day stays at its last close. Before its first, it has no price."""

    def __init__(
        self,
        days: Sequence[date],
        bars: Mapping[str, Bars],
        benchmark: str,
        benchmark_returns: Sequence[float | None],
    ) -> None:
        self.days, self.bars, self.benchmark = tuple(days), bars, benchmark
        self.columns = {symbol: column for column, symbol in enumerate(bars)}
        shape = len(days), len(bars)
        self.close: Floats = np.zeros(shape)
        self._traded = np.zeros(shape, dtype=bool)
        growth, stamps = np.ones(shape), np.array(days, dtype="datetime64[D]")
        for column, series in enumerate(bars.values()):
            rows = stamps.searchsorted(series.days)
            worth = (series.close + series.dividend) * series.split
            growth[rows[1:], column] = worth[1:] / series.close[:-1]
            latest = series.days.searchsorted(stamps, side="right") - 1
            self.close[:, column] = np.where(latest >= 0, series.close[latest], 0.0)
            self._traded[rows, column] = True
        self._index = np.cumprod(growth, axis=0)
        self._benchmark_growth = 1 + np.array(benchmark_returns, dtype=np.float64)
        if (own := self.columns.get(benchmark)) is not None:
            # Its own prices bridge a missing bar or a long outage; the daily figures do not.
            priced = np.append(False, self.close[:-1, own] > 0)
            self._benchmark_growth[priced] = growth[priced, own]

    def vector(self, by_symbol: Mapping[str, float]) -> Floats:
        """One value for each column. Symbols that have no prices are left out."""
        values = np.zeros(len(self.columns))
        for symbol, value in by_symbol.items():
            if symbol in self.columns:
                values[self.columns[symbol]] = value
        return values

    def price(self, symbol: str, row: int) -> float:
        """Zero where there is none."""
        return float(self.close[row, self.columns[symbol]]) if symbol in self.columns else 0.0

    def growth(self, start: int, end: int) -> Floats:
        """What one unit of money in each symbol became, close to close, with dividends."""
        growth: Floats = self._index[end] / self._index[max(start, 0)]
        return growth

    def benchmark_return(self, start: int, end: int) -> float:
        return float(self._benchmark_growth[start + 1 : end + 1].prod()) - 1

    def excess_return(self, symbols: Sequence[str], row: int, horizon: int) -> Floats:
        """Over the benchmark, from that row's close. NaN without a bar at both ends."""
        end, found = row + horizon, np.full(len(symbols), np.nan)
        if end >= len(self.days):
            return found
        own = np.where(self._traded[row] & self._traded[end], self.growth(row, end) - 1, np.nan)
        for at, symbol in enumerate(symbols):
            if symbol in self.columns:
                found[at] = own[self.columns[symbol]]
        found -= self.benchmark_return(row, end)
        return found
