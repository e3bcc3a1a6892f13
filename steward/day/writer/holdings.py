"""The order writer's own account of what is held and where each stop belongs.

The broker is the truth. Where it differs for longer than a fill takes to show, the difference is
journaled as a split or as someone's direct trade, and is then protected like any other holding.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import date, datetime, timedelta
from decimal import Decimal

from sqlmodel import col, func, select

from steward.broker.protocol import Position
from steward.core.arithmetic import EPSILON
from steward.core.lots import Lots
from steward.core.orders import Cause, Fill, Side, Ticket
from steward.core.prices import positive, round_down
from steward.day.writer.outbox import Outbox
from steward.memory.journal import Journal
from steward.memory.records import EventKind, Holding, PendingSplit
from steward.memory.tables import ClosedLotRow, FillRow, HoldingRow, SplitRow

# Orders and positions can disagree for about ten seconds after a fill.
_SETTLING = timedelta(seconds=30)
# Shares that arrive without a stop get one this far under the price, until a review raises it.
_FIRST_STOP_DISTANCE = 0.08
_USUAL_SPLITS = [ratio for halves in range(3, 201) for ratio in (halves / 2, 2 / halves)]


class Holdings:
    def __init__(self, journal: Journal, outbox: Outbox) -> None:
        self._outbox = outbox
        latest = select(func.max(HoldingRow.id)).group_by(col(HoldingRow.symbol))
        rows = journal.all(select(HoldingRow).where(col(HoldingRow.id).in_(latest)))
        self._held = {row.symbol: row.holding for row in rows if self._matters(row.holding)}
        self._last_fill = {row.symbol: row.at for row in rows}
        self._last_sale = dict(self._last_fill)
        self._differs: dict[str, tuple[int, datetime]] = {}
        self._missing: dict[str, int] = {}
        """Outlasts our own next sale, which could otherwise hide them in a position that lags."""

    def __getitem__(self, symbol: str) -> Holding:
        return self._held.get(symbol) or Holding()

    def symbols(self) -> set[str]:
        return {symbol for symbol, holding in self._held.items() if holding.lots}

    def certain(self, symbol: str) -> int:
        """The journal's count, less what someone seems to have sold and it does not show yet."""
        return max(0, self[symbol].shares - self._missing.get(symbol, 0))

    def unapplied_splits(self) -> dict[str, PendingSplit]:
        held = ((s, h) for s, h in self._held.items() if self._matters(h))
        return {symbol: h.pending_split for symbol, h in held if h.pending_split}

    def fill(self, fill: Fill, attached_stop: Decimal | None = None) -> FillRow:
        symbol, when = fill.symbol, self._outbox.when()
        holding = self[symbol]
        if fill.side is Side.SELL and fill.shares > holding.shares and holding.pending_split:
            self._count_split_shares(symbol, int(holding.shares * holding.pending_split.ratio))
            holding = self[symbol]
        if not holding.lots:
            holding = Holding(priced_since=when["at"], pending_split=holding.pending_split)
        lots = Lots({symbol: holding.lots})
        closed = lots.apply(fill)
        left = lots.held().get(symbol, ())
        stop = max(filter(None, (holding.stop, attached_stop)), default=None) if left else None
        row = FillRow(**when, symbol=symbol, goal_key=fill.goal_key, fill=fill)
        self._outbox.stage(row, *(ClosedLotRow(**when, symbol=symbol, lot=lot) for lot in closed))
        self._save(symbol, replace(holding, lots=left, stop=stop))
        self._last_fill[symbol] = when["at"]
        if fill.side is Side.SELL:
            self._last_sale[symbol] = when["at"]
        return row

    def raise_stop(self, symbol: str, stop: Decimal, decided_at: datetime) -> None:
        holding = self[symbol]
        current = holding.priced_since is None or decided_at >= holding.priced_since
        if holding.lots and (holding.stop is None or (current and stop > holding.stop)):
            self._save(symbol, replace(holding, stop=stop))

    def split(self, split: SplitRow, ex_date_began: datetime) -> None:
        """Restate the stop and the cost. The share count waits for the broker's."""
        holding = self[split.symbol]
        done = holding.split_on is not None and holding.split_on >= split.day
        if holding.lots and holding.lots[0].opened_at < ex_date_began and not done:
            false_loss = holding.shares * split.previous_close * (1 - 1 / split.ratio)
            pending = PendingSplit(split.day, split.ratio, false_loss, holding.shares)
            self._restate(split.symbol, split.ratio, holding.shares, split.day, pending)

    def reconcile(
        self, positions: Mapping[str, Position], orders: Collection[Ticket], now: datetime
    ) -> None:
        """`orders` are the unfinished ones, whose fills may be in `positions` and not yet seen."""
        in_flight = {(ticket.symbol, ticket.side) for ticket in orders}
        missing, self._missing = self._missing, {}
        for symbol in sorted(self.symbols() | positions.keys()):
            holding, position = self[symbol], positions.get(symbol)
            shares = max(0, position.shares) if position else 0
            pending = holding.pending_split
            if self._may_lag(symbol, shares, now):
                self._differs.pop(symbol, None)
                self._missing[symbol] = missing.get(symbol, 0)
            elif shares == holding.shares:
                self._differs.pop(symbol, None)
            elif pending and abs(shares - holding.shares * pending.ratio) < 1:
                self._count_split_shares(symbol, shares)
            elif position and not pending and (ratio := _unannounced_split(holding, position)):
                self._restate(symbol, ratio, shares, self._outbox.today(), None)
            elif self._is_settled(symbol, shares, (symbol, Side.BUY) in in_flight, now):
                self._adopt(symbol, position, shares, now)
            elif (symbol, Side.SELL) in in_flight:
                self._missing[symbol] = missing.get(symbol, 0)
            else:
                self._missing[symbol] = max(0, holding.shares - shares)

    def give_first_stop(self, symbol: str, position: Position | None, now: datetime) -> None:
        price = positive(position.mark or position.entry_price) if position else None
        if price and self[symbol].stop is None:
            self.raise_stop(symbol, round_down(price * (1 - _FIRST_STOP_DISTANCE)), now)

    def _may_lag(self, symbol: str, shares: int, now: datetime) -> bool:
        """The broker's count may not show a recent fill yet. Only a sale leaves it too high."""
        last = (self._last_sale if shares > self[symbol].shares else self._last_fill).get(symbol)
        return last is not None and now - last < _SETTLING

    def _is_settled(self, symbol: str, shares: int, in_flight: bool, now: datetime) -> bool:
        seen = self._differs.get(symbol)
        if seen is None or seen[0] != shares:
            seen = self._differs[symbol] = (shares, now)
        # Extra shares that no order of ours can explain are bare, so they do not wait.
        return (shares > self[symbol].shares and not in_flight) or now - seen[1] >= _SETTLING

    def _adopt(self, symbol: str, position: Position | None, shares: int, now: datetime) -> None:
        holding = self[symbol]
        self._differs.pop(symbol, None)
        cost = sum(lot.cost for lot in holding.lots)
        known = (position.mark if holding.lots else position.entry_price) if position else None
        price = known or holding.stop or Decimal(cost) / max(holding.shares, 1)
        side = Side.BUY if shares > holding.shares else Side.SELL
        message = (
            f"The broker shows {shares} shares of {symbol} and the journal {holding.shares}. "
            f"The difference is recorded as a direct trade at an estimated {price:.2f}."
        )
        self._outbox.event(EventKind.OUTSIDE_TRADE, message, symbol, key=f"{now:%H%M%S}")
        pending = holding.pending_split
        if pending and abs(shares - holding.shares - pending.shares * (pending.ratio - 1)) < 1:
            # These are the split's new shares, seen only after some of the old ones were sold.
            self._held[symbol] = replace(holding, pending_split=None)
        self.fill(
            Fill(now, symbol, side, abs(shares - holding.shares), price, Decimal(0), Cause.OUTSIDE)
        )

    def _restate(
        self, symbol: str, ratio: float, shares: int, day: date, pending: PendingSplit | None
    ) -> None:
        holding = self[symbol]
        lots = Lots({symbol: holding.lots})
        lots.split(symbol, ratio, shares)
        stop = round_down(float(holding.stop) / ratio) if holding.stop else None
        now = self._outbox.when()["at"]
        self._save(symbol, Holding(lots.held().get(symbol, ()), stop, now, day, pending))
        message = f"{symbol} split {ratio:g} for 1. Its cost and stop are restated."
        self._outbox.event(EventKind.SPLIT, message, symbol, alert=False)

    def _count_split_shares(self, symbol: str, shares: int) -> None:
        holding = self[symbol]
        lots = Lots({symbol: holding.lots})
        lots.split(symbol, 1, shares)
        self._save(symbol, replace(holding, lots=lots.held().get(symbol, ()), pending_split=None))

    def _save(self, symbol: str, holding: Holding) -> None:
        self._held[symbol] = holding
        self._outbox.stage(HoldingRow(**self._outbox.when(), symbol=symbol, holding=holding))
        if not self._matters(holding):
            del self._held[symbol]

    def _matters(self, holding: Holding) -> bool:
        """A split's false loss stays in that day's equity even after the shares are sold."""
        pending = holding.pending_split
        return bool(holding.lots) or (pending is not None and pending.day == self._outbox.today())


def _unannounced_split(holding: Holding, position: Position) -> float | None:
    """The ratio, if the broker's count and its entry price have both changed by the same one."""
    if not (holding.lots and position.shares > 0 and position.entry_price):
        return None
    cost = float(sum(lot.cost for lot in holding.lots))
    by_price = cost / holding.shares / float(position.entry_price)
    if 0.75 < by_price < 1.33:
        return None
    # A fraction of a share is paid in cash, so the counts alone would understate the ratio.
    fitting = (r for r in _USUAL_SPLITS if int(holding.shares * r + EPSILON) == position.shares)
    ratio = min(fitting, key=lambda r: abs(r - by_price), default=position.shares / holding.shares)
    return ratio if abs(ratio / by_price - 1) < 0.1 else None
