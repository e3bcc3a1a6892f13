"""The morning plan: evidence and memory in, goals for the order writer out."""

from dataclasses import replace
from itertools import chain

from steward.agents.inputs import DeskInputs, EarningsNote, Evidence
from steward.agents.roles.earnings import EARNINGS
from steward.agents.shortlist import cut_for_account
from steward.core.decision import RiskInputs
from steward.core.guards import GuardInputs
from steward.core.orders import Cause
from steward.day.context import NotReady, StepContext
from steward.day.deciding import decide_morning
from steward.day.portfolio import (
    agents_goals,
    histories,
    hours_since_analysis,
    opening_days,
    portfolio,
    sessions_since_stop_out,
    stop_outs,
)
from steward.day.source_health import SourceHealth, SourceHealthLog
from steward.journal.prices import history_rows
from steward.journal.tables import StateRow
from steward.market.indicators import LOOKBACK
from steward.memory.layers import Layer
from steward.memory.recall import earlier_ratings, in_force, last_summaries, recall

_WITH_HISTORY = "symbols_with_history"


def morning(context: StepContext, evidence: Evidence | None = None) -> None:
    """Given `evidence`, such as another account recorded, the step gathers none of its own."""
    if context.has_decided():
        return
    inputs = context.once(DeskInputs, lambda: desk_inputs(context, evidence or _gather(context)))

    def risk_inputs() -> RiskInputs:
        return context.once(RiskInputs, lambda: _risk_inputs(context, inputs))

    closes = {symbol: chart.close for symbol, chart in inputs.evidence.charts.items()}
    decision = decide_morning(inputs, context.runner(closes), risk_inputs, context.settings)
    context.commit(decision, Cause.MANAGER)


def _gather(context: StepContext) -> Evidence:
    health_log = SourceHealthLog(context.clock)
    evidence = context.reader(health_log).evidence()
    context.record_health(health_log.health)
    if not evidence.charts:
        raise NotReady("there is no price history through the previous close")
    _record_earlier_bars(context, evidence)
    return replace(evidence, prices=context.prices_now())


def _record_earlier_bars(context: StepContext, evidence: Evidence) -> None:
    """Once for each symbol, whatever the desk, so that a user's can be replayed on any record."""
    journal = context.journal
    recorded = set((journal.state(_WITH_HISTORY) or "").splitlines())
    if not (new := sorted(evidence.charts.keys() - recorded)):
        return
    previous = context.calendar.session_before(context.day).day
    unreported = SourceHealthLog(context.clock)
    if bars := unreported.ask("prices", lambda: context.sources.bars.bars(new, previous, LOOKBACK)):
        done = StateRow(key=_WITH_HISTORY, value="\n".join(sorted({*recorded, *bars})))
        journal.add(*chain.from_iterable(history_rows(bars, **context.when())), done)


def desk_inputs(context: StepContext, evidence: Evidence) -> DeskInputs:
    """Adds the account's book and memory to the evidence. It reads no source."""
    journal, day, settings = context.journal, context.day, context.settings
    view, off = context.view(), settings.memory_off
    memory = recall(journal, day, opening_days(context, view.snapshot)).without(off)
    evidence = cut_for_account(
        evidence, view.book.shares, _earnings(context), memory.news, settings.desks.shortlist
    )
    if unseen := sorted(
        view.book.shares.keys() & evidence.instruments.keys() - evidence.charts.keys()
    ):
        failure = f"no bar for the last session, so no analyst saw {', '.join(unseen)}"
        context.record_health([SourceHealth("prices of holdings", False, failure)])
    narratives = () if Layer.NEWS in off else last_summaries(journal, "news", day, 1)
    return DeskInputs(
        evidence,
        replace(
            portfolio(view.book, view.snapshot, settings), stop_outs=stop_outs(context) or None
        ),
        memory,
        ratings={} if Layer.HOLDINGS in off else earlier_ratings(journal, day, evidence.shortlist),
        narrative=narratives[0].text if narratives else "",
    )


def _earnings(context: StepContext) -> list[EarningsNote]:
    """The latest reading of each company's filings that is still in force."""
    if EARNINGS.name in context.settings.desks.leave_out:
        return []
    readings = in_force(context.journal, "earnings", context.day, context.day)
    return [EarningsNote(said.symbol, day, said.score, said.note) for day, said in readings]


def _risk_inputs(context: StepContext, inputs: DeskInputs) -> RiskInputs:
    """The whole universe is priced, so that a replayed desk can choose other names."""
    evidence = inputs.evidence
    vix = evidence.reading("VIXCLS")
    book = replace(context.priced_book(evidence.instruments), non_members=evidence.non_members)
    if book.market_open and not book.prices:
        raise NotReady("no symbol has a sane, fresh price")
    return RiskInputs(
        book,
        histories(evidence.charts),
        circumstances=GuardInputs(
            vix.value if vix else None,
            len(agents_goals(context)),
            hours_since_analysis(context),
            sessions_since_stop_out(context),
            {
                symbol: schedule.sessions_away
                for symbol, schedule in evidence.earnings_dates.items()
                if schedule.sessions_away is not None
            },
        ),
    )
