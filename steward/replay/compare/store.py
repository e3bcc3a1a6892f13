"""Finished comparisons and their runs, one JSON file each in `<home>/research/comparisons/`."""

import os
import re
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

import structlog
from pydantic import BaseModel, ValidationError

from steward.agents.saved_text import read_text
from steward.errors import InputError
from steward.memory.columns import adapter
from steward.replay.compare.run import Run
from steward.replay.compare.standings import Finding, Row

FORMAT = 1
"""Fields added later need defaults. Anything else needs a new number, and a reader for the old."""

_ID = re.compile(r"[0-9a-f]{10}")
_MOST_BYTES = 64 * 1024 * 1024

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class DeskComparison:
    format: int
    id: str
    finished_at: datetime
    version: str
    first: date
    last: date
    days: int
    seeds: int
    evidence: str
    """The kind of evidence, with its flags."""
    caveats: tuple[str, ...]
    rows: tuple[Row, ...]
    findings: tuple[Finding, ...]
    configurations: tuple[str, ...]
    """A fingerprint of each desk and signal that was tried."""
    trials: int
    """Those, and the others that this home has tried on any of these days."""
    spent: Decimal
    """Dollars, by the command that finished it. What was already kept costs nothing."""


class _Header(BaseModel):
    format: int


def save_comparison(research: Path, comparison: DeskComparison) -> None:
    _write(_folder(research) / f"{comparison.id}.json", comparison)


def list_comparisons(research: Path) -> list[DeskComparison]:
    """Newest first. A file that cannot be read is left out; `load_comparison` says why."""
    found = []
    for path in _folder(research).glob("*.json"):
        try:
            found.append(load_comparison(research, path.stem))
        except InputError as error:
            log.warning("comparison_unreadable", cause=str(error))
    return sorted(found, key=lambda each: (each.finished_at, each.id), reverse=True)


def load_comparison(research: Path, name: str) -> DeskComparison:
    path = _folder(research) / f"{name}.json"
    if not (_ID.fullmatch(name) and path.is_file()):
        raise InputError(f"No comparison is called {name[:40]!r}. Run `steward compare` first.")
    text = read_text(path, _MOST_BYTES)
    try:
        if _Header.model_validate_json(text).format > FORMAT:
            raise InputError(f"{path} was written by a newer version. Upgrade Steward to open it.")
        comparison: DeskComparison = adapter(DeskComparison).validate_json(text)
    except ValidationError:
        raise InputError(f"{path} is damaged. Delete it and compare again.") from None
    return comparison


def keep_run(research: Path, key: str, run: Run) -> None:
    _write(_run_path(research, key), run)


def kept_run(research: Path, key: str) -> Run | None:
    """None where it is missing or damaged: it can always be run again."""
    try:
        run: Run = adapter(Run).validate_json(read_text(_run_path(research, key), _MOST_BYTES))
    except (InputError, ValidationError):
        return None
    return run


def _folder(research: Path) -> Path:
    return research / "comparisons"


def _run_path(research: Path, key: str) -> Path:
    return _folder(research) / f"runs-{FORMAT}" / f"{key}.json"


def _write(path: Path, value: DeskComparison | Run) -> None:
    kind: Any = type(value)
    draft = path.with_suffix(f".{os.getpid()}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(adapter(kind).dump_json(value))
        draft.replace(path)
    except OSError as error:
        raise InputError(
            f"Cannot store the comparison in {path.parent}: {error.strerror}. Check the disk and "
            "the folder's permissions, or choose another --home."
        ) from None
