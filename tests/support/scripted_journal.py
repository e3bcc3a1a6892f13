"""A journal written day by day from a script, with its own accounting, for figures that can be
worked out on paper."""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

from steward.core.book import Book
from steward.core.decision import Decision, RiskInputs, WeightsByStage
from steward.core.orders import Cause, Fill, Goal, Side
from steward.core.plan import BarStats, Plan
from steward.core.prices import Price
from steward.journal.database import Journal, document
from steward.journal.provenance import Provenance, write_provenance
from steward.journal.records import Opinion, PositionState, Snapshot, Step
from steward.journal.tables import (
    BarsRow,
    CloseRow,
    DecisionRow,
    FillRow,
    GoalRow,
    InputRow,
    OpinionRow,
)
from steward.market.bars import Bar
from steward.market.returns import EQUAL_WEIGHT
from steward.studies.journal_window import read_window

CASH = 100_000.0
MONDAY = date(2024, 3, 4)


class Script:
    def __init__(self, folder, first=MONDAY, cash_rate=None, **provenance):
        self.journal = Journal(folder / "journal.db", durable=False)
        facts = {"live": False, "account": "a", "exchange": "XNYS", "currency": "USD"}
        write_provenance(self.journal, Provenance(**facts | provenance))
        self.day, self.cash, self.equity, self.cash_rate = first, CASH, CASH, cash_rate
        self.shares, self.stops, self._closes, self._rows, self._minute = {}, {}, {}, [], 0

    def when(self):
        self._minute += 1
        start = datetime.combine(self.day, time(14, 30), UTC)
        return {"day": self.day, "at": start + timedelta(seconds=self._minute)}

    def add(self, *rows):
        self._rows += rows

    def say(self, role, scores, step=Step.MORNING, until=None):
        for symbol, score in scores.items():
            said = {"symbol": symbol, "opinion": Opinion(symbol, score, ""), "until": until}
            self.add(OpinionRow(**self.when(), step=step, role=role, **said))

    def decide(self, prices, *stages, atr=None, failed=False):
        """`stages` are the weights intended, sized, screened and final. The last given repeats."""
        equity = self.cash + sum(n * prices[s] for s, n in self.shares.items())
        quotes = {symbol: Price(price, price) for symbol, price in prices.items()}
        book = Book(self.cash, equity, self.equity, {}, quotes, dict(self.shares))
        body = document(RiskInputs(book, {s: BarStats(p, atr) for s, p in prices.items()}))
        stages = stages or (book.weights(),)
        books = WeightsByStage(book.weights(), *(*stages, *[stages[-1]] * 3)[:4])
        when = self.when() | {"step": Step.MORNING}
        self.add(body, InputRow(**when, name="Situation", document_hash=body.hash))
        decision = Decision(Plan(), books, failed=failed)
        self.add(DecisionRow(**when, desk="standard", decision=decision))

    def trade(self, symbol, shares, price, cause=Cause.MANAGER, *, fee=0, estimated=False, **terms):
        """Negative `shares` sell. `terms` are the goal's, and `wanted` is its size."""
        when, held, key = self.when(), self.shares.get(symbol, 0), None
        market = terms.pop("benchmark_price", None)
        if cause.is_agent:
            step = Step.MORNING if cause is Cause.MANAGER else Step.MIDDAY
            key, wanted = f"{self.day}/{step}/{symbol}", terms.pop("wanted", shares)
            terms["price"] = terms.pop("decided", price)
            goal = Goal(key, symbol, held, held + wanted, cause, when["at"], **terms)
            self.add(GoalRow(**when, key=key, symbol=symbol, goal=goal))
            self.stops[symbol] = goal.stop or self.stops.get(symbol)
        side = Side.BUY if shares > 0 else Side.SELL
        money = Decimal(str(price)), Decimal(str(fee))
        fill = Fill(when["at"], symbol, side, abs(shares), *money, cause, None, key, estimated)
        self.add(FillRow(**when, symbol=symbol, goal_key=key, fill=fill, benchmark_price=market))
        self.cash -= shares * price + fee
        self.shares = {s: n for s, n in (self.shares | {symbol: held + shares}).items() if n}

    def close(self, *, closed=True, marked=True, **prices):
        """End the day on these bars or prices. Without `closed`, the daemon missed the close."""
        bars = {s: p if isinstance(p, Bar) else Bar(p, p, p, p) for s, p in prices.items()}
        for symbol in self.shares.keys() & bars.keys():
            self.shares[symbol] = round(self.shares[symbol] * bars[symbol].split)
            self.cash += self.shares[symbol] * bars[symbol].dividend
        before, self._closes = self._closes, self._closes | {s: b.close for s, b in bars.items()}
        previous = self.equity
        self.equity = self.cash + sum(n * self._closes[s] for s, n in self.shares.items())
        when = self.when()
        if closed:
            money = Decimal(self.cash), Decimal(self.equity)
            snapshot = Snapshot(when["at"], *money, previous, tuple(self._positions()))
            self.add(CloseRow(**when, snapshot=snapshot))
        if marked:
            body, market = document(bars, dict[str, Bar]), ["SPY"] if "SPY" in bars else bars
            moves = [bars[s].close / before.get(s, bars[s].open) - 1 for s in market]
            row = BarsRow(
                **when,
                document_hash=body.hash,
                benchmark="SPY" if "SPY" in bars else EQUAL_WEIGHT,
                benchmark_return=sum(moves) / len(moves),
                cash_rate=self.cash_rate,
            )
            self.add(body, row)
        self.day += timedelta(3 if self.day.weekday() == 4 else 1)
        self._minute = 0

    def record(self, first=None, last=None):
        self.journal.add(*sorted(self._rows, key=lambda row: type(row).__name__))
        self._rows = []
        return read_window(self.journal, first, last)

    def _positions(self):
        for symbol, shares in self.shares.items():
            stop = Decimal(str(self.stops[symbol])) if self.stops.get(symbol) else None
            yield PositionState(
                symbol, shares, self._closes[symbol], None, None, stop, shares, "", 1
            )
