"""When a value that is dated by its period had been published, erring on the late side."""

from datetime import UTC, datetime

import numpy as np

from steward.market.bars import Moments
from steward.market.evidence import MONTHLY_SERIES

# Days after the month's end by which the release is out in ordinary times. The jobs report comes
# by the 10th, consumer prices by about the 20th, and PCE at the turn of the following month.
_DAYS_AFTER_MONTH = {"UNRATE": 10, "CPIAUCSL": 21, "CPILFESL": 21, "PCEPI": 36}
_DAYS_AFTER_OTHER_PERIOD = 45
_DAYS_AFTER_WEEK = 7
# Federal shutdowns held back the releases for these months, by up to so many more days.
_SHUTDOWNS = (("2013-09", "2013-10", 14), ("2018-12", "2019-02", 30), ("2025-09", "2026-02", 55))
# Before New York's open in summer and winter, and after every US close of the day before.
_MORNING = np.timedelta64(12, "h")
_DAY = np.timedelta64(1, "D")


def release_times(series_id: str, periods: Moments) -> list[datetime]:
    steps = np.diff(np.unique(periods)).astype(int)
    step = float(np.median(steps)) if len(steps) else 1
    if series_id in MONTHLY_SERIES or step > 20:
        months = periods.astype("M8[M]")
        # FRED dates a period by its first day; other sources by its last month.
        length = max(1, round(step / 30.4)) if (periods == months).all() else 1
        days = (months + np.timedelta64(length, "M")).astype("M8[D]")
        days += _DAY * _DAYS_AFTER_MONTH.get(series_id, _DAYS_AFTER_OTHER_PERIOD)
        for first, last, delay in _SHUTDOWNS:
            days[(months >= np.datetime64(first)) & (months <= np.datetime64(last))] += _DAY * delay
        # No month is known before the one that precedes it.
        order = periods.argsort()
        days[order] = np.maximum.accumulate(days[order])
    else:
        days = periods + _DAY * (_DAYS_AFTER_WEEK if step > 4 else 1)
    mornings = np.busday_offset(days, 0, roll="forward") + _MORNING
    return [moment.replace(tzinfo=UTC) for moment in mornings.tolist()]
