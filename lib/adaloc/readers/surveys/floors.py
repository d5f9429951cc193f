"""Floor numbers, from their names or from heights."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from adaloc.errors import InputError
from adaloc.readers.surveys import cells
from adaloc.readers.surveys.reading import Reading

STOREY = 2.0  # metres; heights closer than this are on one floor

_WORD = r"(?:floor|level|storey|etage|stock|og|fl|f|l)"
_GROUND = re.compile(rf"(?:g|gf|eg|ground|erdgeschoss) ?{_WORD}?")
_BASEMENT = re.compile(r"(?:b|basement) ?(\d*)f?|ug ?(\d+)|(\d+)\.? ?ug")
_NUMBERED = re.compile(rf"{_WORD}?[ _]?([+-]?\d+(?:[.,]\d+)?)(?:st|nd|rd|th|\.)? ?{_WORD}?")


def parse_floors(column: pd.Series, reading: Reading) -> np.ndarray:
    """Whole numbers: G is 0, B1 is −1, and 3F or "Level 3" is 3."""
    codes, names = cells.distinct(column)
    floors = np.array([_number(name or "", reading.floors) for name in names], dtype=float)[codes]
    advice = 'Give any other floor a number with floors={"M": 1} (--floor-name M=1).'
    whole = (np.abs(floors - floors.round()) < 0.1) & (np.abs(floors) < 1e9)
    cells.require(column, whole, "a floor such as 2, -1, G or B1", advice)
    return floors.round().astype(int)


def floor_number(name: str, given: Mapping[str, int] | None = None) -> int:
    """The number of a floor as a user types it, such as "B1"."""
    number = float(_number(name, given or {}))
    if not number.is_integer():
        raise InputError(f"Expected a floor such as 2, -1, G or B1, found {name!r}.")
    return int(number)


def floors_from_heights(labels: pd.DataFrame, known: pd.DataFrame | None) -> np.ndarray:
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


def _number(name: str, given: Mapping[str, int]) -> float:
    name = name.strip().lower()
    for spelling, number in given.items():
        if str(spelling).lower() == name:
            return number
    if _GROUND.fullmatch(name):
        return 0
    if below := _BASEMENT.fullmatch(name):
        return -float("".join(below.groups("")) or 1)
    numbered = _NUMBERED.fullmatch(re.sub("^'?[-−–]", "-", name))
    return float(numbered[1].replace(",", ".")) if numbered else np.nan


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
