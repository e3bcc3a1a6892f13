"""The report that per-symbol analysts share, and the checklists that their rules are made of."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Self

from pydantic import Field

from steward.agents.role import Report, unrequested
from steward.agents.votes import side_of
from steward.journal.records import Opinion, Stance


class View(Report):
    symbol: str
    reason: str
    stance: Stance
    score: float = Field(ge=0, le=10)
    confidence: float = Field(ge=0, le=1)

    @classmethod
    def of(cls, symbol: str, signal: float, confidence: float, reason: str) -> Self:
        score = round(5 + 5 * signal, 2)
        return cls(
            symbol=symbol, reason=reason, stance=side_of(signal), score=score, confidence=confidence
        )

    @property
    def signal(self) -> float:
        return round((self.score - 5) / 5, 4)

    def summarize(self) -> str:
        return f"{self.symbol} {self.stance}, {self.score:.1f} of 10. {self.reason}"

    def opinions(self) -> list[Opinion]:
        return [Opinion(self.symbol, self.signal, self.stance.value, self.reason)]


@dataclass(frozen=True, slots=True)
class AboutOne:
    """How every brief about one symbol begins."""

    day: date
    symbol: str
    name: str


def off_subject(brief: AboutOne, item: object) -> str | None:
    if isinstance(item, View) and {item.stance, side_of(item.signal)} == _OPPOSITES:
        return f"its stance is {item.stance} but its score is {item.score:g}"
    return unrequested(item, [brief.symbol])


_OPPOSITES = {Stance.BULLISH, Stance.BEARISH}


@dataclass(frozen=True, slots=True)
class ChecklistItem:
    """One line of a rule's checklist."""

    lean: float | None
    """From -1 to 1. None where there is no figure to check."""
    fact: str
    reversal: str = ""
    """What would end its lean."""


def check(
    name: str, value: float | None, good: float, bad: float, form: str = ".1%"
) -> ChecklistItem:
    """1 at or beyond `good`, -1 at or beyond `bad`, 0 between. Either may be the higher."""
    if value is None:
        return ChecklistItem(None, f"{name} is not available.")
    way = 1 if good > bad else -1
    lean = (way * value >= way * good) - (way * value <= way * bad)
    low, high = sorted((good, bad))
    if lean == 0:
        reversal = f"{name} leaves the range from {low:{form}} to {high:{form}}."
    elif lean == way:
        reversal = f"{name} falls below {high:{form}}."
    else:
        reversal = f"{name} rises above {low:{form}}."
    return ChecklistItem(lean, f"{name} is {value:{form}}.", reversal)


def balance(checks: Sequence[ChecklistItem]) -> float:
    """The mean lean. A missing figure counts as zero, so thin data gives a mild view."""
    return sum(each.lean or 0 for each in checks) / len(checks)


def any_figure(checks: Sequence[ChecklistItem]) -> bool:
    return any(each.lean is not None for each in checks)


def view_from(symbol: str, checks: Sequence[ChecklistItem]) -> View:
    """Confidence is half the share of checks with a figure, and half the strength of the view."""
    known, signal = [each for each in checks if each.lean is not None], balance(checks)
    confidence = round((len(known) / len(checks) + abs(signal)) / 2, 2)
    return View.of(symbol, signal, confidence, " ".join(each.fact for each in known))
