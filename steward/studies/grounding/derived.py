"""The closed set of quantities that one step of arithmetic gets from an input.

Any two figures combined in any way would match every number, so each entry takes named columns.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from enum import StrEnum
from itertools import product

from steward.studies.grounding.message import CitableNumbers, MessageRecord, ParsedMessage

_PRICES = ("close", "price")
_LEVELS = ("stop", "price_target", "high_20d", "low_20d")
_RATIOS = (
    ("atr14", "close"),
    ("quarter_net_income", "quarter_revenue"),
    ("year_net_income", "year_revenue"),
    ("year_operating_income", "year_revenue"),
    ("year_free_cash_flow", "year_revenue"),
    ("year_free_cash_flow", "year_net_income"),
    ("debt", "equity"),
)


class Basis(StrEnum):
    """Where a cited number comes from."""

    INPUT = "input"
    DISTANCE = "distance"
    """From a price to its stop, target or 20-day high or low: in percent, money or ATRs."""
    LEVEL = "level"
    """A moving average or the year's high, from the distance to it; a series before its change."""
    EXCESS = "excess"
    """A symbol's return less the benchmark's over the same days."""
    RATIO = "ratio"
    """ATR to price, a margin, cash flow to income, debt to equity."""
    TOTAL = "total"
    """A sector's weight, the share in cash, the rows of a table."""
    PROMPT = "prompt"
    """Stated in the agent's own prompt, like the risk budget."""


Numbers = Mapping[str, float]
_Quantity = tuple[Basis, float, bool]
"""The last says whether it is a fraction, and so may be cited in percent."""


def derive(
    message: ParsedMessage, symbols: Collection[str], chosen: Numbers
) -> dict[Basis, CitableNumbers]:
    """For prose about `symbols`. `chosen` holds the agent's own stop or target, if it has one."""
    benchmark = next((r.numbers for r in message.records if r.section == "benchmark"), {})
    quantities = [*_totals(message)]
    for symbol in symbols:
        records = [record for record in message.records if record.symbol == symbol]
        numbers = {name: value for r in records for name, value in r.numbers.items()}
        quantities += _distances(records, chosen, numbers.get("atr14"))
        quantities += _of_one_symbol(numbers, benchmark)
    found: dict[Basis, CitableNumbers] = defaultdict(CitableNumbers)
    for basis, value, is_fraction in quantities:
        (found[basis].add if is_fraction else found[basis].plain.append)(value)
    for numbers_of in (record.numbers for record in message.records if "value" in record.numbers):
        for change in numbers_of.keys() & {"change_1m", "change_3m"}:
            found[Basis.LEVEL].add(numbers_of["value"] - numbers_of[change], "value")
    return dict(found)


def _distances(
    records: list[MessageRecord], chosen: Numbers, atr: float | None
) -> Iterator[_Quantity]:
    prices = {r.numbers.get(name) for r in records for name in _PRICES}
    levels = {n.get(name) for n in (chosen, *(r.numbers for r in records)) for name in _LEVELS}
    for price, level in product(filter(None, prices), filter(None, levels)):
        # "5% under the price" and "5.3% above the stop" are the same distance.
        for start, end in (price, level), (level, price):
            yield Basis.DISTANCE, end / start - 1, True
            yield Basis.DISTANCE, end - start, False
            if atr:
                yield Basis.DISTANCE, (end - start) / atr, False


def _of_one_symbol(numbers: Numbers, benchmark: Numbers) -> Iterator[_Quantity]:
    for name, value in numbers.items():
        if name.startswith("vs_") and value > -1 and "close" in numbers:
            yield Basis.LEVEL, numbers["close"] / (1 + value), False
        if name.startswith("return_") and name in benchmark:
            yield Basis.EXCESS, value - benchmark[name], True
    for above, below in _RATIOS:
        if above in numbers and numbers.get(below):
            yield Basis.RATIO, numbers[above] / numbers[below], True


def _totals(message: ParsedMessage) -> Iterator[_Quantity]:
    sectors: dict[str, float] = defaultdict(float)
    for record in message.records:
        if record.sector:
            sectors[record.sector] += record.numbers.get("weight", 0)
        for name in record.numbers.keys() & {"invested", "invested_after"}:
            yield Basis.TOTAL, 1 - record.numbers[name], True
    yield from ((Basis.TOTAL, weight, True) for weight in sectors.values() if weight)
    yield from ((Basis.TOTAL, count, False) for count in message.row_counts)
