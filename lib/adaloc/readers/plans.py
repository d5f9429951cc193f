"""Floor plans from files."""

from collections.abc import Sequence
from pathlib import Path

from adaloc.errors import InputError
from adaloc.floorplan import FloorPlan
from adaloc.readers.images import trace_image
from adaloc.readers.tracing import outline, segments


def read_plan(path: str | Path, *, extent: Sequence[float] | None = None) -> FloorPlan:
    """The walls and outline of a floor, from an image whose edges are at (xmin, xmax, ymin, ymax)."""
    if extent is None:
        raise InputError("An image needs extent=(xmin, xmax, ymin, ymax).")
    walls = segments(trace_image(Path(path), extent))
    return FloorPlan(walls, outline(walls))
