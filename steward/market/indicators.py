"""The numbers that agents read about prices. Code computes them all, with TA-Lib."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass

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


def compute_indicators(symbol: str, bars: Bars) -> Indicators:
    """`bars` are adjusted, and hold at least one day."""
    close, last, count = bars.close, bars.close.item(-1), len(bars)
    # Of so few numbers, Python finds the largest sooner than NumPy is called.
    high_20d, low_20d = max(bars.high[-20:].tolist()), min(bars.low[-20:].tolist())

    def change(days: int) -> float | None:
        return _rounded(last / close.item(-1 - days) - 1) if count > days else None

    def against_mean(days: int) -> float | None:
        return _rounded(last * days / float(close[-days:].sum()) - 1) if count >= days else None

    import talib  # It brings pandas, which those who only read a chart do not need.

    atr = talib.ATR(bars.high, bars.low, close, 14).item(-1)
    volume = float(bars.volume[-63:].sum()) / min(count, 63)
    return Indicators(
        symbol,
        _price(last) or last,
        change(1),
        change(5),
        change(21),
        change(63),
        change(126),
        vs_sma50=against_mean(50),
        vs_sma200=against_mean(200),
        vs_year_high=_rounded(last / bars.high[-252:].max() - 1) if count >= 252 else None,
        high_20d=_price(high_20d) if count >= 20 else None,
        low_20d=_price(low_20d) if count >= 20 else None,
        rsi14=_rounded(talib.RSI(close, 14).item(-1), 1),
        macd_histogram=_rounded(talib.MACD(close)[2].item(-1) / atr, 2) if atr > 0 else None,
        atr14=_price(atr),
        mean_volume=_rounded(volume, 0),
        volume_ratio=_rounded(bars.volume[-5:].sum() / 5 / volume, 2) if volume > 0 else None,
        money_flow=_money_flow(bars) if count >= 21 else None,
    )


def weekly_closes(bars: Bars) -> tuple[float, ...]:
    """Every fifth close of the last quarter, oldest first and ending with the last."""
    return tuple(float(f"{close:.5g}") for close in bars.close[:-62:-5][::-1].tolist())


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
    # Not corrcoef: BLAS would leave a thread spinning on another core through the rest of the day.
    linked = np.einsum("id,jd->ij", moves, moves) >= _CORRELATED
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


def _money_flow(bars: Bars) -> float | None:
    month = slice(-21, None)
    total = float(bars.volume[month].sum())
    if not total > 0:
        return None
    import talib

    flow: Floats = talib.AD(
        bars.high[month], bars.low[month], bars.close[month], bars.volume[month]
    )
    return _rounded(flow.item(-1) / total, 2)


def _rounded(value: float, places: int = 4) -> float | None:
    return round(float(value), places) if math.isfinite(value) else None


def _price(value: float) -> float | None:
    """Six significant digits suit a price of $0.40 and one of $450,000 alike."""
    return float(f"{value:.6g}") if math.isfinite(value) else None
