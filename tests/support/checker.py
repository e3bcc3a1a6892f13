"""An independent audit of a finished simulation.

It reads the journal as plain SQL and JSON and does all its own arithmetic. From the product it
takes only the market: the parsed price files, and the path of prices within a day.
"""

import json
import sqlite3
import zlib
from collections import Counter, defaultdict
from contextlib import closing
from datetime import UTC, date, datetime, timedelta
from decimal import ROUND_FLOOR, Decimal
from fractions import Fraction
from pathlib import Path

from steward.data.files.folder import DataFolder
from steward.market.calendar import Calendar
from steward.market.exchanges import MarketSettings
from steward.market.tape import HistoricalTape

# The spread and the fees of the purchases themselves come out of equity after they are judged.
COSTS = 1.002
CENT = Decimal("0.01")


def check_home(home: Path, data: Path) -> Counter:
    """Fail with every violation found, or return how many closes, fills and so on were checked."""
    with closing(sqlite3.connect(Path(home) / "journal.db")) as journal:
        audit = _Audit(journal, Path(data))
        audit.run()
    assert audit.checked["closes"], "the journal has no close to check"
    assert not audit.violations, "\n".join(audit.violations[:20])
    return audit.checked


def limits_passed(symbol, shares, prices, cash, instruments, limits):
    """The caps that a book is past, among those that a purchase of `symbol` must respect."""
    equity = cash + sum(count * prices[s] for s, count in shares.items())
    exposure = {s: count * prices[s] * instruments[s].leverage for s, count in shares.items()}
    peers = [s for s in shares if instruments[s].sector == instruments[symbol].sector]
    used = {
        "max_name_weight": abs(exposure[symbol]),
        "max_sector_weight": sum(abs(exposure[s]) for s in peers),
        "max_net_exposure": abs(sum(exposure.values())),
    }
    return {name for name, money in used.items() if money > limits[name] * equity * COSTS}


def wilder_atr(bars, day):
    """ATR(14) through the close before `day`, in the shares of that day."""
    atr, ranges = None, []
    rows = [row for row in range(len(bars)) if bars.day(row) <= day][-261:]
    for row in rows[1:]:
        # What a split or a dividend takes off the price is not a move.
        before = bars.close[row - 1]
        factor = (before / bars.split[row] - bars.dividend[row]) / before
        if bars.day(row) == day:
            return atr and atr / bars.split[row]
        high, low, before = bars.high[row], bars.low[row], before * factor
        ranges = [r * factor for r in ranges] if factor != 1 else ranges
        ranges.append(max(high, before) - min(low, before))
        if atr is not None:
            atr = (atr * factor * 13 + ranges[-1]) / 14
        elif len(ranges) == 14:
            atr = sum(ranges) / 14
    return atr


