"""What a call cost, might cost at worst, and will probably cost, in dollars.

Published prices come from the data that ships in genai-prices. Nothing is fetched.
"""

import re
from collections.abc import Callable
from datetime import UTC, date, datetime, time
from decimal import ROUND_UP, Decimal
from functools import lru_cache, partial

from steward.errors import InputError
from steward.journal.records import Usage
from steward.llm.providers import Provider
from steward.llm.request import Reply, Request
from steward.llm.settings import Effort, ModelInfo, ModelSettings, RoleModel
from steward.market.clock import WallClock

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
PriceOfUsage = Callable[[Usage], Decimal]
"""What a call with that usage costs, in dollars."""


def count_tokens(text: str) -> int:
    """An estimate: a token for up to four letters, up to three digits, or any other mark."""
    return len(_TOKEN.findall(text))


def find_price(model: str, provider: str, settings: ModelSettings) -> PriceOfUsage | None:
    """From the user's catalogue, or else the provider's published prices. None if neither has it.

    `provider` is a provider's name, or empty for the default one.
    """
    provider = provider or settings.provider
    if info := settings.info(model):
        return partial(_catalogue_cost, info, settings.kind_of(provider))
    url, today = settings.provider_config(provider).base_url or "", WallClock().now().date()
    price = published_price(model, settings.api_of(provider).price_list, url, today)
    if price is None and settings.kind_of(provider) is Provider.OPENAI:
        # A gateway that serves Claude under Anthropic's own ids is taken to pass its prices on.
        return published_price(model, Provider.ANTHROPIC, "", today)
    return price


def required_price(model: str, provider: str, settings: ModelSettings) -> PriceOfUsage:
    """Raises InputError for a model without a price."""
    if price := find_price(model, provider, settings):
        return price
    raise InputError(
        f"The model {model!r} has no price at {provider or settings.provider}, so its spending "
        "could not be capped. In steward.toml, set input and output (dollars per million tokens; "
        f'0 for a local model) under [models.catalogue."{model}"].'
    )


def cost_of(request: Request, reply: Reply, settings: ModelSettings) -> Decimal:
    """A call whose usage the provider did not report is counted at its worst cost."""
    if reply.cost is not None:
        return reply.cost
    if reply.unmetered:
        return worst_cost(request, settings, batched=reply.batched)
    return metered_cost(request.model, request.provider_name, reply, settings)


def metered_cost(requested: str, provider: str, reply: Reply, settings: ModelSettings) -> Decimal:
    """At the price of the model that answered or, where that is unknown, of the one requested.

    The catalogue's price for either comes before any published one.
    """
    if reply.usage == Usage():
        return Decimal(0)
    model = (
        requested if settings.info(requested) and not settings.info(reply.model) else reply.model
    )
    price = find_price(model, provider, settings) or required_price(requested, provider, settings)
    return _billed(price(reply.usage), reply.batched)


def worst_cost(request: Request, settings: ModelSettings, *, batched: bool = False) -> Decimal:
    """The most that a call can cost: a token for each byte sent, and `max_tokens` in reply."""
    price = required_price(request.model, request.provider_name, settings)
    message = len(request.message.encode())
    prompt = len((request.prompt + request.schema).encode()) + _FRAMING_TOKENS
    # Writing to the prompt cache costs more with some providers, and less with others.
    cached = Usage(message, request.max_tokens, cache_write_tokens=prompt)
    uncached = Usage(message + prompt, request.max_tokens)
    return _billed(max(price(cached), price(uncached)), batched)


def expected_cost(
    config: RoleModel,
    input_tokens: int,
    report_tokens: int,
    settings: ModelSettings,
    *,
    batched: bool = False,
) -> Decimal:
    """The probable cost of one call, with the thinking assumed for its effort."""
    output_tokens = min(report_tokens + THINKING_TOKENS[config.effort], config.max_tokens)
    price = required_price(config.model, config.provider, settings)
    return _billed(price(Usage(input_tokens, output_tokens)), batched)


def _catalogue_cost(info: ModelInfo, kind: Provider, usage: Usage) -> Decimal:
    fresh, written, reread = usage.input_tokens, usage.cache_write_tokens, usage.cache_read_tokens
    prompt_tokens = fresh + written + reread
    # Other providers' discounts for cached tokens differ, so none is assumed.
    charged = Decimal(prompt_tokens)
    if kind is Provider.ANTHROPIC:
        charged = fresh + written * _CACHE_WRITE + reread * _CACHE_READ
    micros = charged * _exact(info.input) + usage.output_tokens * _exact(info.output)
    if prompt_tokens > _LONG_PROMPT_TOKENS:
        micros *= _exact(info.long_prompt_factor)
    return micros * _MICRO


def _billed(dollars: Decimal, batched: bool) -> Decimal:
    return (dollars / (2 if batched else 1)).quantize(_MICRO, ROUND_UP)


def _exact(setting: float) -> Decimal:
    return Decimal(str(setting))


@lru_cache(maxsize=256)
def published_price(model: str, price_list: str, url: str, day: date) -> PriceOfUsage | None:
    """From the list with that id or, without one, that of the provider at `url`.

    Where the price varies by the hour it is the day's highest, so that a cap is never passed.
    """
    # Its data takes a quarter of a second to import.
    import genai_prices
    from genai_prices.data import providers

    listed = (
        each
        for each in providers
        if (each.id == price_list if price_list else re.match(each.api_pattern, url))
    )
    provider = next(listed, None)
    found = provider.find_model(model, all_providers=providers) if provider else None
    if found is None:
        return None
    hourly = (found.get_prices(datetime.combine(day, time(hour), UTC)) for hour in range(24))
    prices = list({id(price): price for price in hourly}.values())
    # An entry without prices for text may be free, or may be billed in some other unit.
    if not all(vars(p).get("input_mtok") and vars(p).get("output_mtok") for p in prices):
        return None

    def dollars(usage: Usage) -> Decimal:
        tokens = genai_prices.Usage(
            input_tokens=usage.input_tokens + usage.cache_read_tokens + usage.cache_write_tokens,
            cache_read_tokens=usage.cache_read_tokens,
            cache_write_tokens=usage.cache_write_tokens,
            output_tokens=usage.output_tokens,
        )
        return max(price.calc_price(tokens)["total_price"] for price in prices)

    return dollars
