"""Our own sum of the account: agreed cash, confirmed fills, and shares at their last prices."""

from collections.abc import Iterable
from dataclasses import MISSING, dataclass, field, fields
from datetime import date, datetime, timedelta
from decimal import Decimal
from operator import attrgetter

from steward.core.orders import Fill, Side
from steward.execution.holdings import Holdings
from steward.execution.outbox import Outbox
from steward.journal.columns import adapter
from steward.journal.database import Journal
from steward.journal.provenance import read_last_snapshot
from steward.journal.tables import StateRow

CONFIRMED_AFTER = timedelta(seconds=30)
"""A figure that the broker still gives after this long is taken as agreed."""
LASTING_AFTER = timedelta(minutes=20)
"""A figure that has differed for this long is no passing wrong reply."""
ROUNDING = Decimal(1)
"""Brokers round average prices and fees."""
_KEY = "balance"
# The broker's previous close is believed at once if it is this near our own sum of that night.
# Otherwise prices have moved after hours or the reply is wrong, and only the first lasts.
_NEAR = 0.001


@dataclass(slots=True)
class SetApart:
    reason: str
    since: datetime
    announced: bool = False


@dataclass(slots=True)
class SpinOff:
    """A spin-off that awaits its parent's first price, or the delivery of its shares."""

    parent: str
    shares: float
    """Those due in the new symbol."""
    price_before: float | None
    """The parent's last close. None once its first price since is known."""
    stop: Decimal | None
    """The parent's, at that close."""
    parent_shares: int
    split_ratio: float
    cost: Decimal = Decimal(0)
    """The part of the parent's cost that goes with the new shares."""


@dataclass(slots=True)
class BalanceRecord:
    """What reconciliation must remember. It is stored with the fills that change it."""

    opened_at: datetime | None = None
    """Trades before this are part of the positions that were adopted then."""
    read_until: datetime | None = None
    """Orders and activities before this have been read, or there was no need."""
    cash: Decimal | None = None
    cash_confirmed: bool = False
    """The first figure had nothing to be checked against. A later reply has borne it out."""
    other: float | None = None
    """Equity that is neither cash nor whole shares: fractions, options, crypto."""
    prices: dict[str, float] = field(default_factory=dict)
    day: date | None = None
    ran_last_session: bool = False
    """The writer ticked on the session before `day`, or since."""
    previous_equity: float | None = None
    """What the loss of `day` is measured from. None while it follows the broker's figure."""
    overnight_equity: float | None = None
    """Our first sum before the open of `day`, if we did not see the close before it.

    Failing that, the broker's previous close, once it has outlasted any wrong reply.
    """
    agreed_overnight_on: date | None = None
    """The day before whose open we made that sum. Cash that comes later is in no previous close."""
    moved_today: float = 0.0
    """What has come into the account on `day` that is no gain, less what has left."""
    closed_on: date | None = None
    closing_equity: float = 0.0
    high_water: float = 0.0
    unexplained_since: datetime | None = None
    unexplained: float = 0.0
    """The difference in cash or equity that has stood since then."""
    extra_cash: float = 0.0
    """The broker's cash beyond ours. A lower reply does not change it until that has lasted."""
    used: dict[str, date] = field(default_factory=dict)
    """Activities and corporate actions that are booked, and must not be booked again."""
    estimates: list[Fill] = field(default_factory=list)
    """Estimated fills whose real order may still turn up."""
    set_apart: dict[str, SetApart] = field(default_factory=dict)
    spin_offs: dict[str, SpinOff] = field(default_factory=dict)
    """By the new symbol."""
    written_off: list[str] = field(default_factory=list)


# These two change with every reading of the broker, and wait for the next write.
_LASTING = [f for f in fields(BalanceRecord) if f.name not in ("prices", "read_until")]
_values = attrgetter(*(f.name for f in _LASTING if f.default_factory is MISSING))
_containers = attrgetter(*(f.name for f in _LASTING if f.default_factory is not MISSING))


def _fingerprint(record: BalanceRecord) -> object:
    return _values(record), repr(_containers(record))


