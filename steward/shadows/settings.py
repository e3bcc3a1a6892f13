"""The `[shadows.NAME]` tables of steward.toml, and the shadows that they describe."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import Field

from steward.agents.desks.catalogue import DESKS, user_sources
from steward.agents.prompts import Editable
from steward.agents.user.names import UserSource
from steward.core.settings_model import SettingsModel
from steward.day.trader_settings import TraderSettings
from steward.errors import InputError
from steward.journal.records import MindKind
from steward.overrides import dotted, validate_settings, with_overrides

RULES = "rules"
"""The free shadow that a home with model minds has by default."""
NO_LEARNINGS = "no-learnings"
"""The shadow that a promotion starts. It has no table."""
MOST_SHADOWS = 16

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,39}")
_MAY_DIFFER = (
    "mind",
    "rules_apply_learnings",
    "desk",
    "desks",
    "models",
    "limits",
    "guards",
    "execution",
    "memory_off",
)


class ShadowSettings(SettingsModel):
    shadows: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """Shadow accounts. Write a table for each, such as [shadows.wide] with limits.stop_atr = 4."""


class _ShadowOptions(SettingsModel):
    """The keys of a shadow's table that override no setting."""

    enabled: bool = True
    rerun: bool = False
    prompts: dict[Editable, str] = Field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Shadow:
    name: str
    settings: TraderSettings
    """The account's, with the overrides in place."""
    overrides: Mapping[str, Any] = field(default_factory=dict)
    """By dotted name, as its table gives them."""
    prompt_files: Mapping[Editable, str] = field(default_factory=dict)
    """Paths from the account's home. Each file is the whole prompt of its role."""
    rerun: bool = False
    """It asks every question afresh, to measure how much a model's answers vary."""
    learnings: bool = True
    """If false, its prompts have none of the account's learnings, and research pays for it."""


def configured_shadows(
    account: TraderSettings, tables: Mapping[str, Mapping[str, Any]]
) -> list[Shadow]:
    """Those that are enabled. Raises InputError for a mistake in any table."""
    if account.mind is MindKind.MODEL and RULES not in map(str.lower, tables):
        tables = {RULES: _rules_table(account), **tables}
    if len({name.lower() for name in tables}) < len(tables):
        raise InputError("Two shadows' names differ only in their capitals. Rename one.")
    shadows = list(filter(None, (_shadow(name, account, table) for name, table in tables.items())))
    if len(shadows) > MOST_SHADOWS:
        raise InputError(f"There are {len(shadows)} shadows. The most is {MOST_SHADOWS}.")
    return shadows


def _rules_table(account: TraderSettings) -> dict[str, Any]:
    """A user's code may spend money of its own, so it is not run twice without being asked."""
    table: dict[str, Any] = {"mind": MindKind.RULE.value}
    if account.desk not in DESKS:
        table["desk"] = "standard"
    signals = user_sources(table.get("desk", account.desk), account.desks).items()
    if functions := [name for name, s in signals if isinstance(s, UserSource) and not s.is_table]:
        table["desks"] = {"leave_out": [*account.desks.leave_out, *functions]}
    return table


def _shadow(name: str, account: TraderSettings, table: Mapping[str, Any]) -> Shadow | None:
    if not _NAME.fullmatch(name):
        raise InputError(
            f"{name[:50]!r} cannot name a shadow. Use up to 40 letters, digits, _ and -."
        )
    if name.lower() == NO_LEARNINGS:
        raise InputError(f"[shadows.{name}]: a promotion starts a shadow of that name. Rename it.")
    origin, own = f"[shadows.{name}]", _ShadowOptions.model_fields
    options = validate_settings(_ShadowOptions, {k: table[k] for k in own if k in table}, origin)
    changes = {key: value for key, value in table.items() if key not in own}
    settings = with_overrides(account, changes, origin)
    for path, _ in dotted(changes):
        if path[0] not in _MAY_DIFFER or path == ("desks", "factor_file"):
            raise InputError(
                f"{origin}: {'.'.join(path)} cannot differ from the account's, since a shadow "
                f"trades the same days on the same evidence. It may set prompts, "
                f"{', '.join(_MAY_DIFFER)}."
            )
    overrides = {".".join(path): value for path, value in dotted(table) if path != ("enabled",)}
    shadow = Shadow(name, settings, overrides, options.prompts, options.rerun)
    return shadow if options.enabled else None
