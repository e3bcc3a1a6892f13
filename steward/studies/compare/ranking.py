"""Ranks the desks over their reruns, and tests the differences between them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import partial
from itertools import combinations
from statistics import fmean, median

import numpy as np

from steward.market.bars import Floats
from steward.statistics.paired import PairedTest, compare, holm, mean_effect
from steward.statistics.performance import cash_returns, compounded
from steward.statistics.series import known_median, mean_or_none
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
    BASELINE = "baseline"


class Hypothesis(StrEnum):
    MARKET = "market"
    """A desk's daily return, less the benchmark's at the desk's mean exposure."""
    COMBINATION = "combination"
    """A desk's daily return, less that of its own analysts' mean."""
    ROUNDS = "rounds"
    """A longer debate's daily return, less the shortest's."""
    DISAGREEMENT = "disagreement"
    """The share of wrong calls on the more disputed names, less that on the others."""
    BASELINE = "baseline"
    """A desk's daily return, less a textbook strategy's at the desk's mean exposure."""


@dataclass(frozen=True, slots=True)
class RankingEntry:
    """Medians over the reruns. Calls and cost are those of one rerun."""

    kind: EntryKind
    name: str
    entrant: DeskConfig | None
    """For a signal, the desk whose analyst gave it."""
    returns: dict[int, float]
    """By the cost of each side of a trade, in basis points. Zero is gross. With interest."""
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
    interest: float | None = None
    """What idle cash adds at 10 bp. None in a stored comparison whose returns hold none."""


@dataclass(frozen=True, slots=True)
class HypothesisTest:
    question: Hypothesis
    kind: EntryKind
    entrant: DeskConfig
    comparison: PairedTest
    adjusted_p: float | None = None
    """By Holm's method, over every finding of the comparison."""
    baseline: str = ""
    """Which one, for that question."""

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

    def shortest(self, config: DeskConfig) -> DeskConfig:
        alike = (e for e in self.desks if (e.desk, e.point) == (config.desk, config.point))
        return min(alike, key=lambda e: e.rounds or 0)


RunsByDesk = Mapping[DeskConfig, Sequence[DeskRun]]
Baselines = Mapping[str, ComparedBook]


def rows(
    compared: ComparedDesks, runs: RunsByDesk, baselines: Baselines, trials: int
) -> list[RankingEntry]:
    any_run = runs[compared.desks[0]][0]
    row = partial(_row, cash=np.array(any_run.cash_rates), trials=trials)
    found = []
    for kind, config in compared.kinds():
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
    found += [row(EntryKind.BASELINE, name, None, [book]) for name, book in baselines.items()]
    for config, name in signals_of(compared, runs):
        kind = EntryKind.COMBINATION if name == COMBINATION else EntryKind.SIGNAL
        books = [run.signals[name] for run in runs[config] if name in run.signals]
        found.append(row(kind, name, config, books))
    return found


def signals_of(compared: ComparedDesks, runs: RunsByDesk) -> list[tuple[DeskConfig, str]]:
    """Lists the analysts' signals. They precede any debate, so its shortest form is used."""
    configs = (each for each in compared.desks if each == compared.shortest(each))
    return list(
        dict.fromkeys((e, name) for e in configs for run in runs[e] for name in run.signals)
    )


def findings(
    compared: ComparedDesks, runs: RunsByDesk, baselines: Baselines
) -> list[HypothesisTest]:
    """Tests each hypothesis. A day is one observation, whatever its reruns and symbols."""
    cash = np.array(runs[compared.desks[0]][0].cash_rates)

    def daily(books: Iterable[ComparedBook]) -> Floats:
        mean: Floats = np.mean([book.over_cash(JUDGED_BPS, cash) for book in books], axis=0)
        return mean

    found = []
    for kind, config in compared.kinds():
        own = runs[config]
        net = daily(run.account for run in own)
        # The mean exposure, since each day's own would excuse a desk for bad timing.
        exposure = fmean(fmean(run.account.exposures) for run in own)
        market = own[0].market.net(0) - cash_returns(cash)
        tests = {Hypothesis.MARKET: compare(net, exposure * market)}
        if kind is EntryKind.DESK and config != (shortest := compared.shortest(config)):
            tests[Hypothesis.ROUNDS] = compare(net, daily(run.account for run in runs[shortest]))
        elif kind is EntryKind.DESK and all(COMBINATION in run.signals for run in own):
            combined = daily(run.signals[COMBINATION] for run in own)
            tests[Hypothesis.COMBINATION] = compare(net, combined)
            tests[Hypothesis.DISAGREEMENT] = _disagreement(own)
        found += [HypothesisTest(question, kind, config, test) for question, test in tests.items()]
        for name, book in baselines.items():
            if kind is EntryKind.DESK and any(book.exposures):
                test = compare(net, exposure / fmean(book.exposures) * daily([book]))
                found.append(HypothesisTest(Hypothesis.BASELINE, kind, config, test, baseline=name))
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
    return mean_or_none(flipped)


def _row(
    kind: EntryKind,
    name: str,
    config: DeskConfig | None,
    books: Sequence[ComparedBook],
    cash: Floats,
    trials: int,
) -> RankingEntry:
    totals = {
        bps: [compounded(book.with_interest(bps, cash)) for book in books] for bps in COSTS_BPS
    }
    unpaid = [compounded(book.net(JUDGED_BPS)) for book in books]
    # Each rerun has its own ratio: their mean return is steadier than any that could be traded.
    excess = (book.over_cash(JUDGED_BPS, cash) for book in books)
    ratios = list(filter(None, map(sharpe_of_excess, excess)))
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
        # The market and the baselines are nobody's pick from among the trials.
        known_median(each.deflated(trials) for each in ratios) if config else None,
        interest=median(totals[JUDGED_BPS]) - median(unpaid),
    )


def _disagreement(runs: Sequence[DeskRun]) -> PairedTest:
    days = zip(*(run.mistakes for run in runs), strict=True)
    gaps = ([disputed - agreed for disputed, agreed in filter(None, day)] for day in days)
    return mean_effect([mean_or_none(day) for day in gaps], HORIZON)
