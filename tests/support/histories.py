"""Small price histories for the backtest: written out bar by bar, or rough and random."""

import numpy as np

from steward.core.instruments import Instrument
from steward.market.bars import Bars

MONDAY = np.datetime64("2024-01-01")


def weekdays(count):
    return np.busday_offset(MONDAY, np.arange(count))


def bars_of(rows, days=None):
    """Bars from rows of (open, high, low, close), one for each weekday from MONDAY."""
    count = len(rows)
    return Bars(
        weekdays(count) if days is None else days,
        *np.array(rows, dtype=float).T.copy(),
        volume=np.full(count, 1e6),
        split=np.ones(count),
        dividend=np.zeros(count),
    )


def rough_market(seed, symbols=16, count=220):
    """Crashes, gaps, holidays, missing bars, late listings, delistings and leveraged funds."""
    random = np.random.default_rng(seed)
    days = np.sort(random.choice(weekdays(count + 10), count, replace=False))
    market = random.standard_t(3, count) * 0.014
    daily, instruments = {}, {}
    for at in range(symbols):
        symbol, leverage = f"S{at:02}", {0: 3.0, 1: -1.0}.get(at, 1.0)
        calm = random.uniform(0.3, 1.2)
        moves = calm * (market + random.normal(0, 0.012, count))
        close = random.uniform(5, 400) * np.exp(np.cumsum(moves))
        opens = close * np.exp(-moves * random.uniform(0, 1.2, count))
        reach = 1 + calm * random.exponential(0.005, (2, count))
        high, low = np.maximum(opens, close) * reach[0], np.minimum(opens, close) / reach[1]
        kept = random.random(count) > (0.06 if at % 4 == 2 else 0)
        kept[: count // 3] &= at % 7 != 3
        kept[-count // 4 :] &= at % 7 != 4
        daily[symbol] = bars_of(np.column_stack([opens, high, low, close])[kept], days[kept])
        instruments[symbol] = Instrument(symbol, sector="AAAB"[at % 4], leverage=leverage)
    return daily, instruments
