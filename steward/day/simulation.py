"""Runs trading days on a simulated clock, against the simulated broker and a data folder."""

from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Protocol

from steward.agents.masking.probe import ProbeScore
from steward.broker.simulated import SimulatedBroker
from steward.data.files.data_warnings import DataWarning, data_warnings
from steward.data.files.folder import DataFolder
from steward.day.context import MindMaker, StepContext
from steward.day.minds import daily_mind
from steward.day.trader import Steps, Trader
from steward.day.trader_settings import TraderSettings
from steward.errors import InputError
from steward.execution.writer import TICK
from steward.home_folder import HomeFolder
from steward.journal.columns import adapter
from steward.journal.database import Between, Journal
from steward.journal.provenance import (
    Provenance,
    read_provenance,
    write_last_snapshot,
    write_provenance,
)
from steward.journal.records import MindKind, Outcome, Step, StepStatus
from steward.journal.tables import (
    BreakerRow,
    CallRow,
    CloseRow,
    FillRow,
    StepRow,
)
from steward.journal.trading_queries import never_bought_for_board_lot
from steward.market.calendar import Calendar, Session, check_period
from steward.market.clock import SimulatedClock
from steward.market.exchanges import MarketSettings, mostly_listed_on
from steward.market.listings import MemberCount, delisted_caveats, survivor_caveat
from steward.market.sources import Sources
from steward.market.tape import HistoricalTape, Tape, day_start
from steward.overrides import Overrides, describe

_STATE = "simulation"
_CASH = "starting_cash"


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


@dataclass(frozen=True, slots=True)
class Checkpoint:
    """Which simulation a home holds, and how far it has got."""

    first: date
    last: date
    seed: int
    prices: str
    """A fingerprint of the prices through `last`."""
    now: datetime
    broker: str | None = None
    data: str = ""
    """Where the prices were last read from."""
    overrides: dict[date, Overrides] = field(default_factory=dict)
    """Those of `--set`, by the day from which they hold."""
    masked: bool = False

    def overrides_on(self, day: date) -> Overrides:
        return next((own for since, own in reversed(self.overrides.items()) if since <= day), {})


@dataclass(frozen=True, slots=True)
class SimulatedMarket:
    """What the accounts of one simulation share."""

    tape: Tape
    sources: Sources
    generated: bool = False
    """The prices are made up."""
    members: MemberCount | None = None


def open_data(path: Path, market: MarketSettings) -> DataFolder:
    data = DataFolder(path, Calendar(market.exchange), market.conventions.lot)
    if (own := mostly_listed_on(market.universe or data.daily)) not in (None, market.exchange):
        raise InputError(
            f"The symbols in {path} trade on {own}, and market.exchange is {market.exchange}, so "
            "the calendar, currency and lots would be wrong. Give them a home of their own: run "
            f'`steward init`, and set exchange = "{own}" under [market] in its steward.toml.'
        )
    return data


def sessions_in(
    data: DataFolder, calendar: Calendar, first: date | None, last: date | None
) -> list[Session]:
    """By default, the last year of the data."""
    earliest = min(bars.day(0) for bars in data.daily.values())
    latest = max(bars.day(-1) for bars in data.daily.values())
    end = min(last or latest, latest)
    start = max(first or end - timedelta(days=364), earliest + timedelta(1))
    check_period(first, last)
    if not (sessions := calendar.sessions(start, end)):
        raise InputError(
            f"There is no trading day with prices from {first or start} to {last or end}. "
            f"The data runs from {earliest} to {latest}: choose dates inside that."
        )
    return sessions


def sessions_to_simulate(
    home: HomeFolder[TraderSettings], data: DataFolder, first: date | None, last: date | None
) -> list[Session]:
    """With no `first`, a home that holds a simulation keeps that simulation's first day."""
    if first is None and home.exists:
        with home.journal() as journal:
            if checkpoint := read_checkpoint(journal):
                first = min(checkpoint.first, last or date.max)
    return sessions_in(data, Calendar(home.settings.market.exchange), first, last)


