"""The rules at submission, the breaker, and the operator's commands."""

from dataclasses import replace
from decimal import Decimal

import pytest

from steward.broker.protocol import BrokerUnavailable, OrderRefused
from steward.core.amendments import amend
from steward.core.exits import apply_reviews
from steward.core.instruments import Instrument
from steward.core.intents import (
    Amendment,
    PositionReview,
    ReviewAction,
    RiskReview,
    Target,
    Verdict,
)
from steward.core.limits import Limits
from steward.core.plan import BarStats
from steward.core.sizer import size
from steward.execution.view import fresh_prices
from steward.journal.records import EventKind, Step
from steward.journal.tables import BreakerRow, StopRow
from tests.support.trading import flat

MINUTE = 60
APPROVED = RiskReview(Verdict.APPROVE)
HISTORY = dict.fromkeys(("AAA", "BBB", "CCC"), BarStats(100, 2))


def exposed(account, **options):
    """190 shares each of two names, with stops too far away to matter."""
    return account(**options).hold(stop=50, AAA=190, BBB=190)


def priced_book(a):
    a.tick()
    return replace(a.writer.view.book, prices=fresh_prices(a.broker, [*HISTORY], a.clock, Limits()))


def carry_out(a, plan):
    for trade in plan.trades:
        a.want(trade.symbol, trade.shares, trade.stop, trade.price, trade.risk_per_share)
    for move in plan.stops:
        a.journal.add(StopRow(**a.when(), step=Step.MIDDAY, symbol=move.symbol, price=move.price))
    a.run(MINUTE)


def decide(a, *targets, risk_review=APPROVED):
    book = priced_book(a)
    carry_out(
        a, amend(size(targets, book, HISTORY, {}, Limits()), risk_review, book, HISTORY, Limits())
    )


def test_a_loss_that_passes_the_limit_while_analysts_think_refuses_the_purchases(account):
    a = exposed(account)
    a.price(AAA=84)
    a.want("CCC", 10)
    a.run(10)
    assert (a.outcome(), a.held("CCC"), a.writer.view.book.halted) == ("daily_loss", 0, False)


@pytest.mark.parametrize(("price", "trips"), [(84.3, False), (84.2, True)])
def test_the_breaker_looks_on_the_half_hour_and_trips_at_three_percent(account, price, trips):
    a = exposed(account)
    a.price(AAA=price)
    a.run(24 * MINUTE - 1)
    assert a.held("BBB") == 190
    a.run(1)
    assert a.rows(BreakerRow)[-1].tripped is trips
    assert (a.broker.positions() == []) is trips


def test_the_breaker_cancels_resting_entries_and_needs_no_quotes(account):
    a = exposed(account)
    a.go(0, 29.9)
    a.line.instead["submit"].append(lambda real, order: a.price(CCC=100.5) or real(order))
    a.want("CCC", 10)
    a.tick()
    a.line.always["quotes"] = lambda real, symbols: {}
    a.price(AAA=80)
    a.run(15)
    assert (a.outcome(), a.broker.open_orders(), a.broker.positions()) == ("halted", [], [])


def test_the_breaker_retries_a_failing_symbol_and_says_flat_only_when_it_is(account):
    def refuse_aaa(real, order):
        if (order.ticket.symbol, order.ticket.kind) == ("AAA", "market"):
            raise OrderRefused("not now")
        return real(order)

    a = exposed(account)
    a.line.always["submit"] = refuse_aaa
    a.price(AAA=80)
    a.run(26 * MINUTE)
    assert (a.held("AAA"), a.held("BBB"), a.events(EventKind.FLAT)) == (190, 0, [])
    a.line.always.clear()
    a.run(MINUTE)
    assert (a.held("AAA"), len(a.events(EventKind.FLAT))) == (0, 1)


def test_neither_recovery_nor_restart_nor_resume_lifts_the_halt_before_the_next_day(account):
    a = exposed(account, stuck_cancel_seconds=20)
    a.price(AAA=80)
    a.run(24 * MINUTE)
    a.price(AAA=100)
    a.command("resume")
    a.restart()
    a.run(35 * MINUTE)
    a.want("CCC", 10)
    a.run(10)
    assert (a.outcome(), a.broker.positions()) == ("halted", [])
    a.go(1, 5)
    a.hold(CCC=10)


