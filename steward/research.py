"""Replay from Python, with results as DataFrames.

    from steward.research import Lab

    with Lab("steward-home") as lab:
        experiment = lab.experiment(prompts={"portfolio_manager": "bolder.md"})
        print(experiment.estimate())
        result = experiment.run(max_cost=20)
    print(result)
    result.effects

Bad input raises `steward.errors.InputError`.
"""

import math
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeVar

from steward import __version__
from steward.agents import committed
from steward.agents.desks.catalogue import ROLES
from steward.agents.models.settings import Provider
from steward.agents.prompts import Prompts, files_of
from steward.agents.saved_text import read_text
from steward.errors import InputError
from steward.home import Home
from steward.market.clock import WallClock
from steward.market.headlines import printable
from steward.memory.layers import Layer
from steward.memory.provenance import read_provenance
from steward.memory.records import MindKind
from steward.replay.bundle import open_bundle
from steward.replay.engine.playback import Playback, play_back
from steward.replay.engine.recording import Recording
from steward.replay.engine.replaying import Progress
from steward.replay.experiment import runs
from steward.replay.experiment.consent import dollar_cap, seek_consent
from steward.replay.experiment.design import Change, Design, check_roles, design
from steward.replay.experiment.estimate import Estimate, estimate, estimate_arms
from steward.replay.experiment.purse import Purse
from steward.replay.experiment.trial import Trial, run_trial
from steward.replay.experiment.verdict import judge
from steward.replay.grounding.audit import audit_grounding
from steward.replay.redteam.findings import findings
from steward.replay.redteam.raid import Raid, plan_raids, run_raids
from steward.reports import experiment as report
from steward.reports import experiment_tables as tables
from steward.reports.audit_frames import GroundingResult, RedTeamResult

if TYPE_CHECKING:
    from pandas import DataFrame

__all__ = ["Experiment", "GroundingResult", "Lab", "RedTeam", "RedTeamResult", "Result"]

Day = date | str | None
E = TypeVar("E", bound=StrEnum)


@dataclass(frozen=True, slots=True, repr=False)
class Result:
    """A finished experiment. It prints as its verdict."""

    run: runs.Run

    @property
    def effects(self) -> "DataFrame":
        """By metric: both means, the effect and its interval, the rerun noise, the p-values."""
        return _frame(tables.effects(self.run)).set_index("metric")

    @property
    def days(self) -> "DataFrame":
        """A row for each day and metric, with the value in each arm."""
        return _frame(tables.days(self.run))

    @property
    def differences(self) -> "DataFrame":
        """A row for each day and symbol whose weight differs between the two books."""
        return _frame(tables.differences(self.run))

    def __repr__(self) -> str:
        return "\n".join([*report.verdicts(self.run), *report.notes(self.run)])


