"""Numba kernels, compiled once per machine and run on threads."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

import numba
from platformdirs import user_cache_path

Result = TypeVar("Result")
WORTH_A_THREAD = 500_000  # values touched
_SETTINGS: Any = numba.config


def kernel(function: Callable, **options: Any) -> Any:
    """Compile on first use. The machine code is kept in the user's cache, if that can be written."""
    compiled = numba.njit(function, nogil=True, error_model="numpy", **options)
    # Numba would otherwise write beside the source, inside the installed package.
    chosen = _SETTINGS.CACHE_DIR
    _SETTINGS.CACHE_DIR = chosen or str(user_cache_path("adaloc") / "numba")
    try:
        if not _SETTINGS.DISABLE_JIT:
            compiled.enable_caching()
    except RuntimeError:
        pass  # no folder is writable, so each process compiles for itself
    finally:
        _SETTINGS.CACHE_DIR = chosen
    return compiled


# May add up in any order, which lets a sum use vector instructions.
summing_kernel = partial(kernel, fastmath={"reassoc", "contract"})


def in_threads(job: Callable[[int, int], Result], rows: int, cost: int) -> list[Result]:
    """`job(start, stop)` over slices of `rows`, in order. `cost` is the rough number of values touched.

    Plain threads, unlike Numba's own pools, are safe inside joblib and Dask workers.
    `NUMBA_NUM_THREADS` limits them.
    """
    threads = min(_SETTINGS.NUMBA_NUM_THREADS, rows, cost // WORTH_A_THREAD)
    if threads <= 1:
        return [job(0, rows)]
    cuts = [rows * part // threads for part in range(threads + 1)]
    with ThreadPoolExecutor(threads - 1) as pool:
        others = pool.map(job, cuts[1:-1], cuts[2:])
        return [job(0, cuts[1]), *others]
