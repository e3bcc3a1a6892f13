"""What a seed decides: a small market, its companies' events, and the broker's habits."""

from dataclasses import dataclass, replace
from datetime import date, timedelta
from decimal import Decimal
from random import Random

from steward.broker.conditions import BrokerBehaviour, Replacing, SimulationSettings, SplitHandling
from steward.core.corporate_actions import ActionKind, CorporateAction
from steward.core.instruments import Instrument
from steward.errors import SourceDown
from steward.market.bars import Bar, actions_in
from steward.market.calendar import Calendar
from steward.market.exchanges import MarketSettings
from steward.settings import Settings
from tests.support.trading import daily_bars

WARM_UP = 16
ALPACA_SHARE = 0.03
# Quiet enough that the caps bind as often as the risk budget; the hedges let cash run out.
LISTING = {
    "AAA": ("tech", 1),
    "BBB": ("tech", 1),
    "CCC": ("tech", 1),
    "DDD": ("unknown", 1),
    "EEE": ("energy", 1),
    "SPY": ("market", 1),
    "INV": ("hedge", -1),
    "LEV": ("levered", 3),
}
NEW = "NEW"
DELISTING = "delisting"
_EVENTS = [
    DELISTING,
    ActionKind.CASH_MERGER,
    ActionKind.STOCK_MERGER,
    ActionKind.RENAME,
    ActionKind.SPIN_OFF,
    ActionKind.SPIN_OFF,
]


@dataclass(frozen=True)
class CompanyEvent:
    action: CorporateAction
    """Its kind may be `DELISTING`, which no source announces."""
    applied_on: date | None
    """None at a broker that applies no corporate actions, as paper accounts are said not to."""


class Scenario:
    """It is also the source of bars and of announcements."""

    def __init__(self, seed, days, alpaca=None, dense=False):
        random = Random(f"market {seed}")
        drawn = random.random() < ALPACA_SHARE
        self.through_alpaca = drawn if alpaca is None else alpaca
        self.next_day_selling = random.random() < 0.15 and not self.through_alpaca
        exchange = "XSHG" if self.next_day_selling else "XNYS"
        market = MarketSettings(exchange=exchange, benchmark="SPY")
        lot = market.conventions.lot
        self.calendar = Calendar(exchange)
        # Some runs take in a clock change, Thanksgiving's early close or a long holiday.
        first = random.choice([date(2024, 2, 13), date(2024, 11, 4), date(2024, 9, 4)])
        sessions = self.calendar.sessions(first, first + timedelta(2 * days + 60))
        self.sessions = sessions[WARM_UP : WARM_UP + days]
        self.instruments = {
            symbol: Instrument(symbol, symbol, sector, leverage=leverage, lot=lot)
            for symbol, (sector, leverage) in LISTING.items()
        }
        self.settings = Settings(
            market=market,
            morning_minutes=random.choice([5, 20]),
            simulation=SimulationSettings(
                starting_cash=Decimal(100_000 * lot),
                fee_bps=0 if self.through_alpaca else 1,  # Alpaca's orders carry no fee.
                partial_fill_chance=random.choice([0, 0.1, 0.5]),
                slow_cancel_chance=random.choice([0, 0.1, 0.5]),
            ),
        )
        self.behaviour = BrokerBehaviour(
            oto_exempt=random.random() < 0.5,
            splits=random.choice(list(SplitHandling)),
            replacing=random.choice([Replacing.ALLOWED, *Replacing]),
            position_lag_seconds=random.choice([0, 0, 10]),
            proceeds_lag_seconds=random.choice([0, 0, 60]),
        )
        self.has_activities = random.random() < (0.5 if dense else 0.8)
        self.lowers_stops = random.choice([None, None, "in place", "by a successor"])
        # A split that neither the broker nor any source knows of cannot be told from a crash.
        self.announces_splits = (
            self.behaviour.splits is SplitHandling.IGNORED or random.random() < 0.6
        )
        shocks = [0] * WARM_UP + [random.choice([0] * 9 + [-0.05, -0.09]) for _ in range(days)]
        rows = {
            s: _walk(random, shocks, times, lot, dense=dense) for s, (_, times) in LISTING.items()
        }
        self.event = None
        if days > 1 and lot == 1 and random.random() < 0.8:
            row = WARM_UP + random.randrange(1, days)
            action = _company_event(random, rows, shocks, row, sessions[row].day)
            late = [sessions[row + 1].day] * (action.kind is ActionKind.SPIN_OFF)
            self.event = CompanyEvent(action, random.choice([*[action.day] * 3, *late, None]))
        self.daily = {s: daily_bars(bars, self.calendar, first) for s, bars in rows.items()}
        self.published = dict(self.daily)
        """As a data source gives them, with a spin-off's drop as a dividend."""
        if self.event and action.kind is ActionKind.SPIN_OFF:
            bars = list(rows[action.symbol])
            drop = bars[row - 1].close / bars[row].split - bars[row].open
            bars[row] = replace(bars[row], dividend=max(0, drop))
            self.published[action.symbol] = daily_bars(bars, self.calendar, first)

    def bars(self, symbols, through, count):
        found = {s: self.published[s].through(through, count) for s in symbols if s in self.daily}
        return {symbol: bars for symbol, bars in found.items() if len(bars)}

    def corporate_actions(self, symbols, day):
        actions = actions_in(self.daily, symbols, day)
        event = self.event and self.event.action
        if event and event.day == day and event.symbol in symbols and event.kind != DELISTING:
            actions.append(event)
        if not self.is_announced(day) and any(a.kind is ActionKind.SPLIT for a in actions):
            raise SourceDown("no news of splits")
        return actions

    def left_by_a_spin_off(self, symbol, day):
        """The part of yesterday's price, and so of its ATR, that is left at that day's low."""
        action = self.event and self.event.action
        if not action or (action.kind, action.symbol, action.day) != ("spin_off", symbol, day):
            return 1
        bars = self.daily[symbol].through(day, 2)
        return min(1, bars.low[1] * bars.split[1] / bars.close[0])

    def is_announced(self, day):
        """The source is down only on days when splits are all that it has to tell of."""
        kinds = {action.kind for action in actions_in(self.daily, self.daily, day)}
        other = (self.event and self.event.action.day == day) or kinds - {ActionKind.SPLIT}
        return self.announces_splits or bool(other)


