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
    floor: Floor, c: Clusters, finals: np.ndarray, eta: float, a: int, others: np.ndarray, limit: float
) -> tuple[float, int]:
    """The one of `others` closest to a by Eq. 6 (the lowest, of equals), or −1 if none is below `limit`."""
    ax, ay = c.centres[a, 0], c.centres[a, 1]
    metres = np.empty(len(others))
    for i, b in enumerate(others):
        metres[i] = np.sqrt((ax - c.centres[b, 0]) ** 2 + (ay - c.centres[b, 1]) ** 2)
    least, nearest = limit, -1
    closest = int(metres.argmin()) if len(others) else 0
    for step in range(len(others)):
        i = (closest + step) % len(others)  # a good first bound spares most of the costly terms
        b, distance = others[i], metres[i]
        if distance <= least:
            distance += floor.signal_penalty * _signal_distance(c.signals, c.signal_rows[a], c.signal_rows[b])
        if distance <= least:
            distance += floor.wall_penalty * walls_between(
                floor.walls, ax, ay, c.centres[b, 0], c.centres[b, 1]
            )
        if distance <= least:
            distance += eta * _finals_between(floor.points, c, finals, a, b)
        if distance < least or (distance == least and b < nearest):
            least, nearest = distance, b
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
    floor: Floor, c: Clusters, stop_size: float, min_members: float, max_eps: float, eta: float
) -> tuple[np.ndarray, np.ndarray]:
    count = len(c.signals)
    finals, done = np.empty(count, np.int64), 0
    merges, made = np.empty((count, 4)), 0

    # Clusters are chained by grid cell. Those within max_eps lie in the nine cells around.
    left, bottom = c.centres[:count, 0].min(), c.centres[:count, 1].min()
    extent = max(c.centres[:count, 0].max() - left, c.centres[:count, 1].max() - bottom)
    cell = max(max_eps * 1.000001, extent / 1000)
    side = int(extent / cell) + 4
    heads, chain, around = np.full((side, side), -1), np.full(2 * count, -1), np.empty(count, np.int64)

    heap, waiting, filed = [(0.0, 0, 0) for _ in range(0)], list(range(count - 1, -1, -1)), 0
    while waiting or heap:
        if waiting:
            a, found = waiting.pop(), 0
            i, j = int((c.centres[a, 0] - left) / cell) + 1, int((c.centres[a, 1] - bottom) / cell) + 1
            if a >= filed:
                chain[a], heads[i, j], filed = heads[i, j], a, a + 1
            for near in range(9):
                b = heads[i + near // 3 - 1, j + near % 3 - 1]
                while b >= 0:
                    if b < a and c.state[b] == EXPANDING:
                        around[found] = b
                        found += 1
                    while chain[b] >= 0 and c.state[chain[b]] != EXPANDING:
                        chain[b] = chain[chain[b]]
                    b = chain[b]
            distance, b = _nearest(floor, c, finals[:done], eta, a, around[:found], max_eps)
            if b >= 0:
                heapq.heappush(heap, (distance, b, a))
            continue
        distance, b, a = heapq.heappop(heap)
        if c.state[a] != EXPANDING:
            continue
        around[0] = b
        if (
            c.state[b] != EXPANDING
            or _nearest(floor, c, finals[:done], eta, a, around[:1], max_eps)[0] > distance
        ):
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
        home = a if c.state[a] == FINAL else _nearest(floor, c, finals, eta, a, finals, 2 * max_eps)[1]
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
    return _expand(
        floor, _start(floor, base), float(stop_size), float(min_members), float(max_eps), float(eta)
    )
