"""Finds a table's line of headings, and the column of each field."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import lru_cache

from steward.data.files.cells import split_row

_DELIMITERS = ",;\t|"
_DATE = re.compile(r"(\d{1,4}[-/.年]\d\d?[-/.月]\d{1,4}日?|(19|20)\d\d[01]\d[0-3]\d)([ T].{,40})?")

Fields = Mapping[str, Sequence[str]]
"""Each field's possible headings, the preferred first, as `heading_key` spells them."""


@lru_cache(maxsize=1024)
def heading_key(heading: str) -> str:
    """Lower-case letters and digits, without a unit or a number: "4. Close (USD)" is "close"."""
    text = unicodedata.normalize("NFKC", heading[:100]).casefold().replace("%", "percent")
    return re.sub(r"^\d+\. |[(\[](?![^)\]]*(adj|utc|percent))[^)\]]*[)\]]|[\W_]", "", text)


def find_fields(headings: Sequence[str], fields: Fields) -> dict[str, int]:
    keys = [heading_key(heading) for heading in headings]
    found = {}
    for field, spellings in fields.items():
        if columns := [keys.index(key) for key in spellings if key in keys]:
            found[field] = columns[0]
    return found


def find_header(lines: Sequence[str], known: set[str]) -> tuple[int, str, tuple[str, ...]] | None:
    """The index of the first line of data, the delimiter and the headings.

    The headings are the line with the most `known` ones. With none, they are the line above the
    first row that holds a date, and empty if no such line fits.
    """
    best, found, dated = (0, 0), None, None
    for at, line in enumerate(lines):
        if best[0] > 1 and line[:1].isdigit():
            continue
        for delimiter in sorted(filter(line.__contains__, _DELIMITERS), key=line.count) or [","]:
            cells = split_row(line, delimiter)
            named = len(known.intersection(filter(None, map(heading_key, cells))))
            if named < 3 and len(cells) > 1 and any(map(_DATE.fullmatch, cells)):
                # A row of data, in which the symbol C or a word of a headline is no heading.
                dated = (at, delimiter, len(cells)) if not dated or dated[0] == at else dated
            elif named and (named, len(cells)) > best:
                best, found = (named, len(cells)), (at + 1, delimiter, cells)
    if found or not dated:
        return found
    at, delimiter, width = dated
    above = split_row(lines[at - 1], delimiter) if at else ()
    return at, delimiter, above if len(above) == width else ("",) * width
