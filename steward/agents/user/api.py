"""What a user's function is given. These are `steward.Inputs` and `steward.Role`."""

import re
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from datetime import date
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from pydantic import BaseModel

from steward.agents.role import Tier

if TYPE_CHECKING:
    from pandas import DataFrame, Series

M = TypeVar("M", bound=BaseModel)

ROLE_NAME = re.compile(r"[a-z][a-z0-9_]{0,39}")


@dataclass(frozen=True)
class UserRole(Generic[M]):
    """A job for a model: its prompt, and the pydantic model that its report must fit."""

    name: str
    prompt: str
    report: type[M]
    _: KW_ONLY
    rule: Callable[[Any], M] | None = None
    """Makes the report from the brief when the mind is "rule", so that the desk needs no key."""
    tier: str = "middle"
    """Which of the models under [models] is asked: "small", "middle" or "large"."""

    def __post_init__(self) -> None:
        if not ROLE_NAME.fullmatch(self.name):
            raise ValueError(f"{self.name!r} cannot name a role: use a to z, digits and _")
        if not (isinstance(self.prompt, str) and self.prompt.strip()):
            raise ValueError(f"the prompt of {self.name} must be text")
        if not (isinstance(self.report, type) and issubclass(self.report, BaseModel)):
            raise ValueError(f"the report of {self.name} must be a subclass of pydantic.BaseModel")
        if self.tier not in tuple(Tier):
            raise ValueError(f"the tier of {self.name} must be one of {', '.join(Tier)}")


@dataclass(frozen=True, repr=False, eq=False)
class Inputs:
    """What was knowable when the morning's plan began. It is a copy, made for this one call.

    The five price frames have a row for each of up to 260 sessions, ending with the last close,
    and a column for each symbol that can be bought or is held. They are adjusted for the splits
    and dividends up to today.
    """

    day: date
    open: "DataFrame"
    high: "DataFrame"
    low: "DataFrame"
    close: "DataFrame"
    volume: "DataFrame"
    benchmark: "Series[float]"
    """Its closes."""
    prices: Mapping[str, float]
    """Now, for the symbols with a fresh quote."""
    holdings: Mapping[str, float]
    """Each holding's share of equity."""
    symbols: "DataFrame"
    """`name`, `sector`, `is_fund` and `leverage`, by symbol."""
    headlines: "DataFrame"
    """`time`, `symbols` and `text`, since the previous morning, newest first."""
    macro: Mapping[str, float]
    """The latest value of each series that is not stale, such as VIXCLS."""
    _ask: Callable[[UserRole[Any], object], Any] = field(kw_only=True)

    def ask(self, role: UserRole[M], brief: object) -> M:
        """The role's report on `brief`: text, a DataFrame, or a dict or list of such things.

        Raises RuntimeError if the call fails.
        """
        report: M = self._ask(role, brief)
        return report
