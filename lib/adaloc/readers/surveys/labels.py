"""Where, when and by which device each scan was taken."""

import numpy as np
import pandas as pd

from adaloc.errors import InputError
from adaloc.labels import complete_labels
from adaloc.projection import Projection, projection_of
from adaloc.readers.surveys import cells
from adaloc.readers.surveys.columns import METRES, unit
from adaloc.readers.surveys.floors import floors_from_heights, parse_floors
from adaloc.readers.surveys.reading import Reading, listed
from adaloc.readers.surveys.times import parse_times

DEGREES = ["longitude", "latitude"]
NAMED = ["device", "walk", "room"]


def file_labels(columns: dict[str, pd.Series], table: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    """One file's labels, from its columns by role. Times and buildings stay text until files are joined."""
    labels: dict[str, np.ndarray | pd.api.extensions.ExtensionArray] = {}
    for role in ("z", "floor", "building"):
        if role in columns and cells.text(columns[role].drop_duplicates()).isna().all():
            reading.note(f'Ignored the empty column "{columns.pop(role).name}".')
    if reading.labelled:
        labels |= _positions(columns, table, reading)
        if "z" in columns:
            labels["z"] = _metres(columns["z"], reading)
        if "floor" in columns:
            labels["floor"] = parse_floors(columns["floor"], reading)
        if "building" in columns:
            names = cells.text(columns["building"])
            cells.require(names, names.notna(), "a building")
            labels["building"] = names.array
    elif "scan" in columns:
        labels["scan"] = cells.text(columns["scan"]).array
    if (time := _time(columns, reading)) is not None:
        labels["time"] = time.array
    labels |= {role: cells.text(columns[role]).array for role in NAMED if role in columns}
    frame = pd.DataFrame(labels, index=table.index)
    frame.attrs["time"] = None if time is None else time.name  # the column's own name, for messages
    return frame


def survey_labels(parts: list[pd.DataFrame], like: pd.DataFrame | None, reading: Reading) -> pd.DataFrame:
    """The files' labels as one table, so that all share a projection, floor numbers and a date order."""
    labels = pd.concat(parts)
    labels.attrs.clear()
    if not reading.labelled:
        return labels.reset_index(drop=True)
    for name in labels.columns.difference(["time", *NAMED]):
        lacking = [cells.source_of(part) for part in parts if name not in part]
        if lacking:
            raise InputError(f"{listed(lacking)} has no column for {name}, but the other files have one.")
    if "longitude" in labels:
        labels = _projected(labels, like, reading)
    labels["building"] = _buildings(labels["building"], like) if "building" in labels else 0
    if "floor" not in labels and "z" in labels and "floor" not in reading.columns:
        labels["floor"] = floors_from_heights(labels, like)
        heights = labels.groupby("floor")["z"].median()
        reading.note(
            "Floors come from heights: " + ", ".join(f"{n} at {z:g} m" for n, z in heights.items()) + "."
        )
    elif "floor" not in labels:
        reading.note("No floor column: all scans are on floor 0.")
    elif "z" not in labels and labels["floor"].nunique() > 1:
        reading.note("No heights: z is 0 on every floor, so 3D errors equal 2D errors.")
    if "time" in labels:
        labels["time"] = parse_times(labels["time"].rename(parts[0].attrs.get("time") or "time"), reading)
        if labels["time"].isna().all():
            del labels["time"]
        elif labels["time"].hasnans:
            reading.note(f"Scans without a time: {labels['time'].isna().sum():,}.")
    return complete_labels(labels.reset_index(drop=True))


def looks_like_degrees(x: np.ndarray, y: np.ndarray) -> bool:
    """No building is under 5 cm across, but every building is under 0.05°."""
    return bool(np.abs(x).max() <= 180 and np.abs(y).max() <= 180 and 0 < max(np.ptp(x), np.ptp(y)) < 0.05)


def _metres(column: pd.Series, reading: Reading) -> np.ndarray:
    scale = METRES.get(unit(column.name), 1)
    if scale != 1:
        reading.note(f'Converted "{column.name}" to metres.')
    return cells.finite_numbers(column, "a coordinate", reading.decimal) * scale


def _positions(columns: dict[str, pd.Series], table: pd.DataFrame, reading: Reading) -> dict[str, np.ndarray]:
    has_degrees = set(DEGREES) <= set(columns)
    if {"x", "y"} <= set(columns) and not (has_degrees and reading.columns.get("longitude")):
        x, y = _metres(columns["x"], reading), _metres(columns["y"], reading)
        if looks_like_degrees(x, y) and "x" not in reading.columns:
            east, north = columns["x"].name, columns["y"].name
            raise InputError(
                f'{cells.source_of(columns["x"])}: "{east}" and "{north}" look like degrees. Say which is '
                f"which with columns= (--column longitude={east} --column latitude={north}), "
                f"or confirm metres (--column x={east})."
            )
        if has_degrees:
            reading.note(
                f"Ignored the columns {listed(columns[role].name for role in DEGREES)}: there are x and y."
            )
        return {"x": x, "y": y}
    if "room" in columns and not {"x", "y", *DEGREES} & set(columns):
        cells.require(columns["room"], cells.text(columns["room"]).notna(), "a room")
        reading.note(f'No coordinates: scans are labelled by their room, from "{columns["room"].name}".')
        return {"x": np.full(len(table), np.nan), "y": np.full(len(table), np.nan)}
    if not has_degrees:
        raise InputError(
            f"{cells.source_of(table)} has no position among its columns {listed(table.columns)}. "
            "Expected x and y, or longitude and latitude. "
            'Name them with columns={"x": NAME, "y": NAME} (--column x=NAME --column y=NAME), '
            "or give the file that holds them as coordinates= (--coordinates FILE)."
        )
    east, north = (cells.finite_numbers(columns[role], "a coordinate", reading.decimal) for role in DEGREES)
    if np.median(np.abs(east)) > 360 or np.median(np.abs(north)) > 360:
        reading.note(
            f"{listed(columns[role].name for role in DEGREES)} are not degrees: took them as metres."
        )
        return {"x": east, "y": north}
    advice = "If these are metres, name them with columns= (--column x=NAME --column y=NAME)."
    cells.require(columns["latitude"], np.abs(north) <= 85, "a latitude", f"Are the two swapped? {advice}")
    for role, values in zip(DEGREES, (east, north), strict=True):
        middle = np.quantile(values, 0.5, method="lower")
        near = np.abs((values - middle + 180) % 360 - 180) < 1
        cells.require(columns[role], near, f"a {role} within 1° of the other scans ({middle:g})", advice)
    return {"longitude": east, "latitude": north}


def _projected(labels: pd.DataFrame, like: pd.DataFrame | None, reading: Reading) -> pd.DataFrame:
    longitude, latitude = labels.pop("longitude").to_numpy(), labels.pop("latitude").to_numpy()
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
