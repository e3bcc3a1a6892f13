"""Finds a home's stored replays of either kind: experiments and closed loops."""

from pathlib import Path

from steward.errors import InputError
from steward.render.blocks import Document, Table
from steward.replay.experiment import report as experiment
from steward.replay.experiment import summary
from steward.replay.experiment.reasoning import PairedReasoning, load_reasoning, reasoning_table
from steward.replay.experiment.runs import ExperimentRun, list_runs, load_run, run_named, run_names
from steward.replay.experiment.summary import RunOutline
from steward.studies.closed_loop import report as loop_report
from steward.studies.closed_loop import summary as closed_loop
from steward.studies.closed_loop.result import ClosedLoopRun, closed_loop_store

StoredReplay = ExperimentRun | ClosedLoopRun


def list_replays(research: Path) -> list[StoredReplay]:
    """Newest first."""
    found: list[StoredReplay] = [*list_runs(research), *closed_loop_store(research).load_readable()]
    return sorted(found, key=lambda each: (each.finished_at, each.id), reverse=True)


def every_outline(research: Path) -> list[RunOutline]:
    return [outline_of(run) for run in list_replays(research)]


def load_replay(research: Path, name: str) -> StoredReplay:
    """By its id, or the start of it."""
    store = closed_loop_store(research)
    found = run_named(name, [*store.names(), *run_names(research)])
    return store.load(found) if found in store.names() else load_run(research, found)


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
        return reasoning_table(reasoning_of(research, run))
    if isinstance(run, ClosedLoopRun):
        if name in closed_loop.TABLES:
            return closed_loop.TABLES[name](run)
    elif name in summary.TABLES:
        return summary.TABLES[name](run)
    raise InputError(
        f"Run {run.id} has no table of {name}. A closed loop has fills, and any other replay has "
        "differences."
    )
