"""A floor plan from the files that people have."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import shapely

from adaloc.errors import InputError, unknown
from adaloc.floorplan import FloorPlan
from adaloc.labels import looks_like_degrees
from adaloc.projection import Projection, projection_of
from adaloc.readers.plans import drawings
from adaloc.readers.plans.drawings import DRAWINGS, TABLES, UNITS
from adaloc.readers.plans.images import IMAGES, trace_image
from adaloc.readers.plans.rooms import named_rooms
from adaloc.readers.plans.thinning import single_lines
from adaloc.readers.plans.tracing import outline, segments
from adaloc.readers.surveys.files import existing, unpacked_size
from adaloc.survey import Survey

MAX_BYTES = 200_000_000
MAX_POINTS = 100_000
FAR = 2000  # metres: more than a building is long, or a plan is from its scans
SMALLEST = 3  # metres across a floor

_PLACE_IT = "Give its unit with unit= (--unit m), or its place with extent= (--extent XMIN,XMAX,YMIN,YMAX)."


def read_plan(
    path: str | Path,
    *,
    layer: str | None = None,
    extent: Sequence[float] | str | None = None,
    unit: str | None = None,
    floor: int | str | None = None,
    like: Survey | None = None,
) -> FloorPlan:
    """One floor's walls, as centre lines in metres, its outline and its named rooms.

    Args:
        path: a table of x1, y1, x2, y2; GeoJSON, KML, a shapefile or DXF; or an image.
        layer: the layer of walls. By default the only one, or those with "wall" in their name.
        extent: (xmin, xmax, ymin, ymax) of an image's edges, or of a drawing's walls, in the survey's
            coordinates. An image needs it.
        unit: what the file was drawn in, whatever it declares: m, cm, mm, ft or in.
        floor: the floor to take from a drawing of several. By default that of `like`, if it has only one.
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
    if unit is not None and unit not in UNITS:
        raise unknown("unit", unit, UNITS)
    if floor is None and like is not None and len(set(like.labels.get("floor", []))) == 1:
        floor = like.labels["floor"].iloc[0]
    labels = pd.DataFrame() if like is None else like.labels
    scans = labels.reindex(columns=["x", "y", "building", "floor"]).dropna(subset=["x", "y"])

    if suffix in IMAGES:
        plan = _traced(file, box, projection)
    else:
        unit = unit if box is None else "m"  # the extent gives the scale
        drawing = drawings.on_floor(drawings.read_drawing(file, unit, projection is not None), floor, file)
        is_wall = drawing["is_wall"] = drawings.is_wall(drawing, layer, file).to_numpy()
        if unit is None and (drawing["scale"][is_wall] != 1).any():
            _check_declared_unit(drawing["shape"].to_numpy()[is_wall], scans, file)
        drawing["shape"] = _placed(drawing["shape"].to_numpy(), is_wall, box, projection, file)
        shapes = drawing["shape"].to_numpy()[is_wall]
        if _size(shapes).max() > FAR:
            raise InputError(f"{file.name} is over {FAR} m across, which is not one floor. {_PLACE_IT}")
        walls = segments(single_lines(shapes))
        ground = outline(walls)
        plan = FloorPlan(walls, ground, named_rooms(drawing, walls, ground))
    _check_near(plan.walls, scans, file)
    return plan


def _traced(file: Path, box: np.ndarray | None, projection: Projection | None) -> FloorPlan:
    if box is None:
        raise InputError(
            f"{file.name} is an image, so say where its edges lie in the survey's coordinates: "
            "extent=(xmin, xmax, ymin, ymax), or --extent 0,200,0,80."
        )
    lines = trace_image(file, box)
    walls = segments(_placed(lines, np.full(len(lines), True), None, projection, file))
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


def _size(shapes: np.ndarray) -> np.ndarray:
    return np.ptp(shapely.get_coordinates(shapes), axis=0)


def _placed(
    shapes: np.ndarray, is_wall: np.ndarray, box: np.ndarray | None, projection: Projection | None, file: Path
) -> np.ndarray:
    """The shapes in metres, moved together so that the walls among them fill `box`."""
    x, y = shapely.get_coordinates(shapes[is_wall]).T
    if not 0 < len(x) <= MAX_POINTS:
        raise InputError(f"{file.name} has {len(x):,} corners of walls; expected 1 to {MAX_POINTS:,}.")
    projected = shapes
    if looks_like_degrees(x, y):
        to_metres = (projection or Projection.around(x, y)).to_metres
        projected = shapely.transform(shapes, to_metres, interleaved=False)
    if box is None:
        return projected
    corner, size = box[::2], box[1::2] - box[::2]
    if projected is not shapes and not looks_like_degrees(box[:2], box[2:]):
        # A survey's y points to true north or to UTM's, up to 3° apart. The box's proportions tell which.
        upright = shapely.transform(shapes, lambda points: points * (np.cos(np.radians(y[0])), 1))
        frames = [upright, projected]
        shapes = min(frames, key=lambda each: abs(_diagonal(_size(each[is_wall])) - _diagonal(size)))
    low, own_size = shapely.total_bounds(shapes[is_wall])[:2], _size(shapes[is_wall])
    scale = size / np.where(own_size > 0, own_size, 1)
    stretched = shapely.transform(shapes, lambda points: (points - low) * scale + corner)
    return _placed(stretched, is_wall, None, projection, file)  # the box may itself be in degrees


def _diagonal(size: np.ndarray) -> float:
    return np.arctan2(*np.abs(size))


def _check_declared_unit(walls: np.ndarray, scans: pd.DataFrame, file: Path) -> None:
    """CAD programs declare their default unit, whatever was drawn."""
    width, height = _size(walls)
    floors = scans.groupby(["building", "floor"], dropna=False)
    # The plan may be that of the smallest floor.
    spread = (floors.quantile(0.9) - floors.quantile(0.1)).max(axis=1).min() if len(scans) else 0
    if max(width, height) < max(SMALLEST, spread / 2):
        beside = f"scans that spread over {spread:.0f} m" if spread > SMALLEST else "a floor"
        raise InputError(
            f"{file.name} measures {width:.3g} × {height:.3g} m in the unit that it declares, "
            f"which is far too small for {beside}. {_PLACE_IT}"
        )


def _check_near(walls: np.ndarray, scans: pd.DataFrame, file: Path) -> None:
    distances = np.hypot(*(scans[["x", "y"]].to_numpy(float) - walls.reshape(-1, 2).mean(axis=0)).T)
    if len(scans) and distances.min() > FAR:
        raise InputError(
            f"{file.name} lies {distances.min() / 1000:,.0f} km from the scans, "
            f"so the two are in different coordinates. {_PLACE_IT}"
        )
