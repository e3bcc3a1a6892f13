"""Models for the trading day, whose spending is read from the journal."""

from collections.abc import Mapping
from datetime import date
from decimal import Decimal

from sqlmodel import func, select

from steward.agents.desks.catalogue import ROLES
from steward.agents.mind import Mind
from steward.agents.models.caller import Caller, OverCap
from steward.agents.models.endpoint import Endpoint
from steward.agents.models.mind import ModelMind
from steward.agents.models.pricing import estimate_daily_cost, listing_of
from steward.agents.models.request import Request
from steward.agents.models.settings import ModelSettings
from steward.agents.prompts import Prompts
from steward.errors import InputError
from steward.memory.journal import Journal
from steward.memory.tables import CallRow

__all__ = ["check_ready", "estimate_daily_cost", "trading_mind"]


def trading_mind(
    settings: ModelSettings,
    prompts: Prompts,
    journal: Journal,
    day: date,
    environ: Mapping[str, str],
) -> Mind:
    """A mind for one step, whose time starts now."""
    micros = journal.first(select(func.sum(CallRow.cost_micros)).where(CallRow.day == day))
    budget = _DayBudget(settings, Decimal(micros or 0).scaleb(-6))
    return ModelMind(settings, prompts, Caller(settings, environ, budget, settings.step_seconds))


def check_ready(settings: ModelSettings, environ: Mapping[str, str]) -> None:
    """Raise InputError now for what would fail every call later. It asks no server."""
    Endpoint.of(settings, environ)
    known = sorted({*ROLES, *Prompts.shipped().roles})
    for name in sorted(settings.roles.keys() - known):
        raise InputError(f"[models.roles] names {name!r}. Use one of: {', '.join(known)}.")
    chosen = [settings.choice(role)[0] for role in ROLES.values()]
    for model in chosen + [choice.model for choice in settings.roles.values() if choice.model]:
        listing_of(model, settings)


class _DayBudget:
    def __init__(self, settings: ModelSettings, spent: Decimal) -> None:
        self._cap = Decimal(str(settings.daily_cap))
        self._reserved = self._cap * Decimal(str(settings.reserved_share))
        self._costs = [spent]

    def reserve(self, request: Request, worst: Decimal) -> int:
        spent, held_back = sum(self._costs), 0 if request.decides else self._reserved
        if worst and spent + worst > self._cap - held_back:
            share = f", of which ${held_back:.2f} is kept for decisions" if held_back else ""
            raise OverCap(
                f"over the daily cap of ${self._cap:.2f}{share}: ${spent:.2f} is spent and this "
                f"call could cost ${worst:.2f}; raise models.daily_cap to allow it"
            )
        self._costs.append(worst)
        return len(self._costs) - 1

    def settle(self, ticket: int, cost: Decimal) -> None:
        self._costs[ticket] = cost
