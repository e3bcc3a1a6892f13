"""What the reruns of every entrant show together."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import combinations
from statistics import fmean, median

import numpy as np

from steward.market.bars import Floats
from steward.replay.compare.books import Book
from steward.replay.compare.run import COMBINATION, HORIZON, Entrant, Run
from steward.replay.statistics.paired import Comparison, compare, holm, mean_effect
from steward.replay.statistics.performance import blend, total_return
from steward.replay.statistics.series import known_median
from steward.replay.statistics.sharpe import DAYS_A_YEAR, sharpe_of_excess

COSTS_BPS = (0, 10, 20)
JUDGED_BPS = 10
"""The cost at which ranges, Sharpe ratios and tests are taken."""
_ALPHA = 0.05


class Kind(StrEnum):
    DESK = "desk"
    NOISE_FREE = "noise_free"
    SIGNAL = "signal"
    COMBINATION = "combination"
    MARKET = "market"


class Question(StrEnum):
    MARKET = "market"
    """A desk's daily return, less the benchmark's at the desk's mean exposure."""
    COMBINATION = "combination"
    """A desk's daily return, less that of its own analysts' mean."""
    ROUNDS = "rounds"
    """A longer debate's daily return, less the shortest's."""
    DISAGREEMENT = "disagreement"
    """The share of wrong calls on the more disputed names, less that on the others."""


@dataclass(frozen=True, slots=True)
class Row:
    """Medians over the reruns. Calls and cost are those of one rerun."""

    kind: Kind
    name: str
    entrant: Entrant | None
    """For a signal, the desk whose analyst gave it."""
    returns: dict[int, float]
    """By the cost of each side of a trade, in basis points. Zero is gross."""
    worst: float
    best: float
    exposure: float
    turnover: float
    """One way, in multiples of equity a year."""
    sharpe: float | None
    deflated: float | None
    """The confidence that its Sharpe ratio beats the luckiest of the configurations tried."""
    calls: float | None = None
    dollars: float | None = None
    flips: float | None = None
    failures: int = 0
    """Calls and steps, in all its reruns."""


@dataclass(frozen=True, slots=True)
class Finding:
    question: Question
    kind: Kind
    entrant: Entrant
    comparison: Comparison
    adjusted_p: float | None = None
    """By Holm's method, over every finding of the comparison."""

    @property
    def sign(self) -> int:
        """The direction of the effect, or zero where luck could explain it."""
        shown = self.adjusted_p is not None and self.adjusted_p <= _ALPHA
        return int(np.sign(self.comparison.effect or 0)) if shown else 0


@dataclass(frozen=True, slots=True)
class Field:
    """Who takes part. Without noise or models, the desks are their own noise-free rules."""

    desks: tuple[Entrant, ...]
    noise_free: tuple[Entrant, ...]

    def kinds(self) -> list[tuple[Kind, Entrant]]:
        rules = [(Kind.NOISE_FREE, each) for each in self.noise_free]
        return [(Kind.DESK, each) for each in self.desks] + rules

    def shortest(self, desk: str) -> Entrant:
        return min((e for e in self.desks if e.desk == desk), key=lambda e: e.rounds or 0)


Runs = Mapping[Entrant, Sequence[Run]]


def rows(field: Field, runs: Runs, trials: int) -> list[Row]:
    any_run = runs[field.desks[0]][0]
    cash = np.array(any_run.cash_rates)

    def row(kind: Kind, name: str, entrant: Entrant | None, books: Sequence[Book]) -> Row:
        # Holding the market is nobody's pick from among the trials.
        return _row(kind, name, entrant, books, cash, None if kind is Kind.MARKET else trials)

    found = []
    for kind, entrant in field.kinds():
        bills = [run.bill for run in runs[entrant]]
        found.append(
            replace(
                row(kind, entrant.name, entrant, [run.account for run in runs[entrant]]),
                calls=known_median(bill.calls for bill in bills),
                dollars=known_median(bill.dollars for bill in bills),
                flips=flip_share(runs[entrant]),
                failures=sum(bill.failures for bill in bills),
            )
        )
    found.append(row(Kind.MARKET, any_run.benchmark, None, [any_run.market]))
    for entrant, name in signals_of(field, runs):
        books = [run.signals[name] for run in runs[entrant] if name in run.signals]
        found.append(
            row(Kind.COMBINATION if name == COMBINATION else Kind.SIGNAL, name, entrant, books)
        )
    return found


