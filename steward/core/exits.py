"""Sales that an agent chooses: the sell-only reviews and the optional exit policy."""

from collections.abc import Collection, Mapping, Sequence

from steward.core import arithmetic
from steward.core.book import Book
from steward.core.intents import PositionReview, ReviewAction, Trigger
from steward.core.limits import Limits
from steward.core.plan import BarStats, Plan, Stage, Trade, note
from steward.core.prices import positive
from steward.core.reasons import Reason
from steward.core.stops import highest_stop, raise_stop

Triggers = Mapping[str, Collection[Trigger]]
"""For each symbol, the triggers that code finds in the record."""


def discretionary_sale(
    symbol: str,
    shares: int,
    confirmed: bool,
    book: Book,
    history: BarStats | None,
    limits: Limits,
    stage: Stage,
) -> Plan:
    """Sell down to `shares`; under the exit policy an unconfirmed sale only tightens the stop."""
    held = book.shares.get(symbol, 0)
    if held <= shares:
        return Plan()
    fresh = book.prices.get(symbol)
    price = fresh.mid if fresh else book.marks.get(symbol)
    if price is None:
        return note(book, symbol, stage, Reason.BAD_PRICE, shares, held)
    if confirmed or not limits.exits_need_trigger:
        return Plan((Trade(symbol, held, shares, price, confirmed=confirmed),))
    atr = positive(history.atr) if history else None
    tightest = highest_stop(price, atr, limits) if atr else None
    moves = raise_stop(symbol, tightest, book, history, limits, stage).stops
    return note(book, symbol, stage, Reason.NO_TRIGGER, shares, held) + Plan(stops=moves)


def apply_reviews(
    reviews: Sequence[PositionReview],
    book: Book,
    history: Mapping[str, BarStats],
    triggers: Triggers,
    trimmed_today: Collection[str],
    limits: Limits,
) -> Plan:
    """What a midday or close review changes. Only the first review of a symbol counts."""
    plan, seen = Plan(), set()
    for review in reviews:
        symbol, held = review.symbol, book.shares.get(review.symbol, 0)
        if symbol in seen or review.action is ReviewAction.HOLD:
            pass
        elif held <= 0:
            plan += note(book, symbol, Stage.REVIEW, Reason.NOT_HELD, 0, 0)
        elif review.action is ReviewAction.TRAIL_STOP:
            plan += raise_stop(symbol, review.stop, book, history.get(symbol), limits, Stage.REVIEW)
        else:
            left = _shares_left(review, held, book.instrument(symbol).lot)
            if reason := _why_not_trim(symbol, left, book, trimmed_today, limits):
                plan += note(book, symbol, Stage.REVIEW, reason, left, held)
            else:
                confirmed = review.trigger in triggers.get(symbol, ())
                plan += discretionary_sale(
                    symbol, left, confirmed, book, history.get(symbol), limits, Stage.REVIEW
                )
        seen.add(symbol)
    return plan


def _shares_left(review: PositionReview, held: int, lot: int) -> int:
    fraction = 0.5 if review.fraction is None else review.fraction
    if review.action is ReviewAction.SELL or fraction == 1:
        return 0
    return held - int(held * fraction) // lot * lot if 0 < fraction < 1 else held


def _why_not_trim(
    symbol: str, left: int, book: Book, trimmed_today: Collection[str], limits: Limits
) -> Reason | None:
    if left == 0:
        return None
    if symbol in trimmed_today:
        return Reason.ALREADY_TRIMMED
    if symbol not in book.prices:
        return Reason.BAD_PRICE
    if not book.equity:
        return Reason.BAD_ACCOUNT
    change, price = book.shares[symbol] - left, book.prices[symbol].mid
    worth = arithmetic.worth_trading(change, price, book.equity, limits.min_trade_weight)
    return None if worth else Reason.SMALL_CHANGE
