"""One symbol followed from evidence to outcome, also when it was not bought."""

from dataclasses import dataclass
from datetime import date
from decimal import Decimal

from steward.agents.inputs import DeskInputs
from steward.errors import InputError
from steward.journal.database import Between, Journal
from steward.journal.provenance import read_last_snapshot
from steward.journal.records import PositionState, Step
from steward.journal.tables import ClosedLotRow, CloseRow
from steward.market.evidence import Headline
from steward.market.indicators import Indicators
from steward.market.symbols import normal_symbol
from steward.operations.day_log import provenance_of, recorded_day
from steward.operations.known_symbols import did_you_mean, last_desk_inputs
from steward.operations.symbol_entries import what_happened
from steward.operations.symbol_log import LogLine, eventful_days, symbol_log
from steward.operations.why_not import RecordedFact, why_not_traded

_HEADLINES = 3


@dataclass(frozen=True, slots=True)
class SymbolDay:
    """One day of a symbol's log."""

    date: date
    answer: str
    """What came of the day, and why, in a sentence."""
    chart: Indicators | None
    headlines: list[Headline]
    lines: list[LogLine]
    facts: list[RecordedFact]
    """For a name that the desk passed over: that morning's screen, ratings, choices and room."""


@dataclass(frozen=True, slots=True)
class Why:
    symbol: str
    name: str
    evidence: str
    exchange: str
    currency: str
    position: PositionState | None
    realised_profit: Decimal
    """Over the whole record, through the day asked about."""
    chapters: list[SymbolDay]
    """The last days on which it was traded or refused, then the day asked about."""


def why(journal: Journal, symbol: str, day: date | None = None, earlier: int = 5) -> Why:
    symbol = normal_symbol(symbol)
    with journal.batch():
        provenance, day = provenance_of(journal), recorded_day(journal, day)
        before = [d for d in eventful_days(journal, symbol, day, earlier + 1) if d < day]
        days = [*(before[-earlier:] if earlier else []), day]
        universe = inputs.evidence.instruments if (inputs := last_desk_inputs(journal, day)) else {}
        position = _position(journal, symbol, day)
        if universe and not (
            symbol in universe or before or position or symbol_log(journal, day, symbol)
        ):
            fix = did_you_mean(symbol, universe) or "Add it to the data folder or market.universe."
            raise InputError(f"{symbol} is not in the universe, so it was never considered. {fix}")
        lots = journal.values(ClosedLotRow.lot, symbol=symbol, day=Between(last=day))
        return Why(
            symbol,
            universe[symbol].name if symbol in universe else "",
            provenance.label,
            provenance.exchange,
            provenance.currency,
            position,
            round(sum((lot.profit for lot in lots), Decimal(0)), 2),
            [_symbol_day(journal, symbol, each) for each in days],
        )


def _position(journal: Journal, symbol: str, day: date) -> PositionState | None:
    """At that day's close, unless sold out since, or at the last tick while it has none."""
    close = journal.earliest(CloseRow, day=day)
    account = close.snapshot if close else read_last_snapshot(journal)
    held = next((p for p in account.positions if p.symbol == symbol), None) if account else None
    if held and close:
        closed = journal.rows(ClosedLotRow, day=day, symbol=symbol)
        if sum(row.lot.shares for row in closed if row.at > close.at) == held.shares:
            return None
    return held


def _symbol_day(journal: Journal, symbol: str, day: date) -> SymbolDay:
    inputs = journal.recorded_input(day, Step.MORNING, DeskInputs)
    lines = symbol_log(journal, day, symbol)
    headlines = [h for h in inputs.evidence.headlines if symbol in h.symbols] if inputs else []
    answer, facts = what_happened(lines), list[RecordedFact]()
    if not answer:
        answer, facts = why_not_traded(journal, symbol, day, inputs, lines)
    chart = inputs.evidence.charts.get(symbol) if inputs else None
    return SymbolDay(day, answer, chart, headlines[:_HEADLINES], lines, facts)
