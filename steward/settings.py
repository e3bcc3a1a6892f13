"""Composes the settings that each folder defines, and reads them from steward.toml."""

import difflib
import tomllib
import types
import typing
from enum import StrEnum
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError
from pydantic_core import ErrorDetails

from steward.core.settings_model import SettingsModel
from steward.data.files.saved_text import read_text
from steward.day.trader_settings import TraderSettings
from steward.errors import InputError
from steward.evolution.settings import EvolutionSettings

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


class Settings(TraderSettings, EvolutionSettings):
    notifications: NotificationSettings = NotificationSettings()


def load_settings(path: Path) -> Settings:
    """The defaults, where there is no file."""
    if not path.exists():
        return Settings()
    try:
        settings = validated(tomllib.loads(read_text(path, _MOST_BYTES)), str(path))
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


def validated(values: dict[str, Any], origin: str) -> Settings:
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        raise InputError(f"{origin}: {' '.join(map(_explain, error.errors()[:5]))}") from None


def with_flags(settings: Settings, **flags: object) -> Settings:
    """The settings, with the flags that were given in place of top-level ones."""
    given = {name: value for name, value in flags.items() if value is not None}
    return validated(dict(settings) | given, "On the command line") if given else settings


def section_of(annotation: Any) -> type[BaseModel] | None:
    """The model behind a field, if the field is a section or a table of them."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    if typing.get_origin(annotation) in (dict, types.UnionType):
        return next(filter(None, map(section_of, typing.get_args(annotation))), None)
    return None


def _names(model: type[BaseModel], prefix: str = "") -> list[str]:
    names = []
    for name, field in model.model_fields.items():
        inner = section_of(field.annotation)
        names += [prefix + name, *(_names(inner, f"{prefix}{name}.") if inner else [])]
    return names


def _explain(error: ErrorDetails) -> str:
    # The value is never quoted: an address or a misplaced key could be a secret.
    name = ".".join(str(part) for part in error["loc"])
    if error["type"] != "extra_forbidden":
        return f"{name}: {error['msg'].removeprefix('Value error, ').rstrip('.')}."
    leaf, known = str(error["loc"][-1]).lower(), _names(Settings)
    if any(word in leaf for word in ("api_key", "secret", "password")):
        return f"{name} is not a setting. Keys belong in the environment or in .env."
    misplaced = [each for each in known if each.rpartition(".")[2] == leaf]
    nearest = difflib.get_close_matches(name.lower(), misplaced or known, n=1, cutoff=0)
    return f"{name} is not a setting. Did you mean {nearest[0]}?"
