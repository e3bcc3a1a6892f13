"""The whole re-scoring of one window."""

from dataclasses import dataclass, replace
from datetime import date
from enum import StrEnum
from pathlib import Path

from steward.statistics.paired import PairedTest, compare
from steward.statistics.performance import Performance, performance, sharpe, total_return
from steward.studies.analyze.result import stored
from steward.studies.attribution import analysts, exits, mistakes, outcomes
from steward.studies.attribution.books import ReturnSeries, with_interest
from steward.studies.attribution.mistakes import AnalysisRecord, AnalystWeights, MistakeTest
from steward.studies.attribution.waterfall import (
    ShortfallCause,
    Waterfall,
    build_stage_books,
    waterfall,
)
from steward.studies.journal_window import JournalWindow
from steward.studies.scope import EvidenceKind, Scope, scope_of

_MOST_ANALYSES = 5_000


class BookName(StrEnum):
    BUY_RATINGS = "buy_ratings"
    BUY_RATINGS_MATCHED = "buy_ratings_at_intended_exposure"
    INTENDED = "intended"
    SIZED = "after_sizer"
    SCREENED = "after_rules"
    FINAL = "after_risk_manager"
    NO_EXITS = "no_discretionary_exits"
    EXIT_POLICY = "exit_policy"
    REALISED = "realised"


@dataclass(frozen=True, slots=True)
class ScoredBook:
    evidence: EvidenceKind
    performance: Performance
    """Without interest, but for the Sharpe ratio."""
    exposure: float
    over_realised: PairedTest
    """Its daily return less the account's, with idle cash credited in both."""
    returns: tuple[float, ...]
    exposures: tuple[float, ...]
    with_interest: float | None
    """Its total return with idle cash credited."""


@dataclass(frozen=True, slots=True)
class Rescore:
    evidence: EvidenceKind
    scope: Scope
    cost_bps: float
    books: dict[BookName, ScoredBook]
    waterfall: Waterfall
    information: tuple[analysts.Information, ...]
    calibration: tuple[analysts.AnalystCalibration, ...]
    refused: tuple[outcomes.RefusedTrades, ...]
    left_behind: tuple[outcomes.ReturnAfterSales, ...]
    agreement: tuple[outcomes.GraderAgreement, ...]
    feedback: outcomes.ExposureCorrelation
    dates: tuple[date, ...]
    """Of each book's `returns` and `exposures`."""
    manager_over_analysts: PairedTest
    """The manager's targets less the analysts' buys, at the manager's exposure each day."""
    agent_sales: outcomes.AgentSales
    mistakes: tuple[MistakeTest, ...]
    analyst_weights: tuple[AnalystWeights, ...]
    analyses: AnalysisRecord

    @property
    def label(self) -> str:
        return self.scope.label(self.evidence)


def rescore(window: JournalWindow, cost_bps: float = 5.0, home: Path | None = None) -> Rescore:
    """Re-scores a window, and the analyses stored in `home`.

    A trade that was never made pays `cost_bps` on each side.
    """
    analyses = stored(home, most=_MOST_ANALYSES) if home else []
    cost = cost_bps / 10_000
    with window.journal.batch():
        scope, stage_books = scope_of(window), build_stage_books(window, cost)
        scores, grades = analysts.read_scores(window, scope.desks), outcomes.read_grades(window)
        matched = analysts.buy_ratings(window, scores, cost, stage_books.intended.exposures)
        series_by_book = {
            BookName.BUY_RATINGS: analysts.buy_ratings(window, scores, cost),
            BookName.BUY_RATINGS_MATCHED: matched,
            BookName.INTENDED: stage_books.intended,
            BookName.SIZED: stage_books.after[ShortfallCause.SIZER],
            BookName.SCREENED: stage_books.after[ShortfallCause.RULES],
            BookName.FINAL: stage_books.after[ShortfallCause.RISK_MANAGER],
            BookName.NO_EXITS: exits.without_discretionary_exits(window, cost),
            BookName.EXIT_POLICY: exits.under_the_exit_policy(window, cost),
            BookName.REALISED: stage_books.after[ShortfallCause.RESIDUAL],
        }
        return Rescore(
            EvidenceKind.RESCORED,
            scope,
            cost_bps,
            {name: _scored(window, scope, name, series) for name, series in series_by_book.items()},
            waterfall(window, stage_books),
            analysts.information(window, scores),
            analysts.calibration(window, scores),
            outcomes.refused(window),
            outcomes.left_behind(window, grades),
            outcomes.agreement(window, grades),
            outcomes.feedback(window, grades, stage_books.intended.exposures),
            tuple(day.day for day in window.days),
            compare(with_interest(window, stage_books.intended), with_interest(window, matched)),
            outcomes.exits_and_trims(window, grades),
            mistakes.mistake_tests(window, scores),
            mistakes.analyst_weights(window),
            mistakes.analysis_record(window, analyses),
        )


def _scored(
    window: JournalWindow, scope: Scope, name: BookName, series: ReturnSeries
) -> ScoredBook:
    credited = with_interest(window, series)
    figures = performance(series.returns, window.benchmark_returns())
    return ScoredBook(
        scope.record if name is BookName.REALISED else EvidenceKind.RESCORED,
        replace(figures, sharpe=figures.sharpe and sharpe(credited, window.cash_rate())),
        float(series.exposures.mean()),
        compare(credited, window.returns() + window.interest()),
        tuple(series.returns.tolist()),
        tuple(series.exposures.tolist()),
        total_return(credited),
    )
