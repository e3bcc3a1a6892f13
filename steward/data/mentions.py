"""Which instruments a piece of text is about.

A missed tag costs little, since the headline is still read as general news. A false one moves a
rating, so a ticker or name that is also an ordinary word counts only where the text marks it.
"""

import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence

from steward.core.instruments import Instrument
from steward.data.broker_mentions import BANK, BROKERS, is_quoted
from steward.market.symbols import OTHER_CLASS, normal_symbol


def _word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_WORD = re.compile(r"\w+|&")
_TICKER = re.compile(
    r"(?P<mark>\$|\(|\b(?i:nyse|nasdaq|nysearca|amex): ?)?"
    r"(?<![\w&.-])(?P<ticker>[A-Z]{1,5}(?:[.-][A-C]\b)?|\d{4,6}\.[A-Z]{2})(?![\w&]|\.[A-Z]\.)"
    r"(?P<after>\)|(?:\.[A-Z]{1,2})\)| (?i:stock|shares|ETF)\b)?"
)
_SHORTEST_BARE_TICKER = 3
_ORDINARY_TICKERS = _word_set(
    "AIR ALL AMT APP ARE ARM BIG BILL BOX CAN CAR CARS CASH CAT CBRS CEO COIN COLD COP COST CPI "
    "CRM DASH DIA DIS DOC DOW DRAM EAT EPS ETN EU FAST FED FIVE FIX FOR FUN GAP GDP GOLD GOOD HAS "
    "HON HOOD ICE IMF IPO IRS KEY KEYS LIFE LIN LOVE LOW MAN MAX NEE NET NEW NEXT NOK NOW OIL ONE "
    "OPEN OUT PATH PAY PEAK PLAY PMI POOL POST PPI PWR REAL RUN SAFE SAVE SDS SEE SHOP SMH SNAP "
    "SNOW SPOT TEAM TECH TOP TWO UK USA USD WELL YOU"
)
_ORDINARY_NAMES = _word_set(
    "advance affirm argan arm ball block booking carnival carrier coherent compass continental "
    "crown delta discover dow eaton fox frontier gap global match nasdaq news pool popular "
    "progressive public shell snap southern square strategy target toast travelers union united "
    "unity universal visa waters williams zoom"
)
_COMPANY_CUES = _word_set("inc corp co stock shares earnings revenue profit ceo cfo q1 q2 q3 q4")
_LEGAL_FORMS = _word_set(
    "inc incorporated corp corporation co company plc ltd limited lp llc nv sa ag se asa holdings "
    "holding group trust com and &"
)
_OTHER_MEANINGS = frozenset(
    {("big", "apple"), ("amazon", "rainforest"), ("amazon", "river"), ("oracle", "of")}
    | {("chevron", "deference"), ("chevron", "doctrine"), ("meta", "analysis")}
)
_PRESS_NAMES = {
    "AMZN": ["Amazon"], "BAC": ["BofA"], "BRK-B": ["Berkshire"], "CBRS": ["Cerebras"],
    "COST": ["Costco"], "DIS": ["Disney"], "ENPH": ["Enphase"], "GE": ["General Electric"],
    "GOOGL": ["Google"], "GS": ["Goldman"], "HON": ["Honeywell"], "JNJ": ["J&J"],
    "JPM": ["JPMorgan", "JP Morgan", "J.P. Morgan", "JPMorganChase"],
    "LLY": ["Lilly"], "MCD": ["McDonald's"],
    "META": ["Meta", "Facebook"], "MRVL": ["Marvell"], "MU": ["Micron"], "NEE": ["NextEra"],
    "OXY": ["Occidental"], "PG": ["P&G"], "SLB": ["Schlumberger"],
    "TSM": ["TSMC", "Taiwan Semiconductor"], "VLO": ["Valero"], "XOM": ["Exxon", "ExxonMobil"],
}  # fmt: skip


