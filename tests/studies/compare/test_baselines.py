from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest

from steward.market.bars import Bars
from steward.studies.compare.baselines import baseline_books

DAYS = [date(2024, 1, 1) + timedelta(n) for n in range(400)]
EQUAL = "equal-weight market"


def bars(closes, opens=None):
    """By default each day opens at the close before it."""
    closes, days = np.array(closes, dtype=float), np.array(DAYS[: len(closes)], "M8[D]")
    opens = np.append(closes[0], closes[:-1]) if opens is None else opens
    ones = np.ones(len(closes))
    return Bars(
        days,
        opens,
        np.maximum(opens, closes),
        np.minimum(opens, closes),
        closes,
        ones,
        ones,
        0 * ones,
    )


def books(daily, days, non_members=lambda day: (), delisted_at=None):
    return baseline_books(daily, days, non_members, delisted_at or {})


def test_each_rule_agrees_with_pandas_on_the_closes_before_the_day():
    closes = pd.DataFrame(
        100 * np.cumprod(1 + np.random.default_rng(0).normal(0, 0.02, (400, 3)), 0)
    )
    macd = closes.ewm(span=12, adjust=False).mean() - closes.ewm(span=26, adjust=False).mean()
    held = {
        EQUAL: closes > 0,
        "50-day moving average": closes > closes.rolling(50).mean(),
        "MACD": macd > macd.ewm(span=9, adjust=False).mean(),
    }

    found = books({str(name): bars(closes[name]) for name in closes}, DAYS[300:])

    for name, flags in held.items():
        expected = (flags.astype(float).shift() * closes.pct_change()).mean(axis=1)
        assert found[name].gross == pytest.approx(expected[300:].tolist())


def test_a_gap_before_the_purchase_is_not_earned_and_a_split_is_no_loss():
    rising = np.array([100.0, 120, 66])
    daily = {"A": replace(bars(rising, rising), split=np.array([1.0, 1, 2]))}

    book = books(daily, DAYS[1:3])[EQUAL]

    assert (*book.gross, *book.traded) == pytest.approx((0, 0.1, 1, 0))


def test_a_non_member_is_not_bought_and_a_halted_holding_is_kept_until_it_is_delisted():
    daily = {"A": bars([10] * 5), "FAILED": bars([10, 10]), "OUT": bars([1, 2, 4, 8, 16])}

    book = books(daily, DAYS[1:5], lambda day: ["OUT"], {("FAILED", DAYS[3]): 2.0})[EQUAL]

    assert book.gross == pytest.approx((0, 0, -0.4, 0))
    assert book.traded == pytest.approx((1, 0, 0.1, 0))
