"""Models for the trading day, whose spending is counted in the journal."""

import threading
from collections.abc import Mapping
from contextlib import suppress
from datetime import date
from decimal import Decimal

from steward.agents.desks.catalogue import ROLES
from steward.agents.mind import Mind
from steward.agents.models.caller import Caller, OverCap
from steward.agents.models.endpoint import Endpoint
from steward.agents.models.mind import ModelMind
from steward.agents.models.pricing import listing_of
from steward.agents.models.request import Request
from steward.agents.models.settings import ModelSettings
from steward.agents.prompts import Prompts
from steward.errors import InputError
from steward.memory.journal import Journal, JournalUnavailable

# A home has one trading process, whose steps can overlap.
_COUNTING = threading.Lock()


def trading_mind(
    settings: ModelSettings,
    prompts: Prompts,
    journal: Journal,
    day: date,
    environ: Mapping[str, str],
) -> Mind:
    """A mind for one step, whose time starts now."""
    budget = _DayBudget(settings, journal, day)
    return ModelMind(settings, prompts, Caller(settings, environ, budget, settings.step_seconds))


def check_ready(settings: ModelSettings, environ: Mapping[str, str]) -> None:
    """Raise InputError now for what would fail every call later. It asks no server."""
    Endpoint.of(settings, environ)
    known = sorted({*ROLES, *Prompts.shipped().roles})
    if unknown := sorted(settings.roles.keys() - known):
        raise InputError(f"[models.roles] names {unknown[0]!r}. Use one of: {', '.join(known)}.")
    chosen = [settings.choice(role)[0] for role in ROLES.values()]
    for model in chosen + [choice.model for choice in settings.roles.values() if choice.model]:
        listing_of(model, settings)


class _DayBudget:
    """A running total in the journal, so that steps share it and a call cut short stays in it."""

    def __init__(self, settings: ModelSettings, journal: Journal, day: date) -> None:
        self._cap = Decimal(str(settings.daily_cap))
        self._reserved = self._cap * Decimal(str(settings.reserved_share))
        self._journal, self._key = journal, f"spent:{day}"
        self._worst: list[Decimal] = []

    def reserve(self, request: Request, worst: Decimal) -> int:
        with _COUNTING:
            spent, held_back = self._spent(), 0 if request.decides else self._reserved
            if worst and spent + worst > self._cap - held_back:
                share = f", of which US${held_back:.2f} is kept for decisions" if held_back else ""
                raise OverCap(
                    f"over the daily cap of US${self._cap:.2f}{share}: US${spent:.2f} is spent and "
                    f"this call could cost US${worst:.2f}; raise models.daily_cap to allow it"
                )
            self._journal.set_state(self._key, str(spent + worst))
        self._worst.append(worst)
        return len(self._worst) - 1

    def settle(self, ticket: int, cost: Decimal) -> None:
        # The reply is paid for and worth keeping. Unsettled, it stays at its worst.
        with _COUNTING, suppress(JournalUnavailable):
            self._journal.set_state(self._key, str(self._spent() - self._worst[ticket] + cost))

    def _spent(self) -> Decimal:
        return Decimal(self._journal.state(self._key) or 0)