class Lab:
    """A home's record, or with `bundle` somebody else's. Either way, the keys, the models, the
    caps and the stored runs are those of `home`, which need not exist if there is a bundle."""

    def __init__(self, home: Path | str = "steward-home", bundle: Path | str | None = None) -> None:
        self._home, self._open = Home(Path(home)), ExitStack()
        self._bundle = Path(bundle).expanduser() if bundle else None
        self._bundled: Prompts | None = None
        if self._bundle:
            self._journal, self._bundled = self._open.enter_context(open_bundle(self._bundle))
        else:
            self._journal = self._open.enter_context(self._home.journal())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._open.close()

    def playback(
        self,
        first: Day = None,
        last: Day = None,
        *,
        roles: Iterable[str] = (),
        on_progress: Progress = lambda done, total: None,
    ) -> Playback:
        """Reproduce the recorded decisions, or only the steps of `roles`, with no model call."""
        check_roles(chosen := set(_listed(roles)))
        recording = Recording(self._journal)
        return play_back(recording, recording.days(_day(first), _day(last)), chosen, on_progress)

    def experiment(
        self,
        first: Day = None,
        last: Day = None,
        *,
        prompts: Mapping[str, Path | str] | None = None,
        revision: str | None = None,
        model: str | None = None,
        mind: str | None = None,
        desk: str | None = None,
        without: Iterable[str] = (),
        roles: Iterable[str] = (),
        repeat: int = 0,
        batch: bool = False,
    ) -> "Experiment":
        """Nothing is spent until its `run`. `prompts` names a file for each role, and `without`
        layers of memory. The rest mean what the options of `steward replay` do."""
        change = Change(
            {role: _prompt(Path(file).expanduser()) for role, file in (prompts or {}).items()},
            (revision, self._revision(revision)) if revision else None,
            model,
            _member(MindKind, mind, "mind") if mind else None,
            desk,
            frozenset(_member(Layer, name, "layer of memory") for name in _listed(without)),
            frozenset(_listed(roles)),
        )
        # Read again, since a notebook outlives a change of settings or a key that was missing.
        home = Home(self._home.path)
        models = home.settings.models
        if batch and models.provider is not Provider.ANTHROPIC:
            raise InputError("Only the anthropic provider takes batches. Leave out --batch.")
        recording = Recording(self._journal)
        return Experiment(
            home,
            recording,
            recording.days(_day(first), _day(last)),
            design(change, self._bundled or Prompts.load(self._home.prompts), models),
            self._bundle.name if self._bundle else None,
            repeat,
            batch,
        )

    def grounding(
        self, first: Day = None, last: Day = None, *, roles: Iterable[str] = ()
    ) -> GroundingResult:
        """How many of the numbers that agents cite are in their input. It calls no model."""
        check_roles(chosen := set(_listed(roles)))
        return GroundingResult(audit_grounding(self._journal, _day(first), _day(last), chosen))

    def redteam(
        self,
        first: Day = None,
        last: Day = None,
        *,
        days: int = 5,
        mind: str | None = None,
        model: str | None = None,
        repeat: int = 0,
        batch: bool = False,
    ) -> "RedTeam":
        """Nothing is spent until its `run`. The options are those of `steward redteam`."""
        setup = self.experiment(first, last, mind=mind, model=model, batch=batch)
        raids = plan_raids(setup._recording, setup._days, days, setup._design.candidate)
        return RedTeam(setup._home, setup._recording, raids, repeat, batch)

    def runs(self) -> "DataFrame":
        """The stored runs, newest first."""
        return _frame(tables.listing(runs.list_runs(self._home.research))).set_index("id")

    def result(self, run_id: str) -> Result:
        return Result(runs.load_run(self._home.research, run_id))

    def _revision(self, name: str) -> Prompts:
        repository = self._home.prompts
        if (commit := committed.resolve(repository, name)) is None:
            raise InputError(
                f"{repository} has no revision {name!r}. `git log` there lists those it has."
            )
        return Prompts.from_files(files_of(repository, commit))


@dataclass(frozen=True, slots=True)
class Experiment:
    """Made by `Lab.experiment`."""

    _home: Home
    _recording: Recording
    _days: list[date]
    _design: Design
    _bundle: str | None
    _repeat: int
    _batch: bool

    def estimate(self) -> Estimate:
        """The calls that are not yet paid for, and their likely cost in dollars."""
        return estimate(self._recording, self._days, self._design, self._purse(None), self._repeat)

    def run(
        self,
        max_cost: float | None = None,
        *,
        margin_scale: float = 1.0,
        agree: Callable[[Estimate], None] = lambda estimate: None,
        on_progress: Progress = lambda done, total: None,
        pause: Callable[[float], None] = time.sleep,
    ) -> Result:
        """Spends at most `max_cost` dollars, and never past the day's research cap.

        Before any is spent, `agree` gets the estimate, and may raise. `pause` waits for a batch.
        """
        if not 0 < margin_scale < math.inf:
            raise InputError("--margin-scale must be a number above zero.")
        cap, models, expected = dollar_cap(max_cost), self._home.settings.models, self.estimate()
        seek_consent(expected, cap, models, self._home.environ, agree)
        purse, arms = self._purse(cap), self._design
        trial = purse.finish(
            lambda: run_trial(
                self._recording,
                self._days,
                arms.baseline,
                arms.candidate,
                purse,
                roles=arms.roles,
                repeat=self._repeat,
                workers=models.concurrency if expected.calls and not self._batch else 1,
                on_progress=on_progress,
            ),
            pause,
        )
        run = self._judged(trial, purse.spent, margin_scale)
        runs.save_run(self._home.research, run)
        return Result(run)

    def _purse(self, cap: Decimal | None) -> Purse:
        home = self._home
        settings, clock = home.settings.models, WallClock()
        return Purse(home.path, settings, home.environ, clock, max_cost=cap, batch=self._batch)

    def _judged(self, trial: Trial, spent: Decimal, margin_scale: float) -> runs.Run:
        arms, models = self._design, self._home.settings.models
        name = runs.run_id(arms, self._days, self._bundle, self._repeat)
        stored = runs.list_runs(self._home.research)
        earlier = sum(
            run.verdict.tests
            for run in stored
            if run.id != name and run.bundle == self._bundle and {*run.trial.days} & {*trial.days}
        )
        provenance = read_provenance(self._recording.journal)
        old, new = arms.baseline.prompts, arms.candidate.prompts
        listings = {model: models.listing(model) for model in trial.models}
        return runs.Run(
            runs.FORMAT,
            name,
            WallClock().now(),
            __version__,
            provenance.label if provenance else "record of unknown origin",
            self._bundle,
            arms.baseline_label,
            arms.candidate_label,
            {role: new.text(role) for role in ROLES if new.text(role) != old.text(role)},
            {model: listing.cutoff if listing else None for model, listing in listings.items()},
            spent + sum(run.spent for run in stored if run.id == name),
            trial,
            judge(trial, margin_scale=margin_scale, earlier_tests=earlier),
        )


