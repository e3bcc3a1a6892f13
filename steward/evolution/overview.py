"""Proposed learnings with their evidence, checks, verdicts and commits. Nothing here writes."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path

from steward.agents.adjustments import LearningAdjustment
from steward.agents.conditions import Condition
from steward.agents.learning import DigestFigure, Effect
from steward.committed_prompts import load_prompts
from steward.errors import InputError
from steward.evolution.gate import INVARIANTS
from steward.evolution.history import Commit, PromotedLearning
from steward.evolution.life import LearningLife, learning_life
from steward.evolution.proposals import ProposalHistory, corrections, find, read_proposals
from steward.evolution.registry import figures_of
from steward.evolution.repository import Repository
from steward.evolution.watching import lapses_on
from steward.home_paths import HomePaths
from steward.journal.database import Journal
from steward.journal.learnings import HoldoutSplit, Judgement, Standing
from steward.journal.provenance import read_provenance
from steward.journal.records import MindKind, Outcome
from steward.journal.tables import ReflectionRow
from steward.market.clock import WallClock


@dataclass(frozen=True, slots=True)
class CitedFigure:
    id: str
    value: float
    """As the proposal gives it."""
    figure: DigestFigure | None
    """The digest's own. None where it has no such figure."""


@dataclass(frozen=True, slots=True)
class InvariantCheck:
    invariant: str
    passed: bool
    why: str = ""


@dataclass(frozen=True, slots=True)
class StandingChange:
    date: date
    at: datetime
    standing: Standing
    reason: str


@dataclass(frozen=True, slots=True)
class ProposalReport:
    """`agent`, `text` and the reasons are a model's words: show them as text."""

    key: str
    """Such as 2026Q3-2. Unlike `id`, it is unique."""
    id: str
    cycle: str
    lapses: date | None
    """When it is reverted, unless outcomes confirm it first."""
    date: date
    agent: str
    when: tuple[Condition, ...]
    then: LearningAdjustment | None
    """Like `when`, empty for free text."""
    text: str
    standing: Standing
    reason: str
    content_hash: str | None
    """What an approval must name. Like `expected_effect`, None where it failed the schema."""
    expected_effect: Effect | None
    evidence: tuple[CitedFigure, ...]
    checks: tuple[InvariantCheck, ...]
    """The twelve, as last run. Empty for a learning known from git alone."""
    verdicts: tuple[Judgement, ...]
    outdated: bool
    """It is not in force, and the prompts have changed since its last verdict."""
    history: tuple[StandingChange, ...]
    commit: Commit | None
    revert: Commit | None
    diff: str
    """Its commit's, or else the line that it would add."""
    confirmed: bool
    """Outcomes have shown a gain. Otherwise one in force is provisional."""

    def revertible_id(self) -> str:
        """A refused proposal may share its id with a learning in force, and must not revert it.

        Nor must one that lapsed, so it is named by its commit.
        """
        if self.commit is None:
            raise InputError(
                f"{self.key} is not in the prompt repository, so there is nothing to revert. "
                "See `steward learnings list`."
            )
        return self.commit.sha


@dataclass(frozen=True, slots=True)
class CycleOutline:
    cycle: str
    date: date
    mind: MindKind
    outcome: Outcome
    summary: str


@dataclass(frozen=True, slots=True)
class Cycle(CycleOutline):
    """One question to the Meta Reflector. A quarter has several only if calls failed."""

    split: HoldoutSplit | None
    figures: tuple[DigestFigure, ...]


@dataclass(frozen=True, slots=True)
class Learnings:
    evidence: str
    """What kind of evidence the verdicts are."""
    cycles: tuple[Cycle, ...]
    proposals: tuple[ProposalReport, ...]
    """Like `cycles`, oldest first."""
    life: LearningLife | None = None
    """Where one proposal was asked for."""


def learnings(journal: Journal, prompts: Path, name: str | None = None) -> Learnings:
    """Reports all proposals, or only the one with that key, id or commit and its cycle.

    `prompts` is the home's repository, which has the last word on what is in force.
    """
    repository = Repository(prompts, WallClock())
    history = repository.history()
    histories, reflections = current_proposals(journal, history), journal.rows(ReflectionRow)
    if name is not None:
        histories = [find(histories, name)]
        reflections = [row for row in reflections if row.cycle == histories[0].cycle]
    cycles = tuple(_cycle(journal, row) for row in reflections)
    digests = {each.cycle: each.figures for each in cycles if each.outcome is Outcome.REPORTED}
    present = load_prompts(prompts).fingerprint
    proposals = tuple(
        _proposal(each, digests.get(each.cycle, ()), each.promotion(history), repository, present)
        for each in histories
    )
    provenance = read_provenance(journal)
    evidence = f"replayed, from a {provenance.label}" if provenance else "replayed"
    home = HomePaths(journal.path.parent)
    life = None if name is None else learning_life(journal, home, histories[0])
    return Learnings(evidence, cycles, proposals, life)


