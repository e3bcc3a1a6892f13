"""Composes the settings that each folder defines, and reads them from steward.toml."""

import tomllib
from collections.abc import Mapping
from enum import StrEnum
from pathlib import Path
from typing import Any

from pydantic import Field

from steward.agents.desks.catalogue import DESKS
from steward.agents.user.names import UserSource, require_distinct_names, require_file, user_source
from steward.core.settings_model import SettingsModel
from steward.data.files.saved_text import read_text
from steward.day.trader_settings import TraderSettings
from steward.errors import InputError
from steward.evolution.settings import EvolutionSettings
from steward.overrides import Overrides, dotted, merged, validate_settings
from steward.shadows.settings import Shadow, ShadowSettings, configured_shadows

_MOST_BYTES = 1024 * 1024


class Topic(StrEnum):
    ALERTS = "alerts"
    DIGEST = "digest"
    FILLS = "fills"
    REFUSALS = "refusals"


class NotificationSettings(SettingsModel):
    """What the daemon sends to STEWARD_NOTIFY_URLS. Addresses are secrets, so none is set here."""

    topics: tuple[Topic, ...] = tuple(Topic)
    """Any of "alerts", "digest" (after each close), "fills" and "refusals"."""
    timeout_seconds: float = Field(20, gt=0, le=120)
    """The longest that one delivery, or one ping of STEWARD_PING_URL, may take."""


class BackupSettings(SettingsModel):
    """The daemon's own backups, in the home's backups/."""

    every_hours: float = Field(24, ge=0, le=24 * 366)
    """The time between two of them. 0 switches them off."""
    keep: int = Field(7, ge=1)
    """How many are kept. No other backup is ever deleted."""


class Settings(TraderSettings, EvolutionSettings, ShadowSettings):
    notifications: NotificationSettings = NotificationSettings()
    backups: BackupSettings = BackupSettings()

    def enabled_shadows(self) -> list[Shadow]:
        """Raises InputError for a mistake in any shadow's table."""
        return configured_shadows(self, self.shadows)

    def of_each_account(self) -> list[TraderSettings]:
        """The account's own settings, then each shadow's."""
        return [self, *(shadow.settings for shadow in self.enabled_shadows())]


def load_settings(path: Path) -> Settings:
    """The defaults, where there is no file."""
    if not path.exists():
        return Settings()
    try:
        values = tomllib.loads(read_text(path, _MOST_BYTES))
        settings = validated(_with_user_sources(values, path.parent), str(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Write name = value, with text in straight quotes "
            "and a point in decimals."
        ) from None
    if (factor_file := settings.desks.factor_file) is None:
        return settings
    # From the home, since a daemon's working folder is seldom the operator's.
    found = path.absolute().parent / factor_file
    desks = settings.desks.model_copy(update={"factor_file": found})
    return settings.model_copy(update={"desks": desks})


def _with_user_sources(value: Any, folder: Path, name: tuple[str, ...] = ()) -> Any:
    """Marks each desk and signal that the user wrote, shadows' too, as one that may be run."""
    if isinstance(value, dict):
        return {k: _with_user_sources(v, folder, (*name, *k.split("."))) for k, v in value.items()}
    if isinstance(value, list | tuple) and _names_a_source(name):
        require_distinct_names(sources := [_with_user_sources(v, folder, name) for v in value])
        return sources
    is_name = isinstance(value, str | Path) or callable(value)
    if is_name and _names_a_source(name) and value not in tuple(DESKS):
        return user_source(value, folder) or value
    return value


def _names_a_source(key: tuple[str, ...]) -> bool:
    return key[-1] == "desk" or key[-3:-1] == ("desks", "signals")


def as_given(values: Mapping[str, Any]) -> Overrides:
    """Flags or overrides that a user has just given, whose desks may therefore be run."""
    marked: Overrides = _with_user_sources(merged(values), Path())
    for source in sources_in(marked):
        require_file(source)
    return marked


def sources_in(*overrides: Mapping[str, Any]) -> list[UserSource]:
    values = (value for each in overrides for _, value in dotted(each))
    listed = (one for value in values for one in (value if isinstance(value, list) else [value]))
    return [value for value in listed if isinstance(value, UserSource)]


def validated(values: dict[str, Any], origin: str) -> Settings:
    settings = validate_settings(Settings, values, origin)
    settings.enabled_shadows()
    return settings
