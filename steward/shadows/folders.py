"""Each shadow's folder, `shadows/NAME/` in the home, and which record it holds."""

import hashlib
import itertools
import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any

from pydantic import ValidationError

from steward.agents.prompts import Editable
from steward.atomic import write_atomically
from steward.day.settings import DaySettings
from steward.errors import InputError
from steward.home_paths import HomePaths
from steward.journal.columns import adapter
from steward.journal.records import MindKind
from steward.shadows.settings import NO_LEARNINGS, Shadow

_RECORD = "shadow.json"
# Prices, caps and time limits change no answer, so the account's may move under a shadow.
_CHOICE_OF_MODELS = {"provider", "small", "middle", "large", "roles"}


@dataclass(frozen=True, slots=True)
class ShadowRecord:
    """What a shadow's folder holds a record of."""

    fingerprint: str
    """Of all that decides how it trades. Another one starts a new record."""
    first_day: date
    overrides: dict[str, Any] = field(default_factory=dict)
    ended: bool = False
    """Its table was removed, disabled or changed."""
    failure: str = ""
    """Why it stopped, until it runs again."""


class ShadowFolder:
    def __init__(self, home: HomePaths, name: str) -> None:
        self.name, self.path = name, home.shadows / name
        self.record_path = self.path / _RECORD
        self.journal_path = HomePaths(self.path).journal_path

    @property
    def is_without_learnings(self) -> bool:
        """It holds a record, present or ended, of the shadow that a promotion starts."""
        return self.name.partition(".")[0] == NO_LEARNINGS

    def read(self) -> ShadowRecord | None:
        """None until the shadow has its starting state."""
        try:
            record: ShadowRecord = adapter(ShadowRecord).validate_json(
                self.record_path.read_bytes()
            )
        except (FileNotFoundError, NotADirectoryError):
            return None
        except ValidationError:
            raise InputError(
                f"{self.record_path} is damaged. Restore it, or move its folder away to start "
                "that shadow again."
            ) from None
        return record

    def write(self, record: ShadowRecord) -> None:
        write_atomically(self.record_path, adapter(ShadowRecord).dump_json(record), durable=True)

    def update(self, **changes: Any) -> None:
        if (record := self.read()) and replace(record, **changes) != record:
            self.write(replace(record, **changes))

    def note_failure(self, cause: str, day: date) -> None:
        """One that never started gets a record too, which no settings match."""
        with suppress(InputError, OSError):
            self.path.mkdir(parents=True, exist_ok=True)
            self.write(replace(self.read() or ShadowRecord("", day), failure=cause))

    def holds(self, fingerprint: str) -> bool:
        record = self.read()
        return record is not None and record.fingerprint == fingerprint

    def make_new(self) -> None:
        """An empty folder. Whatever was there is kept as NAME.1, NAME.2 and so on."""
        if self.path.exists() and not self.journal_path.exists():
            return
        if self.path.exists():
            self.update(ended=True)
            numbered = (self.path.with_name(f"{self.name}.{n}") for n in itertools.count(1))
            self.path.rename(next(path for path in numbered if not path.exists()))
        self.path.mkdir(parents=True)


def shadow_folders(home: HomePaths) -> list[ShadowFolder]:
    """All that hold a record, ended ones too."""
    records = sorted(home.shadows.glob(f"*/{_RECORD}"))
    return [ShadowFolder(home, record.parent.name) for record in records]


def end_others(home: HomePaths, running: Iterable[Shadow]) -> None:
    """Marks the records of the shadows that the settings no longer have."""
    names = {shadow.name for shadow in running}
    for folder in shadow_folders(home):
        with suppress(InputError, OSError):  # `steward shadows` reports it.
            folder.update(ended=folder.name not in names)


def fingerprint(shadow: Shadow, prompts: Mapping[Editable, str]) -> str:
    """Defaults are left out, so that a setting which a later version adds changes nothing."""
    deciding: dict[str, Any] = dict.fromkeys(DaySettings.model_fields.keys() - {"models"}, True)
    if shadow.settings.mind is MindKind.MODEL:
        deciding["models"] = _CHOICE_OF_MODELS
    settings = shadow.settings.model_dump(
        mode="json", include=deciding, exclude={"desks": {"factor_file"}}, exclude_defaults=True
    )
    changed = {name: value for name, value in settings.items() if value != {}}
    text = json.dumps([changed, dict(shadow.overrides), prompts], sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()
