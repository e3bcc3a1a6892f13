"""Picks the names worth an analyst's time, so that cost does not grow with the universe."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import chain, zip_longest
from math import ceil

from steward.agents.inputs import EarningsNote, Evidence
from steward.memory.layers import NewsChange

# No sector fills more than this share of the list while other sectors have names to offer.
_MOST_OF_ONE_SECTOR = 0.25


def cut_for_account(
    evidence: Evidence,
    held: Collection[str],
    earnings: Sequence[EarningsNote],
    news: Sequence[NewsChange],
    size: int,
) -> Evidence:
    """The evidence with one account's shortlist, and its own analyst's readings of filings.

    Nothing else changes, so evidence that was cut for one account can be cut for another.
    """
    evidence = replace(evidence, earnings=tuple(earnings))
    return replace(evidence, shortlist=shortlist(evidence, held, news, size))


def shortlist(
    evidence: Evidence, held: Collection[str], news: Sequence[NewsChange], size: int
) -> tuple[str, ...]:
    """Every holding with a chart, then `size` others, drawn in turn from the screens."""
    charted = sorted(evidence.charts.keys() & evidence.instruments.keys())
    others = sorted(set(charted).difference(held, evidence.non_members))
    drawn = chain.from_iterable(zip_longest(*_screens(evidence, others, news)))
    places, within, beyond = Counter[str](), list[str](), list[str]()
    for symbol in dict.fromkeys(filter(None, drawn)):
        places[sector := evidence.instruments[symbol].sector] += 1
        (within if places[sector] <= ceil(size * _MOST_OF_ONE_SECTOR) else beyond).append(symbol)
    return (*(symbol for symbol in charted if symbol in held), *(within + beyond)[:size])


def _screens(
    evidence: Evidence, symbols: list[str], news: Sequence[NewsChange]
) -> Iterator[list[str]]:
    """Rankings of `symbols`, each with the most interesting first."""
    charts = {symbol: evidence.charts[symbol] for symbol in symbols}
    leaders = sorted(symbols, key=lambda s: -(charts[s].return_126d or charts[s].return_21d or 0))
    yield leaders[::2]

    mentions = Counter(symbol for headline in evidence.headlines for symbol in headline.symbols)
    yield sorted((s for s in symbols if s in mentions), key=lambda s: -mentions[s])
    yield leaders[1::2]

    # Bad news about a name that is not held leaves a long-only desk nothing to do.
    good_news = sorted((n for n in news if n.score > 0), key=lambda n: (n.score, n.day))
    yield [change.symbol for change in reversed(good_news) if change.symbol in charts]

    reported = sorted(evidence.earnings, key=lambda note: note.day)
    yield [note.symbol for note in reversed(reported) if note.symbol in charts]

    def week_move(symbol: str) -> float:
        return (1 + (charts[symbol].return_5d or 0)) * (1 + (evidence.gap(symbol) or 0)) - 1

    yield sorted(symbols, key=lambda s: -abs(week_move(s)))

    # The leader of each sector, from the weakest, since the first screen finds the strongest.
    best = {evidence.instruments[symbol].sector: symbol for symbol in reversed(leaders)}
    sector_leaders = sorted(best.values(), key=leaders.index, reverse=True)
    yield sector_leaders[::2]
    yield sector_leaders[1::2]
