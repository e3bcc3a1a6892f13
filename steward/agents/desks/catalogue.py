"""Every desk, and every role by name."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from steward.agents.desks.debate import DEBATE
from steward.agents.desks.desk import Desk
from steward.agents.desks.panel import PANEL
from steward.agents.desks.quartet import QUARTET
from steward.agents.desks.settings import DeskSettings
from steward.agents.desks.single import SINGLE
from steward.agents.desks.standard import STANDARD
from steward.agents.desks.user import user_desk
from steward.agents.role import Role, Tier
from steward.agents.roles.earnings import EARNINGS
from steward.agents.roles.evening import EVENING
from steward.agents.roles.meta_reflector import META_REFLECTOR
from steward.agents.roles.position_reviewer import POSITION_REVIEWER
from steward.agents.roles.risk_manager import RISK_MANAGER
from steward.agents.user.names import FORMS, GivenSource, UserSource, user_source
from steward.agents.user.reports import USER_DESK
from steward.errors import InputError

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

ANALYSTS = frozenset(
    name for desk in DESKS.values() for name in desk.analysts if not ROLES[name].decides
)


def role_named(name: str) -> Role[Any, Any]:
    """For finding its model in the settings. A user's role is taken to be of the default tier."""
    return ROLES.get(name) or replace(USER_DESK, name=name, tier=Tier.MIDDLE)


def desk_of(name: str, settings: DeskSettings | None = None) -> Desk:
    """A name that is none of Steward's is a user's. With `settings`, signals count as analysts."""
    if name == STANDARD.name and settings and settings.signals:
        return replace(STANDARD, analysts=(*STANDARD.analysts, *settings.signals))
    return DESKS.get(name) or user_desk(name)


def given_desk(given: GivenSource) -> str:
    """The desk that a user has just named, ready to run. Never pass it a name from a record."""
    if isinstance(given, str) and given in DESKS:
        return given
    if (source := user_source(given, Path())) is None:
        raise InputError(
            f"There is no desk {str(given)[:60]!r}. Use {', '.join(DESKS)}, or give {FORMS}."
        )
    return source


def user_sources(desk: str, settings: DeskSettings) -> dict[str, str]:
    """The user's desk or signals that a morning runs, by the role that they are recorded under."""
    if desk not in DESKS:
        return {USER_DESK.name: desk}
    signals = settings.signals if desk == STANDARD.name else {}
    return {name: source for name, source in signals.items() if name not in settings.leave_out}


def runnable_sources(desk: str, settings: DeskSettings) -> list[UserSource]:
    return [s for s in user_sources(desk, settings).values() if isinstance(s, UserSource)]
