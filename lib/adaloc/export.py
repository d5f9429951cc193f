"""Results as files for other programs: CSV for spreadsheets, GeoJSON for maps."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import shapely
from numpy.typing import ArrayLike

from adaloc.errors import InputError
from adaloc.projection import Projection

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def _as_text(cell: Any) -> Any:
    """A leading apostrophe stops a spreadsheet from running the cell as a formula."""
    is_formula = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if is_formula else cell


def write_csv(
    table: pd.DataFrame, target: str | Path | IO[str], *, index: bool = False, **options: Any
) -> None:
    """Write a table so that text such as =1+1 stays text in a spreadsheet. Numbers are untouched.

    `options` go to `DataFrame.to_csv`.
    """
    safe = table.rename(columns=_as_text)
    if index:
        safe = safe.rename(index=_as_text).rename_axis(index=[_as_text(name) for name in table.index.names])
    for position, dtype in enumerate(safe.dtypes):
        if dtype.kind == "O":
            safe.isetitem(position, safe.iloc[:, position].astype(object).map(_as_text))
    safe.to_csv(target, index=index, **options)


def write_areas(
    path: str | Path,
    polygons: Sequence[shapely.Geometry],
    *,
    f1: ArrayLike | None = None,
    projection: Projection | None = None,
) -> None:
    """Write areas as GeoJSON, each with its number, `size_m2` and `f1` (null where unknown).

    With the survey's `projection`, coordinates are longitude and latitude; without, its own x and y.
    """
    scores = np.full(len(polygons), np.nan) if f1 is None else np.asarray(f1, dtype=float)
    if scores.shape != (len(polygons),):
        raise InputError(f"Expected one F1 score for each of {len(polygons)} areas, found {scores.size}.")
    features = []
    for number, (polygon, score) in enumerate(zip(polygons, scores.tolist(), strict=True)):
        properties = {"area": number, "size_m2": polygon.area, "f1": None if np.isnan(score) else score}
        if projection is not None:
            polygon = shapely.transform(polygon, projection.to_degrees, interleaved=False)
        geometry = shapely.orient_polygons(polygon).__geo_interface__  # GeoJSON winds anticlockwise
        features.append({"type": "Feature", "properties": properties, "geometry": geometry})
    Path(path).write_text(json.dumps({"type": "FeatureCollection", "features": features}), encoding="utf-8")
