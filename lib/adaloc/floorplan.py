"""A floor plan: walls as line segments, the floor's outline, and its named rooms."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from shapely import Geometry

from adaloc.errors import InputError


@dataclass(frozen=True, eq=False)
class FloorPlan:
    """`walls` is a (W, 4) array of x1, y1, x2, y2 in metres, one row to a wall.

    `outline` is the indoor ground, if known. `rooms` maps each name to its polygon or polygons.
    """

    walls: np.ndarray
    outline: Geometry | None = None
    rooms: dict[str, Geometry] = field(default_factory=dict)

    def __repr__(self) -> str:
        size = "" if self.outline is None else f", {self.outline.area:.0f} m²"
        rooms = f", {len(self.rooms)} rooms" if self.rooms else ""
        return f"<FloorPlan: {len(self.walls)} walls{rooms}{size}>"


def wall_array(walls: Any) -> np.ndarray:
    """The (W, 4) walls of a FloorPlan, an array or None."""
    if isinstance(walls, FloorPlan):
        walls = walls.walls
    if walls is None or len(walls) == 0:
        return np.empty((0, 4))
    array = np.ascontiguousarray(walls, dtype=float)
    if array.ndim != 2 or array.shape[1] != 4 or not np.isfinite(array).all():
        raise InputError(f"Expected walls as finite rows of x1, y1, x2, y2; found shape {array.shape}.")
    return array
