"""Independent fits, run through joblib: on one core, all cores or a Dask cluster."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import joblib
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from adaloc import cache
from adaloc.errors import InputError

# When an interrupted run began. What it timed since then is not timed again.
RESUMING_SINCE = "ADALOC_RESUMING_SINCE"


@contextmanager
def cluster(address: str) -> Iterator[None]:
    """Send joblib's work to the Dask scheduler at this address."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError("A scheduler needs Dask. Install adaloc's extra 'cluster'.") from None
    try:
        client = Client(address, timeout=10)
    except (OSError, ValueError):
        raise InputError(
            f"No Dask scheduler answers at {address}. Start it, or leave the address out."
        ) from None
    with client, joblib.parallel_config(backend="dask", n_jobs=-1):
        yield


@contextmanager
def _workers(timed: bool, processes: bool) -> Iterator[None]:
    if timed:
        with joblib.parallel_config(backend="sequential"):
            yield
    elif address := os.environ.get("ADALOC_SCHEDULER"):
        with cluster(address):
            yield
    else:
        # loky starts fresh interpreters: a fork would not be safe once TensorFlow is loaded.
        count, backend = int(os.environ.get("ADALOC_JOBS", -1)), "loky" if processes else "threading"
        with joblib.parallel_config(backend=backend, n_jobs=count), threadpool_limits(1):
            yield


def _run(name: str, job: partial) -> tuple[str, Any]:
    return name, job()


def run_all(
    jobs: Sequence[partial], label: str, *, timed: bool = False, reuse: bool = True, processes: bool = False
) -> list[Any]:
    """The result of each job, a `functools.partial` of a library function. Finished ones come from the cache.

    Jobs run on threads, or in `processes` if they hold Python's lock. `timed` jobs run here, one at a
    time. Results are stored by the caller, so workers need no shared disk.
    """
    names = [cache.key(job) + ("-timed" if timed else "") for job in jobs]
    unique = dict(zip(names, jobs, strict=True))
    since = 0 if reuse else float(os.environ.get(RESUMING_SINCE, "inf"))
    results = {name: cache.load(name, since) if cache.enabled() else None for name in unique}
    waiting = [joblib.delayed(_run)(name, job) for name, job in unique.items() if results[name] is None]
    if waiting:
        with _workers(timed, processes):
            finished = joblib.Parallel(return_as="generator_unordered", batch_size=1)(waiting)
            quiet = cache.under_nbval()
            for name, result in tqdm(
                finished, label, len(waiting), leave=False, delay=1, mininterval=1, disable=quiet
            ):
                results[name] = result
                if cache.enabled():
                    cache.store(name, result)
    return [results[name] for name in names]
