"""What a desk is, what it concludes about one symbol, and how such verdicts trade a whole book."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from steward.agents.desks.settings import DeskSettings
from steward.agents.inputs import DeskInputs
from steward.agents.role import Role
from steward.agents.roles.panel_trader import Contradiction
from steward.agents.roles.quartet import Thesis
from steward.agents.runner import AgentRunner
from steward.agents.votes import Agreement, Vote, side_of, signal_of, signals, spread
from steward.core.intents import Target, Trigger
from steward.journal.records import MARKET, Opinion, Stance

_TRIGGERS = {"news": Trigger.BAD_NEWS, "macro": Trigger.RISK_OFF}


class Conclusion(StrEnum):
    BUY = "buy"
    SELL = "sell"
    HOLD = "hold"
    NO_TRADE = "no_trade"
    """The debate was too contested."""
    NO_PICK = "no_pick"
    """The quartet split, and code does not choose for it."""
    FAILED = "failed"


@dataclass(frozen=True, slots=True)
class ScoreRange:
    """The range in which a desk states its scores."""

    low: float
    high: float

    def score(self, signal: float) -> float:
        return round(self.low + (signal + 1) / 2 * (self.high - self.low), 4)

    def disagreement(self, votes: Sequence[Vote]) -> float | None:
        """The standard deviation of the scores. None with fewer than two."""
        scores = [self.score(signal) for signal in signals(votes).values()]
        return round(spread(scores), 2) if len(scores) > 1 else None


@dataclass(frozen=True, slots=True)
class Remarks:
    """Something said after the analysts, verbatim."""

    speaker: str
    text: str


@dataclass(frozen=True, slots=True)
class DeskVerdict:
    symbol: str
    votes: tuple[Vote, ...]
    agreement: Agreement
    verdict: Conclusion
    reason: str
    confidence: float | None = None
    weight: float = 0.0
    """Wanted in the symbol, if the verdict is to buy."""
    invalidation: str = ""
    unresolved: bool = False
    """A major contradiction stands."""
    contradictions: tuple[Contradiction, ...] = ()
    figures: dict[str, float] = field(default_factory=dict)
    """The desk's own arithmetic."""
    dialogue: tuple[Remarks, ...] = ()
    cases: dict[str, Thesis] = field(default_factory=dict)


def verdict_in_book(
    symbol: str,
    votes: Sequence[Vote],
    agreement: Agreement,
    targets: Sequence[Target] | None,
    summary: str,
) -> DeskVerdict:
    """One symbol's part of a decision about the whole book. `targets` is None after a failure."""
    target = next((each for each in targets or () if each.symbol == symbol), None)
    if target is None:
        verdict = Conclusion.FAILED if targets is None else Conclusion.HOLD
        return DeskVerdict(symbol, tuple(votes), agreement, verdict, summary)
    return DeskVerdict(
        symbol,
        tuple(votes),
        agreement,
        Conclusion.BUY if target.weight else Conclusion.SELL,
        target.thesis,
        target.confidence,
        target.weight,
        target.invalidation,
    )


@dataclass(frozen=True, slots=True)
class DeskContext:
    """What a desk works with on one morning."""

    inputs: DeskInputs
    runner: AgentRunner
    settings: DeskSettings

    @property
    def full_position(self) -> float:
        return min(self.settings.position_weight, self.inputs.portfolio.mandate.max_name_weight)


@dataclass(frozen=True, slots=True)
class Desk:
    name: str
    roles: tuple[Role[Any, Any], ...]
    targets: Callable[[DeskContext], list[Target] | None]
    """The morning's targets, most wanted first. None where the deciding role failed."""
    examine: Callable[[DeskContext, str], DeskVerdict]
    """Its conclusion about one symbol of the shortlist."""
    calls: Callable[[DeskSettings, int], dict[str, int]]
    """The most questions that a morning puts to each role, given the number of holdings."""
    analysts: tuple[str, ...]
    """The roles whose opinions are its signals."""
    scale: ScoreRange = ScoreRange(-1, 1)
    reads_earnings: bool = True
    """Whether the earnings analyst's notes on filings bear on its decision."""
    reads_excerpts: bool = False
    """Whether its roles are shown passages of each company's latest filing."""

    def propose(
        self, inputs: DeskInputs, runner: AgentRunner, settings: DeskSettings
    ) -> list[Target] | None:
        return self.targets(DeskContext(inputs, runner, settings))

    def signals(self, opinions: Iterable[tuple[str, Opinion]]) -> dict[str, dict[str, float]]:
        """Each analyst's signal by symbol, from one morning's (role, opinion) pairs.

        The disagreement about a symbol is `votes.spread` of its signals.
        """
        found: dict[str, dict[str, float]] = defaultdict(dict)
        for role, opinion in opinions:
            if role in self.analysts:
                found[opinion.symbol][role] = signal_of(opinion)
        market = found.pop(MARKET, {})
        return {symbol: own | market for symbol, own in found.items()}


def propose_each(
    context: DeskContext, examine: Callable[[str], DeskVerdict]
) -> list[Target] | None:
    """Sales, then purchases by confidence.

    A symbol whose examination failed is left alone. If that leaves nothing to do, the morning has
    failed: the desk cannot be said to have chosen to hold.
    """
    findings = context.runner.each(examine, _symbols_to_examine(context.inputs, context.settings))
    wanted = list(filter(None, (_target(finding, context.inputs) for finding in findings)))
    if not wanted and any(finding.verdict is Conclusion.FAILED for finding in findings):
        return None
    return sorted(wanted, key=lambda target: (target.weight > 0, -(target.confidence or 0)))


def _symbols_to_examine(inputs: DeskInputs, settings: DeskSettings) -> list[str]:
    """The holdings and the best of the screen. Leveraged and inverse funds are not bought."""
    evidence = inputs.evidence
    held = [symbol for symbol in evidence.shortlist if inputs.portfolio.position(symbol)]
    new = [s for s in evidence.shortlist if s not in held and evidence.instruments[s].leverage == 1]
    return held + new[: settings.candidates]


def _target(finding: DeskVerdict, inputs: DeskInputs) -> Target | None:
    symbol, held = finding.symbol, inputs.portfolio.position(finding.symbol)
    if finding.verdict is Conclusion.SELL and held:
        trigger = _trigger(finding, inputs)
        return Target(symbol, 0, None, finding.reason, "", trigger, finding.confidence)
    # A holding is added to only below half of what is wanted, so that drift causes no trades.
    if finding.verdict is Conclusion.BUY and finding.weight > 2 * (held.weight if held else 0):
        return Target(
            symbol,
            round(finding.weight, 4),
            thesis=finding.reason,
            invalidation=finding.invalidation,
            confidence=finding.confidence,
            contradiction=finding.unresolved,
        )
    return None


def _trigger(finding: DeskVerdict, inputs: DeskInputs) -> Trigger:
    """What the core can confirm: the most bearish vote, else a broken trend."""
    against = {r: s for r, s in signals(finding.votes).items() if side_of(s) is Stance.BEARISH}
    if against:
        return _TRIGGERS.get(min(against, key=against.__getitem__), Trigger.DOWNGRADE)
    below = (inputs.evidence.charts[finding.symbol].vs_sma50 or 0) < 0
    return Trigger.BELOW_TREND if below else Trigger.NONE
