"""The numbers that agents read about prices. Code computes them all, with TA-Lib."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from inspect import unwrap
from itertools import islice
from typing import Any, cast
from weakref import WeakKeyDictionary

import numpy as np

from steward.market.bars import Bars, Floats

LOOKBACK = 260
"""Bars to ask for: a year's high, a 200-day mean, and time for Wilder's smoothing to settle."""

_CORRELATION_DAYS = 63
_CORRELATED = 0.7


@dataclass(frozen=True, slots=True)
class Indicators:
    """One symbol through its last close. Ratios are fractions; None means too little history."""

    symbol: str
    close: float
    return_1d: float | None = None
    return_5d: float | None = None
    return_21d: float | None = None
    return_63d: float | None = None
    return_126d: float | None = None
    vs_sma50: float | None = None
    vs_sma200: float | None = None
    vs_year_high: float | None = None
    high_20d: float | None = None
    low_20d: float | None = None
    rsi14: float | None = None
    macd_histogram: float | None = None
    """In ATRs."""
    atr14: float | None = None
    mean_volume: float | None = None
    """Over 63 days."""
    volume_ratio: float | None = None
    """The last five days' volume against that mean."""
    money_flow: float | None = None
    """Chaikin's, over 21 days: from -1 (every close on the low) to 1."""


_CHARTED: WeakKeyDictionary[Bars, Indicators] = WeakKeyDictionary()
"""A chart depends on its bars alone, and is kept for only as long as they are."""


def compute_charts(bars: Mapping[str, Bars]) -> dict[str, Indicators]:
    """The indicators of each symbol, whose `bars` are adjusted and hold at least one day.

    Histories of one length are worked on as one table.
    """
    by_length: dict[int, dict[str, Bars]] = {}
    charts = {}
    for symbol, series in bars.items():
        if (chart := _CHARTED.get(series)) and chart.symbol == symbol:
            charts[symbol] = chart
        else:
            by_length.setdefault(len(series), {})[symbol] = series
    for group in by_length.values():
        for (symbol, series), row in zip(group.items(), _figures([*group.values()]), strict=True):
            charts[symbol] = _CHARTED[series] = Indicators(symbol, *row)
    return {symbol: charts[symbol] for symbol in bars}


def _figures(group: list[Bars]) -> Iterator[tuple[Any, ...]]:
    """For each of these equally long histories, the fields of `Indicators` from `close` on."""
    close, high = np.array([b.close for b in group]), np.array([b.high for b in group])
    low, volume = np.array([b.low[-20:] for b in group]), np.array([b.volume[-63:] for b in group])
    last, count, unknown = close[:, -1], close.shape[1], np.full(len(group), np.nan)
    atr, rsi, macd, flow = _from_talib(group)
    mean_volume = volume.sum(axis=1) / min(count, 63)

    def change(days: int) -> Floats:
        return last / close[:, -1 - days] - 1 if count > days else unknown

    def against_mean(days: int) -> Floats:
        return last * days / close[:, -days:].sum(axis=1) - 1 if count >= days else unknown

    with np.errstate(invalid="ignore", divide="ignore"):
        return zip(
            _prices(last),
            *(_rounded(change(days)) for days in (1, 5, 21, 63, 126)),
            _rounded(against_mean(50)),
            _rounded(against_mean(200)),
            _rounded(last / high[:, -252:].max(axis=1) - 1 if count >= 252 else unknown),
            _prices(high[:, -20:].max(axis=1) if count >= 20 else unknown),
            _prices(low.min(axis=1) if count >= 20 else unknown),
            _rounded(rsi, 1),
            _rounded(macd / atr, 2),
            _prices(atr),
            _rounded(mean_volume, 0),
            _rounded(volume[:, -5:].sum(axis=1) / 5 / mean_volume, 2),
            _rounded(flow / volume[:, -21:].sum(axis=1) if count >= 21 else unknown, 2),
            strict=True,
        )


def _from_talib(group: list[Bars]) -> Floats:
    """The last ATR, RSI and MACD histogram, and the accumulation of 21 days: a row for each."""
    import talib  # It brings pandas, which those who only read a chart do not need.

    # Its wrappers look for pandas objects, which takes as long as the arithmetic.
    atr, rsi, macd, flow = (unwrap(getattr(talib, f)) for f in ("ATR", "RSI", "MACD", "AD"))
    latest = [
        (
            atr(b.high, b.low, b.close, 14).item(-1),
            rsi(b.close, 14).item(-1),
            macd(b.close)[2].item(-1),
            flow(b.high[-21:], b.low[-21:], b.close[-21:], b.volume[-21:]).item(-1),
        )
        for b in group
    ]
    return np.array(latest).T


def weekly_closes(bars: Mapping[str, Bars]) -> dict[str, tuple[float, ...]]:
    """Every fifth close of each symbol's last quarter, oldest first and ending with the last.

    They have five digits, or more from 100,000.
    """
    closes = {symbol: series.close[:-62:-5][::-1] for symbol, series in bars.items()}
    together = np.concatenate([[], *closes.values()])
    scale = 10 ** np.maximum(4 - np.floor(np.log10(together)), 0)
    rounded = iter((np.rint(together * scale) / scale).tolist())
    return {symbol: tuple(islice(rounded, len(each))) for symbol, each in closes.items()}


def correlated_pairs(bars: Mapping[str, Bars]) -> dict[str, tuple[str, ...]]:
    """For each symbol, those after it in the alphabet that moved with it over the last quarter."""
    symbols = sorted(s for s, series in bars.items() if len(series) > _CORRELATION_DAYS)
    if len(symbols) < 2:
        return {}
    closes = np.array([bars[s].close[-_CORRELATION_DAYS - 1 :] for s in symbols])
    moves = np.diff(np.log(closes))
    moves -= moves.mean(axis=1, keepdims=True)
    with np.errstate(invalid="ignore", divide="ignore"):
        moves /= np.sqrt((moves**2).sum(axis=1, keepdims=True))
    # Column by column: for one large product BLAS leaves a thread spinning on another core.
    linked = (moves @ moves[:, :, None])[:, :, 0] >= _CORRELATED
    pairs: dict[str, list[str]] = {}
    for first, second in np.argwhere(np.triu(linked, 1)).tolist():
        pairs.setdefault(symbols[first], []).append(symbols[second])
    return {symbol: tuple(others) for symbol, others in pairs.items()}


def clusters(
    symbols: Collection[str], pairs: Mapping[str, Collection[str]]
) -> tuple[tuple[str, ...], ...]:
    """Groups of `symbols` that move together, each around its most connected member."""
    linked = {symbol: {symbol} for symbol in sorted(symbols)}
    for symbol in linked:
        for other in linked.keys() & pairs.get(symbol, ()):
            linked[symbol].add(other)
            linked[other].add(symbol)
    groups = []
    while len(group := max(linked.values(), key=len, default=set())) > 1:
        groups.append(tuple(sorted(group)))
        linked = {s: others - group for s, others in linked.items() if s not in group}
    return tuple(groups)


def _rounded(values: Floats, places: int = 4) -> list[float | None]:
    return _listed(values.round(places))


def _prices(values: Floats) -> list[float | None]:
    """Six significant digits suit a price of $0.40 and one of $450,000 alike."""
    return [value and float(f"{value:.6g}") for value in _listed(values)]


def _listed(values: Floats) -> list[float | None]:
    known = np.isfinite(values)
    listed = values if known.all() else np.where(known, values, np.array(None))
    return cast(list[float | None], listed.tolist())
