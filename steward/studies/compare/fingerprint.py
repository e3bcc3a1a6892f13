"""Identifies a desk configuration, so that a home counts it as one trial in every version.

Stored comparisons hold only the hashes, so the hashed text must stay as 1.0.0 wrote it.
`fingerprint-1.0.0.json` fixes its fields and their order, and must never change. A setting added
since then counts only where it differs from its default.
"""

import hashlib
import json
from importlib.resources import files
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_json

from steward.agents.desks.catalogue import user_sources
from steward.agents.prompts import Prompts
from steward.agents.user.names import version_of
from steward.day.settings import DaySettings
from steward.day.trader_settings import TraderSettings
from steward.journal.records import MindKind
from steward.studies.compare.desk_run import DeskConfig


def configuration_fingerprint(
    config: DeskConfig, settings: TraderSettings, prompts: Prompts, server: str
) -> str:
    """Hashes what decides a desk's results. Spending caps do not, nor do prompts for a rule."""
    layout = json.loads((files(__package__) / "fingerprint-1.0.0.json").read_bytes())
    sections = {*DaySettings.model_fields, "simulation"} - {"models"}
    trading = _as_text(
        settings, layout["settings"], include=sections, exclude={"desks": {"factor_file"}}
    )
    models = _as_text(settings.models, layout["models"], include=set(layout["models"]))
    text = prompts.fingerprint + server if config.mind is MindKind.MODEL else layout["prompts"]
    text += "".join(map(version_of, user_sources(settings.desk, settings.desks).values()))
    desk = (
        f"Entrant(desk={config.desk!a}, mind=<MindKind.{config.mind.upper()}: '{config.mind}'>, "
        f"noise={config.noise}, rounds={config.rounds})"
    )
    return _short_hash(f"({desk}, {trading!a}, {models!a}, {text!a})")


def fingerprint(*parts: object) -> str:
    """Hashes plain values: strings, numbers and dates."""
    return _short_hash(ascii(parts))


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:20]


def _as_text(settings: BaseModel, layout: dict[str, Any], **selection: Any) -> str:
    values = settings.model_dump(mode="json", **selection)
    changed = settings.model_dump(mode="json", exclude_defaults=True, **selection)
    return to_json(_filled_in(layout, values, changed)).decode()


def _filled_in(
    layout: dict[str, Any], values: dict[str, Any], changed: dict[str, Any]
) -> dict[str, Any]:
    """The layout with today's values, followed by the newer settings that were changed."""
    filled = {}
    for name, original in layout.items():
        filled[name] = values.get(name, original)
        if original and isinstance(original, dict):
            filled[name] = _filled_in(original, filled[name], changed.get(name, {}))
    return filled | {name: changed[name] for name in sorted(changed.keys() - layout.keys())}