def signals_of(field: Field, runs: Runs) -> list[tuple[Entrant, str]]:
    """The analysts speak before any debate, so its shortest form stands for the desk."""
    entrants = (each for each in field.desks if each == field.shortest(each.desk))
    return list(
        dict.fromkeys((e, name) for e in entrants for run in runs[e] for name in run.signals)
    )


def findings(field: Field, runs: Runs) -> list[Finding]:
    """A day is one observation, however many reruns and symbols it has."""
    found = []
    for kind, entrant in field.kinds():
        own = runs[entrant]
        net = _daily(run.account for run in own)
        # The mean exposure, since each day's own would excuse a desk for bad timing.
        matched = fmean(fmean(run.account.exposures) for run in own) * own[0].market.net(0)
        tests = {Question.MARKET: compare(net, matched)}
        if kind is Kind.DESK and entrant != (shortest := field.shortest(entrant.desk)):
            tests[Question.ROUNDS] = compare(net, _daily(run.account for run in runs[shortest]))
        elif kind is Kind.DESK and all(COMBINATION in run.signals for run in own):
            combined = _daily(run.signals[COMBINATION] for run in own)
            tests[Question.COMBINATION] = compare(net, combined)
            tests[Question.DISAGREEMENT] = _disagreement(own)
        found += [Finding(question, kind, entrant, test) for question, test in tests.items()]
    found.sort(key=lambda each: list(Question).index(each.question))
    adjusted = holm([each.comparison.p_value for each in found])
    return [replace(each, adjusted_p=p) for each, p in zip(found, adjusted, strict=True)]


def flip_share(runs: Sequence[Run]) -> float | None:
    """Of the trades that either of two reruns proposed, the share that the other did not.

    A symbol counts only while both hold it or neither does, so that a flip is not counted again
    on each later day.
    """
    flipped = []
    for one, other in combinations(runs, 2):
        for a, b in zip(one.choices, other.choices, strict=True):
            if a and b:
                alike = {*a.actions, *b.actions} - (set(a.held) ^ set(b.held))
                flipped += [a.actions.get(s) != b.actions.get(s) for s in alike]
    return fmean(flipped) if flipped else None


def _row(
    kind: Kind,
    name: str,
    entrant: Entrant | None,
    books: Sequence[Book],
    cash: Floats,
    trials: int | None,
) -> Row:
    totals = {bps: [total_return(book.net(bps)) or 0.0 for book in books] for bps in COSTS_BPS}
    # Each rerun has its own ratio: their mean return is steadier than any that could be traded.
    ratios = list(filter(None, (sharpe_of_excess(_excess(book, cash)) for book in books)))
    return Row(
        kind,
        name,
        entrant,
        {bps: median(values) for bps, values in totals.items()},
        min(totals[JUDGED_BPS]),
        max(totals[JUDGED_BPS]),
        median(fmean(book.exposures) for book in books),
        median(fmean(book.traded) for book in books) * DAYS_A_YEAR / 2,
        known_median(each.ratio for each in ratios),
        known_median(each.deflated(trials) for each in ratios) if trials else None,
    )


def _excess(book: Book, cash: Floats) -> Floats:
    """Idle cash earns nothing in a simulation, so only what is invested is charged the rate."""
    return book.net(JUDGED_BPS) - blend(np.zeros(len(cash)), 1 - book.overnight(), cash)


def _daily(books: Iterable[Book]) -> Floats:
    daily: Floats = np.mean([book.net(JUDGED_BPS) for book in books], axis=0)
    return daily


def _disagreement(runs: Sequence[Run]) -> Comparison:
    days = zip(*(run.mistakes for run in runs), strict=True)
    gaps = ([disputed - agreed for disputed, agreed in filter(None, day)] for day in days)
    return mean_effect([fmean(day) if day else None for day in gaps], HORIZON)
