"""The news analyst."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime

from pydantic import Field

from steward.agents.inputs import DeskInputs
from steward.agents.role import Item, Report, Role, Tier, unrequested
from steward.agents.tone import news_score, tone
from steward.journal.records import Opinion
from steward.market.evidence import Headline
from steward.memory.layers import NewsChange

_MOST_HEADLINES = 120
_MOST_UNTAGGED = 40
_MOST_PER_SYMBOL = 8


@dataclass(frozen=True, slots=True)
class BriefHeadline:
    """A headline as an agent reads it."""

    hours_ago: int
    source: str
    symbols: tuple[str, ...]
    text: str


@dataclass(frozen=True, slots=True)
class NamedSymbol:
    symbol: str
    name: str


@dataclass(frozen=True, slots=True)
class NewsBrief:
    day: date
    narrative: str
    changes_in_force: tuple[NewsChange, ...]
    companies: tuple[NamedSymbol, ...]
    headlines: tuple[BriefHeadline, ...]


class NewsItem(Item):
    symbol: str
    score: float = Field(ge=-1, le=1)
    summary: str


class StateChange(NewsItem):
    lasts_days: int = Field(ge=1, le=30)


class NewsReport(Report):
    narrative: str
    changes: list[StateChange]
    items: list[NewsItem]

    def summarize(self) -> str:
        return self.narrative

    def opinions(self) -> list[Opinion]:
        items = {i.symbol: Opinion(i.symbol, i.score, "news", i.summary) for i in self.items}
        changes = {
            c.symbol: Opinion(c.symbol, c.score, "change", c.summary, lasts_days=c.lasts_days)
            for c in self.changes
        }
        return list((items | changes).values())


def brief_headlines(headlines: Iterable[Headline], now: datetime) -> tuple[BriefHeadline, ...]:
    """The newest, with no symbol allowed to crowd out the rest."""
    taken: Counter[str] = Counter()
    chosen = []
    for headline in headlines:
        tags, most = (
            (headline.symbols, _MOST_PER_SYMBOL) if headline.symbols else (("",), _MOST_UNTAGGED)
        )
        if any(taken[tag] < most for tag in tags):
            taken.update(tags)
            hours = int((now - headline.known_at).total_seconds() // 3600)
            chosen.append(BriefHeadline(hours, headline.source, headline.symbols, headline.text))
    return tuple(chosen[:_MOST_HEADLINES])


def news_brief(inputs: DeskInputs) -> NewsBrief:
    evidence = inputs.evidence
    headlines = brief_headlines(evidence.headlines, evidence.as_of)
    symbols = sorted({symbol for story in headlines for symbol in story.symbols})
    companies = tuple(NamedSymbol(s, evidence.instruments[s].name) for s in symbols)
    return NewsBrief(evidence.day, inputs.narrative, inputs.memory.news, companies, headlines)


def _count_words(brief: NewsBrief) -> NewsReport:
    """A symbol's score is the mean tone of its headlines, shrunk toward zero when they are few.

    A score of a half or more either way is a change of state that lasts a week.
    """
    by_symbol: dict[str, list[tuple[int, str]]] = defaultdict(list)
    tones = Counter[int]()
    for story in brief.headlines:
        mood = tone(story.text)
        tones[mood] += 1
        for symbol in story.symbols:
            by_symbol[symbol].append((mood, story.text))
    items = []
    for symbol, heard in sorted(by_symbol.items()):
        score = news_score([mood for mood, _ in heard])
        example = max(heard, key=lambda entry: entry[0] * score)[1]
        items.append(NewsItem(symbol=symbol, score=score, summary=example))
    return NewsReport(
        narrative=f"Headlines by wording: {tones[1]} good, {tones[-1]} bad, {tones[0]} neither.",
        changes=[StateChange(**dict(i), lasts_days=7) for i in items if abs(i.score) >= 0.5],
        items=items,
    )


NEWS = Role(
    "news",
    NewsBrief,
    NewsReport,
    rule=_count_words,
    tier=Tier.SMALL,
    skip_reason=lambda brief: None if brief.headlines else "no headlines",
    validate=lambda brief, item: unrequested(item, [c.symbol for c in brief.companies]),
)
