"""Segmentations to compare LDCE with: a regular grid, and k-means on the positions."""

import numpy as np
import shapely
from sklearn.cluster import KMeans

from adaloc.methods.areas import enclose


def grid_areas(points: np.ndarray, count: int, outline: shapely.Geometry) -> list[shapely.Geometry]:
    """Equal cells, cut to the outline, of which as near `count` as possible hold scans; then the squarest."""
    corner, extent = np.array(outline.bounds[:2]), np.ptp(np.reshape(outline.bounds, (2, 2)), axis=0)
    inside = points[shapely.intersects_xy(outline, *points.T)]

    def occupied(shape: tuple[int, int]) -> np.ndarray:
        return np.unique(np.minimum((inside - corner) // (extent / shape), np.subtract(shape, 1)), axis=0)

    def elongation(shape: tuple[int, int]) -> float:
        return float(max(extent / shape) / min(extent / shape))

    shapes = [(across, up) for across in range(1, count + 1) for up in range(1, 3 * count // across + 1)]
    shapes = [shape for shape in shapes if elongation(shape) <= 3] or shapes
    shape = min(shapes, key=lambda shape: (abs(len(occupied(shape)) - count), elongation(shape)))
    low = corner + occupied(shape) * extent / shape
    cells = shapely.intersection(shapely.box(*low.T, *(low + extent / shape).T), outline)
    return [cell for cell in cells if cell.area > 0]


def kmeans_areas(points: np.ndarray, count: int, seed: int) -> list[shapely.Polygon]:
    """The convex hulls of `count` k-means clusters."""
    clusters = KMeans(count, n_init=10, random_state=seed).fit_predict(points)
    return [enclose(points[clusters == cluster]) for cluster in np.unique(clusters)]
