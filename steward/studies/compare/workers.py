"""Where jobs with rule minds run: in this process, on local cores or on a Dask cluster."""

import gc
import hashlib
import logging
import multiprocessing
import os
import tempfile
import threading
import zlib
from collections.abc import Iterator, Mapping
from concurrent.futures import CancelledError, ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import date
from functools import lru_cache
from pathlib import Path
from typing import Any, Protocol, TypeVar

from steward import __version__
from steward.agents.prompts import Prompts
from steward.agents.user.names import UserSource
from steward.data.files.file_settings import SETTINGS_FILE
from steward.data.files.folder import DataFolder
from steward.data.files.symbols import bare_name
from steward.day.simulation import open_data
from steward.day.trader_settings import TraderSettings
from steward.errors import InputError
from steward.journal.database import Journal
from steward.logs import configure_logs
from steward.market.exchanges import MarketSettings
from steward.replay.bundle import open_bundle, write_bundle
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
_BUNDLE = "record.steward"
_DISTRIBUTION = "steward-trader"
_MOST_SHIPPED_BYTES = 1024**3
_CONNECT_SECONDS, _WORKER_SECONDS = 10, 60
# A Dask worker's threads would only share one core, and each unpack a copy of the data.
_ONE_AT_A_TIME = threading.Lock()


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
            hasher.update(ascii(name).encode() + hashlib.sha256(_read(file)).digest())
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

    def by_rule(self, inputs: JobInputs) -> T: ...


@dataclass(frozen=True, slots=True)
class _InputPaths:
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


def on_workers(
    jobs: Mapping[str, Job[T]], inputs: JobInputs, workers: int | None, cluster: str | None
) -> Iterator[tuple[str, T]]:
    """Each job's key and result, in the order in which they end."""
    return _on_cluster(jobs, inputs, cluster) if cluster else _on_cores(jobs, inputs, workers)


