"""Labels: where each scan was taken. Readers and models check them here."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from adaloc.errors import InputError

PLACE = ["x", "y", "z", "floor", "building"]

_WORD = r"(?:floor|level|storey|etage|stock|og|fl|f|l)"
_GROUND = re.compile(rf"(?:g|gf|eg|ground|erdgeschoss) ?{_WORD}?")
_BASEMENT = re.compile(r"(?:b|basement) ?(\d*)f?|ug ?(\d+)|(\d+)\.? ?ug")
_NUMBERED = re.compile(rf"{_WORD}?[ _]?([+-]?\d+(?:[.,]\d+)?)(?:st|nd|rd|th|\.)? ?{_WORD}?")


def as_table(labels: Any) -> pd.DataFrame:
    """A DataFrame as it is, or an array as the columns x, y[, z[, floor[, building]]]."""
    if isinstance(labels, pd.DataFrame):
        return labels
    try:
        table = np.asarray(labels, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"Expected a DataFrame with x and y, or an array of numbers: {error}") from None
    if table.ndim != 2 or not 2 <= table.shape[1] <= len(PLACE):
        raise InputError(f"Expected 2 to 5 columns (x, y, z, floor, building), found shape {table.shape}.")
    return pd.DataFrame(table, columns=PLACE[: table.shape[1]])


def complete_labels(labels: Any, rooms_suffice: bool = False) -> pd.DataFrame:
    """Labels with x, y, z, floor and building first. Only x and y are needed; the others default to 0.

    If `rooms_suffice`, a scan that has a `room` may lack its position, which is then NaN.
    """
    labels = as_table(labels)
    if labels.columns.has_duplicates:
        raise InputError(f"Labels have a column twice among {list(labels.columns)}. Keep one.")
    if "room" in labels and "x" not in labels and "y" not in labels:
        labels = labels.assign(x=np.nan, y=np.nan)
    if not {"x", "y"} <= set(labels.columns):
        raise InputError(f"Labels need the columns x and y; found {list(labels.columns)}.")
    labels = labels.assign(**{name: 0 for name in PLACE[2:] if name not in labels})
    try:
        labels = labels.astype({"x": float, "y": float, "z": float})
    except (TypeError, ValueError) as error:
        raise InputError(f"Expected x, y and z in metres: {error}") from None
    placed = np.isfinite(labels[PLACE[:3]].to_numpy()).all(axis=1)
    if rooms_suffice and "room" in labels:
        placed |= labels["room"].notna().to_numpy() & labels[["x", "y"]].isna().to_numpy().all(axis=1)
    elif len(labels) and labels["x"].isna().all():
        hint = " Only the Localizer learns from rooms alone." if "room" in labels else ""
        raise InputError(
            f"These scans' positions are withheld or missing, so they cannot be scored or learned.{hint}"
        )
    bad = ~placed | labels[PLACE[3:]].isna().any(axis=1)
    if bad.any():
        raise InputError(
            f"{bad.sum()} scans lack a position, floor or building (the first is row {bad.idxmax()}). "
            "Fill them in or drop those scans."
        )
    return labels[PLACE + [name for name in labels.columns if name not in PLACE]]


def looks_like_degrees(x: Any, y: Any) -> bool:
    """No building is under 5 cm across, but every building is under 0.05°. A few typos do not hide that."""
    points = np.column_stack([x, y])
    points = points[np.isfinite(points).all(axis=1)]
    if not len(points):
        return False
    ends = np.quantile(points, [0.05, 0.95], axis=0, method="nearest")
    return bool(np.abs(ends).max() <= 180 and 1e-7 < np.ptp(ends, axis=0).max() < 0.05)


def in_order(labels: Any, index: pd.Index | None) -> Any:
    """The labels in the scans' order. Rows pair by index only if both sides came with the same one."""
    if index is None or not isinstance(labels, pd.DataFrame) or index.equals(labels.index):
        return labels
    unique = index.is_unique and labels.index.is_unique
    if not unique or len(index) != len(labels) or not index.isin(labels.index).all():
        return labels
    if index.equals(pd.RangeIndex(len(index))):
        raise InputError(
            "The labels are shuffled and the scans are numbered from 0, so rows could pair by order or by "
            "index. Use labels.sort_index() to pair by index, or labels.reset_index(drop=True) by order."
        )
    return labels.loc[index]


def predictions(columns: Mapping[str, Any], index: pd.Index | None) -> pd.DataFrame:
    """A model's answers, with the scans' index. If they had none, `given_index` will know."""
    found = pd.DataFrame(columns, index=index, copy=False)
    if index is None:
        found.attrs["numbered"] = True
    return found


def given_index(found: Any) -> pd.Index | None:
    """The index of predictions, unless they have none or a model only numbered them."""
    if not isinstance(found, pd.DataFrame):
        return None
    return (
        None if found.attrs.get("numbered") and found.index.equals(pd.RangeIndex(len(found))) else found.index
    )


def floor_level(name: object, given: Mapping[str, int] | None = None) -> float:
    """What a floor's name says: G is 0, B1 is −1, and 3F or "Level 3" is 3. NaN if it says no number."""
    text = str(name).strip().lower()
    for spelling, number in (given or {}).items():
        if str(spelling).lower() == text:
            return number
    if _GROUND.fullmatch(text):
        return 0
    if below := _BASEMENT.fullmatch(text):
        return -float("".join(below.groups("")) or 1)
    numbered = _NUMBERED.fullmatch(re.sub("^'?[-−–]", "-", text))
    return float(numbered[1].replace(",", ".")) if numbered else np.nan


def floor_number(name: object, given: Mapping[str, int] | None = None) -> int:
    """The number of a floor as a user types it, such as "B1". `given` numbers other names."""
    number = float(floor_level(name, given))
    if not number.is_integer():
        raise InputError(f"Expected a floor such as 2, -1, G or B1, found {name!r}.")
    return int(number)
