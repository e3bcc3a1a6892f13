"""Each check passes the product as it is, and catches it when it is broken in that check's way."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import count

import pytest

from steward.core import planner
from steward.core.orders import OrderType, Side, Ticket
from steward.core.planner import Cancel, Liquidate, Place, plan_orders
from steward.core.prices import round_down
from steward.execution import breaker, writer
from steward.execution.account_state import AccountState
from steward.execution.cash_check import CashCheck
from steward.execution.corporate_actions import CorporateActions
from steward.execution.gateway import OrderGateway
from steward.execution.holdings import Holdings
from steward.journal.records import Command
from steward.journal.tables import FillRow
from tests.faults.fault_run import run
from tests.faults.test_days import BUSY
from tests.support.corporate_events import delist

LOSING, EX_DIVIDEND, SHANGHAI = 188, 166, 12
AN_HOUR = timedelta(hours=1)


def changing(kind, change, every=1):
    """A planner that sends something else in place of every nth order of one kind."""
    turns = count()

    def changed(symbol_states, book, conditions):
        actions = []
        for symbol, action in plan_orders(symbol_states, book, conditions):
            ticket = action.ticket if isinstance(action, Place) else None
            if ticket and f"{ticket.side} {ticket.kind}" == kind and next(turns) % every == 0:
                actions += [(symbol, replace(action, ticket=ticket)) for ticket in change(ticket)]
            else:
                actions.append((symbol, action))
        return actions

    return writer, "plan_orders", changed


def adding(extra):
    """A planner that also does `extra(standing, book)`."""

    def changed(symbol_states, book, conditions):
        added = [(s.symbol, action) for s in symbol_states for action in extra(s, book)]
        return plan_orders(symbol_states, book, conditions) + added

    return writer, "plan_orders", changed


def halved(ticket):
    return [replace(ticket, stop=round(ticket.stop / 2, 2))]


def selling_at_will(s, book):
    return [Liquidate()] if s.held and not s.goal and s.symbol in book.prices else []


def cancelling_in_doubt(s, book):
    return [Cancel(stop, "") for stop in s.stops if s.set_apart]


def covering_the_delisted(s, book):
    return [Place(Ticket(s.symbol, Side.SELL, OrderType.STOP, s.held, stop=s.stop))] * s.untradable


def booking_twice(fill=Holdings.fill):
    def broken(holdings, true, stop=None):
        invented = replace(true, client_id=None, goal_key=None, estimated=True)
        holdings._outbox.stage(
            FillRow(**holdings._outbox.when(), symbol=true.symbol, fill=invented)
        )
        return fill(holdings, true, stop)

    return Holdings, "fill", broken


def after_an_hour(act):
    return lambda faults, session: faults.later(session.open + AN_HOUR, act, faults)


def flatten(faults):
    faults.leave(Command.FLATTEN)


def empty_positions(faults):
    faults.replies.start("positions empty", timedelta(minutes=3))


def take_profit(faults):
    symbol, shares = min(faults.account.shares().items())
    faults.owner.cancel_orders(symbol)
    limit = round_down(faults.account.price(symbol) * 1.2)
    ticket = Ticket(symbol, Side.SELL, OrderType.LIMIT, shares, limit)
    faults.owner.place(ticket, "resting take-profit")


def unlisted_stop_then_flatten(faults):
    """The owner's stop is for one share, and the writer's for the others is never shown."""
    stop = next(o.ticket for o in faults.account.open_orders() if o.ticket.kind == "stop")
    faults.owner.cancel_orders(stop.symbol)
    faults.owner.place(replace(stop, shares=1), "resting tight stop on one lot")
    faults.replies.lose_an_order("unlisted")
    faults.later(faults.clock.now() + AN_HOUR, flatten, faults)


def delisting(faults):
    delist(faults.broker, min(faults.account.shares()), keep_orders=False)


@dataclass
class Case:
    finding: str
    patch: tuple
    script: Callable | None = None
    seed: int = BUSY
    days: int = 1


CASES = {
    "places no stops": Case("bare", changing("sell stop", lambda ticket: [])),
    "lowers stops": Case("falling stop", changing("sell stop", halved, every=2)),
    "buys twice": Case("duplicate", changing("buy limit", lambda t: [t, replace(t, shares=1)])),
    "risks too much": Case("limit", changing("buy limit", halved)),
    "never trips": Case("no trip", (breaker, "breaker_trips", lambda *_: False), None, LOSING, 2),
    "trips on any loss": Case("false trip", (breaker, "breaker_trips", lambda a, b, _: a < b)),
    "sells nothing after a trip": Case(
        "not flat", changing("sell market", lambda ticket: []), None, LOSING, 2
    ),
    "ignores flatten": Case(
        "not flat", changing("sell market", lambda ticket: []), after_an_hour(flatten)
    ),
    "lets an unlisted stop hold up other shares": Case(
        "bare",
        (planner, "_parts", lambda action, _: [action]),
        after_an_hour(unlisted_stop_then_flatten),
    ),
    "sells at will": Case("sale", adding(selling_at_will)),
    "lets a dividend reach a stop": Case(
        "sale", (CorporateActions, "_lower_stop", lambda *_: None), None, EX_DIVIDEND, 2
    ),
    "invents estimated fills": Case("invented fill", booking_twice()),
    "doubts for ever": Case("nothing bought", (CashCheck, "compare", lambda *_: "a doubt")),
    "believes an empty list": Case(
        "stop cancelled", adding(cancelling_in_doubt), after_an_hour(empty_positions)
    ),
    "takes the stop off shares that it may not sell": Case(
        "stop cancelled",
        (AccountState, "_bought_today", lambda *_: 0),
        after_an_hour(flatten),
        SHANGHAI,
    ),
    "cancels in silence": Case(
        "unannounced", (OrderGateway, "_announce", lambda *_: None), after_an_hour(take_profit)
    ),
    "keeps sending what is refused": Case(
        "refusals",
        adding(covering_the_delisted),
        after_an_hour(delisting),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_a_broken_product_is_caught(folder, monkeypatch, name):
    case = CASES[name]

    def violations():
        options = {"calm": True, "script": case.script, "alpaca": False}
        return run(case.seed, folder, case.days, **options).checker.violations

    assert violations() == []
    monkeypatch.setattr(*case.patch)
    assert any(violation.startswith(f"{case.finding}:") for violation in violations())
