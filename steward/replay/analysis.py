"""One desk's verdict on one symbol, reached apart from the trading record."""

from dataclasses import dataclass, field, replace
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

from steward.agents.case import Case, EarningsNote
from steward.agents.council import Council
from steward.agents.desks.desk import Desk
from steward.agents.desks.finding import Conclusion, Finding, Scale, Turn
from steward.agents.desks.settings import DeskSettings
from steward.agents.mind import Answer, Mind, Question
from steward.agents.role import R
from steward.agents.roles.earnings import EARNINGS, EarningsBrief
from steward.agents.roles.panel_trader import Contradiction
from steward.agents.roles.quartet import Thesis
from steward.agents.votes import Agreement, Silence, Vote
from steward.memory.journal import document
from steward.memory.records import MindKind, Outcome, Stance
from steward.store import ANALYSES, AnalysisName, ResultStore, analysis_names


@dataclass(frozen=True, slots=True)
class Commission:
    """All that an analysis depends on. Equal commissions share one stored result."""

    symbol: str
    desk: str
    settings: DeskSettings
    case: Case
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
        midnight = datetime.combine(self.case.evidence.day, datetime.min.time())
        timeless = replace(self.case, evidence=replace(self.case.evidence, as_of=midnight))
        return document(replace(self, case=timeless)).hash[:20]


@dataclass(frozen=True, slots=True)
class Call:
    role: str
    subject: str
    outcome: Outcome
    cause: str
    brief_hash: str
    report: dict[str, Any] | None
    dropped: tuple[str, ...] = ()
    cost: Decimal = Decimal(0)


@dataclass(frozen=True, slots=True)
class Voice:
    role: str
    stance: Stance | Silence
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
    """Prices run through the close before it."""
    verdict: Conclusion
    reason: str
    confidence: float | None
    weight: float
    invalidation: str
    agreement: Agreement
    disagreement: float | None
    """The standard deviation of the opinions' scores."""
    scale: Scale
    opinions: tuple[Voice, ...]
    contradictions: tuple[Contradiction, ...]
    unresolved: bool
    figures: dict[str, float]
    dialogue: tuple[Turn, ...]
    cases: dict[str, Thesis]
    mind: MindKind
    models: dict[str, str]
    repeat: int
    key: str
    made_at: datetime
    cost: Decimal
    calls: tuple[Call, ...]
    caveats: tuple[str, ...] = ()
    cached: bool = False

    @property
    def failures(self) -> list[Call]:
        return [call for call in self.calls if call.outcome is Outcome.FAILED]


def run_analysis(
    commission: Commission, desk: Desk, mind: Mind, now: datetime, earlier: Analysis | None = None
) -> Analysis:
    """Answers that an `earlier` attempt did get are not asked for again."""
    symbol, case = commission.symbol, commission.case
    notebook = _Notebook({(c.role, c.subject): c for c in earlier.calls} if earlier else {})
    council = Council(mind, notebook)
    if (filing := commission.filing) and (report := council.ask(EARNINGS, filing, symbol)):
        notes = (EarningsNote(symbol, filing.filed, o.score, o.note) for o in report.opinions())
        case = replace(case, evidence=replace(case.evidence, earnings=tuple(notes)))
    finding = desk.examine(case, council, commission.settings, symbol)
    return _analysis(commission, finding, desk.scale, notebook.calls(), now)


def store(analysis: Analysis, home: Path) -> None:
    name = AnalysisName(analysis.made_at, analysis.key, analysis.symbol)
    _store(home).save(str(name), analysis)


def stored(
    home: Path, symbol: str | None = None, key: str | None = None, most: int = 200
) -> list[Analysis]:
    """The newest first. One that is damaged is left out, and made again when asked for."""
    names = analysis_names(home / "research")
    matching = [str(n) for n in names if symbol in (None, n.symbol) and key in (None, n.key)]
    return _store(home).load_readable(matching[:most])


def _store(home: Path) -> ResultStore[Analysis]:
    return ResultStore(home / "research" / ANALYSES, Analysis)


@dataclass(frozen=True, slots=True)
class _Notebook:
    """The council's minutes, kept in memory. Each thread writes under a key of its own."""

    entries: dict[tuple[str, str], Call] = field(default_factory=dict)

    def recall(self, question: Question[Any, R]) -> R | None:
        call = self.entries.get((question.role.name, question.subject))
        if call is None or call.report is None or call.brief_hash != document(question.brief).hash:
            return None
        return question.role.report_type.model_validate(call.report)

    def record(self, question: Question[Any, R], answer: Answer[R], mind: MindKind) -> None:
        self.entries[question.role.name, question.subject] = Call(
            question.role.name,
            question.subject,
            answer.outcome,
            answer.cause,
            document(question.brief).hash,
            answer.report.model_dump(mode="json") if answer.report else None,
            answer.dropped,
            answer.transcript.exchange.cost if answer.transcript else Decimal(0),
        )

    def calls(self) -> tuple[Call, ...]:
        return tuple(call for _, call in sorted(self.entries.items()))


def _analysis(
    commission: Commission, finding: Finding, scale: Scale, calls: tuple[Call, ...], now: datetime
) -> Analysis:
    evidence = commission.case.evidence
    causes = {call.role: call.cause for call in calls if call.outcome is Outcome.FAILED}

    def voice(vote: Vote) -> Voice:
        if vote.role in causes:
            return Voice(vote.role, Silence.FAILED, None, None, causes[vote.role])
        score = None if vote.signal is None else scale.score(vote.signal)
        return Voice(vote.role, vote.stance, score, vote.confidence, vote.reason)

    return Analysis(
        symbol=finding.symbol,
        name=evidence.instruments[finding.symbol].name,
        desk=commission.desk,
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
        mind=commission.mind,
        models=commission.models,
        repeat=commission.repeat,
        key=commission.key,
        made_at=now,
        cost=sum((call.cost for call in calls), Decimal(0)),
        calls=calls,
    )
