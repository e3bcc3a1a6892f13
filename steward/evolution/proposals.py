"""Reads each proposal's history from the journal, and finds where git disagrees with it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import Any

from steward.agents.learning import Learning
from steward.agents.prompts import learning_id
from steward.agents.typed_learning import TypedLearning
from steward.errors import InputError
from steward.evolution.history import LAPSED, PromotedLearning
from steward.journal.database import Between, Journal
from steward.journal.learnings import Judgement, LearningVerdict, Standing
from steward.journal.records import Outcome
from steward.journal.tables import ProposalRow, ReflectionRow, StandingRow

CONFIRMED = "confirmed against the shadow"
"""How the reason of that row begins."""

_SHORTEST_NAME = 4


@dataclass(frozen=True, slots=True)
class ProposalHistory:
    proposal: ProposalRow
    rows: tuple[StandingRow, ...] = ()

    @property
    def key(self) -> str:
        return self.proposal.key

    @property
    def cycle(self) -> str:
        return self.proposal.cycle

    @property
    def id(self) -> str:
        """As in git. The same text proposed again in a later quarter has the same one."""
        return learning_id(self.proposal.agent, self.proposal.text)

    @property
    def learning(self) -> Learning | None:
        return Learning.model_validate(self.proposal.learning) if self.proposal.learning else None

    @property
    def typed(self) -> TypedLearning | None:
        return TypedLearning.from_text(self.proposal.agent, self.proposal.text)

    @property
    def standing(self) -> Standing:
        return self.rows[-1].standing

    @property
    def admitted(self) -> bool:
        """It passed the gate when it was proposed."""
        return self.rows[0].standing is Standing.WAITING

    @property
    def committed(self) -> bool:
        return any(row.revision for row in self.rows)

    @property
    def since(self) -> tuple[StandingRow, ...]:
        """The rows from its last commit on, or all of them if it has had none."""
        return self.rows[max((n for n, row in enumerate(self.rows) if row.revision), default=0) :]

    @property
    def judgement(self) -> Judgement | None:
        """The latest of this stage: its candidacy, or its present probation."""
        return next((row.judgement for row in reversed(self.since) if row.judgement), None)

    @property
    def confirmed(self) -> bool:
        """Outcomes have shown a gain: in one of its replays, or against the shadow."""
        return any(
            row.reason.startswith(CONFIRMED)
            or (row.judgement and row.judgement.outcomes is LearningVerdict.EFFECTIVE)
            for row in self.rows
        )

    @property
    def repeatable(self) -> bool:
        """It may be proposed again: it lapsed, or was withheld only as rules did not read it."""
        if self.standing is Standing.REVERTED:
            return self.rows[-1].reason == LAPSED
        found = self.judgement
        return self.standing is Standing.WITHHELD and found is not None and found.unread

    def has_commit(self, entry: PromotedLearning) -> bool:
        return any(row.revision == entry.promoted.sha for row in self.rows)

    def promotion(self, history: Sequence[PromotedLearning]) -> PromotedLearning | None:
        """Its own entry in git. An earlier or later proposal of the same text has another."""
        same = [entry for entry in history if entry.id == self.id and self.committed]
        return max(reversed(same), key=self.has_commit, default=None)

    def moved(
        self, standing: Standing, reason: str, day: date, at: datetime, **more: Any
    ) -> "ProposalHistory":
        """A copy with one more standing row, which the caller must journal."""
        row = StandingRow(
            day=day, at=at, proposal_key=self.key, standing=standing, reason=reason, **more
        )
        return replace(self, rows=(*self.rows, row))


def read_proposals(journal: Journal, until: date = date.max) -> list[ProposalHistory]:
    """Reads the proposals, oldest first, as they stood at the end of `until`."""
    if not (proposals := journal.rows(ProposalRow)):
        return []
    rows: dict[str, list[StandingRow]] = defaultdict(list)
    for row in journal.rows(StandingRow, day=Between(last=until)):
        rows[row.proposal_key].append(row)
    return [ProposalHistory(each, tuple(rows[each.key])) for each in proposals if rows[each.key]]


def reflection_of(journal: Journal, cycle: str) -> ReflectionRow | None:
    """The reflection that made the cycle's proposals, if there has been one."""
    return journal.earliest(ReflectionRow, cycle=cycle, outcome=Outcome.REPORTED)


def find(proposals: Sequence[ProposalHistory], name: str) -> ProposalHistory:
    """Finds a proposal by key, or by the first four or more characters of its id or commit."""
    wanted = name.strip().lower()
    found = [d for d in proposals if d.key.lower() == wanted]
    if not found and len(wanted) >= _SHORTEST_NAME:
        for proposal in proposals:
            names = (proposal.id, *(row.revision or "" for row in proposal.rows))
            found += [proposal] if any(each.startswith(wanted) for each in names) else []
    if len({proposal.id for proposal in found}) != 1:
        raise InputError(
            f"{name[:60]!r} does not name exactly one proposal. See `steward learnings list`."
        )
    return max(reversed(found), key=lambda proposal: proposal.committed)


def corrections(
    proposals: Sequence[ProposalHistory],
    history: Sequence[PromotedLearning],
    day: date,
    at: datetime,
) -> Iterator[ProposalHistory]:
    """Each proposal that git contradicts, with the one more row that brings it closer.

    A learning promoted and reverted while the journal was not looking is yielded twice.
    """
    places = Counter(proposal.cycle for proposal in proposals)
    for entry in history:
        if (proposal := _behind(entry, proposals)) is None:
            cycle = entry.cycle or "git"
            places[cycle] += 1
            key, agent, text = f"{cycle}-{places[cycle]}", entry.agent.value, entry.text
            row = ProposalRow(day=day, at=at, key=key, cycle=cycle, agent=agent, text=text)
            proposal = ProposalHistory(row)
        in_force = bool(proposal.rows) and proposal.standing.in_force
        if not proposal.committed or (entry.active and not in_force):
            reason = "restored by hand" if proposal.committed else entry.promoted.trailer("Verdict")
            reason, sha = reason or f"committed by {entry.promoted.author}", entry.promoted.sha
            yield (proposal := proposal.moved(Standing.PROBATION, reason, day, at, revision=sha))
        if entry.reverted and proposal.standing.in_force:
            undone = entry.reverted
            reason = undone.trailer("Reason") or f"taken out by hand, by {undone.author}"
            yield proposal.moved(Standing.REVERTED, reason, day, at, revision=undone.sha)
    known = {entry.id for entry in history}
    for proposal in proposals:
        if proposal.standing.in_force and proposal.id not in known:
            yield proposal.moved(Standing.REVERTED, "its commit is no longer in git", day, at)


def _behind(
    entry: PromotedLearning, proposals: Sequence[ProposalHistory]
) -> ProposalHistory | None:
    same = [proposal for proposal in proposals if proposal.id == entry.id]
    journaled = [d for d in same if d.has_commit(entry)]
    proposed = [d for d in same if d.admitted and d.cycle == entry.cycle]
    # Rewriting the history changes every hash.
    rewritten = [d for d in reversed(same) if d.committed]
    return next(iter([*journaled, *proposed, *rewritten]), None)
