"""The Meta Reflector, who reads a digest and proposes learnings. It can change nothing."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from steward.agents.adjustments import ADJUSTMENTS, LearningAdjustment
from steward.agents.brief_text import LONG_TEXT, optional
from steward.agents.conditions import PHRASES
from steward.agents.learning import (
    MIN_SAMPLES,
    MOST_CONDITION_SHARE,
    Citation,
    DigestFigure,
    Learning,
    Measure,
    figure_id,
    less_of,
)
from steward.agents.prompts import Editable
from steward.agents.role import Report, Role, Tier
from steward.agents.typed_learning import TypedLearning, typed_learnings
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
    may_repeat: bool = False


@dataclass(frozen=True, slots=True)
class OfferedAdjustment:
    agent: Editable
    then: LearningAdjustment
    meaning: str
    cautious: bool
    needs: str


@dataclass(frozen=True, slots=True)
class ReflectorBrief:
    cycle: str
    min_samples: int
    figures: tuple[DigestFigure, ...]
    earlier: tuple[PastProposal, ...]
    agents: tuple[Learner, ...]
    measures: dict[str, str]
    adjustments: tuple[OfferedAdjustment, ...] = ()
    rules_apply_learnings: bool | None = optional()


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
        expected_effect=less_of(measure),
    )
    summary = f"The weakest figure is {weakest.id}: {weakest.value:.1%} of {weakest.samples}."
    return Reflection(summary=summary, learnings=[learning])


# What the rule asks of each agent where outcomes were poor. Evening's changes no trade.
_CAUTIONS = (
    LearningAdjustment.HALF_WEIGHT,
    LearningAdjustment.RATE_LOWER,
    LearningAdjustment.SCORE_LOW,
    LearningAdjustment.NEUTRAL_NOT_BULLISH,
    LearningAdjustment.LESS_EXPOSURE,
)
# In standard errors: for the quarter's first proposal, its second and its third.
_LEAST_SHORTFALLS = (1, 2, 2)


def _caution_on_worst_conditions(brief: ReflectorBrief) -> Reflection:
    """Caution where outcomes fell furthest short, if the book's own holdings fell short there too.

    It takes one condition for each field, and none that repeats an earlier learning.
    """
    standing = [e for a in brief.agents for e in typed_learnings(a.agent, a.learnings)]
    earlier = [each for each in brief.earlier if not each.may_repeat]
    for each in earlier:
        if each.standing not in (Standing.WITHHELD, Standing.REFUSED):
            standing += typed_learnings(each.agent, [each.text])
    tried, chosen = {each.text for each in earlier}, dict[str, Learning]()
    for t, typed, figure in sorted(_cautions(brief), key=lambda found: found[0]):
        if len(chosen) == len(_LEAST_SHORTFALLS) or -t < _LEAST_SHORTFALLS[len(chosen)]:
            break
        clashes = any(typed.repeats(other) or typed.contradicts(other) for other in standing)
        if not (clashes or typed.text in tried or typed.when[0].field in chosen):
            cited = Citation(id=figure.id, value=figure.value)
            chosen[typed.when[0].field] = Learning.model_validate(
                {"agent": typed.agent, "text": typed.text, "evidence": [cited]}
            )
    found = (f"{c.id} ({c.value:+.2%})" for each in chosen.values() for c in each.evidence)
    summary = f"Outcomes fell furthest short at {', '.join(found)}."
    return Reflection(
        summary=summary if chosen else "No new condition had outcomes worse than its noise.",
        learnings=list(chosen.values()),
    )


def _cautions(brief: ReflectorBrief) -> Iterator[tuple[float, TypedLearning, DigestFigure]]:
    """Each cautious learning of one condition whose figure can be cited, with that figure's t."""
    figures = {f.id: f for f in brief.figures if not f.too_thin and f.share <= MOST_CONDITION_SHARE}
    for then in _CAUTIONS:
        agent = ADJUSTMENTS[then].agent
        for condition in PHRASES[agent]:
            figure = figures.get(figure_id(agent, condition))
            if not figure or not (sample := figure.sample) or sample.t is None:
                continue
            # A shortfall in names that the desk already avoids leaves caution nothing to change.
            if sample.held is None or (sample.held_value or 0) < 0:
                yield sample.t, TypedLearning.of(agent, [condition], then), figure


def _propose(brief: ReflectorBrief) -> Reflection:
    typed = brief.rules_apply_learnings
    return _caution_on_worst_conditions(brief) if typed else _advise_on_lowest_hit_rate(brief)


def _skip_reason(brief: ReflectorBrief) -> str | None:
    if any(figure.samples >= brief.min_samples for figure in brief.figures):
        return None
    return f"no figure has the {brief.min_samples} samples that a learning needs"


META_REFLECTOR = Role(
    "meta_reflector",
    ReflectorBrief,
    Reflection,
    _propose,
    Tier.LARGE,
    skip_reason=_skip_reason,
)
