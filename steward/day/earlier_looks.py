"""When each symbol was last analysed, for the guard that spaces analyses out."""

from datetime import timedelta

from sqlmodel import col, func, select

from steward.day.sitting import Sitting
from steward.memory.records import MARKET, Step
from steward.memory.tables import OpinionRow
from steward.store import analysis_names

# Recorded even while the guard is off, so that a replay can turn it on.
_LEAST_WINDOW_HOURS = 12


def hours_since_analysis(sitting: Sitting) -> dict[str, float]:
    """By `steward analyze` in this home, or by the desk on an earlier morning."""
    guard = sitting.settings.active_guards.min_hours_between_analyses
    now = sitting.clock.now()
    since = now - timedelta(hours=max(guard or 0, _LEAST_WINDOW_HOURS))
    mornings = select(OpinionRow.symbol, func.max(OpinionRow.at)).where(
        col(OpinionRow.day).between(sitting.calendar.day_of(since), sitting.day - timedelta(1)),
        OpinionRow.step == Step.MORNING,
        OpinionRow.symbol != MARKET,
    )
    looks = [(at, symbol) for symbol, at in sitting.journal.all(mornings.group_by("symbol"))]
    analyses = analysis_names(sitting.journal.path.parent / "research")
    looks += [(name.made_at, name.symbol) for name in analyses]
    # In order of time, so that the latest look at a symbol is the one that stays.
    return {s: (now - at) / timedelta(hours=1) for at, s in sorted(looks) if since <= at <= now}
