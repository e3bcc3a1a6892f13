"""What a call cost, what it might cost at worst, and what it will probably cost. In dollars."""

import re
from decimal import ROUND_UP, Decimal

from steward.errors import InputError
from steward.journal.records import Usage
from steward.llm.request import Reply, Request
from steward.llm.settings import Effort, ModelInfo, ModelSettings, Provider

THINKING_TOKENS = {
    None: 0,
    Effort.LOW: 500,
    Effort.MEDIUM: 2_000,
    Effort.HIGH: 5_000,
    Effort.XHIGH: 9_000,
    Effort.MAX: 13_000,
}
"""Assumed for each call in an estimate. They have not been measured."""

_MICRO = Decimal("0.000001")
_CACHE_WRITE, _CACHE_READ = Decimal("1.25"), Decimal("0.1")
_LONG_PROMPT_TOKENS = 100_000
_FRAMING_TOKENS = 500
_TOKEN = re.compile(r"[A-Za-z]{1,4}|\d{1,3}|\n|\S")


def count_tokens(text: str) -> int:
    """An estimate: a token for up to four letters, up to three digits, or any other mark."""
    return len(_TOKEN.findall(text))


def priced_model(model: str, settings: ModelSettings) -> ModelInfo:
    """Raises InputError for a model without a price."""
    if info := settings.info(model):
        return info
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
    info = settings.info(reply.model) or priced_model(requested_model, settings)
    return _price(reply.usage, info, settings.provider, reply.batched)


def worst_cost(request: Request, settings: ModelSettings, *, batched: bool = False) -> Decimal:
    """No token is shorter than a byte, and no reply is longer than `max_tokens`."""
    usage = Usage(
        input_tokens=len(request.message.encode()),
        output_tokens=request.max_tokens,
        cache_write_tokens=len((request.prompt + request.schema).encode()) + _FRAMING_TOKENS,
    )
    return _price(usage, priced_model(request.model, settings), request.provider, batched)


def expected_cost(
    config: tuple[str, Effort | None, int],
    input_tokens: int,
    report_tokens: int,
    settings: ModelSettings,
    *,
    batched: bool = False,
) -> Decimal:
    """Of one call, with the thinking assumed for its effort. `config` is from `config_for`."""
    model, effort, max_tokens = config
    usage = Usage(input_tokens, min(report_tokens + THINKING_TOKENS[effort], max_tokens))
    return _price(usage, priced_model(model, settings), settings.provider, batched)


def _price(usage: Usage, info: ModelInfo, provider: Provider, batched: bool = False) -> Decimal:
    fresh, written, reread = usage.input_tokens, usage.cache_write_tokens, usage.cache_read_tokens
    prompt_tokens = fresh + written + reread
    # Other providers' discounts for cached tokens differ, so none is assumed.
    charged = Decimal(prompt_tokens)
    if provider is Provider.ANTHROPIC:
        charged = fresh + written * _CACHE_WRITE + reread * _CACHE_READ
    micros = charged * _exact(info.input) + usage.output_tokens * _exact(info.output)
    if prompt_tokens > _LONG_PROMPT_TOKENS:
        micros *= _exact(info.long_prompt_factor)
    return (micros * _MICRO / (2 if batched else 1)).quantize(_MICRO, ROUND_UP)


def _exact(setting: float) -> Decimal:
    return Decimal(str(setting))
