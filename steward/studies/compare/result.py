"""Finished comparisons and their runs, one JSON file each in `<home>/research/comparisons/`."""

from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

from steward.errors import InputError
from steward.store import ResultStore, newest_first
from steward.studies.compare.desk_run import DeskRun
from steward.studies.compare.ranking import HypothesisTest, RankingEntry

FORMAT = 1


@dataclass(frozen=True, slots=True)
class StoredComparison:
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
    rows: tuple[RankingEntry, ...]
    findings: tuple[HypothesisTest, ...]
    configurations: tuple[str, ...]
    """A fingerprint of each desk and signal that was tried."""
    trials: int
    """Those, and the others that this home has tried on any of these days."""
    spent: Decimal
    """Dollars, on the calls of all its reruns, whenever they were paid for."""
    overrides: str = ""
    """The settings that all its reruns had in place of the home's."""


def list_comparisons(research: Path) -> list[StoredComparison]:
    return newest_first(comparison_store(research).load_readable())


def load_comparison(research: Path, name: str) -> StoredComparison:
    if name not in comparison_store(research).names():
        raise InputError(f"No comparison is called {name[:40]!r}. Run `steward compare` first.")
    return comparison_store(research).load(name)


def kept_run(research: Path, key: str) -> DeskRun | None:
    """Loads a stored rerun. None where it is missing or damaged: it can be run again."""
    try:
        return rerun_store(research).load(key)
    except InputError:
        return None


def comparison_store(research: Path) -> ResultStore[StoredComparison]:
    return ResultStore(research / "comparisons", StoredComparison, FORMAT)


def rerun_store(research: Path) -> ResultStore[DeskRun]:
    return ResultStore(research / "comparisons" / f"runs-{FORMAT}", DeskRun)
