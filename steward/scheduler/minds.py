"""The mind that the settings ask for."""

from datetime import date
from decimal import Decimal

from steward.agents.desks.catalogue import DESKS, ROLES
from steward.agents.mind import Mind, RuleMind
from steward.agents.models.pricing import estimate_daily_cost
from steward.agents.prompts import Prompts
from steward.committed_prompts import load_prompts
from steward.day.settings import DaySettings
from steward.day.sitting import MindMaker
from steward.home import Home
from steward.memory.journal import Journal
from steward.memory.records import MindKind, Step


def daily_mind(home: Home, journal: Journal) -> MindMaker:
    """Refuses at once if models are asked for and cannot be used."""
    if home.settings.mind is MindKind.RULE:
        return lambda day, step: RuleMind()
    # The SDKs take a second to import, which a keyless run need not pay.
    from steward.agents.models.trading import check_ready, trading_mind

    models = home.settings.models
    check_ready(models, home.environ)

    def mind(day: date, step: Step) -> Mind:
        # Reviews protect the book and use a core prompt, so a damaged repository cannot stop them.
        reviewing = step in (Step.MIDDAY, Step.CLOSE_REVIEW)
        prompts = Prompts.shipped() if reviewing else load_prompts(home.prompts)
        return trading_mind(models, prompts, journal, day, home.environ)

    return mind


def daily_cost(settings: DaySettings) -> Decimal:
    """An estimate for an ordinary day with ten holdings."""
    calls = DESKS[settings.desk].calls(settings.desks, 10)
    roles = [ROLES[name] for name, count in calls.items() for _ in range(count)]
    return estimate_daily_cost(settings.models, roles)
