"""Before the open: today's corporate actions, and filings that nobody has read yet."""

from datetime import date, datetime, timedelta
from typing import Any

from steward.agents.roles.earnings import EARNINGS, EarningsBrief
from steward.core.corporate_actions import ActionKind
from steward.core.instruments import Instrument
from steward.day.context import StepContext
from steward.day.source_health import SourceHealthLog
from steward.journal.database import Between
from steward.journal.records import Outcome
from steward.journal.tables import CallRow, CorporateActionRow, SplitRow
from steward.market.calendar import Calendar
from steward.market.evidence import Filing
from steward.market.sources import CompanySource, split_ratios

# A filing whose analysis failed is tried again each morning until it is this old.
_FILING_LIFE = timedelta(days=10)
_SOURCE_TIME_LIMIT = timedelta(minutes=15)


def premarket(context: StepContext) -> None:
    health_log = SourceHealthLog(context.clock)
    announce_actions(context, context.day, health_log)
    if companies := context.sources.companies:
        _read_filings(context, companies, health_log)
    context.record_health(health_log.health)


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


def _read_filings(
    context: StepContext, companies: CompanySource, health_log: SourceHealthLog
) -> None:
    now, instruments = context.clock.now(), context.sources.instruments
    stocks = [symbol for symbol, about in instruments.items() if not about.is_fund]
    found = health_log.ask_each(
        "filings",
        stocks,
        lambda s: companies.filings(s, now - _FILING_LIFE, now),
        _SOURCE_TIME_LIMIT,
    )
    days = Between(context.day - 2 * _FILING_LIFE, date.max)
    answered = [outcome for outcome in Outcome if outcome is not Outcome.FAILED]
    done = context.journal.values(CallRow.subject, role=EARNINGS.name, day=days, outcome=answered)
    named = {f"{f.symbol} {f.form} {f.accession}": f for each in found.values() for f in each}
    unread = [subject for subject in named if subject not in done]

    def brief(subject: str) -> EarningsBrief:
        filing = named[subject]
        return filing_brief(companies, filing, instruments[filing.symbol], context.calendar, now)

    briefs = health_log.ask_each("filings", unread, brief, _SOURCE_TIME_LIMIT)
    if briefs:
        runner = context.runner()
        runner.each(lambda subject: runner.ask(EARNINGS, briefs[subject], subject), briefs)


def filing_brief(
    companies: CompanySource, filing: Filing, about: Instrument, calendar: Calendar, now: datetime
) -> EarningsBrief:
    figures = companies.financials(filing.symbol, now)
    # Company facts can lag a filing, and last quarter's must not pass for this one's.
    current = figures is not None and figures.known_at > filing.known_at - _FILING_LIFE
    return EarningsBrief(
        filing.symbol,
        about.name,
        filing.form,
        calendar.day_of(filing.known_at),
        figures if current else None,
        tuple(companies.excerpts(filing)),
    )
