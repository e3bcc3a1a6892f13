"""One symbol followed from evidence to outcome, also when it was not bought."""

import difflib
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

from sqlmodel import col, select

from steward.agents.case import Case
from steward.day.sitting import recorded_input
from steward.errors import InputError
from steward.market.evidence import Headline
from steward.market.files.symbols import normal_symbol
from steward.market.indicators import Chart
from steward.memory.journal import Journal
from steward.memory.provenance import read_pulse
from steward.memory.records import PositionState, Step
from steward.memory.tables import CallRow, ClosedLotRow, CloseRow, DecisionRow, InputRow
from steward.reports.daylog import provenance_of, recorded_day
from steward.reports.story import Line, LineKind, eventful_days, story

_HEADLINES = 3


@dataclass(frozen=True, slots=True)
class Chapter:
    """One day of a symbol's story."""

    date: date
    answer: str
    """What came of the day, and why, in a sentence."""
    chart: Chart | None
    headlines: list[Headline]
    lines: list[Line]


@dataclass(frozen=True, slots=True)
class Why:
    symbol: str
    name: str
    evidence: str
    exchange: str
    position: PositionState | None
    realised_profit: Decimal
    """Over the whole record, through the last chapter."""
    chapters: list[Chapter]
    """The last days on which it was traded or refused, then the day asked about."""


def why(journal: Journal, symbol: str, day: date | None = None, earlier: int = 5) -> Why:
    with journal.batch():
        provenance, day, symbol = (
            provenance_of(journal),
            recorded_day(journal, day),
            normal_symbol(symbol),
        )
        before = [d for d in eventful_days(journal, symbol, day, earlier + 1) if d < day]
        days = [*(before[-earlier:] if earlier else []), day]
        universe = case.evidence.instruments if (case := last_case(journal, day)) else {}
        if universe and symbol not in universe and not before and not story(journal, day, symbol):
            close = difflib.get_close_matches(symbol, universe, n=1, cutoff=0.7)
            fix = (
                f"Did you mean {close[0]}?"
                if close
                else "Add it to the data folder or to market.universe."
            )
            raise InputError(f"{symbol} is not in the universe, so it was never considered. {fix}")
        lots = select(col(ClosedLotRow.lot)).where(
            ClosedLotRow.symbol == symbol, ClosedLotRow.day <= day
        )
        snapshot = journal.first(
            select(col(CloseRow.snapshot)).where(CloseRow.day == day)
        ) or read_pulse(journal)
        return Why(
            symbol,
            universe[symbol].name if symbol in universe else "",
            provenance.label,
            provenance.exchange,
            next((p for p in snapshot.positions if p.symbol == symbol), None) if snapshot else None,
            round(sum((lot.profit for lot in journal.all(lots)), Decimal(0)), 2),
            [_chapter(journal, symbol, each) for each in days],
        )


def last_case(journal: Journal, through: date) -> Case | None:
    query = select(col(InputRow.day)).where(InputRow.day <= through, InputRow.name == Case.__name__)
    day = journal.first(query.order_by(col(InputRow.day).desc()))
    return recorded_input(journal, day, Step.MORNING, Case) if day else None


def _chapter(journal: Journal, symbol: str, day: date) -> Chapter:
    case, lines = recorded_input(journal, day, Step.MORNING, Case), story(journal, day, symbol)
    headlines = [h for h in case.evidence.headlines if symbol in h.symbols] if case else []
    answer = what_happened(lines) or _why_nothing_did(journal, symbol, day, case, lines)
    chart = case.evidence.charts.get(symbol) if case else None
    return Chapter(day, answer, chart, headlines[:_HEADLINES], lines)


def what_happened(lines: list[Line]) -> str:
    trades = dict.fromkeys(
        f"{line.text.split()[0].capitalize()} by {_ACTORS.get(line.by, f'the {line.by}')}."
        for line in lines
        if line.kind is LineKind.FILL
    )
    refusals = dict.fromkeys(
        f"{'Given up' if line.by == 'execution' else 'Refused'}: {line.reason.meaning}."
        for line in lines
        if line.kind is LineKind.REFUSAL and line.reason
    )
    working = any(line.kind is LineKind.GOAL for line in lines)
    return " ".join([*trades, *refusals]) or (
        "A trade is decided and not yet filled." if working else ""
    )


_ACTORS = {"stop": "its stop", "outside": "someone trading the account directly"}


def _why_nothing_did(
    journal: Journal, symbol: str, day: date, case: Case | None, lines: list[Line]
) -> str:
    query = select(col(DecisionRow.decision)).where(
        DecisionRow.day == day, DecisionRow.step == Step.MORNING
    )
    decision = journal.first(query)
    if case is None or decision is None:
        return "Not traded: the morning plan has not run."
    state = "Kept" if symbol in decision.books.before else "Not bought"
    if decision.failed:
        return f"{state}: the desk failed, so there was no decision."
    if reasons := [line.reason.meaning for line in lines if line.reason]:
        return f"{state}: {reasons[-1]}."
    dropped = journal.all(
        select(col(CallRow.dropped)).where(CallRow.day == day, CallRow.step == Step.MORNING)
    )
    if lost := [item for items in dropped for item in items if repr(symbol) in item]:
        return f"{state}: a report's entry was dropped ({lost[-1]})."
    if symbol in decision.books.before:
        return "Kept: the desk asked for no change."
    if symbol not in case.evidence.charts:
        return "Not bought: it had no price history through the previous close."
    if symbol not in case.evidence.shortlist:
        return "Not bought: the screen of leaders, movers and names in the news passed it over."
    return "Not bought: it was shortlisted, and the desk gave it no weight."
