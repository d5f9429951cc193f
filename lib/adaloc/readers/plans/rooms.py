"""The named rooms of a drawing: polygons that have a name, or text inside them."""

import re
from collections import defaultdict

import numpy as np
import pandas as pd
import shapely

from adaloc.readers.plans.drawings import NOT_BUILT, ROOMS, WALLS
from adaloc.readers.plans.thinning import is_strip

DOOR = 1.3  # metres: the widest opening in the walls round a room
SMALLEST = 1  # m² in a room
MOST_TEXTS = 3  # in one room, such as its number and its use; more belong to a legend or an open plan
WHOLE_FLOOR = 0.9  # a polygon round this share of the other rooms is the floor or the building

_FITTINGS = re.compile(
    r"(?<![a-z])(?:furn|desk|equip|eqpm|door|window|glaz|column|grid|title|wi-?fi|m(?:ö|oe)bel|t(?:ü|ue)r)",
    re.I,
)
_SIZE = re.compile(r"\d[\d.,\s]*(?:m[²2]|qm|sf|sq\.? ?(?:m|ft)|ft[²2])\W*$", re.I)


def named_rooms(
    drawing: pd.DataFrame, walls: np.ndarray, outline: shapely.Geometry | None
) -> dict[str, shapely.Geometry]:
    """Each name's ground, from a drawing in metres. Rooms of one name are joined, and none overlap."""
    layers, points = drawing["layer"], shapely.get_dimensions(drawing["shape"].to_numpy()) == 0
    is_aside = layers.str.contains(_FITTINGS) | layers.str.contains(NOT_BUILT)
    is_aside &= ~layers.isin(layers[drawing["is_wall"]])
    drawing = drawing.assign(name=_names(drawing), point=points, for_rooms=layers.str.contains(ROOMS))
    drawing = drawing[~is_aside & (drawing["for_rooms"] | ~drawing["hidden"])]
    spaces = _preferred(_spaces(drawing))
    texts = _preferred(drawing[drawing["point"] & (drawing["name"] != "")])

    names, polygons = spaces["name"].tolist(), spaces["shape"].tolist()
    if len(texts) and outline is not None and not spaces["for_rooms"].any():
        polygons += _enclosed(walls, outline)
        names += [""] * (len(polygons) - len(names))
    for space, inside in _texts_by_space(texts, polygons).items():
        if not names[space] and len(inside) <= MOST_TEXTS:
            names[space] = " ".join(inside)
    named = [space for space, name in enumerate(names) if name]
    return _without_overlaps(np.array(names, object)[named], np.array(polygons, object)[named])


def _names(drawing: pd.DataFrame) -> pd.Series:
    """Names without sizes such as "12 m²". A number stands in for a name, and tells equal ones apart."""
    names = drawing["name"].map(
        lambda text: " ".join(line.strip() for line in text.splitlines() if not _SIZE.match(line.strip()))
    )
    by_layer = names.groupby(drawing["layer"])
    # Exporters give all the shapes of a layer one name, such as that of their style.
    names = names.mask((by_layer.transform("nunique") == 1) & (by_layer.transform("size") > 2), "")
    numbered = (drawing["number"] + " " + names).str.strip()
    return names.mask(names.duplicated(keep=False) | (names == ""), numbered)


def _preferred(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows["for_rooms"]] if rows["for_rooms"].any() else rows


def _spaces(drawing: pd.DataFrame) -> pd.DataFrame:
    """The polygons and closed lines that could be rooms, as valid polygons."""
    shapes = drawing["shape"].to_numpy(copy=True)
    closed = shapely.is_closed(shapes) & (shapely.get_num_points(shapes) > 3)
    shapes[closed] = [shapely.Polygon(line) for line in shapes[closed]]
    shapes = shapely.make_valid(shapes, method="structure", keep_collapsed=False)
    is_wall = (drawing["is_wall"] & is_strip(shapes) & ~drawing["for_rooms"]) | drawing["name"].str.fullmatch(
        rf"(?:{WALLS.pattern})[\W\d]*", case=False
    )
    return drawing.assign(shape=shapes)[(shapely.area(shapes) >= SMALLEST) & ~is_wall]


def _enclosed(walls: np.ndarray, outline: shapely.Geometry) -> list[shapely.Geometry]:
    """The spaces between the walls, with their doors shut."""
    thick = shapely.buffer(shapely.linestrings(walls.reshape(-1, 2, 2)), DOOR / 2, cap_style="square")
    cores = shapely.get_parts(outline.difference(shapely.union_all(thick)))
    return list(shapely.buffer(cores, DOOR / 2, join_style="mitre", mitre_limit=2))


def _texts_by_space(texts: pd.DataFrame, polygons: list[shapely.Geometry]) -> dict[int, list[str]]:
    """The texts, from the top down, for which each polygon is the smallest round them."""
    tree, areas = shapely.STRtree(polygons), shapely.area(polygons)
    found: dict[int, list[str]] = defaultdict(list)
    for point, text in sorted(zip(texts["shape"], texts["name"], strict=True), key=lambda pair: -pair[0].y):
        around = tree.query(point, "within")
        if len(around) and text not in found[space := around[areas[around].argmin()]]:
            found[space].append(text)
    return found


def _without_overlaps(names: np.ndarray, polygons: np.ndarray) -> dict[str, shapely.Geometry]:
    """A room inside another is cut out of it."""
    tree, centres = shapely.STRtree(polygons), shapely.point_on_surface(polygons)
    rank = shapely.area(polygons).argsort(kind="stable").argsort()
    parts = defaultdict(list)
    for own, (name, polygon) in enumerate(zip(names, polygons, strict=True)):
        smaller = [other for other in tree.query(polygon, "intersects") if rank[other] < rank[own]]
        if shapely.contains(polygon, centres[smaller]).sum() < max(2, WHOLE_FLOOR * (len(names) - 1)):
            parts[name].append(polygon.difference(shapely.union_all(polygons[smaller])))
    rooms = {name: shapely.union_all(pieces) for name, pieces in parts.items()}
    return {name: room for name, room in rooms.items() if not room.is_empty}
