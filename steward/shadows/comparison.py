"""Compares each shadow with the account, by an interval that may be read every day."""

from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from enum import StrEnum
from typing import Any

from steward.errors import InputError, StorageError
from steward.home_folder import HomeFolder
from steward.journal.database import Between, Journal
from steward.journal.records import Outcome, Snapshot, Step, StepStatus
from steward.journal.tables import BarsRow, CallRow, CloseRow, StepRow
from steward.shadows.folders import ShadowFolder, ShadowRecord, shadow_folders
from steward.statistics.sequential import SequentialInterval, confidence_sequence

_DECIDING = Step.PREMARKET, Step.MORNING, Step.MIDDAY, Step.CLOSE_REVIEW


class ShadowVerdict(StrEnum):
    BETTER = "better"
    WORSE = "worse"
    INCONCLUSIVE = "inconclusive"


@dataclass(frozen=True, slots=True)
class ShadowComparison:
    name: str
    days: int = 0
    """Those in the comparison."""
    difference: float | None = None
    """The mean daily return less the account's, with the market's part taken out."""
    low: float | None = None
    high: float | None = None
    verdict: ShadowVerdict = ShadowVerdict.INCONCLUSIVE
    days_left_out: int = 0
    """The account closed them, and the shadow failed, lacked budget or did not run."""
    first_day: date | None = None
    overrides: dict[str, Any] = field(default_factory=dict)
    model_cost: Decimal = Decimal(0)
    """Dollars paid for its own calls, since `first_day`."""
    model_cost_alone: Decimal = Decimal(0)
    """With the answers that it reused, too: what these settings would cost as the account."""
    account_model_cost: Decimal = Decimal(0)
    ended: bool = False
    failure: str = ""
    """Why it stopped, or why its latest day was left out."""


def compare_shadows(home: HomeFolder[object], account: Journal) -> list[ShadowComparison]:
    """Every record in the home. One that cannot be read has only its `failure`."""
    comparisons = []
    for folder in shadow_folders(home):
        try:
            comparisons.append(_compare_folder(folder, account))
        except (InputError, StorageError, OSError) as error:
            comparisons.append(ShadowComparison(folder.name, failure=str(error)))
    return comparisons


def _compare_folder(folder: ShadowFolder, account: Journal) -> ShadowComparison:
    if (record := folder.read()) is None or not folder.journal_path.is_file():
        raise InputError(f"{folder.journal_path} is missing.")
    with Journal(folder.journal_path) as shadow:
        return compare(folder.name, record, shadow, account)


def compare(name: str, record: ShadowRecord, shadow: Journal, account: Journal) -> ShadowComparison:
    last_close = shadow.latest(CloseRow) if record.ended else None
    last = (last_close.day if last_close else record.first_day) if record.ended else None
    span = Between(record.first_day, last)
    differences, left_out = daily_differences(shadow, account, span)
    interval = confidence_sequence(list(differences.values()))
    calls = list(filter(None, shadow.values(CallRow.exchange, day=span, mind="model")))
    paid = sum((call.cost for call in calls), Decimal(0))
    latest = max([*differences, *left_out], default=None)
    return ShadowComparison(
        name,
        interval.days,
        interval.effect,
        interval.low,
        interval.high,
        _verdict(interval),
        len(left_out),
        record.first_day,
        record.overrides,
        paid,
        paid + sum(call.saved for call in calls),
        Decimal(sum(account.values(CallRow.cost_micros, day=span))) / 1_000_000,
        record.ended,
        record.failure or (left_out.get(latest, "") if latest else ""),
    )


def daily_differences(
    shadow: Journal, account: Journal, span: Between
) -> tuple[dict[date, float], dict[date, str]]:
    """The shadow's return less the account's by day, and why each other day is left out.

    The difference in exposure times the benchmark's return is taken off. Exposure is that of the
    close before, since the day's own depends on what the market did.
    """
    bars = account.rows(BarsRow, day=span)
    market = {row.day: row.benchmark_return for row in bars}
    ours, theirs, failed = _closes(shadow, span), _closes(account, span), _failures(shadow, span)
    last_graded = max(market, default=date.min)
    differences, left_out, tilt = {}, {}, 0.0
    for day, close in theirs.items():
        if day > last_graded:
            break
        own, other, benchmark = _return(ours.get(day)), _return(close), market.get(day)
        if day in failed or own is None or other is None:
            left_out[day] = failed.get(day, "no close was recorded")
        elif tilt and benchmark is None:
            left_out[day] = "the benchmark has no price"
        else:
            differences[day] = own - other - tilt * (benchmark or 0)
        if day in ours:
            tilt = ours[day].net_exposure - close.net_exposure
    return differences, left_out


def _closes(journal: Journal, span: Between) -> dict[date, Snapshot]:
    return dict(sorted((row.day, row.snapshot) for row in journal.rows(CloseRow, day=span)))


def _return(close: Snapshot | None) -> float | None:
    if close is None or close.equity is None or not close.previous_equity:
        return None
    return float(close.equity) / close.previous_equity - 1


def _failures(shadow: Journal, span: Between) -> dict[date, str]:
    """A step that failed and then succeeded is no failure."""
    ended = StepStatus.DONE, StepStatus.FAILED, StepStatus.MISSED
    rows = shadow.rows(StepRow, day=span, step=_DECIDING, status=ended)
    steps = {(row.day, row.step): row for row in rows}
    unfinished = (row for row in steps.values() if row.status is not StepStatus.DONE)
    calls = shadow.rows(CallRow, day=span, outcome=Outcome.FAILED)
    return {row.day: f"{row.role}: {row.summary}" for row in reversed(calls)} | {
        row.day: f"{row.step}: {row.detail}" for row in reversed(list(unfinished))
    }


def _verdict(interval: SequentialInterval) -> ShadowVerdict:
    if not interval.significant:
        return ShadowVerdict.INCONCLUSIVE
    return ShadowVerdict.BETTER if (interval.effect or 0) > 0 else ShadowVerdict.WORSE
