"""When each symbol was last analysed, for the guard that spaces analyses out."""

from datetime import timedelta

from sqlmodel import col, func, select

from steward.day.context import StepContext
from steward.journal.records import MARKET, Step
from steward.journal.tables import OpinionRow
from steward.store import analysis_names

# Recorded even while the guard is off, so that a replay can turn it on.
_LEAST_WINDOW_HOURS = 12


def hours_since_analysis(context: StepContext) -> dict[str, float]:
    """By `steward analyze` in this home, or by the desk on an earlier morning."""
    guard = context.settings.active_guards.min_hours_between_analyses
    now = context.clock.now()
    since = now - timedelta(hours=max(guard or 0, _LEAST_WINDOW_HOURS))
    mornings = select(OpinionRow.symbol, func.max(OpinionRow.at)).where(
        col(OpinionRow.day).between(context.calendar.day_of(since), context.day - timedelta(1)),
        OpinionRow.step == Step.MORNING,
        OpinionRow.symbol != MARKET,
    )
    looks = [(at, symbol) for symbol, at in context.journal.all(mornings.group_by("symbol"))]
    analyses = analysis_names(context.journal.path.parent / "research")
    looks += [(name.made_at, name.symbol) for name in analyses]
    # In order of time, so that the latest look at a symbol is the one that stays.
    return {s: (now - at) / timedelta(hours=1) for at, s in sorted(looks) if since <= at <= now}
