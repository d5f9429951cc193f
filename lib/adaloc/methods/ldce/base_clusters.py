"""LDCE's base clusters: DBSCAN on the distance of Eq. 5, without a distance matrix.

Eq. 5 is never below the distance in metres, so only scans in adjacent cells of an eps-sized grid are
compared, and a pair that is already connected is skipped. The labels equal scikit-learn's.
"""

from typing import NamedTuple

import numpy as np

from adaloc.compiled import kernel
from adaloc.methods.ldce.walls import WallGrid, walls_between


class Floor(NamedTuple):
    """What Eq. 5 and 6 measure. `signals` is the (starts, columns, values) of sparse, scaled scans."""

    points: np.ndarray
    signals: tuple[np.ndarray, np.ndarray, np.ndarray]
    access_points: int
    walls: WallGrid
    wall_penalty: float
    signal_penalty: float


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


@kernel
def _within(floor: Floor, u: int, v: int, metres: float, eps: float) -> bool:
    """Whether Eq. 5 is at most eps, for scans that are `metres` apart."""
    signal = floor.signal_penalty * _signal_distance(floor.signals, u, v)
    if metres + signal > eps:
        return False
    p = floor.points
    return (
        metres + floor.wall_penalty * walls_between(floor.walls, p[u, 0], p[u, 1], p[v, 0], p[v, 1]) + signal
        <= eps
    )


@kernel
def _dbscan(floor: Floor, order: np.ndarray, spans: np.ndarray, eps: float, min_samples: int) -> np.ndarray:
    """`order[spans[u, i, 0]:spans[u, i, 1]]`, for i below 3, are the scans in the nine cells around u."""
    size, x, y = len(order), floor.points[:, 0], floor.points[:, 1]
    core = np.zeros(size, np.bool_)
    for u in range(size):
        count = 0
        for i in range(3):
            for at in range(spans[u, i, 0], spans[u, i, 1]):
                if count == min_samples:
                    break
                v = order[at]
                metres = np.sqrt((x[u] - x[v]) ** 2 + (y[u] - y[v]) ** 2)
                count += metres <= eps and _within(floor, u, v, metres, eps)
        core[u] = count == min_samples

    labels, stack, cluster = np.full(size, -1), np.empty(size, np.int64), 0
    for seed in range(size):
        if labels[seed] >= 0 or not core[seed]:
            continue
        labels[seed], stack[0], depth = cluster, seed, 1
        while depth:
            depth -= 1
            u = stack[depth]
            for i in range(3):
                for at in range(spans[u, i, 0], spans[u, i, 1]):
                    v = order[at]
                    if labels[v] < 0:
                        metres = np.sqrt((x[u] - x[v]) ** 2 + (y[u] - y[v]) ** 2)
                        if metres <= eps and _within(floor, u, v, metres, eps):
                            labels[v], stack[depth] = cluster, v
                            depth += core[v]
        cluster += 1
    return labels


def base_clusters(floor: Floor, eps: float, min_samples: int) -> np.ndarray:
    """The base cluster of each scan, −1 for noise."""
    cells = ((floor.points - floor.points.min(axis=0)) // max(eps * 1.000001, 0.01)).astype(np.int64) + 1
    keys = cells[:, 0] * 2**31 + cells[:, 1]  # ±1 is the cell above or below, ±2³¹ the one beside
    order = np.argsort(keys, kind="stable")
    around = keys[:, None, None] + np.array([0, -(2**31), 2**31])[:, None] + np.array([-1, 2])
    return _dbscan(floor, order, np.searchsorted(keys[order], around), float(eps), int(min_samples))
