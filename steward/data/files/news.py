"""Headlines and social posts from files, served as of a moment."""

import math
import re
from bisect import bisect_right
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import date, datetime, tzinfo
from operator import attrgetter
from pathlib import Path

from steward.data.files.dates import dated_rows, read_known_times, with_date_column
from steward.data.files.headings import SYMBOL_HEADINGS, Fields
from steward.data.files.numbers import read_numbers
from steward.data.files.read_log import ReadLog, read_each
from steward.data.files.symbols import listed_symbol, stated_symbol
from steward.data.files.table import FileTable, read_table
from steward.market.evidence import Headline, Post
from steward.market.symbols import OTHER_CLASS, is_symbol

MAX_TEXT_CHARS = 2000
_FIELDS = {
    "published_utc": (
        "publishedutc", "knownat", "published", "publishedat", "createdat", "datetime",
        "timestamp", "date", "time",
    ),
    "symbol": (*SYMBOL_HEADINGS, "symbols", "tickers"),
}  # fmt: skip
_NEWS_FIELDS = _FIELDS | {
    "headline": ("headline", "title"),
    "source": ("source", "publisher"),
    "url": ("url", "link"),
}
_POST_FIELDS = _FIELDS | {"text": ("text", "body", "post"), "age": ("accountagedays",)}
_known_at = attrgetter("known_at")


class NewsFiles:
    name = "news files"

    def __init__(
        self, paths: Sequence[Path], held: Collection[str], zone: tzinfo, log: ReadLog
    ) -> None:
        rows: list[Headline] = []

        def add(path: Path) -> None:
            table, moments, texts, symbols = _read(path, _NEWS_FIELDS, "headline", held, zone, log)
            sources = [source[:100] for source in table.texts("source")]
            urls = [url[:MAX_TEXT_CHARS] for url in table.texts("url")]
            rows.extend(map(Headline, moments, texts, sources, symbols, urls))

        read_each(paths, add)
        merged: dict[tuple[datetime, str], Headline] = {}
        seen: set[tuple[date, str, tuple[str, ...]]] = set()
        for row in sorted((row for row in rows if row.text), key=_known_at):
            # Only rows of one moment merge: a symbol tagged later was not knowable before.
            text = row.text.casefold()
            if (repeat := (row.known_at.date(), text, row.symbols)) not in seen:
                seen.add(repeat)
                first = merged.get((row.known_at, text), row)
                tags = tuple(sorted({*first.symbols, *row.symbols}))
                merged[row.known_at, text] = replace(first, symbols=tags)
        self.items = list(merged.values())

    def headlines(self, since: datetime, until: datetime) -> list[Headline]:
        return self.items[_between(self.items, since, until)]


class SocialFiles:
    name = "social files"

    def __init__(
        self, paths: Sequence[Path], held: Collection[str], zone: tzinfo, log: ReadLog
    ) -> None:
        posts: dict[Post, set[str]] = {}

        def add(path: Path) -> None:
            table, moments, texts, symbols = _read(path, _POST_FIELDS, "text", held, zone, log)
            ages = read_numbers(table, "age", counts=True).get("age", [math.nan] * len(table))
            for row, (moment, text, age) in enumerate(zip(moments, texts, ages, strict=True)):
                if age < 0 or age > 100_000:
                    raise table.fault(row, "age", "is not an age", "Write days, or leave it empty.")
                post = Post(moment, text, (), None if math.isnan(age) else int(age))
                posts.setdefault(post, set()).update(symbols[row])

        read_each(paths, add)
        tagged = (replace(post, symbols=tuple(sorted(tags))) for post, tags in posts.items())
        self.items = sorted((post for post in tagged if post.text), key=_known_at)

    def posts(self, since: datetime, until: datetime) -> list[Post]:
        return self.items[_between(self.items, since, until)]


def _between(items: Sequence[Headline | Post], since: datetime, until: datetime) -> slice:
    return slice(*(bisect_right(items, moment, key=_known_at) for moment in (since, until)))


def _read(
    path: Path, fields: Fields, text_field: str, held: Collection[str], zone: tzinfo, log: ReadLog
) -> tuple[FileTable, list[datetime], list[str], list[tuple[str, ...]]]:
    prefixed = {
        text_field: fields[text_field],
        "symbol": ("symbol", "symbols", "ticker", "tickers"),
    }
    table = with_date_column(read_table(path, fields, log).with_prefixed(prefixed), "published_utc")
    table.require("published_utc", text_field)
    table = dated_rows(table, "published_utc")
    texts = [" ".join(text[:MAX_TEXT_CHARS].split()) for text in table.texts(text_field)]
    if empty := texts.count(""):
        table.report.notes.append(f"rows with no {text_field}: left out ({empty})")
    return table, read_known_times(table, "published_utc", zone), texts, _tags(table, held)


def _tags(table: FileTable, held: Collection[str]) -> list[tuple[str, ...]]:
    """Each row's symbols. A tag that is no symbol of ours, such as TSX:ABX, is left out."""
    stated = stated_symbol(table)
    symbols, skipped = [], []
    for row, cell in enumerate(table.texts("symbol")):
        words = re.findall(r"(?i)\w[\w./]* \w\w equity\b|(?:: |[^\s,;|\[\]'\"])+", cell)
        tags = list(map(listed_symbol, words)) or ([stated] if stated else [])
        skipped += [(row, tag) for tag in tags if not is_symbol(tag)]
        symbols.append(tuple(sorted({_class_held(tag, held) for tag in tags if is_symbol(tag)})))
    if skipped:
        row, tag = skipped[0]
        table.report.notes.append(
            f"tags that are no symbol: left out ({len(skipped)}, from {tag[:30]!r} on line "
            f"{table.lines[row]})"
        )
    return symbols


def _class_held(symbol: str, held: Collection[str]) -> str:
    other = OTHER_CLASS.get(symbol, symbol)
    return other if symbol not in held and other in held else symbol
