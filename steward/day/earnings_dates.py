"""Reads the earnings calendar into each company's schedule as it stands at one moment."""

from datetime import datetime, timedelta

from steward.day.source_health import SourceHealthLog
from steward.market.calendar import Calendar
from steward.market.evidence import EarningsDate, EarningsSchedule, ReportTiming
from steward.market.sources import Sources

# Companies report at least twice a year, so a later date is not the next one.
_FURTHEST = timedelta(days=200)


def earnings_schedules(
    sources: Sources, calendar: Calendar, as_of: datetime, health_log: SourceHealthLog
) -> dict[str, EarningsSchedule]:
    """Symbols with no known date are left out."""
    if (source := sources.earnings_calendar) is None:
        return {}
    today = calendar.day_of(as_of)
    previous = calendar.session_before(today).day

    def is_out(report: EarningsDate) -> bool:
        this_morning = report.day == today and report.timing is ReportTiming.BEFORE_OPEN
        return report.day < today or this_morning

    def schedule(reports: list[EarningsDate]) -> EarningsSchedule:
        coming = next((r for r in reports if not is_out(r) and r.day <= today + _FURTHEST), None)
        away = len(calendar.sessions(today + timedelta(1), coming.day)) if coming else None
        return EarningsSchedule(coming, away, any(is_out(r) and not r.estimated for r in reports))

    stocks = [symbol for symbol, about in sources.instruments.items() if not about.is_fund]
    known = health_log.ask_each(
        "earnings dates", stocks, lambda symbol: source.report_dates(symbol, previous, as_of)
    )
    return {symbol: schedule(reports) for symbol, reports in known.items() if reports}
