"""Finished closed-loop runs, one JSON file each in `<home>/research/closed-loop/`."""

from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from enum import StrEnum
from pathlib import Path

from steward.core.orders import Fill
from steward.replay.experiment.verdict import Outcomes
from steward.store import ResultStore
from steward.studies.closed_loop.steps import EvidenceGap

FORMAT = 1


class ArmKind(StrEnum):
    BASELINE = "baseline"
    RERUN = "rerun"
    CANDIDATE = "candidate"


@dataclass(frozen=True, slots=True)
class ArmFigures:
    """How one arm traded. From `days` on, it is compared with the baseline."""

    kind: ArmKind
    name: str
    end_equity: float
    total_return: float | None
    max_drawdown: float | None
    exposure: float
    fills: int
    stop_outs: int
    """Each is a symbol that its stop sold on a day, in however many fills."""
    turnover: float
    """One way, in multiples of equity a year."""
    sharpe: float | None
    deflated: float | None
    days: int | None = None
    days_left_out: int | None = None
    days_changed: int | None = None
    """Those on which its fills are not the baseline's."""
    difference: float | None = None
    """The mean daily return less the baseline's, with the market's part taken out."""
    low: float | None = None
    high: float | None = None
    adjusted_p: float | None = None
    verdict: Outcomes | None = None

    @property
    def label(self) -> str:
        return self.name if self.kind is ArmKind.CANDIDATE else self.kind.value


@dataclass(frozen=True, slots=True)
class StoredArm:
    figures: ArmFigures
    configuration: str
    """A fingerprint of all that decides how it trades."""
    equity: dict[date, float]
    differences: dict[date, float]
    fills: list[Fill]
    failures: dict[date, str]
    gaps: dict[EvidenceGap, dict[date, tuple[str, ...]]]


@dataclass(frozen=True, slots=True)
class AccountMatch:
    """The baseline's fills against the account's own."""

    fills: int
    """The account's."""
    first_difference: date | None


@dataclass(frozen=True, slots=True)
class ClosedLoopRun:
    format: int
    id: str
    finished_at: datetime
    version: str
    record: str
    """The kind of record that was replayed, or of data that was traded."""
    replayed: bool
    """False for a sweep of `simulate`."""
    bundle: str | None
    days: tuple[date, ...]
    arms: tuple[StoredArm, ...]
    """The baseline comes first."""
    account: AccountMatch | None
    trials: int
    """Its configurations, and the others that this home has run so on any of these days."""
    prompts: dict[str, str]
    cutoffs: dict[str, date | None]
    other_server: bool
    spent: Decimal
    """Research's dollars for all its calls, whenever they were paid."""
    notes: tuple[str, ...]

    @property
    def candidates(self) -> list[ArmFigures]:
        return [arm.figures for arm in self.arms if arm.figures.kind is ArmKind.CANDIDATE]

    @property
    def candidate(self) -> str:
        names = [each.name for each in self.candidates] or ["no change"]
        more = f" and {len(names) - 1} more" if len(names) > 1 else ""
        return f"{names[0]}{more}, {'closed loop' if self.replayed else 'simulated'}"


def closed_loop_store(research: Path) -> ResultStore[ClosedLoopRun]:
    return ResultStore(research / "closed-loop", ClosedLoopRun, FORMAT)
