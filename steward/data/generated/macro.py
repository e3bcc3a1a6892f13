"""Macro and mood series. They describe the regime as it stands and predict no return."""

from datetime import date
from pathlib import Path

import numpy as np

from steward.data.generated.draws import numbers, smoothed, wander
from steward.data.generated.economy import Economy
from steward.data.generated.events import month_end
from steward.data.generated.tables import write_table
from steward.market.bars import Floats
from steward.market.evidence import CASH_RATE_SERIES

_MONTHS_BEFORE_PRICES = 12


def write_macro(folder: Path, economy: Economy) -> None:
    days = [session.day for session in economy.sessions]
    months = _months(days[0], days[-1])
    for periods, table in ((days, _daily(economy)), (months, _monthly(economy, months))):
        for name, (values, decimals) in table.items():
            rows = zip(periods, (f"{value:.{decimals}f}" for value in values), strict=True)
            write_table(folder / f"{name}.csv", f"observation_date,{name}", rows)


def _months(first: date, last: date) -> list[date]:
    """The first day of each month that ended before `last`."""
    count = (last.year - first.year) * 12 + last.month - first.month
    return [month_end(first, n).replace(day=1) for n in range(-_MONTHS_BEFORE_PRICES, count)]


def _daily(economy: Economy) -> dict[str, tuple[Floats, int]]:
    """Each series with the decimals that its publisher gives."""
    rng, count, stress = numbers(economy.seed, "daily macro"), len(economy.sessions), economy.stress
    # Positive after losses, in units of a calm day's move.
    fright = -smoothed(economy.index.daily, 4) / 0.002
    strain = smoothed(stress, 10)
    outlook = np.maximum(3.5 + 0.7 * wander(rng, count, 400) - 0.6 * strain, 0.25)
    # The policy rate moves in quarter points, at a meeting every 32 sessions.
    policy = np.repeat(np.round(outlook[::32] * 4) / 4, 32)[:count] + 0.08
    two_year = outlook + 0.05 * wander(rng, count, 10)
    vix = (14.5 + 16 * stress) * np.exp(0.07 * fright + 0.06 * wander(rng, count, 8))
    spread = 3.3 + 2.4 * strain + 0.06 * fright + 0.15 * wander(rng, count, 40)
    greed = 58 - 32 * stress - 7 * fright + 8 * wander(rng, count, 10)
    put_call = (0.85 + 0.3 * stress) * np.exp(0.03 * fright + 0.07 * wander(rng, count, 2))
    return {
        "VIXCLS": (np.maximum(vix, 9), 2),
        "DGS2": (two_year, 2),
        "DGS10": (1.8 + 0.6 * two_year + 0.25 * wander(rng, count, 120), 2),
        "DFF": (policy, 2),
        CASH_RATE_SERIES: (0.7 * policy + 0.3 * two_year - 0.1, 2),
        "BAMLH0A0HYM2": (spread, 2),
        "PUT_CALL": (put_call, 2),
        "FEAR_GREED": (np.clip(greed, 1, 99), 0),
    }


def _monthly(economy: Economy, months: list[date]) -> dict[str, tuple[Floats, int]]:
    rng, count = numbers(economy.seed, "monthly macro"), len(months)
    days = [session.day.toordinal() for session in economy.sessions]
    ends = [month_end(month).toordinal() for month in months]
    strain = np.interp(ends, days, smoothed(economy.stress, 40), left=0)
    core = (0.028 + 0.007 * wander(rng, count, 12) - 0.01 * strain) / 12
    headline = core + 0.0012 * wander(rng, count, 1)
    return {
        "CPIAUCSL": (290 * np.cumprod(1 + headline), 3),
        "CPILFESL": (295 * np.cumprod(1 + core), 3),
        "PCEPI": (118 * np.cumprod(1 + (core + headline) / 2 - 0.0003), 3),
        "UNRATE": (4 + 1.5 * strain + 0.25 * wander(rng, count, 18), 1),
    }
