"""Before the open: today's corporate actions, and filings that nobody has read yet."""

from datetime import date, datetime, timedelta

from sqlmodel import col, select

from steward.agents.roles.earnings import EARNINGS, EarningsBrief
from steward.core.corporate_actions import ActionKind
from steward.core.instruments import Instrument
from steward.day.health import Inquiry
from steward.day.sitting import Sitting
from steward.market.calendar import Calendar
from steward.market.evidence import Filing
from steward.market.sources import CompanySource, split_ratios
from steward.memory.records import Outcome
from steward.memory.tables import CallRow, CorporateActionRow, SplitRow

# A filing whose analysis failed is tried again each morning until it is this old.
_FILING_LIFE = timedelta(days=10)
_PATIENCE = timedelta(minutes=15)


def premarket(sitting: Sitting) -> None:
    inquiry = Inquiry(sitting.clock)
    announce_actions(sitting, sitting.day, inquiry)
    if companies := sitting.sources.companies:
        _read_filings(sitting, companies, inquiry)
    sitting.record_health(inquiry.health)


def announce_actions(sitting: Sitting, ex_date: date, inquiry: Inquiry) -> None:
    """Tell the order writer, which never waits for a source, of the holdings' corporate actions."""
    source, journal, held = sitting.sources.bars, sitting.journal, list(sitting.view().book.shares)
    found = inquiry.ask("splits", lambda: source.corporate_actions(held, ex_date)) if held else None
    if not found:
        return
    split = journal.all(select(SplitRow.symbol).where(SplitRow.day == ex_date))
    told = journal.all(
        select(col(CorporateActionRow.action)).where(CorporateActionRow.day == ex_date)
    )
    ratios = {s: ratio for s, ratio in split_ratios(found).items() if s not in split}
    others = [a for a in found if a.kind is not ActionKind.SPLIT and a not in told]
    repriced = sorted({*ratios, *(a.symbol for a in others if a.kind is ActionKind.SPIN_OFF)})
    previous = sitting.calendar.session_before(ex_date).day
    bars = inquiry.ask("prices", lambda: source.bars(repriced, previous, 1)) if repriced else None
    closes = sitting.view().book.marks | {s: b.bar(-1).close for s, b in (bars or {}).items()}
    when = sitting.when() | {"day": ex_date}
    journal.add(
        *(SplitRow(**when, symbol=s, ratio=r, previous_close=closes[s]) for s, r in ratios.items()),
        *(
            CorporateActionRow(**when, symbol=a.symbol, action=a, previous_close=closes[a.symbol])
            for a in others
        ),
    )


def _read_filings(sitting: Sitting, companies: CompanySource, inquiry: Inquiry) -> None:
    now, instruments = sitting.clock.now(), sitting.sources.instruments
    stocks = [symbol for symbol, about in instruments.items() if not about.is_fund]
    found = inquiry.ask_each(
        "filings", stocks, lambda s: companies.filings(s, now - _FILING_LIFE, now), _PATIENCE
    )
    read = select(CallRow.subject).where(
        CallRow.role == EARNINGS.name,
        CallRow.day >= sitting.day - 2 * _FILING_LIFE,
        CallRow.outcome != Outcome.FAILED,
    )
    done = set(sitting.journal.all(read))
    named = {f"{f.symbol} {f.form} {f.accession}": f for each in found.values() for f in each}
    unread = [subject for subject in named if subject not in done]

    def brief(subject: str) -> EarningsBrief:
        filing = named[subject]
        return filing_brief(companies, filing, instruments[filing.symbol], sitting.calendar, now)

    briefs = inquiry.ask_each("filings", unread, brief, _PATIENCE)
    if briefs:
        council = sitting.council()
        council.each(lambda subject: council.ask(EARNINGS, briefs[subject], subject), briefs)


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
