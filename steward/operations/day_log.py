"""The daily decision log: one day's steps, agent calls, targets, orders and fills."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal
from enum import StrEnum

from steward.core.intents import Target
from steward.core.orders import Cause, Fill, Side
from steward.errors import InputError
from steward.journal.database import Between, Journal
from steward.journal.provenance import Provenance, read_provenance
from steward.journal.records import MindKind, Outcome, Snapshot, Step, StepStatus
from steward.journal.tables import CallRow, ClosedLotRow, CloseRow, DecisionRow, FillRow, StepRow
from steward.operations.alerts import Notice, notices
from steward.operations.symbol_log import LineKind, LogLine, matured_grades, symbol_log
from steward.studies.grounding.citations import NumberMention, ungrounded_in


@dataclass(frozen=True, slots=True)
class FillTotal:
    at: datetime
    """Of the first fill."""
    symbol: str
    side: Side
    cause: Cause
    shares: int
    price: Decimal
    """The mean, weighted by shares."""
    value: Decimal
    """Before fees."""
    profit: Decimal | None
    """Realised, after fees. None where no lot was closed."""
    estimated: bool
    """A price behind these figures is an estimate."""


def day_fills(journal: Journal, day: date) -> list[FillTotal]:
    """In order of time."""
    groups: dict[tuple[str, Side, Cause], list[Fill]] = defaultdict(list)
    for fill in sorted(journal.values(FillRow.fill, day=day), key=lambda fill: fill.at):
        groups[fill.symbol, fill.side, fill.cause].append(fill)
    closed, totals = journal.rows(ClosedLotRow, day=day), []
    for (symbol, side, cause), fills in groups.items():
        sold = closed if side is Side.SELL else ()
        lots = [row.lot for row in sold if (row.symbol, row.lot.closed_by) == (symbol, cause)]
        shares = sum(fill.shares for fill in fills)
        value = sum((fill.shares * fill.price for fill in fills), Decimal(0))
        profit = round(sum((lot.profit for lot in lots), Decimal(0)), 2) if lots else None
        estimated = any(fill.estimated for fill in fills) or any(lot.estimated for lot in lots)
        figures = shares, round(value / shares, 4), round(value, 2), profit, estimated
        totals.append(FillTotal(fills[0].at, symbol, side, cause, *figures))
    return totals


class DecisionOutcome(StrEnum):
    """How a step's decision ended. These are different things and must look different."""

    TRADED = "traded"
    HELD = "held"
    BLOCKED = "blocked"
    FAILED = "failed"


@dataclass(frozen=True, slots=True)
class LoggedCall:
    id: int
    at: datetime
    step: Step
    role: str
    subject: str
    mind: MindKind
    model: str | None
    outcome: Outcome
    summary: str
    dropped: tuple[str, ...]
    cost: Decimal
    ungrounded: tuple[NumberMention, ...]
    """Numbers that a model cited and that its input does not account for."""


@dataclass(frozen=True, slots=True)
class Failure:
    role: str
    cause: str


@dataclass(frozen=True, slots=True)
class StepState:
    step: Step
    status: StepStatus
    at: datetime
    detail: str
    verdict: DecisionOutcome | None


@dataclass(frozen=True, slots=True)
class Exposure:
    """The share of equity invested at each stage of the morning's decision, and at the close."""

    intended: float
    after_sizer: float
    after_rules: float
    after_risk_manager: float
    realised: float | None


@dataclass(frozen=True, slots=True)
class DayLog:
    date: date
    evidence: str
    exchange: str
    currency: str
    desk: str | None
    steps: list[StepState]
    notices: list[Notice]
    calls: list[LoggedCall]
    failures: list[Failure]
    targets: list[Target]
    disagreements: list[str]
    """Symbols on which one role was bullish and another bearish."""
    exposure: Exposure | None
    lines: list[LogLine]
    matured: list[LogLine]
    close: Snapshot | None
    fills: list[FillTotal]


def provenance_of(journal: Journal) -> Provenance:
    if (provenance := read_provenance(journal)) is None or last_day(journal) is None:
        raise InputError(
            "Nothing has traded in this home yet. Try `steward simulate` or `steward run`."
        )
    return provenance


