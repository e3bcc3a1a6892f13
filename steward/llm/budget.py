"""Spending caps. A call is counted at its worst cost before it is sent, and settled afterwards."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Generic, Protocol, TypeVar

from steward.errors import InputError
from steward.llm.request import Request

Calls = Sequence[tuple[Request, Decimal]]
"""Requests, each with its worst cost."""


class OverCap(InputError):
    """The call might take spending past a cap."""


@dataclass(frozen=True, slots=True)
class Cap:
    dollars: Decimal
    name: str
    advice: str
    """What to do when it is reached."""
    for_decisions: Decimal = Decimal(0)
    """The part that only the roles that decide may spend."""

    def admit(self, calls: Calls, spent: Decimal) -> Calls:
        """As many of the first calls as fit. Raises OverCap if none does."""
        for index, (request, worst) in enumerate(calls):
            held_back = Decimal(0) if request.decides else self.for_decisions
            if worst and spent + worst > self.dollars - held_back:
                if index:
                    return calls[:index]
                share = f", of which US${held_back:.2f} is kept for decisions" if held_back else ""
                raise OverCap(
                    f"over {self.name} of US${self.dollars:.2f}{share}: US${spent:.2f} is spent "
                    f"or pending and this call could cost US${worst:.2f}; {self.advice}"
                )
            spent += worst
        return calls


class Ledger(Protocol):
    """Stores a day's spending, so that it outlives the process."""

    def reserve(self, calls: Calls, cap: Cap) -> list[int]:
        """Adds the calls that the cap admits, as one atomic step, and gives a ticket for each."""
        ...

    def settle(self, costs: Mapping[int, Decimal]) -> None:
        """Replaces worst costs with real ones, by ticket. If that fails, the worst ones stay."""
        ...


L = TypeVar("L", bound=Ledger, covariant=True)


class Budget(Generic[L]):
    """A daily cap on a ledger, and optionally a second cap on this run's calls alone."""

    def __init__(self, ledger: L, daily_cap: Cap, run_cap: Cap | None = None) -> None:
        self.ledger, self._daily_cap, self._run_cap = ledger, daily_cap, run_cap
        self._costs: dict[int, Decimal] = {}

    def reserve(self, calls: Calls) -> list[int]:
        """Tickets for as many of the first calls as fit. Raises OverCap if none does."""
        if self._run_cap:
            calls = self._run_cap.admit(calls, sum(self._costs.values(), Decimal(0)))
        tickets = self.ledger.reserve(calls, self._daily_cap)
        self._costs |= {ticket: worst for ticket, (_, worst) in zip(tickets, calls, strict=False)}
        return tickets

    def settle(self, costs: Mapping[int, Decimal]) -> None:
        self.ledger.settle(costs)
        self._costs |= {ticket: cost for ticket, cost in costs.items() if ticket in self._costs}