def current_proposals(
    journal: Journal, history: Sequence[PromotedLearning]
) -> list[ProposalHistory]:
    """The journal's proposals, corrected for commits and reverts made directly in git."""
    journaled, now = read_proposals(journal), WallClock().now()
    merged = (*journaled, *corrections(journaled, history, now.date(), now))
    return list({proposal.key: proposal for proposal in merged}.values())


def _cycle(journal: Journal, row: ReflectionRow) -> Cycle:
    figures = figures_of(journal, row)
    return Cycle(row.cycle, row.day, row.mind, row.outcome, row.summary, row.split, figures)


def _proposal(
    proposal: ProposalHistory,
    figures: Sequence[DigestFigure],
    entry: PromotedLearning | None,
    repository: Repository,
    present: str,
) -> ProposalReport:
    row, learning, digest = proposal.proposal, proposal.learning, {f.id: f for f in figures}
    latest = proposal.judgement
    cited = learning.evidence if learning else ()
    return ProposalReport(
        key=row.key,
        id=proposal.id,
        cycle=row.cycle,
        date=row.day,
        agent=row.agent,
        when=typed.when if (typed := proposal.typed) else (),
        then=typed.then if typed else None,
        text=row.text,
        standing=proposal.standing,
        reason=proposal.rows[-1].reason,
        content_hash=learning.content_hash if learning else None,
        expected_effect=learning.expected_effect if learning else None,
        evidence=tuple(CitedFigure(each.id, each.value, digest.get(each.id)) for each in cited),
        checks=_checks(proposal),
        verdicts=tuple(each.judgement for each in proposal.rows if each.judgement),
        outdated=bool(latest and not proposal.committed and latest.prompts_hash != present),
        history=tuple(StandingChange(r.day, r.at, r.standing, r.reason) for r in proposal.rows),
        commit=entry.promoted if entry else None,
        revert=entry.reverted if entry else None,
        diff=repository.diff(entry.promoted.sha) if entry else f"+{row.text}",
        confirmed=proposal.confirmed,
        lapses=lapses_on(proposal, entry),
    )


def _checks(proposal: ProposalHistory) -> tuple[InvariantCheck, ...]:
    runs = [row.breaches for row in proposal.rows if row.breaches is not None]
    if not runs:
        return ()
    # A commit is made only once all twelve hold.
    broken = {} if proposal.committed else runs[-1]
    names = [invariant.__name__ for invariant in INVARIANTS]
    return tuple(InvariantCheck(name, name not in broken, broken.get(name, "")) for name in names)


@dataclass(frozen=True, slots=True)
class ProposalOutline:
    key: str
    cycle: str
    agent: str
    text: str
    standing: Standing
    reason: str


@dataclass(frozen=True, slots=True)
class LearningYear:
    year: int | None
    years: list[int]
    """All in which something was asked or proposed."""
    current: list[ProposalOutline]
    """Ready for approval or in force, whenever they were proposed."""
    cycles: list[CycleOutline]
    proposals: list[ProposalOutline]
    """Like `cycles`, newest first."""


def learning_year(journal: Journal, prompts: Path, year: int | None = None) -> LearningYear:
    """Reports one year of the learning loop, by default the latest."""
    history = Repository(prompts, WallClock()).history()
    proposals, rows = current_proposals(journal, history), journal.rows(ReflectionRow)
    years = sorted({each.day.year for each in rows} | {d.proposal.day.year for d in proposals})
    year = year or max(years, default=None)
    current = (d for d in proposals if d.standing.in_force or d.standing is Standing.READY)
    return LearningYear(
        year,
        years,
        [_outline(each) for each in current],
        [
            CycleOutline(row.cycle, row.day, row.mind, row.outcome, row.summary)
            for row in reversed(rows)
            if row.day.year == year
        ],
        [_outline(each) for each in reversed(proposals) if each.proposal.day.year == year],
    )


def _outline(each: ProposalHistory) -> ProposalOutline:
    row = each.proposal
    return ProposalOutline(
        row.key, row.cycle, row.agent, row.text, each.standing, each.rows[-1].reason
    )
