"""Books what companies do to the shares that are held: none of it is a trade or a day's loss."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime, timedelta
from decimal import Decimal

from steward.broker.protocol import Position
from steward.core.arithmetic import EPSILON
from steward.core.corporate_actions import ActionKind, CorporateAction
from steward.core.lots import Lot
from steward.core.prices import positive, round_down
from steward.execution.balance import Balance, SpinOff
from steward.execution.holdings import Holdings
from steward.execution.outbox import Outbox
from steward.journal.records import EventKind, Holding, PendingSplit
from steward.journal.tables import CorporateActionRow, Row, SplitRow
from steward.market.tape import day_start

_USUAL_SPLITS = [ratio for halves in range(3, 201) for ratio in (halves / 2, 2 / halves)]
# A broker that lowers a stop by more than this is not allowing for a dividend.
LARGEST_DIVIDEND = Decimal("0.1")
_ENDINGS = ActionKind.RENAME, ActionKind.CASH_MERGER, ActionKind.STOCK_MERGER


class CorporateActions:
    def __init__(self, outbox: Outbox, holdings: Holdings, balance: Balance) -> None:
        self._outbox, self._calendar = outbox, outbox.calendar
        self._holdings, self._balance = holdings, balance
        self._splits: list[SplitRow] = []
        self._others: list[CorporateActionRow] = []
        self.endings: dict[str, CorporateAction] = {}
        """Announced renames and mergers. Each is booked once the broker shows it."""

    def receive(self, rows: Sequence[Row]) -> None:
        """Take the announcements among them, and apply those whose day has come."""
        self._splits += [row for row in rows if isinstance(row, SplitRow)]
        self._others += [row for row in rows if isinstance(row, CorporateActionRow)]
        if not (self._splits or self._others):
            return
        today = self._outbox.today()
        for row in self._others:
            if row.day <= today and self._was_held(row.symbol, row.day):
                self._apply(row)
        for split in self._splits:
            if split.day <= today and self._was_held(split.symbol, split.day):
                self._split(split)
        self._splits = [row for row in self._splits if row.day > today]
        self._others = [row for row in self._others if row.day > today]

    def awaiting_price(self) -> set[str]:
        """Parents of a spin-off, which keep their last close until they have traded without it."""
        return {s.parent for s in self._balance.record.spin_offs.values() if s.price_before}

    def take_first_price(self, symbol: str, price: float) -> None:
        """Whatever a parent fell by at its first trade has gone to the new company."""
        spin_offs = self._balance.record.spin_offs.values()
        waiting = [s for s in spin_offs if s.parent == symbol and s.price_before]
        if not waiting or not (before := waiting[0].price_before):
            return
        holding, factor = self._holdings[symbol], price / before
        each = Decimal(sum(lot.cost for lot in holding.lots)) / max(holding.shares, 1)
        for s in waiting:
            part = max(0.0, 1 - s.split_ratio * factor) / len(waiting)
            s.price_before, s.cost = None, round(each * s.parent_shares * Decimal(part), 2)
        self._holdings.restate_stop(symbol, waiting[0].stop)
        self._holdings.restate_price(symbol, factor)
        self._balance.exclude_from_return(holding.shares * (price - before), known_today=True)
        self._balance.record.prices[symbol] = price
        message = f"{symbol} trades at {price:.2f} after its spin-off, from {before:.2f}."
        self._note(symbol, f"{message} Its cost and stop follow.", "price")

    def follow_lowered_stop(
        self, symbol: str, before: Decimal, stop: Decimal, at: datetime
    ) -> None:
        """A broker lowers stops by a dividend on the night before the ex-date."""
        ours = self._holdings[symbol].stop
        if ours and stop < ours <= before and stop >= before * (1 - LARGEST_DIVIDEND):
            day = self._calendar.day_of(at)
            session = self._calendar.session(day)
            if session is None or at >= session.close:
                day = self._calendar.session_after(day).day
            self._balance.use(f"{ActionKind.DIVIDEND} {symbol} {day}")
            self._holdings.restate_stop(symbol, stop)
            message = f"The broker lowered the stop of {symbol} from {before} to {stop}. It stays."
            self._outbox.event(EventKind.STOP_MOVED, message, symbol, key=str(stop), alert=False)

    def explain_count(self, symbol: str, position: Position) -> bool:
        """Book the broker's count if a split or a spin-off accounts for it."""
        holding, shares = self._holdings[symbol], position.shares
        if pending := holding.pending_split:
            # Some of the old shares may have been sold before the new ones arrived.
            late = holding.shares + pending.shares * (pending.ratio - 1)
            if min(abs(shares - holding.shares * pending.ratio), abs(shares - late)) < 1:
                self.count_split_shares(symbol, shares)
                return True
        spin_off = self._balance.record.spin_offs.get(symbol)
        if spin_off and abs(shares - holding.shares - spin_off.shares) < 1:
            return self._deliver(symbol, spin_off, position)
        before = self._balance.record.prices.get(symbol)
        if pending or not (ratio := _unannounced_split(holding, position, before)):
            return False
        self._restate_for_split(symbol, ratio, self._outbox.today(), None)
        self._holdings.recount(symbol, shares)
        if before:
            record, fraction = self._balance.record, (holding.shares - shares / ratio) * before
            record.prices[symbol] = before / ratio
            self._balance.exclude_from_return(-fraction, record.ran_last_session)
        return True

    def explain_price(self, symbol: str, position: Position) -> None:
        """One share is still one after a 3-for-2 split, so its cost and mark must both show it."""
        holding, before = self._holdings[symbol], self._balance.record.prices.get(symbol)
        if holding.shares == position.shares and not holding.pending_split:
            by_cost = _unannounced_split(holding, position, None)
            if by_cost and _unannounced_split(holding, replace(position, entry_price=None), before):
                self.explain_count(symbol, position)

    def count_split_shares(self, symbol: str, shares: int) -> None:
        holding, today = self._holdings[symbol], self._outbox.today()
        pending, prices = holding.pending_split, self._balance.record.prices
        self._holdings.recount(symbol, shares)
        if pending and pending.day == today and pending.price:
            self._balance.exclude_from_return((shares - holding.shares) * pending.price, True)
        elif holding.restated_at is None or self._calendar.day_of(holding.restated_at) < today:
            self._balance.exclude_from_return((shares - holding.shares) * prices.get(symbol, 0))

    def take_payout(self, symbol: str, price: float) -> None:
        """A reverse split that leaves no whole share pays for the old ones, at their old price."""
        holding, record = self._holdings[symbol], self._balance.record
        if (split := holding.pending_split) and holding.ratio_to_none:
            change = holding.shares * (price - record.prices.get(symbol, price))
            self._balance.exclude_from_return(change, split.day == self._outbox.today())

    def successor(self, symbol: str, extra: Mapping[str, Position]) -> str | None:
        """Which of the symbols with `extra` shares a vanished holding has become."""
        holding, action = self._holdings[symbol], self.endings.get(symbol)
        if action and action.new_symbol in extra:
            return action.new_symbol
        cost = float(sum(lot.cost for lot in holding.lots))
        for new, position in extra.items():
            same_cost = abs(position.shares * float(position.entry_price or 0) - cost) < cost / 200
            if same_cost and not self._holdings[new].lots:
                return new
        return None

    def exchange(self, symbol: str, new_symbol: str, shares: int) -> None:
        """A rename, or a takeover paid in shares. Its premium is a gain, and stays one."""
        action, held = self.endings.pop(symbol, None), self._holdings[symbol].shares
        ratio = action.ratio if action and action.new_symbol == new_symbol else shares / held
        prices = self._balance.record.prices
        before = prices.get(symbol, 0)
        cash = min(action.cash, before * 0.99) if action else 0
        factor = (1 - cash / before if before else 1) / ratio
        self._holdings.exchange(symbol, new_symbol, shares, factor)
        prices.setdefault(new_symbol, before * factor)
        # Cash for the rest comes apart, and is excluded when it does.
        self._balance.exclude_from_return((shares * factor - held) * before)
        message = f"{held} shares of {symbol} are now {shares} of {new_symbol}."
        self._note(symbol, f"{message} Cost and stop are carried over.", "exchange", alert=True)

    def _was_held(self, symbol: str, day: date) -> bool:
        lots = self._holdings[symbol].lots
        return bool(lots) and lots[0].opened_at < day_start(self._calendar, day)

    def _apply(self, row: CorporateActionRow) -> None:
        action, symbol = row.action, row.symbol
        key = " ".join(filter(None, (action.kind, symbol, str(row.day), action.new_symbol)))
        if action.kind in _ENDINGS:
            self.endings[symbol] = action
        elif action.kind is ActionKind.DIVIDEND:
            self._lower_stop(action, key)
        elif action.new_symbol and self._balance.use(key):
            self._spin_off(row, action.new_symbol)

    def _spin_off(self, row: CorporateActionRow, new_symbol: str) -> None:
        symbol, ratio, record = row.symbol, row.action.ratio, self._balance.record
        holding, now = self._holdings[symbol], self._outbox.now()
        split = next((s for s in self._splits if (s.symbol, s.day) == (symbol, row.day)), None)
        # On a later day the fall is already in the close that the day is measured from.
        before = row.previous_close if row.day == self._outbox.today() else None
        earlier = (
            s.stop for s in record.spin_offs.values() if s.parent == symbol and s.price_before
        )
        stop, held = next(earlier, holding.stop), holding.shares
        due = SpinOff(symbol, held * ratio, before, stop, held, split.ratio if split else 1)
        record.spin_offs[new_symbol] = due
        message = f"{symbol} spins off {ratio:g} {new_symbol} for each share."
        if before:
            record.prices[symbol] = before
            if stop and not split and not self._calendar.is_open(now):
                self._holdings.restate_stop(symbol, lowered := round_down(float(stop) / 2))
                message += f" Until its first price is known its stop waits at {lowered}."
        self._note(symbol, message, new_symbol, alert=True)

    def _lower_stop(self, dividend: CorporateAction, key: str) -> None:
        """The price will open lower by the dividend, which is no reason to sell."""
        symbol, stop = dividend.symbol, self._holdings[dividend.symbol].stop
        stale = self._outbox.today() - dividend.day > timedelta(0)
        if stop and 0 < dividend.cash < stop and not stale and self._balance.use(key):
            lowered = round_down(float(stop) - dividend.cash)
            self._holdings.restate_stop(symbol, lowered)
            message = (
                f"{symbol} goes ex-dividend by {dividend.cash:g}, so its stop is lowered from "
                f"{stop} to {lowered}."
            )
            self._outbox.event(EventKind.STOP_MOVED, message, symbol, key="dividend", alert=False)

    def _split(self, split: SplitRow) -> None:
        """Restate the stop and the cost. The share count waits for the broker's."""
        symbol, holding = split.symbol, self._holdings[split.symbol]
        if holding.split_on is not None and holding.split_on >= split.day:
            return
        spin_offs = self._balance.record.spin_offs.values()
        if any(s.parent == symbol and s.split_ratio == split.ratio for s in spin_offs):
            # With a spin-off the ratio says nothing about the price.
            pending = PendingSplit(split.day, split.ratio, holding.shares, split.previous_close)
            self._holdings.expect_split(symbol, split.day, pending)
            # A broker that scales its stop by the ratio is to be corrected.
            self._holdings.restate_stop(symbol, holding.stop)
            return
        price = split.previous_close / split.ratio
        pending = PendingSplit(split.day, split.ratio, holding.shares, price)
        self._restate_for_split(symbol, split.ratio, split.day, pending)
        if split.day == self._outbox.today():
            self._balance.record.prices[symbol] = price
            self._balance.exclude_from_return(holding.shares * (price - split.previous_close), True)

    def _restate_for_split(
        self, symbol: str, ratio: float, day: date, pending: PendingSplit | None
    ) -> None:
        self._holdings.restate_price(symbol, 1 / ratio)
        self._holdings.expect_split(symbol, day, pending)
        message = f"{symbol} split {ratio:g} for 1. Its cost and stop are restated."
        self._outbox.event(EventKind.SPLIT, message, symbol, alert=False)

    def _deliver(self, symbol: str, spin_off: SpinOff, position: Position) -> bool:
        price = positive(position.mark)
        if spin_off.price_before or price is None:
            return False
        shares = position.shares - self._holdings[symbol].shares
        cost = spin_off.cost or round(Decimal(shares * price), 2)
        lot = Lot(self._outbox.now(), shares, cost, estimated=True)
        self._holdings.receive(symbol, (lot,))
        self._balance.record.prices[symbol] = price
        self._balance.exclude_from_return(shares * price, self._spun_off_today(spin_off))
        del self._balance.record.spin_offs[symbol]
        self._note(symbol, f"{shares} shares of {symbol} came from {spin_off.parent}.", "delivery")
        return True

    def _spun_off_today(self, spin_off: SpinOff) -> bool:
        prefix = f"{ActionKind.SPIN_OFF} {spin_off.parent} {self._outbox.today()}"
        return any(key.startswith(prefix) for key in self._balance.record.used)

    def _note(self, symbol: str, message: str, key: str, alert: bool = False) -> None:
        self._outbox.event(EventKind.CORPORATE_ACTION, message, symbol, key=key, alert=alert)


def _unannounced_split(holding: Holding, position: Position, before: float | None) -> float | None:
    """The ratio, if the broker's count has changed by it, and its entry price or its mark too."""
    if not holding.lots or position.shares <= 0:
        return None
    cost = float(sum(lot.cost for lot in holding.lots)) / holding.shares
    for old, new in ((cost, positive(position.entry_price)), (before, positive(position.mark))):
        if not (old and new) or 0.75 < (by_price := old / new) < 1.33:
            continue
        # A fraction of a share is paid in cash, so the counts alone would understate the ratio.
        fitting = (r for r in _USUAL_SPLITS if int(holding.shares * r + EPSILON) == position.shares)
        by_count = position.shares / holding.shares
        _, ratio = min(((abs(r - by_price), r) for r in fitting), default=(0, by_count))
        if abs(ratio / by_price - 1) < 0.1:
            return ratio
    return None
