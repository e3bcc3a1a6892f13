"""Rules on purchases that are judged once, when the plan is made. All but one are optional."""

from collections.abc import Callable
from dataclasses import dataclass, field

from steward.core.limits import Guards
from steward.core.plan import BarStats, Trade
from steward.core.reasons import Reason
from steward.core.rules import Refusal


@dataclass(frozen=True, slots=True)
class GuardInputs:
    """What the guards need to know beyond the book."""

    vix: float | None = None
    trades_today: int = 0
    hours_since_analysis: dict[str, float] = field(default_factory=dict)
    sessions_since_stop_out: dict[str, int] = field(default_factory=dict)
    """By symbol, as far back as the cooldown reaches. 0 is today."""
    sessions_to_earnings: dict[str, int] = field(default_factory=dict)
    """For the symbols whose next report is known. 0 is today."""


@dataclass(frozen=True, slots=True)
class GuardedTrade:
    trade: Trade
    history: BarStats | None
    circumstances: GuardInputs


def cooled_down(c: GuardedTrade, guards: Guards) -> Refusal | None:
    since = c.circumstances.sessions_since_stop_out.get(c.trade.symbol)
    if since is None or since > (guards.cooldown_days or 0):
        return None
    detail = f"session {since} of {guards.cooldown_days}" if since else "today"
    return Refusal(Reason.COOLDOWN, detail)


def no_adding(c: GuardedTrade, guards: Guards) -> Refusal | None:
    return Refusal(Reason.ALREADY_HELD) if guards.no_adding and c.trade.held else None


def enough_confidence(c: GuardedTrade, guards: Guards) -> Refusal | None:
    least, stated = guards.min_confidence, c.trade.target.confidence if c.trade.target else None
    if least is None or (stated is not None and stated >= least):
        return None
    return Refusal(Reason.LOW_CONFIDENCE, "none stated" if stated is None else f"{stated:.2f}")


def no_contradiction(c: GuardedTrade, guards: Guards) -> Refusal | None:
    unresolved = c.trade.target is not None and c.trade.target.contradiction
    return Refusal(Reason.CONTRADICTION) if guards.no_contradiction and unresolved else None


def few_trades(c: GuardedTrade, guards: Guards) -> Refusal | None:
    most, made = guards.max_trades_per_day, c.circumstances.trades_today
    return None if most is None or made < most else Refusal(Reason.TRADE_COUNT, f"{made} made")


def analysis_interval(c: GuardedTrade, guards: Guards) -> Refusal | None:
    least = guards.min_hours_between_analyses
    hours = c.circumstances.hours_since_analysis.get(c.trade.symbol)
    if least is None or hours is None or hours >= least:
        return None
    return Refusal(Reason.TOO_SOON, f"{hours:.1f} hours ago")


def calm_market(c: GuardedTrade, guards: Guards) -> Refusal | None:
    vix = c.circumstances.vix
    if guards.max_vix is None or (vix is not None and vix <= guards.max_vix):
        return None
    return Refusal(Reason.HIGH_VIX, "unknown" if vix is None else f"{vix:.1f}")


def sane_size(c: GuardedTrade, guards: Guards) -> Refusal | None:
    share, volume = guards.max_volume_share, c.history.mean_volume if c.history else None
    shares = c.trade.shares - c.trade.held
    if share is None or (volume is not None and shares <= share * volume):
        return None
    return Refusal(Reason.ORDER_SIZE, f"{shares:,} shares against {volume or 0:,.0f} a day")


def clear_of_earnings(c: GuardedTrade, guards: Guards) -> Refusal | None:
    """An unknown date passes: for most of a quarter, the next one has not been announced."""
    away = c.circumstances.sessions_to_earnings.get(c.trade.symbol)
    if (
        guards.earnings_blackout_days is None
        or away is None
        or away > guards.earnings_blackout_days
    ):
        return None
    return Refusal(
        Reason.EARNINGS_SOON, f"in {away} session{'s' * (away > 1)}" if away else "today"
    )


GUARDS: tuple[Callable[[GuardedTrade, Guards], Refusal | None], ...] = (
    cooled_down,
    no_adding,
    enough_confidence,
    no_contradiction,
    few_trades,
    analysis_interval,
    calm_market,
    sane_size,
    clear_of_earnings,
)


def judge_candidate(candidate: GuardedTrade, guards: Guards) -> Refusal | None:
    """The first guard that refuses."""
    return next(filter(None, (guard(candidate, guards) for guard in GUARDS)), None)