def _on_cores(
    jobs: Mapping[str, Job[T]], inputs: JobInputs, workers: int | None
) -> Iterator[tuple[str, T]]:
    """Runs jobs in local processes: by default, one for each usable core."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    count = min(workers or cores or 1, len(jobs))
    # A function that was passed from Python may exist in no other process.
    if count <= 1 or any(source.function for source in _user_sources(*jobs.values())):
        yield from ((key, job.by_rule(inputs)) for key, job in jobs.items())
        return
    files, journal = inputs.files, inputs.record.journal.path if inputs.record else None
    data, factor_file = (files.data.path, files.factor_file) if files else (None, None)
    paths = _InputPaths(inputs.market, data, factor_file, journal)
    # Forking would copy the locks of threads that do not come along, such as the progress bar's.
    context = multiprocessing.get_context("spawn")
    pool = ProcessPoolExecutor(count, context, configure_logs, (logging.ERROR,))
    try:
        keys = {pool.submit(_from_disk, job, paths): key for key, job in jobs.items()}
        yield from ((keys[future], future.result()) for future in as_completed(keys))
    except BrokenProcessPool:
        raise InputError(
            "A worker died, perhaps for lack of memory. Use fewer --workers."
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


def _from_disk(job: Job[T], paths: _InputPaths) -> T:
    return job.by_rule(_opened(paths))


@lru_cache(maxsize=1)
def _opened(paths: _InputPaths) -> JobInputs:
    inputs = paths.open(ExitStack())
    # The libraries and prices stay as long as the worker, and walking them is a tenth of a run.
    gc.freeze()
    return inputs


def _on_cluster(
    jobs: Mapping[str, Job[T]], inputs: JobInputs, address: str
) -> Iterator[tuple[str, T]]:
    """Runs jobs on Dask. The inputs are sent along, so the workers need no shared disk."""
    dask = _dask()
    if not jobs:
        return
    packed_files = _pack(inputs, _user_sources(*jobs.values()))
    try:
        client = dask.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError):
        raise InputError(
            f"No Dask scheduler answers at {address[:100]!r}. Give the address that "
            "`dask scheduler` prints, such as tcp://127.0.0.1:8786."
        ) from None
    with client:
        try:
            _check_workers(client)
            [sent] = client.scatter([packed_files], broadcast=True, hash=False)
            keys = {client.submit(_unpacked, j, sent, pure=False): k for k, j in jobs.items()}
            finished = dask.as_completed(keys, loop=client.loop)
            yield from ((keys[future], future.result()) for future in finished)
        except (OSError, CancelledError, dask.KilledWorker) as error:
            raise InputError(
                f"The cluster did not finish the work: {error}. Check its workers and try again."
            ) from None


def _dask() -> Any:
    try:
        import distributed
    except ImportError:
        raise InputError(
            "--cluster needs Dask. Install Steward with its `cluster` extra, here and on each "
            "worker, or use --workers."
        ) from None
    return distributed


def _check_workers(client: Any) -> None:
    """Refuses a cluster with another Steward version, which could give other results."""
    client.wait_for_workers(1, timeout=_WORKER_SECONDS)
    versions = client.get_versions(packages=[_DISTRIBUTION])
    for name, about in {"the scheduler": versions["scheduler"], **versions["workers"]}.items():
        if (found := about["packages"].get(_DISTRIBUTION)) != __version__:
            raise InputError(
                f"On the cluster, {name} has {f'Steward {found}' if found else 'no Steward'}. "
                f"Install version {__version__} there."
            )


@dataclass(frozen=True, slots=True)
class _PackedFiles:
    files: dict[str, bytes]
    """Compressed."""
    market: MarketSettings
    data_name: str
    factor_name: str


def _pack(inputs: JobInputs, sources: list[UserSource]) -> _PackedFiles:
    """A record travels as a bundle, which holds no key, address or order."""
    if passed := [source for source in sources if source.function]:
        raise InputError(f"{passed[0]} cannot be sent to a cluster. Name it as FILE.py:FUNCTION.")
    own = inputs.files
    with tempfile.TemporaryDirectory(prefix="steward-bundle-") as scratch:
        files = own.files() if own else {}
        files |= {_sent_as(source.path): source.path for source in sources if source.path}
        if inputs.record:
            files[_BUNDLE] = Path(scratch) / _BUNDLE
            write_bundle(inputs.record.journal, Prompts.shipped(), *inputs.period, files[_BUNDLE])
        if sum(file.stat().st_size for file in files.values()) > _MOST_SHIPPED_BYTES:
            raise InputError(
                f"{own.data.path if own else 'The record'} is over the limit of 1 GiB that is sent "
                "to a cluster. Keep fewer symbols or years in it, or use --workers."
            )
        packed = {name: zlib.compress(_read(file), 1) for name, file in files.items()}
    names = (own.data_name, own.factor_name) if own else ("", "")
    return _PackedFiles(packed, inputs.market, *names)


def _user_sources(*jobs: Job[Any]) -> list[UserSource]:
    """A job that runs a user's desk or signals lists them as its `user_sources`."""
    return list({id(s): s for job in jobs for s in getattr(job, "user_sources", ())}.values())


def _sent_as(path: Path) -> str:
    return f"user/{hashlib.sha256(bytes(path.parent)).hexdigest()[:12]}/{path.name}"


def _unpacked(job: Job[T], sent: _PackedFiles) -> T:
    with _ONE_AT_A_TIME, ExitStack() as closing:
        root = Path(closing.enter_context(tempfile.TemporaryDirectory(prefix="steward-data-")))
        for name, packed in sent.files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(zlib.decompress(packed))
        data, factor_file = (root / n if n else None for n in (sent.data_name, sent.factor_name))
        inputs = _InputPaths(sent.market, data, factor_file, None).open(closing)
        if _BUNDLE in sent.files:
            journal, _ = closing.enter_context(open_bundle(root / _BUNDLE))
            inputs = replace(inputs, record=Recording(journal))
        for source in _user_sources(job):  # They are this worker's own copies.
            source.path = source.path and root / _sent_as(source.path)
        return job.by_rule(inputs)


def _read(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}. Check its rights.") from None
