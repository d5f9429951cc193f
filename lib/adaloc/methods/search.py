"""Exact nearest-neighbour search that touches only the access points a scan heard.

|a − b| = a + b − 2·min(a, b) and (a − b)² = a² + b² − 2ab. The last term vanishes wherever the query is 0,
so a distance is two totals less an overlap on the query's few columns. The map is stored by column, each
from its first to its last non-zero row, as bytes where readings are whole.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from adaloc.compiled import in_threads, kernel
from adaloc.errors import InputError, unknown

LANES = 64  # rows are handled in whole blocks of this many, so that no loop has a scalar tail
ROUNDING = 1e-12  # fractional distances this close, relative to the totals, are ties


class Neighbours(NamedTuple):
    """Query i has `rows[starts[i]:starts[i + 1]]`, nearest first: k of them, and any tied with the k-th."""

    starts: np.ndarray
    rows: np.ndarray
    distances: np.ndarray


@kernel
def _subtract_overlap(distances: np.ndarray, column: np.ndarray, value: float, squared: bool) -> None:
    if squared:
        for i in range(len(column)):
            distances[i] -= 2 * column[i] * value
    else:
        for i in range(len(column)):
            distances[i] -= 2 * min(column[i], value)


@kernel
def _keep_least(least: np.ndarray, block: np.ndarray) -> None:
    for i in range(len(block)):
        least[i] = min(least[i], block[i])


@kernel
def _fill(distances: np.ndarray, totals: np.ndarray, total: float) -> None:
    for i in range(len(totals)):
        distances[i] = totals[i] + total


@kernel
def _select(
    distances: np.ndarray, least: np.ndarray, k: int, slack: float, rows: np.ndarray, best: np.ndarray
) -> int:
    """Put the k nearest rows and their ties at the front of `rows`, in order, and return how many."""
    lanes = len(least)
    _fill(least, distances[:lanes], 0)
    for start in range(lanes, len(distances), lanes):
        _keep_least(least, distances[start : start + lanes])
    # The k-th least of the lanes' minima bounds the k-th distance, so few lanes need a second look.
    best[:] = np.inf
    for value in least:
        at = k - 1
        if value < best[at]:
            while at and best[at - 1] > value:
                best[at] = best[at - 1]
                at -= 1
            best[at] = value
    bound, count = best[k - 1] + slack, 0
    for lane in range(lanes):
        if least[lane] <= bound:
            for row in range(lane, len(distances), lanes):
                if distances[row] <= bound:
                    rows[count] = row
                    count += 1
    if count > 64:  # many ties: rows in order leave little for the insertion below to move
        rows[:count].sort()
    kept = 0
    for row in rows[:count]:
        value, at = distances[row], kept
        if kept >= k and value > distances[rows[k - 1]] + slack:
            continue
        while at and (distances[rows[at - 1]], rows[at - 1]) > (value, row):
            rows[at] = rows[at - 1]
            at -= 1
        rows[at] = row
        kept += 1
        while kept > k and distances[rows[kept - 1]] > distances[rows[k - 1]] + slack:
            kept -= 1
    return kept


@kernel
def _search(
    queries: tuple, query_totals: np.ndarray, columns: tuple, totals: np.ndarray, k: int, squared: bool,
    rounding: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:  # fmt: skip
    starts, heard, values = queries
    cells, offsets, first_rows, size = columns
    distances, rows, best = np.empty_like(totals), np.empty(len(totals), np.int64), np.empty(k)
    least = np.empty(min(len(totals), LANES * (1 + k // 16)), totals.dtype)
    counts = np.empty(len(query_totals), np.int64)
    found, found_distances = [np.int64(0) for _ in range(0)], [0.0 for _ in range(0)]
    scale = rounding * totals[:size].max()
    for query, total in enumerate(query_totals):
        _fill(distances, totals, total)
        for cell in range(starts[query], starts[query + 1]):
            j = heard[cell]
            column = cells[offsets[j] : offsets[j + 1]]
            _subtract_overlap(distances[first_rows[j] :], column, values[cell], squared)
        slack = scale + rounding * total
        counts[query] = _select(distances, least, k, slack, rows, best)
        for row in rows[: counts[query]]:
            found.append(row)
            found_distances.append(float(distances[row]) if distances[row] > slack else 0.0)
    return counts, np.array(found), np.array(found_distances)


def _are_bytes(values: np.ndarray, totals: np.ndarray) -> bool:
    """Whether the values fit 8 bits, and two totals and the padding 16."""
    return bool(
        values.max(initial=0) < 256 and totals.max(initial=0) < 2**14 and (values == np.rint(values)).all()
    )


class SparseSearch:
    """Exact Manhattan or Euclidean search over sparse rows. It is fastest when similar rows are adjacent."""

    def __init__(self, rows: csr_array, metric: str = "manhattan") -> None:
        if metric not in ("manhattan", "euclidean"):
            raise unknown("metric", metric, ["manhattan", "euclidean"])
        self.size, self.squared = rows.shape[0], metric == "euclidean"
        totals = self._totals(rows)
        self.whole = not self.squared and _are_bytes(rows.data, totals)
        # Padding rows are further from every query than any real row.
        padding = np.full(-self.size % LANES, 2**15 if self.whole else np.inf)
        self.totals = np.concatenate([totals, padding]).astype(np.uint16 if self.whole else float)

        by_column = rows.tocsc()
        counts = np.diff(by_column.indptr)
        self.first_rows, ends = np.zeros((2, len(counts)), np.int64)
        self.first_rows[counts > 0] = by_column.indices[by_column.indptr[:-1][counts > 0]] // LANES * LANES
        ends[counts > 0] = (by_column.indices[by_column.indptr[1:][counts > 0] - 1] // LANES + 1) * LANES
        self.offsets = np.concatenate([[0], np.cumsum(ends - self.first_rows)])
        self.cells = np.zeros(self.offsets[-1], np.uint8 if self.whole else float)
        self.cells[by_column.indices + np.repeat(self.offsets[:-1] - self.first_rows, counts)] = (
            by_column.data
        )

    def _totals(self, rows: csr_array) -> np.ndarray:
        if self.squared:
            return rows.multiply(rows).sum(axis=1)
        if rows.data.min(initial=0) < 0:
            raise InputError("The Manhattan search needs features of 0 or more, such as dB above a floor.")
        return rows @ np.ones(rows.shape[1])

    def query(self, queries: csr_array, k: int) -> Neighbours:
        """The k nearest rows of each query, or all rows if there are fewer."""
        values, query_totals, totals = queries.data, self._totals(queries), self.totals
        rounding = ROUNDING
        if self.whole and _are_bytes(values, query_totals):
            values, query_totals, rounding = values.astype(np.uint8), query_totals.astype(np.uint16), 0.0
        elif self.whole:
            totals = np.where(np.arange(len(totals)) < self.size, totals, np.inf)
        starts, heard = queries.indptr.astype(np.int64), queries.indices.astype(np.int32, copy=False)
        columns = (self.cells, self.offsets, self.first_rows, self.size)

        def search(start: int, stop: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            part = (starts[start : stop + 1], heard, values)
            wanted = min(k, self.size)
            return _search(part, query_totals[start:stop], columns, totals, wanted, self.squared, rounding)

        parts = in_threads(search, queries.shape[0], queries.nnz * self.size // 32)
        counts, rows, distances = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
        distances = np.sqrt(distances) if self.squared else distances
        return Neighbours(np.concatenate([[0], np.cumsum(counts)]), rows, distances)


class BruteForceSearch:
    """scikit-learn's search, to time what Klus et al. timed. It breaks ties by row order."""

    def __init__(self, rows: csr_array, metric: str = "manhattan") -> None:
        from sklearn.neighbors import NearestNeighbors

        self.size = rows.shape[0]
        self.index = NearestNeighbors(algorithm="brute", metric=metric).fit(rows.toarray())

    def query(self, queries: csr_array, k: int) -> Neighbours:
        distances, rows = self.index.kneighbors(queries.toarray(), min(k, self.size))
        return Neighbours(np.arange(len(rows) + 1) * rows.shape[1], rows.ravel(), distances.ravel())


SEARCHES: dict[str, type[SparseSearch | BruteForceSearch]] = {
    "adaloc": SparseSearch,
    "scikit-learn": BruteForceSearch,
}
