"""Where a live home trades: Alpaca's paper account with keys, the simulated one without."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import structlog

from steward.atomic import write_atomically
from steward.broker.alpaca import AlpacaBroker
from steward.broker.protocol import Broker
from steward.broker.simulated import SimulatedBroker
from steward.core.instruments import Instrument
from steward.data.alpaca import AlpacaData
from steward.data.files.instruments import default_instrument, read_instruments
from steward.data.live import SourceClients
from steward.day.context import MindMaker
from steward.day.trader import Steps, Trader
from steward.day.trader_settings import TraderSettings
from steward.errors import InputError
from steward.home_folder import HomeFolder
from steward.journal.database import Journal
from steward.journal.provenance import Provenance, read_provenance, write_provenance
from steward.market.calendar import Calendar
from steward.market.clock import Clock
from steward.market.live_tape import BackgroundTape
from steward.market.shared_prices import SharedPrices
from steward.market.sources import QuoteSource, Sources
from steward.market.universe import DEFAULT_UNIVERSE

log = structlog.get_logger()

_KEYS = "ALPACA_API_KEY", "ALPACA_SECRET_KEY"
_US = "XNYS"
SEED = 0


@dataclass(frozen=True, slots=True)
class LiveConnections:
    name: str
    broker: Broker
    quotes: QuoteSource
    writer_quotes: QuoteSource
    """The order writer's, which never wait for Yahoo."""
    sources: Sources
    save: Callable[[], None] = lambda: None
    """Writes whatever of the simulated account is not on disk yet."""
    prices: SharedPrices | None = None
    """What `quotes` and the bars come through, for shadows to reuse."""

    def trader(
        self,
        settings: TraderSettings,
        journal: Journal,
        clock: Clock,
        mind: MindMaker,
        steps: Steps,
    ) -> Trader:
        connected = self.broker, self.quotes, self.sources
        return Trader(settings, journal, clock, *connected, mind, self.writer_quotes, steps)


def alpaca_keys(home: HomeFolder[TraderSettings]) -> tuple[str, str] | None:
    key, secret = (home.environ.get(name) for name in _KEYS)
    if key and secret:
        return key, secret
    if key or secret:
        given, missing = _KEYS if key else reversed(_KEYS)
        raise InputError(
            f"{given} is set and {missing} is not. Set both to trade an Alpaca paper account, or "
            "neither to trade the simulated one."
        )
    return None


def live_universe(home: HomeFolder[TraderSettings]) -> dict[str, Instrument]:
    """A symbol is described by the home's symbols.csv, else by the built-in list."""
    market = home.settings.market
    if not market.universe and market.exchange != _US:
        raise InputError(
            f"The built-in symbols are American, and market.exchange is {market.exchange}. "
            "List its symbols in market.universe, as Yahoo spells them."
        )
    lot = market.conventions.lot
    described = read_instruments(home.symbols_path, lot) if home.symbols_path.exists() else {}
    return {
        symbol: described.get(symbol) or default_instrument(symbol, lot)
        for symbol in market.universe or DEFAULT_UNIVERSE
    }


def open_connections(
    home: HomeFolder[TraderSettings], clock: Clock, yahoo_session: object | None = None
) -> LiveConnections:
    """Makes no request and writes nothing. Tests must pass a local `yahoo_session`."""
    settings, instruments = home.settings, live_universe(home)
    calendar = Calendar(settings.market.exchange)
    clients = SourceClients(settings.sources, clock, home.cache)
    if keys := alpaca_keys(home):
        if calendar.exchange != _US:
            raise InputError(
                f"Alpaca does not trade on {calendar.exchange}. Unset its keys to use the "
                "simulated account, or remove market.exchange from the settings."
            )
        alpaca = settings.alpaca
        broker = AlpacaBroker(*keys, alpaca, clock)
        data = AlpacaData(*keys, clock, calendar, alpaca.data_url, alpaca.timeout_seconds)
        sources = clients.sources(instruments, data, home.environ, alpaca=data)
        dates = clients.earnings(calendar, None)
        prices, name = SharedPrices(data, data, clock), "an Alpaca paper account"
        sources = replace(sources, bars=prices, earnings_calendar=dates)
        return LiveConnections(name, broker, prices, prices, sources, prices=prices)

    yahoo = clients.yahoo(calendar, yahoo_session)
    prices = SharedPrices(yahoo, yahoo, clock)
    tape = BackgroundTape(prices, prices, calendar)
    simulated, save = simulated_account(home, tape, clock, instruments)
    sources = clients.sources(instruments, yahoo, home.environ)
    dates = clients.earnings(calendar, yahoo)
    sources = replace(sources, bars=prices, earnings_calendar=dates)
    name = "the simulated account, on Yahoo's prices"
    return LiveConnections(name, simulated, prices, simulated, sources, save, prices)


