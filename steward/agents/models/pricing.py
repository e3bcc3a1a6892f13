"""What a call cost, what it might cost at worst, and what it will probably cost. In dollars."""

import re
from collections import Counter
from collections.abc import Iterable
from decimal import ROUND_UP, Decimal
from typing import Any

from steward.agents.models.reply import Reply
from steward.agents.models.request import Request
from steward.agents.models.settings import Effort, Listing, ModelSettings, Provider
from steward.agents.role import Role
from steward.agents.roles.earnings import EARNINGS
from steward.agents.roles.evening import EVENING
from steward.agents.roles.position_reviewer import POSITION_REVIEWER
from steward.agents.roles.risk_manager import RISK_MANAGER
from steward.errors import InputError
from steward.memory.records import Usage

THINKING_TOKENS = {
    None: 0,
    Effort.LOW: 500,
    Effort.MEDIUM: 2_000,
    Effort.HIGH: 5_000,
    Effort.XHIGH: 9_000,
    Effort.MAX: 13_000,
}
"""Assumed for each call in an estimate. They have not been measured."""
FILINGS_A_DAY = 4 / 252
"""For one company."""

_MICRO = Decimal("0.000001")
_CACHE_WRITE, _CACHE_READ = Decimal("1.25"), Decimal("0.1")
_LONG_PROMPT_TOKENS = 100_000
_FRAMING_TOKENS = 500
_TOKEN = re.compile(r"[A-Za-z]{1,4}|\d{1,3}|\n|\S")
# Tokens in and out of one call, thinking aside, rounded from benchmarks/tokens.py.
_TYPICAL = {
    "technical": (5_000, 4_000),
    "news": (8_500, 1_500),
    "macro": (2_000, 200),
    "earnings": (5_500, 200),
    "portfolio_manager": (14_000, 2_000),
    "risk_manager": (3_500, 200),
    "position_reviewer": (5_500, 1_000),
    "evening": (2_000, 200),
}
_ABOUT_THE_BOOK, _ABOUT_ONE_SYMBOL = (14_000, 2_000), (2_500, 300)


def count_tokens(text: str) -> int:
    """An estimate: a token for up to four letters, up to three digits, or any other mark."""
    return len(_TOKEN.findall(text))


def listing_of(model: str, settings: ModelSettings) -> Listing:
    if listing := settings.listing(model):
        return listing
    raise InputError(
        f"The model {model!r} has no price, so its spending could not be capped. In steward.toml, "
        f"set input and output (dollars per million tokens; 0 for a local model) under "
        f'[models.catalogue."{model}"].'
    )


def cost_of(request: Request, reply: Reply, settings: ModelSettings) -> Decimal:
    """A call that the provider did not account for is taken at its worst."""
    if reply.unmetered:
        return worst_cost(request, settings, batched=reply.batched)
    return metered_cost(request.model, reply, settings)


def metered_cost(requested_model: str, reply: Reply, settings: ModelSettings) -> Decimal:
    """At the price of the model that answered or, where that is unknown, of the one asked for."""
    if reply.usage == Usage():
        return Decimal(0)
    listing = settings.listing(reply.model) or listing_of(requested_model, settings)
    return _price(reply.usage, listing, settings.provider, reply.batched)


def worst_cost(request: Request, settings: ModelSettings, *, batched: bool = False) -> Decimal:
    """No token is shorter than a byte, and no reply is longer than `max_tokens`."""
    usage = Usage(
        input_tokens=len(request.message.encode()),
        output_tokens=request.max_tokens,
        cache_write_tokens=len((request.prompt + request.schema).encode()) + _FRAMING_TOKENS,
    )
    return _price(usage, listing_of(request.model, settings), request.provider, batched)


def estimate_cost(request: Request, settings: ModelSettings, *, batched: bool = False) -> Decimal:
    """For asking a user first. Raises InputError for an unpriced model."""
    fixed, message = count_tokens(request.prompt + request.schema), count_tokens(request.message)
    report = min(_TYPICAL.get(request.role, _ABOUT_THE_BOOK)[1], message)
    usage = Usage(
        fixed + message, min(report + THINKING_TOKENS[request.effort], request.max_tokens)
    )
    return _price(usage, listing_of(request.model, settings), request.provider, batched)


def estimate_daily_cost(
    settings: ModelSettings, desk_roles: Iterable[Role[Any, Any]], stocks: int = 80
) -> Decimal:
    """An ordinary day: a call for each entry of `desk_roles`, and those that every desk makes."""
    asked = Counter(desk_roles)
    calls: list[tuple[Role[Any, Any], float]] = list(asked.items())
    calls += [(EARNINGS, stocks * FILINGS_A_DAY), (POSITION_REVIEWER, 2)]
    calls += [(RISK_MANAGER, 1), (EVENING, 1)]
    total = Decimal(0)
    for role, count in calls:
        model, effort, max_tokens = settings.choice(role)
        read, written = _TYPICAL.get(role.name, _ABOUT_THE_BOOK)
        if asked[role] > 1:
            read, written = _ABOUT_ONE_SYMBOL
        usage = Usage(read, min(written + THINKING_TOKENS[effort], max_tokens))
        total += _price(usage, listing_of(model, settings), settings.provider) * Decimal(count)
    return total.quantize(Decimal("0.01"), ROUND_UP)


def _price(usage: Usage, listing: Listing, provider: Provider, batched: bool = False) -> Decimal:
    fresh, written, reread = usage.input_tokens, usage.cache_write_tokens, usage.cache_read_tokens
    prompt_tokens = fresh + written + reread
    # Other providers' discounts for cached tokens differ, so none is assumed.
    charged = Decimal(prompt_tokens)
    if provider is Provider.ANTHROPIC:
        charged = fresh + written * _CACHE_WRITE + reread * _CACHE_READ
    micros = charged * _exact(listing.input) + usage.output_tokens * _exact(listing.output)
    if prompt_tokens > _LONG_PROMPT_TOKENS:
        micros *= _exact(listing.long_prompt_factor)
    return (micros * _MICRO / (2 if batched else 1)).quantize(_MICRO, ROUND_UP)


def _exact(setting: float) -> Decimal:
    return Decimal(str(setting))
