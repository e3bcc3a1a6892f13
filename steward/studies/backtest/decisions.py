"""The sizer and the caps as numba can run them, on the core's own compiled arithmetic."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar, cast

from numba import njit

from steward.core import arithmetic
from steward.core.limits import Limits
from steward.studies.backtest.design import BacktestSpec, Mechanism

Function = TypeVar("Function", bound=Callable[..., object])


def compiled(function: Function, cache: bool = False) -> Function:
    """numba's `njit`, keeping the signature for the type checker."""
    return cast(Function, njit(cache=cache)(function))


shares_for_weight = compiled(arithmetic.shares_for_weight)
risk_per_share = compiled(arithmetic.risk_per_share)
shares_for_risk = compiled(arithmetic.shares_for_risk)
worth_trading = compiled(arithmetic.worth_trading)
worth_selling = compiled(arithmetic.worth_selling)
within_cap = compiled(arithmetic.within_cap)
breaker_trips = compiled(arithmetic.breaker_trips)


class VariantRules(NamedTuple):
    """One variant, in plain numbers."""

    sizer: bool
    stops: bool
    caps: bool
    breaker: bool
    weight: float
    cash: float
    cost: float
    risk_per_position: float
    stop_atr: float
    min_trade_weight: float
    max_name_weight: float
    max_sector_weight: float
    max_net_exposure: float
    max_daily_loss: float


LIMITS_USED = tuple(name for name in VariantRules._fields if name in Limits.model_fields)


def rules_for(design: BacktestSpec, mechanisms: Mechanism) -> VariantRules:
    return VariantRules(
        sizer=Mechanism.SIZER in mechanisms,
        stops=Mechanism.STOPS in mechanisms,
        caps=Mechanism.CAPS in mechanisms,
        breaker=Mechanism.BREAKER in mechanisms,
        weight=design.weight(mechanisms),
        cash=float(design.cash),
        cost=design.cost_bps / 10_000,
        **design.limits.model_dump(include=set(LIMITS_USED)),
    )


@compiled
def sized(held: int, equity: float, price: float, atr: float, rules: VariantRules) -> int:
    """The shares to hold in a chosen name. With the sizer on, this is `core.sizer.size`."""
    shares = shares_for_weight(rules.weight, equity, price)
    if shares >= held and (rules.sizer or rules.stops) and not atr > 0:
        return held
    if not rules.sizer:
        return shares
    unrounded = rules.weight * equity / price
    if atr > 0:
        distance = risk_per_share(price, price - rules.stop_atr * atr, atr, rules.stop_atr)
        shares = min(shares, shares_for_risk(rules.risk_per_position, equity, distance))
        unrounded = min(unrounded, rules.risk_per_position * equity / distance)
    if shares < held:
        worth = worth_selling(held - unrounded, 1, price, equity, rules.min_trade_weight)
    else:
        worth = worth_trading(shares - held, price, equity, rules.min_trade_weight)
    return shares if worth else held


@compiled
def fits_caps(
    exposure: float, sector: float, net: float, equity: float, rules: VariantRules
) -> bool:
    """Whether a name's exposure fits beside what its sector and the book already have."""
    return (
        within_cap(exposure, equity, rules.max_name_weight)
        and within_cap(sector + exposure, equity, rules.max_sector_weight)
        and within_cap(net + exposure, equity, rules.max_net_exposure)
    )
