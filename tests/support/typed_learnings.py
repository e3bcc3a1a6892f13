"""Typed learnings for tests: one from a few words, or all that the closed lists allow."""

from contextlib import suppress
from functools import cache
from itertools import combinations

from steward.agents.adjustments import ADJUSTMENTS, LearningAdjustment
from steward.agents.conditions import PHRASES, Condition
from steward.agents.typed_learning import TypedLearning


def condition(words):
    field, op, value = words.split(" ", 2)
    return Condition(field=field, op=op, value=value if op == "is" else float(value))


def typed(then, *when):
    """As in `typed("pass", "gain below 0")`."""
    then = LearningAdjustment(then)
    return TypedLearning.of(ADJUSTMENTS[then].agent, [condition(each) for each in when], then)


@cache
def every_typed_learning():
    found = []
    for then, rule in ADJUSTMENTS.items():
        for when in (*combinations(PHRASES[rule.agent], 1), *combinations(PHRASES[rule.agent], 2)):
            with suppress(ValueError):
                found.append(TypedLearning.of(rule.agent, when, then))
    return found
