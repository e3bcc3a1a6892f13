"""The steward.toml that a new home gets, written from the settings' own definitions."""

import json
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from steward.settings import Settings

_HEADER = """\
# Steward's settings, read at start and on SIGHUP.
# Each line shows its default: remove the "#" to change it.
# Keys and other secrets belong in the environment, or in a file named .env beside this one.
"""


@dataclass(frozen=True, slots=True)
class Setting:
    section: str
    name: str
    default: str | None
    """As TOML, or None where it is unset."""
    meaning: str


def every_setting() -> Iterator[Setting]:
    defaults = Settings()
    yield from _settings_of(defaults, "")
    for name, value in defaults:
        if isinstance(value, BaseModel):
            yield from _settings_of(value, name)


def template() -> str:
    lines, section = [_HEADER], ""
    for setting in every_setting():
        if setting.section != section:
            section = setting.section
            lines += ["", f"[{section}]"]
        lines += [f"## {line}" for line in textwrap.wrap(setting.meaning, 96)]
        unset = setting.default is None
        lines.append(
            f"## {setting.name} is unset" if unset else f"# {setting.name} = {setting.default}"
        )
    return "\n".join(lines) + "\n"


def _settings_of(section: BaseModel, title: str) -> Iterator[Setting]:
    values = section.model_dump(mode="json")
    for name, field in type(section).model_fields.items():
        if title or not isinstance(getattr(section, name), BaseModel):
            default = None if values[name] is None else _toml(values[name])
            yield Setting(title, name, default, " ".join((field.description or "").split()))


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        pairs = ", ".join(f"{key} = {_toml(v)}" for key, v in value.items() if v is not None)
        return f"{{ {pairs} }}" if pairs else "{}"
    return json.dumps(value)
