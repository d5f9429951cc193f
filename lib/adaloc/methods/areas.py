"""Areas as polygons: their shape, and which one a position lies in."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import shapely

from adaloc.floorplan import FloorPlan
from adaloc.methods.acs import MIN_AREA

SHAPES = {
    "convex": shapely.convex_hull,
    "box": shapely.envelope,
    "concave": lambda points: shapely.concave_hull(points, ratio=0.3),
}


def xy(labels: Any) -> np.ndarray:
    """The (N, 2) positions of a labels table or an array."""
    return np.array(labels[["x", "y"]] if isinstance(labels, pd.DataFrame) else labels, dtype=float)[:, :2]


def enclose(points: np.ndarray, shape: str = "convex") -> shapely.Polygon:
    """A polygon of at least 1 m² around the points, even if they lie on a line."""
    area = SHAPES[shape](shapely.linestrings(np.vstack([points, points[:1]])))  # far quicker than as points
    if area.area < MIN_AREA:
        area = shapely.convex_hull(area).buffer(0.5 + 1e-6, cap_style="square", join_style="mitre")
    return area


def locate(areas: Sequence[shapely.Polygon], labels: Any, nearest: bool = False) -> np.ndarray:
    """The area that each x, y lies in, boundary included; else −1, or the nearest. The smallest area wins."""
    points, by_size = shapely.points(xy(labels)), np.argsort(shapely.area(areas), kind="stable")
    ranked = np.array(areas, dtype=object)[by_size]
    rank = np.full(len(points), len(areas))
    area, inside = shapely.STRtree(points).query(ranked, predicate="intersects")
    np.minimum.at(rank, inside, area)
    if nearest:
        outside = np.flatnonzero(rank == len(areas))
        point, area = shapely.STRtree(ranked).query_nearest(points[outside])
        np.minimum.at(rank, outside[point], area)
    return np.append(by_size, -1)[rank]


def rooms_at(plan: FloorPlan | None, labels: Any) -> np.ndarray:
    """The name of the plan's room that each x, y lies in, or None."""
    rooms = plan.rooms if plan else {}
    return np.array([*rooms, None], object)[locate(list(rooms.values()), labels)]


def centres(areas: Sequence[shapely.Polygon]) -> np.ndarray:
    """The (K, 2) centroids."""
    return shapely.get_coordinates(shapely.centroid(areas))
