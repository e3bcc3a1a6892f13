"""Whether the path made up from a daily bar can be predicted, and flatters the circuit breaker.

python benchmarks/minute_paths.py [DAYS]

Random walks of one price a minute are reduced to daily bars, and the tape makes paths up again.
Nothing can be predicted on the true paths, so any difference is the method's.
"""

import sys
from datetime import date

import numpy as np

from steward.market.bars import Bars
from steward.market.calendar import Calendar
from steward.market.minute_paths import trading_minutes
from steward.market.tape import HistoricalTape

MINUTES, NAMES, VOLATILITY, DAILY_LOSS = 390, 10, 0.03, 0.03
TIMES = {"10:00": 30, "11:00": 90, "12:45": 195, "15:00": 330}
CHECKS = np.arange(30, MINUTES, 30)
SAMPLED = np.array(sorted({0, *TIMES.values(), *CHECKS, MINUTES - 1}))


def true_paths(days, correlation, random):
    """By symbol, day and minute. The first symbol is the benchmark."""
    steps = random.standard_normal((NAMES + 1, days, MINUTES), np.float32)
    steps[1:] = correlation * steps[0] + (1 - correlation**2) ** 0.5 * steps[1:]
    steps[:, :, 0] = 0
    return 100 * (1 + steps.cumsum(axis=2, dtype=float) * VOLATILITY / MINUTES**0.5)


def made_up_paths(paths, sessions, calendar):
    days = np.array([session.day for session in sessions], dtype="datetime64[D]")
    ones = np.ones(len(days))
    daily = {
        f"S{n}": Bars(days, p[:, 0], p.max(axis=1), p.min(axis=1), p[:, -1], ones, ones, 0 * ones)
        for n, p in enumerate(paths)
    }
    tape = HistoricalTape(daily, {}, calendar, 0, "S0")
    made = np.empty((len(daily), len(days), len(SAMPLED)))
    for row, session in enumerate(sessions):
        minutes = trading_minutes(session)
        for column, step in enumerate(SAMPLED):
            made[:, row, column] = [tape.last(symbol, minutes[step]).price for symbol in daily]
    return made


def describe(label, prices):
    returns = prices[1:] / 100 - 1
    book = returns.mean(axis=0)

    def predictability(series):
        so_far = (series[..., SAMPLED.searchsorted(step)] for step in TIMES.values())
        pairs = ((part.ravel(), (series[..., -1] - part).ravel()) for part in so_far)
        return " ".join(f"{np.corrcoef(*pair)[0, 1]:+.3f}" for pair in pairs)

    checked = book[:, SAMPLED.searchsorted(CHECKS)]
    tripped = (checked <= -DAILY_LOSS).any(axis=1)
    sold_at = checked[np.arange(len(book)), (checked <= -DAILY_LOSS).argmax(axis=1)]
    saved = (sold_at - book[:, -1])[tripped] * 10_000
    moves = np.diff(prices, axis=2)
    together = np.mean([np.corrcoef(moves[0].ravel(), each.ravel())[0, 1] for each in moves[1:]])
    print(
        f"  {label:8} a name {predictability(returns)} | the book {predictability(book)} | "
        f"with the benchmark {together:.2f} | breaker saves {saved.mean():+.0f} "
        f"±{saved.std() / len(saved) ** 0.5:.0f} bp on {len(saved)} trips"
    )


if __name__ == "__main__":
    count, calendar = int(sys.argv[1]) if sys.argv[1:] else 4000, Calendar()
    sessions = calendar.sessions(date(2006, 1, 1), date(2025, 12, 31))
    sessions = [s for s in sessions if len(trading_minutes(s)) == MINUTES][:count]
    print(f"{len(sessions)} days. Correlation of the day so far with the rest at", *TIMES)
    for correlation in (0.4, 0.6, 0.8):
        paths = true_paths(len(sessions), correlation, np.random.default_rng(1))
        print(f"True correlation with the benchmark {correlation}")
        describe("true", paths[:, :, SAMPLED])
        describe("made up", made_up_paths(paths, sessions, calendar))