@pytest.mark.parametrize("value", [None, Decimal("NaN")])
@pytest.mark.parametrize("figure", ["cash", "equity", "previous_equity"])
def test_an_unknown_figure_blocks_buying_alerts_and_sells_nothing(account, figure, value):
    a = account().hold(AAA=100)
    a.line.always["account"] = lambda real: replace(real(), **{figure: value})
    a.want("BBB", 10)
    a.run(31 * MINUTE)
    assert (a.outcome(), a.alerts(), a.stops("AAA")) == (
        "bad_account",
        ["bad_account", "doubtful_check"],
        {96.1: 100},
    )


def never_closed(a):
    a.line.always["account"] = lambda real: replace(real(), previous_equity=Decimal(0))
    return a


def test_a_new_accounts_breaker_measures_from_its_cash_even_after_a_restart(account):
    a = never_closed(account()).hold(stop=50, AAA=190, BBB=190)
    a.restart()
    a.price(AAA=80)
    a.run(25 * MINUTE)
    check = a.rows(BreakerRow)[-1]
    assert (check.previous_equity, check.tripped, a.broker.positions()) == (100_000, True, [])


def test_with_holdings_and_no_close_to_measure_from_nothing_is_bought(account):
    a = never_closed(account().hold(AAA=100))
    a.go(1, 5)
    a.want("BBB", 10)
    a.run(31 * MINUTE)
    assert a.outcome() == "bad_account"


def test_symbols_of_no_known_sector_share_one_cap(account):
    a = exposed(account)
    a.want("CCC", 30)
    a.run(31 * MINUTE)
    assert a.outcome() == "sector_cap"


def test_daily_top_ups_share_one_risk_budget(account):
    a = account()
    for day, weight in enumerate((0.05, 0.1, 0.15, 0.2)):
        a.go(day, 5)
        decide(a, Target("AAA", weight))
    assert a.stops("AAA") == {96.1: 124}


def test_two_purchases_that_fit_a_cap_alone_do_not_pass_it_together(account):
    a = account().hold(AAA=150)
    a.line.instead["submit"].append(lambda real, order: a.price(BBB=100.5) or real(order))
    a.want("BBB", 150)
    a.want("CCC", 150)
    a.run(31 * MINUTE)
    assert (a.held("BBB"), a.held("CCC"), a.outcome()) == (150, 0, "sector_cap")


@pytest.mark.parametrize(("weight", "shares"), [(0.06, 59), (0.07, 0)])
def test_a_triple_inverse_fund_costs_its_weight_and_exposes_three_times_that(
    account, weight, shares
):
    a = account()
    a.instruments["AAA"] = Instrument("AAA", leverage=-3)
    decide(a, Target("AAA", weight))
    snapshot = a.writer.view.snapshot
    assert snapshot.invested == pytest.approx(shares / 1000, abs=0.001)
    assert snapshot.net_exposure == pytest.approx(-3 * shares / 1000, abs=0.001)


@pytest.mark.parametrize(
    ("risk_review", "stops"),
    [
        (RiskReview(Verdict.SCALE, 0), {}),
        (RiskReview(Verdict.REJECT), {}),
        (RiskReview(Verdict.AMEND, 2, (Amendment("BBB", 0.2, 80),)), {96.1: 49}),
    ],
)
def test_the_risk_manager_can_veto_a_purchase_but_not_raise_it_or_stop_a_sale(
    account, risk_review, stops
):
    a = account().hold(AAA=100)
    decide(a, Target("AAA", 0), Target("BBB", 0.05), risk_review=risk_review)
    assert (a.held("AAA"), a.stops("BBB")) == (0, stops)


def test_a_stop_tightened_at_every_review_keeps_its_floor(account):
    a = account().hold(AAA=100)
    for asked in (97.5, 99, 99.9):
        review = PositionReview("AAA", ReviewAction.TRAIL_STOP, stop=asked)
        carry_out(a, apply_reviews([review], priced_book(a), HISTORY, {}, (), Limits()))
    assert a.stops("AAA") == {98: 100}


