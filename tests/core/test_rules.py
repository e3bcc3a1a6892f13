import math
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest
from pydantic import ValidationError

from steward.core.arithmetic import breaker_trips
from steward.core.book import OpenPurchase
from steward.core.breaker import next_check
from steward.core.limits import Limits
from steward.core.orders import OrderType, Side, Ticket
from steward.core.prices import Price, Quote, round_down, round_up, usable_price
from steward.core.rules import Cleared, clear
from tests.support.books import LIMITS, book
from tests.support.trading import buy, sell

NOW = datetime(2024, 3, 4, 15, tzinfo=UTC)
NEARLY_FULL = {"AAA": 200, "BBB": 200, "UUU": 200, "VVV": 200}


def verdict(ticket, account):
    result = clear("id", ticket, account, LIMITS)
    return None if isinstance(result, Cleared) else result.reason.value


def buying(account, symbol="AAA", shares=10, limit=100, stop=96):
    return verdict(buy(symbol, shares, limit, stop), account)


@pytest.mark.parametrize(
    ("reason", "account", "symbol", "most"),
    [
        ("cash", book(cash=10_050.0), "AAA", 100),
        ("cash", book(cash=10_049.0), "AAA", 99),
        ("cash", book(cash=10_050.0, purchases=(OpenPurchase("OIL", 60, 100),)), "AAA", 40),
        ("name_cap", book(), "AAA", 200),
        ("name_cap", book({"AAA": 150}), "AAA", 50),
        ("name_cap", book(purchases=(OpenPurchase("AAA", 150, 100),)), "AAA", 50),
        ("name_cap", book(), "BEAR", 66),
        ("sector_cap", book({"AAA": 200, "BBB": 150}), "CCC", 50),
        ("sector_cap", book({"AAA": 200}, purchases=(OpenPurchase("BBB", 150, 100),)), "CCC", 50),
        ("sector_cap", book({"UUU": 200, "VVV": 150}), "WWW", 50),
        ("sector_cap", book({"UUU": 200, "NOT-LISTED": 150}), "WWW", 50),
        ("sector_cap", book({"BEAR": 100}), "INV", 100),
        ("net_exposure", book(NEARLY_FULL), "OIL", 100),
        ("net_exposure", book(NEARLY_FULL | {"BEAR": 10}), "OIL", 130),
        ("net_exposure", book(NEARLY_FULL, purchases=(OpenPurchase("LOT", 60, 100),)), "OIL", 40),
        ("net_exposure", book(NEARLY_FULL, purchases=(OpenPurchase("BEAR", 10, 100),)), "OIL", 100),
    ],
)
def test_a_purchase_may_reach_a_limit_and_not_pass_it(reason, account, symbol, most):
    assert buying(account, symbol, most) is None
    assert buying(account, symbol, most + 1) == reason


def test_past_the_cap_on_net_exposure_only_a_purchase_that_lowers_it_passes():
    long = book(NEARLY_FULL | {"OIL": 150})
    assert (buying(long, "INV"), buying(long, "OIL")) == (None, "net_exposure")
    short = book({"BEAR": 320})
    assert buying(short, "OIL") is None
    tight = Limits(max_net_exposure=0.05)
    overshoot = clear("id", buy("BEAR", 60, 100, 96), book({"AAA": 100}), tight)
    assert overshoot.reason == "net_exposure"


@pytest.mark.parametrize(
    ("reason", "changes"),
    [
        ("halted", {"halted": True}),
        ("daily_loss", {"equity": 97_000.0}),
        (None, {"equity": 97_001.0}),
        ("paused", {"paused": True}),
        ("locked", {"locked": frozenset({"AAA"})}),
        (None, {"locked": frozenset({"BBB"})}),
        ("set_apart", {"set_apart": frozenset({"AAA"})}),
        (None, {"set_apart": frozenset({"BBB"})}),
        ("bad_account", {"doubt": "the broker shows other cash"}),
        ("not_in_universe", {"non_members": ("AAA",)}),
        (None, {"non_members": ("BBB",)}),
        ("market_closed", {"market_open": False}),
        ("not_in_universe", {"instruments": {}}),
        ("not_tradable", {"untradable": frozenset({"AAA"})}),
        ("bad_price", {"prices": {}}),
        ("bad_account", {"marks": {}}),
        *(
            ("bad_account", {figure: value})
            for figure in ("cash", "equity", "previous_equity")
            for value in (None, math.nan, math.inf)
        ),
    ],
)
def test_what_blocks_a_purchase_never_blocks_a_sale_or_a_stop(reason, changes):
    account = book({"AAA": 50}, **changes)
    assert buying(account) == reason
    assert verdict(sell("AAA", 50), account) is None
    assert verdict(sell("AAA", 50, stop=90), account) is None


