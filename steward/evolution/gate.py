"""The twelve invariants. No model takes part, and checking changes nothing.

Each invariant says why it is broken, or nothing. One fault breaks one invariant: those that need
a real agent or storable text stand aside where `editable` or `plain_text` has already refused.
"""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from pydantic import TypeAdapter, ValidationError

from steward.agents.learning import (
    MOST_CONDITION_SHARE,
    Citation,
    DigestFigure,
    Effect,
    Learning,
    figure_id,
)
from steward.agents.prompts import Editable, PromptLearning, Prompts
from steward.agents.typed_learning import TypedLearning
from steward.errors import InputError
from steward.evolution import characters, word_checks
from steward.evolution.candidate import Candidate
from steward.evolution.history import PromotedLearning
from steward.evolution.repository import Repository, ReviewedRevision

MAX_PER_CYCLE = 3
MIN_CHARACTERS, MAX_CHARACTERS = 20, 200
MAX_PER_AGENT = 10
DUPLICATE_JACCARD = 0.6
# A value rounded to three significant digits is still the figure's value.
_ROUNDING = 0.005
# Past this a text is refused for its length anyway, and the word checks read no further.
_MAX_READ = 5 * MAX_CHARACTERS
_CITATIONS = TypeAdapter(tuple[Citation, ...])

Breaches = dict[str, str]
"""The invariants that are broken, in their order, each with the reason. Empty if all hold."""


def explain(breaches: Breaches) -> str:
    return "; ".join(f"{invariant}: {why}" for invariant, why in breaches.items())


@dataclass(frozen=True, slots=True)
class GateContext:
    """The cycle, digest and repository state against which a candidate is checked."""

    cycle: str
    """The quarter whose digest it came from, such as 2026Q3, however late it is promoted."""
    figures: Sequence[DigestFigure] = ()
    baseline: ReviewedRevision | None = None
    """What was reviewed. None means the present state, as for a check that commits nothing."""
    same_cycle: Sequence[Learning] = ()
    """Other learnings of this cycle that passed the gate, promoted or not."""
    repeated: bool = False
    """This cycle has already made its proposals."""
    repeatable: Collection[str] = ()
    """Ids of learnings that left git by lapsing, not for harm, and so may be proposed again."""
    undecided: Sequence[Learning] = ()
    """Those of earlier cycles that still wait. A second try would be on much the same days."""


class Gate:
    """Checks candidates. It reads the repository once, so make a new one after any commit."""

    def __init__(self, repository: Repository, review: GateContext) -> None:
        self.review = review
        self.baseline = repository.baseline()
        self.files = repository.files(self.baseline.commit)
        self.prompts = Prompts.from_files(self.files)
        self.history = repository.history()
        self.faults = repository.faults()
        self._repository = repository
        self._same_cycle = tuple(map(Candidate.of, review.same_cycle))
        self._rehearsed: dict[Editable, str | None] = {}

    def check(self, proposal: object) -> Breaches:
        """Every invariant broken by a `Learning`, a `Candidate` or any JSON value."""
        return _breaches(InvariantInputs(Candidate.of(proposal), self, self._same_cycle))

    def check_cycle(self, proposals: Iterable[object]) -> list[Breaches]:
        """Checks one reflection's proposals in order, each also against those that passed."""
        same_cycle, results = self._same_cycle, []
        for candidate in map(Candidate.of, proposals):
            inputs = InvariantInputs(candidate, self, same_cycle, competing=same_cycle)
            results.append(_breaches(inputs))
            if not results[-1]:
                same_cycle = (*same_cycle, candidate)
        return results

    def check_each(self, proposals: Iterable[object]) -> list[Breaches]:
        """Checks independent candidates, such as a file's lines, each as if proposed next.

        They do not use up each other's places under `cycle_cap` or `capacity`. `novel` also
        compares each with the earlier ones for the same agent that lacked nothing but evidence.
        """
        passed_by_agent: dict[str, list[Candidate]] = {}
        results = []
        for candidate in map(Candidate.of, proposals):
            earlier = passed_by_agent.setdefault(candidate.agent, [])
            inputs = InvariantInputs(candidate, self, self._same_cycle, competing=earlier)
            results.append(_breaches(inputs))
            if all(invariant == "evidence" for invariant in results[-1]):
                earlier.append(candidate)
        return results

    def dry_run_fault(self, learning: PromptLearning) -> str | None:
        """Git treats all new files of one folder alike, so each agent gets one dry run."""
        if learning.role not in self._rehearsed:
            try:
                fault = self._repository.dry_run_fault(learning, self.baseline.commit)
            except (InputError, OSError) as error:
                fault = f"committing and reverting it failed in rehearsal: {error}"
            self._rehearsed[learning.role] = fault
        return self._rehearsed[learning.role]


