"""Finds the numbers in prose, and how precisely each is stated."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

_MONTH = (
    r"(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?"
    r"|Sep(?:t|tember)?|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?)\b"
)
_SPAN = r"(?:day|week|wk|month|quarter|year|yr|session|period|bar|hour|minute)"
_WHOLE = r"(?![.,]?\d|\s?(?:%|percent|[mb]illion|bp)|\w)"
# Digits that name something. Those joined to letters, as in SMA50, 10y and Q3, never match anyway.
_NAMES = re.compile(
    r"(?<![\w.,$])(?:"
    r"\d{4}-\d\d(?:-\d\d)?(?:T[\d:+]{5,14})?\b|\d\d?/\d\d?/\d{2,4}|\d\d?:\d\d\b"
    rf"|{_MONTH}\.? \d\d?{_WHOLE}|\d\d? {_MONTH}|(?:199|20[0-4])\d{_WHOLE}"
    rf"|(?i:(?:\d{{1,3}}-?(?:/|, |,? (?:and|or|to) )){{0,3}}\d{{1,3}}-{_SPAN}"
    rf"|(?:\d{{1,3}}/)?\d{{1,3}} (?:{_SPAN}(?!s)|[sed]?ma)\b"
    r"|(?:5|20|21|50|63|126|200|252) (?:trading )?(?:days|sessions)"
    rf"|[se]ma[ -]\d{{1,3}}{_WHOLE}|(?:rsi|atr)-\d\d{_WHOLE}|(?:rsi|atr|macd|[se]?ma) ?\([\d, ]+\)"
    r"|(?:form|item|rule|section|phase) \d[\w-]*|s&p ?[456]00|nasdaq[ -]100|russell [123]000"
    r"|dow 30|ftse [12][05]0|nikkei 225|covid-19)"
    r"|\d\d?-[A-Z]\b|\d{1,2}[mM](?= (?:change|return))"
    r")"
)
_DIGITS = r"(?:\d{1,3}(?:,\d{3}){1,6}(?!\d)|\d{1,18})(?:\.\d{1,12})?|\.\d{1,12}"
_UNIT = (
    r"\s?%|\s?(?:per ?cent(?:age points?)?|pct|pp|bps?|basis points?)\b"
    r"|\s?(?:thousand|million|billion|trillion|mn|bn)\b|[kmbt]\b|[x\u00d7](?!\w)"
)
_NUMERAL = re.compile(
    rf"(?P<sign>(?<![\w%)])[+-])?(?P<money>[$€£¥])?(?<![\w.])(?P<digits>{_DIGITS})(?![.]?\d)"
    rf"(?:(?P<unit>{_UNIT})|(?!\w)(?=(?:(?:-|\u2013| to )\$?(?:{_DIGITS})(?P<shared>{_UNIT}))?))",
    re.IGNORECASE,
)
_SCALES = {
    **dict.fromkeys(("k", "thousand"), 1e3),
    **dict.fromkeys(("m", "mn", "million"), 1e6),
    **dict.fromkeys(("b", "bn", "billion"), 1e9),
    **dict.fromkeys(("t", "trillion"), 1e12),
}
_DASHES = str.maketrans("\u2212\u2011\u2010", "---")
_LARGEST_COUNT = 10


@dataclass(frozen=True, slots=True)
class Numeral:
    text: str
    start: int
    value: float
    """For a percentage, in percent."""
    slack: float
    """How far a figure may be from `value` and still round to it."""
    percent: bool
    signed: bool
    is_count: bool
    """A small whole number with no unit. It would be found in almost any input."""

    def rounds(self, figure: float) -> bool:
        """With no sign written, words such as "fell" carry it, and either one will do."""
        return abs((figure if self.signed else abs(figure)) - self.value) <= self.slack


def numerals(prose: str, symbols: Iterable[str] = ()) -> Iterator[Numeral]:
    """Dates and the names of indicators, forms, indices and `symbols` are passed over."""
    masked = prose.translate(_DASHES)
    for symbol in symbols:
        if re.search(r"\d", symbol):
            masked = re.sub(rf"(?<![\w.$]){re.escape(symbol)}(?!\w|\.\d|%)", _blank, masked)
    for found in _NUMERAL.finditer(_NAMES.sub(_blank, masked)):
        yield _read(found)


def _blank(found: re.Match[str]) -> str:
    return " " * len(found[0])


def _read(found: re.Match[str]) -> Numeral:
    # The first end of a range, as in 5-8%, has the unit of the second.
    unit = (found["unit"] or found["shared"] or "").strip().lower()
    whole, _, decimals = found["digits"].replace(",", "").partition(".")
    basis_points = unit.startswith(("bp", "basis"))
    scale = 0.01 if basis_points else _SCALES.get(unit, 1.0)
    size, step = float(f"{whole}.{decimals}0") * scale, 10.0 ** -len(decimals) * scale
    if size >= 1000 and not decimals:
        # The zeros that end "$480 million" are rounding, down to two significant digits.
        step *= 10 ** max(0, len(whole) - max(2, len(whole.rstrip("0"))))
    bare = not (unit or decimals or found["money"])
    return Numeral(
        found[0],
        found.start(),
        -size if found["sign"] == "-" else size,
        step / 2 + size * 1e-12,
        basis_points or unit.startswith(("%", "p")),
        bool(found["sign"]),
        bare and size <= _LARGEST_COUNT,
    )
