"""Where, when and by which device each scan was taken."""

import shlex
from typing import Any

import numpy as np
import pandas as pd

from adaloc.errors import InputError
from adaloc.labels import complete_labels, floor_level, looks_like_degrees
from adaloc.projection import Projection, projection_of
from adaloc.readers.surveys import cells
from adaloc.readers.surveys.columns import METRES, names_access_point, names_other_thing, unit
from adaloc.readers.surveys.reading import Reading, quoted
from adaloc.readers.surveys.times import parse_times

DEGREES = ["longitude", "latitude"]
NAMED = ["device", "walk", "room"]
STOREY = 2.0  # metres; heights closer than this are on one floor
_NAME_X_Y = 'columns={"x": NAME, "y": NAME} (--column x=NAME --column y=NAME)'


def file_labels(columns: dict[str, pd.Series], table: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    """One table's labels, from its columns by role. All but positions stay text until tables are joined."""
    for role in ("z", "floor", "building", "walk", "room"):
        if role in columns and not any(cells.distinct(columns[role])[1]):
            reading.note(f'Ignored the empty column "{columns.pop(role).name}".')
    labels: dict[str, Any] = {}
    if reading.labelled:
        labels |= _positions(columns, table, reading)
        if "z" in columns:
            labels["z"] = _metres(columns["z"], reading)
        if "floor" in columns:
            labels["floor"] = _floor_names(columns["floor"], reading).array
        if "building" in columns:
            labels["building"] = cells.text(columns["building"]).array
            cells.require(columns["building"], ~labels["building"].isna(), "a building")
    elif "scan" in columns:
        labels["scan"] = cells.text(columns["scan"]).array
    if (time := _time(columns, reading)) is not None:
        labels["time"] = time.array
    labels |= {role: _names(columns[role]).array for role in NAMED if role in columns}
    frame = pd.DataFrame(labels, index=table.index)
    frame.attrs["time"] = None if time is None else time.name  # the column's own name, for messages
    return frame


def survey_labels(parts: list[pd.DataFrame], reading: Reading) -> pd.DataFrame:
    """The tables' labels as one, so that all share a projection, floor numbers and a date order."""
    labels = pd.concat(parts)
    labels.attrs.clear()
    if not reading.labelled:
        return labels.reset_index(drop=True)
    for name in labels.columns.difference(["time", *NAMED]):
        lacking = [cells.source_of(part) for part in parts if name not in part]
        if lacking:
            raise InputError(f"{quoted(lacking)} has no column for {name}, but the other files have one.")
    if "longitude" in labels:
        labels = _projected(labels, reading)
    labels["building"] = _buildings(labels["building"], reading.like) if "building" in labels else 0
    labels = _with_floors(labels, reading)
    if "time" in labels:
        labels["time"] = parse_times(labels["time"].rename(parts[0].attrs["time"] or "time"), reading)
        if labels["time"].isna().all():
            del labels["time"]
        elif labels["time"].hasnans:
            reading.note(f"Scans without a time: {labels['time'].isna().sum():,}.")
    return complete_labels(labels.reset_index(drop=True), rooms_suffice=True)


def _metres(column: pd.Series, reading: Reading, may_be_blank: np.ndarray | bool = False) -> np.ndarray:
    scale = METRES.get(unit(column.name), 1)
    if scale != 1:
        reading.note(f'Converted "{column.name}" to metres.')
    values = cells.numbers(column, reading.decimal)
    cells.require(column, np.isfinite(values) | may_be_blank, "a coordinate")
    return values * scale


def _positions(columns: dict[str, pd.Series], table: pd.DataFrame, reading: Reading) -> dict[str, Any]:
    has_degrees = set(DEGREES) <= set(columns)
    if {"x", "y"} <= set(columns) and not (has_degrees and reading.columns.get("longitude")):
        if has_degrees:
            names = quoted(columns[role].name for role in DEGREES)
            reading.note(f"Ignored the columns {names}: there are x and y.")
        return _x_and_y(columns, reading)
    if has_degrees:
        return _degrees(columns, reading)
    if "room" in columns and ("x" in reading.columns or not _may_hold_positions(columns, table)):
        cells.require(columns["room"], cells.text(columns["room"]).notna(), "a room")
        reading.note(f'No coordinates: scans are labelled by their room, from "{columns["room"].name}".')
        return {"x": np.nan, "y": np.nan}
    by_room = ' To go by room alone, give columns={"x": None} (--column x=).' if "room" in columns else ""
    raise InputError(
        f"{cells.source_of(table)} has no position among its columns {quoted(table.columns)}. "
        f"Expected x and y, longitude and latitude, or room. Name them with {_NAME_X_Y}, "
        f"or give the file that holds them as coordinates= (--coordinates FILE).{by_room}"
    )


def _may_hold_positions(columns: dict[str, pd.Series], table: pd.DataFrame) -> bool:
    """Whether a coordinate is named, or two columns of unknown name hold numbers that are no signals."""
    others = [c for title, c in table.items() if not (names_other_thing(title) or names_access_point(title))]
    values = [cells.numbers(column, ".") for column in others if column.name != columns["room"].name]
    numeric = sum(np.isfinite(each).all() and ((each > 0) & (each != 100)).any() for each in values)
    return numeric > 1 or bool({"x", "y", *DEGREES} & set(columns))


def _x_and_y(columns: dict[str, pd.Series], reading: Reading) -> dict[str, np.ndarray]:
    room_alone: np.ndarray | bool = False
    if "room" in columns:
        is_blank = [np.isnan(cells.numbers(columns[role], reading.decimal)) for role in "xy"]
        room_alone = is_blank[0] & is_blank[1] & cells.text(columns["room"]).notna().to_numpy()
    x, y = (_metres(columns[role], reading, room_alone) for role in "xy")
    if looks_like_degrees(x, y) and "x" not in reading.columns:
        first, second = columns["x"].name, columns["y"].name

        def options(**roles: str) -> str:
            return " ".join(f"--column {shlex.quote(f'{role}={name}')}" for role, name in roles.items())

        raise InputError(
            f'{cells.source_of(columns["x"])}: "{first}" and "{second}" look like degrees. Say which is '
            f"which with columns=: either {options(latitude=first, longitude=second)} or "
            f"{options(longitude=first, latitude=second)}. If they are metres: {options(x=first)}"
        )
    return {"x": x, "y": y}


def _degrees(columns: dict[str, pd.Series], reading: Reading) -> dict[str, np.ndarray]:
    east, north = (cells.finite_numbers(columns[role], "a coordinate", reading.decimal) for role in DEGREES)
    if np.median(np.abs(east)) > 360 or np.median(np.abs(north)) > 360:
        names = quoted(columns[role].name for role in DEGREES)
        reading.note(f"{names} are not degrees: took them as metres.")
        return {"x": east, "y": north}
    advice = f"If these are metres, name them with {_NAME_X_Y}."
    cells.require(columns["latitude"], np.abs(north) <= 85, "a latitude", f"Are the two swapped? {advice}")
    for role, values in zip(DEGREES, (east, north), strict=True):
        middle = np.quantile(values, 0.5, method="lower")
        near = np.abs((values - middle + 180) % 360 - 180) < 1
        cells.require(columns[role], near, f"a {role} within 1° of the other scans ({middle:g})", advice)
    return {"longitude": east, "latitude": north}


def _projected(labels: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    longitude, latitude = labels.pop("longitude").to_numpy(), labels.pop("latitude").to_numpy()
    like = reading.like
    projection = Projection.around(longitude, latitude) if like is None else projection_of(like)
    if projection is None:
        raise InputError(
            f"{cells.source_of(labels)} is in longitude and latitude, but the training survey is not."
        )
    reading.note(f"Projected longitude and latitude to metres ({projection}).")
    if like is None and (np.abs((longitude + 3) % 6 - 3).min() < 0.02 or np.abs(latitude).min() < 0.02):
        reading.note("The site is at the edge of that zone: read its other files and its plan with like=.")
    x, y = projection.to_metres(longitude, latitude)
    return labels.assign(x=x, y=y, longitude=longitude, latitude=latitude)


def _names(column: pd.Series) -> pd.Series:
    """Text, in which 12.0 is 12: programs write a column of whole numbers so if it has a gap."""
    return cells.text(column).str.replace(r"^(\d+)\.0$", r"\1", regex=True)


def _buildings(names: pd.Series, like: pd.DataFrame | None) -> pd.Series:
    """Numbers if all are, unless the training survey has "2" beside "Annex"."""
    named = like is not None and like["building"].dtype.kind == "O"
    if named or not names.str.fullmatch(r"-?\d{1,15}([.,]0*)?").all():
        return names
    return names.str.replace(r"[.,]0*", "", regex=True).astype(int)


def _time(columns: dict[str, pd.Series], reading: Reading) -> pd.Series | None:
    time, date = (cells.text(columns[role]) if role in columns else None for role in ("time", "date"))
    if time is None or date is None:
        return date if time is None and "time" not in reading.columns else time
    if time.dropna().str.match(r"\d{1,2}:\d\d").all():
        return date.str.removesuffix(" 00:00:00") + (" " + time).fillna("").array
    reading.note(f'Ignored the column "{date.name}": there is "{time.name}".')
    return time


def _floor_names(column: pd.Series, reading: Reading) -> pd.Series:
    """The floors as text, each of which says a whole number."""
    codes, names = cells.distinct(column)
    levels = np.array([floor_level(name or "", reading.floors) for name in names], dtype=float)
    whole = (np.abs(levels - levels.round()) < 0.1) & (np.abs(levels) < 1e9)
    advice = 'Give any other floor a number with floors={"M": 1} (--floor-name M=1).'
    cells.require(column, whole[codes], "a floor such as 2, -1, G or B1", advice)
    return cells.text(column)


def _with_floors(labels: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    """With floor numbers, from names or else from heights. Names such as "B1" go to attrs["floor_names"]."""
    if "floor" in labels:
        numbers = {name: round(floor_level(name, reading.floors)) for name in labels["floor"].unique()}
        labels["floor"] = labels["floor"].map(numbers).astype(int)
        if names := {number: name for name, number in numbers.items() if any(map(str.isalpha, name))}:
            labels.attrs["floor_names"] = names
        if "z" not in labels and labels["floor"].nunique() > 1:
            reading.note("No heights: z is 0 on every floor, so 3D errors equal 2D errors.")
    elif "z" in labels and "floor" not in reading.columns:
        labels["floor"] = _floors_from_heights(labels, reading.like)
        heights = (f"{floor} at {z:g} m" for floor, z in labels.groupby("floor")["z"].median().items())
        reading.note(f"Floors come from heights: {', '.join(heights)}.")
    else:
        reading.note("No floor column: all scans are on floor 0.")
    return labels


def _floors_from_heights(labels: pd.DataFrame, known: pd.DataFrame | None) -> np.ndarray:
    """Number each building's storeys upwards. Floor 0 is the one at z = 0, or else the lowest.

    With `known` labels, a scan takes the floor of the nearest known height instead.
    """
    floors = np.zeros(len(labels), dtype=int)
    for building, rows in labels.groupby("building").indices.items():
        z = labels["z"].iloc[rows]
        if known is not None and (same := known[known["building"] == building]).size:
            heights = same.groupby("floor")["z"].median()
            distances = np.abs(z.to_numpy()[:, None] - heights.to_numpy())
            cells.require(z, distances.min(axis=1) < STOREY, "the height of a floor of the training survey")
            floors[rows] = heights.index[distances.argmin(axis=1)]
        else:
            floors[rows] = _storeys(z)
    return floors


def _storeys(z: pd.Series) -> np.ndarray:
    heights = np.unique(z)
    storeys = np.split(heights, np.flatnonzero(np.diff(heights) >= STOREY) + 1)
    for storey in storeys:
        if storey[-1] - storey[0] >= STOREY:
            raise InputError(
                f"{cells.source_of(z)} has no floor column, and its heights from {storey[0]:g} to "
                f"{storey[-1]:g} do not fall into storeys. If they are floor numbers, give "
                'columns={"floor": NAME} (--column floor=NAME); if all is one floor, '
                'columns={"floor": None} (--column floor=).'
            )
    lowest = np.array([storey[0] for storey in storeys])
    ground = np.abs(lowest).argmin() if np.abs(lowest).min() < STOREY else 0
    return np.searchsorted(lowest, z, side="right") - 1 - ground
