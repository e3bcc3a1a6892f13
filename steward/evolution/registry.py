"""Moves learnings into and out of git, and keeps the journal in agreement with it.

The commit comes first, and only `reconcile` journals it. So a crash in between, and a `git revert`
made by hand, are the same ordinary case.
"""

from collections.abc import Sequence
from datetime import date
from functools import lru_cache
from typing import Any

import structlog

from steward import committed_prompts
from steward.agents.learning import DigestFigure, Learning
from steward.agents.prompts import Prompts
from steward.agents.roles.meta_reflector import ReflectorBrief
from steward.data.headlines import printable
from steward.errors import InputError
from steward.evolution import gate
from steward.evolution.gate import Breaches, GateContext, explain
from steward.evolution.history import PromotedLearning
from steward.evolution.proposals import (
    ProposalHistory,
    corrections,
    find,
    read_proposals,
    reflection_of,
)
from steward.evolution.repository import Repository, ReviewedRevision
from steward.evolution.worktree import PENDING_NOTE
from steward.home_paths import PROMPTS_HEAD
from steward.journal.database import Journal
from steward.journal.learnings import Standing
from steward.journal.records import EventKind
from steward.journal.tables import EventRow, ReflectionRow, Row, StandingRow, StateRow
from steward.market.clock import Clock
from steward.shadows.without_learnings import LAST_CHANGE

log = structlog.get_logger()

UNDECIDED = (Standing.WAITING, Standing.READY)

_SHORTEST_HASH = 12
_QUOTED = 200


def gate_context(
    journal: Journal,
    cycle: str,
    baseline: ReviewedRevision | None = None,
    *,
    proposing: bool = False,
) -> GateContext:
    """Builds the gate's context for a cycle. Only new proposals can make it a repeated run."""
    reflection = reflection_of(journal, cycle)
    proposals = read_proposals(journal)
    admitted = [d for d in proposals if d.cycle == cycle and d.admitted]
    same_cycle = [learning for d in admitted if (learning := d.learning)]
    figures = figures_of(journal, reflection)
    # One that lapsed, came back and was then reverted for harm stays out.
    last_promoted = {d.id: d for d in proposals if d.committed}
    lapsed = {id for id, d in last_promoted.items() if d.repeatable}
    earlier = [d for d in proposals if proposing and d.cycle != cycle and d.standing in UNDECIDED]
    undecided = [learning for d in earlier if (learning := d.learning)]
    repeated = proposing and bool(reflection)
    return GateContext(cycle, figures, baseline, same_cycle, repeated, lapsed, undecided)


def figures_of(journal: Journal, reflection: ReflectionRow | None) -> tuple[DigestFigure, ...]:
    if reflection is None or not reflection.brief_hash:
        return ()
    return journal.load(reflection.brief_hash, ReflectorBrief).figures


