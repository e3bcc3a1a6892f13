"""What a role is: one typed brief in, one typed report out."""

from abc import abstractmethod
from collections.abc import Callable, Collection
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Generic, NoReturn, Self, TypeVar

from pydantic import BaseModel, ConfigDict

from steward.journal.records import Opinion


class Tier(StrEnum):
    """How large a model a role gets by default."""

    SMALL = "small"
    MIDDLE = "middle"
    LARGE = "large"


class Item(BaseModel):
    """A report, or one entry of a list in it."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    def replace(self, **changes: object) -> Self:
        """A copy with those fields changed. They are not validated."""
        return self.model_copy(update=changes)


class Report(Item):
    @abstractmethod
    def summarize(self) -> str:
        """A line or two for the daily log."""

    def opinions(self) -> list[Opinion]:
        return []


B = TypeVar("B")
R = TypeVar("R", bound=Report)


def no_rule(brief: object) -> NoReturn:
    raise NotImplementedError("Only a model, or `AgentRunner.ask_user_source`, fills this role.")


def _never(*_: Any) -> None:
    return None


@dataclass(frozen=True)
class Role(Generic[B, R]):
    name: str
    """Also the name of its prompt."""
    brief_type: type[B]
    report_type: type[R]
    rule: Callable[[B], R]
    """The small deterministic policy that fills the role without a model."""
    tier: Tier
    skip_reason: Callable[[B], str | None] = _never
    """Why there is nothing to ask about. The role then abstains, and no mind is consulted."""
    validate: Callable[[B, Any], str | None] = _never
    """What is wrong with a well-formed report, or with one item of it, given the brief."""
    decides: bool = False
    """Its share of the day's spending is reserved, so that analysts cannot starve it."""
    asked_about: Callable[[B], Collection[str]] = lambda brief: ()
    """The symbols that must each have an entry in the report. One left out is logged."""
    prompt: str | None = None
    """Only a user's role has one here. The others' are files of the package."""


def unrequested(item: object, symbols: Collection[str]) -> str | None:
    """The usual validation: rejects an item about a symbol that the brief did not hold."""
    symbol = getattr(item, "symbol", None)
    return None if symbol is None or symbol in symbols else "it was not asked about that symbol"
