"""One desk's verdict on one symbol, reached apart from the trading record."""

from dataclasses import dataclass, field, replace
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

from steward.agents.desks.catalogue import ROLES
from steward.agents.desks.desk import (
    Conclusion,
    Desk,
    DeskContext,
    DeskVerdict,
    Remarks,
    ScoreRange,
)
from steward.agents.desks.settings import DeskSettings
from steward.agents.inputs import DeskInputs, EarningsNote
from steward.agents.mind import AgentRequest, AgentResult, Mind
from steward.agents.role import R
from steward.agents.roles.earnings import EARNINGS, EarningsBrief
from steward.agents.roles.panel_trader import Contradiction
from steward.agents.roles.quartet import Thesis
from steward.agents.runner import AgentRunner, UserMinds
from steward.agents.today import symbol_today
from steward.agents.votes import Agreement, NoVote, Vote
from steward.journal.database import document
from steward.journal.records import MindKind, Outcome, Stance
from steward.store import ANALYSES, AnalysisName, ResultStore, analysis_names

GENERATED = "The prices and documents are generated."
"""The caveat on an analysis of a generated market."""


@dataclass(frozen=True, slots=True)
class AnalysisSpec:
    """All that an analysis depends on. Equal specs share one stored result."""

    symbol: str
    desk: str
    settings: DeskSettings
    case: DeskInputs
    filing: EarningsBrief | None
    """A recent one, for the earnings analyst to read first."""
    mind: MindKind
    models: dict[str, str]
    """By role. Empty for rules."""
    version: str
    """Of the program, the prompts and the models' settings."""
    repeat: int

    @property
    def key(self) -> str:
        # The minute of asking is no evidence; what had become known by then is.
        evidence = self.case.evidence
        midnight = datetime.combine(evidence.day, datetime.min.time())
        # Nor is every tick of the quote: only its gap counts, in whole ATRs.
        today = symbol_today(evidence, self.symbol)
        gaps = {self.symbol: int(today.gap_atr)} if today and today.gap_atr is not None else {}
        timeless = replace(self.case, evidence=replace(evidence, as_of=midnight, prices={**gaps}))
        return document(replace(self, case=timeless)).hash[:20]


@dataclass(frozen=True, slots=True)
class AnalysisCall:
    role: str
    subject: str
    outcome: Outcome
    cause: str
    brief_hash: str
    report: dict[str, Any] | None
    dropped: tuple[str, ...] = ()
    cost: Decimal = Decimal(0)


@dataclass(frozen=True, slots=True)
class AnalystOpinion:
    role: str
    stance: Stance | NoVote
    score: float | None
    """On the desk's scale."""
    confidence: float | None
    reason: str


@dataclass(frozen=True, slots=True)
class Analysis:
    symbol: str
    name: str
    desk: str
    date: date
    """Charts run through the close before it."""
    verdict: Conclusion
    reason: str
    confidence: float | None
    weight: float
    invalidation: str
    agreement: Agreement
    disagreement: float | None
    """The standard deviation of the opinions' scores."""
    scale: ScoreRange
    opinions: tuple[AnalystOpinion, ...]
    contradictions: tuple[Contradiction, ...]
    unresolved: bool
    figures: dict[str, float]
    dialogue: tuple[Remarks, ...]
    cases: dict[str, Thesis]
    mind: MindKind
    models: dict[str, str]
    repeat: int
    key: str
    made_at: datetime
    cost: Decimal
    calls: tuple[AnalysisCall, ...]
    caveats: tuple[str, ...] = ()
    cached: bool = False
    price_now: float | None = None
    """The quote that the agents saw, if there was one."""
    gap: float | None = None
    """From the previous close to `price_now`."""

    @property
    def failures(self) -> list[AnalysisCall]:
        return [call for call in self.calls if call.outcome is Outcome.FAILED]