def simulated_account(
    home: HomeFolder[TraderSettings],
    tape: BackgroundTape,
    clock: Clock,
    instruments: dict[str, Instrument],
) -> tuple[SimulatedBroker, Callable[[], None]]:
    """The broker that is kept in the home's file, and its `LiveConnections.save`."""
    market, file = home.settings.market, AccountFile(home.simulated_account)
    broker = SimulatedBroker(
        tape,
        clock,
        Calendar(market.exchange),
        instruments,
        home.settings.simulation,
        SEED,
        market.conventions.next_day_selling,
        file.state,
        file.write,
    )
    return broker, lambda: None if file.is_current else file.write(broker.snapshot())


def check_home(home: HomeFolder[TraderSettings], bound: Provenance | None) -> None:
    """Refuse what can be told without asking the broker."""
    if bound is None:
        return
    if not bound.live:
        raise InputError(
            f"{home.path} holds a simulation, which must not mix with a live record. "
            "Run in a home of its own, with --home."
        )
    if bound.exchange != home.settings.market.exchange:
        raise InputError(
            f"{home.path} trades on {bound.exchange}. Set market.exchange back to that, or use "
            "another home."
        )
    simulated, keyed = bound.is_simulated, alpaca_keys(home) is not None
    if simulated and keyed:
        raise InputError(
            f"{home.path} is the record of the simulated account, and Alpaca's keys are set. "
            "Unset them, or give the Alpaca account a home of its own, with --home."
        )
    if not simulated and not keyed:
        raise InputError(
            f"{home.path} is the record of an Alpaca account. Set {' and '.join(_KEYS)}, or "
            "use another home for the simulated account."
        )
    if simulated and not home.simulated_account.exists():
        raise InputError(f"{home.simulated_account} is missing. Restore the home from a backup.")


def check_account(home: HomeFolder[TraderSettings], bound: Provenance | None, account: str) -> None:
    if bound is not None and bound.account != account:
        raise InputError(
            f"{home.path} is the record of account {bound.account}, and these keys open "
            f"{account}. Use the old keys, or give this account a home of its own, with --home. "
            "Resetting a paper account makes a new one."
        )


def bind(home: HomeFolder[TraderSettings], journal: Journal, connections: LiveConnections) -> None:
    """Tie the home to its account, or refuse another. Raises BrokerUnavailable."""
    bound, market = read_provenance(journal), home.settings.market
    check_home(home, bound)
    check_account(home, bound, account := connections.broker.account().id)
    if bound is None:
        connections.save()
        currency = market.conventions.currency
        write_provenance(journal, Provenance(True, account, market.exchange, currency))


class AccountFile:
    """Apart from the journal, so that it fails and recovers as an outside broker would."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            self.state = path.read_text("utf-8", "replace") if path.exists() else None
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}. Check its owner.") from None
        self.is_current = self.state is not None

    def write(self, state: str) -> None:
        """On a full disk the account lives on in memory, so that stops still work."""
        try:
            write_atomically(self._path, state.encode(), durable=True)
        except OSError as error:
            if self.is_current:
                log.error("account_not_saved", cause=error.strerror)
            self.is_current = False
        else:
            self.is_current = True
