"""Providers' published prices, from the data that ships in genai-prices. Nothing is fetched."""

import re
from collections.abc import Callable
from datetime import UTC, date, datetime, time
from decimal import Decimal
from functools import lru_cache

from steward.journal.records import Usage

Price = Callable[[Usage], Decimal]
"""What a call with that usage costs, in dollars."""


@lru_cache(maxsize=256)
def published_price(model: str, price_list: str, url: str, day: date) -> Price | None:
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
