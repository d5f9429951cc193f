"""LDCE's main routine and postprocessing (Algorithm 1, lines 3 to 23), on the distance of Eq. 6.

Each cluster keeps its nearest older cluster in a heap. A merge only removes clusters or, when it makes a
final one, adds to distances, so an entry is never too high and is checked when it comes to the top.
"""

import heapq
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from adaloc.compiled import kernel, summing_kernel
from adaloc.methods.ldce.base_clusters import Floor
from adaloc.methods.ldce.walls import walls_between

EXPANDING, FINAL, GONE = 0, 1, 2
PER_CELL = 8  # base clusters, on average, in a cell of the grid that finds the nearest


class Clusters(NamedTuple):
    """Base clusters first, then one row for each merge. Members are chained from `first` to `last`."""

    state: np.ndarray
    sizes: np.ndarray
    centres: np.ndarray
    boxes: np.ndarray
    signal_rows: np.ndarray  # a merged cluster takes over a parent's row of `signals`
    signals: np.ndarray
    first: np.ndarray
    last: np.ndarray
    following: np.ndarray


@kernel
def cluster_distance(floor: Floor, c: Clusters, finals: np.ndarray, eta: float, a: int, b: int) -> float:
    """Eq. 6: Eq. 5 between two clusters' means, + η · the final clusters that lie between them."""
    ax, ay, bx, by = c.centres[a, 0], c.centres[a, 1], c.centres[b, 0], c.centres[b, 1]
    return (
        np.sqrt((ax - bx) ** 2 + (ay - by) ** 2)
        + floor.signal_penalty * _signal_distance(c.signals, c.signal_rows[a], c.signal_rows[b])
        + floor.wall_penalty * walls_between(floor.walls, ax, ay, bx, by)
        + eta * _finals_between(floor.points, c, finals, a, b)
    )


@summing_kernel
def _signal_distance(signals: np.ndarray, a: int, b: int) -> float:
    total = 0.0
    for j in range(signals.shape[1]):
        total += (signals[a, j] - signals[b, j]) ** 2
    return np.sqrt(total)


@kernel
def _finals_between(points: np.ndarray, c: Clusters, finals: np.ndarray, a: int, b: int) -> int:
    """The final clusters, other than a and b, with a member in the box between the two centres."""
    left, right = min(c.centres[a, 0], c.centres[b, 0]), max(c.centres[a, 0], c.centres[b, 0])
    bottom, top = min(c.centres[a, 1], c.centres[b, 1]), max(c.centres[a, 1], c.centres[b, 1])
    count, boxes = 0, c.boxes
    for f in finals:
        if boxes[f, 0] > right or boxes[f, 2] < left or boxes[f, 1] > top or boxes[f, 3] < bottom:
            continue
        scan = -1 if f in (a, b) else c.first[f]
        while scan >= 0 and not (left <= points[scan, 0] <= right and bottom <= points[scan, 1] <= top):
            scan = c.following[scan]
        count += scan >= 0
    return count


@kernel
def _nearest(
    floor: Floor, c: Clusters, finals: np.ndarray, eta: float, a: int, others: np.ndarray, least: float,
    nearest: int,
) -> tuple[float, int]:  # fmt: skip
    """The one of `others` closest to a (the lowest, of equals), if it beats `nearest` at distance `least`."""
    centres, signals, rows = c.centres, c.signals, c.signal_rows
    for b in others:
        # The first two terms of Eq. 6 are cheap, and rule out most.
        bound = np.sqrt((centres[a, 0] - centres[b, 0]) ** 2 + (centres[a, 1] - centres[b, 1]) ** 2)
        if (
            bound <= least
            and bound + floor.signal_penalty * _signal_distance(signals, rows[a], rows[b]) <= least
        ):
            distance = cluster_distance(floor, c, finals, eta, a, b)
            if distance < least or (distance == least and b < nearest):
                least, nearest = distance, b
    return least, nearest


class _Grid(NamedTuple):
    """Clusters by the cell of their centre: `heads` has each cell's latest, and `chain` the one before."""

    corner: np.ndarray
    cell: float
    heads: np.ndarray
    chain: np.ndarray


@kernel
def _cell(grid: _Grid, centres: np.ndarray, a: int) -> tuple[int, int]:
    x, y = centres[a, 0] - grid.corner[0], centres[a, 1] - grid.corner[1]
    return int(x / grid.cell), int(y / grid.cell)


@kernel
def _nearest_older(
    floor: Floor,
    c: Clusters,
    grid: _Grid,
    finals: np.ndarray,
    eta: float,
    a: int,
    limit: float,
    room: np.ndarray,
) -> tuple[float, int]:
    """Search rings of cells around a, until they are further away in metres than the best by Eq. 6."""
    heads, chain, state = grid.heads, grid.chain, c.state
    (across, up), least, nearest = _cell(grid, c.centres, a), limit, -1
    for ring in range(max(heads.shape)):
        if (ring - 1.000001) * grid.cell > least:
            break
        found = 0
        for i in range(max(across - ring, 0), min(across + ring + 1, heads.shape[0])):
            for j in range(up - ring, up + ring + 1, 1 if abs(i - across) == ring else 2 * ring):
                b = heads[i, j] if 0 <= j < heads.shape[1] else -1
                while b >= 0:
                    room[found] = b
                    found += (b < a) & (state[b] == EXPANDING)
                    while chain[b] >= 0 and state[chain[b]] != EXPANDING:
                        chain[b] = chain[chain[b]]
                    b = chain[b]
        if found:
            least, nearest = _nearest(floor, c, finals, eta, a, room[:found], least, nearest)
    return least, nearest


