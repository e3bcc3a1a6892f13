"""The journal's own count of what is held, at what cost, and where each stop belongs."""

from dataclasses import replace
from datetime import date, datetime
from decimal import Decimal

from steward.core.lots import Lot, Lots, apply_fill, split_lots
from steward.core.orders import Fill, Side
from steward.core.prices import round_down, tick_size
from steward.execution.outbox import Outbox
from steward.journal.database import Journal
from steward.journal.records import Holding, PendingSplit
from steward.journal.tables import ClosedLotRow, FillRow, HoldingRow
from steward.journal.trading_queries import latest_holdings

_NOTHING = Holding()


class Holdings:
    def __init__(self, journal: Journal, outbox: Outbox) -> None:
        self._outbox = outbox
        rows = latest_holdings(journal)
        self._held: dict[str, Holding] = {}
        self._counts: dict[str, int] = {}
        for row in rows:
            self._keep(row.symbol, row.holding)
        self.last_traded = {(row.symbol, side): row.at for row in rows for side in Side}
        """When a fill was last booked. After a restart, when the holding last changed."""

    def __getitem__(self, symbol: str) -> Holding:
        return self._held.get(symbol, _NOTHING)

    def copy(self) -> dict[str, Holding]:
        return self._held.copy()

    def counts(self) -> dict[str, int]:
        """Negative where the owner has sold short."""
        return self._counts

    def unapplied_splits(self) -> dict[str, PendingSplit]:
        return {symbol: h.pending_split for symbol, h in self._held.items() if h.pending_split}

    def fill(self, fill: Fill, attached_stop: Decimal | None = None) -> FillRow:
        symbol, when = fill.symbol, self._outbox.when()
        holding = self[symbol]
        if not holding.lots:
            holding = Holding(priced_since=when["at"], short=holding.short)
        if fill.side is Side.BUY:
            covered = min(fill.shares, holding.short)
            long, short = fill.shares - covered, holding.short - covered
        else:
            long, short = fill.shares, holding.short + max(0, fill.shares - holding.shares)
        part = replace(fill, shares=long)
        left, closed = apply_fill(holding.lots, part) if long else (holding.lots, [])
        stop = max(filter(None, (holding.stop, attached_stop)), default=None) if left else None
        row = FillRow(**when, symbol=symbol, goal_key=fill.goal_key, fill=fill)
        self._outbox.stage(row, *(ClosedLotRow(**when, symbol=symbol, lot=lot) for lot in closed))
        self._save(symbol, replace(holding, lots=left, stop=stop, short=short))
        self.last_traded[symbol, fill.side] = when["at"]
        return row

    def raise_stop(self, symbol: str, stop: Decimal, decided_at: datetime) -> None:
        holding = self[symbol]
        current = holding.priced_since is None or decided_at >= holding.priced_since
        if holding.lots and (holding.stop is None or (current and stop > holding.stop)):
            self._save(symbol, replace(holding, stop=stop))

    def restate_stop(self, symbol: str, stop: Decimal | None) -> None:
        """Stops that were decided or placed before now are about other prices."""
        now = self._outbox.now()
        self._save(symbol, replace(self[symbol], stop=stop, priced_since=now, restated_at=now))

    def restate_price(self, symbol: str, factor: float) -> None:
        """A share is now worth `factor` times what it was. So are its cost and its stop."""
        holding = self[symbol]
        lots = split_lots(holding.lots, 1 / factor, holding.shares)
        self._keep(symbol, replace(holding, lots=lots))
        self.restate_stop(symbol, _scaled(holding.stop, factor))

    def expect_split(self, symbol: str, day: date, pending: PendingSplit | None) -> None:
        self._save(symbol, replace(self[symbol], split_on=day, pending_split=pending))

    def recount(self, symbol: str, shares: int) -> None:
        """Change the number of shares with no trade. The cost of each stays."""
        holding = self[symbol]
        lots = split_lots(holding.lots, 1, shares)
        self._save(symbol, replace(holding, lots=lots, pending_split=None))

    def receive(self, symbol: str, lots: Lots, stop: Decimal | None = None) -> None:
        """Add shares that came with no trade."""
        holding = self[symbol]
        if not holding.lots:
            holding = Holding(stop=stop, priced_since=self._outbox.now())
        merged = sorted((*holding.lots, *lots), key=lambda lot: lot.opened_at)
        self._save(symbol, replace(holding, lots=tuple(merged)))

    def exchange(self, symbol: str, new_symbol: str, shares: int, factor: float) -> None:
        """Carry a holding over to `shares` of another symbol, each worth `factor` old ones."""
        holding = self[symbol]
        lots = split_lots(holding.lots, 1 / factor, shares)
        self._save(symbol, _NOTHING)
        self.receive(new_symbol, lots, _scaled(holding.stop, factor))

    def drop_adopted(self, symbol: str) -> list[Lot]:
        """Forget the lots that no order accounts for, and return them."""
        holding = self[symbol]
        adopted = [lot for lot in holding.lots if lot.estimated and not lot.goal_key]
        kept = tuple(lot for lot in holding.lots if lot not in adopted)
        self._save(symbol, replace(holding, lots=kept))
        return adopted

    def adopt_short(self, symbol: str, shares: int) -> None:
        self._save(symbol, Holding(short=shares))

    def _save(self, symbol: str, holding: Holding) -> None:
        self._outbox.stage(HoldingRow(**self._outbox.when(), symbol=symbol, holding=holding))
        self._keep(symbol, holding)

    def _keep(self, symbol: str, holding: Holding) -> None:
        if count := holding.shares - holding.short:
            self._held[symbol], self._counts[symbol] = holding, count
        elif symbol in self._held:
            del self._held[symbol], self._counts[symbol]


def _scaled(stop: Decimal | None, factor: float) -> Decimal | None:
    return (round_down(float(stop) * factor) or tick_size(0)) if stop else None
