"""The reasons to sell that code can confirm in the record."""

from collections.abc import Iterable

from steward.agents.desks.catalogue import ROLES
from steward.agents.votes import side_of
from steward.core.intents import Trigger
from steward.journal.records import MARKET, Opinion, Stance
from steward.market.indicators import Indicators

_BY_ROLE = {"news": Trigger.BAD_NEWS, "earnings": Trigger.BAD_EARNINGS}
_DECIDING = frozenset(name for name, role in ROLES.items() if role.decides)


def confirmed_triggers(
    symbol: str,
    price: float | None,
    chart: Indicators | None,
    price_target: float | None,
    opinions: Iterable[tuple[str, Opinion]],
) -> tuple[Trigger, ...]:
    """`opinions` are today's and those still in force, each with the role that gave it.

    A score too weak to take a side confirms nothing, nor does a role that decides on the sale.
    """
    found = set()
    for role, opinion in opinions:
        if opinion.symbol not in (symbol, MARKET):
            continue
        if role in _DECIDING or side_of(opinion.score) is not Stance.BEARISH:
            continue
        if opinion.symbol == symbol:
            found.add(_BY_ROLE.get(role, Trigger.DOWNGRADE))
        elif opinion.symbol == MARKET and role == "macro":
            found.add(Trigger.RISK_OFF)
    if (
        price
        and chart
        and chart.vs_sma50 is not None
        and price < chart.close / (1 + chart.vs_sma50)
    ):
        found.add(Trigger.BELOW_TREND)
    if price and price_target and price >= price_target:
        found.add(Trigger.TARGET_REACHED)
    return tuple(sorted(found))
