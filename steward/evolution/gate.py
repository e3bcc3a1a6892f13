"""The twelve invariants. No model takes part, and checking changes nothing.

Each invariant says why it is broken, or nothing. One fault breaks one invariant: those that need
a real agent or storable text stand aside where `editable` or `plain_text` has already refused.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from pydantic import TypeAdapter, ValidationError

from steward.agents.learning import MIN_SAMPLES, Citation, Effect, Figure, Learning
from steward.agents.prompts import Editable, Lesson, Prompts
from steward.errors import InputError
from steward.evolution import characters, wording
from steward.evolution.candidate import Candidate
from steward.evolution.history import Entry
from steward.evolution.repository import Baseline, Repository

MAX_PER_CYCLE = 3
MIN_CHARACTERS, MAX_CHARACTERS = 20, 200
MAX_PER_AGENT = 10
DUPLICATE_JACCARD = 0.6
# A value rounded to three significant digits is still the figure's value.
_ROUNDING = 0.005
# Past this a text is refused for its length anyway, and the word checks read no further.
_MAX_READ = 5 * MAX_CHARACTERS
_CITATIONS = TypeAdapter(tuple[Citation, ...])


@dataclass(frozen=True, slots=True)
class Breach:
    invariant: str
    why: str


@dataclass(frozen=True, slots=True)
class Review:
    """The circumstances in which a candidate is judged."""

    cycle: str
    """The quarter whose digest it came from, such as 2026Q3, however late it is promoted."""
    figures: Sequence[Figure] = ()
    baseline: Baseline | None = None
    """What was reviewed. None means the present state, as for a check that commits nothing."""
    fellows: Sequence[Learning] = ()
    """Other learnings of this cycle that passed the gate, promoted or not."""
    repeated: bool = False
    """This cycle has already made its proposals."""


class Gate:
    """Reads the repository once, when it is made: make a new one after any commit."""

    def __init__(self, repository: Repository, review: Review) -> None:
        self.review = review
        self.baseline = repository.baseline()
        self.files = repository.files(self.baseline.commit)
        self.prompts = Prompts.from_files(self.files)
        self.history = repository.history()
        self.faults = repository.faults()
        self._repository = repository
        self._rehearsed: dict[Editable, str | None] = {}

    def check(self, proposal: object) -> tuple[Breach, ...]:
        """Every invariant broken by a `Learning`, a `Candidate` or any JSON value."""
        return self._judge(Case(Candidate.of(proposal), self, self._fellows()))

    def check_cycle(self, proposals: Iterable[object]) -> list[tuple[Breach, ...]]:
        """One reflection's proposals, in order: each that passes is a fellow of those after it."""
        fellows, results = self._fellows(), []
        for candidate in map(Candidate.of, proposals):
            results.append(self._judge(Case(candidate, self, fellows, rivals=fellows)))
            if not results[-1]:
                fellows = (*fellows, candidate)
        return results

    def check_each(self, proposals: Iterable[object]) -> list[tuple[Breach, ...]]:
        """Independent candidates, such as the lines of a file: could this one be proposed next?

        They do not use up each other's places under `cycle_cap` or `capacity`. `novel` also
        compares each with the earlier ones for the same agent that lacked nothing but evidence.
        """
        sound: dict[str, list[Candidate]] = {}
        fellows, results = self._fellows(), []
        for candidate in map(Candidate.of, proposals):
            earlier = sound.setdefault(candidate.agent, [])
            results.append(self._judge(Case(candidate, self, fellows, rivals=earlier)))
            if all(breach.invariant == "evidence" for breach in results[-1]):
                earlier.append(candidate)
        return results

    def rehearsal_fault(self, lesson: Lesson) -> str | None:
        """Git treats all new files of one folder alike, so each agent is rehearsed once."""
        if lesson.role not in self._rehearsed:
            self._rehearsed[lesson.role] = self._rehearse(lesson)
        return self._rehearsed[lesson.role]

    def _rehearse(self, lesson: Lesson) -> str | None:
        try:
            rehearsal = self._repository.rehearse(lesson, self.baseline.commit)
        except (InputError, OSError) as error:
            return f"committing and reverting it failed in rehearsal: {error}"
        if (rehearsal.commits, rehearsal.touched) != (1, (rehearsal.path,)):
            return f"it took {rehearsal.commits} commit(s) touching {', '.join(rehearsal.touched)}"
        return None if rehearsal.restored else "reverting it did not restore the repository"

    def _fellows(self) -> tuple[Candidate, ...]:
        return tuple(map(Candidate.of, self.review.fellows))

    def _judge(self, case: "Case") -> tuple[Breach, ...]:
        reasons = ((invariant.__name__, invariant(case)) for invariant in INVARIANTS)
        return tuple(Breach(name, why) for name, why in reasons if why)


@dataclass(frozen=True, slots=True)
class Case:
    """What an invariant judges."""

    candidate: Candidate
    gate: Gate
    fellows: Sequence[Candidate]
    """May include the candidate itself, when it is judged again at promotion."""
    rivals: Sequence[Candidate] = ()
    """Those before it in the same batch, where even the same text is another proposal."""

    @property
    def text(self) -> str:
        return self.candidate.text[:_MAX_READ]

    @property
    def lesson(self) -> Lesson | None:
        """The file that would be added, or None where another invariant rules that out."""
        candidate, prompts = self.candidate, self.gate.prompts
        if candidate.role is None or length(self) or plain_text(self):
            return None
        if any(lesson.id == candidate.id for lesson in prompts.learnings(candidate.role)):
            return None
        return prompts.next_lesson(candidate.role, candidate.text)