def run_simulation(
    home: HomeFolder[TraderSettings],
    data: DataFolder,
    first: date | None,
    last: date | None,
    seed: int,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
    mind: MindMaker | None = None,
    learn: Callable[[StepContext], None] = lambda context: None,
    followers: "Followers | None" = None,
    overrides: Overrides | None = None,
    masked: bool = False,
) -> SimulationSummary:
    """Start a simulation, resume one that was interrupted, or carry a finished one further.

    `overrides` are only recorded: the home's settings already have them in place.
    """
    settings, calendar = home.settings, Calendar(home.settings.market.exchange)
    sessions = sessions_to_simulate(home, data, first, last)
    with home.sole_writer(), home.journal(durable=False) as journal:
        checkpoint = _load_checkpoint(home, journal, data, calendar, sessions, seed, masked)
        checkpoint = _with_overrides(checkpoint, overrides or {}, home, journal, sessions[0].day)
        checkpoint = replace(checkpoint, data=str(data.path.absolute()))
        market = market_of(data, settings.market, checkpoint)
        mind = mind or daily_mind(home, journal)
        run = Simulation(settings, journal, market, checkpoint, mind, {Step.LEARNING: learn})
        remaining = calendar.sessions(calendar.day_of(checkpoint.now), sessions[-1].day)
        run.trader.user_functions.check(settings.desk, settings.desks)
        for done, session in enumerate(remaining):
            if followers:
                followers.before_day(run, session)
                run.trade(session, learning=False)
                followers.after_evening(run, session)
            run.trade(session)
            on_progress(done + 1, len(remaining))
        doubts = (
            *data_warnings(data, settings.market, sessions[-1].day),
            _off_calendar(data, settings.market, sessions),
            _unaffordable(journal, sessions),
        )
        summary = _summary(journal, sessions, run.provenance, settings.mind, doubts)
        return replace(summary, overrides=checkpoint.overrides)


def market_of(data: DataFolder, market: MarketSettings, checkpoint: Checkpoint) -> SimulatedMarket:
    calendar, benchmark = Calendar(market.exchange), market.benchmark_symbol
    tape = HistoricalTape(
        data.daily, data.intraday, calendar, checkpoint.seed, benchmark, data.delistings
    )
    traded = {symbol: bars.days for symbol, bars in data.daily.items()}
    span = checkpoint.first, checkpoint.last
    members = data.membership.count(traded, *span) if data.membership else None
    return SimulatedMarket(tape, data.sources(), data.generated, members)


class Simulation:
    """One account on the simulated broker: a home's own, or a shadow of it.

    The broker's state is saved together with all that the writer did, or neither is.
    """

    def __init__(
        self,
        settings: TraderSettings,
        journal: Journal,
        market: SimulatedMarket,
        checkpoint: Checkpoint,
        mind: MindMaker,
        steps: Steps | None = None,
    ) -> None:
        exchange, conventions = settings.market.exchange, settings.market.conventions
        self.market, self.checkpoint = market, checkpoint
        self._clock = SimulatedClock(checkpoint.now)
        self._due: datetime | None = None
        self._broker = broker = SimulatedBroker(
            market.tape,
            self._clock,
            Calendar(exchange),
            market.sources.instruments,
            settings.simulation,
            checkpoint.seed,
            conventions.next_day_selling,
            checkpoint.broker,
        )
        parts = self._clock, broker, broker, market.sources, mind
        mask_seed = checkpoint.seed if checkpoint.masked else None
        self.trader = Trader(settings, journal, *parts, steps=steps, mask_seed=mask_seed)
        currency, account = conventions.currency, broker.account().id
        self.provenance = Provenance(
            False, account, exchange, currency, market.generated, market.members, checkpoint.masked
        )

    def trade(self, session: Session, learning: bool = True) -> None:
        """Runs what is left of that day, with or without its last step.

        A model's answers are kept as they come. Rules cost nothing to ask again, so their whole
        day is one transaction. A learning step on its own is not, since no rollback undoes a
        commit in git.
        """
        trader, journal = self.trader, self.trader.journal
        paid = trader.settings.mind is MindKind.MODEL
        slots = [slot for slot in trader.outstanding(session) if slot.start >= self.checkpoint.now]
        slots = [slot for slot in slots if learning or slot.step is not Step.LEARNING]
        only_learning = all(slot.step is Step.LEARNING for slot in slots)
        with nullcontext() if paid or only_learning else journal.batch():
            for slot in slots:
                with journal.batch():
                    self._due = tick_until(slot.start, trader, self._broker, self._clock, self._due)
                    if paid or slot is slots[-1]:
                        self.save()
                trader.run(slot.step, session)

    def save(self) -> None:
        journal = self.trader.journal
        self.checkpoint = replace(
            self.checkpoint, now=self._clock.now(), broker=self._broker.snapshot()
        )
        journal.set_state(_STATE, adapter(Checkpoint).dump_json(self.checkpoint).decode())
        write_provenance(journal, self.provenance)
        if view := self.trader.writer.view:
            write_last_snapshot(journal, view.snapshot)


