"""A floor plan from the files that people have."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import shapely

from adaloc.errors import InputError
from adaloc.floorplan import FloorPlan
from adaloc.projection import Projection, projection_of
from adaloc.readers.drawings import DRAWINGS, TABLES, read_drawing, read_segments
from adaloc.readers.images import IMAGES, trace_image
from adaloc.readers.surveys.files import existing, unpacked_size
from adaloc.readers.surveys.labels import looks_like_degrees
from adaloc.readers.thinning import single_lines
from adaloc.readers.tracing import outline, segments
from adaloc.survey import Survey

MAX_BYTES = 200_000_000
MAX_POINTS = 100_000
FAR = 2000  # metres: more than a building is long, or a plan is from its scans


def read_plan(
    path: str | Path,
    *,
    layer: str | None = None,
    extent: Sequence[float] | str | None = None,
    like: Survey | None = None,
) -> FloorPlan:
    """One floor's walls, as centre lines in metres, and its outline.

    Args:
        path: a table of x1, y1, x2, y2; GeoJSON, KML, a shapefile or DXF; or an image.
        layer: the layer of walls. By default the only one, or those with "wall" in their name.
        extent: (xmin, xmax, ymin, ymax) of an image's edges, or of a drawing's walls, in the survey's
            coordinates. An image needs it.
        like: the survey, whose projection the plan then shares.
    """
    file = existing(path)
    suffix, box = file.suffix.lower(), None if extent is None else _extent(extent)
    projection = None if like is None else projection_of(like.labels)
    if suffix not in (*IMAGES, *TABLES, *DRAWINGS):
        raise InputError(
            f"{file.name}: expected a plan that ends in {', '.join((*TABLES, *DRAWINGS, *IMAGES))}."
        )
    if unpacked_size(file) > MAX_BYTES:
        raise InputError(f"{file.name} is above the limit of {MAX_BYTES:,} bytes. Export its walls alone.")
    if suffix in IMAGES:
        if box is None:
            raise InputError(
                f"{file.name} is an image, so say where its edges lie in the survey's coordinates: "
                "extent=(xmin, xmax, ymin, ymax), or --extent 0,200,0,80."
            )
        lines = _in_metres(trace_image(file, box), projection, file)
    else:
        shapes = (
            read_segments(file) if suffix in TABLES else read_drawing(file, layer, projection is not None)
        )
        shapes = _in_metres(shapes, projection, file)
        if box is not None:  # which may itself be in degrees
            shapes = _in_metres(_stretched(shapes, box), projection, file)
        if np.ptp(shapely.get_coordinates(shapes), axis=0).max() > FAR:
            raise InputError(
                f"{file.name} is over {FAR} units across, so it is not one floor in metres. "
                "Say where its outermost walls lie with extent= (--extent XMIN,XMAX,YMIN,YMAX)."
            )
        lines = single_lines(shapes)
    walls = segments(lines)
    if like is not None:
        _check_near(walls, like, file)
    return FloorPlan(walls, outline(walls))


def _extent(extent: Sequence[float] | str) -> np.ndarray:
    try:
        box = np.array(
            re.split(r"[,;\s]+", extent.strip("()[] ")) if isinstance(extent, str) else extent, float
        )
    except (ValueError, TypeError):
        box = np.empty(0)
    if box.shape != (4,) or not np.isfinite(box).all() or box[0] == box[1] or box[2] == box[3]:
        raise InputError(
            f"Expected the extent as xmin, xmax, ymin, ymax, such as 0,200,0,80; found {extent!r}."
        )
    return box


def _stretched(shapes: np.ndarray, box: np.ndarray) -> np.ndarray:
    low, high = shapely.total_bounds(shapes).reshape(2, 2)
    scale = (box[1::2] - box[::2]) / np.where(high > low, high - low, 1)
    return shapely.transform(shapes, lambda points: (points - low) * scale + box[::2])


def _in_metres(shapes: np.ndarray, projection: Projection | None, file: Path) -> np.ndarray:
    x, y = shapely.get_coordinates(shapes).T
    if not 0 < len(x) <= MAX_POINTS:
        raise InputError(f"{file.name} has {len(x):,} corners of walls; expected 1 to {MAX_POINTS:,}.")
    if not looks_like_degrees(x, y):
        return shapes
    return shapely.transform(shapes, (projection or Projection.around(x, y)).to_metres, interleaved=False)


def _check_near(walls: np.ndarray, survey: Survey, file: Path) -> None:
    centre = walls.reshape(-1, 2).mean(axis=0)
    distances = np.hypot(*(survey.labels[["x", "y"]].to_numpy() - centre).T)
    if distances.min() > FAR:
        raise InputError(
            f"{file.name} lies {distances.min() / 1000:,.0f} km from the scans of {survey.name}, "
            "so the two are in different coordinates. "
            "Place the plan with extent= (--extent XMIN,XMAX,YMIN,YMAX)."
        )
