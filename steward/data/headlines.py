"""Cleans headlines, merges those with the same wording and tags them with symbols."""

import html
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import lru_cache

from steward.core.instruments import Instrument
from steward.data.mentions import Mentions, mentions_of
from steward.market.evidence import Headline

MAX_HEADLINE_CHARS = 300

_MAX_URL_CHARS = 1000
# Markup can be many times the length of the text in it. Past this, the rest is not looked at.
_MARKUP_ALLOWANCE = 20
_TAG = re.compile(r"<[/!?]?[A-Za-z-][^<>]*>")
_WORD = re.compile(r"[+-]?\d+(?:\.\d+)?|\w+")
_BYLINE = re.compile(r" [-|\u2013\u2014] ([^-|\u2013\u2014]{2,40})$")
# Two feeds of one host are one outlet.
_FEED_NUMBER = re.compile(r" #\d+$")
_PUBLISHERS = re.compile(
    r"(the )?(reuters|bloomberg|cnbc|marketwatch|bbc( news)?|npr|wsj|wall street journal|ap( news)?"
    r"|new york times|financial times|yahoo finance|barron's|forbes|cnn|[\w.]+\.com)",
    re.IGNORECASE,
)


def distinct_headlines(
    headlines: Iterable[Headline], instruments: Mapping[str, Instrument]
) -> list[Headline]:
    """Each wording once, as first known, with its outlets and symbols; newest first.

    Headlines about no symbol are kept. The order of the input makes no difference.
    """
    mentions = mentions_of(instruments)
    merged: dict[str, Headline] = {}
    for headline in sorted(headlines, key=lambda h: (h.known_at, h.text, h.source, h.url)):
        wording, cleaned = _cleaned(headline, mentions)
        if first := merged.get(wording):
            symbols = mentions.symbols(cleaned.text, (*first.symbols, *headline.symbols))
            outlets = tuple(dict.fromkeys((*first.outlets, *cleaned.outlets)))
            merged[wording] = replace(first, symbols=symbols, outlets=outlets)
        elif wording:
            merged[wording] = cleaned
    return list(reversed(merged.values()))


@lru_cache(maxsize=4096)  # The reviews read the morning's headlines again.
def _cleaned(headline: Headline, mentions: Mentions) -> tuple[str, Headline]:
    """Its bare wording, and the headline with plain text, its symbols and its outlet."""
    text, publisher = _split_byline(clean(headline.text, MAX_HEADLINE_CHARS))
    outlet = _FEED_NUMBER.sub("", publisher or headline.source).casefold()
    symbols = mentions.symbols(text, headline.symbols)
    wording = " ".join(_WORD.findall(text.casefold()))
    return wording, replace(headline, text=text, symbols=symbols, outlets=(outlet,))


def clean(text: str, max_chars: int) -> str:
    """One line of plain text, with no markup and no invisible or control character."""
    text = text[: max_chars * _MARKUP_ALLOWANCE]
    if "&" in text or "<" in text:
        # Feeds often escape twice.
        text = _TAG.sub(" ", _unescaped(_unescaped(text)))
    text = printable(text)
    return text if len(text) <= max_chars else text[: max_chars - 1].rstrip() + "\u2026"


def web_link(link: str) -> str:
    """The link if it is a web address of sane length, and otherwise nothing."""
    fit = link.startswith(("https://", "http://")) and link.isprintable()
    return link if fit and len(link) <= _MAX_URL_CHARS else ""


def printable(text: str) -> str:
    """On one line, with single spaces and without control or invisible characters."""
    text = " ".join(text.split())
    return text if text.isprintable() else " ".join("".join(filter(str.isprintable, text)).split())


def _unescaped(text: str) -> str:
    try:
        return html.unescape(text)
    except ValueError:  # A numeric reference with thousands of digits.
        return text


def _split_byline(text: str) -> tuple[str, str]:
    """The headline and its publisher, where an aggregator has appended one, like " - Reuters"."""
    publisher = ""
    while (byline := _BYLINE.search(text)) and _PUBLISHERS.fullmatch(byline[1]):
        text, publisher = text[: byline.start()], byline[1]
    return text, publisher