def run_analysis(
    spec: AnalysisSpec,
    desk: Desk,
    mind: Mind,
    now: datetime,
    earlier: Analysis | None = None,
    user_minds: UserMinds | None = None,
) -> Analysis:
    """Runs the desk on one symbol, reusing the answers that an `earlier` attempt got."""
    symbol, inputs = spec.symbol, spec.case
    # The user's code is always run again, since it or what it reads may have changed.
    ours = (c for c in earlier.calls if c.role in ROLES) if earlier else ()
    call_log = _MemoryCallLog({(c.role, c.subject): c for c in ours})
    runner = AgentRunner(mind, call_log, user_minds)
    if (filing := spec.filing) and (report := runner.ask(EARNINGS, filing, symbol)):
        notes = (EarningsNote(symbol, filing.filed, o.score, o.note) for o in report.opinions())
        inputs = replace(inputs, evidence=replace(inputs.evidence, earnings=tuple(notes)))
    finding = desk.examine(DeskContext(inputs, runner, spec.settings), symbol)
    return _analysis(spec, finding, desk.scale, call_log.calls(), now)


def store(analysis: Analysis, home: Path) -> None:
    name = AnalysisName(analysis.made_at, analysis.key, analysis.symbol)
    _store(home).save(str(name), analysis)


def stored(
    home: Path, symbol: str | None = None, key: str | None = None, most: int = 200
) -> list[Analysis]:
    """Lists stored analyses, newest first. A damaged one is left out, and rerun on request."""
    names = analysis_names(home / "research")
    matching = [str(n) for n in names if symbol in (None, n.symbol) and key in (None, n.key)]
    return _store(home).load_readable(matching[:most])


def _store(home: Path) -> ResultStore[Analysis]:
    return ResultStore(home / "research" / ANALYSES, Analysis)


@dataclass(frozen=True, slots=True)
class _MemoryCallLog:
    """A call log kept in memory. Each thread writes under a key of its own."""

    entries: dict[tuple[str, str], AnalysisCall] = field(default_factory=dict)

    def recall(self, question: AgentRequest[Any, R]) -> R | None:
        call = self.entries.get((question.role.name, question.subject))
        if call is None or call.report is None or call.brief_hash != document(question.brief).hash:
            return None
        return question.role.report_type.model_validate(call.report)

    def record(
        self, question: AgentRequest[Any, R], answer: AgentResult[R], mind: MindKind
    ) -> None:
        self.entries[question.role.name, question.subject] = AnalysisCall(
            question.role.name,
            question.subject,
            answer.outcome,
            answer.cause,
            document(question.brief).hash,
            answer.report.model_dump(mode="json") if answer.report else None,
            answer.dropped,
            answer.transcript.exchange.cost if answer.transcript else Decimal(0),
        )

    def calls(self) -> tuple[AnalysisCall, ...]:
        return tuple(call for _, call in sorted(self.entries.items()))


def _analysis(
    spec: AnalysisSpec,
    finding: DeskVerdict,
    scale: ScoreRange,
    calls: tuple[AnalysisCall, ...],
    now: datetime,
) -> Analysis:
    evidence = spec.case.evidence
    causes = {call.role: call.cause for call in calls if call.outcome is Outcome.FAILED}

    def voice(vote: Vote) -> AnalystOpinion:
        if vote.role in causes:
            return AnalystOpinion(vote.role, NoVote.FAILED, None, None, causes[vote.role])
        score = None if vote.signal is None else scale.score(vote.signal)
        return AnalystOpinion(vote.role, vote.stance, score, vote.confidence, vote.reason)

    return Analysis(
        symbol=finding.symbol,
        name=evidence.instruments[finding.symbol].name,
        desk=spec.desk,
        date=evidence.day,
        verdict=finding.verdict,
        reason=finding.reason,
        confidence=finding.confidence,
        weight=round(finding.weight, 4),
        invalidation=finding.invalidation,
        agreement=finding.agreement,
        disagreement=scale.disagreement(finding.votes),
        scale=scale,
        opinions=tuple(map(voice, finding.votes)),
        contradictions=finding.contradictions,
        unresolved=finding.unresolved,
        figures=finding.figures,
        dialogue=finding.dialogue,
        cases=finding.cases,
        mind=spec.mind,
        models=spec.models,
        repeat=spec.repeat,
        key=spec.key,
        made_at=now,
        cost=sum((call.cost for call in calls), Decimal(0)),
        calls=calls,
        price_now=evidence.price_now(finding.symbol),
        gap=evidence.gap(finding.symbol),
    )
