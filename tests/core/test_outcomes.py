from datetime import UTC, datetime
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from steward.core.grades import Grade, grade
from steward.core.lots import apply_fill, split_lots
from steward.core.orders import Cause, Fill, Side

AT = datetime(2024, 3, 4, 15, tzinfo=UTC)


def fill(shares, price, fee=0, cause=Cause.MANAGER):
    side = Side.BUY if shares > 0 else Side.SELL
    return Fill(AT, "AAA", side, abs(shares), Decimal(price), Decimal(fee), cause)


def shares_in(lots):
    return sum(lot.shares for lot in lots)


def test_the_oldest_lots_close_first_with_fees_and_who_closed_them():
    lots, _ = apply_fill((), fill(10, 100, fee=1))
    lots, _ = apply_fill(lots, fill(10, 110, fee=2))
    lots, (first, second) = apply_fill(lots, fill(-15, 120, fee=3, cause=Cause.STOP))
    assert (first.shares, first.profit, first.closed_by) == (10, 197, Cause.STOP)
    assert (second.shares, second.profit, shares_in(lots)) == (5, 48, 5)
    assert first.realised_return == pytest.approx(197 / 1001)


@given(st.lists(st.tuples(st.integers(-50, 50).filter(bool), st.integers(1, 500)), max_size=12))
def test_matching_neither_makes_nor_loses_money(trades):
    lots, cash, profit = (), 0, 0
    for wanted, price in trades:
        if shares := max(wanted, -shares_in(lots)):
            lots, closed = apply_fill(lots, fill(shares, price, fee=1))
            profit += sum(lot.profit for lot in closed)
            cash -= shares * price + 1
    assert round(cash + sum(lot.cost for lot in lots) - profit, 9) == 0


@pytest.mark.parametrize(("ratio", "shares"), [(10, 250), (10, 25), (0.1, 2), (1.5, 37)])
def test_a_split_restates_the_cost_of_a_share_whatever_the_count(ratio, shares):
    lots, _ = apply_fill((), fill(10, 90))
    lots, _ = apply_fill(lots, fill(15, 90))
    lots = split_lots(lots, ratio, shares)
    assert shares_in(lots) == shares
    assert {float(lot.cost / lot.shares) for lot in lots} == {90 / ratio}


@pytest.mark.parametrize(
    ("side", "excess", "horizon", "expected"),
    [
        (Side.BUY, 0.001, 5, Grade.CORRECT),
        (Side.BUY, -0.02, 5, Grade.PREMATURE),
        (Side.BUY, -0.021, 5, Grade.WRONG),
        (Side.BUY, -0.039, 20, Grade.PREMATURE),
        (Side.SELL, 0, 5, Grade.CORRECT),
        (Side.SELL, 0.01, 5, Grade.PREMATURE),
        (Side.SELL, 0.05, 5, Grade.WRONG),
    ],
)
def test_a_trade_is_graded_against_the_benchmark(side, excess, horizon, expected):
    assert grade(side, excess, horizon) is expected
