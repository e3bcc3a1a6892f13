"""Scores a home's record or a bundle's, for `report` and `rescore` and for `Lab`."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date

from steward.errors import InputError
from steward.journal.database import Journal
from steward.operations.bundle_record import require_account, what_it_lacks
from steward.replay.recording import Recording
from steward.studies.journal_window import JournalWindow, read_window
from steward.studies.performance.result import PerformanceReport, report

_MOST_COST_BPS = 1000


def window_of(
    journal: Journal, first: date | None, last: date | None, bundled: bool
) -> JournalWindow | None:
    """A bundle's starts with its first decision: the close before that is only a starting point."""
    if bundled:
        require_account(journal)
        first = Recording(journal).days(first, last)[0]
    return read_window(journal, first, last)


def performance_of(
    window: JournalWindow, trials: int, benchmarks: Sequence[str], bundled: bool
) -> PerformanceReport:
    found = report(window, trials, benchmarks)
    if not bundled:
        return found
    caveats = (*found.scope.caveats, what_it_lacks(window.journal))
    return replace(found, scope=replace(found.scope, caveats=caveats))


def check_cost(cost_bps: float) -> None:
    if not 0 <= cost_bps <= _MOST_COST_BPS:
        raise InputError(f"--cost-bps cannot be {cost_bps:g}. Give 0 to {_MOST_COST_BPS}.")
