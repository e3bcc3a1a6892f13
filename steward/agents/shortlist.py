"""Picks the names worth an analyst's time, so that cost does not grow with the universe."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, zip_longest

from steward.agents.inputs import EarningsNote
from steward.market.evidence import Headline
from steward.market.indicators import Indicators


def shortlist(
    charts: Mapping[str, Indicators],
    held: Iterable[str],
    headlines: Sequence[Headline],
    earnings: Sequence[EarningsNote],
    size: int,
) -> tuple[str, ...]:
    """Every holding, then `size` others, drawn in turn from four screens.

    The screens are six-month leaders (twice a turn), names in the news, names that just reported
    and the week's largest moves.
    """
    holdings = sorted(symbol for symbol in held if symbol in charts)
    others = {s: chart for s, chart in sorted(charts.items()) if s not in holdings}
    leaders = sorted(others, key=lambda s: -(others[s].return_126d or others[s].return_21d or 0))
    mentions = Counter(symbol for headline in headlines for symbol in headline.symbols)
    in_news = sorted((s for s in others if s in mentions), key=lambda s: -mentions[s])
    reported = [n.symbol for n in sorted(earnings, key=lambda n: n.day)[::-1] if n.symbol in others]
    movers = sorted(others, key=lambda s: -abs(others[s].return_5d or 0))
    turns = chain.from_iterable(zip_longest(leaders[::2], in_news, leaders[1::2], reported, movers))
    return (*holdings, *list(dict.fromkeys(filter(None, turns)))[:size])