class Followers(Protocol):
    """Accounts that trade the same days beside a simulation."""

    def before_day(self, account: Simulation, session: Session) -> None: ...

    def after_evening(self, account: Simulation, session: Session) -> None:
        """Before the learning step, so that the prompts are still those of that day."""
        ...


def read_checkpoint(journal: Journal) -> Checkpoint | None:
    stored = journal.state(_STATE)
    return adapter(Checkpoint).validate_json(stored) if stored else None


def tick_until(
    moment: datetime,
    trader: Trader,
    broker: SimulatedBroker,
    clock: SimulatedClock,
    due: datetime | None = None,
) -> datetime:
    """Tick whenever the writer asks or the broker has news, and last of all at `moment`.

    Returns when the next tick is due. Given that back, it does not begin with a needless one.
    """
    if due is None or trader.writer.has_updates():
        due = trader.writer.tick()
    while (now := clock.now()) < moment:
        wake = min(due, moment)
        if wake - now > TICK and (event := broker.next_event(wake)):
            wake = min(wake, max(event, now + TICK))
        clock.advance_to(wake)
        due = trader.writer.tick()
    return due


def _load_checkpoint(
    home: HomeFolder[TraderSettings],
    journal: Journal,
    data: DataFolder,
    calendar: Calendar,
    sessions: list[Session],
    seed: int,
    masked: bool,
) -> Checkpoint:
    first, last = sessions[0].day, sessions[-1].day
    provenance, checkpoint = read_provenance(journal), read_checkpoint(journal)
    if provenance and provenance.live:
        raise InputError(f"{home.path} holds a live account. Simulate in another, with --home.")
    if checkpoint is None:
        start = day_start(calendar, first)
        return Checkpoint(first, last, seed, data.fingerprint(last), start, masked=masked)
    if masked != checkpoint.masked:
        held, fix = ("an unmasked", "Leave out") if masked else ("a masked", "Add")
        raise InputError(
            f"{home.path} holds {held} simulation. {fix} --mask, or use another --home."
        )
    differences = {
        "seed": seed != checkpoint.seed,
        "first day": not checkpoint.first <= first <= calendar.session_after(checkpoint.last).day,
        "prices": data.fingerprint(checkpoint.last) != checkpoint.prices,
        "exchange": provenance is not None and provenance.exchange != calendar.exchange,
    }
    if differing := [name for name, differs in differences.items() if differs]:
        raise InputError(
            f"{home.path} already holds a simulation from {checkpoint.first} with seed "
            f"{checkpoint.seed}, and this one differs in its {' and '.join(differing)}. Give it a "
            f"home of its own, such as --home {home.path.name}-{first.year}."
        )
    last = max(last, checkpoint.last)
    return replace(checkpoint, last=last, prices=data.fingerprint(last))


def _with_overrides(
    checkpoint: Checkpoint,
    overrides: Overrides,
    home: HomeFolder[TraderSettings],
    journal: Journal,
    first: date,
) -> Checkpoint:
    """Other overrides begin only with days that are new, so no result passes for theirs."""
    if overrides == (before := checkpoint.overrides_on(date.max)):
        return checkpoint
    if started := read_checkpoint(journal):
        held = f"{home.path} holds a simulation through {started.last}, with "
        held += describe(before) or "no overrides"
        if first <= started.last or not journal.count(CloseRow, day=started.last):
            following = Calendar(home.settings.market.exchange).session_after(started.last).day
            raise InputError(
                f"{held}. To trade those days with other settings, use another --home, a list of "
                "values, or `steward replay --closed-loop --set`. To change them from here on, let "
                f"it finish and go on with --from {following}."
            )
        if overrides.get("simulation", {}).get(_CASH) != before.get("simulation", {}).get(_CASH):
            raise InputError(f"{held}. For other starting cash, use another --home.")
    return replace(checkpoint, overrides=checkpoint.overrides | {first: overrides})


def _summary(
    journal: Journal,
    sessions: list[Session],
    provenance: Provenance,
    mind: str,
    doubts: Iterable[DataWarning],
) -> SimulationSummary:
    span = sessions[0].day, sessions[-1].day
    opening, closing = (journal.values(CloseRow.snapshot, day=day)[0] for day in span)
    days = Between(*span)
    fills = journal.values(FillRow.fill, day=days)
    members = [survivor_caveat(provenance.members)] if provenance.members else []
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
        mind=mind,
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
    symbols = never_bought_for_board_lot(journal, sessions[0].day, sessions[-1].day)
    advice = (
        "never bought, since one board lot is too large for this account. Raise "
        "simulation.starting_cash, in a new home."
    )
    return DataWarning("board_lot", symbols, advice)