class Mentions:
    """Finds the instruments that a text mentions, at a cost that grows only with the text."""

    def __init__(self, instruments: Iterable[Instrument]) -> None:
        self._symbols: set[str] = set()
        self._names: dict[str, list[tuple[list[str], str]]] = defaultdict(list)
        for instrument in instruments:
            self._symbols.add(instrument.symbol)
            for name in names_of(instrument):
                words = _trading_name(name)
                if len("".join(words)) > 2:
                    self._names[words[0]].append((words, instrument.symbol))

    def symbols(self, text: str, tagged: Iterable[str] = ()) -> tuple[str, ...]:
        """Those the text mentions or its source `tagged`, that are in the universe, sorted.

        A bank that the text only quotes as an analyst is left out, even if the source tagged it.
        """
        tickers = (self._listed(ticker) for ticker in (*tagged, *_tickers(text)))
        names = list(self._named(text))
        found = {*filter(None, tickers), *(symbol for symbol, _ in names)}
        for bank in found & BROKERS:
            spans = [span for symbol, span in names if symbol == bank]
            if spans and is_quoted(_with_placeholder(text, spans), bool(found - BROKERS)):
                found.remove(bank)
        return tuple(sorted(found))

    def without_names(self, text: str, placeholder: str) -> str:
        return _with_placeholder(text, [span for _, span in self._named(text)], placeholder)

    def _listed(self, ticker: str) -> str | None:
        ticker = ticker if ticker in self._symbols else normal_symbol(ticker)
        spellings = ticker, OTHER_CLASS.get(ticker)
        return next((symbol for symbol in spellings if symbol in self._symbols), None)

    def _named(self, text: str) -> Iterator[tuple[str, range]]:
        """Each company name in the text: its symbol, and the characters that it takes up."""
        matches = list(_WORD.finditer(text))
        written = [match[0] for match in matches]
        words = [word.lower() for word in written]
        for at, word in enumerate(words):
            if word not in self._names or written[at].islower():
                continue
            for name, symbol in self._names[word]:
                end = at + len(name)
                if words[at:end] == name and (len(name) > 1 or _means_the_company(words, at)):
                    yield symbol, range(matches[at].start(), matches[end - 1].end())


def names_of(instrument: Instrument) -> tuple[str, ...]:
    """Its listed name, and those that the press uses."""
    return instrument.name, *_PRESS_NAMES.get(instrument.symbol, ())


def _with_placeholder(text: str, spans: Sequence[range], placeholder: str = BANK) -> str:
    covered = {at for span in spans for at in span}
    return "".join(
        placeholder * (at - 1 not in covered) if at in covered else letter
        for at, letter in enumerate(text)
    )


def mentions_of(instruments: Mapping[str, Instrument]) -> Mentions:
    """Recent universes are found by comparing, which is quicker than hashing every instrument."""
    wanted = tuple(instruments.values())
    for universe, mentions in _RECENT.copy():
        if universe == wanted:
            return mentions
    _RECENT.append((wanted, mentions := Mentions(wanted)))
    return mentions


_RECENT: deque[tuple[tuple[Instrument, ...], Mentions]] = deque(maxlen=4)


def _trading_name(name: str) -> list[str]:
    """The words that the press uses: "walt", "disney" for The Walt Disney Co /DE/."""
    words = _WORD.findall(name.partition("/")[0].partition("(")[0].lower())
    while words and words[-1] in _LEGAL_FORMS:
        words.pop()
    return words[1:] if words[:1] == ["the"] else words


def _means_the_company(words: Sequence[str], at: int) -> bool:
    before = words[at - 1] if at else ""
    word, after = words[at], words[at + 1] if at + 1 < len(words) else ""
    if word in _ORDINARY_NAMES:
        return (after in _COMPANY_CUES or after == "s") and before != "price"
    return (before, word) not in _OTHER_MEANINGS and (word, after) not in _OTHER_MEANINGS


def _tickers(text: str) -> Iterator[str]:
    shouted = text.isupper()
    for match in _TICKER.finditer(text):
        mark, ticker, after = match["mark"], match["ticker"], match["after"] or ""
        if mark == "(" and after.endswith(")"):
            counts = not _abbreviates(ticker, text[: match.start()])
        elif mark and mark != "(":
            counts = True
        elif after.startswith(" "):
            counts = len(ticker) > 1 and ticker not in ("AI", "US", "UK", "EV", "IT")
        else:
            ordinary = len(ticker) < _SHORTEST_BARE_TICKER or ticker in _ORDINARY_TICKERS
            counts = not ordinary and not shouted
        if counts:
            yield ticker


def _abbreviates(letters: str, before: str) -> bool:
    """As in "artificial intelligence (AI)". A company so abbreviated is found by its name."""
    initials = "".join(word[0] for word in before[-100:].split()[-len(letters) :])
    return len(letters) > 1 and initials.upper() == letters
