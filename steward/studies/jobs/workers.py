"""Where jobs with rule minds run: in this process, on local cores or on a Dask cluster."""

import gc
import logging
import multiprocessing
import os
from collections.abc import Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack
from functools import lru_cache

from steward.errors import InputError
from steward.logs import configure_logs
from steward.studies.jobs.cluster import on_cluster
from steward.studies.jobs.inputs import InputPaths, Job, JobInputs, T, sources_of


def on_workers(
    jobs: Mapping[str, Job[T]], inputs: JobInputs, workers: int | None, cluster: str | None
) -> Iterator[tuple[str, T]]:
    """Each job's key and result, in the order in which they end.

    Without `cluster`, they run in local processes: by default, one for each usable core.
    """
    if cluster:
        yield from on_cluster(jobs, inputs, cluster)
        return
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    count = min(workers or cores or 1, len(jobs))
    # A function that was passed from Python may exist in no other process.
    if count <= 1 or any(source.function for source in sources_of(*jobs.values())):
        yield from ((key, job.by_rule(inputs)) for key, job in jobs.items())
        return
    files, journal = inputs.files, inputs.record.journal.path if inputs.record else None
    data, factor_file = (files.data.path, files.factor_file) if files else (None, None)
    paths = InputPaths(inputs.market, data, factor_file, journal)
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


def _from_disk(job: Job[T], paths: InputPaths) -> T:
    return job.by_rule(_opened(paths))


@lru_cache(maxsize=1)
def _opened(paths: InputPaths) -> JobInputs:
    inputs = paths.open(ExitStack())
    # The libraries and prices stay as long as the worker, and walking them is a tenth of a run.
    gc.freeze()
    return inputs
