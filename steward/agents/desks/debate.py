"""The debate desk: analysts, a bull and a bear, a trader, three risk voices and a fund manager."""

from dataclasses import dataclass, field, replace
from functools import partial

from steward.agents.case import Case
from steward.agents.council import Council
from steward.agents.desks.desk import Desk
from steward.agents.desks.finding import Conclusion, Finding, Scale, Turn
from steward.agents.desks.name_by_name import full_position, position, propose_each
from steward.agents.desks.poll import poll
from steward.agents.desks.settings import DeskSettings
from steward.agents.mind import Question
from steward.agents.role import B, R, Role
from steward.agents.roles.fund_manager import FUND_MANAGER, RISK_VOICES, Approval, Plea, SizingBrief
from steward.agents.roles.fundamental import FUNDAMENTAL, fundamental_brief
from steward.agents.roles.news import NEWS
from steward.agents.roles.one_symbol import symbol_news_brief, symbol_technical_brief
from steward.agents.roles.researchers import (
    BEAR,
    BULL,
    FACILITATOR,
    Analyst,
    Exhibits,
    FacilitatorBrief,
    ResearcherBrief,
    Speech,
    Summary,
    Testimony,
)
from steward.agents.roles.sentiment import SENTIMENT, sentiment_brief
from steward.agents.roles.technical import TECHNICAL, atr_fraction
from steward.agents.roles.trader import TRADER, Proposal, TraderBrief
from steward.agents.votes import Action, Vote, agreement, signals

_ANALYSTS = (FUNDAMENTAL, SENTIMENT, NEWS, TECHNICAL)
_RATINGS = Scale(-2, 2)


def _examine(case: Case, council: Council, settings: DeskSettings, symbol: str) -> Finding:
    exhibits = Exhibits(
        fundamental_brief(case.evidence, symbol),
        sentiment_brief(case.evidence, symbol, settings.min_account_age_days),
        symbol_news_brief(case, symbol),
        symbol_technical_brief(case, symbol),
    )
    votes = poll(council, symbol, *(Question(*each, symbol) for each in exhibits.by_role()))
    failed = Finding(symbol, votes, agreement(votes), Conclusion.FAILED, "No analyst reported.")
    if not signals(votes):
        return failed
    hearing = _Hearing(case, council, settings, symbol, tuple(map(_testimony, votes)))
    try:
        summary = hearing.debate(exhibits)
        approval = hearing.size(summary, hearing.trade(summary))
    except _Adjourned as error:
        return replace(failed, reason=str(error), dialogue=tuple(hearing.dialogue))
    count = summary.settle(hearing.analysts)
    stalemate = count.contested and approval.action is Action.HOLD
    return replace(
        failed,
        verdict=Conclusion.NO_TRADE if stalemate else Conclusion(approval.action),
        reason=approval.thesis,
        confidence=approval.confidence,
        weight=approval.size * full_position(case, settings) * (approval.action is Action.BUY),
        invalidation=approval.invalidation,
        unresolved=count.contested,
        figures={"mean_rating": count.verdict, "disagreement_after_debate": count.disagreement},
        dialogue=tuple(hearing.dialogue),
    )


def _testimony(vote: Vote) -> Testimony:
    if vote.signal is None:
        return Testimony(Analyst(vote.role), None, f"({vote.stance}) {vote.reason}".strip())
    return Testimony(Analyst(vote.role), _RATINGS.score(vote.signal), vote.reason)


class _Adjourned(Exception):
    """A speaker failed. A one-sided debate decides nothing, so no more is spent on it."""


@dataclass(frozen=True, slots=True)
class _Hearing:
    case: Case
    council: Council
    settings: DeskSettings
    symbol: str
    analysts: tuple[Testimony, ...]
    dialogue: list[Turn] = field(default_factory=list)

    def debate(self, exhibits: Exhibits) -> Summary:
        about = self.case.evidence.day, self.symbol, self._name
        speeches: tuple[Speech, ...] = ()
        for number in range(1, self.settings.debate_rounds + 1):
            for role in (BULL, BEAR):
                brief = ResearcherBrief(*about, exhibits, self.analysts, speeches)
                said = self._ask(role, brief, number)
                speeches += (Speech(role.name, number, said.argument, tuple(said.ratings)),)
        return self._ask(FACILITATOR, FacilitatorBrief(*about, self.analysts, speeches))

    def trade(self, summary: Summary) -> Proposal:
        memory = self.case.memory
        brief = TraderBrief(
            self.case.evidence.day,
            self.symbol,
            self._name,
            self.analysts,
            summary,
            summary.settle(self.analysts),
            position(self.case, self.symbol),
            next((story for story in memory.holdings if story.symbol == self.symbol), None),
            memory.calibration,
        )
        return self._ask(TRADER, brief)

    def size(self, summary: Summary, proposal: Proposal) -> Approval:
        evidence = self.case.evidence
        vix = evidence.reading("VIXCLS")
        brief = SizingBrief(
            evidence.day,
            self.symbol,
            self._name,
            evidence.instruments[self.symbol].sector,
            summary.summary,
            summary.settle(self.analysts),
            proposal,
            atr_fraction(evidence.charts[self.symbol]),
            vix.value if vix else None,
            full_position(self.case, self.settings),
            self.case.portfolio,
        )
        for number in range(1, self.settings.risk_rounds + 1):
            for role in RISK_VOICES:
                said = self._ask(role, brief, number)
                plea = Plea(role.name, number, said.argument, said.size)
                brief = replace(brief, discussion=(*brief.discussion, plea))
        return self._ask(FUND_MANAGER, brief)

    @property
    def _name(self) -> str:
        return self.case.evidence.instruments[self.symbol].name

    def _ask(self, role: Role[B, R], brief: B, number: int | None = None) -> R:
        suffix = f" round {number}" if number else ""
        report = self.council.ask(role, brief, self.symbol + suffix)
        if report is None:
            raise _Adjourned(f"The {role.name} role failed, so the debate decided nothing.")
        text = report.gist().removeprefix(self.symbol).lstrip(": ")
        self.dialogue.append(Turn(role.name + suffix, text))
        return report


def _calls(settings: DeskSettings, holdings: int) -> dict[str, int]:
    each = {role.name: 1 for role in DEBATE.roles}
    each |= {role.name: settings.debate_rounds for role in (BULL, BEAR)}
    each |= {role.name: settings.risk_rounds for role in RISK_VOICES}
    return {name: count * (holdings + settings.candidates) for name, count in each.items()}


DEBATE = Desk(
    "debate",
    (*_ANALYSTS, BULL, BEAR, FACILITATOR, TRADER, *RISK_VOICES, FUND_MANAGER),
    partial(propose_each, _examine),
    _examine,
    _calls,
    tuple(role.name for role in _ANALYSTS),
    _RATINGS,
    reads_earnings=False,
)