@kernel
def _merge(c: Clusters, a: int, b: int, new: int) -> None:
    c.state[a], c.state[b], c.state[new] = GONE, GONE, EXPANDING
    c.sizes[new] = c.sizes[a] + c.sizes[b]
    share = c.sizes[b] / c.sizes[new]
    for axis in range(2):
        c.centres[new, axis] = c.centres[a, axis] + share * (c.centres[b, axis] - c.centres[a, axis])
        c.boxes[new, axis] = min(c.boxes[a, axis], c.boxes[b, axis])
        c.boxes[new, axis + 2] = max(c.boxes[a, axis + 2], c.boxes[b, axis + 2])
    row, other = c.signal_rows[a], c.signal_rows[b]
    c.signal_rows[new] = row
    for j in range(c.signals.shape[1]):
        c.signals[row, j] += share * (c.signals[other, j] - c.signals[row, j])
    c.first[new], c.following[c.last[a]], c.last[new] = c.first[a], c.first[b], c.last[b]


@kernel
def _expand(
    floor: Floor, c: Clusters, grid: _Grid, stop_size: float, min_members: float, max_eps: float, eta: float
) -> tuple[np.ndarray, np.ndarray]:
    count = len(c.signals)
    finals, done = np.empty(count, np.int64), 0
    merges, made = np.empty((count, 4)), 0
    heap, room = [(0.0, 0, 0) for _ in range(0)], np.empty(count + 1, np.int64)
    waiting, filed = list(range(count - 1, -1, -1)), 0
    while waiting or heap:
        if waiting:
            a = waiting.pop()
            if a >= filed:
                cell = _cell(grid, c.centres, a)
                grid.chain[a], grid.heads[cell], filed = grid.heads[cell], a, a + 1
            distance, b = _nearest_older(floor, c, grid, finals[:done], eta, a, max_eps, room)
            if b >= 0:
                heapq.heappush(heap, (distance, b, a))
            continue
        distance, b, a = heapq.heappop(heap)
        if c.state[a] != EXPANDING:
            continue
        if c.state[b] != EXPANDING or cluster_distance(floor, c, finals[:done], eta, a, b) > distance:
            waiting.append(a)
            continue
        new = count + made
        _merge(c, b, a, new)
        merges[made, 0], merges[made, 1], merges[made, 2], merges[made, 3] = b, a, distance, c.sizes[new]
        made += 1
        if c.sizes[new] > stop_size:
            c.state[new], finals[done] = FINAL, new
            done += 1
        else:
            waiting.append(new)

    for a in range(count + made):
        if c.state[a] == EXPANDING and c.sizes[a] > min_members:
            c.state[a], finals[done] = FINAL, a
            done += 1
    labels, finals = np.full(len(floor.points), -1), finals[:done]
    for a in range(count + made):
        if c.state[a] == GONE:
            continue
        home = a if c.state[a] == FINAL else _nearest(floor, c, finals, eta, a, finals, 2 * max_eps, -1)[1]
        label, scan = (finals == home).argmax() if home >= 0 else -1, c.first[a]
        while scan >= 0:
            labels[scan], scan = label, c.following[scan]
    return labels, merges[:made]


def _start(floor: Floor, base: np.ndarray) -> Clusters:
    count = base.max() + 1
    members = np.argsort(base, kind="stable")[np.sum(base < 0) :]
    sizes = np.bincount(base[members])
    ends = np.cumsum(sizes)
    begins, points = ends - sizes, floor.points[members]
    following = np.full(len(base), -1)
    following[members[:-1]] = members[1:]
    following[members[ends - 1]] = -1
    starts, columns, values = floor.signals
    scans = csr_array((values, columns, starts), shape=(len(base), floor.access_points))
    mean = csr_array((1 / sizes[base[members]], (base[members], members)), shape=(count, len(base)))
    # Offsets from the first member keep the centre of a repeated position exact.
    centres = (
        points[begins] + np.add.reduceat(points - points[begins][base[members]], begins) / sizes[:, None]
    )

    def with_room(array: np.ndarray) -> np.ndarray:
        return np.concatenate([array, np.zeros_like(array)])

    return Clusters(
        state=np.repeat([EXPANDING, GONE], count),
        sizes=with_room(sizes),
        centres=with_room(centres),
        boxes=with_room(
            np.hstack([np.minimum.reduceat(points, begins), np.maximum.reduceat(points, begins)])
        ),
        signal_rows=with_room(np.arange(count)),
        signals=(mean @ scans).toarray(),
        first=with_room(members[begins]),
        last=with_room(members[ends - 1]),
        following=following,
    )


def expand(
    floor: Floor, base: np.ndarray, stop_size: float, min_members: float, max_eps: float, eta: float
) -> tuple[np.ndarray, np.ndarray]:
    """The final cluster of each scan (−1 for noise), and the merges as rows of a, b, distance, size.

    As in SciPy's linkage, merge i makes the cluster numbered i plus the number of base clusters.
    """
    if base.max() < 0:
        return base.copy(), np.empty((0, 4))
    clusters, count = _start(floor, base), base.max() + 1
    centres = clusters.centres[:count]
    extent = np.ptp(centres, axis=0)
    cell = max(extent.max() * np.sqrt(PER_CELL / count), 0.01)
    grid = _Grid(
        centres.min(axis=0), cell, np.full((extent // cell).astype(int) + 2, -1), np.full(2 * count, -1)
    )
    return _expand(floor, clusters, grid, *map(float, (stop_size, min_members, max_eps, eta)))
