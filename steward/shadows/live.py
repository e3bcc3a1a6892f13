"""Opens a shadow of a live account: a simulated broker on the prices that the account shares."""

from dataclasses import replace
from datetime import date

from steward.day.live import SEED, AccountFile, LiveConnections, simulated_account
from steward.day.trader import Trader
from steward.day.trader_settings import TraderSettings
from steward.home_folder import HomeFolder
from steward.journal.database import Between, Journal
from steward.journal.provenance import Provenance, read_provenance, write_provenance
from steward.journal.records import Snapshot, Step
from steward.journal.tables import DecisionRow
from steward.market.calendar import Calendar
from steward.market.clock import Clock
from steward.market.live_tape import BackgroundTape
from steward.market.shared_prices import ReusedPrices
from steward.market.sources import Sources
from steward.shadows.starting import copy_account


class _TapeWithoutDividends(BackgroundTape):
    """Alpaca's paper account is paid none, and its shadows must not beat it by that."""

    def dividend(self, symbol: str, day: date) -> float:
        return 0.0


def start_live_shadow(
    home: HomeFolder[TraderSettings], journal: Journal, account: Trader, snapshot: Snapshot
) -> date:
    """Fills the shadow's empty `home` from the account as it was at `snapshot`.

    Returns its first whole day: the next, if the account had already made that day's plan.
    """
    calendar, market, now = account.calendar, account.settings.market, snapshot.at
    state = copy_account(account, snapshot, journal, now, SEED)
    AccountFile(home.simulated_account).write(state)
    currency = market.conventions.currency
    write_provenance(journal, Provenance(True, f"simulated-{SEED}", market.exchange, currency))
    day = calendar.day_of(now)
    session = calendar.session(day)
    planned = account.journal.count(DecisionRow, day=day, step=Step.MORNING, at=Between(None, now))
    is_in_time = session is not None and now < session.close and not planned
    return day if is_in_time else calendar.session_after(day).day


def shadow_connections(
    home: HomeFolder[TraderSettings],
    clock: Clock,
    prices: ReusedPrices,
    sources: Sources,
    account: Journal,
) -> LiveConnections:
    """`home` is the shadow's, and `sources` are the account's. No broker is passed in."""
    provenance = read_provenance(account)
    at_alpaca = provenance is not None and not provenance.is_simulated
    kind = _TapeWithoutDividends if at_alpaca else BackgroundTape
    tape = kind(prices, prices, Calendar(home.settings.market.exchange))
    broker, save = simulated_account(home, tape, clock, sources.instruments)
    own = replace(sources, bars=prices, news=(), social=())
    return LiveConnections("a shadow account", broker, prices, broker, own, save)
