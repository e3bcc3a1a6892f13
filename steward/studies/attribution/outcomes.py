"""What followed refusals and sales, and how the two graders compare."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from enum import StrEnum

import numpy as np

from steward.agents.roles.evening import EVENING, EveningReport
from steward.core.grades import HEADLINE_HORIZON, HORIZONS, Grade, grade
from steward.core.orders import Cause, Side
from steward.core.plan import Stage
from steward.core.reasons import Reason
from steward.journal.records import Outcome
from steward.journal.study_queries import grades_matured
from steward.journal.tables import AdjustmentRow, CallRow, ClosedLotRow, GradeRow
from steward.market.bars import Floats
from steward.statistics.information import correlation_in_time
from steward.statistics.paired import PairedTest, mean_effect
from steward.studies.journal_window import JournalWindow

TRAILING_SESSIONS = 20
_LEAST_PURCHASES = 5


class ExitReason(StrEnum):
    AGENT = "agent"
    STOP = "stop"
    BREAKER = "breaker"
    OPERATOR = "operator"
    """Or someone who traded the account directly."""

    @classmethod
    def of(cls, cause: Cause) -> "ExitReason":
        others = {Cause.STOP: cls.STOP, Cause.BREAKER: cls.BREAKER}
        return cls.AGENT if cause.is_agent else others.get(cause, cls.OPERATOR)


@dataclass(frozen=True, slots=True)
class RefusedTrades:
    """Trades, or parts of trades, that one reason kept from happening."""

    stage: Stage
    reason: Reason
    trades: int
    mean_weight: float
    advantage: PairedTest
    """What they would have made over the benchmark in five days. Above zero, refusing cost."""


@dataclass(frozen=True, slots=True)
class ReturnAfterSales:
    closed_by: ExitReason
    sales: int
    """One day's sales of a symbol count as one."""
    proceeds: float
    realised_profit: float
    left_behind: dict[int, float | None]
    """By horizon, the money that the shares sold went on to make. None until a sale matures."""
    excess_return: PairedTest
    """What they made over the benchmark in five days."""


@dataclass(frozen=True, slots=True)
class AgentSales:
    exits: ReturnAfterSales
    """Sales that were meant to close the position."""
    trims: ReturnAfterSales


@dataclass(frozen=True, slots=True)
class GraderAgreement:
    """The Evening Analyst's grade on the day of a trade, beside code's five days later."""

    side: Side
    trades: int
    agreed: int
    agreed_by_chance: float
    """How many would agree if each kept its mix of grades and gave them out at random."""
    analyst: dict[Grade, int]
    code: dict[Grade, int]


@dataclass(frozen=True, slots=True)
class ExposureCorrelation:
    """Rank correlations of exposure with the hit rate of the purchases that had just matured."""

    intended: PairedTest
    realised: PairedTest


def refused(window: JournalWindow) -> tuple[RefusedTrades, ...]:
    groups: dict[tuple[Stage, Reason], list[tuple[date, float, float]]] = defaultdict(list)
    for row in window.rows(AdjustmentRow):
        if row.weight_before == row.weight_after:
            continue
        weight, then = row.weight_before - row.weight_after, window.row_of(row.day)
        (excess,) = window.matrix.excess_return([row.symbol], then, HEADLINE_HORIZON)
        groups[row.stage, row.reason].append((row.day, abs(weight), np.sign(weight) * excess))
    order = sorted(groups, key=lambda key: (list(Stage).index(key[0]), -len(groups[key]), key[1]))
    return tuple(
        RefusedTrades(
            *key,
            len(groups[key]),
            float(np.mean([weight for _, weight, _ in groups[key]])),
            _by_day(groups[key]),
        )
        for key in order
    )


def read_grades(window: JournalWindow) -> list[GradeRow]:
    """Reads the grades of trades that were made and that matured inside the window."""
    grades = grades_matured(window.journal, window.first, window.last)
    return [row for row in grades if row.traded_on >= window.first]


def left_behind(window: JournalWindow, grades: list[GradeRow]) -> tuple[ReturnAfterSales, ...]:
    lots = _lots_sold(window)
    found = [_after_sales(exit_reason, lots, grades) for exit_reason in ExitReason]
    return tuple(
        each
        for each in found
        if each.closed_by is not ExitReason.OPERATOR or each.sales or any(each.left_behind.values())
    )


