"""The numbers that one report cites, and where each is to be found."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from pydantic import ValidationError

from steward.agents.brief_text import render
from steward.agents.desks.catalogue import ROLES
from steward.agents.masking.briefs import with_rebased_prices
from steward.agents.masking.mapping import Mask
from steward.agents.masking.text import clear_text
from steward.errors import InputError
from steward.journal.database import Journal
from steward.journal.records import MindKind
from steward.journal.tables import CallRow
from steward.studies.grounding.derived import Basis, Numbers, derive
from steward.studies.grounding.message import CitableNumbers, ParsedMessage
from steward.studies.grounding.numerals import Numeral, numerals

# Names, and conditions for the future, whose levels the agent chooses as it does a stop.
_NOT_CLAIMS = frozenset({"symbol", "sector", "invalidation", "would_change_my_mind"})
_WORD = re.compile(r"\w+(?:[.-]\w+)*")
_CONTEXT = 40


@dataclass(frozen=True, slots=True)
class NumberMention:
    """A cited number, and where in the report it stands."""

    number: str
    symbol: str
    field: str
    context: str


@dataclass(frozen=True, slots=True)
class Passage:
    """One text field of a report."""

    symbol: str
    field: str
    text: str
    chosen: Numbers
    """The typed numbers beside it."""
    choices: CitableNumbers
    """Those, and the typed numbers of any list beside it."""

    def cited(self, message: ParsedMessage) -> list[Numeral]:
        found = numerals(self.text, message.names)
        return [each for each in found if not (each.is_count or self.choices.includes(each))]

    def mention(self, numeral: Numeral) -> NumberMention:
        start, end = numeral.start - _CONTEXT, numeral.start + len(numeral.text) + _CONTEXT
        context = "…" * (start > 0) + self.text[max(0, start) : end] + "…" * (end < len(self.text))
        return NumberMention(numeral.text, self.symbol, self.field, " ".join(context.split()))


@dataclass(frozen=True, slots=True)
class ShownInputs:
    """All that an agent was shown in one call."""

    message: ParsedMessage
    prompt: CitableNumbers

    def bases(self, passage: Passage, cited: list[Numeral]) -> list[Basis | None]:
        message = self.message
        strict = [message.figures.includes(numeral) for numeral in cited]
        if all(strict):
            return [Basis.INPUT] * len(cited)
        about = {passage.symbol, *message.names.intersection(_WORD.findall(passage.text))} - {""}
        derived = derive(message, sorted(about), passage.chosen) | {Basis.PROMPT: self.prompt}
        return [
            Basis.INPUT
            if found
            else next((b for b, f in derived.items() if f.includes(numeral)), None)
            for numeral, found in zip(cited, strict, strict=True)
        ]


def passages(report: Mapping[str, Any], symbol: str = "") -> Iterator[Passage]:
    """The report's text fields that hold a digit."""
    symbol = report.get("symbol") or symbol
    lists = (value for value in report.values() if isinstance(value, list))
    items = [item for value in lists for item in value if isinstance(item, dict)]
    choices = CitableNumbers()
    for typed in (report, *items):
        for value in _typed(typed).values():
            choices.add(value)
    for name, value in report.items():
        if isinstance(value, str) and name not in _NOT_CLAIMS and re.search(r"\d", value):
            yield Passage(symbol, name, value, _typed(report), choices)
    for item in items:
        yield from passages(item, symbol)


def passages_of(journal: Journal, call: CallRow) -> list[Passage]:
    report, mask = call.report or {}, _mask_of(journal, call)
    return list(passages(with_rebased_prices(report, mask) if mask else report))


def _mask_of(journal: Journal, call: CallRow) -> Mask | None:
    return journal.recorded_input(call.day, call.step, Mask) if call.exchange else None


def given_to(journal: Journal, call: CallRow) -> ShownInputs:
    """What a call was shown: a model's message as sent, or a rule's brief rendered."""
    if call.message_hash and call.prompt_hash:
        message, prompt = (journal.load(h, str) for h in (call.message_hash, call.prompt_hash))
        if mask := _mask_of(journal, call):
            message = clear_text(message, mask).replace("$", "")
        return ShownInputs(ParsedMessage(message), _stated_in(prompt))
    try:
        brief = journal.load(call.brief_hash, ROLES[call.role].brief_type)
    except (KeyError, ValidationError):
        raise InputError(
            f"This version cannot read what {call.role} was given on {call.day}. Use the version "
            "that wrote the record, or choose other dates."
        ) from None
    return ShownInputs(ParsedMessage(render(brief)), CitableNumbers())


def ungrounded_in(journal: Journal, call: CallRow) -> tuple[NumberMention, ...]:
    """Finds a model's unsupported numbers, for the log. A rule's are computed, so it has none."""
    if call.mind is MindKind.RULE or not (said := passages_of(journal, call)):
        return ()
    given, found = given_to(journal, call), []
    for passage in said:
        cited = passage.cited(given.message)
        bases = given.bases(passage, cited)
        found += [passage.mention(n) for n, basis in zip(cited, bases, strict=True) if not basis]
    return tuple(found)


@lru_cache(64)
def _stated_in(prompt: str) -> CitableNumbers:
    """Only its percentages: its other numbers are word limits and examples of scores."""
    return CitableNumbers(percent=[each.value for each in numerals(prompt) if each.percent])


def _typed(item: Mapping[str, Any]) -> dict[str, float]:
    return {name: value for name, value in item.items() if type(value) in (int, float)}