class Balance:
    def __init__(self, journal: Journal, outbox: Outbox, holdings: Holdings) -> None:
        self._outbox, self._calendar, self._holdings = outbox, outbox.calendar, holdings
        stored = journal.state(_KEY)
        self.record: BalanceRecord = (
            adapter(BalanceRecord).validate_json(stored) if stored else self._from_snapshot(journal)
        )
        self.todays_fills: list[Decimal] = []
        """What each did to cash, oldest first."""
        self.spendable: Decimal | None = None
        """The lower of our cash and the broker's, less purchases since they were compared."""
        self._brokers_previous: float | None = None
        self._reported: tuple[float, datetime] | None = None
        """The broker's latest figure for the previous close, and since when it has given it."""
        self._was_agreed = False
        """Whether the rest of the account agreed, when last read whole with that figure."""
        self._stored = _fingerprint(self.record)
        outbox.add_to_each_write(self._row)

    @property
    def previous_equity(self) -> float | None:
        """Our own sum at the previous close or, if we did not see that close, the broker's."""
        if self.record.previous_equity is not None:
            return self.record.previous_equity
        if self._brokers_previous is None:
            return self.record.overnight_equity
        return round(self._brokers_previous + self.record.moved_today, 4)

    def equity(self) -> float | None:
        cash, prices = self.record.cash, self.record.prices
        if cash is None:
            return None
        held = sum([n * prices.get(symbol, 0) for symbol, n in self._holdings.counts().items()])
        return round(float(cash) + held + (self.record.other or 0), 4)

    def value(self, symbols: Iterable[str]) -> float:
        return sum(self._holdings[s].shares * self.record.prices.get(s, 0) for s in symbols)

    def is_before_today(self, moment: datetime) -> bool:
        return self._calendar.day_of(moment) < self._outbox.today()

    def begin_day(self, day: date) -> None:
        record = self.record
        if record.day == day:
            return
        last_session = self._calendar.session_before(day).day
        record.ran_last_session = record.day is not None and record.day >= last_session
        record.previous_equity = record.closing_equity if record.closed_on == last_session else None
        record.day, record.moved_today, self._brokers_previous = day, 0.0, None
        record.overnight_equity = None
        record.used = {key: on for key, on in record.used.items() if (day - on).days < 40}
        record.estimates = [e for e in record.estimates if (day - e.at.date()).days < 5]
        held = self._holdings.counts()
        record.prices = {s: price for s, price in record.prices.items() if s in held}
        self.todays_fills = []

    @property
    def is_provisional(self) -> bool:
        """Our sum or the previous close still rests on one reply of the broker's."""
        return not self.record.cash_confirmed or self.record.previous_equity is None

    def may_lack_positions(self, now: datetime) -> bool:
        """Soon after the first start, "other assets" may be holdings that the list left out."""
        opened_at, other = self.record.opened_at, self.record.other or 0
        return other > ROUNDING and opened_at is not None and now - opened_at < LASTING_AFTER

    def note_overnight_equity(self, now: datetime) -> None:
        record, session = self.record, self._calendar.session(self._outbox.today())
        unknown = record.previous_equity is None and record.overnight_equity is None
        if unknown and session and now < session.open:
            record.overnight_equity, record.agreed_overnight_on = self.equity(), session.day

    def take_previous_equity(
        self, reported: float, by_day: bool, agreed: bool | None, now: datetime
    ) -> bool:
        """A broker changes its figure at some time in the night, so it is final only by day.

        Even then the rest of the account must be `agreed`. With None some of it was not read, and
        the last reading of this figure counts. Returns whether it is believed.
        """
        if self._reported is None or self._reported[0] != reported:
            self._reported, self._was_agreed = (reported, now), False
        if agreed is not None:
            self._was_agreed = agreed
        ours = self.record.overnight_equity
        near = not ours or abs(reported + self.record.moved_today - ours) <= _NEAR * ours
        stood = now - self._reported[1]
        if not near and stood < LASTING_AFTER:
            return False
        self._brokers_previous = reported
        if by_day and self._was_agreed and stood >= CONFIRMED_AFTER:
            self.record.previous_equity = self.previous_equity
        elif by_day and stood >= LASTING_AFTER and ours != self.previous_equity:
            self.record.overnight_equity = self.previous_equity
        return True

    def close_day(self, day: date) -> None:
        if self.record.closed_on != day and (equity := self.equity()) is not None:
            self.record.closed_on, self.record.closing_equity = day, equity
            self.record.high_water = max(self.record.high_water, equity)

    def post_fill(self, fill: Fill) -> None:
        value = fill.shares * fill.price
        change = (value if fill.side is Side.SELL else -value) - fill.fee
        self.record.prices[fill.symbol] = float(fill.price)
        self.todays_fills.append(change)
        self.post_cash(change)
        if self.spendable is not None:
            self.spendable += min(change, Decimal(0))

    def post_cash(self, amount: Decimal) -> None:
        if self.record.cash is not None:
            self.record.cash += amount

    def exclude_from_return(self, amount: float, known_today: bool = False) -> None:
        """Our sum has changed by something that is no gain or loss, such as a deposit.

        Unless it is known to be today's, the broker's previous close may already include it.
        """
        record = self.record
        record.closing_equity += amount
        record.high_water += amount
        if record.overnight_equity is not None:
            record.overnight_equity += amount
        if record.previous_equity is not None:
            record.previous_equity = round(record.previous_equity + amount, 4)
        elif known_today:
            record.moved_today += amount

    def use(self, key: str) -> bool:
        """Mark an activity or a corporate action as booked. False if it already was."""
        if key in self.record.used:
            return False
        self.record.used[key] = self._outbox.today()
        return True

    def store_if_changed(self) -> None:
        if _fingerprint(self.record) != self._stored:
            self._outbox.write_soon()

    def _row(self) -> StateRow:
        self._stored = _fingerprint(self.record)
        return StateRow(key=_KEY, value=adapter(BalanceRecord).dump_json(self.record).decode())

    def _from_snapshot(self, journal: Journal) -> BalanceRecord:
        """A home of 1.0.0 has no such record, but it has the account at its last tick."""
        if (snapshot := read_last_snapshot(journal)) is None:
            return BalanceRecord()
        day, splits = self._calendar.day_of(snapshot.at), self._holdings.unapplied_splits().values()
        current = {p.symbol: p.shares for p in snapshot.positions} == self._holdings.counts()
        return BalanceRecord(
            opened_at=snapshot.at,
            read_until=snapshot.at,
            cash=snapshot.cash if current else None,
            prices={p.symbol: p.mark for p in snapshot.positions if p.mark},
            day=day,
            # Only that figure leaves out the false loss of a split that the broker ignored.
            previous_equity=snapshot.previous_equity if any(s.day == day for s in splits) else None,
        )
