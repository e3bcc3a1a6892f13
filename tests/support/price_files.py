"""Small price files, written for the tests."""

import numpy as np
import pandas as pd

from steward.data.files.data_check import data_warnings
from steward.data.files.folder import DataFolder
from steward.market.exchanges import MarketSettings

COLUMNS = ("days", "open", "high", "low", "close", "volume", "split", "dividend")


def prices(count=40, start="2024-01-02", level=1200.0):
    """A calm stock, on weekdays."""
    close = (level * (1 + 0.02 * np.sin(np.arange(count)))).round(2)
    open_ = (np.append(level, close[:-1]) * 1.001).round(2)
    return pd.DataFrame(
        {
            "date": pd.bdate_range(start, periods=count),
            "open": open_,
            "high": (np.maximum(open_, close) * 1.01).round(2),
            "low": (np.minimum(open_, close) * 0.99).round(2),
            "close": close,
            "volume": 2_000_000 + 1000 * np.arange(count),
        }
    )


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, pd.DataFrame):
        content = content.to_csv(index=False)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def only_bars(path):
    (bars,) = DataFolder(path).daily.values()
    return bars


def cautions(path):
    found = data_warnings(DataFolder(path, read_all=True), MarketSettings())
    return {warning.kind: warning.names for warning in found}


def assert_same(bars, expected):
    for column in COLUMNS:
        np.testing.assert_array_equal(getattr(bars, column), getattr(expected, column), column)
