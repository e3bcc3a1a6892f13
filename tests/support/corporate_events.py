"""What can happen to a simulated account from outside: its owner, its broker, and its companies.

Each function changes a `SimulatedBroker` at the clock's present moment, and the change shows
through `AlpacaServer` too. With `told=False` the account's activities say nothing of it. (A changed
order is never an activity; `BrokerBehaviour.unreported` hides fills, dividends and splits.)

Two things are left to the caller:

- Prices. The bars must show a spin-off's drop, and hold any new symbol from its first day. For a
  spin-off with a reverse split, give that day's bar its `split`, as in
  `flat(100, split=0.5)` after `flat(100)`; the broker applies it as `BrokerBehaviour` says.
- Announcements. Add a `CorporateAction` to `Feed.announced` or `AlpacaServer.announced`, or do
  not, for an event that nobody announced.

A company's event belongs between midnight and the open of its day. It does nothing to an account
that holds none of the symbol, beyond ending its trading.
"""

from dataclasses import replace
from decimal import Decimal
from uuid import UUID

from steward.broker.ledger import CENT, SimulatedHolding, on_tick
from steward.broker.protocol import ActivityKind
from steward.core.orders import OrderStatus, OrderType, Side
from steward.core.prices import round_down, tick_size
from steward.market.minute_paths import stable_hash


def owner_replaces(broker, order, *, stop=None, limit=None, shares=None):
    """Returns the successor, whose client id the broker makes up. Raises `OrderRefused`."""
    ticket = replace(
        order.ticket,
        shares=shares or order.remaining,
        stop=_exact(stop) if stop else order.ticket.stop,
        limit=_exact(limit) if limit else order.ticket.limit,
    )
    return broker.replace_by_hand(order.broker_id, _made_up_id(order), ticket)[0]


def lower_stops(broker, symbol, by, *, successor=False):
    """The broker takes a dividend off each sell stop: in place, or by replacing the order."""
    with broker.back_office() as office:
        for slip in _open(office, symbol):
            order, ticket = slip.order, slip.order.ticket
            if (ticket.kind, ticket.side, order.status) != (
                OrderType.STOP,
                Side.SELL,
                OrderStatus.WORKING,
            ):
                continue
            stop = round_down(float(ticket.stop - _exact(by))) or tick_size(0)
            if successor:
                lowered = replace(ticket, stop=stop, shares=order.remaining)
                office.supersede(slip, _made_up_id(order), lowered)
            else:
                slip.order = replace(order, ticket=replace(ticket, stop=stop))


def transfer(broker, amount, *, told=True):
    """A deposit, or with a negative amount a withdrawal. Previous equity stays as it was."""
    with broker.back_office() as office:
        office.ledger.cash += _exact(amount)
        if told:
            office.ledger.report(ActivityKind.TRANSFER, cash=_exact(amount))


def add_fraction(broker, symbol, fraction, *, told=True):
    """Part of a share is transferred in, for no cash, whether or not the symbol is held."""
    with broker.back_office() as office:
        holding = _receive(office, symbol, 0, _price(office, symbol))
        whole, holding.fraction = divmod(holding.fraction + _exact(fraction), 1)
        holding.shares += int(whole)
        if told:
            office.ledger.report(ActivityKind.TRANSFER, symbol, int(whole))


def delist(broker, symbol, *, keep_orders=True):
    """The holding stays listed with no mark, and is left out of equity and of later previous
    equity. The symbol is untradable and has no quote. No activity tells of it."""
    with broker.back_office() as office:
        _end_trading(office, symbol, keep_orders)


def relist(broker, symbol):
    with broker.back_office() as office:
        office.ledger.delisted.remove(symbol)


def cash_merger(broker, symbol, price, *, told=True):
    """The shares are bought for `price` each, and their orders are cancelled."""
    with broker.back_office() as office:
        _end_trading(office, symbol)
        _surrender(office, symbol, price, told)


def stock_merger(broker, symbol, new_symbol, ratio, cash=0, *, told=True):
    """Each share becomes `ratio` of `new_symbol`, plus `cash`. A fraction is paid in cash."""
    with broker.back_office() as office:
        _end_trading(office, symbol)
        if old := _surrender(office, symbol, cash, told):
            shares = (old.shares + old.fraction) * _exact(ratio)
            _deliver(office, new_symbol, shares, old.entry_price / _exact(ratio), told)


def rename(broker, symbol, new_symbol, *, keep_orders=True, told=True):
    """Open orders keep their ids and take the new symbol, or are cancelled."""
    with broker.back_office() as office:
        _end_trading(office, symbol, keep_orders)
        for slip in _open(office, symbol):
            slip.order = replace(slip.order, ticket=replace(slip.order.ticket, symbol=new_symbol))
        if old := _surrender(office, symbol, 0, told):
            _receive(
                office, new_symbol, old.shares, old.entry_price, old.mark
            ).fraction = old.fraction
            if told:
                office.ledger.report(ActivityKind.REORGANISATION, new_symbol, old.shares)


def spin_off(broker, new_symbol, shares, *, told=True):
    """Deliver the new company's shares: the ratio times those held the night before the ex-date.

    Call it on the ex-date, days later, or never. A fraction is paid in cash. The parent's shares
    and stops are left as they were.
    """
    with broker.back_office() as office:
        _deliver(office, new_symbol, _exact(shares), _price(office, new_symbol), told)


def _end_trading(office, symbol, keep_orders=False):
    if symbol not in office.ledger.delisted:
        office.ledger.delisted.append(symbol)
    for slip in [] if keep_orders else _open(office, symbol):
        if not slip.order.status.is_final:
            office.finish(slip, OrderStatus.CANCELLED, office.ledger.as_of)


def _surrender(office, symbol, cash_a_share, told):
    if old := office.ledger.holdings.pop(symbol, None):
        cash = ((old.shares + old.fraction) * _exact(cash_a_share)).quantize(CENT)
        office.ledger.cash += cash
        if told:
            office.ledger.report(ActivityKind.REORGANISATION, symbol, -old.shares, cash)
    return old


def _deliver(office, symbol, shares, cost, told):
    whole = int(shares)
    cash = ((shares - whole) * _price(office, symbol)).quantize(CENT)
    office.ledger.cash += cash
    if whole:
        _receive(office, symbol, whole, round(cost, 6))
    if told:
        office.ledger.report(ActivityKind.REORGANISATION, symbol, whole, cash)


def _receive(office, symbol, shares, cost, mark=None):
    fresh = SimulatedHolding(0, cost, mark or _price(office, symbol), office.ledger.as_of)
    holding = office.ledger.holdings.setdefault(symbol, fresh)
    if total := holding.shares + shares:
        paid = holding.shares * holding.entry_price + shares * cost
        holding.entry_price = round(paid / total, 6)
    holding.shares = total
    return holding


def _price(office, symbol):
    """The last trade or, for a symbol that has yet to trade, the day's open."""
    now = office.ledger.as_of
    session = office.calendar.session(office.calendar.day_of(now))
    trade = office.tape.last(symbol, now) or (session and office.tape.last(symbol, session.open))
    assert trade, f"The tape has no price for {symbol}: give it bars from its first day."
    return on_tick(trade.price)


def _open(office, symbol):
    return [slip for slip in office.ledger.open.values() if slip.order.ticket.symbol == symbol]


def _made_up_id(order):
    return str(UUID(int=stable_hash(0, order.client_id, "successor"), version=4))


def _exact(figure):
    return Decimal(str(figure))
