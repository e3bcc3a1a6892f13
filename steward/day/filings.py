"""Gives the earnings analyst each company's newest results, once they are public."""

from collections.abc import Collection
from dataclasses import replace
from datetime import datetime, timedelta

from steward.agents.roles.earnings import EARNINGS, IN_FORCE_DAYS, EarningsBrief
from steward.core.instruments import Instrument
from steward.day.context import StepContext
from steward.day.source_health import SourceHealthLog
from steward.journal.database import Between
from steward.journal.records import Outcome
from steward.journal.tables import CallRow
from steward.market.calendar import Calendar
from steward.market.evidence import (
    EXTRACT_CHARS,
    OUTLOOK,
    RELEASE_FORM,
    Excerpt,
    Filing,
    Financials,
)
from steward.market.sources import CompanySource

# A filing whose analysis failed is tried again each morning until it is this old.
RETRY_PERIOD = timedelta(days=10)
_WAIT_FOR_FIGURES = timedelta(days=IN_FORCE_DAYS)
_TIME_LIMIT = timedelta(minutes=15)
# A release and a report are about the same quarter if one follows the other this soon.
_REPORT_AFTER_RELEASE, _RELEASE_AFTER_REPORT = timedelta(days=60), timedelta(days=3)
_RELEASE_CHARS = EXTRACT_CHARS // 8
_WITHOUT_FIGURES = " without figures"


def read_filings(
    context: StepContext, companies: CompanySource, health_log: SourceHealthLog
) -> None:
    """One call at most for a company, since its latest reading replaces any other.

    A report that was read before its company facts arrived is read again when they do.
    """
    now, instruments = context.clock.now(), context.sources.instruments
    stocks = [symbol for symbol, about in instruments.items() if not about.is_fund]
    listed = health_log.ask_each(
        "filings", stocks, lambda s: companies.filings(s, now - _WAIT_FOR_FIGURES, now), _TIME_LIMIT
    )
    done = subjects_read(context)

    def unread(symbol: str) -> dict[str, EarningsBrief]:
        filing = listed[symbol][-1]
        if not _is_due(companies, filing, done, now):
            return {}
        brief = filing_brief(companies, filing, instruments[symbol], context.calendar, now)
        waits = brief.financials is None and brief.form != RELEASE_FORM
        return {_subject(filing) + _WITHOUT_FIGURES * waits: brief}

    found = health_log.ask_each("filings", filter(listed.get, listed), unread, _TIME_LIMIT)
    if briefs := {subject: brief for each in found.values() for subject, brief in each.items()}:
        runner = context.runner()
        runner.each(lambda subject: runner.ask(EARNINGS, briefs[subject], subject), briefs)


def filing_brief(
    companies: CompanySource, filing: Filing, about: Instrument, calendar: Calendar, now: datetime
) -> EarningsBrief:
    """A report comes with the quarter's release, which usually holds the only guidance."""
    report, release = _same_quarter(companies, filing)
    main = report or filing
    excerpts = companies.excerpts(main)
    if report and release:
        excerpts += _release_highlights(companies, release, calendar)
    return EarningsBrief(
        main.symbol,
        about.name,
        main.form,
        calendar.day_of(main.known_at),
        _figures(companies, report, now),
        tuple(excerpts),
    )


def subjects_read(context: StepContext) -> set[str]:
    days = Between(context.day - 2 * _WAIT_FOR_FIGURES, context.day)
    answered = [outcome for outcome in Outcome if outcome is not Outcome.FAILED]
    return set(
        context.journal.values(CallRow.subject, role=EARNINGS.name, day=days, outcome=answered)
    )


def _subject(filing: Filing) -> str:
    return f"{filing.symbol} {filing.form} {filing.accession}"


def _is_due(companies: CompanySource, filing: Filing, done: Collection[str], now: datetime) -> bool:
    if _subject(filing) in done:
        return False
    if _subject(filing) + _WITHOUT_FIGURES in done:
        return _figures(companies, _same_quarter(companies, filing)[0], now) is not None
    return filing.known_at > now - RETRY_PERIOD


def _same_quarter(companies: CompanySource, filing: Filing) -> tuple[Filing | None, Filing | None]:
    """The report and the release, of which `filing` is the later."""
    is_release = filing.form == RELEASE_FORM
    since = filing.known_at - (_RELEASE_AFTER_REPORT if is_release else _REPORT_AFTER_RELEASE)
    earlier = companies.filings(filing.symbol, since, filing.known_at)
    other = next((each for each in reversed(earlier) if each.accession != filing.accession), None)
    if other and (other.form == RELEASE_FORM) == is_release:
        other = None
    return (other, filing) if is_release else (filing, other)


def _figures(companies: CompanySource, report: Filing | None, now: datetime) -> Financials | None:
    """Company facts can lag a report, and last quarter's must not pass for this one's."""
    if report is None or (figures := companies.financials(report.symbol, now)) is None:
        return None
    return figures if figures.known_at > report.known_at - RETRY_PERIOD else None


def _release_highlights(
    companies: CompanySource, release: Filing, calendar: Calendar
) -> list[Excerpt]:
    """Its leading passages and its whole outlook. The report has the rest."""
    lead = [
        each for each in companies.excerpts(release, _RELEASE_CHARS)[:1] if each.title != OUTLOOK
    ]
    outlook = [each for each in companies.excerpts(release) if each.title == OUTLOOK]
    day = calendar.day_of(release.known_at)
    return [replace(each, title=f"{each.title} (8-K of {day})") for each in lead + outlook]
