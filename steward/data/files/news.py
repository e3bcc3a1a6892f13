"""Headlines and social posts from files, served as of a moment."""

import math
import re
from bisect import bisect_right
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import date, datetime
from operator import attrgetter
from pathlib import Path

from steward.data.files.dates import dated_rows, read_dates
from steward.data.files.headings import SYMBOL_HEADINGS
from steward.data.files.numbers import read_numbers
from steward.data.files.table import Fields, FileTable, read_table
from steward.market.evidence import Headline, Post
from steward.market.symbols import OTHER_CLASS, is_symbol, normal_symbol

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

    def __init__(self, paths: Sequence[Path], held: Collection[str]) -> None:
        rows: list[Headline] = []
        for path in paths:
            table, moments, texts, symbols = _read(path, _NEWS_FIELDS, "headline", held)
            sources = [source[:100] for source in table.texts("source")]
            urls = [url[:MAX_TEXT_CHARS] for url in table.texts("url")]
            rows += map(Headline, moments, texts, sources, symbols, urls)
        stories: dict[tuple[datetime, str], Headline] = {}
        told: set[tuple[date, str, tuple[str, ...]]] = set()
        for row in sorted((row for row in rows if row.text), key=_known_at):
            # Only rows of one moment merge: a symbol tagged later was not knowable before.
            text = row.text.casefold()
            if (retelling := (row.known_at.date(), text, row.symbols)) not in told:
                told.add(retelling)
                story = stories.get((row.known_at, text), row)
                tags = tuple(sorted({*story.symbols, *row.symbols}))
                stories[row.known_at, text] = replace(story, symbols=tags)
        self.items = list(stories.values())

    def headlines(self, since: datetime, until: datetime) -> list[Headline]:
        return self.items[_between(self.items, since, until)]


class SocialFiles:
    name = "social files"

    def __init__(self, paths: Sequence[Path], held: Collection[str]) -> None:
        posts: dict[Post, set[str]] = {}
        for path in paths:
            table, moments, texts, symbols = _read(path, _POST_FIELDS, "text", held)
            ages = read_numbers(table, "age", counts=True).get("age", [math.nan] * len(table))
            for row, (moment, text, age) in enumerate(zip(moments, texts, ages, strict=True)):
                if age < 0 or age > 100_000:
                    raise table.fault(row, "age", "is not an age", "Write days, or leave it empty.")
                post = Post(moment, text, (), None if math.isnan(age) else int(age))
                posts.setdefault(post, set()).update(symbols[row])
        tagged = (replace(post, symbols=tuple(sorted(tags))) for post, tags in posts.items())
        self.items = sorted((post for post in tagged if post.text), key=_known_at)

    def posts(self, since: datetime, until: datetime) -> list[Post]:
        return self.items[_between(self.items, since, until)]


def _between(items: Sequence[Headline | Post], since: datetime, until: datetime) -> slice:
    return slice(*(bisect_right(items, moment, key=_known_at) for moment in (since, until)))


def _read(
    path: Path, fields: Fields, text_field: str, held: Collection[str]
) -> tuple[FileTable, list[datetime], list[str], list[tuple[str, ...]]]:
    table = read_table(path, fields)
    table.require("published_utc", text_field)
    table = dated_rows(table, "published_utc")
    texts = [" ".join(text[:MAX_TEXT_CHARS].split()) for text in table.texts(text_field)]
    symbols = []
    for row, cell in enumerate(table.texts("symbol")):
        tags = [normal_symbol(word) for word in re.findall(r"[^\s,;|\[\]'\"]+", cell)]
        if not all(map(is_symbol, tags)):
            fix = "Write symbols such as AAPL, with spaces between several."
            raise table.fault(row, "symbol", "is not a symbol", fix)
        symbols.append(tuple(sorted({_class_held(tag, held) for tag in tags})))
    return table, read_dates(table, "published_utc").moments(), texts, symbols


def _class_held(symbol: str, held: Collection[str]) -> str:
    other = OTHER_CLASS.get(symbol, symbol)
    return other if symbol not in held and other in held else symbol
