"""The morning plan: evidence and memory in, goals for the order writer out."""

from steward.agents.case import Case, EarningsNote
from steward.core.decision import Situation
from steward.core.guards import Circumstances
from steward.core.orders import Cause
from steward.day.deciding import decide_morning
from steward.day.earlier_looks import hours_since_analysis
from steward.day.gathering import gather
from steward.day.health import Inquiry
from steward.day.portfolio import (
    agents_goals,
    histories,
    opening_days,
    portfolio,
    sessions_since_stop_out,
)
from steward.day.sitting import NotReady, Sitting
from steward.memory.layers import Layer
from steward.memory.recall import earlier_ratings, in_force, last_summaries, recall


def morning(sitting: Sitting) -> None:
    if sitting.has_decided():
        return
    case = sitting.once(Case, lambda: _case(sitting))

    def situation() -> Situation:
        return sitting.once(Situation, lambda: _situation(sitting, case))

    decision = decide_morning(case, sitting.council(), situation, sitting.settings)
    sitting.commit(decision, Cause.MANAGER)


def _case(sitting: Sitting) -> Case:
    journal, day, settings = sitting.journal, sitting.day, sitting.settings
    held, inquiry = sitting.view().book.shares, Inquiry(sitting.clock)
    evidence = gather(
        sitting.sources,
        sitting.calendar,
        sitting.clock.now(),
        held,
        _earnings(sitting),
        settings,
        inquiry,
        sitting.quotes,
    )
    sitting.record_health(inquiry.health)
    if not evidence.charts:
        raise NotReady("there is no price history through the previous close")
    view, off = sitting.view(), settings.memory_off
    narratives = () if Layer.NEWS in off else last_summaries(journal, "news", day, 1)
    return Case(
        evidence,
        portfolio(view.book, view.snapshot, settings.limits),
        recall(journal, day, opening_days(sitting, view.snapshot)).without(off),
        ratings={} if Layer.HOLDINGS in off else earlier_ratings(journal, day, evidence.shortlist),
        narrative=narratives[0].text if narratives else "",
    )


def _earnings(sitting: Sitting) -> list[EarningsNote]:
    """The latest reading of each company's filings that is still in force."""
    readings = in_force(sitting.journal, "earnings", sitting.day, sitting.day)
    return [EarningsNote(said.symbol, day, said.score, said.note) for day, said in readings]


def _situation(sitting: Sitting, case: Case) -> Situation:
    """The whole universe is priced, so that a replayed desk can choose other names."""
    evidence = case.evidence
    vix = evidence.reading("VIXCLS")
    book = sitting.priced_book(evidence.instruments)
    if book.market_open and not book.prices:
        raise NotReady("no symbol has a sane, fresh price")
    return Situation(
        book,
        histories(evidence.charts),
        circumstances=Circumstances(
            vix.value if vix else None,
            len(agents_goals(sitting)),
            hours_since_analysis(sitting),
            sessions_since_stop_out(sitting),
        ),
    )
