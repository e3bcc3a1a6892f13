"""Whether the analysts were wrong more often where they disagreed.

Names are compared within a day, so that a bad day for everyone predicts nothing.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import median

from steward.agents.desks.panel import contradictions
from steward.agents.roles.panel_trader import Conflict
from steward.agents.votes import Vote, mean, side_of, signal_of, spread
from steward.core.grades import HEADLINE_HORIZON
from steward.journal.records import MARKET, Opinion
from steward.statistics.paired import PairedTest, holm, mean_effect
from steward.studies.attribution.analysts import Scores
from steward.studies.journal_window import JournalWindow

_BySymbol = Mapping[str, Mapping[str, float]]
"""One morning's signals, by symbol and then by analyst."""

DISAGREEMENT = "disagreement"


@dataclass(frozen=True, slots=True)
class MistakeTest:
    sign: str
    """`disagreement`, or the name of a contradiction."""
    calls: int
    """The names and days on which it appeared, and whose outcome is known."""
    more_often_wrong: PairedTest
    """Their share of wrong calls, less that of the same day's other names."""
    adjusted_p: float | None = None
    """By Holm, over the signs."""


def mistake_tests(window: JournalWindow, scores: Scores) -> tuple[MistakeTest, ...]:
    days: dict[str, list[tuple[list[bool], list[bool]]]] = defaultdict(list)
    for day, said in zip(window.days, scores, strict=True):
        signals = _signals(said)
        wrong = wrong_calls(window, day.row, signals)
        days[DISAGREEMENT].append(by_disagreement(signals, wrong))
        named = {symbol: _conflicts(signals[symbol]) for symbol in wrong}
        for kind in Conflict:
            flagged = [wrong[symbol] for symbol in wrong if kind in named[symbol]]
            days[kind].append((flagged, [wrong[s] for s in wrong if kind not in named[s]]))
    found = [_test(sign, groups) for sign, groups in days.items()]
    adjusted = holm([each.more_often_wrong.p_value for each in found])
    return tuple(replace(each, adjusted_p=p) for each, p in zip(found, adjusted, strict=True))


def wrong_calls(window: JournalWindow, row: int, signals: _BySymbol) -> dict[str, bool]:
    """For each name with two opinions: whether it went against their mean, over the benchmark."""
    calls = {s: mean(list(said.values())) for s, said in sorted(signals.items()) if len(said) > 1}
    outcomes = window.matrix.excess_return(list(calls), row, HEADLINE_HORIZON).tolist()
    # Unknown outcomes are NaN, and the benchmark's own is zero.
    return {
        symbol: call * outcome < 0
        for (symbol, call), outcome in zip(calls.items(), outcomes, strict=True)
        if call and abs(outcome) > 1e-12
    }


def by_disagreement(signals: _BySymbol, wrong: Mapping[str, bool]) -> tuple[list[bool], list[bool]]:
    """The calls whose disagreement is above the day's median, and those below it."""
    apart = {symbol: round(spread(list(signals[symbol].values())), 9) for symbol in wrong}
    middle = median(apart.values()) if apart else 0.0
    return (
        [wrong[symbol] for symbol in wrong if apart[symbol] > middle],
        [wrong[symbol] for symbol in wrong if apart[symbol] < middle],
    )


def _signals(by_role: Mapping[str, Mapping[str, float]]) -> _BySymbol:
    found: dict[str, dict[str, float]] = defaultdict(dict)
    for role, scores in by_role.items():
        for symbol, score in scores.items():
            found[symbol][role] = signal_of(Opinion(symbol, score, ""))
    market = found.pop(MARKET, {})
    return {symbol: own | market for symbol, own in found.items()}


def _conflicts(said: Mapping[str, float]) -> set[Conflict]:
    votes = [Vote(role, side_of(signal), signal) for role, signal in said.items()]
    return {each.kind for each in contradictions(votes)}


def _test(sign: str, days: Sequence[tuple[list[bool], list[bool]]]) -> MistakeTest:
    gaps = [mean(flagged) - mean(others) for flagged, others in days if flagged and others]
    calls = sum(len(flagged) for flagged, _ in days)
    return MistakeTest(str(sign), calls, mean_effect(gaps, HEADLINE_HORIZON))