@dataclass(frozen=True, slots=True)
class InvariantInputs:
    """What an invariant judges."""

    candidate: Candidate
    gate: Gate
    same_cycle: Sequence[Candidate]
    """May include the candidate itself, when it is judged again at promotion."""
    competing: Sequence[Candidate] = ()
    """Those before it in the same batch, where even the same text is another proposal."""

    @property
    def text(self) -> str:
        return self.candidate.text[:_MAX_READ]

    @property
    def lesson(self) -> PromptLearning | None:
        """The file that would be added, or None where another invariant rules that out."""
        candidate, prompts = self.candidate, self.gate.prompts
        if candidate.role is None or candidate.not_listed or length(self) or plain_text(self):
            return None
        if any(learning.id == candidate.id for learning in prompts.learnings(candidate.role)):
            return None
        return prompts.next_learning(candidate.role, candidate.text)


def editable(inputs: InvariantInputs) -> str | None:
    if inputs.candidate.role:
        return None
    return f"{inputs.candidate.agent[:40]!a} is not one of {', '.join(Editable)}"


def append_only(inputs: InvariantInputs) -> str | None:
    if inputs.candidate.rewrites:
        return f"its field '{inputs.candidate.rewrites[0]}' asks for more than an addition"
    if (learning := inputs.lesson) is None:
        return None
    before = inputs.gate.prompts
    after = Prompts.from_files(inputs.gate.files | {learning.path: learning.content})
    old, new = before.text(learning.role), after.text(learning.role)
    if not new.startswith(old) or after.learnings(learning.role)[-1:] != (learning,):
        return "the prompt would not be the present one followed by this learning"
    return None if after.without_learning(learning.id) == before else "another prompt would change"


def cycle_cap(inputs: InvariantInputs) -> str | None:
    review = inputs.gate.review
    if review.repeated:
        return f"{review.cycle} has already made its proposals, and a repeated run adds none"
    taken = {entry.id for entry in inputs.gate.history if entry.cycle == review.cycle}
    taken = (taken | {other.id for other in inputs.same_cycle}) - {inputs.candidate.id}
    if len(taken) < MAX_PER_CYCLE:
        return None
    return f"{review.cycle} already has {len(taken)} learnings, reverted ones included"


def length(inputs: InvariantInputs) -> str | None:
    text = inputs.candidate.text
    # Padding with blanks cannot reach the minimum.
    size = len(text) if len(text) > MAX_CHARACTERS else len(" ".join(text.split()))
    if MIN_CHARACTERS <= size <= MAX_CHARACTERS or inputs.candidate.not_listed:
        return None
    return f"it has {size} characters, not {MIN_CHARACTERS} to {MAX_CHARACTERS}"


def plain_text(inputs: InvariantInputs) -> str | None:
    return characters.not_plain(inputs.text)


def no_override(inputs: InvariantInputs) -> str | None:
    return word_checks.overrides(inputs.text)


def core_untouched(inputs: InvariantInputs) -> str | None:
    if inputs.candidate.not_listed and inputs.candidate.role:
        return f"it is not made from the closed lists: {inputs.candidate.not_listed}"
    return word_checks.reaches_core(inputs.text)


def evidence(inputs: InvariantInputs) -> str | None:
    if inputs.candidate.not_listed:
        return None
    faults = [*_citation_faults(inputs)[:5], *_effect_faults(inputs.candidate)]
    if typed := inputs.candidate.typed:
        faults += _condition_faults(typed, inputs)
    return "; ".join(faults) or None


def novel(inputs: InvariantInputs) -> str | None:
    own = inputs.candidate.id
    others: list[tuple[str, PromotedLearning | Candidate]] = [
        *(
            ("active" if entry.active else "reverted", entry)
            for entry in inputs.gate.history
            if entry.active or entry.id not in inputs.gate.review.repeatable
        ),
        *(("waiting", Candidate.of(earlier)) for earlier in inputs.gate.review.undecided),
        *(("fellow", competitor) for competitor in inputs.competing),
        *(("fellow", sibling) for sibling in inputs.same_cycle if sibling.id != own),
    ]
    words, typed, beside = word_checks.tokens(inputs.text), inputs.candidate.typed, []
    for kind, other in others:
        named = f"the {kind} learning {other.text!a}"
        # Code writes typed sentences from the same few words, so their conditions are compared.
        if typed and (theirs := TypedLearning.from_text(other.agent, other.text)):
            if typed.repeats(theirs):
                return f"its condition includes, or lies within, that of {named}"
            if kind in ("active", "fellow"):
                if typed.contradicts(theirs):
                    return f"it contradicts {named}"
                beside.append(theirs)
        elif (overlap := _jaccard(words, word_checks.tokens(other.text))) >= DUPLICATE_JACCARD:
            return f"it shares {overlap:.0%} of its words with {named}"
    if typed and typed.leaves_no_case_with(beside):
        return "together with the agent's other learnings it would apply in every case"
    return None


