"""From ink on a grid of pixels to the centre lines of its strokes."""

import numpy as np
import shapely
from scipy import ndimage
from skimage.morphology import skeletonize

TOLERANCE = 1.5  # pixels by which a wall may leave the skeleton


def centre_lines(ink: np.ndarray) -> np.ndarray:
    """LineStrings along the middle of each stroke, in (column, row) of pixel centres."""
    ink = _without_pinholes(ink)
    lines = _merge(_links(skeletonize(ink)))
    if len(lines):
        lines = _merge(lines[~_is_spur(lines, ink)])
    return shapely.simplify(lines, TOLERANCE)


def segments(lines: np.ndarray) -> np.ndarray:
    """The (W, 4) straight pieces of LineStrings, each once, in an order that the drawing does not affect."""
    points, line = shapely.get_coordinates(lines, return_index=True)
    walls = np.hstack([points[:-1], points[1:]])[line[:-1] == line[1:]]
    x1, y1, x2, y2 = walls.T
    backwards = (x1 > x2) | ((x1 == x2) & (y1 > y2))
    walls = np.where(backwards[:, None], walls[:, [2, 3, 0, 1]], walls)
    return np.unique(walls[(x1 != x2) | (y1 != y2)], axis=0)


def outline(walls: np.ndarray, gap: float = 3.0) -> shapely.Geometry | None:
    """What the walls enclose, once openings up to `gap` metres are closed; their hull if that is little."""
    lines = shapely.linestrings(walls.reshape(-1, 2, 2))
    grown = shapely.union_all(shapely.buffer(lines, gap / 2, quad_segs=4))
    filled = shapely.union_all(shapely.polygons(shapely.get_exterior_ring(shapely.get_parts(grown))))
    enclosed = filled.buffer(-gap / 2).simplify(0.05)
    hull = shapely.multilinestrings(lines).convex_hull
    if hull.area == 0:
        return None
    return enclosed if enclosed.area > 0.2 * hull.area else hull


def _without_pinholes(ink: np.ndarray) -> np.ndarray:
    """Each speck of background inside a stroke would split its centre line in two."""
    edge = np.count_nonzero(ink[1:] != ink[:-1]) + np.count_nonzero(ink[:, 1:] != ink[:, :-1])
    stroke = 2 * np.count_nonzero(ink) / (edge + 1)
    holes, _ = ndimage.label(~ink)
    return ink | (np.bincount(holes.ravel()) < stroke**2)[holes]


def _links(skeleton: np.ndarray) -> np.ndarray:
    """A short line between each two neighbouring pixels."""
    grid = np.pad(skeleton, 1)
    row, column = np.nonzero(grid)
    pairs = []
    for down, right in ((0, 1), (1, 0), (1, 1), (1, -1)):
        linked = grid[row + down, column + right]
        if down and right:  # a diagonal beside two straight links would close a triangle
            linked &= ~grid[row + down, column] & ~grid[row, column + right]
        pairs.append(np.column_stack([column, row, column + right, row + down])[linked])
    return shapely.linestrings(np.vstack(pairs).reshape(-1, 2, 2) - 1.0)


def _merge(lines: np.ndarray) -> np.ndarray:
    return shapely.get_parts(shapely.line_merge(shapely.multilinestrings(lines))) if len(lines) else lines


def _is_spur(lines: np.ndarray, ink: np.ndarray) -> np.ndarray:
    """Thinning leaves whiskers in corners and bumps: loose ends shorter than their stroke is wide."""
    ends = np.stack([shapely.get_coordinates(shapely.get_point(lines, end)) for end in (0, -1)], axis=1)
    _, node, degree = np.unique(ends.reshape(-1, 2), axis=0, return_inverse=True, return_counts=True)
    loose = (degree[node].reshape(-1, 2) == 1).sum(axis=1)
    column, row = ends.astype(int).T
    radius = ndimage.distance_transform_cdt(np.pad(ink, 1))[row + 1, column + 1].max(axis=0)
    return (loose == 1) & (shapely.length(lines) < 2 * radius)
