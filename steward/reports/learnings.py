"""Every proposed learning with its evidence, checks, verdicts and commits. Nothing here writes."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path

from steward.agents.learning import Effect, Figure
from steward.committed_prompts import load_prompts
from steward.errors import InputError
from steward.evolution.dossier import Dossier, corrections, find, read_dossiers, read_reflections
from steward.evolution.gate import INVARIANTS
from steward.evolution.history import Commit, Entry
from steward.evolution.registry import figures_of
from steward.evolution.repository import Repository
from steward.market.clock import WallClock
from steward.memory.journal import Journal
from steward.memory.learnings import Judgement, Split, Standing
from steward.memory.provenance import read_provenance
from steward.memory.records import MindKind, Outcome
from steward.memory.tables import ReflectionRow


@dataclass(frozen=True, slots=True)
class Cited:
    id: str
    value: float
    """As the proposal gives it."""
    figure: Figure | None
    """The digest's own. None where it has no such figure."""


@dataclass(frozen=True, slots=True)
class Check:
    invariant: str
    passed: bool
    why: str = ""


@dataclass(frozen=True, slots=True)
class Change:
    date: date
    at: datetime
    standing: Standing
    reason: str


@dataclass(frozen=True, slots=True)
class Proposal:
    """`agent`, `text` and the reasons are a model's words: show them as text."""

    key: str
    """Such as 2026Q3-2. Unlike `id`, it is unique."""
    id: str
    cycle: str
    date: date
    agent: str
    text: str
    standing: Standing
    reason: str
    content_hash: str | None
    """What an approval must name. Like `expected_effect`, None where it failed the schema."""
    expected_effect: Effect | None
    evidence: tuple[Cited, ...]
    checks: tuple[Check, ...]
    """The twelve, as last run. Empty for a learning known from git alone."""
    verdicts: tuple[Judgement, ...]
    outdated: bool
    """It is not in force, and the prompts have changed since its last verdict."""
    history: tuple[Change, ...]
    commit: Commit | None
    revert: Commit | None
    diff: str
    """Its commit's, or else the line that it would add."""

    def revertible_id(self) -> str:
        """A refused proposal may share its id with a learning in force, and must not revert it."""
        if self.commit is None:
            raise InputError(
                f"{self.key} is not in the prompt repository, so there is nothing to revert. "
                "See `steward learnings list`."
            )
        return self.id


@dataclass(frozen=True, slots=True)
class Cycle:
    """One question to the Meta Reflector. A quarter has several only if calls failed."""

    cycle: str
    date: date
    mind: MindKind
    outcome: Outcome
    summary: str
    split: Split | None
    figures: tuple[Figure, ...]


@dataclass(frozen=True, slots=True)
class Learnings:
    evidence: str
    """What kind of evidence the verdicts are."""
    cycles: tuple[Cycle, ...]
    proposals: tuple[Proposal, ...]
    """Like `cycles`, oldest first."""


def learnings(journal: Journal, prompts: Path, name: str | None = None) -> Learnings:
    """All of them, or only the proposal with that key, id or commit and its cycle.

    `prompts` is the home's repository, which has the last word on what is in force.
    """
    repository = Repository(prompts, WallClock())
    history = repository.history()
    dossiers, reflections = current_dossiers(journal, history), read_reflections(journal)
    if name is not None:
        dossiers = [find(dossiers, name)]
        reflections = [row for row in reflections if row.cycle == dossiers[0].cycle]
    cycles = tuple(_cycle(journal, row) for row in reflections)
    digests = {each.cycle: each.figures for each in cycles if each.outcome is Outcome.REPORTED}
    entries, present = {entry.id: entry for entry in history}, load_prompts(prompts).fingerprint
    proposals = tuple(
        _proposal(each, digests.get(each.cycle, ()), entries.get(each.id), repository, present)
        for each in dossiers
    )
    provenance = read_provenance(journal)
    evidence = f"replayed, from a {provenance.label}" if provenance else "replayed"
    return Learnings(evidence, cycles, proposals)


def current_dossiers(journal: Journal, history: Sequence[Entry]) -> list[Dossier]:
    """The journal's, corrected for what was committed or reverted with git alone."""
    journaled, now = read_dossiers(journal), WallClock().now()
    merged = (*journaled, *corrections(journaled, history, now.date(), now))
    return list({dossier.key: dossier for dossier in merged}.values())


def _cycle(journal: Journal, row: ReflectionRow) -> Cycle:
    figures = figures_of(journal, row.brief_hash)
    return Cycle(row.cycle, row.day, row.mind, row.outcome, row.summary, row.split, figures)


def _proposal(
    dossier: Dossier,
    figures: Sequence[Figure],
    entry: Entry | None,
    repository: Repository,
    present: str,
) -> Proposal:
    row, learning, digest = dossier.proposal, dossier.learning, {f.id: f for f in figures}
    entry, latest = entry if dossier.committed else None, dossier.judgement
    cited = learning.evidence if learning else ()
    return Proposal(
        key=row.key,
        id=dossier.id,
        cycle=row.cycle,
        date=row.day,
        agent=row.agent,
        text=row.text,
        standing=dossier.standing,
        reason=dossier.rows[-1].reason,
        content_hash=learning.content_hash if learning else None,
        expected_effect=learning.expected_effect if learning else None,
        evidence=tuple(Cited(each.id, each.value, digest.get(each.id)) for each in cited),
        checks=_checks(dossier),
        verdicts=tuple(each.judgement for each in dossier.rows if each.judgement),
        outdated=bool(latest and not dossier.committed and latest.prompts_hash != present),
        history=tuple(Change(r.day, r.at, r.standing, r.reason) for r in dossier.rows),
        commit=entry.promoted if entry else None,
        revert=entry.reverted if entry else None,
        diff=repository.diff(entry.promoted.sha) if entry else f"+{row.text}",
    )


def _checks(dossier: Dossier) -> tuple[Check, ...]:
    runs = [row.breaches for row in dossier.rows if row.breaches is not None]
    if not runs:
        return ()
    # A commit is made only once all twelve hold.
    broken = {} if dossier.committed else runs[-1]
    names = [invariant.__name__ for invariant in INVARIANTS]
    return tuple(Check(name, name not in broken, broken.get(name, "")) for name in names)
