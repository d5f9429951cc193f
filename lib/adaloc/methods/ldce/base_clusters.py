"""LDCE's base clusters: DBSCAN on the distance of Eq. 5, without a distance matrix.

Eq. 5 is never below the distance in metres, so only scans in adjacent cells of an eps-sized grid are
compared, and short sketches of their signals rule out most of those. The labels equal scikit-learn's.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from adaloc.compiled import in_threads, kernel, summing_kernel
from adaloc.methods.ldce.walls import WallGrid, walls_between

SKETCH_SIZE = 64
SKETCH_ROUNDING = 1e-3  # more than single precision can add to the distance between two sketches


class Floor(NamedTuple):
    """What Eq. 5 and 6 measure. `signals` is the (starts, columns, values) of sparse, scaled scans."""

    points: np.ndarray
    signals: tuple[np.ndarray, np.ndarray, np.ndarray]
    access_points: int
    walls: WallGrid
    wall_penalty: float
    signal_penalty: float
    sketches: np.ndarray


@partial(kernel, fastmath=False)  # or it would take on its caller's freedom to add in any order
def scan_distance(floor: Floor, u: int, v: int) -> float:
    """Eq. 5: the metres between two scans + θ · the walls between them + ζ · their signals' distance."""
    p = floor.points
    metres = np.sqrt((p[u, 0] - p[v, 0]) ** 2 + (p[u, 1] - p[v, 1]) ** 2)
    walls = walls_between(floor.walls, p[u, 0], p[u, 1], p[v, 0], p[v, 1])
    return metres + floor.wall_penalty * walls + floor.signal_penalty * _signal_distance(floor.signals, u, v)


@kernel
def _signal_distance(signals: tuple, u: int, v: int) -> float:
    starts, columns, values = signals
    a, b, total = starts[u], starts[v], 0.0
    while a < starts[u + 1] and b < starts[v + 1]:
        from_a, from_b = columns[a] <= columns[b], columns[b] <= columns[a]
        total += (values[a] * from_a - values[b] * from_b) ** 2
        a, b = a + from_a, b + from_b
    for rest in range(a, starts[u + 1]):
        total += values[rest] ** 2
    for rest in range(b, starts[v + 1]):
        total += values[rest] ** 2
    return np.sqrt(total)


def sketch(signals: csr_array) -> np.ndarray:
    """Each scan's norm over a few groups of access points. Sketches are never further apart than scans."""
    groups = min(SKETCH_SIZE, 32 * (1 + signals.shape[1] // 33))  # whole vector registers
    squares = (signals.data**2, signals.indices % groups, signals.indptr)
    return np.sqrt(csr_array(squares, (signals.shape[0], groups)).toarray()).astype(np.float32)


class _Grid(NamedTuple):
    """The scans in `order` of their cells. The three rows of `spans[cells[i]]` bound the nine around i."""

    order: np.ndarray
    cells: np.ndarray
    spans: np.ndarray
    points: np.ndarray
    sketches: np.ndarray


def _grid(floor: Floor, eps: float) -> _Grid:
    corner, side = floor.points.min(axis=0), max(eps * 1.000001, 0.01)
    across, up = ((floor.points - corner) / side).astype(np.int64).T + 1
    keys = across * 2**31 + up  # ±1 is the cell above or below, ±2³¹ the one beside
    order = np.argsort(keys, kind="stable")
    occupied, cells = np.unique(keys[order], return_inverse=True)
    around = occupied[:, None, None] + np.array([0, -(2**31), 2**31])[:, None] + np.array([-1, 2])
    spans = np.searchsorted(keys[order], around)
    return _Grid(order, cells, spans, floor.points[order], floor.sketches[order])


@summing_kernel
def _neighbours(
    floor: Floor, grid: _Grid, i: int, eps: float, most: int, skips: np.ndarray, found: np.ndarray
) -> int:
    """Write to `found` up to `most` scans within eps of scan i, itself included, and return how many.

    Scans are numbered in the grid's order. Where `skips[j]` is above j, those up to it are passed over.
    """
    order, cells, spans, points, sketches = grid
    count, x, y = 0, points[i, 0], points[i, 1]
    for side in range(3):
        j, stop = spans[cells[i], side, 0], spans[cells[i], side, 1]
        while j < stop:
            if skips[j] > j:
                skips[j] = skips[skips[j]]
                j = skips[j]
                continue
            squared_metres = (x - points[j, 0]) ** 2 + (y - points[j, 1]) ** 2
            if squared_metres <= 1.000001 * eps * eps:
                total = np.float32(0)
                for group in range(sketches.shape[1]):
                    gap = sketches[i, group] - sketches[j, group]
                    total += gap * gap
                least = np.sqrt(squared_metres) + floor.signal_penalty * (np.sqrt(total) - SKETCH_ROUNDING)
                if least <= eps and scan_distance(floor, order[i], order[j]) <= eps:
                    found[count] = j
                    count += 1
                    if count == most:
                        return count
            j += 1
    return count


@kernel
def _counts(floor: Floor, grid: _Grid, scans: np.ndarray, eps: float, most: int) -> np.ndarray:
    """How many scans lie within eps of each of these, counting no further than `most`."""
    size = len(grid.order)
    counts, skips, found = np.ones(len(scans), np.int64), np.arange(size + 1), np.empty(size, np.int64)
    for at in range(len(scans) if most > 1 else 0):
        counts[at] = _neighbours(floor, grid, scans[at], eps, most, skips, found)
    return counts


@kernel
def _dbscan(floor: Floor, grid: _Grid, counts: np.ndarray, eps: float, min_samples: int) -> np.ndarray:
    """Grow a cluster from each core scan in turn. Labelled scans, and lone ones, are skipped from then on."""
    size = len(grid.order)
    labels, skips, cluster = np.full(size, -1), np.arange(size + 1), 0
    stack, found = np.empty(size, np.int64), np.empty(size, np.int64)
    if min_samples > 1:
        skips[:-1] += counts == 1
    for seed in np.argsort(grid.order):
        if skips[seed] > seed or counts[seed] < min_samples:
            continue
        labels[grid.order[seed]], skips[seed], stack[0], depth = cluster, seed + 1, seed, 1
        while depth:
            depth -= 1
            for at in range(_neighbours(floor, grid, stack[depth], eps, size, skips, found)):
                j = found[at]
                labels[grid.order[j]], skips[j], stack[depth] = cluster, j + 1, j
                depth += counts[j] >= min_samples
        cluster += 1
    return labels


def base_clusters(floor: Floor, eps: float, min_samples: int) -> np.ndarray:
    """The base cluster of each scan, −1 for noise."""
    grid, eps, min_samples = _grid(floor, eps), float(eps), int(min_samples)

    def count(start: int, stop: int) -> np.ndarray:
        return _counts(floor, grid, np.arange(start, stop), eps, min_samples)

    counts = np.concatenate(in_threads(count, len(grid.order), 100 * len(grid.order)))
    return _dbscan(floor, grid, counts, eps, min_samples)


def lone_share(floor: Floor, eps: float, sample: int) -> float:
    """The share of a random sample of the scans that have no other scan within eps."""
    size = len(floor.points)
    scans = np.sort(np.random.default_rng(0).choice(size, min(sample, size), replace=False))
    return float(np.mean(_counts(floor, _grid(floor, eps), scans, float(eps), 2) == 1))
