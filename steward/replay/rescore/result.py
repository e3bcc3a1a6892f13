"""The whole re-scoring of one window."""

from dataclasses import dataclass
from datetime import date
from enum import StrEnum

from steward.replay.rescore import analysts, exits, outcomes
from steward.replay.rescore.books import Track
from steward.replay.rescore.evidence import EvidenceKind, Scope, scope_of
from steward.replay.rescore.record import Record
from steward.replay.rescore.waterfall import Leak, Waterfall, build_chain, waterfall
from steward.replay.statistics.paired import Comparison, compare
from steward.replay.statistics.performance import Performance, performance


class BookName(StrEnum):
    BUY_RATINGS = "buy_ratings"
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
    exposure: float
    over_realised: Comparison
    """Its daily return less the account's."""
    returns: tuple[float, ...]
    exposures: tuple[float, ...]


@dataclass(frozen=True, slots=True)
class Rescore:
    evidence: EvidenceKind
    scope: Scope
    cost_bps: float
    books: dict[BookName, ScoredBook]
    waterfall: Waterfall
    information: tuple[analysts.Information, ...]
    calibration: tuple[analysts.Calibration, ...]
    refused: tuple[outcomes.Refused, ...]
    left_behind: tuple[outcomes.LeftBehind, ...]
    agreement: tuple[outcomes.Agreement, ...]
    feedback: outcomes.Feedback
    dates: tuple[date, ...]
    """Of each book's `returns` and `exposures`."""


def rescore(record: Record, cost_bps: float = 5.0) -> Rescore:
    """`cost_bps` is what a shadow book pays on each side of a trade that was never made."""
    cost = cost_bps / 10_000
    with record.journal.batch():
        scope, chain = scope_of(record), build_chain(record, cost)
        scores, grades = analysts.read_scores(record, scope.desks), outcomes.read_grades(record)
        tracks = {
            BookName.BUY_RATINGS: analysts.buy_ratings(record, scores, cost),
            BookName.INTENDED: chain.intended,
            BookName.SIZED: chain.after[Leak.SIZER],
            BookName.SCREENED: chain.after[Leak.RULES],
            BookName.FINAL: chain.after[Leak.RISK_MANAGER],
            BookName.NO_EXITS: exits.without_discretionary_exits(record, cost),
            BookName.EXIT_POLICY: exits.under_the_exit_policy(record, cost),
            BookName.REALISED: chain.after[Leak.RESIDUAL],
        }
        kinds = dict.fromkeys(tracks, EvidenceKind.RESCORED) | {BookName.REALISED: scope.record}
        return Rescore(
            EvidenceKind.RESCORED,
            scope,
            cost_bps,
            {name: _scored(record, track, kinds[name]) for name, track in tracks.items()},
            waterfall(chain),
            analysts.information(record, scores),
            analysts.calibration(record, scores),
            outcomes.refused(record),
            outcomes.left_behind(record, grades),
            outcomes.agreement(record, grades),
            outcomes.feedback(record, grades, chain.intended.exposures),
            tuple(day.day for day in record.days),
        )


def _scored(record: Record, track: Track, kind: EvidenceKind) -> ScoredBook:
    return ScoredBook(
        kind,
        performance(track.returns, record.benchmark_returns(), record.cash_rate()),
        float(track.exposures.mean()),
        compare(track.returns, record.returns()),
        tuple(track.returns.tolist()),
        tuple(track.exposures.tolist()),
    )
