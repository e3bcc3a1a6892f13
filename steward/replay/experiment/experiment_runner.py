"""Runs replays in a home: with its models, under its spending cap, into its stored runs."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Self

from steward import __version__
from steward.agents.models.costs import Estimate, estimate_request
from steward.day.settings import DaySettings
from steward.errors import InputError
from steward.home_folder import HomeFolder
from steward.journal.provenance import record_label
from steward.llm.client import ModelClient, resumable_client
from steward.llm.endpoint import check_endpoints, other_server
from steward.llm.ledgers import research_spent
from steward.llm.request import Request
from steward.market.clock import WallClock
from steward.replay.arm import ReplayPlan, model_minds
from steward.replay.bundle import reporting_damage
from steward.replay.days import OnProgress, ReplayedDay, replay_days
from steward.replay.experiment import runs
from steward.replay.experiment.design import ExperimentDesign
from steward.replay.experiment.estimate import unpaid_requests
from steward.replay.experiment.reasoning import PairedReasoning, paired_reasoning, save_reasoning
from steward.replay.experiment.trial import Trial, trial_of
from steward.replay.experiment.verdict import judge
from steward.replay.masks import probe_days
from steward.replay.recording import Recording
from steward.store import newest_first

ByArm = list[list[ReplayedDay]]


@dataclass(frozen=True, slots=True)
class RunCallbacks:
    """Callbacks for approving cost and for progress. The defaults approve all and show nothing."""

    agree: Callable[[Estimate, float | None], None] = lambda estimate, max_cost: None
    """Asked before anything is spent. It raises to refuse."""
    advance: OnProgress = lambda done, total: None
    pause: Callable[[float], None] = time.sleep
    """Waits that many seconds for a batch."""

    def allow(
        self, home: HomeFolder[DaySettings], expected: Estimate, max_cost: float | None
    ) -> Decimal | None:
        """Returns the cost cap. Raises if over it, if a key is missing or if `agree` refuses."""
        if max_cost is not None and not 0 <= max_cost < math.inf:
            raise InputError("--max-cost must be a number of dollars, zero or more.")
        cap = None if max_cost is None else Decimal(str(max_cost))
        if cap is not None and expected.cost > cap:
            raise InputError(
                f"This would cost an estimated US${expected.cost:,.2f}, over the cap of "
                f"US${cap:,.2f}, so nothing was spent. Raise --max-cost, or choose fewer days."
            )
        if expected.calls:
            check_endpoints(home.settings.models, home.environ)
            self.agree(expected, max_cost)
        return cap


@dataclass(frozen=True, slots=True)
class FinishedTrial:
    trial: Trial
    spent: Decimal
    reasoning: tuple[PairedReasoning, ...]

    @classmethod
    def of(cls, recording: Recording, plan: ReplayPlan, by_arm: ByArm, spent: Decimal) -> Self:
        trial = trial_of(recording, plan.arms, plan.roles, by_arm)
        return cls(trial, spent, paired_reasoning(by_arm[0], by_arm[2]))


@dataclass(frozen=True, slots=True)
class ExperimentRunner:
    """Estimates and runs replays of one recording, with a home's models and research budget."""

    home: HomeFolder[DaySettings]
    recording: Recording
    bundle: Path | None
    """Where the recording is from, if not from the home."""
    repeat: int
    batch: bool
    callbacks: RunCallbacks

    def store(
        self,
        tried: Sequence[tuple[ExperimentDesign, FinishedTrial]],
        margin_scale: float,
        cached: bool = False,
    ) -> list[runs.ExperimentRun]:
        """Judges and saves trials. Each counts the others' tests as its own."""
        bundle = self.bundle.name if self.bundle else None
        store = runs.run_store(self.home.research)
        stored = newest_first(run for run in store.load_readable() if run.bundle == bundle)
        new = [self._judged(*each, margin_scale, cached, stored) for each in tried]
        stored = [*new, *stored]
        for at, run in enumerate(new):
            if earlier := runs.earlier_tests(stored, run.rescores or run.id, run.trial.days):
                verdict = judge(run.trial, margin_scale=margin_scale, earlier_tests=earlier)
                new[at] = replace(run, verdict=verdict)
            save_reasoning(self.home.research, run.id, tried[at][1].reasoning)
            store.save(run.id, new[at])
        return new

    def estimate(self, plans: Sequence[ReplayPlan]) -> Estimate:
        models, requests = self.home.settings.models, list[Request]()
        client = partial(self._client, "estimate", batch=True)
        with reporting_damage(self.bundle):
            for plan in plans:
                requests += unpaid_requests(self.recording, plan, client, self.repeat)
                queue = client()
                probe_days(self.recording, plan.days, plan.arms, self.repeat, queue.send)
                requests += queue.unpaid()
            # Plans may share a baseline, whose calls are paid for once.
            distinct = {each.fingerprint: each for each in requests}.values()
            costs = [estimate_request(each, models, batched=self.batch) for each in distinct]
        days = {day for plan in plans for day in plan.days}
        return Estimate(len(days), len(costs), sum(costs, Decimal(0)))

    def run_plans(
        self, purpose: str, plans: Sequence[ReplayPlan], expected: Estimate, max_cost: float | None
    ) -> tuple[list[ByArm], Decimal]:
        """Each plan's replayed days, and what their calls cost, whichever run paid for them."""
        cap = self.callbacks.allow(self.home, expected, max_cost)
        client = self._client(purpose, self.batch, cap)
        workers = self.home.settings.models.concurrency if expected.calls and not self.batch else 1
        with reporting_damage(self.bundle):
            replayed = self._replay(plans, client, workers)
            while client.queued():
                client.collect_batches(self.callbacks.pause)
                replayed = self._replay(plans, client, workers)
        return replayed, research_spent(self.home.path, client.fingerprints)

    def _replay(
        self, plans: Sequence[ReplayPlan], client: ModelClient, workers: int
    ) -> list[ByArm]:
        """Replays every plan once. A batch may take a day, so the plans share it."""
        replayed, before, total = [], 0, sum(len(plan.days) for plan in plans)

        def advance(done: int, _: int) -> None:
            self.callbacks.advance(before + done, total)

        for plan in plans:
            by_arm = replay_days(
                self.recording,
                plan.days,
                plan.arms,
                model_minds(client),
                roles=plan.roles,
                repeat=self.repeat,
                workers=workers,
                on_progress=advance,
            )
            probe_days(self.recording, plan.days, plan.arms, self.repeat, client.send)
            replayed.append(by_arm)
            before += sum(not day.waiting for day in by_arm[0])
        return replayed

    def _client(self, purpose: str, batch: bool, cap: Decimal | None = None) -> ModelClient:
        home, models = self.home, self.home.settings.models
        return resumable_client(models, home.environ, home.path, purpose, max_cost=cap, batch=batch)

    def origin(self) -> str:
        return record_label(self.recording.journal)

    def _judged(
        self,
        design: ExperimentDesign,
        finished: FinishedTrial,
        scale: float,
        cached: bool,
        stored: Sequence[runs.ExperimentRun],
    ) -> runs.ExperimentRun:
        trial, spent = finished.trial, finished.spent
        models, bundle = self.home.settings.models, self.bundle.name if self.bundle else None
        server = other_server(models, self.home.environ) if trial.model_calls else ""
        name = runs.run_id(design, trial.days, bundle, self.repeat, server)
        if cached and trial.model_calls and all(run.id != name for run in stored):
            name = runs.id_of_same_replies(stored, design, trial, spent) or name
        name, rescores = runs.ids_to_store(stored, name)
        # The run has paid for the probe. This client only reads what is kept.
        kept = self._client("probe", batch=True)
        return runs.ExperimentRun(
            runs.FORMAT,
            name,
            WallClock().now(),
            __version__,
            self.origin(),
            bundle,
            design.baseline_label,
            design.candidate_label,
            design.changed_prompts,
            {model: models.cutoff(model) for model in trial.models},
            spent,
            trial,
            judge(trial, margin_scale=scale),
            other_server=bool(server),
            rescores=rescores,
            probe=probe_days(self.recording, trial.days, design.arms, self.repeat, kept.send),
        )
