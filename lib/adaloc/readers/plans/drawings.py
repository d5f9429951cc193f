"""The shapes in a vector plan or a table of segments, and which of them are one floor's walls."""

import json
import re
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely

from adaloc.errors import InputError, unknown
from adaloc.labels import floor_level, looks_like_degrees
from adaloc.readers.surveys import cells, columns
from adaloc.readers.surveys.columns import METRES, WALL_COLUMNS, plain_name
from adaloc.readers.surveys.reading import Reading, quoted
from adaloc.readers.surveys.tables import has_header, read_tables

TABLES = (".csv", ".tsv", ".txt", ".xlsx")
DRAWINGS = (".geojson", ".json", ".kml", ".kmz", ".shp", ".gpkg", ".dxf", ".zip")
UNITS = METRES | {"in": 0.0254}

# What the name of a layer says of its shapes.
WALLS = re.compile(r"wall|wand|w(?:ä|ae)nde", re.I)
ROOMS = re.compile(r"room|raum|r(?:ä|ae)ume|space|area|unit|shop", re.I)
NOT_BUILT = re.compile(r"(?<![a-z])(?:demo|dim|patt|abbruch|bema(?:ß|ss))", re.I)
_LABELS = re.compile(r"(?<![a-z])(?:anno|text|iden|tag)", re.I)
_STOREY = re.compile(r"(?:level|floor|storey|etage)[ _]?-?\d+", re.I)

# The attributes that fill each column of a drawing, the best first.
_ATTRIBUTES = {
    "layer": ("layer",),
    "name": ("roomname", "name", "longname", "raumname", "room", "raum", "label", "text"),
    "number": ("roomnumber", "roomno", "roomid", "raumnummer", "number", "ref"),
    "level": ("level", "floor", "storey", "etage", "levelid", "floorid", "levelname", "floorname"),
    "sheet": ("paperspace",),
    "kind": ("subclasses",),
    "handle": ("entityhandle",),
    "style": ("ogrstyle",),
}
_SURVEY_FOOT = 1200 / 3937
_DXF_UNIT = re.compile(rb"\$INSUNITS\s+70\s+(\d+)")
_DXF_UNICODE = re.compile(rb"\$ACADVER\s+1\s+AC10[2-9]")  # since 2007, whatever code page the file names
_DXF_DIMENSION = re.compile(rb"\nDIMENSION\s+5\s+(\w+)")  # its handle, which the lines that draw it share
_DXF_METRES = {1: 0.0254, 2: 0.3048, 4: 0.001, 5: 0.01, 7: 1000, 10: 0.9144, 14: 0.1, 15: 10, 16: 100}
_DXF_METRES |= {21: _SURVEY_FOOT, 22: _SURVEY_FOOT / 12, 23: _SURVEY_FOOT * 3}
_COLLECTIONS = 4  # Shapely's type numbers from here up hold several parts


def read_drawing(file: Path, unit: str | None, in_degrees: bool) -> pd.DataFrame:
    """A row for each point, line or polygon: its `shape`, `layer`, `name`, `number` and `level`.

    Shapes are in degrees, or else in metres: the file's units times `scale`. `hidden` ones are on a
    CAD layer that is frozen or off. `in_degrees` converts from a map projection that the file names.
    """
    tables = [_segments(file, unit)] if file.suffix.lower() in TABLES else _layers(file, unit, in_degrees)
    drawing = pd.concat([pd.DataFrame(columns=["shape", "scale", *_ATTRIBUTES]), *tables], ignore_index=True)
    drawing[list(_ATTRIBUTES)] = drawing[list(_ATTRIBUTES)].fillna("").astype(str)
    while (shapely.get_type_id(drawing["shape"].to_numpy()) >= _COLLECTIONS).any():
        parts, rows = shapely.get_parts(drawing["shape"].to_numpy(copy=True), return_index=True)
        drawing = drawing.iloc[rows].assign(shape=parts)
    drawing["hidden"] = drawing["style"].str.contains(r"c:#\w{6}00\b")  # GDAL makes them transparent
    is_annotation = (drawing["sheet"] == "1") | drawing["kind"].str.contains("Dimension|Leader")
    return drawing[shapely.is_geometry(drawing["shape"].to_numpy()) & ~is_annotation].reset_index(drop=True)


