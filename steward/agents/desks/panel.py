"""The panel desk: six independent analysts, a trader for ties, and code that fuses the result."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from steward.agents.desks.desk import (
    Conclusion,
    Desk,
    DeskContext,
    DeskVerdict,
    Remarks,
    ScoreRange,
    propose_each,
)
from steward.agents.desks.poll import failures, poll, unless_left_out, vote
from steward.agents.desks.settings import DeskSettings
from steward.agents.factor import Factor, factor
from steward.agents.inputs import DeskInputs, Evidence
from steward.agents.mind import AgentRequest
from steward.agents.roles.analysts import (
    CONTRARIAN,
    FLOW,
    FUNDAMENTAL,
    SENTIMENT,
    contrarian_brief,
    flow_brief,
    fundamental_brief,
    sentiment_brief,
)
from steward.agents.roles.macro import MACRO, macro_brief
from steward.agents.roles.news import NEWS, symbol_news_brief
from steward.agents.roles.panel_trader import (
    PANEL_TRADER,
    AnalystVote,
    Conflict,
    Contradiction,
    TieBrief,
)
from steward.agents.roles.technical import TECHNICAL, technical_brief
from steward.agents.today import symbol_today
from steward.agents.votes import Agreement, Vote, agreement, mean, side_of, signals
from steward.journal.records import Stance
from steward.memory.layers import Calibration

OUT_OF_TEN = ScoreRange(0, 10)

_SHARES = {"factor": 0.30, "consensus": 0.25, "robustness": 0.25, "other_signals": 0.20}
_MAJOR_GAP = 4
_DAMPING = 0.75
_LEAST_WEIGHT, _MOST_WEIGHT = 0.5, 1.5
# A record is read as if it began with this many coin tosses, so a short streak moves little.
_PRIOR_CALLS = 100
_WEIGHT_PER_HIT_RATE = 5

_ANALYSTS = (TECHNICAL, FUNDAMENTAL, SENTIMENT, FLOW, MACRO, CONTRARIAN)
_BUY_FROM, _SELL_FROM = 6.5, 4.0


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


def risk_off_signs(evidence: Evidence) -> tuple[str, ...]:
    vix, rate, credit = map(evidence.reading, ("VIXCLS", "DGS10", "BAMLH0A0HYM2"))
    trends = [chart.vs_sma50 for chart in evidence.charts.values() if chart.vs_sma50 is not None]
    falling = mean([trend < 0 for trend in trends])
    signs = {
        "VIX above 30": vix and vix.value > 30,
        "rising rates": rate and (rate.change_3m or 0) >= 0.5,
        "stress across markets": credit and (credit.change_1m or 0) >= 0.5 and falling > 0.5,
    }
    return tuple(sign for sign, present in signs.items() if present)


def components(
    inputs: DeskInputs, symbol: str, factor: Factor, consensus: float
) -> dict[str, float]:
    """Each from -1 to 1, and 0 where there is no data."""
    rank = factor.ranks.get(symbol, 0.0)
    return {
        "factor": rank,
        "consensus": consensus,
        "robustness": rank * factor.robustness,
        "other_signals": _other_signals(inputs, symbol),
    }


def fuse(parts: dict[str, float], hostile: int) -> float:
    """Each hostile sign takes a quarter off a positive score. None softens a reason to sell."""
    fused = sum(share * parts[name] for name, share in _SHARES.items())
    return fused * _DAMPING**hostile if fused > 0 else fused


def _other_signals(inputs: DeskInputs, symbol: str) -> float:
    """What no analyst on the panel reads: headlines, by their words, and the latest filing."""
    news = [o.score for o in NEWS.rule(symbol_news_brief(inputs, symbol)).opinions()]
    notes = sorted((n for n in inputs.evidence.earnings if n.symbol == symbol), key=lambda n: n.day)
    return mean(news + [note.score for note in notes[-1:]])


def _examiner(context: DeskContext) -> Callable[[str], DeskVerdict]:
    """The macro view and the factor are the same for every symbol, so they are settled once."""
    inputs, settings = context.inputs, context.settings
    evidence, age = inputs.evidence, settings.min_account_age_days
    [economy] = unless_left_out(settings, AgentRequest(MACRO, macro_brief(inputs)))
    outlook, ranking = context.runner.ask(economy.role, economy.brief), factor(evidence)

    def examine(symbol: str) -> DeskVerdict:
        *four, contrarian = poll(
            context,
            symbol,
            (TECHNICAL, technical_brief(inputs, symbol)),
            (FUNDAMENTAL, fundamental_brief(evidence, symbol)),
            (SENTIMENT, sentiment_brief(evidence, symbol, age)),
            (FLOW, flow_brief(evidence, symbol)),
            (CONTRARIAN, contrarian_brief(evidence, symbol, age)),
        )
        votes = (*four, vote(economy, outlook, symbol), contrarian)
        return _panel_verdict(context, symbol, votes, ranking)

    return examine


def _panel_verdict(
    context: DeskContext, symbol: str, votes: tuple[Vote, ...], ranking: Factor
) -> DeskVerdict:
    inputs = context.inputs
    analyst_votes, failed = _analyst_votes(inputs, votes), failures(votes)
    accord, conflicts = agreement(votes, CONTRARIAN.name), contradictions(votes)
    finding = DeskVerdict(symbol, votes, accord, Conclusion.FAILED, "", contradictions=conflicts)
    if len(failed) >= len(analyst_votes):
        return replace(finding, reason="Too few analysts reported for the panel to decide.")
    side = Stance.NEUTRAL
    if accord is Agreement.DIVERGENT:
        unheard = tuple(f"{v.role} ({v.stance})" for v in votes if v.signal is None)
        about, held = inputs.evidence.about(symbol), inputs.portfolio.position(symbol)
        today = symbol_today(inputs.evidence, symbol, inputs.portfolio)
        brief = TieBrief(*about, analyst_votes, unheard, conflicts, held, today)
        if (tie_break := context.runner.ask(PANEL_TRADER, brief, symbol)) is None:
            return replace(finding, reason="The panel is divergent, and its trader failed.")
        side = tie_break.side
        finding = replace(
            finding, dialogue=(Remarks(PANEL_TRADER.name, f"{side}. {tie_break.reason}"),)
        )
    parts = components(inputs, symbol, ranking, _consensus(analyst_votes, side))
    hostile = risk_off_signs(inputs.evidence)
    score = round(OUT_OF_TEN.score(fuse(parts, len(hostile))), 2)
    figures = {name: round(OUT_OF_TEN.score(part), 2) for name, part in parts.items()}
    listed = ", ".join(f"{name.replace('_', ' ')} {part:.1f}" for name, part in figures.items())
    damped = f" Damped for {' and '.join(hostile)}." if hostile and score > 5 else ""
    weight = sum(vote.weight for vote in analyst_votes) + len(failed)
    return replace(
        finding,
        verdict=_verdict(score),
        reason=f"Fused score {score:.2f} of 10: {listed}.{damped}",
        confidence=round(sum(vote.weight * vote.confidence for vote in analyst_votes) / weight, 2),
        weight=context.full_position if score >= _BUY_FROM else 0.0,
        invalidation=f"The fused score falls to {_SELL_FROM:g}." if score >= _BUY_FROM else "",
        unresolved=side is Stance.NEUTRAL and any(each.major for each in conflicts),
        figures={"fused_score": score, **figures}
        | {f"{vote.analyst}_weight": vote.weight for vote in analyst_votes},
    )


def _analyst_votes(inputs: DeskInputs, votes: Sequence[Vote]) -> tuple[AnalystVote, ...]:
    return tuple(
        AnalystVote(
            each.role,
            Stance(each.stance),
            OUT_OF_TEN.score(each.signal),
            each.confidence or 0.0,
            analyst_weight(each.role, inputs.memory.calibration),
            each.reason,
        )
        for each in votes
        if each.signal is not None
    )


def _consensus(analyst_votes: Sequence[AnalystVote], side: Stance) -> float:
    """The mean signal, by weight and confidence. A side that the trader overruled counts as 0."""
    counted = [
        s for s in analyst_votes if side is Stance.NEUTRAL or s.stance in (side, Stance.NEUTRAL)
    ]
    total = sum(vote.weight * vote.confidence for vote in analyst_votes)
    pull = sum(vote.weight * vote.confidence * (vote.score - 5) / 5 for vote in counted)
    return pull / total if total else 0.0


def _verdict(score: float) -> Conclusion:
    if score >= _BUY_FROM:
        return Conclusion.BUY
    return Conclusion.SELL if score <= _SELL_FROM else Conclusion.HOLD


def _calls(settings: DeskSettings, holdings: int) -> dict[str, int]:
    return {role.name: holdings + settings.candidates for role in PANEL.roles} | {MACRO.name: 1}


PANEL = Desk(
    "panel",
    (*_ANALYSTS, PANEL_TRADER),
    lambda context: propose_each(context, _examiner(context)),
    lambda context, symbol: _examiner(context)(symbol),
    _calls,
    tuple(role.name for role in _ANALYSTS),
    OUT_OF_TEN,
)