def last_day(journal: Journal, through: date = date.max) -> date | None:
    row = journal.latest(StepRow, day=Between(last=through))
    return row.day if row else None


def next_day(journal: Journal, after: date) -> date | None:
    row = journal.earliest(StepRow, day=Between(after + timedelta(1))) if after < date.max else None
    return row.day if row else None


def recorded_day(journal: Journal, day: date | None) -> date:
    """That day if the journal has it; with None, the last that it has."""
    provenance_of(journal)
    found = last_day(journal, day or date.max)
    if found is None or (day and found != day):
        nearest = filter(None, (found, next_day(journal, day or date.max)))
        raise InputError(
            f"The journal has no trading day {day}. Try {' or '.join(map(str, nearest))}."
        )
    return found


def day_log(journal: Journal, day: date | None = None) -> DayLog:
    with journal.batch():
        provenance, day = provenance_of(journal), recorded_day(journal, day)
        decisions = {row.step: row for row in journal.rows(DecisionRow, day=day)}
        morning = decisions.get(Step.MORNING)
        close = next(iter(journal.values(CloseRow.snapshot, day=day)), None)
        calls, lines = calls_on(journal, day), symbol_log(journal, day)
        return DayLog(
            day,
            provenance.label,
            provenance.exchange,
            provenance.currency,
            morning.desk if morning else None,
            _steps(journal, day, decisions, lines),
            notices(journal, day),
            calls,
            [Failure(c.role, c.summary) for c in calls if c.outcome is Outcome.FAILED],
            list(morning.decision.targets) if morning else [],
            _disagreements(lines),
            _exposure(morning, close) if morning and not morning.decision.failed else None,
            lines,
            matured_grades(journal, day),
            close,
            day_fills(journal, day),
        )


def calls_on(journal: Journal, day: date) -> list[LoggedCall]:
    """A role that abstained on every try of a step is listed once."""
    rows = {
        (r.step, r.role, r.subject, r.summary) if r.outcome is Outcome.ABSTAINED else r.id: r
        for r in journal.rows(CallRow, day=day)
    }.values()
    return [
        LoggedCall(
            row.id or 0,
            row.at,
            row.step,
            row.role,
            row.subject,
            row.mind,
            row.exchange.model or row.exchange.requested_model if row.exchange else None,
            row.outcome,
            row.summary,
            row.dropped,
            Decimal(row.cost_micros).scaleb(-6),
            ungrounded_in(journal, row),
        )
        for row in rows
    ]


def _steps(
    journal: Journal, day: date, decisions: dict[Step, DecisionRow], lines: list[LogLine]
) -> list[StepState]:
    rows = journal.rows(StepRow, day=day)
    return [
        StepState(step, row.status, row.at, row.detail, _verdict(decisions.get(step), lines))
        for step, row in {row.step: row for row in rows}.items()
    ]


def _verdict(row: DecisionRow | None, lines: list[LogLine]) -> DecisionOutcome | None:
    if row is None:
        return None
    if row.decision.failed:
        return DecisionOutcome.FAILED
    if row.step is not Step.MORNING and not row.decision.books.before:
        return None  # A review of no holdings has nothing to decide.
    if row.decision.plan.trades:
        return DecisionOutcome.TRADED
    refused = any(line.kind is LineKind.REFUSAL and line.at == row.at for line in lines)
    return DecisionOutcome.BLOCKED if refused else DecisionOutcome.HELD


def _disagreements(lines: list[LogLine]) -> list[str]:
    signs: dict[str, set[bool]] = defaultdict(set)
    for line in lines:
        if line.score:
            signs[line.symbol].add(line.score > 0)
    return sorted(symbol for symbol, seen in signs.items() if len(seen) == 2)


def _exposure(row: DecisionRow, close: Snapshot | None) -> Exposure:
    books = row.decision.books
    intended, sized, screened, final = (
        sum(b.values()) for b in (books.intended, books.sized, books.screened, books.final)
    )
    return Exposure(intended, sized, screened, final, close.invested if close else None)
