"""Where reruns with rule minds take place: in this process, on local cores or on a Dask cluster."""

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
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from steward import __version__
from steward.data.files.file_settings import SETTINGS_FILE
from steward.data.files.folder import DataFolder
from steward.data.files.symbols import bare_name
from steward.day.simulation import open_data
from steward.errors import InputError
from steward.logs import configure_logs
from steward.market.exchanges import MarketSettings
from steward.studies.compare.desk_run import DeskRun
from steward.studies.compare.rerun import Rerun

Finished = Iterator[tuple[str, DeskRun]]
"""Each rerun's key and result, in the order in which they end."""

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

    def fingerprint(self) -> str:
        hasher = hashlib.sha256()
        for name, file in self.files().items():
            hasher.update(ascii(name).encode() + hashlib.sha256(_read(file)).digest())
        return hasher.hexdigest()


def on_cores(reruns: Mapping[str, Rerun], data: DataFolder, workers: int | None) -> Finished:
    """Runs reruns in local processes: by default, one for each usable core."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    count = min(workers or cores or 1, len(reruns))
    if count <= 1:
        yield from ((key, rerun.by_rule(data)) for key, rerun in reruns.items())
        return
    # Forking would copy the locks of threads that do not come along, such as the progress bar's.
    context = multiprocessing.get_context("spawn")
    pool = ProcessPoolExecutor(count, context, configure_logs, (logging.ERROR,))
    try:
        keys = {pool.submit(_from_disk, rerun, data.path): key for key, rerun in reruns.items()}
        yield from ((keys[future], future.result()) for future in as_completed(keys))
    except BrokenProcessPool:
        raise InputError(
            "A worker died, perhaps for lack of memory. Use fewer --workers."
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


def _from_disk(rerun: Rerun, path: Path) -> DeskRun:
    return rerun.by_rule(_opened(path, rerun.settings.market))


@lru_cache(maxsize=1)
def _opened(path: Path, market: MarketSettings) -> DataFolder:
    data = open_data(path, market)
    # The libraries and prices stay as long as the worker, and walking them is a tenth of a run.
    gc.freeze()
    return data


def on_cluster(reruns: Mapping[str, Rerun], inputs: SimulationFiles, address: str) -> Finished:
    """Runs reruns on Dask. The data is sent along, so the workers need no shared disk."""
    dask = _dask()
    if not reruns:
        return
    packed_files = _pack(inputs)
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
            keys = {client.submit(_unpacked, r, sent, pure=False): k for k, r in reruns.items()}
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
    data_name: str
    factor_name: str


def _pack(inputs: SimulationFiles) -> _PackedFiles:
    files = inputs.files()
    if sum(file.stat().st_size for file in files.values()) > _MOST_SHIPPED_BYTES:
        raise InputError(
            f"{inputs.data.path} is over the limit of 1 GiB that is sent to a cluster. Keep fewer "
            "symbols or years in it, or use --workers."
        )
    packed = {name: zlib.compress(_read(file), 1) for name, file in files.items()}
    return _PackedFiles(packed, inputs.data_name, inputs.factor_name)


def _unpacked(rerun: Rerun, packed_files: _PackedFiles) -> DeskRun:
    with _ONE_AT_A_TIME, tempfile.TemporaryDirectory(prefix="steward-data-") as scratch:
        root, settings = Path(scratch), rerun.settings
        for name, packed in packed_files.files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(zlib.decompress(packed))
        if packed_files.factor_name:
            desks = settings.desks.model_copy(
                update={"factor_file": root / packed_files.factor_name}
            )
            rerun = replace(rerun, settings=settings.model_copy(update={"desks": desks}))
        return rerun.by_rule(open_data(root / packed_files.data_name, settings.market))


def _read(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}. Check its rights.") from None
