"""Whatever the roles say, and whatever is missing, the limits hold."""

import math
from collections import Counter
from datetime import UTC, datetime, timedelta
from decimal import Decimal

from hypothesis import given, settings
from hypothesis import strategies as st

from steward.core.amendments import amend
from steward.core.exits import apply_reviews
from steward.core.guards import GuardInputs
from steward.core.intents import (
    Amendment,
    PositionReview,
    ReviewAction,
    RiskReview,
    Target,
    Verdict,
)
from steward.core.limits import ExecutionSettings, Guards, Limits
from steward.core.orders import Cause, Goal, Order, OrderStatus, OrderType, Side, Ticket
from steward.core.planner import Place, PlannerInputs, plan_orders
from steward.core.prices import Price
from steward.core.screening import screen
from steward.core.sizer import size
from steward.core.symbol_state import SymbolState
from tests.support.books import LIMITS, UNIVERSE, book, history, resulting

NOW = datetime(2024, 3, 4, 15, tzinfo=UTC)
ABSURD = [math.nan, math.inf, -math.inf, -1.0, 0.0, 5e-324, 1e308]


def mostly(usual):
    return st.one_of(usual, st.sampled_from(ABSURD), st.floats())


symbols = st.sampled_from([*UNIVERSE, "NOPE", ""])
weights = mostly(st.floats(0, 0.25))
stops = st.none() | mostly(st.floats(80, 110))
greed = st.permutations([Target(symbol, 0.19) for symbol in UNIVERSE])
targets = greed | st.lists(st.builds(Target, symbols, weights, stops), max_size=8)
amendments = st.lists(st.builds(Amendment, symbols, st.none() | weights, stops), max_size=4)
rulings = st.just(RiskReview(Verdict.APPROVE)) | st.builds(
    RiskReview, st.sampled_from(Verdict), mostly(st.floats(0.5, 1.5)), amendments.map(tuple)
)
reviews = st.lists(
    st.builds(
        PositionReview, symbols, st.sampled_from(ReviewAction), mostly(st.floats(0, 1)), stops
    )
)
holdings = st.dictionaries(st.sampled_from(list(UNIVERSE)), st.integers(1, 230), max_size=4)
atrs = st.sampled_from([0.5, 1.0, 2.0, 60.0])
policies = st.sampled_from([LIMITS, Limits(exits_need_trigger=True)])


def screened(plan, account, atr):
    return screen(plan, account, history(atr), GuardInputs(), LIMITS, Guards())


def order_tickets(plan, account):
    """What the planner would send for the plan's purchases, with none of its sales filled."""
    symbol_states = []
    for t in (trade for trade in plan.trades if trade.is_purchase):
        terms = NOW, NOW + timedelta(minutes=30), t.price, t.stop, t.risk_per_share
        goal = Goal(t.symbol, t.symbol, t.held, t.shares, Cause.MANAGER, *terms)
        cover = Ticket(t.symbol, Side.SELL, OrderType.STOP, t.held, stop=Decimal(90))
        orders = (Order("stop", cover, OrderStatus.WORKING, NOW),) if t.held else ()
        symbol_states.append(
            SymbolState(t.symbol, t.held, stop=t.held and cover.stop, orders=orders, goal=goal)
        )
    actions = plan_orders(
        symbol_states, account, PlannerInputs(NOW, False, LIMITS, ExecutionSettings())
    )
    return [action.ticket for _, action in actions if isinstance(action, Place)]


def test_no_targets_and_no_ruling_get_an_order_past_a_limit():
    seen = Counter()

    @settings(max_examples=300, derandomize=True)
    @given(targets, rulings, holdings, atrs, st.sampled_from([99.0, 100.0, 100.9]))
    def check(wanted, risk_review, held, atr, later):
        seen.update(orders_within_limits(wanted, risk_review, held, atr, later))

    check()
    # Limits that nothing came near would hold whatever the rules did.
    assert seen["order"] >= 100
    assert seen.keys() >= {"top-up", "hedge", "near name", "near sector", "near net", "near risk"}


