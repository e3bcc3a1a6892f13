"""The study written the slow and obvious way, sharing no code with the product."""

from collections import Counter
from itertools import pairwise


class PlainBacktest:
    """Momentum entries, with the default limits written out."""

    def __init__(self, daily, instruments, on, weight, lookback):
        self.instruments, self.on, self.weight, self.lookback = instruments, on, weight, lookback
        self.bars = {
            symbol: {bars.day(row): bars.bar(row) for row in range(len(bars))}
            for symbol, bars in daily.items()
            if instruments[symbol].leverage > 0
        }
        self.days = sorted({day for bars in self.bars.values() for day in bars})
        self.cash, self.shares, self.stops, self.parked = 100_000.0, Counter(), {}, {}
        self.events = Counter()

    def run(self, first):
        curve, week = [100_000.0], None
        for t, day in enumerate(self.days):
            if day < first:
                continue
            today = {symbol: bars[day] for symbol, bars in self.bars.items() if day in bars}
            self.end_long_halts(t)
            if day.isocalendar()[:2] != week:
                week, self.parked = day.isocalendar()[:2], {}
                self.rebalance(t, today)
            for symbol in [symbol for symbol in self.parked if symbol in today]:
                self.buy(symbol, self.parked.pop(symbol), today[symbol].open)
            self.close(day, today, curve[-1])
            curve.append(self.equity(day))
        return curve[1:]

    def end_long_halts(self, t):
        for symbol in [*+self.shares, *self.parked]:
            last = max(d for d in self.bars[symbol] if d < self.days[t])
            if t - self.days.index(last) > 20:
                self.events["delisting"] += 1
                self.cash += self.shares.pop(symbol, 0) * self.bars[symbol][last].close
                self.parked.pop(symbol, None)

    def close(self, day, today, previous):
        for symbol in +self.shares:
            if "stops" in self.on and symbol in today and today[symbol].low <= self.stops[symbol]:
                self.events["stop"] += 1
                self.sell(symbol, self.shares[symbol], min(today[symbol].open, self.stops[symbol]))
        if "breaker" in self.on and self.equity(day) <= 0.97 * previous:
            self.events["breaker"] += 1
            for symbol in [s for s in self.order if self.shares[s] and s in today]:
                self.parked[symbol] = self.shares[symbol]
                self.sell(symbol, self.shares[symbol], today[symbol].close)

    def rebalance(self, t, today):
        day = self.days[t]
        price = {s: self.last_close(s, day) for s in +self.shares}
        price |= {symbol: bar.open for symbol, bar in today.items()}
        equity = self.cash + sum(n * price[s] for s, n in (+self.shares).items())
        targets = {s: n for s, n in (+self.shares).items() if s not in today}
        self.events["no bar"] += len(targets)
        for symbol in [symbol for symbol in self.ranking(t) if symbol in today]:
            targets[symbol] = self.size(symbol, day, price[symbol], equity)
            if "caps" in self.on and self.breaks_a_cap(symbol, targets, price, equity):
                self.events["cap"] += 1
                del targets[symbol]
        for symbol, held in (+self.shares).items():
            self.sell(symbol, max(0, held - targets.get(symbol, 0)), price[symbol])
        for symbol in [symbol for symbol in targets if symbol in today]:
            self.buy(symbol, targets[symbol] - self.shares[symbol], price[symbol])
            self.stops[symbol] = price[symbol] - 2 * (self.atr(symbol, day) or 0)
        self.order = list(targets)

    def ranking(self, t):
        if t <= self.lookback:
            return []
        end, start = self.days[t - 1], self.days[t - 1 - self.lookback]
        both = {
            s: b[end].close / b[start].close
            for s, b in self.bars.items()
            if {start, end} <= b.keys()
        }
        return sorted(both, key=both.get, reverse=True)[:10]

    def size(self, symbol, day, price, equity):
        held, atr = self.shares[symbol], self.atr(symbol, day)
        shares = int(self.weight * equity / price)
        if shares >= held and atr is None and self.on & {"sizer", "stops"}:
            self.events["no atr"] += 1
            return held
        if "sizer" not in self.on:
            return shares
        exact = self.weight * equity / price
        if atr is not None:
            exact = min(exact, 0.005 * equity / (2 * atr))
        shares = int(exact)
        if shares < held and held - exact < max(0.5, 0.005 * equity / price):
            return held
        return shares if abs(shares - held) * price >= 0.005 * equity else held

    def breaks_a_cap(self, symbol, targets, price, equity):
        of = self.instruments
        exposure = {s: n * price[s] * of[s].leverage / equity for s, n in targets.items()}
        sector = sum(v for s, v in exposure.items() if of[s].sector == of[symbol].sector)
        return exposure[symbol] > 0.2 or sector > 0.4 or sum(exposure.values()) > 0.9

    def atr(self, symbol, day):
        past = [bar for d, bar in self.bars[symbol].items() if d < day]
        ranges = [
            max(bar.high, before.close) - min(bar.low, before.close)
            for before, bar in pairwise(past)
        ]
        if len(ranges) < 14:
            return None
        atr = sum(ranges[:14]) / 14
        for true_range in ranges[14:]:
            atr = (13 * atr + true_range) / 14
        return atr

    def last_close(self, symbol, day):
        bars = self.bars[symbol]
        return bars[day if day in bars else max(d for d in bars if d < day)].close

    def equity(self, day):
        return self.cash + sum(n * self.last_close(s, day) for s, n in (+self.shares).items())

    def buy(self, symbol, shares, price):
        while shares * price * 1.0005 > self.cash:
            self.events["short of cash"] += 1
            shares -= 1
        self.shares[symbol] += shares
        self.cash -= shares * price * 1.0005

    def sell(self, symbol, shares, price):
        self.shares[symbol] -= shares
        self.cash += shares * price * 0.9995
