"""The store of research results: typed JSON files under `<home>/research/`, one for each result.

A field added to a stored type needs a default. Any other change needs a new format number, and a
reader for the old one.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from operator import attrgetter
from pathlib import Path
from typing import Generic, TypeVar
from urllib.parse import quote, unquote

import structlog
from pydantic import BaseModel, ValidationError

from steward.atomic import write_atomically
from steward.data.files.saved_text import read_text
from steward.errors import InputError, explaining_os_errors
from steward.journal.columns import adapter

T = TypeVar("T")

MOST_BYTES = 128 * 1024 * 1024
ANALYSES = "analyses"

_ANALYSIS_NAME = re.compile(r"(\d{8}T\d{6}\.\d{6})_([0-9a-f]+)_(.+)")

log = structlog.get_logger()


class _FormatField(BaseModel):
    format: int = 1
    """Analyses and a comparison's reruns were first stored without one."""


@dataclass(frozen=True, slots=True)
class ResultStore(Generic[T]):
    """One folder of results of one type. Reading creates nothing."""

    folder: Path
    kind: type[T]
    newest_format: int = 1

    def save(self, name: str, result: T) -> None:
        with explaining_os_errors(
            f"Cannot store the result in {self.folder}",
            "Check the disk and the folder's permissions, or choose another --home.",
        ):
            write_atomically(self._path(name), adapter(self.kind).dump_json(result))  # type: ignore[arg-type]

    def names(self) -> list[str]:
        return _names(self.folder)

    def load(self, name: str) -> T:
        """Raises InputError, with the cause, if the file is missing, damaged or too new."""
        path = self._path(name)
        text = read_text(path, MOST_BYTES)
        try:
            if _FormatField.model_validate_json(text).format > self.newest_format:
                raise InputError(
                    f"{path} was written by a newer version. Upgrade Steward to open it."
                )
            result: T = adapter(self.kind).validate_json(text)  # type: ignore[arg-type]
        except ValidationError:
            raise InputError(f"{path} is damaged. Delete it and run its command again.") from None
        return result

    def load_readable(self, names: Iterable[str] | None = None) -> list[T]:
        """Loads those results, or all of them. One that cannot be read is logged and left out."""
        results = []
        for name in self.names() if names is None else names:
            try:
                results.append(self.load(name))
            except InputError as error:
                log.warning("stored result unreadable", cause=str(error))
        return results

    def _path(self, name: str) -> Path:
        return self.folder / f"{name}.json"


def newest_first(results: Iterable[T]) -> list[T]:
    return sorted(results, key=attrgetter("finished_at", "id"), reverse=True)


@dataclass(frozen=True, slots=True, order=True)
class AnalysisName:
    """What an analysis's file name holds, so that it can be found without reading every file."""

    made_at: datetime
    key: str
    symbol: str

    def __str__(self) -> str:
        moment = f"{self.made_at.astimezone(UTC):%Y%m%dT%H%M%S.%f}"
        return f"{moment}_{self.key}_{quote(self.symbol, safe='')}"


def analysis_names(research: Path) -> list[AnalysisName]:
    """Newest first. Other files in the folder are ignored."""
    found = []
    for match in filter(None, map(_ANALYSIS_NAME.fullmatch, _names(research / ANALYSES))):
        try:
            made_at = datetime.fromisoformat(match[1]).replace(tzinfo=UTC)
        except ValueError:
            continue
        found.append(AnalysisName(made_at, match[2], unquote(match[3])))
    return sorted(found, reverse=True)


def _names(folder: Path) -> list[str]:
    return [path.stem for path in folder.glob("*.json")]
