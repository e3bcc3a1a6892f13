"""Replay from Python, with results as DataFrames.

    from steward.research import Lab

    with Lab("steward-home") as lab:
        experiment = lab.experiment(prompts={"portfolio_manager": "bolder.md"})
        print(experiment.estimate())
        result = experiment.run(max_cost=20)
    print(result)
    result.effects

Bad input raises `steward.errors.InputError`. What docs/research.md and docs/auditing.md name is a
promise; nothing else in the package is.
"""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import date, datetime
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeVar

from steward.agents import committed
from steward.agents.models.settings import Provider
from steward.agents.prompts import Prompts, files_of
from steward.agents.saved_text import read_text
from steward.errors import InputError
from steward.evolution.reflection import explain
from steward.evolution.registry import operators_reason
from steward.home import Home
from steward.market.headlines import printable
from steward.memory.layers import Layer
from steward.memory.records import MindKind
from steward.replay.bundle import blaming, open_bundle
from steward.replay.engine.arm import check_roles
from steward.replay.engine.playback import Playback, play_back
from steward.replay.engine.recording import Recording
from steward.replay.experiment import runs
from steward.replay.experiment.design import Change, Design, design
from steward.replay.experiment.estimate import Estimate
from steward.replay.grounding.audit import audit_grounding
from steward.replay.redteam.raid import Raid, plan_raids
from steward.reports import experiment as report
from steward.reports import experiment_tables as tables
from steward.reports.audit_frames import GroundingResult, RedTeamResult
from steward.reports.learnings import Proposal, learnings
from steward.scheduler import learning
from steward.scheduler.experiments import Attendant, Setup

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
    def id(self) -> str:
        return self.run.id

    @property
    def behaviour(self) -> str:
        """One of changed, inert and inconclusive."""
        return self.run.verdict.behaviour.value

    @property
    def outcomes(self) -> str:
        """One of better, worse, inert and inconclusive."""
        return self.run.verdict.outcomes.value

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
        self._attendant = Attendant()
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
        self, first: Day = None, last: Day = None, *, roles: Iterable[str] = ()
    ) -> Playback:
        """Reproduce the recorded decisions, or only the steps of `roles`, with no model call."""
        check_roles(chosen := set(_listed(roles)))
        recording = Recording(self._journal)
        days = recording.days(_day(first), _day(last))
        with blaming(self._bundle):
            return play_back(recording, days, chosen, self._attendant.advance)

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
            Setup(home, recording, self._bundle, repeat, batch, self._attendant),
            recording.days(_day(first), _day(last)),
            design(change, self._bundled or Prompts.load(self._home.prompts), models),
        )

    def grounding(
        self, first: Day = None, last: Day = None, *, roles: Iterable[str] = ()
    ) -> GroundingResult:
        """How many of the numbers that agents cite are in their input. It calls no model."""
        check_roles(chosen := set(_listed(roles)))
        with blaming(self._bundle):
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
        plan = self.experiment(first, last, mind=mind, model=model, repeat=repeat, batch=batch)
        with blaming(self._bundle):
            raids = plan_raids(plan._setup.recording, plan._days, days, plan._design.candidate)
        return RedTeam(plan._setup, raids)

    def runs(self) -> "DataFrame":
        """The stored runs, newest first."""
        return _frame(tables.listing(runs.list_runs(self._home.research))).set_index("id")

    def result(self, run_id: str) -> Result:
        return Result(runs.load_run(self._home.research, run_id))

    def learnings(self) -> "DataFrame":
        """The home's proposals by key, oldest first. `steward learnings show` has more on each."""
        columns = "key", "day", "agent", "text", "standing", "reason", "content_hash"
        rows = [
            (p.key, p.day, p.agent, p.text, p.standing.value, p.reason, p.content_hash)
            for p in self._proposals()
        ]
        return _frame([columns, *rows]).set_index("key")

    def approve(self, key: str, content_hash: str) -> None:
        """As `steward learnings approve`. If the gate refuses, the InputError says why."""
        if breaches := learning.approve(Home(self._home.path), key, content_hash or ""):
            raise InputError(f"The gate refused {key}: {explain(breaches)}.")

    def revert(self, key: str, reason: str = "") -> None:
        """As `steward learnings revert`."""
        (proposal,) = self._proposals(key)
        learning.revert(self._home, proposal.revertible_id(), operators_reason(reason))

    def _proposals(self, name: str | None = None) -> tuple[Proposal, ...]:
        with self._home.journal() as journal:
            return learnings(journal, self._home.prompts, name).proposals

    def _revision(self, name: str) -> Prompts:
        repository = self._home.prompts
        if (commit := committed.resolve(repository, name)) is None:
            raise InputError(
                f"{repository} has no revision {name!r}. `git log` there lists those it has."
            )
        return Prompts.from_files(files_of(repository, commit))


@dataclass(frozen=True, slots=True, repr=False)
class Experiment:
    """Made by `Lab.experiment`."""

    _setup: Setup
    _days: list[date]
    _design: Design

    def estimate(self) -> Estimate:
        """The calls that are not yet paid for, and their likely cost in dollars."""
        return self._setup.price_experiment(self._days, self._design)

    def run(self, max_cost: float | None = None, *, margin_scale: float = 1.0) -> Result:
        """Spends, without asking, at most `max_cost` dollars and never past the day's cap."""
        return Result(self._setup.run_experiment(self._days, self._design, max_cost, margin_scale))


@dataclass(frozen=True, slots=True, repr=False)
class RedTeam:
    """Made by `Lab.redteam`. Its methods work as an Experiment's do."""

    _setup: Setup
    _raids: list[Raid]

    def estimate(self) -> Estimate:
        return self._setup.price_raids(self._raids)

    def run(self, max_cost: float | None = None) -> RedTeamResult:
        return RedTeamResult(self._setup.run_raids(self._raids, max_cost))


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