@pytest.mark.parametrize(
    ("command", "undo", "symbol", "reason"),
    [("pause", "resume", None, "paused"), ("lock", "unlock", "AAA", "locked")],
)
def test_pause_and_lock_stop_entries_across_a_restart_while_exits_go_on(
    account, command, undo, symbol, reason
):
    a = account().hold(AAA=50)
    a.command(command, symbol)
    a.tick()
    a.restart()
    a.want("AAA", 100)
    a.tick()
    assert a.outcome() == reason
    a.hold(AAA=20).command(undo, symbol)
    a.hold(AAA=100)


@pytest.mark.parametrize(
    ("command", "symbol"), [("pause", None), ("lock", "AAA"), ("flatten", None)]
)
def test_a_command_cancels_a_resting_entry_within_a_tick(account, command, symbol):
    a = account()
    a.line.instead["submit"].append(lambda real, order: a.price(AAA=100.5) or real(order))
    a.want("AAA", 100)
    a.tick()
    a.command(command, symbol)
    a.tick()
    assert (a.broker.open_orders(), a.held("AAA")) == ([], 0)


def test_flatten_sells_the_named_symbol_once_and_not_again_after_a_restart(account):
    a = account().hold(AAA=50, BBB=50)
    a.command("flatten", "AAA")
    a.tick()
    assert (a.held("AAA"), a.held("BBB"), a.fills()[-1].cause) == (0, 50, "operator")
    a.run(10)
    a.hold(AAA=30).restart()
    a.run(10)
    assert a.held("AAA") == 30


def test_flatten_at_night_keeps_the_stops_and_sells_at_the_open(account):
    a = account().hold(AAA=50)
    a.go(1, -30)
    a.command("flatten")
    a.run(30 * MINUTE - 1)
    assert a.stops("AAA") == {96.1: 50}
    a.run(1)
    assert a.held("AAA") == 0


def shanghai(account):
    """Yesterday's 1,000 shares of AAA, and 900 more bought today."""
    a = account({"AAA": [flat(100)] * 3}, "XSHG", {"starting_cash": 1_000_000})
    a.hold(stop=50, AAA=1000).go(1, 5)
    return a.hold(stop=50, AAA=1900)


def test_in_shanghai_the_breaker_sells_what_it_may_and_the_rest_at_the_next_open(account):
    a = shanghai(account)
    a.price(AAA=80)
    a.run(25 * MINUTE)
    assert (a.stops("AAA"), a.events(EventKind.FLAT)) == ({50.1: 900}, [])
    a.go(2)
    a.run(10)
    assert (a.held("AAA"), a.fills()[-1].cause) == (0, "breaker")


def test_in_shanghai_a_stop_hit_on_the_day_of_purchase_sells_at_the_next_open(account):
    a = account(exchange="XSHG").hold(AAA=100)
    a.price(AAA=95)
    a.run(35 * MINUTE)
    assert a.stops("AAA") == {96.1: 100}
    a.go(1)
    a.run(10)
    assert (a.held("AAA"), a.fills()[-1].cause, a.alerts()) == (0, "stop", [])


@pytest.mark.parametrize("reply", ["down", "empty", "stale"])
def test_in_shanghai_todays_shares_keep_their_stop_whatever_the_positions_say(account, reply):
    def wrong(real):
        if reply == "down":
            raise BrokerUnavailable("504")
        return [replace(p, unsellable=0) for p in real()] if reply == "stale" else []

    a = account(exchange="XSHG").hold(AAA=100)
    standing = a.broker.open_orders()
    a.command("flatten")
    a.line.always["positions"] = wrong
    a.restart()
    a.run(3 * MINUTE)
    assert a.broker.open_orders() == standing
    del a.line.always["positions"]
    a.go(1)
    a.run(MINUTE)
    assert a.held("AAA") == 0


def test_nothing_rests_over_lunch_and_the_breakers_sale_resumes_when_it_ends(account):
    a = shanghai(account)
    a.behaviour(halted=frozenset({"AAA"}))
    a.price(AAA=80)
    a.go(1, 115)
    a.run(7 * MINUTE)
    assert a.stops("AAA") == {50.1: 1900}
    a.behaviour(halted=frozenset())
    a.go(1, 207)
    a.run(3 * MINUTE + 5)
    assert a.held("AAA") == 900
