"""Finished comparisons and their runs, one JSON file each in `<home>/research/comparisons/`."""

import re
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

from pydantic import ValidationError

from steward.errors import InputError
from steward.market.files.saved_text import read_text
from steward.memory.columns import adapter
from steward.replay.compare.run import Run
from steward.replay.compare.standings import Finding, Row
from steward.replay.stored import MOST_BYTES, read_folder, read_stored, store

FORMAT = 1
"""Fields added later need defaults. Anything else needs a new number, and a reader for the old."""

_ID = re.compile(r"[0-9a-f]{10}")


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
    """Dollars, on the calls of all its reruns, whenever they were paid for."""


def save_comparison(research: Path, comparison: DeskComparison) -> None:
    store(_folder(research) / f"{comparison.id}.json", comparison)


def list_comparisons(research: Path) -> list[DeskComparison]:
    """Newest first."""
    found = read_folder(_folder(research), DeskComparison, FORMAT)
    return sorted(found, key=lambda each: (each.finished_at, each.id), reverse=True)


def load_comparison(research: Path, name: str) -> DeskComparison:
    path = _folder(research) / f"{name}.json"
    if not (_ID.fullmatch(name) and path.is_file()):
        raise InputError(f"No comparison is called {name[:40]!r}. Run `steward compare` first.")
    return read_stored(path, DeskComparison, FORMAT)


def keep_run(research: Path, key: str, run: Run) -> None:
    store(_run_path(research, key), run)


def kept_run(research: Path, key: str) -> Run | None:
    """None where it is missing or damaged: it can always be run again."""
    try:
        run: Run = adapter(Run).validate_json(read_text(_run_path(research, key), MOST_BYTES))
    except (InputError, ValidationError):
        return None
    return run


def _folder(research: Path) -> Path:
    return research / "comparisons"


def _run_path(research: Path, key: str) -> Path:
    return _folder(research) / f"runs-{FORMAT}" / f"{key}.json"
