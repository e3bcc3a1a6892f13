"""What `steward simulate` says at its end: the result, and reasons to doubt it."""

from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal

from steward.agents.masking.probe import ProbeScore
from steward.core.reasons import Reason
from steward.data.files.data_check import DataWarning, data_warnings
from steward.data.files.folder import DataFolder
from steward.day.trader_settings import TraderSettings
from steward.journal.database import Between, Journal
from steward.journal.provenance import Provenance
from steward.journal.records import Outcome, StepStatus
from steward.journal.tables import AdjustmentRow, BreakerRow, CallRow, CloseRow, FillRow, StepRow
from steward.market.calendar import Session
from steward.market.exchanges import MarketSettings
from steward.market.listings import delisted_caveats, survivor_caveat
from steward.overrides import Overrides


@dataclass(frozen=True, slots=True)
class SimulationSummary:
    first: date
    last: date
    days: int
    start_equity: Decimal
    end_equity: Decimal
    fills: int
    breaker_days: tuple[date, ...]
    failures: int
    """Calls and steps that failed."""
    evidence: str
    mind: str
    currency: str
    cautions: tuple[DataWarning, ...]
    caveats: tuple[str, ...] = ()
    """What belongs beside `end_equity`."""
    stopped_shadows: dict[str, str] = field(default_factory=dict)
    """Why each shadow that could not go on stopped."""
    overrides: dict[date, Overrides] = field(default_factory=dict)
    """What stood in for the home's settings, by the day from which it did."""
    probe: tuple[ProbeScore, ...] | None = None
    """How often each model recognised a masked day. None without a mask."""


def simulation_summary(
    journal: Journal,
    sessions: list[Session],
    provenance: Provenance,
    settings: TraderSettings,
    data: DataFolder,
) -> SimulationSummary:
    span = sessions[0].day, sessions[-1].day
    opening, closing = (journal.values(CloseRow.snapshot, day=day)[0] for day in span)
    days = Between(*span)
    fills = journal.values(FillRow.fill, day=days)
    members = [survivor_caveat(provenance.members)] if provenance.members else []
    doubts = (
        *data_warnings(data, settings.market, sessions[-1].day),
        _off_calendar(data, settings.market, sessions),
        _unaffordable(journal, sessions),
    )
    return SimulationSummary(
        *span,
        days=len(sessions),
        start_equity=round(Decimal(opening.previous_equity or 0), 2),
        end_equity=round(closing.equity or Decimal(0), 2),
        fills=len(fills),
        breaker_days=tuple(journal.values(BreakerRow.day, day=days, tripped=True)),
        failures=journal.count(CallRow, day=days, outcome=Outcome.FAILED)
        + journal.count(StepRow, day=days, status=StepStatus.FAILED),
        evidence=provenance.label,
        mind=settings.mind,
        currency=provenance.currency,
        cautions=tuple(doubt for doubt in doubts if doubt.names),
        caveats=(*closing.caveats, *delisted_caveats(fills), *members),
    )


def _off_calendar(data: DataFolder, market: MarketSettings, sessions: list[Session]) -> DataWarning:
    days, first, last = {s.day for s in sessions}, sessions[0].day, sessions[-1].day

    def strays(symbol: str) -> bool:
        priced = data.daily[symbol].through(last, (last - first).days + 1).days.tolist()
        return any(day >= first and day not in days for day in priced)

    advice = f"priced on days when {market.exchange} was shut. Check market.exchange."
    return DataWarning(
        "other_calendar", list(filter(strays, market.universe or data.daily)), advice
    )


def _unaffordable(journal: Journal, sessions: list[Session]) -> DataWarning:
    days = Between(sessions[0].day, sessions[-1].day)
    refused = journal.values(AdjustmentRow.symbol, day=days, reason=Reason.BOARD_LOT)
    symbols = sorted(set(refused).difference(journal.values(FillRow.symbol, symbol=set(refused))))
    advice = (
        "never bought, since one board lot is too large for this account. Raise "
        "simulation.starting_cash, in a new home."
    )
    return DataWarning("board_lot", symbols, advice)
