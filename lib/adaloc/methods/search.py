"""Exact nearest-neighbour search that touches only the access points a scan heard.

|a − b| = a + b − 2·min(a, b) and (a − b)² = a² + b² − 2ab. The last term vanishes wherever the query is 0,
so a distance is two totals less an overlap on the query's few columns. Sørensen's distance is Manhattan's
over the two totals. The map is stored by column, each from its first to its last non-zero row, as bytes
where readings are whole.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from adaloc.compiled import in_threads, kernel
from adaloc.errors import InputError, unknown

METRICS = {"manhattan": "manhattan", "euclidean": "euclidean", "sorensen": "braycurtis"}  # to SciPy's names
LANES = 64  # rows are handled in whole blocks of this many, so that no loop has a scalar tail
FAR = 2**15  # above every distance between rows of bytes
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
def _bound(least: np.ndarray, k: int, far: float) -> float:
    """A value that k of `least` do not exceed, and few more: found by bisection."""
    low, high, usable = far, 0.0, 0
    for value in least:
        if value < far:
            low, high, usable = min(low, value), max(high, value), usable + 1
    if usable < k:
        return far
    if k == 1:
        return low
    for _ in range(12):
        middle, count = (low + high) / 2, 0
        for i in range(len(least)):
            count += least[i] <= middle
        low, high = (middle, high) if count < k else (low, middle)
        if k <= count <= k + k // 16:
            break
    return high


@kernel
def _sort(distances: np.ndarray, rows: np.ndarray, result: np.ndarray) -> None:
    """Write `rows` to `result` by distance, keeping the order of equals: into buckets, then by insertion."""
    count, high = len(rows), 0.0
    if count > 16:
        for row in rows:
            high = max(high, distances[row])
        scale, places = (count - 1) / max(high, 1e-300), np.zeros(count + 1, np.int64)
        for row in rows:
            places[max(int(distances[row] * scale), 0) + 1] += 1
        for bucket in range(count):
            places[bucket + 1] += places[bucket]
        for row in rows:
            bucket = max(int(distances[row] * scale), 0)
            result[places[bucket]] = row
            places[bucket] += 1
        rows = result
    for i in range(count):
        row, at = rows[i], i
        while at and distances[result[at - 1]] > distances[row]:
            result[at] = result[at - 1]
            at -= 1
        result[at] = row


@kernel
def _select(
    distances: np.ndarray, k: int, slack: float, far: float, least: np.ndarray, room: np.ndarray
) -> int:
    """Put the k nearest rows and their ties at the front of `room[0]`, in order, and return how many."""
    rows, candidates, close_lanes, lanes = room[0], room[1], room[2], len(least)
    _fill(least, distances[:lanes], 0)
    for start in range(lanes, len(distances), lanes):
        _keep_least(least, distances[start : start + lanes])
    # The k-th least of the lanes' minima bounds the k-th distance, so few lanes need a second look.
    bound, close, count = _bound(least, k, far) + slack, 0, 0
    for lane in range(lanes):
        close_lanes[close] = lane
        close += least[lane] <= bound
    for start in range(0, len(distances), lanes):
        for i in range(close):
            row = start + close_lanes[i]
            if row < len(distances):
                candidates[count] = row
                count += (distances[row] <= bound) & (distances[row] < far)
    _sort(distances, candidates[:count], rows)
    kept = min(k, count)
    while kept < count and distances[rows[kept]] <= distances[rows[k - 1]] + slack:
        kept += 1
    return kept


@kernel
def _search(
    columns: tuple, queries: tuple, without: tuple, k: int, rounding: float, denominators: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    cells, offsets, first_rows, totals, size, squared = columns
    starts, heard, values, query_totals = queries
    barred_starts, barred = without
    far = np.inf if rounding else float(FAR)
    distances, room = np.empty_like(totals), np.empty((3, len(totals) + 1), np.int32)
    least = np.empty(min(len(totals), LANES * (1 + k // 16)), totals.dtype)
    ratios, least_ratios = np.empty(0 if denominators is None else size), np.empty(min(len(least), size))
    found_starts, used = np.zeros(len(query_totals) + 1, np.int64), 0
    found, found_distances = np.empty(k * len(query_totals), np.int64), np.empty(k * len(query_totals))
    scale = rounding * totals[:size].max() if rounding else 0.0
    for query, total in enumerate(query_totals):
        _fill(distances, totals, total)
        for cell in range(starts[query], starts[query + 1]):
            j = heard[cell]
            column = cells[offsets[j] : offsets[j + 1]]
            _subtract_overlap(distances[first_rows[j] :], column, values[cell], squared)
        first, last = (barred_starts[query], barred_starts[query + 1]) if len(barred) else (0, 0)
        if denominators is None:
            for at in range(first, last):
                distances[barred[at]] = far
            slack = scale + rounding * total
            count = _select(distances, k, slack, far, least, room)
        else:
            for row in range(size):
                ratios[row] = distances[row] / max(denominators[row] + total, 1e-300)
            for at in range(first, last):
                ratios[barred[at]] = np.inf
            slack = ROUNDING
            count = _select(ratios, k, slack, np.inf, least_ratios, room)
        if used + count > len(found):  # ties have taken up the room
            found = np.concatenate((found, np.empty(used + count, np.int64)))
            found_distances = np.concatenate((found_distances, np.empty(used + count)))
        for i in range(count):
            row = room[0, i]
            distance = distances[row] if denominators is None else ratios[row]
            distance = distance if distance > slack else 0.0
            found[used + i], found_distances[used + i] = row, np.sqrt(distance) if squared else distance
        used += count
        found_starts[query + 1] = used
    return found_starts, found[:used], found_distances[:used]


@kernel
def _totals(starts: np.ndarray, values: np.ndarray, squared: bool) -> tuple[np.ndarray, float, bool]:
    """Each row's sum, the least value, and whether the values fit 8 bits and any two sums stay below FAR."""
    totals, least, whole = np.zeros(len(starts) - 1), 0.0, not squared
    for row in range(len(totals)):
        total = 0.0
        for value in values[starts[row] : starts[row + 1]]:
            total += value * value if squared else value
            least = min(least, value)
            whole &= (value < 256) & (value == np.floor(value))
        totals[row] = total
        whole &= total < FAR / 2
    return totals, least, whole


