"""A job, and the files and records that it reads."""

import hashlib
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any, Protocol, TypeVar

from steward.agents.user.names import UserSource
from steward.data.files.file_settings import SETTINGS_FILE
from steward.data.files.folder import DataFolder
from steward.data.files.symbols import bare_name
from steward.day.settings import DaySettings
from steward.day.simulation import open_data
from steward.day.trader_settings import TraderSettings
from steward.errors import explaining_os_errors
from steward.journal.database import Journal
from steward.market.exchanges import MarketSettings
from steward.replay.recording import Recording

T = TypeVar("T", covariant=True)

_EVIDENCE = (
    "symbols",
    "ownership",
    "membership",
    "delistings",
    "generated",
    "news",
    "social",
    "macro",
    "filings",
)


@dataclass(frozen=True, slots=True)
class SimulationFiles:
    """The files that a simulation reads, under names that do not depend on this machine."""

    data: DataFolder
    factor_file: Path | None

    def files(self) -> dict[str, Path]:
        root = self.data.path
        if root.is_dir():
            found = {reading.path for reading in self.data.readings}
            found |= set(root.glob(f"*/{SETTINGS_FILE}"))
            for entry in root.iterdir():
                if bare_name(entry).lower() in (*_EVIDENCE, SETTINGS_FILE):
                    found |= {file for file in (entry, *entry.rglob("*")) if file.is_file()}
            named = {f"data/{file.relative_to(root).as_posix()}": file for file in sorted(found)}
        else:
            named = {self.data_name: root}
            named |= {f"data/{file.name}": file for file in root.parent.glob(SETTINGS_FILE)}
        return named | ({self.factor_name: self.factor_file} if self.factor_file else {})

    @property
    def data_name(self) -> str:
        return "data" if self.data.path.is_dir() else f"data/{self.data.path.name}"

    @property
    def factor_name(self) -> str:
        return f"factor/{self.factor_file.name}" if self.factor_file else ""

    def with_factor_file(self, settings: TraderSettings) -> TraderSettings:
        """The settings, with the path that the file has on this machine."""
        desks = settings.desks.model_copy(update={"factor_file": self.factor_file})
        return settings.model_copy(update={"desks": desks})

    def fingerprint(self) -> str:
        hasher = hashlib.sha256()
        for name, file in self.files().items():
            hasher.update(ascii(name).encode() + hashlib.sha256(read_bytes_of(file)).digest())
        return hasher.hexdigest()


@dataclass(frozen=True, slots=True)
class JobInputs:
    """What all the jobs of one run read: a data folder, recorded days, or both."""

    market: MarketSettings
    files: SimulationFiles | None = None
    record: Recording | None = None
    period: tuple[date | None, date | None] = None, None
    """The part of the record that a cluster is sent."""


class Job(Protocol[T]):
    """It holds nothing private, since it may travel."""

    @property
    def user_sources(self) -> list[UserSource]:
        """The user's desks and signals that it runs."""
        ...

    def by_rule(self, inputs: JobInputs) -> T: ...


@dataclass(frozen=True, slots=True)
class InputPaths:
    market: MarketSettings
    data: Path | None
    factor_file: Path | None
    journal: Path | None

    def open(self, closing: ExitStack) -> JobInputs:
        data = open_data(self.data, self.market) if self.data else None
        return JobInputs(
            self.market,
            SimulationFiles(data, self.factor_file) if data else None,
            Recording(closing.enter_context(Journal(self.journal))) if self.journal else None,
        )


def sources_of(*jobs: Job[Any]) -> list[UserSource]:
    return list({id(source): source for job in jobs for source in job.user_sources}.values())


def portable(settings: TraderSettings) -> TraderSettings:
    """Only what decides a simulation, and no address, so that a job may take them anywhere."""
    kept = {name: getattr(settings, name) for name in (*DaySettings.model_fields, "simulation")}
    return TraderSettings(**kept | {"models": settings.models.without_addresses()})


def read_bytes_of(file: Path) -> bytes:
    with explaining_os_errors(f"Cannot read {file}", "Check its rights."):
        return file.read_bytes()
