"""What the analysts' opinions were worth, counted from the close of the day they were given.

An opinion is formed after the open, so counting from the open would credit it with what it saw.
"""

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import date, timedelta
from enum import StrEnum
from statistics import fmean

import numpy as np

from steward.agents.desks.catalogue import DESKS, ROLES
from steward.core.grades import HEADLINE_HORIZON, HORIZONS
from steward.journal.database import Between
from steward.journal.records import MARKET
from steward.journal.study_queries import opinions_in_force
from steward.journal.tables import OpinionRow
from steward.market.bars import Floats
from steward.statistics.information import correlation_in_time, information_coefficient
from steward.statistics.paired import PairedTest, holm
from steward.studies.attribution.books import ReturnSeries, follow
from steward.studies.journal_window import JournalWindow

Scores = list[dict[str, dict[str, float]]]
"""For each day of the record, each analyst's score by symbol."""

# Longer than any opinion stays in force.
_LOOKBACK = timedelta(days=45)
_STRONG = 0.5


class OpinionStrength(StrEnum):
    STRONGLY_BEARISH = "strongly bearish"
    BEARISH = "bearish"
    NEUTRAL = "neutral"
    BULLISH = "bullish"
    STRONGLY_BULLISH = "strongly bullish"


@dataclass(frozen=True, slots=True)
class Information:
    role: str
    horizon: int
    market_timing: bool
    """Its view of the market against the benchmark's return, rather than names against names."""
    coefficient: PairedTest
    adjusted_p: float | None = None
    """By Holm, over every analyst and horizon."""


@dataclass(frozen=True, slots=True)
class AnalystCalibration:
    """How one analyst's calls of one strength did against the benchmark, at five days."""

    role: str
    call: OpinionStrength
    opinions: int
    beat_benchmark: float
    excess_return: float


def read_scores(window: JournalWindow, desks: tuple[str, ...]) -> Scores:
    """Each morning's opinions, with earlier ones that are still in force."""
    roles = {role for desk in desks if desk in DESKS for role in DESKS[desk].analysts}
    # Whoever else has opinions is a user's signal.
    roles |= (
        set(window.journal.values(OpinionRow.role, day=Between(window.first, window.last)))
        - ROLES.keys()
    )
    rows = opinions_in_force(
        window.journal, roles, window.first - _LOOKBACK, window.first, window.last
    )
    standing: list[tuple[date, OpinionRow]] = []
    scores: Scores = []
    for day in window.days:
        while rows and rows[-1].day <= day.day:
            row = rows.pop()
            standing.append((row.until or row.day, row))
        standing = [(until, row) for until, row in standing if until >= day.day]
        scores.append(defaultdict(dict))
        for _, row in standing:
            scores[-1][row.role][row.symbol] = row.opinion.score
    return scores


def buy_ratings(
    window: JournalWindow, scores: Scores, cost: float, exposures: Floats | None = None
) -> ReturnSeries:
    """Equal parts in the names whose mean score is bullish: of all the money, or of `exposures`."""

    def weights(row: int, by_role: dict[str, dict[str, float]], share: float) -> Floats | None:
        said = defaultdict(list)
        for own in by_role.values():
            for symbol, score in own.items():
                if window.matrix.price(symbol, row):
                    said[symbol].append(score)
        chosen = [symbol for symbol, values in said.items() if fmean(values) > 0]
        return window.matrix.vector({s: share / len(chosen) for s in chosen}) if said else None

    shares = np.ones(len(scores)) if exposures is None else exposures
    days = zip(window.days, scores, shares, strict=True)
    return follow(window, (weights(day.row, said, share) for day, said, share in days), cost)


def information(window: JournalWindow, scores: Scores) -> tuple[Information, ...]:
    found = []
    for role in _roles(scores):
        about = {symbol for said in scores for symbol in said.get(role, ())}
        for horizon in HORIZONS:
            if about - {MARKET}:
                days = _outcomes(window, scores, role, horizon)
                test = information_coefficient(days, horizon)
                found.append(Information(role, horizon, False, test))
            if MARKET in about:
                test = _timing(window, scores, role, horizon)
                found.append(Information(role, horizon, True, test))
    adjusted = holm([each.coefficient.p_value for each in found])
    return tuple(replace(each, adjusted_p=p) for each, p in zip(found, adjusted, strict=True))


def calibration(window: JournalWindow, scores: Scores) -> tuple[AnalystCalibration, ...]:
    found = []
    for role in _roles(scores):
        days = _outcomes(window, scores, role, HEADLINE_HORIZON)
        said, excess = (np.concatenate(part) for part in zip(*days, strict=True))
        strength = np.sign(said) * (1 + (np.abs(said) >= _STRONG))
        for level, call in enumerate(OpinionStrength, start=-2):
            if len(after := excess[(strength == level) & np.isfinite(excess)]):
                hits = float((after > 0).mean())
                found.append(AnalystCalibration(role, call, len(after), hits, float(after.mean())))
    return tuple(found)


def _roles(scores: Scores) -> list[str]:
    return sorted({role for said in scores for role in said})


def _outcomes(
    window: JournalWindow, scores: Scores, role: str, horizon: int
) -> list[tuple[Floats, Floats]]:
    days = []
    for day, said in zip(window.days, scores, strict=True):
        own = {symbol: score for symbol, score in said.get(role, {}).items() if symbol != MARKET}
        after = window.matrix.excess_return(list(own), day.row, horizon)
        days.append((np.array(list(own.values())), after))
    return days


def _timing(window: JournalWindow, scores: Scores, role: str, horizon: int) -> PairedTest:
    matrix = window.matrix
    after = [
        matrix.benchmark_return(day.row, day.row + horizon)
        if day.row + horizon < len(matrix.days)
        else None
        for day in window.days
    ]
    return correlation_in_time([said.get(role, {}).get(MARKET) for said in scores], after, horizon)
