"""Finds a home's stored replays of either kind: experiments and closed loops."""

from pathlib import Path

from steward.errors import InputError
from steward.render.blocks import Document, Table
from steward.replay.experiment import report as experiment
from steward.replay.experiment import summary
from steward.replay.experiment.reasoning import PairedReasoning, load_reasoning
from steward.replay.experiment.runs import ExperimentRun, run_store
from steward.replay.experiment.summary import RunOutline
from steward.store import ResultStore, newest_first
from steward.studies.closed_loop import report as loop_report
from steward.studies.closed_loop import summary as closed_loop
from steward.studies.closed_loop.result import ClosedLoopRun, closed_loop_store

StoredReplay = ExperimentRun | ClosedLoopRun


def list_replays(research: Path) -> list[StoredReplay]:
    return newest_first(run for store in _stores(research) for run in store.load_readable())


def every_outline(research: Path) -> list[RunOutline]:
    return [outline_of(run) for run in list_replays(research)]


def load_replay(research: Path, name: str) -> StoredReplay:
    """By its id, or the start of it."""
    stores = {run_id: store for store in _stores(research) for run_id in store.names()}
    found = [run_id for run_id in stores if name and run_id.startswith(name)]
    if len(found) != 1:
        raise InputError(
            f"{'More than one' if found else 'No'} run is called {name[:40]!r}. "
            "`steward replay list` shows their ids."
        )
    return stores[found[0]].load(found[0])


def _stores(research: Path) -> tuple[ResultStore[ExperimentRun], ResultStore[ClosedLoopRun]]:
    return run_store(research), closed_loop_store(research)


def document_of(run: StoredReplay) -> Document:
    return loop_report.document(run) if isinstance(run, ClosedLoopRun) else experiment.document(run)


def outline_of(run: StoredReplay) -> RunOutline:
    return closed_loop.outline(run) if isinstance(run, ClosedLoopRun) else summary.outline(run)


def evidence_of(run: StoredReplay) -> str:
    if isinstance(run, ClosedLoopRun):
        return loop_report.evidence(run)
    return f"replayed, from a {run.record}"


def summary_of(run: StoredReplay) -> summary.RunSummary | closed_loop.ClosedLoopSummary:
    return closed_loop.summary(run) if isinstance(run, ClosedLoopRun) else summary.summary(run)


def reasoning_of(research: Path, run: StoredReplay) -> tuple[PairedReasoning, ...]:
    if isinstance(run, ClosedLoopRun):
        raise InputError(
            f"Run {run.id} is a closed loop, which keeps fills and no reasoning. Replay the change "
            "without --closed-loop to see both arms reason about the same book."
        )
    return load_reasoning(research, run.id)


def table_of(research: Path, run: StoredReplay, name: str) -> Table:
    if name == "reasoning":
        return Table.from_dataclasses(PairedReasoning, reasoning_of(research, run))
    if isinstance(run, ClosedLoopRun):
        if name in closed_loop.TABLES:
            return closed_loop.TABLES[name](run)
    elif name in summary.TABLES:
        return summary.TABLES[name](run)
    raise InputError(
        f"Run {run.id} has no table of {name}. A closed loop has fills, and any other replay has "
        "differences."
    )
