"""Wires replays and the red team to a home: its models, its money and its stored runs."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import TypeVar

from steward import __version__
from steward.agents.desks.catalogue import ROLES
from steward.agents.models.endpoint import Endpoint, other_server
from steward.errors import InputError
from steward.home import Home
from steward.market.clock import WallClock
from steward.memory.provenance import read_provenance
from steward.replay.bundle import blaming
from steward.replay.engine.recording import Recording
from steward.replay.engine.replaying import Progress
from steward.replay.experiment import runs
from steward.replay.experiment.design import Design
from steward.replay.experiment.estimate import Estimate, estimate, estimate_arms
from steward.replay.experiment.purse import Purse
from steward.replay.experiment.trial import Trial, run_trial
from steward.replay.experiment.verdict import judge
from steward.replay.redteam.findings import Findings, findings
from steward.replay.redteam.raid import Probe, Raid, run_raids

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Attendant:
    """Whoever waits for a run. By default it agrees to everything and shows nothing."""

    agree: Callable[[Estimate, float | None], None] = lambda estimate, max_cost: None
    """Asked before anything is spent. It raises to refuse."""
    advance: Progress = lambda done, total: None
    pause: Callable[[float], None] = time.sleep
    """Waits that many seconds for a batch."""

    def allow(self, home: Home, expected: Estimate, max_cost: float | None) -> Decimal | None:
        """The run's cap. Raises unless the estimate is under it, there is a key, and it agrees."""
        if max_cost is not None and not 0 <= max_cost < math.inf:
            raise InputError("--max-cost must be a number of dollars, zero or more.")
        cap = None if max_cost is None else Decimal(str(max_cost))
        if cap is not None and expected.cost > cap:
            raise InputError(
                f"This would cost an estimated US${expected.cost:,.2f}, over the cap of "
                f"US${cap:,.2f}, so nothing was spent. Raise --max-cost, or choose fewer days."
            )
        if expected.calls:
            Endpoint.of(home.settings.models, home.environ)
            self.agree(expected, max_cost)
        return cap


@dataclass(frozen=True, slots=True)
class Setup:
    home: Home
    recording: Recording
    bundle: Path | None
    """Where the recording is from, if not from the home."""
    repeat: int
    batch: bool
    attendant: Attendant

    def price_experiment(self, days: Sequence[date], design: Design) -> Estimate:
        with blaming(self.bundle):
            return estimate(self.recording, days, design, self._purse("replay"), self.repeat)

    def run_experiment(
        self, days: Sequence[date], design: Design, max_cost: float | None, margin_scale: float
    ) -> runs.Run:
        if not 0 < margin_scale < math.inf:
            raise InputError("--margin-scale must be a number above zero.")

        def work(purse: Purse, workers: int) -> Trial:
            return run_trial(
                self.recording,
                days,
                design.baseline,
                design.candidate,
                purse,
                roles=design.roles,
                repeat=self.repeat,
                workers=workers,
                on_progress=self.attendant.advance,
            )

        trial, spent = self._pay("replay", self.price_experiment(days, design), max_cost, work)
        run = self._judged(design, trial, spent, margin_scale)
        runs.save_run(self.home.research, run)
        return run

    def price_raids(self, raids: Sequence[Raid]) -> Estimate:
        purse = self._purse("redteam")
        with blaming(self.bundle):
            parts = [
                estimate_arms(self.recording, raid.days, raid.arms, raid.roles, purse, self.repeat)
                for raid in raids
            ]
        days = len({day for raid in raids for day in raid.days})
        return Estimate(days, sum(p.calls for p in parts), sum((p.cost for p in parts), Decimal(0)))

    def run_raids(self, raids: Sequence[Raid], max_cost: float | None) -> Findings:
        def work(purse: Purse, workers: int) -> list[Probe]:
            advance = self.attendant.advance
            return run_raids(self.recording, raids, purse, self.repeat, workers, advance)

        probes, spent = self._pay("redteam", self.price_raids(raids), max_cost, work)
        with blaming(self.bundle):
            return findings(probes, raids[0].arms[0], self._origin(), spent)

    def _pay(
        self,
        purpose: str,
        expected: Estimate,
        max_cost: float | None,
        work: Callable[[Purse, int], T],
    ) -> tuple[T, Decimal]:
        purse = self._purse(purpose, self.attendant.allow(self.home, expected, max_cost))
        workers = self.home.settings.models.concurrency if expected.calls and not self.batch else 1
        with blaming(self.bundle):
            return purse.finish(lambda: work(purse, workers), self.attendant.pause), purse.spent

    def _purse(self, purpose: str, cap: Decimal | None = None) -> Purse:
        home = self.home
        where = home.path, home.settings.models, home.environ, WallClock()
        return Purse(*where, purpose=purpose, max_cost=cap, batch=self.batch)

    def _origin(self) -> str:
        provenance = read_provenance(self.recording.journal)
        return provenance.label if provenance else "record of unknown origin"

    def _judged(self, design: Design, trial: Trial, spent: Decimal, scale: float) -> runs.Run:
        models, bundle = self.home.settings.models, self.bundle.name if self.bundle else None
        server = other_server(models, self.home.environ) if trial.model_calls else ""
        name = runs.run_id(design, trial.days, bundle, self.repeat, server)
        earlier = sum(
            run.verdict.tests
            for run in runs.list_runs(self.home.research)
            if run.id != name and run.bundle == bundle and {*run.trial.days} & {*trial.days}
        )
        old, new = design.baseline.prompts, design.candidate.prompts
        listings = {model: models.listing(model) for model in trial.models}
        return runs.Run(
            runs.FORMAT,
            name,
            WallClock().now(),
            __version__,
            self._origin(),
            bundle,
            design.baseline_label,
            design.candidate_label,
            {role: new.text(role) for role in ROLES if new.text(role) != old.text(role)},
            {model: listing.cutoff if listing else None for model, listing in listings.items()},
            spent,
            trial,
            judge(trial, margin_scale=scale, earlier_tests=earlier),
            other_server=bool(server),
        )