class _Audit:
    def __init__(self, journal, data):
        self.sql = lambda query: journal.execute(query).fetchall()
        packed = self.sql(
            "select zlib_json from documents join steps on hash = settings_hash limit 1"
        )
        settings = json.loads(zlib.decompress(packed[0][0]))
        seed = json.loads(dict(self.sql("select key, value from state"))["simulation"])["seed"]
        self.limits, self.calendar = settings["limits"], Calendar(settings["market"]["exchange"])
        self.data = DataFolder(data, self.calendar)
        benchmark = MarketSettings(**settings["market"]).benchmark_symbol
        self.tape = HistoricalTape(
            self.data.daily, self.data.intraday, self.calendar, seed, benchmark
        )
        self.closes = self.by_day("select day, snapshot from closes order by day")
        self.fills = self.by_day("select day, fill from fills order by id")
        self.orders = {o["client_id"]: o for o in self.all('select "order" from orders')}
        self.goals = {goal["key"]: goal for goal in self.all("select goal from goals")}
        self.halts = {
            date.fromisoformat(day): datetime.fromisoformat(at).replace(tzinfo=UTC)
            for day, at in self.sql("select day, at from breaker_checks where tripped")
        }
        self.cash, self.shares, self.stops = None, {}, {}
        self.violations, self.checked = [], Counter()

    def all(self, query):
        return [json.loads(text) for (text,) in self.sql(query)]

    def by_day(self, query):
        grouped = defaultdict(list)
        for day, text in self.sql(query):
            grouped[date.fromisoformat(day)].append(json.loads(text))
        return dict(grouped)

    def require(self, holds, day, message):
        if not holds:
            self.violations.append(f"{day}: {message}")

    def run(self):
        if not self.closes:
            return
        first, last = min(self.closes), max(self.closes)
        self.cash = self.previous_equity = Decimal(str(self.closes[first][0]["previous_equity"]))
        for session in self.calendar.sessions(first, last):
            ending = {s for s in self.shares if self.payout(s, session.day) is not None}
            fills = self.fills.get(session.day, [])
            ended = {fill["symbol"] for fill in fills if fill["cause"] == "corporate_action"}
            self.require(ending <= ended, session.day, f"{sorted(ending)} should have ended")
            self.corporate_actions(session.day, ending)
            for fill in sorted(fills, key=lambda f: _time(f["at"])):
                self.fill(session.day, fill)
            self.require(session.day in self.closes, session.day, "no close was recorded")
            for close in self.closes.get(session.day, []):
                self.close(session.day, close)

    def corporate_actions(self, day, ending):
        for symbol, held in list(self.shares.items()):
            bars = self.data.daily[symbol]
            if (bar := bars.on(day)) is None or symbol in ending:
                continue
            if bar.split != 1:
                exact = held * Fraction(bar.split).limit_denominator(1000)
                before = self.last_close(symbol, self.calendar.session_before(day).day)
                self.shares[symbol] = held = int(exact)
                in_lieu = float(exact - held) * float(before) / bar.split
                self.cash += Decimal(in_lieu).quantize(CENT)
                self.stops[symbol] = self.stops.get(symbol, 0) / bar.split - 0.01
                self.checked["splits"] += 1
            if bar.dividend:
                self.cash += (held * Decimal(str(bar.dividend))).quantize(CENT)
                # The stop may follow the price down, by the dividend rounded up to a whole cent.
                lowered = Decimal(str(self.stops.get(symbol, 0))) - Decimal(str(bar.dividend))
                self.stops[symbol] = float(lowered.quantize(CENT, ROUND_FLOOR))
                self.checked["dividends"] += 1
        self.shares = {symbol: held for symbol, held in self.shares.items() if held}

    def fill(self, day, fill):
        symbol, price = fill["symbol"], Decimal(fill["price"])
        change = fill["shares"] if fill["side"] == "buy" else -fill["shares"]
        self.cash -= change * price + Decimal(fill["fee"])
        self.shares[symbol] = held = self.shares.get(symbol, 0) + change
        self.checked["fills"] += 1
        if fill["cause"] == "corporate_action":
            due = self.payout(symbol, day)
            paid = due is not None and abs(change * (price - due)) <= CENT
            self.require(paid and not held, day, f"{symbol} ended at {price}, and {due} was due")
            self.checked["delistings"] += 1
        else:
            bar = self.data.daily[symbol].on(day)
            traded = bar and (bar.volume != 0 or bar.high > bar.low or not self.has_volumes(symbol))
            self.require(traded, day, f"{symbol} was traded while halted")
        self.require(held >= 0, day, f"short {held} {symbol}")
        self.require(self.cash >= 0, day, f"negative cash {self.cash}")
        if held == 0:
            del self.shares[symbol]
            self.stops.pop(symbol, None)
        elif change > 0:
            self.purchase(day, fill)

    def has_volumes(self, symbol):
        return (self.data.daily[symbol].volume > 0).any()

    def payout(self, symbol, day):
        """What a share held into that day is paid, or None if it goes on."""
        bars, stated = self.data.daily[symbol], self.data.stated_delistings.get(symbol)
        if stated and stated.day <= day:
            return Decimal(f"{stated.price:.4f}")
        before = bars.through(day - timedelta(1), 1)
        if not len(before) or (stated and before.day(0) == bars.day(-1)):
            return None
        since = self.calendar.sessions(before.day(0) + timedelta(1), day - timedelta(1))
        idle = sum(any(other.on(s.day) for other in self.data.daily.values()) for s in since)
        return self.last_close(symbol, before.day(0)) if idle >= 20 else None

    def purchase(self, day, fill):
        symbol, order = fill["symbol"], self.orders[fill["client_id"]]
        sent, filled = _time(order["submitted_at"]), _time(fill["at"])
        halt = self.halts.get(day)
        self.checked["purchases"] += 1
        self.require(halt is None or sent < halt, day, f"{symbol} bought after the breaker")
        floor = float(self.previous_equity) * (1 - self.limits["max_daily_loss"])
        self.require(self.equity(sent) * COSTS > floor, day, f"{symbol} bought past the daily loss")
        # Prices move while an order rests, so a cap must hold when it is sent or when it fills.
        then, now = (
            limits_passed(
                symbol,
                self.shares,
                self.prices(moment),
                float(self.cash),
                self.data.instruments,
                self.limits,
            )
            for moment in (sent, filled)
        )
        self.require(not then & now, day, f"{symbol} bought past {sorted(then & now)}")

        decided = _time(self.goals[fill["goal_key"]]["set_at"])
        equity = max(self.equity(decided), self.equity(filled))
        default = self.limits["stop_atr"] * wilder_atr(self.data.daily[symbol], day)
        to_stop = float(fill["price"]) - float(order["ticket"]["stop"] or 0)
        risk = self.shares[symbol] * max(to_stop, default)
        budget = self.limits["risk_per_position"] * equity
        self.require(risk <= budget * COSTS, day, f"{symbol} risks {risk:.0f} of {budget:.0f}")

    def close(self, day, close):
        self.checked["closes"] += 1
        positions = {position["symbol"]: position for position in close["positions"]}
        shown = {symbol: position["shares"] for symbol, position in positions.items()}
        value = sum(held * self.last_close(symbol, day) for symbol, held in self.shares.items())
        self.require(shown == self.shares, day, f"positions {shown}, recomputed {self.shares}")
        for name, ours in (("cash", self.cash), ("equity", self.cash + value)):
            theirs = Decimal(close[name])
            self.require(abs(theirs - ours) <= CENT, day, f"{name} {theirs}, recomputed {ours}")
        for symbol, position in positions.items():
            self.checked["holdings"] += 1
            self.require(position["stop_shares"] == position["shares"], day, f"{symbol} is bare")
            stop, before = float(position["stop_price"] or 0), self.stops.get(symbol, 0)
            self.require(stop >= before, day, f"{symbol}'s stop fell from {before} to {stop}")
            self.stops[symbol] = stop
        self.previous_equity = self.cash + value

    def last_close(self, symbol, day):
        return Decimal(f"{self.data.daily[symbol].through(day, 1).close[-1]:.4f}")

    def prices(self, moment):
        return {symbol: self.tape.last(symbol, moment).price for symbol in self.shares}

    def equity(self, moment):
        prices = self.prices(moment)
        return float(self.cash) + sum(held * prices[s] for s, held in self.shares.items())


def _time(text):
    return datetime.fromisoformat(text)
