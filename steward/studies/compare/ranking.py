"""Ranks the desks over their reruns, and tests the differences between them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import combinations
from statistics import fmean, median

import numpy as np

from steward.market.bars import Floats
from steward.statistics.paired import PairedTest, compare, holm, mean_effect
from steward.statistics.performance import blend, total_return
from steward.statistics.series import known_median
from steward.statistics.sharpe import DAYS_A_YEAR, sharpe_of_excess
from steward.studies.compare.books import ComparedBook
from steward.studies.compare.desk_run import COMBINATION, HORIZON, DeskConfig, DeskRun

COSTS_BPS = (0, 10, 20)
JUDGED_BPS = 10
"""The cost at which ranges, Sharpe ratios and tests are taken."""
_ALPHA = 0.05


class EntryKind(StrEnum):
    DESK = "desk"
    NOISE_FREE = "noise_free"
    SIGNAL = "signal"
    COMBINATION = "combination"
    MARKET = "market"


class Hypothesis(StrEnum):
    MARKET = "market"
    """A desk's daily return, less the benchmark's at the desk's mean exposure."""
    COMBINATION = "combination"
    """A desk's daily return, less that of its own analysts' mean."""
    ROUNDS = "rounds"
    """A longer debate's daily return, less the shortest's."""
    DISAGREEMENT = "disagreement"
    """The share of wrong calls on the more disputed names, less that on the others."""


@dataclass(frozen=True, slots=True)
class RankingEntry:
    """Medians over the reruns. Calls and cost are those of one rerun."""

    kind: EntryKind
    name: str
    entrant: DeskConfig | None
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
class HypothesisTest:
    question: Hypothesis
    kind: EntryKind
    entrant: DeskConfig
    comparison: PairedTest
    adjusted_p: float | None = None
    """By Holm's method, over every finding of the comparison."""

    @property
    def sign(self) -> int:
        """The direction of the effect, or zero where luck could explain it."""
        shown = self.adjusted_p is not None and self.adjusted_p <= _ALPHA
        return int(np.sign(self.comparison.effect or 0)) if shown else 0


@dataclass(frozen=True, slots=True)
class ComparedDesks:
    """The desks compared. Without noise or models, each is its own noise-free rule."""

    desks: tuple[DeskConfig, ...]
    noise_free: tuple[DeskConfig, ...]

    def kinds(self) -> list[tuple[EntryKind, DeskConfig]]:
        rules = [(EntryKind.NOISE_FREE, each) for each in self.noise_free]
        return [(EntryKind.DESK, each) for each in self.desks] + rules

    def shortest(self, desk: str) -> DeskConfig:
        return min((e for e in self.desks if e.desk == desk), key=lambda e: e.rounds or 0)


Runs = Mapping[DeskConfig, Sequence[DeskRun]]


def rows(field: ComparedDesks, runs: Runs, trials: int) -> list[RankingEntry]:
    any_run = runs[field.desks[0]][0]
    cash = np.array(any_run.cash_rates)

    def row(
        kind: EntryKind, name: str, config: DeskConfig | None, books: Sequence[ComparedBook]
    ) -> RankingEntry:
        # Holding the market is nobody's pick from among the trials.
        return _row(kind, name, config, books, cash, None if kind is EntryKind.MARKET else trials)

    found = []
    for kind, config in field.kinds():
        costs = [run.bill for run in runs[config]]
        found.append(
            replace(
                row(kind, config.name, config, [run.account for run in runs[config]]),
                calls=known_median(cost.calls for cost in costs),
                dollars=known_median(cost.dollars for cost in costs),
                flips=flip_share(runs[config]),
                failures=sum(cost.failures for cost in costs),
            )
        )
    found.append(row(EntryKind.MARKET, any_run.benchmark, None, [any_run.market]))
    for config, name in signals_of(field, runs):
        books = [run.signals[name] for run in runs[config] if name in run.signals]
        found.append(
            row(
                EntryKind.COMBINATION if name == COMBINATION else EntryKind.SIGNAL,
                name,
                config,
                books,
            )
        )
    return found


def signals_of(field: ComparedDesks, runs: Runs) -> list[tuple[DeskConfig, str]]:
    """Lists the analysts' signals. They precede any debate, so its shortest form is used."""
    configs = (each for each in field.desks if each == field.shortest(each.desk))
    return list(
        dict.fromkeys((e, name) for e in configs for run in runs[e] for name in run.signals)
    )


def findings(field: ComparedDesks, runs: Runs) -> list[HypothesisTest]:
    """Tests each hypothesis. A day is one observation, whatever its reruns and symbols."""
    found = []
    for kind, config in field.kinds():
        own = runs[config]
        net = _daily(run.account for run in own)
        # The mean exposure, since each day's own would excuse a desk for bad timing.
        matched = fmean(fmean(run.account.exposures) for run in own) * own[0].market.net(0)
        tests = {Hypothesis.MARKET: compare(net, matched)}
        if kind is EntryKind.DESK and config != (shortest := field.shortest(config.desk)):
            tests[Hypothesis.ROUNDS] = compare(net, _daily(run.account for run in runs[shortest]))
        elif kind is EntryKind.DESK and all(COMBINATION in run.signals for run in own):
            combined = _daily(run.signals[COMBINATION] for run in own)
            tests[Hypothesis.COMBINATION] = compare(net, combined)
            tests[Hypothesis.DISAGREEMENT] = _disagreement(own)
        found += [HypothesisTest(question, kind, config, test) for question, test in tests.items()]
    found.sort(key=lambda each: list(Hypothesis).index(each.question))
    adjusted = holm([each.comparison.p_value for each in found])
    return [replace(each, adjusted_p=p) for each, p in zip(found, adjusted, strict=True)]


def flip_share(runs: Sequence[DeskRun]) -> float | None:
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
    kind: EntryKind,
    name: str,
    config: DeskConfig | None,
    books: Sequence[ComparedBook],
    cash: Floats,
    trials: int | None,
) -> RankingEntry:
    totals = {bps: [total_return(book.net(bps)) or 0.0 for book in books] for bps in COSTS_BPS}
    # Each rerun has its own ratio: their mean return is steadier than any that could be traded.
    ratios = list(filter(None, (sharpe_of_excess(_excess(book, cash)) for book in books)))
    return RankingEntry(
        kind,
        name,
        config,
        {bps: median(values) for bps, values in totals.items()},
        min(totals[JUDGED_BPS]),
        max(totals[JUDGED_BPS]),
        median(fmean(book.exposures) for book in books),
        median(fmean(book.traded) for book in books) * DAYS_A_YEAR / 2,
        known_median(each.ratio for each in ratios),
        known_median(each.deflated(trials) for each in ratios) if trials else None,
    )


def _excess(book: ComparedBook, cash: Floats) -> Floats:
    """Idle cash earns nothing in a simulation, so only what is invested is charged the rate."""
    return book.net(JUDGED_BPS) - blend(np.zeros(len(cash)), 1 - book.overnight(), cash)


def _daily(books: Iterable[ComparedBook]) -> Floats:
    daily: Floats = np.mean([book.net(JUDGED_BPS) for book in books], axis=0)
    return daily


def _disagreement(runs: Sequence[DeskRun]) -> PairedTest:
    days = zip(*(run.mistakes for run in runs), strict=True)
    gaps = ([disputed - agreed for disputed, agreed in filter(None, day)] for day in days)
    return mean_effect([fmean(day) if day else None for day in gaps], HORIZON)