def exits_and_trims(window: JournalWindow, grades: list[GradeRow]) -> AgentSales:
    lots = _lots_sold(window)
    closing = {
        (row.day, row.symbol)
        for day in window.days
        for row in day.fills
        if (goal := window.goals.get(row.goal_key or ""))
        and goal.cause.is_agent
        and not goal.shares
    }

    def sales(whole: bool) -> ReturnAfterSales:
        return _after_sales(
            ExitReason.AGENT,
            [row for row in lots if ((row.day, row.symbol) in closing) is whole],
            [row for row in grades if ((row.traded_on, row.symbol) in closing) is whole],
        )

    return AgentSales(exits=sales(whole=True), trims=sales(whole=False))


def _lots_sold(window: JournalWindow) -> list[ClosedLotRow]:
    return [
        row
        for row in window.rows(ClosedLotRow)
        if not row.lot.estimated and row.lot.closed_by is not Cause.CORPORATE_ACTION
    ]


def _after_sales(
    exit_reason: ExitReason, lots: list[ClosedLotRow], grades: list[GradeRow]
) -> ReturnAfterSales:
    closed = [row for row in lots if ExitReason.of(row.lot.closed_by) is exit_reason]
    sales = [g for g in grades if g.side is Side.SELL and ExitReason.of(g.cause) is exit_reason]
    at = {horizon: [g for g in sales if g.horizon == horizon] for horizon in HORIZONS}
    return ReturnAfterSales(
        exit_reason,
        len({(row.day, row.symbol) for row in closed}),
        float(sum(row.lot.proceeds for row in closed)),
        float(sum(row.lot.profit for row in closed)),
        {
            horizon: sum(g.notional * g.symbol_return for g in rows) if rows else None
            for horizon, rows in at.items()
        },
        _by_day((g.traded_on, g.notional, _excess(g)) for g in at[HEADLINE_HORIZON]),
    )


def agreement(window: JournalWindow, grades: list[GradeRow]) -> tuple[GraderAgreement, ...]:
    calls = window.rows(CallRow, role=EVENING.name, outcome=Outcome.REPORTED)
    said = {
        (call.day, each.symbol, each.side): each.grade
        for call in calls
        for each in EveningReport.model_validate(call.report).grades
    }
    matured: dict[tuple[date, str, Side], list[GradeRow]] = defaultdict(list)
    for row in grades:
        if row.horizon == HEADLINE_HORIZON:
            matured[row.traded_on, row.symbol, row.side].append(row)
    found = []
    for side in Side:
        pairs = [(said[k], _one_grade(matured[k])) for k in said if k[2] is side and k in matured]
        if not pairs:
            continue
        analyst, code = (Counter(column) for column in zip(*pairs, strict=True))
        found.append(
            GraderAgreement(
                side,
                len(pairs),
                sum(first is second for first, second in pairs),
                sum(analyst[g] * code[g] for g in Grade) / len(pairs),
                {g: analyst[g] for g in Grade},
                {g: code[g] for g in Grade},
            )
        )
    return tuple(found)


def feedback(
    window: JournalWindow, grades: list[GradeRow], intended: Floats
) -> ExposureCorrelation:
    hits, counts = np.zeros((2, len(window.matrix.days)))
    for row in grades:
        if row.horizon == HEADLINE_HORIZON and row.side is Side.BUY and row.cause.is_agent:
            counts[window.row_of(row.day)] += 1
            hits[window.row_of(row.day)] += row.grade is Grade.CORRECT
    # A morning knows the grades of the evenings before it, and not its own.
    spans = [slice(max(0, day.row - TRAILING_SESSIONS), day.row) for day in window.days]
    rates = [
        float(hits[span].sum() / count)
        if (count := counts[span].sum()) >= _LEAST_PURCHASES
        else None
        for span in spans
    ]
    overlap = TRAILING_SESSIONS + HEADLINE_HORIZON
    return ExposureCorrelation(
        correlation_in_time(rates, intended, overlap),
        correlation_in_time(rates, window.exposures(), overlap),
    )


def _excess(row: GradeRow) -> float:
    return row.symbol_return - row.benchmark_return


def _one_grade(rows: list[GradeRow]) -> Grade:
    """The analyst grades a symbol once, where code grades a stop and an agent's sale apart."""
    if len(rows) == 1:
        return rows[0].grade
    excess = np.average([_excess(row) for row in rows], weights=[row.notional for row in rows])
    return grade(rows[0].side, float(excess), HEADLINE_HORIZON)


def _by_day(outcomes: Iterable[tuple[date, float, float]]) -> PairedTest:
    """From (day, size, outcome). A day is one observation: the mean of its outcomes by size."""
    totals: dict[date, Floats] = defaultdict(lambda: np.zeros(2))
    for day, size, outcome in outcomes:
        if size > 0 and np.isfinite(outcome):
            totals[day] += size * outcome, size
    daily = [totals[day][0] / totals[day][1] for day in sorted(totals)]
    return mean_effect(daily, HEADLINE_HORIZON)
