"""Masks a brief on its way to a model, and maps the report back.

`build_request` and `parse_reply` call these, and every question to a model goes through those.
"""

import dataclasses
import re
from collections.abc import Mapping
from datetime import date
from enum import Enum
from typing import Any, TypeVar, cast

from pydantic import BaseModel

from steward.agents.brief_text import is_record, render
from steward.agents.masking.fields import RECORDS, Treatment, treatment_of
from steward.agents.masking.mapping import Mask
from steward.agents.masking.text import clear_text, masked_text
from steward.errors import InputError

T = TypeVar("T")

_WITHHELD = (
    "withheld: news, posts, filings, macro series and share volumes are left out on purpose, on "
    "every day. Their absence is no signal. Decide on what is here.\n"
)
_MASKED = (
    "masked: each symbol has an alias that it keeps; use it as the symbol. Dates are relative. "
    "Each symbol's prices are rebased to 100 on this or an earlier day; give yours on that scale.\n"
)
_DATE = re.compile(r"(about )?\d{4}-\d\d-\d\d,? ")
# Records about one symbol that hold it a level down.
_SYMBOL_WITHIN = "position", "chart"


def masked_message(brief: Any, mask: Mask) -> str:
    """Raises InputError for anything that `fields.py` does not list."""
    today = getattr(brief, "day", date.min)
    return render(masked(brief, mask, today)) + _WITHHELD + _MASKED * mask.hides


def masked(record: T, mask: Mask, today: date, symbol: str = "") -> T:
    """A copy to be rendered. Its dates are text, so it is fit for nothing else."""
    kind, values, changes = type(record), _values(record), dict[str, Any]()
    if kind.__name__ not in RECORDS:
        raise _unlisted(kind.__name__)
    symbol = _symbol_of(record) or symbol
    for name, value in values.items():
        if treatment_of(kind, name) is Treatment.WITHHELD:
            changes[name] = "" if isinstance(value, str) else None
        else:
            changes[name] = _masked_value(kind, name, value, mask, today, symbol)
    return _with(record, changes)


def _masked_value(kind: type, name: str, value: Any, mask: Mask, today: date, symbol: str) -> Any:
    treatment = treatment_of(kind, name)
    if value is None or isinstance(value, bool | Enum):
        return value
    if is_record(value):
        return masked(value, mask, today, symbol)
    if isinstance(value, list | tuple):
        items = _in_alias_order(value, mask)
        return [_masked_value(kind, name, item, mask, today, symbol) for item in items]
    if type(value) is date:
        return _relative((value - today).days) if mask.hides else value
    if treatment is None or (isinstance(value, Mapping) and treatment is not Treatment.KEPT):
        raise _unlisted(f"{kind.__name__}.{name}")
    if treatment is Treatment.KEPT or not mask.hides:
        return value
    match treatment:
        case Treatment.SYMBOL:
            return mask.alias(value)
        case Treatment.PRICE:
            return mask.rebased(symbol, value)
        case Treatment.TEXT:
            return masked_text(value, mask)
        case Treatment.DATED:
            return masked_text(_DATE.sub(lambda m: "estimated, " * bool(m[1]), value), mask)
    return ""


def unmasked(item: T, mask: Mask) -> T:
    """A report or an entry of one. A symbol that is no alias is marked, and so refused."""
    if not mask.hides:
        return item
    kind, values, changes = type(item), _values(item), dict[str, Any]()
    named = values.get("symbol", "")
    symbol = mask.symbol(named) or f"?{named}"
    for name, value in values.items():
        treatment = treatment_of(kind, name)
        if isinstance(value, list):
            changes[name] = [unmasked(each, mask) for each in value]
        elif treatment is Treatment.SYMBOL:
            changes[name] = symbol
        elif treatment is Treatment.PRICE and value is not None:
            changes[name] = mask.real_price(symbol, value)
        elif treatment is Treatment.TEXT:
            changes[name] = clear_text(value, mask)
    return _with(item, changes)


def with_rebased_prices(report: Mapping[str, Any], mask: Mask) -> dict[str, Any]:
    """A recorded report with its prices as the model gave them, which are those that it cites."""
    shown = dict(report)
    for name, value in report.items():
        if isinstance(value, list):
            shown[name] = [with_rebased_prices(item, mask) for item in value]
        elif value and treatment_of(dict, name) is Treatment.PRICE:
            shown[name] = mask.rebased(report["symbol"], value)
    return shown


def _in_alias_order(items: Any, mask: Mask) -> list[Any]:
    """Holdings lead a list in the order of the alphabet, which would narrow their names down."""
    symbols = [item if isinstance(item, str) else _symbol_of(item) for item in items]
    if not all(symbol in mask.aliases for symbol in symbols):
        return list(items)
    ordered = next((n for n in range(1, len(items)) if symbols[n] < symbols[n - 1]), len(items))
    first = sorted(range(ordered), key=lambda n: mask.draw(symbols[n]))
    return [*(items[n] for n in first), *items[ordered:]]


def _symbol_of(item: object) -> str:
    holders = item, *(getattr(item, name, None) for name in _SYMBOL_WITHIN)
    return next(filter(None, (getattr(each, "symbol", "") for each in holders)), "")


def _relative(days: int) -> str:
    span = f"{abs(days)} day{'s' * (abs(days) != 1)}"
    return "today" if not days else f"in {span}" if days > 0 else f"{span} ago"


def _values(record: Any) -> dict[str, Any]:
    if isinstance(record, BaseModel):
        return dict(record)
    return {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}


def _with(record: T, changes: dict[str, Any]) -> T:
    if isinstance(record, BaseModel):
        return record.model_copy(update=changes)
    return cast(T, dataclasses.replace(cast(Any, record), **changes))


def _unlisted(name: str) -> InputError:
    return InputError(
        f"{name} cannot be masked, so it was not sent to a model. Run without --mask, or list it "
        "in steward/agents/masking/fields.py."
    )
