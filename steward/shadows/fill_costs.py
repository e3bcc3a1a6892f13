"""Takes the difference between Alpaca's fills and simulated ones out of a comparison."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date

from steward.core.orders import Side
from steward.journal.database import Between, Journal
from steward.journal.tables import FillRow, GoalRow


@dataclass(slots=True)
class _Trading:
    notional: float = 0.0
    cost: float = 0.0
    """Fees, and what the fills lost against the prices at which they were decided."""


class FillCosts:
    """What each day's decided trades cost one account. A stop has no such price, so none counts."""

    def __init__(self, journal: Journal, span: Between) -> None:
        decided = {goal.key: goal.price for goal in journal.values(GoalRow.goal, day=span)}
        self._days: dict[date, _Trading] = defaultdict(_Trading)
        for row in journal.rows(FillRow, day=span):
            fill, price = row.fill, decided.get(row.goal_key or "")
            if price and not fill.estimated:
                worse = (float(fill.price) - price) * (1 if fill.side is Side.BUY else -1)
                self._days[row.day].notional += fill.shares * price
                self._days[row.day].cost += fill.shares * worse + float(fill.fee)

    @property
    def rate(self) -> float:
        """The cost of each unit of money traded."""
        notional = sum(day.notional for day in self._days.values())
        return sum(day.cost for day in self._days.values()) / notional if notional else 0.0

    def beyond(self, rate: float, day: date) -> float:
        """What that day's trades cost more than they would have at `rate`."""
        trading = self._days.get(day, _Trading())
        return trading.cost - rate * trading.notional