def on_floor(drawing: pd.DataFrame, floor: Any, file: Path) -> pd.DataFrame:
    """The shapes of one floor, if attributes or the layers' names tell several apart.

    A shape without a level is on every floor, and one with "0;1" on both.
    """
    by_layer = drawing["layer"].map(lambda name: ";".join(_STOREY.findall(name)).replace("_", " "))
    levels = drawing["level"].where(drawing["level"] != "", by_layer).map(_parts)
    names = sorted(set().union(*levels))
    if len(names) < 2:
        return drawing
    chosen = {name for name in names if name == str(floor) or floor_level(name) == floor_level(floor)}
    if not chosen:
        missing = "" if floor is None else f", but not {floor}"
        raise InputError(
            f"{file.name} has the floors {quoted(names)}{missing}. "
            "Choose one with floor= (--plan-floor NAME)."
        )
    return drawing[[not own or bool(own & chosen) for own in levels]].reset_index(drop=True)


def is_wall(drawing: pd.DataFrame, layer: str | None, file: Path) -> pd.Series:
    """Which rows are walls: those of `layer`, else of the layers named for walls, or for rooms."""
    drawn = pd.Series(shapely.length(drawing["shape"].to_numpy()) > 0)
    if not drawn.any():
        raise InputError(f"{file.name} has no lines or polygons.")
    layers, present = drawing["layer"], drawing["layer"][drawn].unique()
    if layer is not None:
        chosen = drawn & (layers.str.casefold() == str(layer).casefold())
        if not chosen.any():
            raise unknown("layer", layer, present)
        return chosen
    built = drawn & ~drawing["hidden"] & ~layers.str.contains(NOT_BUILT) & ~layers.str.contains(_LABELS)
    for chosen in (built & layers.str.contains(WALLS), built & layers.str.contains(ROOMS)):
        if chosen.any():
            return chosen
    if len(present) == 1:
        return drawn
    raise InputError(
        f"{file.name} has the layers {quoted(present, 40)}. "
        "Choose the one with the walls as layer= (--layer NAME)."
    )


def _parts(levels: str) -> set[str]:
    return {level.strip() for level in levels.split(";")} - {""}


def _segments(file: Path, unit: str | None) -> pd.DataFrame:
    """A line for each row of x1, y1, x2, y2."""
    table = read_tables(file, Reading())[0]
    if not has_header(table) and table.shape[1] == len(WALL_COLUMNS):
        table = table.set_axis(WALL_COLUMNS, axis="columns")
    names = [plain_name(str(title)) for title in table.columns]
    if any(names.count(name) != 1 for name in WALL_COLUMNS):
        raise InputError(f"{file.name}: expected the columns x1, y1, x2, y2; found {quoted(table.columns)}.")
    ends = [table.iloc[:, names.index(name)] for name in WALL_COLUMNS]
    scales = [UNITS.get(unit or columns.unit(end.name), 1) for end in ends]
    points = np.column_stack([cells.finite_numbers(end, "a coordinate") for end in ends]) * scales
    lines = pd.DataFrame({"shape": shapely.linestrings(points.reshape(-1, 2, 2)), "scale": 1})
    return lines.join(_attributes({str(title): values.to_numpy() for title, values in table.items()}))


def _layers(file: Path, unit: str | None, in_degrees: bool) -> list[pd.DataFrame]:
    try:
        import pyogrio
        from pyogrio.errors import DataLayerError, DataSourceError
    except ImportError:
        raise InputError(f"Reading {file.name} needs pyogrio: pip install pyogrio") from None

    tables = []
    try:
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # GDAL's remarks on ids
            for path, member in _members(file):
                suffix = member.suffix.lower()
                source, expected = _geojson(member) if suffix.endswith("json") else (path, 0)
                dxf = member.read_bytes() if suffix == ".dxf" else b""  # for what GDAL does not tell
                code = _DXF_UNIT.search(dxf)
                scale = UNITS[unit] if unit else _DXF_METRES.get(int(code[1]) if code else 0)
                dimensions = [handle.decode() for handle in _DXF_DIMENSION.findall(dxf)]
                for name, _ in pyogrio.list_layers(source):
                    table, crs = _layer(source, name, dxf)
                    if lost := max(0, expected - table["shape"].count()):
                        raise ValueError(f"{lost} of its features have a misspelt type or coordinate")
                    tables.append(
                        _converted(table[~table["handle"].isin(dimensions)], crs, scale, in_degrees)
                    )
    except (DataLayerError, DataSourceError, zipfile.BadZipFile, ValueError) as error:
        raise InputError(f"{file.name} cannot be read as a drawing: {str(error).split(';')[0]}") from None
    return tables


