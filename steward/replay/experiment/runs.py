"""Finished experiments, one JSON file each in `<home>/research/runs/`."""

import hashlib
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import structlog
from pydantic import BaseModel, ValidationError

from steward.agents.desks.catalogue import ROLES
from steward.agents.saved_text import read_text
from steward.errors import InputError
from steward.memory.columns import adapter
from steward.replay.engine.arm import Arm
from steward.replay.experiment.design import Design
from steward.replay.experiment.trial import Trial
from steward.replay.experiment.verdict import Verdict

FORMAT = 1
"""Fields added later need defaults. Anything else needs a new number, and a reader for the old."""

_ID = re.compile(r"[0-9a-f]{1,10}")
_MOST_BYTES = 128 * 1024 * 1024

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class Run:
    format: int
    id: str
    finished_at: datetime
    version: str
    record: str
    """What kind of record was replayed: live, a backtest, generated prices."""
    bundle: str | None
    baseline: str
    candidate: str
    prompts: dict[str, str]
    """The candidate's, where they are not the baseline's."""
    cutoffs: dict[str, date | None]
    """The training cutoff of each model that was asked, where it is known."""
    spent: Decimal
    """By the commands that ran it to its end. Replies that were already kept cost nothing."""
    trial: Trial
    verdict: Verdict


class _Header(BaseModel):
    format: int


def run_id(design: Design, days: Sequence[date], bundle: str | None, repeat: int) -> str:
    """The same experiment gets the same id, so that resuming it counts as one try."""

    def described(arm: Arm) -> object:
        cast = [
            (arm.role_minds.get(name), arm.models.choice(role), arm.prompts.text(name))
            for name, role in sorted(ROLES.items())
        ]
        return cast, arm.mind, arm.desk, sorted(arm.memory_off)

    arms = described(design.baseline), described(design.candidate)
    whole = ascii((arms, sorted(design.roles), list(days), bundle, repeat))
    return hashlib.sha256(whole.encode()).hexdigest()[:10]


def save_run(research: Path, run: Run) -> None:
    path = research / "runs" / f"{run.id}.json"
    draft = path.with_suffix(f".{os.getpid()}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(adapter(Run).dump_json(run))
        draft.replace(path)
    except OSError as error:
        raise InputError(
            f"Cannot store the run in {path.parent}: {error.strerror}. Check the disk and the "
            "folder's permissions, or choose another --home."
        ) from None


def list_runs(research: Path) -> list[Run]:
    """Newest first. A file that cannot be read is left out; `load_run` says why."""
    runs = []
    for path in (research / "runs").glob("*.json"):
        try:
            runs.append(_read(path))
        except InputError as error:
            log.warning("run_unreadable", cause=str(error))
    return sorted(runs, key=lambda run: (run.finished_at, run.id), reverse=True)


def load_run(research: Path, name: str) -> Run:
    """By its id, or the start of it."""
    found = list((research / "runs").glob(f"{name}*.json")) if _ID.fullmatch(name) else []
    if len(found) != 1:
        raise InputError(
            f"{'More than one' if found else 'No'} run is called {name[:40]!r}. "
            "`steward replay list` shows their ids."
        )
    return _read(found[0])


def _read(path: Path) -> Run:
    text = read_text(path, _MOST_BYTES)
    try:
        if _Header.model_validate_json(text).format > FORMAT:
            raise InputError(f"{path} was written by a newer version. Upgrade Steward to open it.")
        run: Run = adapter(Run).validate_json(text)
    except ValidationError:
        raise InputError(f"{path} is damaged. Delete it and run the experiment again.") from None
    return run
