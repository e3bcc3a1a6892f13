"""The loop: reflect, gate, replay, promote, and watch what was promoted.

It keeps no place of its own. What is due is read from the journal and from git on every run, so
work cut short by a crash, a budget or downtime is simply still due the next time.
"""

import math
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import date
from functools import cached_property

from steward.agents.models.costs import Estimate
from steward.agents.prompts import Prompts
from steward.errors import InputError
from steward.evolution import reflection, schedule, watching
from steward.evolution.evaluator import Evaluator, LearningReplay, is_read
from steward.evolution.gate import Gate
from steward.evolution.judging import (
    judgement,
    meets_promotion_bar,
    standing_after,
    standing_reason,
    with_shared_margin,
)
from steward.evolution.proposals import ProposalHistory, reflection_of
from steward.evolution.registry import UNDECIDED, Registry, gate_context
from steward.evolution.settings import EvolutionSettings, Promotion
from steward.home_folder import HomeFolder
from steward.journal.learnings import Standing
from steward.journal.records import MindKind, Outcome
from steward.journal.tables import ReflectionRow
from steward.market.calendar import Calendar
from steward.shadows.without_learnings import current_result

_SETTLED = (Standing.REFUSED, Standing.WITHHELD)


class LearningLoop:
    """One run of the learning loop. An ordinary day costs it a few queries."""

    def __init__(
        self,
        home: HomeFolder[EvolutionSettings],
        registry: Registry,
        seconds: float = math.inf,
        agree: Callable[[Estimate], bool] | None = None,
    ) -> None:
        """Its calls end within `seconds`. `agree` is asked before replays are paid for."""
        self._registry, self._journal, self._day = registry, registry.journal, registry.day
        self._home, self._seconds, self._agree = home, seconds, agree
        self._settings, self._mind = home.settings.learning, home.settings.mind
        self._calendar = Calendar(home.settings.market.exchange)
        self.postponed = False
        """Something that was due could not be finished, and is left for the next run."""

    def has_work(self) -> bool:
        """Whether the daily step could do anything. It only reads, so it needs no lock."""
        settled = all(d.standing in _SETTLED for d in self._registry.proposals)
        return not settled or self._registry.has_learnings_folder or bool(self._due_cycle())

    def scheduled(self) -> None:
        """The daily step."""
        self._run(self._due_cycle(), by_hand=False)

    def _due_cycle(self) -> str | None:
        """A quarter is due from its last trading day until the next one's."""
        if not self._settings.quarterly:
            return None
        tomorrow = self._calendar.session_after(self._day).day
        cycle = schedule.previous_cycle(schedule.cycle_of(tomorrow))
        return cycle if schedule.is_cycle_due(self._journal, cycle) else None

    def propose(self) -> str:
        """Reflects now, on the last quarter if that is still due and else on this one."""
        cycle = schedule.cycle_of(self._day)
        before = schedule.previous_cycle(cycle)
        if schedule.is_cycle_due(self._journal, before):
            cycle = before
        self._run(cycle, by_hand=True)
        return cycle

    def _run(self, cycle: str | None, *, by_hand: bool) -> None:
        self._registry.reconcile()
        # Harm is looked for first, so that it has first call on the budget.
        with self._or_later("The comparison with the shadow without learnings"):
            watching.act_on_shadow(self._registry, current_result(self._home, self._journal))
        with self._or_later("The revert of a lapsed learning"):
            watching.revert_lapsed(self._registry)
        for proposal in self._agreed([Standing.PROBATION], self._probation_replay):
            with self._or_later(f"The probation check of {proposal.key}"):
                self._review_probation(proposal)
        if cycle:
            with self._or_later(f"The reflection on {cycle}"):
                self._reflect(cycle, by_hand=by_hand)
        # One at a time, so that each is tried on prompts that hold those promoted before it.
        for proposal in self._agreed(UNDECIDED, self._candidate_replay):
            with self._or_later(f"The replay of {proposal.key}"):
                self._advance(proposal)
        self._registry.reconcile()

    def _reflect(self, cycle: str, *, by_hand: bool) -> None:
        registry, journal, day = self._registry, self._journal, self._day
        if reflection_of(journal, cycle):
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
        typed = self._mind is MindKind.RULE and self._home.settings.rules_apply_learnings
        brief = reflection.reflector_brief(
            journal, self._calendar, cycle, split, prompts, typed=typed
        )
        attempt = journal.count(ReflectionRow, cycle=cycle)
        answer = self._evaluator.reflect(brief, prompts, attempt)
        if answer.outcome is Outcome.ABSTAINED:
            self._abstain(cycle, answer.cause, by_hand)
            return
        review = replace(
            gate_context(journal, cycle, baseline, proposing=True), figures=brief.figures
        )
        taken, now = sum(d.cycle == cycle for d in registry.proposals), registry.clock.now()
        proposals = reflection.gated(answer, Gate(registry.repository, review), taken, day, now)
        failed = answer.outcome is Outcome.FAILED
        said = f"failed: {answer.cause}" if failed else f"proposed {len(proposals) or 'nothing'}"
        message = f"The reflection on {cycle}, by a {self._mind}, {said}."
        journal.add(
            *reflection.reflection_rows(brief, answer, self._mind, split, day, now),
            *registry.event(f"{cycle}:{attempt}", message, alert=failed),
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

    def _agreed(
        self,
        standings: Collection[Standing],
        due: Callable[[ProposalHistory], LearningReplay | None],
    ) -> list[ProposalHistory]:
        """The proposals of those standings, or none if the operator will not pay for them."""
        proposals = [each for each in self._registry.proposals if each.standing in standings]
        if self._agree is None or self._mind is MindKind.RULE:
            return proposals
        replays = list(filter(None, map(due, proposals)))
        replays += list(filter(None, map(self._together, replays)))
        estimate = self._evaluator.estimate(replays)
        if not estimate.calls or self._agree(estimate):
            return proposals
        self.postponed = True
        self._registry.news.append(
            f"The replays of {', '.join(each.key for each in proposals)} were not agreed to. They "
            "stay due, for `learnings propose` or the next learning step."
        )
        return []

    def _candidate_replay(self, proposal: ProposalHistory) -> LearningReplay | None:
        """The replay that is due for a candidate, if one is."""
        made = reflection_of(self._journal, proposal.cycle)
        if made is None or made.split is None or not self._can_judge(proposal):
            return None
        competing = sum(d.admitted and d.cycle == proposal.cycle for d in self._registry.proposals)
        point = schedule.candidate_review_point(made.split, self._days, competing)
        found = proposal.judgement
        if proposal.standing is Standing.WAITING and found and found.checkpoint >= point.number:
            return None
        _, prompts = self._registry.present()
        # Asking again of one that has already passed can only lose it its place, so costs no alpha.
        if self._is_ready_on(proposal, prompts):
            return None
        with_it = prompts.with_learning(proposal.proposal.agent, proposal.proposal.text)
        return LearningReplay(point, prompts, with_it, proposal.typed)

    def _is_ready_on(self, proposal: ProposalHistory, prompts: Prompts) -> bool:
        found = proposal.judgement
        return (
            proposal.standing is Standing.READY
            and found is not None
            and found.prompts_hash == prompts.fingerprint
            and standing_after(found, self._settings.promotion) is Standing.READY
        )

    def _advance(self, proposal: ProposalHistory) -> None:
        if replay := self._candidate_replay(proposal):
            proposal = self._judge(proposal, replay)
        found, promotion = proposal.judgement, self._settings.promotion
        earned = (
            found and proposal.standing is Standing.READY and meets_promotion_bar(found, promotion)
        )
        if found and earned and self._is_automatic(proposal) and self._can_judge(proposal):
            baseline, prompts = self._registry.present()
            if self._is_ready_on(proposal, prompts):
                self.postponed |= bool(self._registry.promote(proposal, baseline, found.gist))

    def _is_automatic(self, proposal: ProposalHistory) -> bool:
        return self._settings.is_automatic(proposal.proposal.agent, proposal.proposal.text)

    def _probation_replay(self, proposal: ProposalHistory) -> LearningReplay | None:
        point = schedule.probation_review_point(proposal.since[0].day, self._days)
        found = proposal.judgement
        if point is None or (found and (found.checkpoint >= point.number or found.harmful)):
            return None
        if not self._can_judge(proposal):
            return None
        _, prompts = self._registry.present()
        return LearningReplay(point, prompts.without_learning(proposal.id), prompts, proposal.typed)

    def _review_probation(self, proposal: ProposalHistory) -> None:
        if replay := self._probation_replay(proposal):
            proposal = self._judge(proposal, replay)
        if (found := proposal.judgement) and found.harmful:
            self._registry.revert(proposal, f"harmful on probation: {found.gist}")

    def _together(self, replay: LearningReplay) -> LearningReplay | None:
        """A significant gain, which `outcome` needs, uses up none of the margin of harm."""
        needed = not replay.point.probation and self._settings.promotion is not Promotion.OUTCOME
        return replay.together() if needed else None

    def _judge(self, proposal: ProposalHistory, replay: LearningReplay) -> ProposalHistory:
        learning, promotion, point = proposal.learning, self._settings.promotion, replay.point
        trial, by_condition = self._evaluator.trial(replay)
        promise = learning.expected_effect if learning else None
        margin, prompts_hash = self._settings.harm_margin, replay.without.fingerprint
        found = judgement(trial, promise, point, margin, prompts_hash, by_condition)
        if meets_promotion_bar(found, promotion) and (together := self._together(replay)):
            found = with_shared_margin(found, self._evaluator.trial(together)[0], point)
        standing = standing_after(found, promotion)
        reason, alert = standing_reason(found, promotion, self._is_automatic(proposal))
        return self._registry.move(proposal, standing, reason, alert=alert, judgement=found)

    def _can_judge(self, proposal: ProposalHistory) -> bool:
        """A model's learning that rules would not read waits for a model."""
        if is_read(self._home.settings, proposal.typed):
            return True
        made = reflection_of(self._journal, proposal.cycle)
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
        return Evaluator(self._home, self._journal, self._seconds)
