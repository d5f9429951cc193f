"""The lines and polygons in a vector plan, or in a table of segments."""

import re
from pathlib import Path

import numpy as np
import shapely

from adaloc.errors import InputError, unknown
from adaloc.readers.surveys import cells
from adaloc.readers.surveys.columns import METRES, WALL_COLUMNS, plain_name, unit
from adaloc.readers.surveys.reading import Reading, listed
from adaloc.readers.surveys.tables import has_header, read_tables

TABLES = (".csv", ".tsv", ".txt", ".xlsx")
DRAWINGS = (".geojson", ".json", ".kml", ".kmz", ".shp", ".gpkg", ".dxf", ".zip")

_WALLS = re.compile(r"wall|wand|w(ä|ae)nde", re.I)
_DXF_METRES = {1: 0.0254, 2: 0.3048, 4: 0.001, 5: 0.01, 6: 1.0, 14: 0.1}  # by $INSUNITS
_COLLECTIONS = 4  # Shapely's type numbers from here up hold several parts


def read_segments(file: Path) -> np.ndarray:
    """A line for each row of x1, y1, x2, y2."""
    table = read_tables(file, Reading())[0]
    if not has_header(table) and table.shape[1] == len(WALL_COLUMNS):
        table = table.set_axis(WALL_COLUMNS, axis="columns")
    names = [plain_name(str(title)) for title in table.columns]
    if any(names.count(name) != 1 for name in WALL_COLUMNS):
        raise InputError(f"{file.name}: expected the columns x1, y1, x2, y2; found {listed(table.columns)}.")
    columns = [table.iloc[:, names.index(name)] for name in WALL_COLUMNS]
    ends = [cells.finite_numbers(each, "a coordinate") * METRES.get(unit(each.name), 1) for each in columns]
    return shapely.linestrings(np.column_stack(ends).reshape(-1, 2, 2))


def read_drawing(file: Path, layer: str | None, in_degrees: bool) -> np.ndarray:
    """The shapes of the wall layer. `in_degrees` converts from a map projection that the file names."""
    layers, crs = _layers(file)
    if layer is not None:
        chosen = [name for name in layers if name.casefold() == layer.casefold()]
        if not chosen:
            raise unknown("layer", layer, layers)
    else:
        chosen = [name for name in layers if len(layers) == 1 or _WALLS.search(name)]
        if not chosen:
            raise InputError(
                f"{file.name} has the layers {listed(layers, 40)}. "
                "Choose the one with the walls as layer= (--layer NAME)."
            )
    shapes = np.concatenate([layers[name] for name in chosen])
    if file.suffix.lower() == ".dxf":
        code = re.search(rb"\$INSUNITS\s+70\s+(\d+)", file.read_bytes())
        scale = _DXF_METRES.get(int(code[1]) if code else 0, 1)
        # CAD programs declare a default unit whatever was drawn, and no floor is under a metre long.
        if np.ptp(shapely.get_coordinates(shapes), axis=0).max() * scale < 1:
            raise InputError(
                f"{file.name} is under 1 m across in the unit it declares. Correct its $INSUNITS."
            )
        return shapely.transform(shapes, lambda points: points * scale)
    if in_degrees and crs not in (None, "EPSG:4326", "EPSG:4979"):
        from pyproj import Transformer

        to_degrees = Transformer.from_crs(crs, "EPSG:4326", always_xy=True)
        return shapely.transform(shapes, to_degrees.transform, interleaved=False)
    return shapes


def _layers(file: Path) -> tuple[dict[str, list[shapely.Geometry]], str | None]:
    try:
        import pyogrio
        from pyogrio.errors import DataLayerError, DataSourceError
    except ImportError:
        raise InputError(f"Reading {file.name} needs pyogrio: pip install pyogrio pyproj") from None

    layers: dict[str, list[shapely.Geometry]] = {}
    crs = None
    try:
        names = pyogrio.list_layers(file)[:, 0]
        tables = {name: pyogrio.raw.read(file, layer=name, force_2d=True) for name in names}
    except (DataLayerError, DataSourceError) as error:
        raise InputError(f"{file.name} cannot be read as a drawing: {str(error).split(';')[0]}") from None
    for name, (about, _, encoded, values) in tables.items():
        if encoded is None:
            continue
        crs = about["crs"] or crs
        fields = {field.lower(): column for field, column in zip(about["fields"], values, strict=True)}
        shapes, rows = shapely.from_wkb(encoded, on_invalid="fix"), np.arange(len(encoded))
        if not np.isfinite(shapely.get_coordinates(shapes)).all():
            raise InputError(f"{file.name}, layer {name}: a coordinate is not a finite number.")
        while (shapely.get_type_id(shapes) >= _COLLECTIONS).any():
            shapes, parents = shapely.get_parts(shapes, return_index=True)
            rows = rows[parents]
        for shape, row in zip(shapes, rows, strict=True):
            on_paper = "paperspace" in fields and fields["paperspace"][row] == 1  # a CAD sheet's frame
            if shapely.length(shape) > 0 and not on_paper:
                # DXF, and what was converted from it, has one table with the layer as an attribute.
                layers.setdefault(str(fields["layer"][row] if "layer" in fields else name), []).append(shape)
    if not layers:
        raise InputError(f"{file.name} has no lines or polygons.")
    return layers, crs