def _company_event(random, rows, shocks, row, day):
    """Choose an event for that row's day, and change `rows` so that the prices show it."""
    kind, symbol = random.choice(_EVENTS), random.choice(["AAA", "BBB", "DDD", "EEE"])
    bars = rows[symbol] = _walk(random, shocks, 1, 1, plain=True)
    close, action = bars[row - 1].close, CorporateAction(kind, symbol, day)
    # A new symbol trades "when issued" the day before, so that the ledger can always value it.
    other = [None] * (row - 1) + _walk(random, shocks, 1, 1, plain=True)[row - 1 :]
    if kind is ActionKind.SPIN_OFF:
        part, split = random.choice([0.1, 0.3, 0.5]), random.choice([1, 0.5])
        ratio = random.choice([1, 0.5, 0.25])
        rows[NEW] = [b and _scaled(b, close * part / ratio / other[row - 1].close) for b in other]
        bars[row:] = [_scaled(bar, (1 - part) / split) for bar in bars[row:]]
        bars[row] = replace(bars[row], split=split)
        return replace(action, ratio=ratio, new_symbol=NEW)
    rows[symbol] = bars[:row]
    if kind is ActionKind.RENAME:
        rows[NEW] = [None] * (row - 1) + bars[row - 1 :]
        return replace(action, new_symbol=NEW)
    price = close * random.choice([1, 1.02, 1.3])
    if kind is ActionKind.STOCK_MERGER:
        buyer = random.choice([NEW, "CCC"])
        rows[buyer] = other if buyer == NEW else _walk(random, shocks, 1, 1, plain=True)
        return replace(action, ratio=round(price / rows[buyer][row - 1].close, 4), new_symbol=buyer)
    return replace(action, cash=round(price, 2)) if kind is ActionKind.CASH_MERGER else action


def _scaled(bar, factor):
    prices = (round(price * factor, 4) for price in (bar.open, bar.high, bar.low, bar.close))
    return Bar(*prices, bar.volume)


def _walk(random, shocks, leverage, lot, plain=False, dense=False):
    """`plain` leaves out splits and dividends. `dense` triples them."""
    chance, ratios = (0.09, [2, 10, 1.5, *[0.2] * 3]) if dense else (0.03, [2, 10, 1.5, 0.2])
    close, bars = random.choice([3, 40, 100, 300]), []
    noise = random.choice([0.003, 0.004, 0.008])
    for day, shock in enumerate(shocks):
        eventful = day > WARM_UP
        split, dividend, draw = 1, 0, random.random() if eventful and not plain else 1
        if draw < chance:
            split = random.choice(ratios if lot == 1 else [2, 10])
        elif draw < 2 * chance:
            dividend = round(close * random.choice([0.005, 0.02, 0.04]), 2)
        gap = random.uniform(-0.1, 0.05) if eventful and random.random() < 0.04 else 0
        overnight = random.choice([0, 1, 1])
        move = gap + overnight * shock * leverage + random.gauss(0, noise / 2)
        first = (close / split - dividend) * (1 + move)
        close = first * (1 + (1 - overnight) * shock * leverage + random.gauss(0, noise))
        high = max(first, close) * (1 + random.uniform(0, noise))
        low = min(first, close) * (1 - random.uniform(0, noise))
        bars.append(Bar(*(round(p, 4) for p in (first, high, low, close)), 1e7, split, dividend))
    return bars
