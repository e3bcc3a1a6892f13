"""The Meta Reflector, who reads a digest and proposes learnings. It can change nothing."""

from dataclasses import dataclass, field

from steward.agents.brief_text import LONG_TEXT
from steward.agents.learning import (
    MIN_SAMPLES,
    Citation,
    DigestFigure,
    Direction,
    Effect,
    Learning,
    Measure,
)
from steward.agents.prompts import Editable
from steward.agents.role import Report, Role, Tier
from steward.journal.learnings import Standing


@dataclass(frozen=True, slots=True)
class Learner:
    """An agent that may learn."""

    agent: Editable
    prompt: str = field(metadata=LONG_TEXT)
    learnings: tuple[str, ...]
    receives: str = field(metadata=LONG_TEXT)
    measures: tuple[Measure, ...]


@dataclass(frozen=True, slots=True)
class PastProposal:
    """An earlier proposal, and what became of it."""

    id: str
    agent: str
    text: str
    standing: Standing
    reason: str


@dataclass(frozen=True, slots=True)
class ReflectorBrief:
    cycle: str
    min_samples: int
    figures: tuple[DigestFigure, ...]
    earlier: tuple[PastProposal, ...]
    agents: tuple[Learner, ...]
    measures: dict[str, str]


class Reflection(Report):
    summary: str
    learnings: list[Learning]

    def summarize(self) -> str:
        return self.summary


# For a hit rate: whose error it is, what to tell them, and what that should lower.
_REMEDIES = {
    "buys.hit_rate": (
        Editable.PORTFOLIO_MANAGER,
        "Open a new name only when a second analyst supports the technical rating.",
        Measure.NEW_EXPOSURE,
    ),
    "exits.manager.hit_rate": (
        Editable.PORTFOLIO_MANAGER,
        "Before selling on one weaker rating, check whether the stated invalidation has occurred.",
        Measure.SELL_SHARE,
    ),
    "calls.technical.bullish.hit_rate": (
        Editable.TECHNICAL,
        "Rate a stock that is stretched far above its 50-day average a hold rather than a buy.",
        Measure.BULLISH_SHARE,
    ),
    "calls.technical.bearish.hit_rate": (
        Editable.TECHNICAL,
        "Treat a pullback within a rising long-term trend as neutral, not as bearish.",
        Measure.BEARISH_SHARE,
    ),
    "calls.news.bullish.hit_rate": (
        Editable.NEWS,
        "Count good news as bullish only when it changes what the company is likely to earn.",
        Measure.BULLISH_SHARE,
    ),
    "calls.evening.bullish.hit_rate": (
        Editable.EVENING,
        "Give a neutral outlook when the only evidence is the direction of the past month.",
        Measure.BULLISH_OUTLOOK,
    ),
}


def _advise_on_lowest_hit_rate(brief: ReflectorBrief) -> Reflection:
    """Stock advice for the lowest hit rate that has enough samples and has not had it yet."""
    tried = {each.text for each in brief.earlier}
    tried |= {text for learner in brief.agents for text in learner.learnings}
    known = [f for f in brief.figures if f.id in _REMEDIES and f.samples >= MIN_SAMPLES]
    if not (untried := [f for f in known if _REMEDIES[f.id][1] not in tried]):
        return Reflection(summary="No figure calls for advice not yet given.", learnings=[])
    weakest = min(untried, key=lambda figure: figure.value)
    agent, text, measure = _REMEDIES[weakest.id]
    learning = Learning(
        agent=agent,
        text=text,
        evidence=(Citation(id=weakest.id, value=weakest.value),),
        expected_effect=Effect(measure=measure, direction=Direction.DOWN),
    )
    summary = f"The weakest figure is {weakest.id}: {weakest.value:.1%} of {weakest.samples}."
    return Reflection(summary=summary, learnings=[learning])


def _skip_reason(brief: ReflectorBrief) -> str | None:
    if any(figure.samples >= brief.min_samples for figure in brief.figures):
        return None
    return f"no figure has the {brief.min_samples} samples that a learning needs"


META_REFLECTOR = Role(
    "meta_reflector",
    ReflectorBrief,
    Reflection,
    _advise_on_lowest_hit_rate,
    Tier.LARGE,
    skip_reason=_skip_reason,
)
