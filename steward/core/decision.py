"""What one step decided, and the facts that the core decided it on."""

from dataclasses import dataclass, field
from typing import ClassVar

from steward.core.book import Book
from steward.core.guards import GuardInputs
from steward.core.intents import PositionReview, RiskReview, Target
from steward.core.plan import BarStats, Plan


@dataclass(frozen=True, slots=True)
class RiskInputs:
    """Everything that the core reads. It is recorded, so replay decides on the very same facts."""

    journal_key: ClassVar[str] = "Situation"

    book: Book
    history: dict[str, BarStats]
    trimmed_today: tuple[str, ...] = ()
    circumstances: GuardInputs = field(default_factory=GuardInputs)


@dataclass(frozen=True, slots=True)
class WeightsByStage:
    """The weights that would result, by symbol, at each stage of a decision."""

    before: dict[str, float]
    intended: dict[str, float]
    sized: dict[str, float]
    screened: dict[str, float]
    final: dict[str, float]


@dataclass(frozen=True, slots=True)
class Decision:
    plan: Plan
    books: WeightsByStage
    targets: tuple[Target, ...] = ()
    reviews: tuple[PositionReview, ...] = ()
    ruling: RiskReview | None = None
    failed: bool = False
    """The deciding role gave no answer. That is not a choice to hold."""
