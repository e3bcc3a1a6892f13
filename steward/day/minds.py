"""The mind that the settings ask for."""

from collections.abc import Callable, Mapping
from datetime import date
from functools import partial

from steward.agents.desks.catalogue import ROLES, desk_of, user_sources
from steward.agents.mind import Mind, RuleMind
from steward.agents.models.costs import Estimate, estimate_day
from steward.agents.models.mind import ModelMind
from steward.agents.prompts import Prompts
from steward.committed_prompts import load_prompts
from steward.day.context import MindMaker
from steward.day.settings import DaySettings
from steward.errors import InputError
from steward.home_folder import HomeFolder
from steward.journal.database import Journal
from steward.journal.records import MindKind, Step
from steward.llm.client import ModelClient
from steward.llm.endpoint import check_endpoints
from steward.llm.ledgers import trading_budget
from steward.llm.prices import required_price
from steward.llm.settings import ModelSettings


def daily_mind(home: HomeFolder[DaySettings], journal: Journal) -> MindMaker:
    """Refuses at once if models are asked for and cannot be used."""
    if home.settings.mind is MindKind.RULE:
        return rule_minds(home.settings, partial(step_prompts, home))
    models = home.settings.models
    check_ready(models, home.environ, home.settings)

    def mind(day: date, step: Step) -> Mind:
        return trading_mind(models, step_prompts(home, step), journal, day, home.environ)

    return mind


def rule_minds(settings: DaySettings, prompts: Callable[[Step], Prompts]) -> MindMaker:
    """Rules read `prompts` only if the settings have them apply learnings."""
    if settings.rules_apply_learnings:
        return lambda day, step: RuleMind.following(prompts(step))
    return lambda day, step: RuleMind()


def step_prompts(home: HomeFolder[object], step: Step) -> Prompts:
    """Reviews protect the book and use a core prompt, so a damaged repository cannot stop them."""
    reviewing = step in (Step.MIDDAY, Step.CLOSE_REVIEW)
    return Prompts.shipped() if reviewing else load_prompts(home.prompts)


def trading_mind(
    settings: ModelSettings,
    prompts: Prompts,
    journal: Journal,
    day: date,
    environ: Mapping[str, str],
) -> Mind:
    """A mind for one step, whose time starts now."""
    return ModelMind(trading_client(settings, journal, day, environ), settings, prompts)


def trading_client(
    settings: ModelSettings, journal: Journal, day: date, environ: Mapping[str, str]
) -> ModelClient:
    """It spends from the daily cap that `journal` keeps."""
    budget = trading_budget(settings, journal, day)
    return ModelClient(settings, environ, budget, seconds=settings.step_seconds)


def check_ready(settings: ModelSettings, environ: Mapping[str, str], *runs: DaySettings) -> None:
    """Raise InputError now for what would fail every call later. It asks no server.

    `runs` share these models. A user's desk or signal among them may ask for a role of any name.
    """
    check_endpoints(settings, environ)
    known = sorted({*ROLES, *Prompts.shipped().roles})
    has_user_code = any(user_sources(each.desk, each.desks) for each in runs)
    if (unknown := sorted(settings.roles.keys() - known)) and not has_user_code:
        raise InputError(f"[models.roles] names {unknown[0]!r}. Use one of: {', '.join(known)}.")
    for role in ROLES.values():
        config = settings.config_for(role)
        required_price(config.model, config.provider, settings)
        api = settings.api_of(config.provider)
        for name, taken in ("temperature", api.takes_temperature), ("seed", api.takes_seed):
            if getattr(config, name) is not None and not taken:
                raise InputError(
                    f"{role.name} has a {name}, which {config.provider} does not take. Remove it "
                    "from that role or its tier under [models]."
                )
    for name, own in settings.roles.items():
        if own.model and name not in ROLES:
            required_price(own.model, own.provider or "", settings)


def daily_estimate(settings: DaySettings) -> Estimate:
    """For an ordinary day with ten holdings."""
    return estimate_day(desk_of(settings.desk).calls(settings.desks, 10), settings.models)
