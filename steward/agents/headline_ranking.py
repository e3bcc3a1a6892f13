"""Chooses which headlines of a window an agent reads, when there are more than its budget.

It is a pure function of the headlines, the universe and what is held, so one recorded window can
be cut for any account. Headlines are never merged or reworded: a wrong guess about a topic or a
kind changes a rank, and nothing while all of them fit.
"""

import heapq
import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from steward.agents.headline_kinds import HeadlineKind, headline_kind
from steward.core.instruments import Instrument
from steward.data.mentions import names_of
from steward.market.evidence import Headline

_KIND_WEIGHTS = {
    HeadlineKind.RESULTS: 4,
    HeadlineKind.EVENT: 3,
    HeadlineKind.OTHER: 1,
    HeadlineKind.RATING: 1,
    HeadlineKind.PRICE_MOVE: 0.5,
    HeadlineKind.COMMENTARY: 0.25,
}
_HELD_WEIGHT = 2
# A headline with more symbols than this is a round-up, and says little about each.
_ROUND_UP = 3
# Headlines with no symbol share one subject, which gets the room of so many symbols.
_GENERAL, _GENERAL_ROOM = "", 5
_PERIODS = 6
# The very newest are always kept, since no other outlet has had time to carry them.
_NEWEST_KEPT = 3

_WORD = re.compile(r"\d+(?:[.,]\d+)*|[^\W\d]{2,}")
_STEM_LETTERS = 6
_SHARED_WORDS, _SHARED_PART = 2, 1 / 3
_COMMON_WORDS = """
    about after ahead all amid an and are as at be been before big billion but buy by can company
    corp could do does for from get has have here how if in inc into investor is it its just market
    may million more nasdaq new next not now nyse of on one or out over report say share should
    still stock street than that the their these this to today top up us vs wall was week what when
    who why will with year you your
"""


@dataclass(frozen=True, slots=True)
class RankedHeadline:
    headline: Headline
    kind: HeadlineKind
    outlets: int
    """How many outlets ran a headline on its topic."""
    kept: bool
    topic_kept: bool
    """It or another headline on its topic is kept."""


def rank_headlines(
    headlines: Sequence[Headline],
    instruments: Mapping[str, Instrument],
    held: Collection[str],
    budget: int,
) -> list[RankedHeadline]:
    """Every headline, newest first, with the best `budget` of them marked as kept."""
    ordered = sorted(headlines, key=lambda h: (h.known_at, h.text, h.source), reverse=True)
    kinds = [headline_kind(headline.text) for headline in ordered]
    words = tuple(_topic_words(headline, instruments) for headline in ordered)
    topics = _same_topic(tuple(map(_subjects, ordered)), words)
    outlets = [_count_outlets([ordered[n] for n in topic]) for topic in topics]
    worth = [_worth(*each, held) for each in zip(ordered, kinds, outlets, strict=True)]
    kept = _choose(ordered, worth, topics, budget)
    return [
        RankedHeadline(headline, kinds[n], outlets[n], n in kept, not kept.isdisjoint(topics[n]))
        for n, headline in enumerate(ordered)
    ]


def _worth(headline: Headline, kind: HeadlineKind, outlets: int, held: Collection[str]) -> float:
    worth = _KIND_WEIGHTS[kind] * (1 + math.log(outlets))
    if any(symbol in held for symbol in headline.symbols):
        worth *= _HELD_WEIGHT
    return worth * _ROUND_UP / max(_ROUND_UP, len(headline.symbols))


def _choose(
    headlines: Sequence[Headline], worth: Sequence[float], topics: Sequence[set[int]], budget: int
) -> set[int]:
    """Takes the best in turn. Each lowers the rest of its topic, its symbols and its period."""
    if len(headlines) <= budget:
        return set(range(len(headlines)))
    newest = headlines[0].known_at
    span = (newest - headlines[-1].known_at).total_seconds() + 1
    periods = [int((newest - h.known_at).total_seconds() / span * _PERIODS) for h in headlines]
    kept: set[int] = set()
    on_topic, on_subject, in_period = Counter[int](), Counter[str](), Counter[int]()

    def keep(n: int) -> None:
        kept.add(n)
        on_topic.update(topics[n])
        on_subject.update(_subjects(headlines[n]))
        in_period[periods[n]] += 1

    def score(n: int) -> float:
        symbols = headlines[n].symbols
        subject = max(
            (on_subject[s] for s in symbols), default=on_subject[_GENERAL] / _GENERAL_ROOM
        )
        period = in_period[periods[n]] * _PERIODS / budget
        return worth[n] / ((1 + on_topic[n]) ** 2 * math.sqrt(1 + subject) * (1 + period))

    for n in range(min(_NEWEST_KEPT, budget)):
        keep(n)
    # Scores only fall, so one that is still the best when worked out again is the best.
    queue = sorted((-score(n), n) for n in range(len(kept), len(headlines)))
    while len(kept) < budget:
        queued, n = heapq.heappop(queue)
        if -queued == (current := score(n)):
            keep(n)
        else:
            heapq.heappush(queue, (-current, n))
    return kept


@lru_cache(maxsize=8)  # Each shadow ranks the same headlines again.
def _same_topic(
    subjects_of: tuple[tuple[str, ...], ...], words: tuple[frozenset[str], ...]
) -> list[set[int]]:
    """For each headline: itself, and those that share a symbol and enough other words with it."""
    topics = [{n} for n in range(len(words))]
    using: dict[tuple[str, str], set[int]] = defaultdict(set)
    for n, subjects in enumerate(subjects_of):
        earlier: list[int] = []
        for word in words[n]:
            users = [using[subject, word] for subject in subjects]
            earlier += set().union(*users)
            for each in users:
                each.add(n)
        for other, count in Counter(earlier).items():
            if count >= max(_SHARED_WORDS, _SHARED_PART * min(len(words[n]), len(words[other]))):
                topics[n].add(other)
                topics[other].add(n)
    return topics


def _topic_words(headline: Headline, instruments: Mapping[str, Instrument]) -> frozenset[str]:
    known = [instruments[symbol] for symbol in headline.symbols if symbol in instruments]
    names = [*headline.symbols, *(name for each in known for name in names_of(each))]
    return _stems(headline.text) - _stems(" ".join(names)) - _COMMON_STEMS


@lru_cache(maxsize=4096)  # Each review, and each shadow, reads the same headlines again.
def _stems(text: str) -> frozenset[str]:
    words = _WORD.findall(text.casefold())
    return frozenset(word.removesuffix("s")[:_STEM_LETTERS] for word in words)


_COMMON_STEMS = _stems(_COMMON_WORDS)


def _subjects(headline: Headline) -> tuple[str, ...]:
    return headline.symbols or (_GENERAL,)


def _count_outlets(headlines: Sequence[Headline]) -> int:
    """A headline that names no outlet counts as one of its own."""
    names = [outlet for h in headlines for outlet in h.outlets or (h.source,)]
    return len(set(filter(None, names))) + names.count("")
