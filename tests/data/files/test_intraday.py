from datetime import date

import numpy as np
import pandas as pd
import pytest

from steward.data.files.folder import DataFolder
from steward.errors import InputError
from steward.market.bars import Bar
from steward.market.calendar import Calendar
from tests.support.price_files import write


def half_hours(first="09:30", last="15:30", days=("2024-03-08", "2024-03-11")):
    """Either side of the change to summer time. The price is 100 and the hour of the day."""
    ranges = [pd.date_range(f"{day} {first}", f"{day} {last}", freq="30min") for day in days]
    times = ranges[0].append(ranges[1:]).tz_localize("America/New_York")
    price = 100 + times.hour + times.minute / 60
    columns = {"open": price, "high": price + 1, "low": price - 1, "close": price + 0.5}
    return pd.DataFrame({"time": times, **columns, "volume": 10})


SPELLINGS = {
    "offsets": lambda times: times,
    "exchange time": lambda times: times.dt.tz_localize(None),
    "utc with no offset": lambda times: times.dt.tz_convert(None),
    "unix": lambda times: times.map(lambda time: int(time.timestamp())),
    "american": lambda times: times.dt.strftime("%b %d %Y %I:%M %p"),
}


@pytest.mark.parametrize("hours", [("09:30", "15:30"), ("04:00", "19:30")])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_intraday_bars_are_in_utc_and_sum_over_regular_hours(tmp_path, spelling, hours):
    frame = half_hours(*hours)
    folder = DataFolder(
        write(tmp_path / "ACME.csv", frame.assign(time=SPELLINGS[spelling](frame.time)))
    )
    within = folder.intraday["ACME"]
    assert (within.minutes, len(within.starts)) == (30, 26)
    assert within.starts[[0, 13]].astype(str).tolist() == [
        "2024-03-08T14:30:00",
        "2024-03-11T13:30:00",
    ]
    assert folder.daily["ACME"].on(date(2024, 3, 11)) == Bar(109.5, 116.5, 108.5, 116, 130)


def test_bars_stamped_at_their_end_are_moved_to_their_start(tmp_path):
    folder = DataFolder(write(tmp_path / "ACME.csv", half_hours("10:00", "16:00")))
    starts = folder.intraday["ACME"].starts
    assert (starts[0], len(starts)) == (np.datetime64("2024-03-08T14:30"), 26)


def test_intraday_bars_are_scaled_to_adjusted_daily_bars(tmp_path):
    write(tmp_path / "intraday" / "ACME_30min.csv", half_hours())
    write(tmp_path / "bars" / "ACME.csv", "date,open,high,low,close\n2024-03-08,54.75,59,54,58")
    folder = DataFolder(tmp_path)
    within = folder.intraday["ACME"]
    assert (len(within.starts), within.open[0], within.close[-1]) == (13, 54.75, 58)
    assert len(folder.daily["ACME"]) == 1


def test_bars_of_another_exchange_are_refused(tmp_path):
    with pytest.raises(InputError, match="no bar is within the hours of XHKG"):
        DataFolder(write(tmp_path / "ACME.csv", half_hours()), Calendar("XHKG"))


def test_the_fingerprint_covers_intraday_bars_through_the_day_only(tmp_path):
    write(
        tmp_path / "bars" / "ACME.csv",
        "date,open,high,low,close\n2024-03-08,110,120,100,116\n2024-03-11,110,120,100,116",
    )
    prints = []
    for changed in (None, 20, 3):
        frame = half_hours()
        frame.loc[frame.index == changed, "high"] += 1
        write(tmp_path / "intraday" / "ACME.csv", frame)
        prints.append(DataFolder(tmp_path).fingerprint(date(2024, 3, 8)))
    assert prints[0] == prints[1] != prints[2]