class SparseSearch:
    """Exact search over sparse rows. It is fastest when similar rows are adjacent.

    `offset` is added to every cell of rows and queries alike, which changes only Sørensen's distance.
    """

    def __init__(self, rows: csr_array, metric: str = "manhattan", offset: float = 0) -> None:
        if metric not in METRICS:
            raise unknown("metric", metric, METRICS)
        self.size: int = rows.shape[0]
        self.width: int = rows.shape[1]
        self.squared = metric == "euclidean"
        *_, totals, self.whole = self._parts(rows)
        self.denominators = totals + 2 * offset * self.width if metric == "sorensen" else None
        # Padding rows are further from every query than any real row.
        padding = np.full(-self.size % LANES, FAR if self.whole else np.inf)
        self.totals = np.concatenate([totals, padding]).astype(np.uint16 if self.whole else float)

        by_column = rows.tocsc()
        counts = np.diff(by_column.indptr)
        self.first_rows, ends = np.zeros((2, len(counts)), np.int64)
        self.first_rows[counts > 0] = by_column.indices[by_column.indptr[:-1][counts > 0]] // LANES * LANES
        ends[counts > 0] = (by_column.indices[by_column.indptr[1:][counts > 0] - 1] // LANES + 1) * LANES
        self.offsets = np.concatenate([[0], np.cumsum(ends - self.first_rows)])
        self.cells = np.zeros(self.offsets[-1], np.uint8 if self.whole else float)
        places = by_column.indices + np.repeat(self.offsets[:-1] - self.first_rows, counts)
        self.cells[places] = by_column.data

    def _parts(self, rows: csr_array) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, bool]:
        """Starts, columns, values and totals, in the types the kernels take; and whether bytes suffice."""
        if rows.shape[1] > self.width:
            raise InputError(f"Expected {self.width} features as in training, found {rows.shape[1]}.")
        starts, values = rows.indptr.astype(np.int64), np.require(rows.data, float, ["C", "W"])
        totals, least, whole = _totals(starts, values, self.squared)
        if least < 0 and not self.squared:
            raise InputError("This distance needs features of 0 or more, such as dB above a floor.")
        return starts, np.require(rows.indices, np.int32, ["C", "W"]), values, totals, whole

    def query(self, queries: csr_array, k: int, without: csr_array | None = None) -> Neighbours:
        """The k nearest rows of each query, or all rows if there are fewer.

        `without` is queries × rows. A query never gets a row that has an entry there.
        """
        starts, heard, values, query_totals, whole = self._parts(queries)
        totals, rounding, k = self.totals, ROUNDING, min(k, self.size)
        if self.whole and whole:
            values, query_totals, rounding = values.astype(np.uint8), query_totals.astype(np.uint16), 0.0
        elif self.whole:
            totals = np.where(totals < FAR, totals, np.inf)
        columns = (self.cells, self.offsets, self.first_rows, totals, self.size, self.squared)
        barred_starts = starts if without is None else without.indptr.astype(np.int64)
        barred = heard[:0] if without is None else without.indices.astype(np.int32)

        def search(start: int, stop: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            part = (starts[start:], heard, values, query_totals[start:stop])
            return _search(columns, part, (barred_starts[start:], barred), k, rounding, self.denominators)

        cost = len(values) * totals.nbytes // 32 + (300 + 50 * k) * len(query_totals)
        parts = in_threads(search, len(query_totals), cost)
        if len(parts) == 1:
            return Neighbours(*parts[0])
        found_starts, rows, distances = zip(*parts, strict=True)
        counts = np.concatenate([[0], *map(np.diff, found_starts)])
        return Neighbours(np.cumsum(counts), np.concatenate(rows), np.concatenate(distances))


class BruteForceSearch:
    """scikit-learn's search, to time what Klus et al. timed. It breaks ties by row order."""

    def __init__(self, rows: csr_array, metric: str = "manhattan", offset: float = 0) -> None:
        from sklearn.neighbors import NearestNeighbors

        if metric not in METRICS:
            raise unknown("metric", metric, METRICS)
        self.size, self.offset = rows.shape[0], offset
        self.index = NearestNeighbors(algorithm="brute", metric=METRICS[metric]).fit(self._dense(rows))

    def _dense(self, rows: csr_array) -> np.ndarray:
        return rows.toarray() + self.offset if self.offset else rows.toarray()

    def query(self, queries: csr_array, k: int) -> Neighbours:
        distances, rows = self.index.kneighbors(self._dense(queries), min(k, self.size))
        return Neighbours(np.arange(len(rows) + 1) * rows.shape[1], rows.ravel(), distances.ravel())


SEARCHES: dict[str, type[SparseSearch | BruteForceSearch]] = {
    "adaloc": SparseSearch,
    "scikit-learn": BruteForceSearch,
}
