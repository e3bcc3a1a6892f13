"""The panel's cross-sectional factor: each symbol's rank, and whether ranks predicted returns."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import date, timedelta

from steward.agents.inputs import Evidence, FactorScores
from steward.agents.votes import mean
from steward.market.calendar import Calendar
from steward.market.indicators import Indicators

# The spans over which a chart states its return.
_LOOK_BACKS = (5, 21, 63)
# A monthly score stays in force until the next is due.
_STALE_AFTER_DAYS = 35


@dataclass(frozen=True, slots=True)
class Factor:
    ranks: dict[str, float]
    """From -1, the lowest score, to 1."""
    robustness: float
    """The share of look-backs in which ranks then and returns since correlate positively."""


def factor(evidence: Evidence) -> Factor:
    """From the user's scores where the evidence has them, else from six-month momentum."""
    # A geared fund would take the extreme ranks by construction.
    plain = {symbol for symbol, about in evidence.instruments.items() if about.leverage == 1}
    charts = {symbol: chart for symbol, chart in evidence.charts.items() if symbol in plain}
    supplied = {each.sessions_ago: each.scores for each in evidence.factor or ()}

    def scores(ago: int) -> dict[str, float]:
        if evidence.factor is None:
            return _momentum(charts, ago)
        return {s: score for s, score in supplied.get(ago, {}).items() if s in charts}

    paid = [_predicted_returns(scores(ago), _returns(charts, ago)) for ago in _LOOK_BACKS]
    return Factor(_ranks(scores(0)), round(mean(paid), 4))


def known_scores(
    scores: Mapping[date, Mapping[str, float]],
    day: date,
    symbols: Collection[str],
    calendar: Calendar,
) -> tuple[FactorScores, ...]:
    """What of a user's file was knowable on the morning of `day`, and at each look-back.

    A score may use the close of its own date, so it counts from the next session.
    """
    dates = sorted(scores)
    sessions = calendar.sessions(day - timedelta(3 * max(_LOOK_BACKS)), day - timedelta(1))
    known = []
    for ago in (0, *_LOOK_BACKS):
        close = sessions[-1 - ago].day
        at = bisect_right(dates, close)
        if at and (close - dates[at - 1]).days <= _STALE_AFTER_DAYS:
            latest = sorted(scores[dates[at - 1]].items())
            known.append(FactorScores(ago, {s: score for s, score in latest if s in symbols}))
    return tuple(known)


def _returns(charts: Mapping[str, Indicators], sessions: int) -> dict[str, float]:
    found = {s: getattr(chart, f"return_{sessions}d") for s, chart in charts.items()}
    return {symbol: value for symbol, value in found.items() if value is not None and value > -1}


def _momentum(charts: Mapping[str, Indicators], ago: int) -> dict[str, float]:
    """The return from 126 sessions ago until `ago` sessions ago."""
    since = _returns(charts, ago) if ago else dict.fromkeys(charts, 0.0)
    return {s: (1 + r) / (1 + since[s]) - 1 for s, r in _returns(charts, 126).items() if s in since}


def _predicted_returns(scores: Mapping[str, float], returns: Mapping[str, float]) -> bool:
    both = [symbol for symbol in scores if symbol in returns]
    before, after = (_ranks({s: values[s] for s in both}) for values in (scores, returns))
    return sum(before[symbol] * after[symbol] for symbol in before) > 0


def _ranks(scores: Mapping[str, float]) -> dict[str, float]:
    """Ties share a rank. One symbol alone has none."""
    ordered, last = sorted(scores.values()), len(scores) - 1
    if last < 1:
        return {}
    return {
        symbol: (bisect_left(ordered, score) + bisect_right(ordered, score) - 1) / last - 1
        for symbol, score in scores.items()
    }
