"""Takes from a step's inputs what cannot be masked: news, filings and macro levels.

It happens before any role is asked, so analysts with nothing left to read abstain, and rules and
the clear arm of a replay get the same evidence as a masked model.
"""

import re
from dataclasses import replace
from typing import TypeVar

from steward.agents.inputs import DeskInputs
from steward.agents.roles.position_reviewer import ReviewBrief
from steward.core.intents import Trigger

T = TypeVar("T", DeskInputs, ReviewBrief)

_FROM_WITHHELD = Trigger.BAD_NEWS, Trigger.BAD_EARNINGS, Trigger.RISK_OFF
_LISTED_SYMBOL = re.compile(r"(^|, )(?=[^$])")


def maskable_morning(inputs: DeskInputs) -> DeskInputs:
    evidence = replace(inputs.evidence, headlines=(), posts=(), macro=(), earnings=(), companies={})
    # Code lists a day's targets as "AAA 0.05, BBB 0.1". As cashtags they get their aliases.
    decisions = tuple(
        replace(each, text=_LISTED_SYMBOL.sub(r"\1$", each.text))
        if each.label == "targets"
        else each
        for each in inputs.memory.decisions
    )
    memory = replace(inputs.memory, news=(), regimes=(), decisions=decisions)
    return replace(inputs, evidence=evidence, memory=memory, narrative="")


def maskable_review(brief: ReviewBrief) -> ReviewBrief:
    holdings = tuple(
        replace(
            each,
            confirmed_triggers=tuple(t for t in each.confirmed_triggers if t not in _FROM_WITHHELD),
        )
        for each in brief.holdings
    )
    return replace(brief, holdings=holdings, headlines=(), headlines_cut=None)


def without_recorded_words(inputs: T) -> T:
    """For a step that was recorded under another mask or none: its memory may tell of anything."""
    if isinstance(inputs, ReviewBrief):
        held = tuple(replace(each, thesis="", invalidation="") for each in inputs.holdings)
        return replace(inputs, holdings=held)
    memory = replace(
        inputs.memory,
        holdings=tuple(replace(h, thesis="", invalidation="") for h in inputs.memory.holdings),
        reviews=tuple(replace(each, text="") for each in inputs.memory.reviews),
        verdicts=(),
    )
    return replace(inputs, memory=memory)
