"""Results as files for other programs: CSV for spreadsheets, GeoJSON for maps."""

import errno
import json
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

import numpy as np
import pandas as pd
import shapely
from numpy.typing import ArrayLike

from adaloc.errors import InputError
from adaloc.projection import Projection

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
# GeoJSON means degrees, unless it names another system. GDAL, and so QGIS, reads this one.
_LOCAL_METRES = 'LOCAL_CS["Survey coordinates",UNIT["metre",1],AXIS["x",EAST],AXIS["y",NORTH]]'


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """A path to write to, which replaces `path` once the block ends without an error.

    Nobody sees half a file. An existing file keeps its mode, and a new one follows the umask.
    """
    if Path(path).exists() and not Path(path).is_file():  # a pipe or a device
        yield Path(path)
        return
    target = Path(path).resolve()
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
    try:
        folder = TemporaryDirectory(prefix=".writing-", dir=target.parent)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    with folder:
        temporary = Path(folder.name, target.name)
        yield temporary
        if target.exists():
            shutil.copymode(target, temporary)
        temporary.replace(target)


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
    if isinstance(target, str | Path) and "mode" not in options:
        with replacing(Path(target).expanduser()) as temporary:
            safe.to_csv(temporary, index=index, **options)
    else:
        safe.to_csv(target, index=index, **options)


def read_csv(path: str | Path, **options: Any) -> pd.DataFrame:
    """A table as it was given to `write_csv`, without the apostrophes. `options` go to pandas."""
    guard = f"^'(?={_FORMULA.pattern})"
    table = pd.read_csv(path, **options)
    return table.replace(guard, "", regex=True).rename(columns=lambda name: re.sub(guard, "", name))


def write_areas(
    path: str | Path,
    polygons: Sequence[shapely.Geometry],
    *,
    f1: ArrayLike | None = None,
    projection: Projection | None = None,
) -> None:
    """Write areas as GeoJSON, each with its number, `size_m2` and `f1` (null where unknown).

    With the survey's `projection`, coordinates are longitude and latitude. Without, they are its own
    x and y, and the file says that these are metres.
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
    collection: dict[str, Any] = {"type": "FeatureCollection"}
    if projection is None:
        collection["crs"] = {"type": "name", "properties": {"name": _LOCAL_METRES}}
    with replacing(path) as temporary:
        temporary.write_text(json.dumps(collection | {"features": features}), encoding="utf-8")
