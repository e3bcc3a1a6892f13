"""What a desk is."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from steward.agents.case import Case
from steward.agents.council import Council
from steward.agents.desks.settings import DeskSettings
from steward.agents.role import Role
from steward.core.intents import Target


@dataclass(frozen=True, slots=True)
class Desk:
    name: str
    roles: tuple[Role[Any, Any], ...]
    propose: Callable[[Case, Council, DeskSettings], list[Target] | None]
    """The morning's targets, most wanted first. None where the deciding role failed."""
