"""Runs trading days on a simulated clock, against the simulated broker and a data folder."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Protocol

from steward.broker.simulated import SimulatedBroker
from steward.data.files.folder import DataFolder
from steward.day.checkpoint import (
    Checkpoint,
    noting_overrides,
    read_checkpoint,
    starting_checkpoint,
    write_checkpoint,
)
from steward.day.context import MindMaker, StepContext
from steward.day.minds import daily_mind
from steward.day.simulation_summary import SimulationSummary, simulation_summary
from steward.day.trader import Steps, Trader
from steward.day.trader_settings import TraderSettings
from steward.errors import InputError
from steward.execution.writer import TICK
from steward.home_folder import HomeFolder
from steward.journal.database import Journal
from steward.journal.provenance import Provenance, write_last_snapshot, write_provenance
from steward.journal.records import MindKind, Step
from steward.market.calendar import Calendar, Session, check_period
from steward.market.clock import SimulatedClock
from steward.market.exchanges import MarketSettings, mostly_listed_on
from steward.market.listings import MemberCount
from steward.market.sources import Sources
from steward.market.tape import HistoricalTape, Tape, day_start
from steward.overrides import Overrides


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
    first, last = sessions[0].day, sessions[-1].day
    start = day_start(calendar, first)
    new = Checkpoint(first, last, seed, data.fingerprint(last), start, masked=masked)
    with home.sole_writer(), home.journal(durable=False) as journal:
        checkpoint = starting_checkpoint(home, journal, data, new)
        checkpoint = noting_overrides(checkpoint, overrides or {}, home, journal, first)
        checkpoint = replace(checkpoint, data=str(data.path.absolute()))
        market = market_of(data, settings.market, checkpoint)
        mind = mind or daily_mind(home, journal)
        run = Simulation(settings, journal, market, checkpoint, mind, {Step.LEARNING: learn})
        remaining = calendar.sessions(run.first_unfinished_day, last)
        run.trader.user_functions.check(settings.desk, settings.desks)
        for done, session in enumerate(remaining):
            if followers and followers.before_day(run, session):
                run.trade(session, learning=False)
                followers.after_evening(run, session)
            run.trade(session)
            on_progress(done + 1, len(remaining))
        summary = simulation_summary(journal, sessions, run.provenance, settings, data)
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
        # A new shadow takes the account's last checkpoint, which is from the evening before.
        self.first_unfinished_day = max(Calendar(exchange).day_of(checkpoint.now), checkpoint.first)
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
        day is one transaction.
        """
        trader, journal = self.trader, self.trader.journal
        paid = trader.settings.mind is MindKind.MODEL
        slots = [slot for slot in trader.outstanding(session) if slot.start >= self.checkpoint.now]
        slots = [slot for slot in slots if learning or slot.step is not Step.LEARNING]
        finished = True
        with nullcontext() if paid else journal.batch():
            for slot in slots:
                # Learning reads no account, so it needs no tick of its own, and so no saving.
                if slot.step is Step.LEARNING and finished and self._is_idle_until(slot.start):
                    self._clock.advance_to(slot.start)
                else:
                    self._tick_until(slot.start, paid or slot.step in (Step.EVENING, Step.LEARNING))
                finished = trader.run(slot.step, session)
        if learning:
            self.first_unfinished_day = session.day + timedelta(1)

    def _is_idle_until(self, moment: datetime) -> bool:
        return self._due is not None and self._due > moment and not self.trader.writer.has_updates()

    def _tick_until(self, moment: datetime, saving: bool) -> None:
        with self.trader.journal.batch():
            self._due = tick_until(moment, self.trader, self._broker, self._clock, self._due)
            if saving:
                self.save()

    def save(self) -> None:
        journal = self.trader.journal
        self.checkpoint = replace(
            self.checkpoint, now=self._clock.now(), broker=self._broker.snapshot()
        )
        write_checkpoint(journal, self.checkpoint)
        write_provenance(journal, self.provenance)
        if view := self.trader.writer.view:
            write_last_snapshot(journal, view.snapshot)


class Followers(Protocol):
    """Accounts that trade the same days beside a simulation."""

    def before_day(self, account: Simulation, session: Session) -> bool:
        """Returns whether any of them trades that day."""
        ...

    def after_evening(self, account: Simulation, session: Session) -> None:
        """Before the learning step, so that the prompts are still those of that day."""
        ...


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
