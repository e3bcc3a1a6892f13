"""When a company's shares end, and when a name belongs to the universe."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from steward.core.orders import Cause, Fill
from steward.market.bars import Bars, Moments

HALT_SESSIONS = 20
DELISTING_RULE = (
    "A holding whose prices stop is halted. It becomes cash on the date and at the price in "
    f"delistings.csv, or else at its last price after {HALT_SESSIONS} sessions without a trade, "
    "which flatters a company that failed."
)


@dataclass(frozen=True, slots=True)
class Delisting:
    """Shares held into `day` become cash before its open."""

    day: date
    price: float
    resumes: date = date.max
    """The symbol's next trade, after which it can be held again."""

    def applies(self, day: date) -> bool:
        return day == self.day or self.day < day < self.resumes


def find_delistings(
    daily: Mapping[str, Bars],
    stated: Mapping[str, Delisting],
    days: Moments,
    is_session: Callable[[date], bool] = lambda day: True,
) -> dict[str, list[Delisting]]:
    """Each symbol's, oldest first. `days` are those on which the market traded.

    A long halt ends a holding even if the symbol trades again, which nobody could have known.
    """

    def sessions(first: int, last: int | None = None) -> Iterator[date]:
        return filter(is_session, days[first:last].tolist())

    found: dict[str, list[Delisting]] = {}
    for symbol, bars in daily.items():
        after = days.searchsorted(bars.days, side="right")
        following = np.append(days.searchsorted(bars.days[1:]), len(days))
        for row in np.flatnonzero(following - after >= HALT_SESSIONS).tolist():
            final = row == len(bars) - 1
            ends = next(islice(sessions(after[row], following[row] + 1), HALT_SESSIONS, None), None)
            if ends and not (final and symbol in stated):
                resumes = date.max if final else bars.day(row + 1)
                found.setdefault(symbol, []).append(Delisting(ends, bars.close.item(row), resumes))
        if end := stated.get(symbol):
            ends = next(sessions(int(days.searchsorted(np.datetime64(end.day)))), end.day)
            found.setdefault(symbol, []).append(Delisting(ends, end.price))
    return found


@dataclass(frozen=True, slots=True)
class MemberCount:
    """Of the names that were members at some time in a period."""

    members: int
    unpriced: int
    """With no price on any day of their membership in it."""


@dataclass(frozen=True, slots=True)
class Membership:
    spells: Mapping[str, Sequence[tuple[date, date]]]
    """By symbol: the first day as a member, and the first day as one no longer."""

    def non_members(self, symbols: Iterable[str], day: date) -> tuple[str, ...]:
        return tuple(
            symbol
            for symbol in sorted(symbols)
            if not any(start <= day < end for start, end in self.spells.get(symbol, ()))
        )

    def describe(self, through: date) -> str:
        """Text that changes with what was known by that day, and with nothing later."""
        known = (
            f"{symbol} {start} {end if end <= through else ''}"
            for symbol, spells in self.spells.items()
            for start, end in spells
            if start <= through
        )
        return ",".join(sorted(known))

    def count(self, traded: Mapping[str, Moments], first: date, last: date) -> MemberCount:
        """`traded` has the days on which each symbol has a price."""
        members = priced = 0
        for symbol, spells in self.spells.items():
            within = [(max(start, first), min(end, last + timedelta(1))) for start, end in spells]
            if within := [(start, end) for start, end in within if start < end]:
                members += 1
                priced += symbol in traded and bool(during(within, traded[symbol]).any())
        return MemberCount(members, members - priced)


def during(spells: Iterable[tuple[date, date]], days: Moments) -> NDArray[np.bool_]:
    inside = np.zeros(len(days), bool)
    for start, end in spells:
        inside |= (days >= np.datetime64(start)) & (days < np.datetime64(end))
    return inside


def delisted_caveats(fills: Iterable[Fill]) -> list[str]:
    """In a simulation, only a delisting turns shares into cash without an order."""
    ended = [f"{f.symbol} at {f.price:,.2f}" for f in fills if f.cause is Cause.CORPORATE_ACTION]
    return [f"Holdings that ended: {', '.join(ended)}. {DELISTING_RULE}"] if ended else []


def survivor_caveat(count: MemberCount | None) -> str:
    if count is None:
        return (
            "Survivor universe: unless the data holds the names that failed, every return is "
            "flattered."
        )
    if count.unpriced:
        return (
            f"Survivor universe: of the {count.members:,} members that membership.csv lists for "
            f"these days, those with no prices number {count.unpriced:,}. If they are the ones "
            "that failed, every return is flattered."
        )
    return "Point-in-time universe: every member that membership.csv lists has prices."