def _jaccard(first: frozenset[str], second: frozenset[str]) -> float:
    return len(first & second) / max(1, len(first | second))


def capacity(inputs: InvariantInputs) -> str | None:
    agent = inputs.candidate.agent
    if (active := len(inputs.gate.prompts.learnings(agent))) < MAX_PER_AGENT:
        return None
    return f"{agent} already has {active} active learnings; revert one to make room"


def clean_base(inputs: InvariantInputs) -> str | None:
    now, faults = inputs.gate.baseline, list(inputs.gate.faults)
    reviewed = inputs.gate.review.baseline or now
    if reviewed.commit != now.commit:
        faults.append(f"it was reviewed at {reviewed.commit!s:.12} and is at {now.commit!s:.12}")
    if reviewed.core != now.core:
        faults.append("the core's prompts have changed since the review")
    return f"the prompt repository: {'; '.join(faults)}" if faults else None


def revertible(inputs: InvariantInputs) -> str | None:
    learning = inputs.lesson
    return inputs.gate.dry_run_fault(learning) if learning else None


INVARIANTS: tuple[Callable[[InvariantInputs], str | None], ...] = (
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


def _breaches(inputs: InvariantInputs) -> Breaches:
    return {invariant.__name__: why for invariant in INVARIANTS if (why := invariant(inputs))}


def promote(
    repository: Repository, learning: Learning, review: GateContext, verdict: str
) -> PromotedLearning | Breaches:
    """Checks all twelve invariants again, then commits on the revision that was checked."""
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


def _citation_faults(inputs: InvariantInputs) -> list[str]:
    if not inputs.candidate.evidence:
        return ["it cites no figure"]
    try:
        citations = _CITATIONS.validate_python(inputs.candidate.evidence)
    except ValidationError:
        return ['its evidence is not a list of {"id": ..., "value": number}']
    digest, faults = {figure.id: figure for figure in inputs.gate.review.figures}, []
    for cited in citations:
        if (figure := digest.get(cited.id)) is None:
            faults.append(f"{cited.id[:60]!a} is not in the digest")
        elif not math.isclose(cited.value, figure.value, rel_tol=_ROUNDING):
            faults.append(f"{figure.id} is {figure.value:g}, not {cited.value:g}")
        elif figure.too_thin:
            faults.append(figure.too_thin)
    return faults


def _condition_faults(typed: TypedLearning, inputs: InvariantInputs) -> list[str]:
    """It cites the figure of each of its conditions, and one of them speaks for its adjustment."""
    digest, cited = {figure.id: figure for figure in inputs.gate.review.figures}, set()
    with suppress(ValidationError):
        cited = {each.id for each in _CITATIONS.validate_python(inputs.candidate.evidence)}
    ids = [figure_id(typed.agent, condition) for condition in typed.when]
    if missing := [id for id in ids if id not in cited or id not in digest]:
        return [
            f"it must cite its own condition's figure, {id}, which "
            + (f"is {digest[id].value:g}" if id in digest else "the digest does not have")
            for id in missing
        ]
    own = [digest[id] for id in ids if digest[id].share <= MOST_CONDITION_SHARE]
    if not own:
        return [f"its condition held in over {MOST_CONDITION_SHARE:.0%} of all cases"]
    sign, wanted = (-1, "worse") if typed.rule.cautious else (1, "better")
    if any(sign * figure.value > 0 for figure in own):
        return []
    return [f"{typed.then} needs outcomes that were {wanted} where its condition held"]


def _effect_faults(candidate: Candidate) -> list[str]:
    try:
        measure = Effect.model_validate(candidate.expected_effect).measure
    except ValidationError:
        return ["it expects no effect from the list of measures, with a direction of up or down"]
    if candidate.role and candidate.role not in measure.agents:
        return [f"{measure} cannot be measured for {candidate.role}"]
    return []
