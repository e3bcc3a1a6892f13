import subprocess
import sys

_UNHIDDEN_WARNING = """
import pandas as pd
from steward.logs import configure_logs

configure_logs()
pd.DatetimeIndex(["2025-01-01"]) + pd.DateOffset(weekday=0)
"""


def test_a_calendar_warning_from_pandas_does_not_break_the_json_lines():
    done = subprocess.run(
        [sys.executable, "-c", _UNHIDDEN_WARNING], capture_output=True, text=True, check=True
    )
    assert done.stderr == ""
