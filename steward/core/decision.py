"""What one step decided, and the facts that the core decided it on."""

from dataclasses import dataclass, field

from steward.core.book import Book
from steward.core.guards import Circumstances
from steward.core.intents import Review, Ruling, Target
from steward.core.plan import History, Plan


@dataclass(frozen=True, slots=True)
class Situation:
    """Everything that the core reads. It is recorded, so replay decides on the very same facts."""

    book: Book
    history: dict[str, History]
    trimmed_today: tuple[str, ...] = ()
    circumstances: Circumstances = field(default_factory=Circumstances)


@dataclass(frozen=True, slots=True)
class Books:
    """The weights that would result, by symbol, at each stage of a decision."""

    before: dict[str, float]
    intended: dict[str, float]
    sized: dict[str, float]
    screened: dict[str, float]
    final: dict[str, float]


@dataclass(frozen=True, slots=True)
class Decision:
    plan: Plan
    books: Books
    targets: tuple[Target, ...] = ()
    reviews: tuple[Review, ...] = ()
    ruling: Ruling | None = None
    failed: bool = False
    """The deciding role gave no answer. That is not a choice to hold."""
