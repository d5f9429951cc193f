"""Numba kernels, compiled once per machine and run on threads."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numba
from platformdirs import user_cache_path

Result = TypeVar("Result")

# Numba would otherwise write its machine code beside the source, inside the installed package.
numba.config.CACHE_DIR = numba.config.CACHE_DIR or str(user_cache_path("adaloc") / "numba")  # type: ignore[attr-defined]

kernel: Any = numba.njit(cache=True, nogil=True, error_model="numpy")
# May add up in any order, which lets a sum use vector instructions.
summing_kernel: Any = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc"})

WORTH_A_THREAD = 500_000


def in_threads(job: Callable[[int, int], Result], rows: int, cost: int) -> list[Result]:
    """`job(start, stop)` over slices of `rows`, in order. `cost` is the rough number of values touched.

    Plain threads, unlike Numba's own pools, are safe inside joblib and Dask workers.
    `NUMBA_NUM_THREADS` limits them.
    """
    threads = min(numba.config.NUMBA_NUM_THREADS, rows, cost // WORTH_A_THREAD)  # type: ignore[attr-defined]
    if threads <= 1:
        return [job(0, rows)]
    cuts = [rows * part // threads for part in range(threads + 1)]
    with ThreadPoolExecutor(threads - 1) as pool:
        others = pool.map(job, cuts[1:-1], cuts[2:])
        return [job(0, cuts[1]), *others]
