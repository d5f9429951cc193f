"""Counting the walls between two points."""

from typing import Any, NamedTuple

import numpy as np

from adaloc.compiled import kernel
from adaloc.floorplan import wall_array


class WallGrid(NamedTuple):
    """Walls filed under the square cells that their bounding boxes touch."""

    walls: np.ndarray
    corner: np.ndarray
    cell: float
    side: int
    first_cells: np.ndarray
    starts: np.ndarray
    members: np.ndarray


def wall_grid(walls: Any) -> WallGrid:
    walls = np.array(wall_array(walls))
    ends = walls.reshape(-1, 2, 2)
    corner = ends.min(axis=(0, 1)) if len(walls) else np.zeros(2)
    side = int(np.sqrt(len(walls))) + 1
    cell = (float((ends - corner).max(initial=0)) + 1) / side
    low, high = (((bound - corner) / cell).astype(np.int64) for bound in (ends.min(axis=1), ends.max(axis=1)))
    spans = high - low + 1
    counts = spans.prod(axis=1)
    wall = np.repeat(np.arange(len(walls)), counts)
    across, up = np.divmod(np.arange(len(wall)) - (np.cumsum(counts) - counts)[wall], spans[wall, 1])
    cells = (low[wall, 0] + across) * side + low[wall, 1] + up
    order = np.argsort(cells, kind="stable")
    return WallGrid(
        walls, corner, cell, side, low, np.searchsorted(cells[order], np.arange(side**2 + 1)), wall[order]
    )


@kernel
def _straddles(
    ax: float, ay: float, bx: float, by: float, cx: float, cy: float, dx: float, dy: float
) -> bool:
    """Whether c and d do not lie strictly on one side of the line through a and b."""
    side_of_c = (bx - ax) * (cy - ay) - (by - ay) * (cx - ax)
    side_of_d = (bx - ax) * (dy - ay) - (by - ay) * (dx - ax)
    return side_of_c * side_of_d <= 0


@kernel
def walls_between(grid: WallGrid, ax: float, ay: float, bx: float, by: float) -> int:
    """How many walls the straight line from a to b meets; 0 if the points coincide."""
    if ax == bx and ay == by:
        return 0
    left, right, bottom, top = min(ax, bx), max(ax, bx), min(ay, by), max(ay, by)
    walls, corner, cell, side, first_cells, starts, members = grid
    first_i, first_j = max(int((left - corner[0]) / cell), 0), max(int((bottom - corner[1]) / cell), 0)
    count = 0
    for i in range(first_i, min(int((right - corner[0]) / cell) + 1, side)):
        for j in range(first_j, min(int((top - corner[1]) / cell) + 1, side)):
            for at in range(starts[i * side + j], starts[i * side + j + 1]):
                w = members[at]
                # A wall is filed in several cells: look at it in the first that both boxes share.
                if i != max(first_i, first_cells[w, 0]) or j != max(first_j, first_cells[w, 1]):
                    continue
                cx, cy, dx, dy = walls[w, 0], walls[w, 1], walls[w, 2], walls[w, 3]
                if max(cx, dx) < left or min(cx, dx) > right or max(cy, dy) < bottom or min(cy, dy) > top:
                    continue
                if _straddles(ax, ay, bx, by, cx, cy, dx, dy):
                    count += _straddles(cx, cy, dx, dy, ax, ay, bx, by)
    return count


@kernel
def _count_all(grid: WallGrid, lines: np.ndarray) -> np.ndarray:
    counts = np.empty(len(lines), np.int64)
    for i in range(len(lines)):
        counts[i] = walls_between(grid, lines[i, 0], lines[i, 1], lines[i, 2], lines[i, 3])
    return counts


def count_walls(starts: Any, ends: Any, walls: Any) -> np.ndarray:
    """The number of walls between each start and end, both (..., 2) in metres.

    >>> count_walls([[0, 0]], [[4, 0]], [[1, -1, 1, 1], [9, -1, 9, 1]]).tolist()
    [1]
    """
    lines = np.concatenate(np.broadcast_arrays(starts, ends), axis=-1).astype(float)
    return _count_all(wall_grid(walls), np.ascontiguousarray(lines.reshape(-1, 4))).reshape(lines.shape[:-1])
