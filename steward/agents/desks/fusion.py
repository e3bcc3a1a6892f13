"""The panel's arithmetic: contradictions, analysts' weights and the fused score."""

from collections.abc import Sequence

from steward.agents.case import Case, Evidence
from steward.agents.desks.finding import Scale
from steward.agents.factor import Factor
from steward.agents.roles.news import NEWS
from steward.agents.roles.one_symbol import symbol_news_brief
from steward.agents.roles.panel_trader import Conflict, Contradiction
from steward.agents.votes import Vote, mean, side_of, signals
from steward.memory.layers import Calibration
from steward.memory.records import Stance

OUT_OF_TEN = Scale(0, 10)

_SHARES = {"factor": 0.30, "consensus": 0.25, "robustness": 0.25, "other_signals": 0.20}
_MAJOR_GAP = 4
_DAMPING = 0.75
_LEAST_WEIGHT, _MOST_WEIGHT = 0.5, 1.5
# A record is read as if it began with this many coin tosses, so a short streak moves little.
_PRIOR_CALLS = 100
_WEIGHT_PER_HIT_RATE = 5


def contradictions(votes: Sequence[Vote]) -> tuple[Contradiction, ...]:
    """Pairs on opposite sides. One is major when their scores lie four points apart."""
    said = signals(votes)
    rest = [signal for role, signal in said.items() if role not in ("macro", "contrarian")]
    said["the rest"] = mean(rest)
    found = []
    for kind, pair in (
        (Conflict.VALUE_TRAP, ("technical", "fundamental")),
        (Conflict.DISTRIBUTION, ("sentiment", "flow")),
        (Conflict.REGIME_RISK, ("macro", "the rest")),
    ):
        if {side_of(said.get(name, 0)) for name in pair} == {Stance.BULLISH, Stance.BEARISH}:
            one, other = (OUT_OF_TEN.score(said[name]) for name in pair)
            detail = f"{pair[0]} {one:.1f} against {pair[1]} {other:.1f}"
            found.append(Contradiction(kind, round(abs(one - other), 4) >= _MAJOR_GAP, detail))
    return tuple(found)


def analyst_weight(role: str, calibration: Sequence[Calibration]) -> float:
    """1 with no record, drifting with the hit rate of its matured calls of the last 45 days."""
    subjects = (f"{role} bullish calls", f"{role} bearish calls")
    rows = [row for row in calibration if row.subject in subjects]
    surplus = sum((row.hit_rate - 0.5) * row.samples for row in rows)
    edge = surplus / (sum(row.samples for row in rows) + _PRIOR_CALLS)
    return round(min(max(1 + _WEIGHT_PER_HIT_RATE * edge, _LEAST_WEIGHT), _MOST_WEIGHT), 2)


def hostile_signs(evidence: Evidence) -> tuple[str, ...]:
    vix, rate, credit = map(evidence.reading, ("VIXCLS", "DGS10", "BAMLH0A0HYM2"))
    trends = [chart.vs_sma50 for chart in evidence.charts.values() if chart.vs_sma50 is not None]
    falling = mean([trend < 0 for trend in trends])
    signs = {
        "VIX above 30": vix and vix.value > 30,
        "rising rates": rate and (rate.change_3m or 0) >= 0.5,
        "stress across markets": credit and (credit.change_1m or 0) >= 0.5 and falling > 0.5,
    }
    return tuple(sign for sign, present in signs.items() if present)


def components(case: Case, symbol: str, factor: Factor, consensus: float) -> dict[str, float]:
    """Each from -1 to 1, and 0 where there is no data."""
    rank = factor.ranks.get(symbol, 0.0)
    return {
        "factor": rank,
        "consensus": consensus,
        "robustness": rank * factor.robustness,
        "other_signals": _other_signals(case, symbol),
    }


def fuse(parts: dict[str, float], hostile: int) -> float:
    """Each hostile sign takes a quarter off a positive score. None softens a reason to sell."""
    fused = sum(share * parts[name] for name, share in _SHARES.items())
    return fused * _DAMPING**hostile if fused > 0 else fused


def _other_signals(case: Case, symbol: str) -> float:
    """What no seat on the panel reads: headlines, by their words, and the latest filing."""
    news = [o.score for o in NEWS.rule(symbol_news_brief(case, symbol)).opinions()]
    notes = sorted((n for n in case.evidence.earnings if n.symbol == symbol), key=lambda n: n.day)
    return mean(news + [note.score for note in notes[-1:]])
