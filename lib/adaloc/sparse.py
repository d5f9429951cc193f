"""Dense tables to sparse rows, at memory speed. A scan hears few of a site's access points."""

import numpy as np
from scipy.sparse import csc_array, csr_array

from adaloc.compiled import in_threads, kernel


@kernel
def _pack(table: np.ndarray, absent: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    counts = np.empty(len(table), np.int64)
    # Room for every cell, of which only the pages that are written take memory.
    values, columns = np.empty(table.size + 1), np.empty(table.size + 1, np.int32)
    used = np.uint64(0)
    for i in range(len(table)):
        row, before = table[i], used
        for j in range(len(row)):
            value = row[j]
            values[used], columns[used] = value, j
            used += np.uint64((not np.isnan(value)) & (value != absent))
        counts[i] = used - before
    return values[:used].copy(), columns[:used].copy(), counts


def sparse_rows(table: np.ndarray, absent: float = np.nan) -> csr_array:
    """The cells of a 2D array that are neither NaN nor `absent`."""
    by_column = table.flags.f_contiguous and not table.flags.c_contiguous
    lines = np.ascontiguousarray(table.T if by_column else table, dtype=float).view()
    lines.flags.writeable = False  # pandas hands out read-only arrays: compile for those alone
    step = max(1, 2**22 // max(1, lines.shape[1]))

    def pack(start: int, stop: int) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        return [_pack(lines[at : min(at + step, stop)], absent) for at in range(start, stop or 1, step)]

    parts = [part for share in in_threads(pack, len(lines), lines.size) for part in share]
    values, columns, counts = map(np.concatenate, zip(*parts, strict=True)) if parts[1:] else parts[0]
    starts = np.zeros(len(lines) + 1, np.int32)
    counts.cumsum(out=starts[1:])
    if by_column:
        return csc_array((values, columns, starts), shape=table.shape).tocsr()
    return csr_array((values, columns, starts), shape=table.shape)