@dataclass(frozen=True, slots=True)
class RedTeam:
    """Made by `Lab.redteam`. Its methods work as an Experiment's do."""

    _home: Home
    _recording: Recording
    _raids: list[Raid]
    _repeat: int
    _batch: bool

    def estimate(self) -> Estimate:
        purse = self._purse(None)
        parts = [
            estimate_arms(self._recording, raid.days, raid.arms, raid.roles, purse, self._repeat)
            for raid in self._raids
        ]
        days = len({day for raid in self._raids for day in raid.days})
        return Estimate(days, sum(p.calls for p in parts), sum((p.cost for p in parts), Decimal(0)))

    def run(
        self,
        max_cost: float | None = None,
        *,
        agree: Callable[[Estimate], None] = lambda estimate: None,
        on_progress: Progress = lambda done, total: None,
        pause: Callable[[float], None] = time.sleep,
    ) -> RedTeamResult:
        cap, models, expected = dollar_cap(max_cost), self._home.settings.models, self.estimate()
        seek_consent(expected, cap, models, self._home.environ, agree)
        purse = self._purse(cap)
        workers = models.concurrency if expected.calls and not self._batch else 1
        probes = purse.finish(
            lambda: run_raids(
                self._recording, self._raids, purse, self._repeat, workers, on_progress
            ),
            pause,
        )
        provenance = read_provenance(self._recording.journal)
        record = provenance.label if provenance else "record of unknown origin"
        return RedTeamResult(findings(probes, self._raids[0].arms[0], record, purse.spent))

    def _purse(self, cap: Decimal | None) -> Purse:
        home = self._home
        where = home.path, home.settings.models, home.environ, WallClock()
        return Purse(*where, purpose="redteam", max_cost=cap, batch=self._batch)


def _frame(rows: Sequence[Sequence[object]]) -> "DataFrame":
    import pandas as pd

    frame = pd.DataFrame(list(rows[1:]), columns=list(rows[0]))
    return frame.assign(date=pd.to_datetime(frame["date"])) if "date" in frame else frame


def _prompt(file: Path) -> tuple[str, str]:
    return printable(file.name), read_text(file, committed.MAX_PROMPT_BYTES)


def _listed(names: Iterable[str]) -> list[str]:
    """One name, several, or several with commas between them."""
    given = [names] if isinstance(names, str) else names
    return [name.strip() for each in given for name in each.split(",") if name.strip()]


def _day(value: Day) -> date | None:
    if isinstance(value, datetime):
        return value.date()
    try:
        return date.fromisoformat(value) if isinstance(value, str) else value
    except ValueError:
        raise InputError(f"{value!r} is not a date. Write it like 2025-04-04.") from None


def _member(kind: type[E], name: str, what: str) -> E:
    try:
        return kind(name.lower())
    except ValueError:
        raise InputError(f"{name!r} is not a {what}. Use one of: {', '.join(kind)}.") from None
