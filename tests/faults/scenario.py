"""What a seed decides: a small market, and the weather of each day."""

from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from random import Random

from steward.broker.conditions import Quirks, SimulationSettings, Splits
from steward.core.instruments import Instrument
from steward.errors import SourceDown
from steward.market.bars import Bar, actions_in
from steward.market.calendar import Calendar
from steward.market.exchanges import MarketSettings
from steward.market.sources import split_ratios
from steward.settings import Settings
from tests.support.trading import daily_bars

WARM_UP = 16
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


@dataclass(frozen=True)
class Weather:
    """Chances for each call, on one day."""

    read_error: float = 0
    write_error: float = 0
    bad_quote: float = 0
    crash: float = 0
    latency_seconds: float = 0


class Scenario:
    """It is also the source of bars and of news of splits."""

    def __init__(self, seed, days):
        random = Random(f"market {seed}")
        exchange = "XSHG" if random.random() < 0.15 else "XNYS"
        market = MarketSettings(exchange=exchange, benchmark="SPY")
        lot = market.conventions.lot
        self.calendar = Calendar(exchange)
        # Some runs take in a clock change, Thanksgiving's early close or a long holiday.
        first = random.choice([date(2024, 2, 13), date(2024, 11, 4), date(2024, 9, 4)])
        self.sessions = self.calendar.sessions(first, first + timedelta(2 * days + 60))
        self.sessions = self.sessions[WARM_UP : WARM_UP + days]
        self.instruments = {
            symbol: Instrument(symbol, symbol, sector, leverage=leverage, lot=lot)
            for symbol, (sector, leverage) in LISTING.items()
        }
        self.settings = Settings(
            market=market,
            morning_minutes=random.choice([5, 20]),
            simulation=SimulationSettings(
                starting_cash=Decimal(100_000 * lot),
                partial_fill_chance=random.choice([0, 0.1, 0.5]),
                slow_cancel_chance=random.choice([0, 0.1, 0.5]),
            ),
        )
        self.quirks = Quirks(
            oto_exempt=random.random() < 0.5,
            splits=random.choice(list(Splits)),
            position_lag_seconds=random.choice([0, 0, 10]),
            proceeds_lag_seconds=random.choice([0, 0, 60]),
        )
        # A split that neither the broker nor any source knows of cannot be told from a crash.
        self.announces = self.quirks.splits is Splits.IGNORED or random.random() < 0.6
        shocks = [0] * WARM_UP + [random.choice([0] * 9 + [-0.05, -0.09]) for _ in range(days)]
        self.daily = {
            symbol: daily_bars(_walk(random, shocks, leverage, lot), self.calendar, first)
            for symbol, (_, leverage) in LISTING.items()
        }

    def bars(self, symbols, through, count):
        return {s: self.daily[s].through(through, count) for s in symbols if s in self.daily}

    def corporate_actions(self, symbols, day):
        actions = actions_in(self.daily, symbols, day)
        if split_ratios(actions) and not self.announces:
            raise SourceDown("no news of splits")
        return actions


def weather(random):
    return Weather(
        read_error=random.choice([0, 0.01, 0.05]),
        write_error=random.choice([0, 0.1, 0.3]),
        bad_quote=random.choice([0, 0.05, 0.4]),
        crash=random.choice([0, 0.001, 0.004]),
        latency_seconds=random.choice([0, 0.1, 0.6]),
    )


def _walk(random, shocks, leverage, lot):
    close, bars = random.choice([3, 40, 100, 300]), []
    noise = random.choice([0.003, 0.004, 0.008])
    for day, shock in enumerate(shocks):
        eventful = day > WARM_UP
        split = 1
        if eventful and random.random() < 0.03:
            split = random.choice([2, 10, 1.5, 0.2] if lot == 1 else [2, 10])
        gap = random.uniform(-0.1, 0.05) if eventful and random.random() < 0.04 else 0
        overnight = random.choice([0, 1, 1])
        first = (
            close / split * (1 + gap + overnight * shock * leverage + random.gauss(0, noise / 2))
        )
        close = first * (1 + (1 - overnight) * shock * leverage + random.gauss(0, noise))
        high = max(first, close) * (1 + random.uniform(0, noise))
        low = min(first, close) * (1 - random.uniform(0, noise))
        bars.append(Bar(*(round(p, 4) for p in (first, high, low, close)), 1e7, split))
    return bars
