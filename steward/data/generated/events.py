"""What happens to a company: news stories and quarterly reports.

The two are drawn apart, so that neither predicts anything through the other's drift.
"""

from bisect import bisect_left
from calendar import monthrange
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from enum import IntEnum

from steward.data.generated.draws import choices
from steward.data.generated.economy import Economy, GeneratedCompany

_MEAN_SESSIONS_BETWEEN_STORIES = 9
_NOTABLE_SURPRISE = 0.5


class Tone(IntEnum):
    BAD = -1
    NEUTRAL = 0
    GOOD = 1


@dataclass(frozen=True, slots=True)
class NewsEvent:
    published: datetime
    tone: Tone
    session: int
    """The position of the session in which the price reacts."""
    before_open: bool


@dataclass(frozen=True, slots=True)
class EarningsEvent:
    period_end: date
    fiscal_year: int
    quarter: int
    accepted: datetime
    filed: date
    surprise: float
    """In standard deviations."""

    @property
    def form(self) -> str:
        return "10-K" if self.quarter == 4 else "10-Q"

    @property
    def tone(self) -> Tone:
        return Tone((self.surprise > _NOTABLE_SURPRISE) - (self.surprise < -_NOTABLE_SURPRISE))


@dataclass(frozen=True, slots=True)
class CompanyEvents:
    company: GeneratedCompany
    news: list[NewsEvent]
    reports: list[EarningsEvent]


def month_end(day: date, months_later: int = 0) -> date:
    year, month = divmod(day.year * 12 + day.month - 1 + months_later, 12)
    return date(year, month + 1, monthrange(year, month + 1)[1])


def invent_news(economy: Economy, company: GeneratedCompany) -> list[NewsEvent]:
    rng = choices(economy.seed, "stories", company.symbol)
    events = []
    for at, session in enumerate(economy.sessions):
        if rng.random() >= 1 / _MEAN_SESSIONS_BETWEEN_STORIES:
            continue
        tone = rng.choices((Tone.BAD, Tone.NEUTRAL, Tone.GOOD), (3, 4, 3))[0]
        before_open = rng.random() < 0.7
        if before_open:
            published = session.open - timedelta(minutes=rng.randint(45, 600))
        else:
            published = session.open + (session.close - session.open) * rng.uniform(0.05, 0.85)
        events.append(NewsEvent(published, tone, at, before_open))
    return events


def invent_reports(economy: Economy, company: GeneratedCompany) -> list[EarningsEvent]:
    """One report a quarter, each accepted after the close of a session."""
    rng, history = choices(economy.seed, "reports", company.symbol), economy.history
    reports: list[EarningsEvent] = []
    end = month_end(history[0].day, (company.year_end_month - history[0].day.month) % 3)
    while True:
        months_left = (company.year_end_month - end.month) % 12
        due = end + timedelta(rng.randint(22, 38) if months_left else rng.randint(35, 55))
        at = bisect_left(history, due, key=lambda session: session.day)
        if at == len(history):
            return reports
        reports.append(
            EarningsEvent(
                period_end=end,
                fiscal_year=month_end(end, months_left).year,
                quarter=4 - months_left // 3,
                accepted=history[at].close + timedelta(minutes=rng.randint(5, 80)),
                filed=history[at].day,
                surprise=max(-2.5, min(2.5, rng.gauss())),
            )
        )
        end = month_end(end, 3)
