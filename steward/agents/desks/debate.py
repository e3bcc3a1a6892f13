"""The debate desk: analysts, a bull and a bear, a trader, three risk debaters, a fund manager."""

from dataclasses import dataclass, field, replace
from functools import partial

from steward.agents.desks.desk import (
    Conclusion,
    Desk,
    DeskContext,
    DeskVerdict,
    Remarks,
    ScoreRange,
    propose_each,
)
from steward.agents.desks.poll import poll
from steward.agents.desks.settings import DeskSettings
from steward.agents.role import B, R, Role
from steward.agents.roles.analysts import FUNDAMENTAL, SENTIMENT, fundamental_brief, sentiment_brief
from steward.agents.roles.news import NEWS, symbol_news_brief
from steward.agents.roles.researchers import (
    BEAR,
    BULL,
    FACILITATOR,
    Analyst,
    AnalystInputs,
    AnalystReport,
    DebateTurn,
    FacilitatorBrief,
    ResearcherBrief,
    Summary,
)
from steward.agents.roles.technical import TECHNICAL, atr_fraction, technical_brief
from steward.agents.roles.trading_team import (
    FUND_MANAGER,
    RISK_DEBATERS,
    TRADER,
    Approval,
    Proposal,
    RiskArgument,
    SizingBrief,
    TraderBrief,
)
from steward.agents.today import symbol_today
from steward.agents.votes import Action, Vote, agreement, signals

_ANALYSTS = (FUNDAMENTAL, SENTIMENT, NEWS, TECHNICAL)
_RATINGS = ScoreRange(-2, 2)


def _examine(context: DeskContext, symbol: str) -> DeskVerdict:
    inputs = context.inputs
    exhibits = AnalystInputs(
        fundamental_brief(inputs.evidence, symbol),
        sentiment_brief(inputs.evidence, symbol, context.settings.min_account_age_days),
        symbol_news_brief(inputs, symbol),
        technical_brief(inputs, symbol),
    )
    votes = poll(context, symbol, *exhibits.by_role())
    failed = DeskVerdict(symbol, votes, agreement(votes), Conclusion.FAILED, "No analyst reported.")
    if not signals(votes):
        return failed
    debate = _Debate(context, symbol, tuple(map(_analyst_report, votes)))
    try:
        summary = debate.debate(exhibits)
        approval = debate.size(summary, debate.trade(summary))
    except _SpeakerFailed as error:
        return replace(failed, reason=str(error), dialogue=tuple(debate.dialogue))
    count = summary.settle(debate.analysts)
    stalemate = count.contested and approval.action is Action.HOLD
    return replace(
        failed,
        verdict=Conclusion.NO_TRADE if stalemate else Conclusion(approval.action),
        reason=approval.thesis,
        confidence=approval.confidence,
        weight=approval.size * context.full_position * (approval.action is Action.BUY),
        invalidation=approval.invalidation,
        unresolved=count.contested,
        figures={"mean_rating": count.verdict, "disagreement_after_debate": count.disagreement},
        dialogue=tuple(debate.dialogue),
    )


def _analyst_report(vote: Vote) -> AnalystReport:
    if vote.signal is None:
        return AnalystReport(Analyst(vote.role), None, f"({vote.stance}) {vote.reason}".strip())
    return AnalystReport(Analyst(vote.role), _RATINGS.score(vote.signal), vote.reason)


class _SpeakerFailed(Exception):
    """A speaker failed. A one-sided debate decides nothing, so no more is spent on it."""


@dataclass(frozen=True, slots=True)
class _Debate:
    context: DeskContext
    symbol: str
    analysts: tuple[AnalystReport, ...]
    dialogue: list[Remarks] = field(default_factory=list)

    def debate(self, exhibits: AnalystInputs) -> Summary:
        about = self.context.inputs.evidence.about(self.symbol)
        turns: tuple[DebateTurn, ...] = ()
        for number in range(1, self.context.settings.debate_rounds + 1):
            for role in (BULL, BEAR):
                brief = ResearcherBrief(*about, exhibits, self.analysts, turns)
                said = self._ask(role, brief, number)
                turns += (DebateTurn(role.name, number, said.argument, tuple(said.ratings)),)
        return self._ask(FACILITATOR, FacilitatorBrief(*about, self.analysts, turns))

    def trade(self, summary: Summary) -> Proposal:
        inputs = self.context.inputs
        brief = TraderBrief(
            *inputs.evidence.about(self.symbol),
            self.analysts,
            summary,
            summary.settle(self.analysts),
            inputs.portfolio.position(self.symbol),
            next((held for held in inputs.memory.holdings if held.symbol == self.symbol), None),
            inputs.memory.calibration,
            symbol_today(inputs.evidence, self.symbol, inputs.portfolio),
        )
        return self._ask(TRADER, brief)

    def size(self, summary: Summary, proposal: Proposal) -> Approval:
        evidence, portfolio = self.context.inputs.evidence, self.context.inputs.portfolio
        brief = SizingBrief(
            *evidence.about(self.symbol),
            evidence.instruments[self.symbol].sector,
            summary.summary,
            summary.settle(self.analysts),
            proposal,
            atr_fraction(evidence.charts[self.symbol]),
            evidence.level("VIXCLS"),
            self.context.full_position,
            portfolio,
            today=symbol_today(evidence, self.symbol, portfolio),
        )
        for number in range(1, self.context.settings.risk_rounds + 1):
            for role in RISK_DEBATERS:
                said = self._ask(role, brief, number)
                argument = RiskArgument(role.name, number, said.argument, said.size)
                brief = replace(brief, discussion=(*brief.discussion, argument))
        return self._ask(FUND_MANAGER, brief)

    def _ask(self, role: Role[B, R], brief: B, number: int | None = None) -> R:
        suffix = f" round {number}" if number else ""
        report = self.context.runner.ask(role, brief, self.symbol + suffix)
        if report is None:
            raise _SpeakerFailed(f"The {role.name} role failed, so the debate decided nothing.")
        text = report.summarize().removeprefix(self.symbol).lstrip(": ")
        self.dialogue.append(Remarks(role.name + suffix, text))
        return report


def _calls(settings: DeskSettings, holdings: int) -> dict[str, int]:
    each = {role.name: 1 for role in DEBATE.roles}
    each |= {role.name: settings.debate_rounds for role in (BULL, BEAR)}
    each |= {role.name: settings.risk_rounds for role in RISK_DEBATERS}
    return {name: count * (holdings + settings.candidates) for name, count in each.items()}


DEBATE = Desk(
    "debate",
    (*_ANALYSTS, BULL, BEAR, FACILITATOR, TRADER, *RISK_DEBATERS, FUND_MANAGER),
    lambda context: propose_each(context, partial(_examine, context)),
    _examine,
    _calls,
    tuple(role.name for role in _ANALYSTS),
    _RATINGS,
    reads_earnings=False,
)
