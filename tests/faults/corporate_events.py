"""Makes a day's corporate events happen at the broker, and tells the checks what they come to."""

from datetime import timedelta
from decimal import Decimal
from functools import partial
from math import inf

from steward.core.corporate_actions import ActionKind
from steward.market.tape import day_start
from tests.faults.checks.stops import TICK_SIZE
from tests.faults.scenario import DELISTING
from tests.support import corporate_events as broker_side


def plan_events(run, session):
    """Called the evening before, while the ledger still has the shares of that night."""
    held, event = run.account.shares(), run.scenario.event
    night = session.open - timedelta(hours=3)
    for symbol, shares in held.items():
        bar = run.scenario.daily[symbol].on(session.day)
        if bar and bar.split != 1:
            _split(run, session, symbol, shares, bar.split)
        if bar and bar.dividend:
            _dividend(run, session, symbol, shares, bar.dividend)
    if event and event.action.day == session.day:
        action = event.action
        if shares := held.get(action.symbol, 0):
            ignored = not event.applied_on and action.kind != DELISTING
            run.seen[f"event of a holding: {_name(run, action)}{', ignored' * ignored}"] += 1
        if action.kind is ActionKind.SPIN_OFF:
            _spin_off(run, session, event, shares)
        else:
            run.later(night, _end_of_a_symbol, run, session, event, shares)


def _name(run, action):
    bar = run.scenario.daily[action.symbol].on(action.day)
    return action.kind + " with a reverse split" * bool(bar and bar.split != 1)


def _unexplained_cash(run, session):
    """With no activities, cash that has come or gone is believed once it has stood overnight."""
    if not run.scenario.has_activities:
        run.checker.buying.excuse(run.scenario.calendar.session_after(session.day).open)


def _split(run, session, symbol, shares, ratio):
    scenario, checker = run.scenario, run.checker
    handling, told = scenario.behaviour.splits, scenario.is_announced(session.day)
    run.seen[f"event of a holding: split, {handling}{'' if told else ', unannounced'}"] += 1
    checker.stops.restate(
        symbol,
        lambda stop: stop / ratio - TICK_SIZE / min(1, ratio),
        lambda stop: stop / ratio,
        day_start(scenario.calendar, session.day),
    )
    checker.hinder_at_the_open(symbol)
    if handling == "ignored":
        checker.breaker.not_a_return -= shares * run.account.price(symbol) * (1 - 1 / ratio)
        checker.buying.barred.add(symbol)
    elif shares * ratio < 1:
        _paid_in_cash(run, symbol, shares, run.account.price(symbol))
    elif shares * ratio % 1:
        _unexplained_cash(run, session)


def _paid_in_cash(run, symbol, shares, price):
    run.checker.journal.unordered[symbol, "sell"].add(shares, Decimal(str(price)))


def _dividend(run, session, symbol, shares, dividend):
    checker, how = run.checker, run.scenario.lowers_stops
    run.seen[f"event of a holding: dividend{f', stops lowered {how}' if how else ''}"] += 1
    if level := checker.stops.floor.get(symbol):
        checker.stops.to_lower[symbol] = level, dividend
    checker.stops.restate(
        symbol, lambda stop: stop - dividend - TICK_SIZE, lambda stop: stop - dividend, session.open
    )
    if how:
        lower = partial(broker_side.lower_stops, successor=how != "in place")
        # A broker does it as the date changes, before any client can.
        midnight = day_start(run.scenario.calendar, session.day)
        at = run.random.choice([midnight - timedelta(hours=3), midnight])
        run.later(at, lower, run.broker, symbol, dividend)
    # Cash that no activity explains is no part of the day's return.
    checker.breaker.leeway += shares * dividend
    _unexplained_cash(run, session)


def _spin_off(run, session, event, shares):
    if not shares:
        return
    action, checker = event.action, run.checker
    parent = run.scenario.daily[action.symbol].on(session.day)
    close, due = run.account.price(action.symbol), shares * action.ratio
    part = action.ratio * run.account.price(action.new_symbol)
    # The first price that the writer sees decides, and it can be any of that day's.
    lowest, highest = (price * parent.split / close for price in (parent.low, parent.high))
    checker.stops.due_back[action.symbol] = checker.stops.floor.get(action.symbol, 0) * lowest
    # Until then the stop waits at half its level, or the opening print would sell the holding.
    waiting = min(lowest, parent.split / 2)
    checker.stops.restate(
        action.symbol, lambda stop: stop * waiting - TICK_SIZE, lambda s: s * highest, session.close
    )
    checker.hinder_at_the_open(action.symbol)
    moves = (abs(price * parent.split + part - close) for price in (parent.low, parent.high))
    checker.breaker.leeway += shares * max(moves) * (2 if parent.split != 1 else 1)
    ignored = run.scenario.behaviour.splits == "ignored"
    checker.breaker.not_a_return -= shares * part / (parent.split if ignored else 1)

    def deliver(day):
        price = run.account.price(action.new_symbol)
        bar = run.scenario.daily[action.new_symbol].on(day.day)
        broker_side.spin_off(run.broker, action.new_symbol, due)
        checker.breaker.not_a_return += due * price
        checker.breaker.leeway += due * max(abs(bar.high - price), abs(bar.low - price))
        checker.stops.ceiling[action.new_symbol] = inf
        checker.hinder_at_the_open(action.new_symbol)

    if event.applied_on and event.applied_on <= run.scenario.sessions[-1].day:
        day = run.scenario.calendar.session(event.applied_on)
        run.later(day.open - timedelta(hours=3), deliver, day)


def _end_of_a_symbol(run, session, event, shares):
    action, checker, broker = event.action, run.checker, run.broker
    symbol, keep_orders = action.symbol, run.random.random() < 0.5
    checker.buying.barred.add(symbol)
    if action.kind == DELISTING or not event.applied_on:
        broker_side.delist(broker, symbol, keep_orders=keep_orders)
        return
    if action.kind is ActionKind.CASH_MERGER:
        broker_side.cash_merger(broker, symbol, action.cash)
        _paid_in_cash(run, symbol, shares, action.cash)
    elif action.kind is ActionKind.RENAME:
        broker_side.rename(broker, symbol, action.new_symbol, keep_orders=keep_orders)
    else:
        broker_side.stock_merger(broker, symbol, action.new_symbol, action.ratio)
        if shares * action.ratio < 1:
            _paid_in_cash(run, symbol, shares, action.ratio * run.account.price(action.new_symbol))
    if shares and action.new_symbol:
        checker.sales.move(symbol, action.new_symbol)
        checker.stops.move(symbol, action.new_symbol, action.ratio)
        checker.hinder_at_the_open(action.new_symbol)