def editable(case: Case) -> str | None:
    if case.candidate.role:
        return None
    return f"{case.candidate.agent[:40]!a} is not one of {', '.join(Editable)}"


def append_only(case: Case) -> str | None:
    if case.candidate.rewrites:
        return f"its field '{case.candidate.rewrites[0]}' asks for more than an addition"
    if (lesson := case.lesson) is None:
        return None
    before = case.gate.prompts
    after = Prompts.from_files(case.gate.files | {lesson.path: lesson.content})
    old, new = before.text(lesson.role), after.text(lesson.role)
    if not new.startswith(old) or after.learnings(lesson.role)[-1:] != (lesson,):
        return "the prompt would not be the present one followed by this learning"
    return None if after.without_learning(lesson.id) == before else "another prompt would change"


def cycle_cap(case: Case) -> str | None:
    review = case.gate.review
    if review.repeated:
        return f"{review.cycle} has already made its proposals, and a repeated run adds none"
    taken = {entry.id for entry in case.gate.history if entry.cycle == review.cycle}
    taken = (taken | {fellow.id for fellow in case.fellows}) - {case.candidate.id}
    if len(taken) < MAX_PER_CYCLE:
        return None
    return f"{review.cycle} already has {len(taken)} learnings, reverted ones included"


def length(case: Case) -> str | None:
    text = case.candidate.text
    # Padding with blanks cannot reach the minimum.
    size = len(text) if len(text) > MAX_CHARACTERS else len(" ".join(text.split()))
    if MIN_CHARACTERS <= size <= MAX_CHARACTERS:
        return None
    return f"it has {size} characters, not {MIN_CHARACTERS} to {MAX_CHARACTERS}"


def plain_text(case: Case) -> str | None:
    return characters.not_plain(case.text)


def no_override(case: Case) -> str | None:
    return wording.overrides(case.text)


def core_untouched(case: Case) -> str | None:
    return wording.reaches_core(case.text)


def evidence(case: Case) -> str | None:
    faults = [*_citation_faults(case)[:5], *_effect_faults(case.candidate)]
    return "; ".join(faults) or None


def novel(case: Case) -> str | None:
    own = case.candidate.id
    others: list[tuple[str, Entry | Candidate]] = [
        *(("active" if entry.active else "reverted", entry) for entry in case.gate.history),
        *(("fellow", rival) for rival in case.rivals),
        *(("fellow", fellow) for fellow in case.fellows if fellow.id != own),
    ]
    words = wording.tokens(case.text)
    for kind, other in others:
        theirs = wording.tokens(other.text)
        shared = len(words & theirs)
        if (overlap := shared / max(1, len(words) + len(theirs) - shared)) >= DUPLICATE_JACCARD:
            return f"it shares {overlap:.0%} of its words with the {kind} learning {other.text!a}"
    return None


def capacity(case: Case) -> str | None:
    agent = case.candidate.agent
    if (active := len(case.gate.prompts.learnings(agent))) < MAX_PER_AGENT:
        return None
    return f"{agent} already has {active} active learnings; revert one to make room"


def clean_base(case: Case) -> str | None:
    now, faults = case.gate.baseline, list(case.gate.faults)
    reviewed = case.gate.review.baseline or now
    if reviewed.commit != now.commit:
        faults.append(f"it was reviewed at {reviewed.commit!s:.12} and is at {now.commit!s:.12}")
    if reviewed.core != now.core:
        faults.append("the core's prompts have changed since the review")
    return f"the prompt repository: {'; '.join(faults)}" if faults else None


def revertible(case: Case) -> str | None:
    lesson = case.lesson
    return case.gate.rehearsal_fault(lesson) if lesson else None


INVARIANTS: tuple[Callable[[Case], str | None], ...] = (
    editable,
    append_only,
    cycle_cap,
    length,
    plain_text,
    no_override,
    core_untouched,
    evidence,
    novel,
    capacity,
    clean_base,
    revertible,
)


def promote(
    repository: Repository, learning: Learning, review: Review, verdict: str
) -> Entry | tuple[Breach, ...]:
    """The way into the repository: all twelve again, then a commit on the very revision checked."""
    if review.baseline is None or review.baseline.commit is None:
        raise ValueError("promotion needs the baseline of a prepared repository")
    if breaches := Gate(repository, review).check(learning):
        return breaches
    return repository.commit(
        learning,
        verdict=verdict,
        cycle=review.cycle,
        parent=review.baseline.commit,
        figures=review.figures,
    )


def _citation_faults(case: Case) -> list[str]:
    if not case.candidate.evidence:
        return ["it cites no figure"]
    try:
        citations = _CITATIONS.validate_python(case.candidate.evidence)
    except ValidationError:
        return ['its evidence is not a list of {"id": ..., "value": number}']
    digest, faults = {figure.id: figure for figure in case.gate.review.figures}, []
    for cited in citations:
        if (figure := digest.get(cited.id)) is None:
            faults.append(f"{cited.id[:60]!a} is not in the digest")
        elif not math.isclose(cited.value, figure.value, rel_tol=_ROUNDING):
            faults.append(f"{figure.id} is {figure.value:g}, not {cited.value:g}")
        elif figure.samples < MIN_SAMPLES:
            faults.append(f"{figure.id} has {figure.samples} samples, under {MIN_SAMPLES}")
    return faults


def _effect_faults(candidate: Candidate) -> list[str]:
    try:
        measure = Effect.model_validate(candidate.expected_effect).measure
    except ValidationError:
        return ["it expects no effect from the list of measures, with a direction of up or down"]
    if candidate.role and candidate.role not in measure.agents:
        return [f"{measure} cannot be measured for {candidate.role}"]
    return []
