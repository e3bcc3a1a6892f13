"""The loop: reflect, gate, replay, promote, and watch what was promoted.

It keeps no place of its own. What is due is read from the journal and from git on every run, so
work cut short by a crash, a budget or downtime is simply still due the next time.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import date
from functools import cached_property

from steward.agents.prompts import Prompts
from steward.errors import InputError
from steward.evolution import reflection, schedule
from steward.evolution.evaluator import Evaluator
from steward.evolution.gate import Gate
from steward.evolution.judging import (
    judgement,
    meets_promotion_bar,
    standing_after,
    standing_reason,
)
from steward.evolution.proposals import (
    ProposalHistory,
    read_proposals,
    reflection_of,
)
from steward.evolution.registry import Registry, gate_context
from steward.evolution.schedule import ReviewPoint
from steward.evolution.settings import LearningSettings, Promotion
from steward.journal.learnings import Standing
from steward.journal.records import MindKind, Outcome
from steward.journal.tables import ReflectionRow
from steward.market.calendar import Calendar

_OPEN = (Standing.WAITING, Standing.READY)
_SETTLED = (Standing.REFUSED, Standing.WITHHELD)


class LearningLoop:
    """One run of the learning loop. An ordinary day costs it a few queries."""

    def __init__(
        self,
        registry: Registry,
        calendar: Calendar,
        settings: LearningSettings,
        mind: MindKind,
        evaluator: Callable[[], Evaluator],
    ) -> None:
        self._registry, self._journal, self._day = registry, registry.journal, registry.day
        self._calendar, self._settings, self._mind = calendar, settings, mind
        self._make_evaluator = evaluator
        self.postponed = False
        """Something that was due could not be finished, and is left for the next run."""

    def scheduled(self) -> None:
        """The daily step. A quarter is due from its last trading day until the next one's."""
        tomorrow = self._calendar.session_after(self._day).day
        cycle = schedule.previous_cycle(schedule.cycle_of(tomorrow))
        due = schedule.is_cycle_due(self._journal, self._journal.rows(ReflectionRow), cycle)
        self._run(cycle if due and self._settings.quarterly else None, by_hand=False)

    def propose(self) -> str:
        """Reflects now, on the last quarter if that is still due and else on this one."""
        cycle = schedule.cycle_of(self._day)
        before = schedule.previous_cycle(cycle)
        if schedule.is_cycle_due(self._journal, self._journal.rows(ReflectionRow), before):
            cycle = before
        self._run(cycle, by_hand=True)
        return cycle

    def _run(self, cycle: str | None, *, by_hand: bool) -> None:
        settled = all(d.standing in _SETTLED for d in read_proposals(self._journal))
        if settled and not cycle and not self._registry.has_learnings_folder:
            return
        self._registry.reconcile()
        # Harm is looked for first, so that it has first call on the budget.
        for proposal in read_proposals(self._journal):
            if proposal.standing is Standing.PROBATION:
                with self._or_later(f"The probation check of {proposal.key}"):
                    self._review_probation(proposal)
        if cycle:
            with self._or_later(f"The reflection on {cycle}"):
                self._reflect(cycle, by_hand=by_hand)
        # One at a time, so that each is tried on prompts that hold those promoted before it.
        for proposal in read_proposals(self._journal):
            if proposal.standing in _OPEN:
                with self._or_later(f"The replay of {proposal.key}"):
                    self._advance(proposal)
        self._registry.reconcile()

    def _reflect(self, cycle: str, *, by_hand: bool) -> None:
        registry, journal, day = self._registry, self._journal, self._day
        tries = [row for row in journal.rows(ReflectionRow) if row.cycle == cycle]
        if reflection_of(tries, cycle):
            registry.news.append(f"{cycle} has made its proposals, and a repeated run adds none.")
            return
        if (split := schedule.split_of(self._days)) is None:
            needed = schedule.FEWEST_DAYS
            self._abstain(cycle, f"it needs {needed} recorded days, not {len(self._days)}", by_hand)
            return
        baseline, prompts = registry.present()
        if faults := registry.repository.faults():
            # The gate would refuse everything, and the quarter would have spent its one reflection.
            raise InputError(f"The prompt repository is not clean: {'; '.join(faults)}.")
        brief = reflection.reflector_brief(journal, self._calendar, cycle, split, prompts)
        answer = reflection.ask(self._evaluator.reflector(prompts, len(tries)), brief)
        if answer.outcome is Outcome.ABSTAINED:
            self._abstain(cycle, answer.cause, by_hand)
            return
        review = replace(
            gate_context(journal, cycle, baseline, proposing=True), figures=brief.figures
        )
        taken, now = sum(d.cycle == cycle for d in read_proposals(journal)), registry.clock.now()
        proposals = reflection.gated(answer, Gate(registry.repository, review), taken, day, now)
        failed = answer.outcome is Outcome.FAILED
        said = f"failed: {answer.cause}" if failed else f"proposed {len(proposals) or 'nothing'}"
        message = f"The reflection on {cycle}, by a {self._mind}, {said}."
        journal.add(
            *reflection.reflection_rows(brief, answer, self._mind, split, day, now),
            *registry.event(f"{cycle}:{len(tries)}", message, alert=failed),
            *(row for proposal in proposals for row in registry.rows_for(proposal, alert=False)),
        )
        self.postponed |= failed

    def _abstain(self, cycle: str, why: str, by_hand: bool) -> None:
        """Records that too few days exist. Asking too early by hand does not use up the quarter."""
        message = f"There is no reflection on {cycle}: {why}."
        if by_hand:
            self._registry.news.append(message)
            return
        row = ReflectionRow(
            day=self._day,
            at=self._registry.clock.now(),
            cycle=cycle,
            mind=self._mind,
            outcome=Outcome.ABSTAINED,
            summary=why,
        )
        self._journal.add(row, *self._registry.event(cycle, message, alert=False))

    def _advance(self, proposal: ProposalHistory) -> None:
        made = reflection_of(self._journal.rows(ReflectionRow), proposal.cycle)
        if made is None or made.split is None or not self._can_judge(proposal):
            return
        competing = sum(
            d.admitted and d.cycle == proposal.cycle for d in read_proposals(self._journal)
        )
        point, found = (
            schedule.candidate_review_point(made.split, self._days, competing),
            proposal.judgement,
        )
        if proposal.standing is Standing.WAITING and found and found.checkpoint >= point.number:
            return
        promotion = self._settings.promotion
        baseline, prompts = self._registry.present()
        # Asking again of one that has already passed can only lose it its place, so costs no alpha.
        holds = (
            found
            and found.prompts_hash == prompts.fingerprint
            and meets_promotion_bar(found, promotion)
        )
        if not (holds and proposal.standing is Standing.READY):
            with_it = prompts.with_learning(proposal.proposal.agent, proposal.proposal.text)
            proposal = self._judge(proposal, point, prompts, with_it)
        automatic = promotion in (Promotion.BEHAVIOUR, Promotion.OUTCOME)
        if automatic and proposal.standing is Standing.READY and proposal.judgement:
            self.postponed |= bool(
                self._registry.promote(proposal, baseline, proposal.judgement.gist)
            )

    def _review_probation(self, proposal: ProposalHistory) -> None:
        point, found = (
            schedule.probation_review_point(proposal.since[0].day, self._days),
            proposal.judgement,
        )
        due = point and (found is None or (found.checkpoint < point.number and not found.harmful))
        if point and due and self._can_judge(proposal):
            _, prompts = self._registry.present()
            without = prompts.without_learning(proposal.id)
            found = self._judge(proposal, point, without, prompts).judgement
        if found and found.harmful:
            self._registry.repository.revert(proposal.id, f"harmful on probation: {found.gist}")
            self._registry.reconcile()

    def _judge(
        self, proposal: ProposalHistory, point: ReviewPoint, without: Prompts, with_it: Prompts
    ) -> ProposalHistory:
        learning, settings = proposal.learning, self._settings
        trial = self._evaluator.trial(point, without, with_it)
        promise = learning.expected_effect if learning else None
        found = judgement(trial, promise, point, settings.harm_margin, without.fingerprint)
        standing = standing_after(found, settings.promotion)
        reason, alert = standing_reason(found, settings.promotion)
        return self._registry.move(proposal, standing, reason, alert=alert, judgement=found)

    def _can_judge(self, proposal: ProposalHistory) -> bool:
        """Rules can measure nothing of a prompt, so a model's learning waits for a model."""
        if self._mind is MindKind.MODEL:
            return True
        made = reflection_of(self._journal.rows(ReflectionRow), proposal.cycle)
        return made is not None and made.mind is MindKind.RULE

    @contextmanager
    def _or_later(self, work: str) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.postponed = True
            message = f"{work} is put off until the next run. {error}"
            self._journal.add(*self._registry.event(work, message, alert=True))

    @cached_property
    def _days(self) -> list[date]:
        return schedule.recorded_days(self._journal, self._day)

    @cached_property
    def _evaluator(self) -> Evaluator:
        return self._make_evaluator()
