"""A learning that code can read: one or two conditions, and one adjustment.

Its sentence is also its stored form. Each typed learning has exactly one, and `from_text` reads it
back, so prompts, the prompt repository and the journal hold it as they hold any other learning.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

from steward.agents.adjustments import ADJUSTMENTS, AdjustmentRule, LearningAdjustment
from steward.agents.conditions import (
    FIELDS,
    PHRASES,
    Condition,
    FieldValues,
    Operator,
    field_values,
)
from steward.agents.prompts import Editable
from steward.agents.role import R

_WARNINGS = ("risk_off", "strong_sell")


@dataclass(frozen=True, slots=True)
class TypedLearning:
    """Make one with `of` or `from_text`, which admit only what the closed lists hold."""

    agent: Editable
    when: tuple[Condition, ...]
    then: LearningAdjustment

    @classmethod
    def of(cls, agent: Editable, when: Sequence[Condition], then: LearningAdjustment) -> Self:
        """Raises ValueError with what is not allowed, and what is."""
        if ADJUSTMENTS[then].agent is not agent:
            own = ", ".join(name for name, rule in ADJUSTMENTS.items() if rule.agent is agent)
            raise ValueError(f"{then} is not an adjustment of {agent}, which has {own}")
        if not 1 <= len(when) <= 2:
            raise ValueError(f"it has {len(when)} conditions, not one or two")
        for condition in when:
            if condition not in PHRASES[agent]:
                raise ValueError(_not_listed(agent, condition))
        learning = cls(agent, tuple(each for each in PHRASES[agent] if each in when), then)
        if fault := learning._fault():
            raise ValueError(fault)
        return learning

    @classmethod
    def from_text(cls, agent: str, text: str) -> "TypedLearning | None":
        """None for free text: anything but the very sentence that code writes."""
        return _parse(agent, text) if text.startswith("When ") else None

    @property
    def rule(self) -> AdjustmentRule:
        return ADJUSTMENTS[self.then]

    @property
    def condition_text(self) -> str:
        return " and ".join(PHRASES[self.agent][each] for each in self.when)

    @property
    def text(self) -> str:
        return f"When {self.condition_text}, {self.rule.words}."

    def holds(self, values: FieldValues) -> bool:
        return all(condition.holds(values) for condition in self.when)

    def met(self, brief: Any) -> dict[str, bool]:
        """For each symbol of the agent's brief, or for `MARKET`, whether the condition holds."""
        return {s: self.holds(values) for s, values in field_values(self.agent, brief).items()}

    def levels(self, report: Any, brief: Any) -> dict[str, float]:
        """For the same symbols, what the adjustment moves, signed so that following it raises it.

        That is a rating in steps, a score, an exposure or a weight.
        """
        found, sign = self.rule.levels(report, brief), -1 if self.rule.cautious else 1
        return {s: sign * found.get(s, 0.0) for s in field_values(self.agent, brief)}

    def repeats(self, other: "TypedLearning") -> bool:
        """It pushes the same agent the same way, and one's condition includes the other's."""
        if (self.agent, self.rule.cautious) != (other.agent, other.rule.cautious):
            return False
        found = {(self.holds(each), other.holds(each)) for each in _cases(self.when + other.when)}
        return not {(True, False), (False, True)} <= found

    def contradicts(self, other: "TypedLearning") -> bool:
        """It pushes the same agent the other way, on values of a field that both name."""
        if self.agent is not other.agent or self.rule.cautious == other.rule.cautious:
            return False
        shared = {each.field for each in self.when} & {each.field for each in other.when}
        both = (self.holds(each) and other.holds(each) for each in _cases(self.when + other.when))
        return bool(shared) and any(both)

    def leaves_no_case_with(self, others: Iterable["TypedLearning"]) -> bool:
        """With those that push its agent the same way, it would apply to every symbol."""
        alike = (
            o for o in others if (o.agent, o.rule.cautious) == (self.agent, self.rule.cautious)
        )
        return _one_always_holds([self.when, *(other.when for other in alike)])

    def _fault(self) -> str | None:
        first, last = self.when[0], self.when[-1]
        if self.rule.needs and self.rule.needs not in self.when:
            return f"{self.then} needs the condition {self.rule.needs}"
        if not any(self.holds(values) for values in _cases(self.when)):
            return f"{first} and {last} cannot both hold"
        if first != last and (first.field, first.op) == (last.field, last.op):
            return f"one of {first} and {last} adds nothing to the other"
        if not self.rule.cautious and any(each.value in _WARNINGS for each in self.when):
            return f"{self.then} cannot be asked for on {' or '.join(_WARNINGS)}"
        return None


def typed_learnings(agent: str, texts: Iterable[str]) -> tuple[TypedLearning, ...]:
    """Those of an agent's learnings that are typed."""
    return tuple(filter(None, (TypedLearning.from_text(agent, text) for text in texts)))


def apply_literally(learnings: Iterable[TypedLearning], report: R, brief: Any) -> R:
    """The report as the learnings change it. Cautious ones come last, so they win a conflict."""
    for learning in sorted(learnings, key=lambda each: each.rule.cautious):
        if met := {symbol for symbol, holds in learning.met(brief).items() if holds}:
            report = learning.rule.apply(report, brief, met)
    return report


def _one_always_holds(whens: Sequence[Sequence[Condition]]) -> bool:
    if not whens or not all(whens):
        return bool(whens)
    name = whens[0][0].field
    for values in _cases(each for when in whens for each in when if each.field == name):
        still = (w for w in whens if all(each.holds(values) for each in w if each.field == name))
        if not _one_always_holds([[each for each in w if each.field != name] for w in still]):
            return False
    return True


def _cases(conditions: Iterable[Condition]) -> Iterator[FieldValues]:
    """Values for the named fields: at least one set for each way that the conditions can fall."""
    if not (conditions := list(conditions)):
        yield {}
        return
    name = conditions[0].field
    own = [each.value for each in conditions if each.field == name]
    tried: Iterable[float | str | None]
    if conditions[0].op is Operator.IS:
        field = next(f for fields in FIELDS.values() for f in fields if f.name == name)
        choices = *field.among, *([None] if field.usually_absent else [])
        tried = {*own, *[choice for choice in choices if choice not in own][:1]}
    else:
        tried = {float(value) + step for value in own for step in (-1e-6, 1e-6)}
    for rest in _cases(each for each in conditions if each.field != name):
        yield from ({name: value, **rest} for value in tried)


def _not_listed(agent: Editable, condition: Condition) -> str:
    fields = {field.name: field for field in FIELDS[agent]}
    if (field := fields.get(condition.field)) is None:
        return f"{agent} has no field {condition.field[:40]!a}, only {', '.join(fields)}"
    allowed = ", ".join(f"{each.op} {each.value_text}" for each in field.conditions)
    return f"{field.name} cannot be {condition.op} {condition.value_text[:40]!a}, only {allowed}"


@lru_cache(maxsize=1024)
def _parse(agent: str, text: str) -> TypedLearning | None:
    for then, rule in ADJUSTMENTS.items():
        if rule.agent == agent and text.endswith(ending := f", {rule.words}."):
            named: Mapping[str, Condition] = {w: each for each, w in PHRASES[rule.agent].items()}
            phrases = text.removeprefix("When ").removesuffix(ending).split(" and ")
            try:
                learning = TypedLearning.of(rule.agent, [named[each] for each in phrases], then)
            except (KeyError, ValueError):
                return None
            return learning if learning.text == text else None
    return None
