"""Corporate actions as Alpaca writes them."""

from datetime import date
from functools import partial

from steward.core.corporate_actions import ActionKind, CorporateAction
from steward.core.prices import positive
from steward.data.alpaca_client import Row, from_alpaca, number

ACTION_TYPES = (
    "forward_split,reverse_split,stock_dividend,cash_dividend,spin_off,name_change,"
    "cash_merger,stock_merger,stock_and_cash_merger"
)


def read_action(group: str, record: Row) -> CorporateAction | None:
    """`group` is the key that the record is listed under. None if it cannot be read."""
    symbol = _symbol(record, "symbol", "source_symbol", "old_symbol", "acquiree_symbol")
    new_symbol = _symbol(record, "new_symbol", "acquirer_symbol")
    if not (symbol and (day := _day(group, record))):
        return None
    action, rate = partial(CorporateAction, symbol=symbol, day=day), _figure(record, "rate")
    match group:
        case "forward_splits" | "reverse_splits" if ratio := _ratio(record, "new_rate", "old_rate"):
            return action(ActionKind.SPLIT, ratio=ratio) if ratio != 1 else None
        case "stock_dividends" if rate:
            # A 5% stock dividend is written either as 0.05 or, with the share held, as 1.05.
            return action(ActionKind.SPLIT, ratio=rate if rate > 1 else 1 + rate)
        case "cash_dividends" if rate:
            return action(ActionKind.DIVIDEND, cash=rate)
        case "spin_offs":
            # The price drops whether or not the new company's terms are known.
            ratio = _ratio(record, "new_rate", "source_rate") or 0.0
            return action(ActionKind.SPIN_OFF, ratio=ratio, new_symbol=new_symbol)
        case "name_changes" if new_symbol and new_symbol != symbol:
            return action(ActionKind.RENAME, new_symbol=new_symbol)
        case "cash_mergers" if rate:
            return action(ActionKind.CASH_MERGER, ratio=0.0, cash=rate)
        case "stock_mergers" | "stock_and_cash_mergers" if new_symbol and (
            ratio := _ratio(record, "acquirer_rate", "acquiree_rate")
        ):
            cash = _ratio(record, "cash_rate", "acquiree_rate") or 0.0
            return action(ActionKind.STOCK_MERGER, ratio=ratio, cash=cash, new_symbol=new_symbol)
    return None


def _day(group: str, record: Row) -> date | None:
    """Only a name change has no date but the one on which Alpaca processes it."""
    field = "effective_date" if group.endswith("mergers") else "ex_date"
    try:
        return date.fromisoformat(record["process_date" if group == "name_changes" else field])
    except (KeyError, TypeError, ValueError):
        return None


def _symbol(record: Row, *fields: str) -> str | None:
    return next((from_alpaca(str(record[field])) for field in fields if record.get(field)), None)


def _figure(record: Row, field: str) -> float | None:
    return positive(number(record.get(field)))


def _ratio(record: Row, received: str, held: str) -> float | None:
    new, old = _figure(record, received), _figure(record, held)
    return new / old if new and old else None
