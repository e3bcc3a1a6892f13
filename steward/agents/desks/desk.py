"""What a desk is."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from steward.agents.case import Case
from steward.agents.council import Council
from steward.agents.desks.finding import Finding, Scale
from steward.agents.desks.settings import DeskSettings
from steward.agents.role import Role
from steward.agents.votes import signal_of
from steward.core.intents import Target
from steward.memory.records import MARKET, Opinion


@dataclass(frozen=True, slots=True)
class Desk:
    name: str
    roles: tuple[Role[Any, Any], ...]
    propose: Callable[[Case, Council, DeskSettings], list[Target] | None]
    """The morning's targets, most wanted first. None where the deciding role failed."""
    examine: Callable[[Case, Council, DeskSettings, str], Finding]
    """Its conclusion about one symbol of the shortlist."""
    calls: Callable[[DeskSettings, int], dict[str, int]]
    """The most questions that a morning puts to each role, given the number of holdings."""
    analysts: tuple[str, ...]
    """The roles whose opinions are its signals."""
    scale: Scale = Scale(-1, 1)  # noqa: RUF009 (frozen)
    reads_earnings: bool = True
    """Whether the earnings analyst's notes on filings bear on its decision."""

    def signals(self, opinions: Iterable[tuple[str, Opinion]]) -> dict[str, dict[str, float]]:
        """Each analyst's signal by symbol, from one morning's (role, opinion) pairs.

        The disagreement about a symbol is `votes.spread` of its signals.
        """
        found: dict[str, dict[str, float]] = defaultdict(dict)
        for role, opinion in opinions:
            if role in self.analysts:
                found[opinion.symbol][role] = signal_of(opinion)
        market = found.pop(MARKET, {})
        return {symbol: own | market for symbol, own in found.items()}
