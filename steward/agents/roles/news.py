"""The news analyst."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import NamedTuple, Self

from pydantic import Field

from steward.agents.brief_text import optional
from steward.agents.headline_kinds import HeadlineKind
from steward.agents.headline_ranking import RankedHeadline, rank_headlines
from steward.agents.inputs import DeskInputs, Evidence
from steward.agents.role import Item, Report, Role, Tier, unrequested
from steward.agents.tone import news_score, tone
from steward.core.instruments import Instrument
from steward.journal.records import Opinion
from steward.market.evidence import Headline
from steward.memory.layers import NewsChange

HEADLINE_BUDGET = 120
_ONE_SYMBOL_BUDGET = 15


@dataclass(frozen=True, slots=True)
class BriefHeadline:
    """A headline as an agent reads it."""

    hours_ago: int
    source: str
    symbols: tuple[str, ...]
    text: str
    outlets: int | None = None
    """How many outlets ran a headline on its topic."""


@dataclass(frozen=True, slots=True)
class CutHeadlines:
    """How many headlines about a symbol, or about none, did not fit."""

    symbol: str
    commentary: int = 0
    same_topic: int = 0
    other: int = 0


class HeadlineSelection(NamedTuple):
    shown: tuple[BriefHeadline, ...]
    cut: tuple[CutHeadlines, ...] | None
    """None where all of them are shown."""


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
    headlines_cut: tuple[CutHeadlines, ...] | None = optional()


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

    def rescored(self, score: Callable[[NewsItem], float]) -> Self:
        return self.replace(
            items=[each.replace(score=score(each)) for each in self.items],
            changes=[each.replace(score=score(each)) for each in self.changes],
        )


def select_headlines(
    headlines: Sequence[Headline],
    instruments: Mapping[str, Instrument],
    held: Collection[str],
    now: datetime,
    budget: int = HEADLINE_BUDGET,
) -> HeadlineSelection:
    """What an agent reads of a window's headlines, newest first, and a count of the rest."""
    if not any(headline.outlets for headline in headlines):
        return HeadlineSelection(tuple(_brief(h, now) for h in _as_cut_by_1_0_0(headlines)), None)
    ranked = rank_headlines(headlines, instruments, held, budget)
    shown = tuple(_brief(each.headline, now, each.outlets) for each in ranked if each.kept)
    return HeadlineSelection(shown, _count_cut(ranked))


def _brief(headline: Headline, now: datetime, outlets: int | None = None) -> BriefHeadline:
    hours = int((now - headline.known_at).total_seconds() // 3600)
    return BriefHeadline(hours, headline.source, headline.symbols, headline.text, outlets)


def _count_cut(ranked: Iterable[RankedHeadline]) -> tuple[CutHeadlines, ...] | None:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for each in (each for each in ranked if not each.kept):
        minor = each.kind in (HeadlineKind.COMMENTARY, HeadlineKind.PRICE_MOVE)
        reason = "commentary" if minor else "same_topic" if each.topic_kept else "other"
        for symbol in each.headline.symbols or ("",):
            counts[symbol][reason] += 1
    return tuple(CutHeadlines(symbol, **counts[symbol]) for symbol in sorted(counts)) or None


def _as_cut_by_1_0_0(headlines: Iterable[Headline]) -> list[Headline]:
    """The newest eight for a symbol and forty with none, so that its records play back exactly."""
    taken: Counter[str] = Counter()
    chosen = []
    for headline in headlines:
        tags, most = (headline.symbols, 8) if headline.symbols else (("",), 40)
        if any(taken[tag] < most for tag in tags):
            taken.update(tags)
            chosen.append(headline)
    return chosen[:120]


def news_brief(inputs: DeskInputs) -> NewsBrief:
    evidence, held = inputs.evidence, {p.symbol for p in inputs.portfolio.positions}
    shown, cut = select_headlines(evidence.headlines, evidence.instruments, held, evidence.as_of)
    symbols = sorted({symbol for headline in shown for symbol in headline.symbols})
    companies = tuple(NamedSymbol(s, evidence.instruments[s].name) for s in symbols)
    return NewsBrief(evidence.day, inputs.narrative, inputs.memory.news, companies, shown, cut)


def symbol_headlines(evidence: Evidence, symbol: str) -> HeadlineSelection:
    own = [replace(h, symbols=(symbol,)) for h in evidence.headlines if symbol in h.symbols]
    return select_headlines(own, evidence.instruments, (), evidence.as_of, _ONE_SYMBOL_BUDGET)


def symbol_news_brief(inputs: DeskInputs, symbol: str) -> NewsBrief:
    """For the desks that work name by name."""
    evidence = inputs.evidence
    return NewsBrief(
        evidence.day,
        "",
        tuple(change for change in inputs.memory.news if change.symbol == symbol),
        (NamedSymbol(symbol, evidence.instruments[symbol].name),),
        *symbol_headlines(evidence, symbol),
    )


def _count_words(brief: NewsBrief) -> NewsReport:
    """A symbol's score is the mean tone of its headlines, shrunk toward zero when they are few.

    A score of a half or more either way is a change of state that lasts a week.
    """
    by_symbol: dict[str, list[tuple[int, str]]] = defaultdict(list)
    tones = Counter[int]()
    for headline in brief.headlines:
        mood = tone(headline.text)
        tones[mood] += 1
        for symbol in headline.symbols:
            by_symbol[symbol].append((mood, headline.text))
    items = []
    for symbol, scored in sorted(by_symbol.items()):
        score = news_score([mood for mood, _ in scored])
        example = max(scored, key=lambda entry: entry[0] * score)[1]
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