def _members(file: Path) -> Iterator[tuple[str, Path | zipfile.Path]]:
    """Each drawing in a file, as GDAL names it and as Python does."""
    if file.suffix.lower() != ".zip":
        yield str(file), file
        return
    with zipfile.ZipFile(file) as archive:
        for name in archive.namelist():
            if name.lower().endswith(DRAWINGS[:-1]) and not Path(name).name.startswith("."):
                yield f"/vsizip/{file}/{name}", zipfile.Path(archive, name)


def _geojson(file: Path | zipfile.Path) -> tuple[bytes, int]:
    """The file without links, and its number of shapes, since GDAL skips broken ones in silence.

    Old GeoJSON can link to its coordinate system, which GDAL would download again for every shape.
    """

    def unlinked(member: dict[str, Any]) -> dict[str, Any]:
        if isinstance(member.get("crs"), dict) and str(member["crs"].get("type")).lower() in ("link", "url"):
            del member["crs"]
        return member

    document = json.loads(file.read_bytes(), object_hook=unlinked)
    if not isinstance(document, dict):
        raise ValueError("expected a GeoJSON object")
    geometries = [each.get("geometry") for each in document.get("features") or [] if isinstance(each, dict)]
    shapes = sum(isinstance(each, dict) and bool(each.get("coordinates")) for each in geometries)
    return json.dumps({"name": file.stem} | document).encode(), shapes


def _layer(source: str | bytes, name: str, dxf: bytes) -> tuple[pd.DataFrame, str | None]:
    import pyogrio

    if dxf:
        # Unmerged, each part of a block keeps its own layer.
        options: dict[str, Any] = {"sql": "SELECT *, OGR_STYLE FROM entities", "MERGE_BLOCK_GEOMETRIES": "NO"}
        if _DXF_UNICODE.search(dxf):
            options["ENCODING"] = "UTF-8"
    else:
        options = {"layer": name, "datetime_as_string": True}
    about, _, encoded, values = pyogrio.raw.read(source, force_2d=True, **options)
    shapes = shapely.from_wkb([] if encoded is None else encoded, on_invalid="fix")
    if not np.isfinite(shapely.get_coordinates(shapes)).all():
        raise ValueError(f"a coordinate in the layer {name} is not a finite number")
    table = pd.DataFrame({"shape": shapes}).join(_attributes(dict(zip(about["fields"], values, strict=True))))
    # DXF, and what was converted from it, has one table with the layer as an attribute.
    return table.fillna({"layer": name}), about["crs"]


def _attributes(fields: dict[str, np.ndarray]) -> pd.DataFrame:
    """Each column of `_ATTRIBUTES` as text, from the best of its attributes that a row has."""
    found = {plain_name(field): values for field, values in fields.items()}
    table = pd.DataFrame(index=range(max(map(len, found.values()), default=0)))
    for column, candidates in _ATTRIBUTES.items():
        table[column] = None
        for candidate in filter(found.__contains__, candidates):
            values = pd.Series(found[candidate]).dropna().convert_dtypes()  # beside a blank, 2 is read as 2.0
            text = values.astype(str).str.strip().str.normalize("NFC")
            table[column] = table[column].fillna(text[text != ""])
    return table


def _converted(table: pd.DataFrame, crs: str | None, scale: float | None, in_degrees: bool) -> pd.DataFrame:
    shapes = table["shape"].to_numpy()
    if crs not in (None, "EPSG:4326", "EPSG:4979"):
        from pyproj import CRS, Transformer

        system = CRS(crs)
        if in_degrees and system.geodetic_crs is not None:
            to_degrees = Transformer.from_crs(system, "EPSG:4326", always_xy=True).transform
            return table.assign(shape=shapely.transform(shapes, to_degrees, interleaved=False), scale=1)
        if scale is None and not system.is_geographic:
            scale = system.axis_info[0].unit_conversion_factor
    x, y = shapely.get_coordinates(shapes).T
    if scale is None or not len(x) or looks_like_degrees(x, y):
        scale = 1
    return table.assign(shape=shapely.transform(shapes, lambda points: points * scale), scale=scale)
