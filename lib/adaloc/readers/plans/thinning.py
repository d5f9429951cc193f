"""Walls drawn with thickness, as polygons or as double lines, reduced to one line each."""

import numpy as np
import shapely
from PIL import Image, ImageDraw

from adaloc.readers.plans.tracing import centre_lines, segments

DOUBLE = 0.6  # metres between two parallel lines that are the faces of one wall
NARROW = 0.8  # a closed space narrower than a door is the inside of a wall
THICK = 1.5  # a long polygon up to this wide is a wall, and a wider one is a room
PIXEL = 0.03
MAX_PIXELS = 25e6


def single_lines(shapes: np.ndarray) -> np.ndarray:
    """LineStrings with one line to a wall. Lines that stand alone are kept exactly."""
    is_polygon = shapely.get_dimensions(shapes) == 2
    polygons = shapes[is_polygon]
    walls = segments(np.concatenate([shapes[~is_polygon], shapely.get_rings(polygons)])).reshape(-1, 2, 2)
    lines = shapely.linestrings(walls)
    solids = np.concatenate([polygons[is_strip(polygons)], _between_double_lines(walls)])
    edges = shapely.union_all(np.concatenate([lines, shapely.boundary(solids)]), grid_size=1e-3)
    faces = shapely.get_parts(shapely.polygonize(shapely.get_parts(edges)))
    solids = np.concatenate([solids, faces[_sides(faces)[0] < NARROW]])
    if not len(solids):
        return lines
    touching = np.unique(shapely.STRtree(lines).query(solids, "dwithin", distance=PIXEL)[1])
    return np.concatenate([np.delete(lines, touching), _traced(solids, lines[touching])])


def is_strip(polygons: np.ndarray) -> np.ndarray:
    """Which polygons have the shape of a wall."""
    width, length = _sides(polygons)
    return (width < THICK) & (length > 2 * width)


def _sides(polygons: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Width and length of the rectangle with the same area and perimeter, which suits bent strips too."""
    quarter = shapely.length(polygons) / 4
    spread = np.sqrt(np.maximum(quarter**2 - shapely.area(polygons), 0))
    return quarter - spread, quarter + spread


def _between_double_lines(walls: np.ndarray) -> np.ndarray:
    """The strip between each two segments that run side by side."""
    lines = shapely.linestrings(walls)
    first, second = shapely.STRtree(lines).query(lines, "dwithin", distance=DOUBLE)
    a, b = (walls[rows[first < second]] @ np.array([1, 1j]) for rows in (first, second))
    # As complex numbers, turned so that `a` runs along the real axis from 0.
    length = np.abs(a[:, 1:] - a[:, :1])
    direction = (a[:, 1:] - a[:, :1]) / length
    b = (b - a[:, :1]) / direction
    shared = np.clip(b.real, 0, length)
    overlap, gap, drift = np.ptp(shared, axis=1), np.abs(b.imag).min(axis=1), np.ptp(b.imag, axis=1)
    beside = (overlap > np.maximum(gap, 2 * PIXEL)) & (drift < 0.05 * np.ptp(b.real, axis=1))
    b, shared = b[beside], shared[beside]
    facing = b[:, :1] + (shared - b.real[:, :1]) * np.diff(b) / np.diff(b.real)
    corners = np.hstack([shared, facing]) * direction[beside] + a[beside, :1]
    strips = shapely.convex_hull(shapely.multipoints(np.stack([corners.real, corners.imag], axis=-1)))
    return shapely.buffer(strips[np.abs(facing.imag).max(axis=1) <= DOUBLE + 1e-6], 2e-3, join_style="mitre")


def _traced(solids: np.ndarray, lines: np.ndarray) -> np.ndarray:
    low, high = shapely.total_bounds(np.concatenate([solids, lines])).reshape(2, 2)
    pixel = max(PIXEL, np.sqrt(np.prod(high - low) / MAX_PIXELS))
    origin = low - 3 * pixel

    def on_grid(shape: shapely.Geometry) -> list[float]:
        return ((shapely.get_coordinates(shape) - origin) / pixel).round().ravel().tolist()

    width, height = ((high - origin) / pixel).astype(int) + 4
    image = Image.new("1", (width, height))
    draw = ImageDraw.Draw(image)
    # From the outside in, as a hole erases whatever was drawn within it.
    for solid in solids[np.argsort(-shapely.area(shapely.envelope(solids)), kind="stable")]:
        draw.polygon(on_grid(solid.exterior), fill=1)
        for hole in solid.interiors:
            draw.polygon(on_grid(hole), fill=0, outline=1)
    for line in lines:
        draw.line(on_grid(line), fill=1, width=3)
    return shapely.transform(
        centre_lines(np.asarray(image, dtype=np.uint8) > 0), lambda at: at * pixel + origin
    )
