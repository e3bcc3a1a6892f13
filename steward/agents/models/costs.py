"""Estimates of what models will cost, shown before anything is spent. In dollars."""

from collections.abc import Container, Mapping
from dataclasses import dataclass
from decimal import ROUND_UP, Decimal

from steward.agents.desks.catalogue import ROLES
from steward.llm.prices import count_tokens, expected_cost
from steward.llm.request import Request
from steward.llm.settings import ModelSettings, RoleModel

FILINGS_A_DAY = 8 / 252
"""For one company: a release and a report each quarter."""

_STOCKS = 80
_CALLS_OF_EVERY_DESK = {"position_reviewer": 2, "risk_manager": 1, "evening": 1}
# Tokens in and out of one call, thinking aside, rounded from benchmarks/tokens.py.
_TYPICAL = {
    "technical": (5_000, 4_000),
    "news": (8_500, 1_500),
    "macro": (2_000, 200),
    "earnings": (9_500, 200),
    "portfolio_manager": (14_000, 2_000),
    "risk_manager": (3_500, 200),
    "position_reviewer": (5_500, 1_000),
    "evening": (2_000, 200),
}
_ABOUT_THE_BOOK, _ABOUT_ONE_SYMBOL = (14_000, 2_000), (2_500, 300)


@dataclass(frozen=True, slots=True)
class Estimate:
    days: int
    calls: int
    """Still to be paid for. Zero means that nothing will be spent."""
    cost: Decimal


def estimate_request(
    request: Request, settings: ModelSettings, *, batched: bool = False
) -> Decimal:
    """Raises InputError for an unpriced model."""
    fixed, message = count_tokens(request.prompt + request.schema), count_tokens(request.message)
    report = min(_TYPICAL.get(request.role, _ABOUT_THE_BOOK)[1], message)
    config = RoleModel(request.provider_name, request.model, request.effort, request.max_tokens)
    return expected_cost(config, fixed + message, report, settings, batched=batched)


def context_needed(settings: ModelSettings) -> dict[RoleModel, int]:
    """For each model in use, the tokens of its largest typical call, reply included."""
    needed: dict[RoleModel, int] = {}
    for name, role in ROLES.items():
        usual = _ABOUT_THE_BOOK if role.decides else _ABOUT_ONE_SYMBOL
        config = settings.config_for(role)
        needed[config] = max(needed.get(config, 0), sum(_TYPICAL.get(name, usual)))
    return needed


def estimate_day(
    desk_calls: Mapping[str, int], settings: ModelSettings, roles: Container[str] = ROLES
) -> Estimate:
    """An ordinary day: the desk's calls by role, and those that every desk makes.

    Filings come on some days only, so they add to the cost and not to the number of calls. Only
    `roles` are counted.
    """
    calls = [c for c in (*desk_calls.items(), *_CALLS_OF_EVERY_DESK.items()) if c[0] in roles]
    cost = Decimal(0)
    for name, count in [*calls, ("earnings", _STOCKS * FILINGS_A_DAY * ("earnings" in roles))]:
        by_symbol = desk_calls.get(name, 0) > 1
        tokens = _ABOUT_ONE_SYMBOL if by_symbol else _TYPICAL.get(name, _ABOUT_THE_BOOK)
        cost += expected_cost(settings.config_for(ROLES[name]), *tokens, settings) * Decimal(count)
    return Estimate(1, sum(count for _, count in calls), cost.quantize(Decimal("0.01"), ROUND_UP))