class Registry:
    """Promotes learnings and journals their standing. Callers hold the home's learning lock."""

    def __init__(self, journal: Journal, repository: Repository, clock: Clock, day: date) -> None:
        self.journal, self.repository, self.clock, self.day = journal, repository, clock, day
        self.news: list[str] = []
        """The messages of the events that it has journaled, or had already today."""
        self._proposals = lru_cache(1)(lambda _standings: read_proposals(journal))

    @property
    def proposals(self) -> Sequence[ProposalHistory]:
        """As the journal has them now. They are read again only after a change of standing."""
        return self._proposals(self.journal.count(StandingRow))

    @property
    def has_learnings_folder(self) -> bool:
        """Whether git may hold what the journal does not, told without starting git."""
        git = self.repository.path / ".git"
        return (self.repository.path / "learnings").exists() or (git / PENDING_NOTE).exists()

    def present(self) -> tuple[ReviewedRevision, Prompts]:
        """The prompts in force, with the very revision that they were read from."""
        self.repository.prepare()
        baseline = self.repository.baseline()
        return baseline, Prompts.from_files(self.repository.files(baseline.commit))

    def reconcile(self) -> None:
        if committed_prompts.head(self.repository.path) == self.journal.state(PROMPTS_HEAD):
            return
        head, known = self.present()[0].commit, self.proposals
        rows: list[Row | StateRow] = [StateRow(key=PROMPTS_HEAD, value=head or "")]
        history = self.repository.history()
        changed = list(corrections(known, history, self.day, self.clock.now()))
        for proposal in changed:
            rows += self.rows_for(proposal, alert=True)
        if changed:
            shadowed = any(e.may_lapse for e in history) and any(e.active for e in history)
            change = f"{self.day} {head!s:.12}" if shadowed else ""
            rows.append(StateRow(key=LAST_CHANGE, value=change))
        self.journal.add(*rows)

    def move(
        self,
        proposal: ProposalHistory,
        standing: Standing,
        reason: str,
        *,
        alert: bool,
        **more: Any,
    ) -> ProposalHistory:
        moved = proposal.moved(standing, reason, self.day, self.clock.now(), **more)
        self.journal.add(*self.rows_for(moved, alert=alert))
        return moved

    def rows_for(self, known: ProposalHistory, *, alert: bool) -> list[Row]:
        """Its newest row and the event that tells of it, with the proposal if that is new too."""
        row, proposal = known.rows[-1], known.proposal
        done = "promoted, on probation" if row.standing.in_force and row.revision else row.standing
        name = f"Learning {known.key} for {proposal.agent[:40]}"
        message = f'{name}: {done} ({row.reason}). "{proposal.text[:_QUOTED]}"'
        event = self.event(f"{known.key}:{len(known.rows)}", message, alert=alert)
        return [*([proposal] if len(known.rows) == 1 else []), row, *event]

    def event(self, key: str, message: str, *, alert: bool) -> list[EventRow]:
        """Builds an event for the caller to journal. Empty if today has that event already."""
        self.news.append(message)
        name = f"{EventKind.LEARNING}:{key}"
        if self.journal.count(EventRow, day=self.day, key=name):
            return []
        log.info(EventKind.LEARNING.value, message=message)
        when: dict[str, Any] = {"day": self.day, "at": self.clock.now()}
        return [EventRow(**when, kind=EventKind.LEARNING, key=name, alert=alert, message=message)]

    def promote(
        self, proposal: ProposalHistory, baseline: ReviewedRevision, verdict: str
    ) -> Breaches:
        """Runs the gate again and commits. Returns the breaches: none if it was committed."""
        if (learning := proposal.learning) is None:
            raise ValueError("only a well-formed learning can be promoted")
        review = gate_context(self.journal, proposal.cycle, baseline)
        verdict += "" if proposal.confirmed else "; provisional, since no gain is shown"
        result = gate.promote(self.repository, learning, review, verdict)
        if isinstance(result, PromotedLearning):
            self.reconcile()
            return {}
        # The operator can mend a repository or make room. Nothing mends the learning itself.
        lasting = result.keys() - {"clean_base", "capacity", "revertible"}
        if result != proposal.rows[-1].breaches:
            standing = Standing.REFUSED if lasting else proposal.standing
            self.move(proposal, standing, explain(result), alert=True, breaches=result)
        return result

    def approve(self, name: str, content_hash: str) -> Breaches:
        """Promotes with an operator's approval as the verdict. Gate and probation still apply."""
        proposal, given = find(self.proposals, name), content_hash.strip().lower()
        learning, found = approvable(proposal), proposal.judgement
        if len(given) < _SHORTEST_HASH or not learning.content_hash.startswith(given):
            raise InputError(
                f"That is not the content hash of {proposal.key}, so nothing was approved. Read it "
                f"with `steward learnings show {proposal.key}`, and give {_SHORTEST_HASH} or more "
                "characters of the hash shown there."
            )
        baseline, prompts = self.present()
        current = found.gist if found and found.prompts_hash == prompts.fingerprint else None
        verdict = f"approved by the operator; {current or 'not replayed on these prompts'}"
        return self.promote(proposal, baseline, verdict)

    def revert(self, proposal: ProposalHistory, reason: str) -> None:
        self.repository.revert(proposal.id, reason)
        self.reconcile()


def operators_reason(given: str) -> str:
    """Words an operator's reason for a revert, for the commit and the journal."""
    return ": ".join(filter(None, ("reverted by the operator", printable(given)[:500])))


def approvable(proposal: ProposalHistory) -> Learning:
    """Returns the learning, or raises InputError if no approval can put it in force."""
    learning, found = proposal.learning, proposal.judgement
    if learning is None or proposal.committed or proposal.standing is Standing.REFUSED:
        why = f"its standing is '{proposal.standing}'"
    elif found and found.harmful:
        why = "replay found it harmful"
    else:
        return learning
    raise InputError(
        f"{proposal.key} cannot be approved: {why}. See `steward learnings show {proposal.key}`."
    )
