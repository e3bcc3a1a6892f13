"""One symbol as it stands this morning: its price now, its next report and the room for it."""

from dataclasses import dataclass

from steward.agents.brief_text import optional
from steward.agents.inputs import Evidence, Mandate, Portfolio
from steward.core.arithmetic import risk_per_share
from steward.core.instruments import Instrument
from steward.market.evidence import EarningsSchedule

NEXT_REPORT = (
    "the company's next earnings report. Its gap can jump a stop, so a position held through it "
    "risks more than its stop says. Unknown does not mean far off."
)
GAP = "the move from the last close to the price now, which no chart column includes."
BENCHMARK_GAP = "the benchmark's move from its last close to now."


@dataclass(frozen=True, slots=True)
class SymbolToday:
    price_now: float | None = optional(
        "the latest quote, near which an order would fill. Valuation and reward to risk are "
        "at this price. Without one, they are at the last close."
    )
    gap: float | None = optional(GAP)
    gap_atr: float | None = optional(
        "that move in average daily ranges. Beyond one, look for its cause, and check that "
        "the case made at the close still holds."
    )
    next_report: str | None = optional(NEXT_REPORT)
    max_weight: float | None = optional(
        "the largest whole position that code would buy up to today, at the default stop. A "
        "wider stop lowers it in proportion. Zero means that a purchase would be refused."
    )
    stopped_out_sessions_ago: int | None = optional(
        "a stop sold it that recently. Buy it back only on new evidence."
    )


def symbol_today(
    evidence: Evidence, symbol: str, portfolio: Portfolio | None = None
) -> SymbolToday | None:
    """None on evidence that 1.0.0 recorded. What concerns the account needs its `portfolio`."""
    if evidence.prices is None:
        return None
    price, chart = evidence.price_now(symbol), evidence.charts[symbol]
    schedule = evidence.earnings_dates.get(symbol)
    stop_out = portfolio.stop_out(symbol) if portfolio else None
    return SymbolToday(
        price,
        evidence.gap(symbol),
        round((price - chart.close) / chart.atr14, 1) if price and chart.atr14 else None,
        next_report(evidence.instruments[symbol], schedule),
        max_weight(evidence, symbol, portfolio) if portfolio else None,
        stop_out.sessions_ago if stop_out else None,
    )


def next_report(about: Instrument, schedule: EarningsSchedule | None) -> str | None:
    """Like "2025-10-30 after the close, in 1 session". None for a fund, which has no earnings."""
    if about.is_fund:
        return None
    past = (
        "; it reported on the last session or since" if schedule and schedule.just_reported else ""
    )
    if schedule is None or schedule.next is None:
        return f"unknown{past}"
    report, away = schedule.next, schedule.sessions_away
    when = f"{report.day} {report.timing or ''}".strip()
    today = "today" if report.timing else "today, hour unknown, so it may be out already"
    soon = f"in {away} session{'s' * (away != 1)}" if away else today
    return f"{'about ' * report.estimated}{when}, {soon}{past}"


def max_weight(
    evidence: Evidence, symbol: str, portfolio: Portfolio, stop: float | None = None
) -> float | None:
    """The most that the sizer and the cap on a name allow, at `stop` or else the default one."""
    mandate, atr = portfolio.mandate, evidence.charts[symbol].atr14
    if mandate.risk_per_position is None or mandate.stop_atr is None:
        return None
    stop_out = portfolio.stop_out(symbol)
    cooling_down = stop_out is not None and not stop_out.may_buy
    if not atr or cooling_down or _reports_too_soon(evidence, symbol, mandate):
        return 0.0
    price = evidence.latest_price(symbol)
    distance = risk_per_share(price, stop or price, atr, mandate.stop_atr)
    cap = mandate.max_name_weight / max(1, abs(evidence.instruments[symbol].leverage))
    return round(min(mandate.risk_per_position * price / distance, cap), 4)


def _reports_too_soon(evidence: Evidence, symbol: str, mandate: Mandate) -> bool:
    schedule, blackout = evidence.earnings_dates.get(symbol), mandate.earnings_blackout_days
    away = schedule.sessions_away if schedule else None
    return blackout is not None and away is not None and away <= blackout
