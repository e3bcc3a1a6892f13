"""A real prompt repository, an operator at its git prompt, and learnings that pass the gate."""

import contextlib
import subprocess
import sys
from datetime import UTC, datetime

from steward.agents.learning import DigestFigure, Learning
from steward.evolution import worktree
from steward.evolution.repository import Repository
from steward.journal.database import Journal
from steward.market.clock import SimulatedClock

NOW = datetime(2026, 9, 30, 21, tzinfo=UTC)
FIGURES = (
    DigestFigure("hit_rate", 0.41667, 60, "Share of bullish calls that rose"),
    DigestFigure("thin", 0.9, 3, "A figure with few samples"),
)
TEXTS = (
    "Prefer smaller weights when VIX is above 25.",
    "After a stop is hit, wait for a fresh signal before re-entering.",
    "Discount breakouts that come on thin volume.",
    "Treat rumours of mergers as neutral until confirmed.",
)


def prepared(path):
    repository = Repository(path, SimulatedClock(NOW))
    repository.prepare()
    return repository


def proposal(**changes):
    return {
        "agent": "technical",
        "text": TEXTS[0],
        "evidence": [{"id": "hit_rate", "value": 0.417}],
        "expected_effect": {"measure": "new_exposure", "direction": "down"},
    } | changes


def learning(text=TEXTS[0], **changes):
    return Learning.model_validate(proposal(text=text, **changes))


def add(repository, text=TEXTS[0], cycle="2026Q2", **changes):
    """Commit a learning without the gate."""
    return repository.commit(
        learning(text, **changes),
        verdict="effective",
        cycle=cycle,
        parent=repository.baseline().commit,
        figures=FIGURES,
    )


def git(repository, *arguments):
    identity = ["-c", "user.name=Operator", "-c", "user.email=operator@localhost"]
    command = ["git", "-C", str(repository.path), *identity, *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def commit_by_hand(repository, path, content):
    file = repository.path / path
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    git(repository, "add", path)
    git(repository, "commit", "-m", f"Edit {path}")


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


class Crash(BaseException):
    pass


@contextlib.contextmanager
def dying(at):
    """Stop dead before the n-th write to git, a file or the journal: from then on none runs."""
    steps = []

    def watch(frame, event, _):
        code = frame.f_code
        if code.co_filename != worktree.__file__ and code is not Journal.add.__code__:
            return
        step = frame.f_locals["arguments"][0] if code.co_name == "git" else code.co_name
        if step in ("init", "fast-import", "reset", "_write", "_settle", "add"):
            steps.append(step)
            if len(steps) > at:
                raise Crash

    def rearm(frame, event, _):  # Python drops a trace function that raises
        if sys.gettrace() is None:
            sys.settrace(watch)

    previous = sys.gettrace()
    sys.settrace(watch)
    sys.setprofile(rearm)
    try:
        with contextlib.suppress(Crash):
            yield steps
    finally:
        sys.setprofile(None)
        sys.settrace(previous)
