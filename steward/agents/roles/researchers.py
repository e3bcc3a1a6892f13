"""The bull, the bear and the facilitator of their debate.

Each speech rates the evidence afresh. Where reading is noisy, every round therefore adds two
independent readings for the facilitator to average; where it is not, rounds change nothing.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from pydantic import Field

from steward.agents.role import Item, Report, Role, Tier
from steward.agents.roles.analysts import FUNDAMENTAL, SENTIMENT, FundamentalBrief, SentimentBrief
from steward.agents.roles.news import NEWS, NewsBrief
from steward.agents.roles.technical import TECHNICAL, TechnicalBrief
from steward.agents.roles.view import AboutOne, off_subject
from steward.agents.votes import mean, side_of, spread
from steward.journal.records import Opinion, Stance

_CONTESTED = 1.25


class Analyst(StrEnum):
    FUNDAMENTAL = "fundamental"
    SENTIMENT = "sentiment"
    NEWS = "news"
    TECHNICAL = "technical"


class Mark(Item):
    """A rating of one analyst's line of evidence."""

    analyst: Analyst
    rating: float = Field(ge=-2, le=2)


@dataclass(frozen=True, slots=True)
class AnalystReport:
    analyst: Analyst
    rating: float | None
    """None where the analyst abstained or failed."""
    reason: str


@dataclass(frozen=True, slots=True)
class AnalystInputs:
    """What each analyst was shown."""

    fundamental: FundamentalBrief
    sentiment: SentimentBrief
    news: NewsBrief
    technical: TechnicalBrief

    def by_role(self) -> tuple[tuple[Role[Any, Any], object], ...]:
        return (
            (FUNDAMENTAL, self.fundamental),
            (SENTIMENT, self.sentiment),
            (NEWS, self.news),
            (TECHNICAL, self.technical),
        )


@dataclass(frozen=True, slots=True)
class DebateTurn:
    speaker: str
    round: int
    argument: str
    ratings: tuple[Mark, ...] = ()


@dataclass(frozen=True, slots=True)
class FacilitatorBrief(AboutOne):
    analysts: tuple[AnalystReport, ...]
    debate: tuple[DebateTurn, ...]


@dataclass(frozen=True, slots=True)
class ResearcherBrief(AboutOne):
    exhibits: AnalystInputs
    analysts: tuple[AnalystReport, ...]
    debate: tuple[DebateTurn, ...]


class Argument(Report):
    symbol: str
    argument: str
    ratings: list[Mark]

    def summarize(self) -> str:
        return f"{self.symbol}: {self.argument}"


@dataclass(frozen=True, slots=True)
class DebateScore:
    verdict: float
    """The mean rating."""
    disagreement: float
    """The standard deviation of the ratings."""
    contested: bool


class Summary(Report):
    symbol: str
    summary: str
    prevailing: Stance
    ratings: list[Mark]

    def settle(self, analysts: Sequence[AnalystReport]) -> DebateScore:
        """An analyst whom it leaves out keeps its own rating, so omission hides no dissent."""
        revised = {mark.analyst: mark.rating for mark in self.ratings}
        ratings = [revised.get(name, first) for name, first in _ratings_given(analysts).items()]
        deviation = round(spread(ratings), 4)
        return DebateScore(round(mean(ratings), 4), deviation, deviation >= _CONTESTED)

    def summarize(self) -> str:
        return f"{self.symbol} {self.prevailing}. {self.summary}"

    def opinions(self) -> list[Opinion]:
        signal = round(mean([mark.rating for mark in self.ratings]) / 2, 4)
        return [Opinion(self.symbol, signal, self.prevailing.value, self.summary)]


def _ratings_given(analysts: Sequence[AnalystReport]) -> dict[Analyst, float]:
    return {each.analyst: each.rating for each in analysts if each.rating is not None}


def _advocate(side: int) -> Callable[[ResearcherBrief], Argument]:
    def argue(brief: ResearcherBrief) -> Argument:
        """Apply the analysts' rules to their inputs, and cite the results that favour this side."""
        heard = _ratings_given(brief.analysts)
        read: dict[Analyst, Opinion] = {
            Analyst(role.name): opinion
            for role, shown in brief.exhibits.by_role()
            if role.name in heard
            for opinion in role.rule(shown).opinions()
        }
        points = [
            f"{name.capitalize()}: {o.note}" for name, o in read.items() if side * o.score > 0
        ]
        return Argument(
            symbol=brief.symbol,
            argument=" | ".join(points) or "No exhibit favours this side.",
            ratings=[Mark(analyst=name, rating=2 * o.score) for name, o in read.items()],
        )

    return argue


def _average_ratings(brief: FacilitatorBrief) -> Summary:
    """Each line of evidence gets the mean of its analyst's rating and every speaker's."""
    marks = []
    for analyst, first in _ratings_given(brief.analysts).items():
        later = (m.rating for s in brief.debate for m in s.ratings if m.analyst == analyst)
        marks.append(Mark(analyst=analyst, rating=round(mean([first, *later]), 4)))
    listed = ", ".join(f"{mark.analyst} {mark.rating:+.2f}" for mark in marks)
    return Summary(
        symbol=brief.symbol,
        summary=f"Over {len(brief.debate) + 1} readings: {listed}.",
        prevailing=side_of(mean([mark.rating for mark in marks]) / 2),
        ratings=marks,
    )


def _validate(brief: ResearcherBrief | FacilitatorBrief, item: object) -> str | None:
    if isinstance(item, Mark) and item.analyst not in _ratings_given(brief.analysts):
        return "that analyst gave no rating"
    return off_subject(brief, item)


BULL = Role("bull", ResearcherBrief, Argument, _advocate(1), Tier.MIDDLE, validate=_validate)
BEAR = Role("bear", ResearcherBrief, Argument, _advocate(-1), Tier.MIDDLE, validate=_validate)
FACILITATOR = Role(
    "facilitator",
    FacilitatorBrief,
    Summary,
    rule=_average_ratings,
    tier=Tier.LARGE,
    validate=_validate,
    decides=True,
)
