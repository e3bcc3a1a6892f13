"""Before the open: today's corporate actions, and filings that nobody has read yet."""

from datetime import date
from typing import Any

from steward.agents.roles.earnings import EARNINGS
from steward.core.corporate_actions import ActionKind
from steward.day.context import StepContext
from steward.day.filings import read_filings
from steward.day.source_health import SourceHealthLog
from steward.journal.provenance import read_provenance
from steward.journal.tables import CorporateActionRow, SplitRow
from steward.market.sources import split_ratios


def premarket(context: StepContext) -> None:
    health_log = SourceHealthLog(context.clock)
    announce_actions(context, context.day, health_log)
    companies = context.sources.companies if context.mask_seed is None else None
    if companies and EARNINGS.name not in context.settings.desks.leave_out:
        read_filings(context, companies, health_log)
    context.record_health(health_log.health)
    if (provenance := read_provenance(context.journal)) and provenance.live:
        _fill_caches(context)


def _fill_caches(context: StepContext) -> None:
    """Fetches ahead what the morning reads about every company. The morning reports failures."""
    reader = context.reader(SourceHealthLog(context.clock))
    reader.earnings_schedules()
    reader.companies(context.sources.instruments)


def announce_actions(context: StepContext, ex_date: date, health_log: SourceHealthLog) -> None:
    """Tell the order writer, which never waits for a source, of the holdings' corporate actions."""
    source, journal, held = context.sources.bars, context.journal, list(context.view().book.shares)
    found = (
        health_log.ask("splits", lambda: source.corporate_actions(held, ex_date)) if held else None
    )
    if not found:
        return
    split = journal.values(SplitRow.symbol, day=ex_date)
    told = journal.values(CorporateActionRow.action, day=ex_date)
    ratios = {s: ratio for s, ratio in split_ratios(found).items() if s not in split}
    others = [a for a in found if a.kind is not ActionKind.SPLIT and a not in told]
    repriced = sorted({*ratios, *(a.symbol for a in others if a.kind is ActionKind.SPIN_OFF)})
    previous = context.calendar.session_before(ex_date).day
    bars = (
        health_log.ask("prices", lambda: source.bars(repriced, previous, 1)) if repriced else None
    )
    closes = context.view().book.marks | {s: b.bar(-1).close for s, b in (bars or {}).items()}
    when: dict[str, Any] = context.when() | {"day": ex_date}
    journal.add(
        *(SplitRow(**when, symbol=s, ratio=r, previous_close=closes[s]) for s, r in ratios.items()),
        *(
            CorporateActionRow(**when, symbol=a.symbol, action=a, previous_close=closes[a.symbol])
            for a in others
        ),
    )
