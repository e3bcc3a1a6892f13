"""The settings of a whole trading day: what decisions depend on, the broker and the sources."""

from pydantic import field_validator

from steward.agents.desks.catalogue import ANALYSTS, DESKS, ROLES
from steward.agents.desks.settings import DeskSettings
from steward.agents.user.api import ROLE_NAME
from steward.agents.user.names import FORMS, UserSource, has_a_users_form, only_recorded
from steward.agents.user.reports import USER_DESK
from steward.broker.conditions import SimulationSettings
from steward.data.settings import AlpacaSettings, SourceSettings
from steward.day.settings import DaySettings


class TraderSettings(DaySettings):
    simulation: SimulationSettings = SimulationSettings()
    sources: SourceSettings = SourceSettings()
    alpaca: AlpacaSettings = AlpacaSettings()

    # Not on DaySettings, which a record holds: that must open whatever has become of its desk.
    @field_validator("desk")
    @classmethod
    def _known_desk(cls, name: str) -> str:
        if name not in DESKS and not isinstance(name, UserSource):
            if has_a_users_form(name):
                raise ValueError(f"this {only_recorded(name)}")
            raise ValueError(
                f"there is no desk {name!r}; choose from {', '.join(DESKS)}, or give {FORMS}"
            )
        return name

    @field_validator("desks")
    @classmethod
    def _known_analysts(cls, desks: DeskSettings) -> DeskSettings:
        for name, source in desks.signals.items():
            if name in (*ROLES, USER_DESK.name) or not ROLE_NAME.fullmatch(name):
                raise ValueError(
                    f"{name!r} cannot name a signal: use a to z, digits and _, and no role's name"
                )
            if not isinstance(source, UserSource):
                if has_a_users_form(source):
                    raise ValueError(f"the signal {name} {only_recorded(source)}")
                raise ValueError(f"the signal {name} must be {FORMS}")
        known = sorted({*ANALYSTS, *desks.signals})
        if unknown := [name for name in desks.leave_out if name not in known]:
            raise ValueError(f"leave_out names {unknown[0]!r}; choose from {', '.join(known)}")
        return desks
