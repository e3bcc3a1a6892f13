"""Runs jobs on a Dask cluster, and sends their inputs along."""

import hashlib
import tempfile
import threading
import zlib
from collections.abc import Iterator, Mapping
from concurrent.futures import CancelledError
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from steward import __version__
from steward.agents.prompts import Prompts
from steward.agents.user.names import UserSource
from steward.errors import InputError
from steward.market.exchanges import MarketSettings
from steward.replay.bundle import open_bundle, write_bundle
from steward.replay.recording import Recording
from steward.studies.jobs.inputs import InputPaths, Job, JobInputs, T, read_bytes_of, sources_of

_BUNDLE = "record.steward"
_DISTRIBUTION = "steward-trader"
_MOST_SHIPPED_BYTES = 1024**3
_CONNECT_SECONDS, _WORKER_SECONDS = 10, 60
# A Dask worker's threads would only share one core, and each unpack a copy of the data.
_ONE_AT_A_TIME = threading.Lock()


def on_cluster(
    jobs: Mapping[str, Job[T]], inputs: JobInputs, address: str
) -> Iterator[tuple[str, T]]:
    """Runs jobs on Dask. The inputs are sent along, so the workers need no shared disk."""
    dask = _dask()
    if not jobs:
        return
    packed_files = _pack(inputs, sources_of(*jobs.values()))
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
        packed = {name: zlib.compress(read_bytes_of(file), 1) for name, file in files.items()}
    names = (own.data_name, own.factor_name) if own else ("", "")
    return _PackedFiles(packed, inputs.market, *names)


def _sent_as(path: Path) -> str:
    return f"user/{hashlib.sha256(bytes(path.parent)).hexdigest()[:12]}/{path.name}"


def _unpacked(job: Job[T], sent: _PackedFiles) -> T:
    with _ONE_AT_A_TIME, ExitStack() as closing:
        root = Path(closing.enter_context(tempfile.TemporaryDirectory(prefix="steward-data-")))
        for name, packed in sent.files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(zlib.decompress(packed))
        data, factor_file = (root / n if n else None for n in (sent.data_name, sent.factor_name))
        inputs = InputPaths(sent.market, data, factor_file, None).open(closing)
        if _BUNDLE in sent.files:
            journal, _ = closing.enter_context(open_bundle(root / _BUNDLE))
            inputs = replace(inputs, record=Recording(journal))
        for source in sources_of(job):  # They are this worker's own copies.
            source.path = source.path and root / _sent_as(source.path)
        return job.by_rule(inputs)