@given(
    st.sampled_from(["AAA", "UUU", "OIL", "INV"]),
    st.floats(0.01, 0.19),
    atrs.filter(lambda atr: atr < 50),
)
def test_a_target_within_every_limit_becomes_an_order(symbol, weight, atr):
    assert "order" in orders_within_limits(
        [Target(symbol, weight)], RiskReview(Verdict.APPROVE), {}, atr, 100.0
    )


def orders_within_limits(wanted, risk_review, held, atr, later):
    """Checks every order that the plan leads to, and says what kinds there were."""
    seen = []
    account = book(held)
    plan = screened(size(wanted, account, history(atr), {}, LIMITS), account, atr)
    plan = screened(amend(plan, risk_review, account, history(atr), LIMITS), account, atr)
    moved = book(
        held, prices=account.prices | {s: Price(later, later) for s in UNIVERSE if s not in held}
    )
    money, cash = Counter({symbol: shares * 100 for symbol, shares in held.items()}), account.cash
    for ticket in order_tickets(plan, moved):
        about, cost = UNIVERSE[ticket.symbol], ticket.shares * float(ticket.limit)
        money[ticket.symbol] += cost
        cash -= cost
        exposure = {symbol: value * UNIVERSE[symbol].leverage for symbol, value in money.items()}
        sector = [abs(v) for s, v in exposure.items() if UNIVERSE[s].sector == about.sector]
        shares = held.get(ticket.symbol, 0) + ticket.shares
        assert cash >= 0
        assert abs(exposure[ticket.symbol]) <= 20_000.01
        assert sum(sector) <= 40_000.01
        assert about.leverage < 0 or sum(exposure.values()) <= 90_000.01
        assert shares * max(float(ticket.limit - ticket.stop), 2 * atr) <= 500.01
        assert ticket.stop >= (90 if ticket.symbol in held else 0.0001)
        kinds = {
            "order": True,
            "top-up": ticket.symbol in held,
            "hedge": about.leverage < 0,
            "near name": abs(exposure[ticket.symbol]) > 18_000,
            "near sector": sum(sector) > 36_000,
            "near net": sum(exposure.values()) > 81_000,
            "near risk": shares * 2 * atr > 450,
        }
        seen += [kind for kind, present in kinds.items() if present]
    return seen


@given(targets, st.none() | rulings, holdings, atrs)
def test_no_ruling_raises_risk_adds_a_sale_or_stops_one(wanted, risk_review, held, atr):
    account = book(held)
    plan = screened(size(wanted, account, history(atr), {}, LIMITS), account, atr)
    ruled = amend(plan, risk_review, account, history(atr), LIMITS)
    before = {trade.symbol: trade for trade in plan.trades}
    assert [t for t in ruled.trades if not t.is_purchase] == [
        t for t in plan.trades if not t.is_purchase
    ]
    for trade in (trade for trade in ruled.trades if trade.is_purchase):
        assert trade.shares <= before[trade.symbol].shares
        assert trade.stop >= before[trade.symbol].stop


@given(reviews, holdings, atrs, policies)
def test_no_review_buys_goes_short_or_lowers_a_stop(said, held, atr, limits):
    plan = apply_reviews(said, book(held), history(atr), {}, (), limits)
    assert all(0 <= trade.shares < held[trade.symbol] for trade in plan.trades)
    assert len(resulting(plan)) == len(plan.trades)
    assert all(90 < move.price <= 100 - atr for move in plan.stops)
    assert not (limits.exits_need_trigger and plan.trades)


@given(
    targets,
    holdings,
    st.sampled_from([{"prices": {}}, *({"equity": e} for e in (None, math.nan, math.inf, 0, -1))]),
)
def test_without_prices_or_equity_only_a_named_exit_trades(wanted, held, missing):
    plan = size(wanted, book(held, **missing), history(), {}, LIMITS)
    assert set(resulting(plan)) <= {target.symbol for target in wanted if target.weight == 0}


@given(holdings, st.sampled_from([None, math.nan, math.inf, 0, -1]))
def test_a_missing_atr_never_trims_a_holding_that_is_wanted(held, atr):
    wanted = [Target(symbol, 0.25) for symbol in held]
    assert not size(wanted, book(held), history(atr), {}, LIMITS).trades