@pytest.mark.parametrize(
    ("limit", "stop", "reason"),
    [
        (105, 96, None),
        (105.01, 96, "bad_price"),
        (None, 96, "bad_price"),
        (100, 99.99, None),
        (101, 100, "no_stop"),
        (98, 98, "no_stop"),
        (100, None, "no_stop"),
        (100, -1, "no_stop"),
        (100, math.nan, "no_stop"),
    ],
)
def test_a_purchase_needs_a_sane_limit_and_a_stop_under_the_market(limit, stop, reason):
    assert buying(book(), limit=limit, stop=stop) == reason


@pytest.mark.parametrize("ticket", [sell("AAA", 51), sell("AAA", 51, stop=90), sell("BBB", 1)])
def test_nothing_is_sold_short(ticket):
    assert verdict(ticket, book({"AAA": 50})) == "short_sale"


@pytest.mark.parametrize("shares", [0, -5])
def test_an_order_needs_shares(shares):
    assert verdict(Ticket("AAA", Side.SELL, OrderType.MARKET, shares), book()) == "small_change"


def test_only_the_rules_make_a_cleared_order():
    cleared = clear("id", buy("AAA", 1, 100, 96), book(), LIMITS)
    with pytest.raises(TypeError):
        Cleared("id", cleared.ticket, object())
    with pytest.raises((TypeError, ValueError)):
        replace(cleared, ticket=buy("AAA", 10_000, 100, 96))


@pytest.mark.parametrize(
    "setting",
    [{"max_name_weight": 20}, {"max_daily_loss": math.nan}, {"min_stop_atr": 3}, {"off": True}],
)
def test_limits_are_validated(setting):
    with pytest.raises(ValidationError):
        Limits(**setting)


@pytest.mark.parametrize(
    ("equity", "trips"), [(97_000, True), (97_000.01, False), (1, True), (math.nan, False)]
)
def test_the_breaker_trips_at_three_percent_exactly(equity, trips):
    assert breaker_trips(equity, 100_000, LIMITS.max_daily_loss) is trips


@pytest.mark.parametrize(("checked", "due"), [(None, 0), (0, 30), (29, 30), (30, 60), (95, 120)])
def test_the_breaker_looks_at_the_open_and_every_half_hour(checked, due):
    last = None if checked is None else NOW + timedelta(minutes=checked)
    assert next_check(NOW, last) == NOW + timedelta(minutes=due)


def ago(seconds):
    return NOW - timedelta(seconds=seconds)


@pytest.mark.parametrize(
    ("quote", "price"),
    [
        (Quote(100, 101, ago(120)), Price(100, 101)),
        (Quote(100, 101.01, NOW), None),
        (Quote(100, 101, ago(121)), None),
        (Quote(100, 101, ago(-121)), None),
        (Quote(101, 100, NOW), None),
        (Quote(99, 0, NOW), None),
        (Quote(math.nan, math.inf, NOW, -1, NOW), None),
        (Quote(90, 118, NOW, 100, ago(120)), Price(100, 100)),
        (Quote(90, 118, NOW, 100, ago(121)), None),
    ],
)
def test_a_price_is_a_fresh_narrow_quote_or_else_a_fresh_trade(quote, price):
    assert usable_price(quote, NOW, LIMITS.max_price_age_seconds, LIMITS.max_spread) == price


@pytest.mark.parametrize(
    ("price", "down", "up"),
    [(106.215, "106.21", "106.22"), (0.60137, "0.6013", "0.6014"), (0.1 + 0.2, "0.3", "0.3")],
)
def test_prices_are_rounded_to_the_tick(price, down, up):
    assert (round_down(price), round_up(price)) == (Decimal(down), Decimal(up))
