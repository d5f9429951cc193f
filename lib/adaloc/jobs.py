"""Independent fits, run through joblib: on one core, all cores or a Dask cluster."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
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


@dataclass(frozen=True)
class Failure:
    """In place of the result of a job that raised: the kind of error, and its message."""

    message: str


def _run(number: int, job: Callable[[], Any], catch: bool) -> tuple[int, Any]:
    try:
        return number, job()
    except (Exception, SystemExit) as error:
        if not catch:
            raise
        return number, Failure(f"{type(error).__name__}: {error}")


def _sendable(job: Callable[[], Any]) -> Callable[[], Any]:
    """The job as bytes, so that a model that cannot travel to a Dask worker fails there, and alone."""
    from distributed.protocol import pickle

    _, packed = _run(0, partial(pickle.dumps, job), catch=True)
    return lambda: packed if isinstance(packed, Failure) else pickle.loads(packed)()


def run_all(
    jobs: Sequence[Callable[[], Any]],
    label: str,
    *,
    timed: bool = False,
    reuse: bool = True,
    processes: bool = False,
    catch: bool = False,
) -> list[Any]:
    """The result of each job, a `functools.partial`. Finished ones come from the cache; equal ones run once.

    Jobs run on threads, or in `processes` if they hold Python's lock. `timed` jobs run here, one at a
    time. With `catch`, a job that raises gives a `Failure`, which is not cached. Results are stored by
    the caller, so workers need no shared disk.
    """
    keys = [cache.key((job, timed)) for job in jobs]
    first = {key: number for number, key in reversed(list(enumerate(keys))) if key}
    numbers = [first[key] if key else number for number, key in enumerate(keys)]
    stored = {number: key for key, number in first.items()} if cache.enabled() else {}
    since = 0 if reuse else float(os.environ.get(RESUMING_SINCE, "inf"))
    results = {}
    for number, key in stored.items():
        with suppress(KeyError):
            results[number] = cache.load(key, since)
    waiting = sorted(set(numbers) - set(results))
    if waiting:
        is_sent = catch and not timed and os.environ.get("ADALOC_SCHEDULER")
        with _workers(timed, processes):
            finished = joblib.Parallel(return_as="generator_unordered", batch_size=1)(
                joblib.delayed(_run)(number, _sendable(jobs[number]) if is_sent else jobs[number], catch)
                for number in waiting
            )
            # disable=None draws the bar on a terminal alone.
            for number, result in tqdm(finished, label, len(waiting), leave=False, delay=1, disable=None):
                results[number] = result
                if number in stored and not isinstance(result, Failure):
                    cache.store(stored[number], result)
    return [results[number] for number in numbers]
