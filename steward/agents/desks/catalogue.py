"""Every desk, and every role by name."""

from typing import Any

from steward.agents.desks.debate import DEBATE
from steward.agents.desks.desk import Desk
from steward.agents.desks.panel import PANEL
from steward.agents.desks.quartet import QUARTET
from steward.agents.desks.single import SINGLE
from steward.agents.desks.standard import STANDARD
from steward.agents.role import Role
from steward.agents.roles.earnings import EARNINGS
from steward.agents.roles.evening import EVENING
from steward.agents.roles.meta_reflector import META_REFLECTOR
from steward.agents.roles.position_reviewer import POSITION_REVIEWER
from steward.agents.roles.risk_manager import RISK_MANAGER

DESKS: dict[str, Desk] = {desk.name: desk for desk in (STANDARD, SINGLE, DEBATE, PANEL, QUARTET)}

_WITH_EVERY_DESK: tuple[Role[Any, Any], ...] = (
    EARNINGS,
    RISK_MANAGER,
    POSITION_REVIEWER,
    EVENING,
    META_REFLECTOR,
)

ROLES: dict[str, Role[Any, Any]] = {
    role.name: role
    for role in (*(role for desk in DESKS.values() for role in desk.roles), *_WITH_EVERY_DESK)
}
