"""The panel desk: six independent analysts, a trader for ties, and code that fuses the result."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from steward.agents.case import Case
from steward.agents.council import Council
from steward.agents.desks import fusion
from steward.agents.desks.desk import Desk
from steward.agents.desks.finding import Conclusion, Finding, Turn
from steward.agents.desks.fusion import OUT_OF_TEN
from steward.agents.desks.name_by_name import full_position, position, targets
from steward.agents.desks.poll import failures, poll, vote
from steward.agents.desks.settings import DeskSettings
from steward.agents.factor import Factor, factor
from steward.agents.mind import Question
from steward.agents.roles.contrarian import CONTRARIAN, contrarian_brief
from steward.agents.roles.flow import FLOW, flow_brief
from steward.agents.roles.fundamental import FUNDAMENTAL, fundamental_brief
from steward.agents.roles.macro import MACRO, macro_brief
from steward.agents.roles.one_symbol import symbol_technical_brief
from steward.agents.roles.panel_trader import PANEL_TRADER, Seat, TieBrief
from steward.agents.roles.sentiment import SENTIMENT, sentiment_brief
from steward.agents.roles.technical import TECHNICAL
from steward.agents.votes import Agreement, Vote, agreement
from steward.memory.records import Stance

_ANALYSTS = (TECHNICAL, FUNDAMENTAL, SENTIMENT, FLOW, MACRO, CONTRARIAN)
_BUY_FROM, _SELL_FROM = 6.5, 4.0


def _convene(case: Case, council: Council, settings: DeskSettings) -> Callable[[str], Finding]:
    """The macro view and the factor are the same for every symbol, so they are settled once."""
    evidence, age = case.evidence, settings.min_account_age_days
    economy = Question(MACRO, macro_brief(case))
    outlook, ranking = council.ask(MACRO, economy.brief), factor(evidence)

    def examine(symbol: str) -> Finding:
        *four, contrarian = poll(
            council,
            symbol,
            Question(TECHNICAL, symbol_technical_brief(case, symbol), symbol),
            Question(FUNDAMENTAL, fundamental_brief(evidence, symbol), symbol),
            Question(SENTIMENT, sentiment_brief(evidence, symbol, age), symbol),
            Question(FLOW, flow_brief(evidence, symbol), symbol),
            Question(CONTRARIAN, contrarian_brief(evidence, symbol, age), symbol),
        )
        votes = (*four, vote(economy, outlook, symbol), contrarian)
        finding = _deliberate(case, council, symbol, votes, ranking)
        buying = finding.verdict is Conclusion.BUY
        return replace(finding, weight=full_position(case, settings) * buying)

    return examine


def _deliberate(
    case: Case, council: Council, symbol: str, votes: tuple[Vote, ...], ranking: Factor
) -> Finding:
    seats, failed = _seats(case, votes), failures(votes)
    accord, conflicts = agreement(votes, CONTRARIAN.name), fusion.contradictions(votes)
    finding = Finding(symbol, votes, accord, Conclusion.FAILED, "", contradictions=conflicts)
    if len(failed) >= len(seats):
        return replace(finding, reason="Too few analysts reported for the panel to decide.")
    side = Stance.NEUTRAL
    if accord is Agreement.DIVERGENT:
        unheard = tuple(f"{v.role} ({v.stance})" for v in votes if v.signal is None)
        name, held = case.evidence.instruments[symbol].name, position(case, symbol)
        brief = TieBrief(case.evidence.day, symbol, name, seats, unheard, conflicts, held)
        if (ruling := council.ask(PANEL_TRADER, brief, symbol)) is None:
            return replace(finding, reason="The panel is divergent, and its trader failed.")
        side = ruling.side
        finding = replace(finding, dialogue=(Turn(PANEL_TRADER.name, f"{side}. {ruling.reason}"),))
    parts = fusion.components(case, symbol, ranking, _consensus(seats, side))
    hostile = fusion.hostile_signs(case.evidence)
    score = round(OUT_OF_TEN.score(fusion.fuse(parts, len(hostile))), 2)
    figures = {name: round(OUT_OF_TEN.score(part), 2) for name, part in parts.items()}
    listed = ", ".join(f"{name.replace('_', ' ')} {part:.1f}" for name, part in figures.items())
    damped = f" Damped for {' and '.join(hostile)}." if hostile and score > 5 else ""
    weight = sum(seat.weight for seat in seats) + len(failed)
    return replace(
        finding,
        verdict=_verdict(score),
        reason=f"Fused score {score:.2f} of 10: {listed}.{damped}",
        confidence=round(sum(seat.weight * seat.confidence for seat in seats) / weight, 2),
        invalidation=f"The fused score falls to {_SELL_FROM:g}." if score >= _BUY_FROM else "",
        unresolved=side is Stance.NEUTRAL and any(each.major for each in conflicts),
        figures={"fused_score": score, **figures}
        | {f"{seat.analyst}_weight": seat.weight for seat in seats},
    )


def _seats(case: Case, votes: Sequence[Vote]) -> tuple[Seat, ...]:
    return tuple(
        Seat(
            each.role,
            Stance(each.stance),
            OUT_OF_TEN.score(each.signal),
            each.confidence or 0.0,
            fusion.analyst_weight(each.role, case.memory.calibration),
            each.reason,
        )
        for each in votes
        if each.signal is not None
    )


def _consensus(seats: Sequence[Seat], side: Stance) -> float:
    """The mean signal, by weight and confidence. A side that the trader overruled counts as 0."""
    standing = [s for s in seats if side is Stance.NEUTRAL or s.stance in (side, Stance.NEUTRAL)]
    total = sum(seat.weight * seat.confidence for seat in seats)
    pull = sum(seat.weight * seat.confidence * (seat.score - 5) / 5 for seat in standing)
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
    lambda case, council, settings: targets(
        case, council, settings, _convene(case, council, settings)
    ),
    lambda case, council, settings, symbol: _convene(case, council, settings)(symbol),
    _calls,
    tuple(role.name for role in _ANALYSTS),
    OUT_OF_TEN,
)
