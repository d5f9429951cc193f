"""Positioning errors in the field's terms. docs/library.md defines each."""

from typing import Any

import numpy as np
import pandas as pd

from adaloc.errors import InputError
from adaloc.labels import PLACE, as_table, complete_labels, floor_level, given_index, in_order

EVAAL_FLOOR, EVAAL_BUILDING, IPIN_FLOOR = 4.0, 50.0, 15.0  # penalties in m
ONE_SPOT = 1.0  # m; a site smaller than this gives no scale for what a missing answer costs


def _places(labels: Any, found: Any) -> tuple[pd.DataFrame, pd.DataFrame]:
    """True and predicted places, row by row, with NaN for what was not given."""
    truth = as_table(in_order(labels, given_index(found)))
    guess = as_table(found)
    if len(truth) != len(guess) or not len(truth):
        raise InputError(
            f"Found {len(truth)} labels and {len(guess)} predictions. Give one of each per scan."
        )
    if not {"x", "y"} <= set(guess.columns):
        raise InputError(f"Predictions need the columns x and y; found {list(guess.columns)}.")
    index = truth.index if isinstance(labels, pd.DataFrame) else guess.index
    lacking = [name for name in PLACE[2:] if name not in truth or truth[name].isna().all()]
    truth = complete_labels(truth.drop(columns=lacking, errors="ignore"))
    truth = truth[PLACE].assign(**dict.fromkeys(lacking, np.nan))
    try:
        guess = guess.reindex(columns=PLACE).astype({"x": float, "y": float, "z": float})
    except (TypeError, ValueError) as error:
        raise InputError(f"Expected predicted x, y and z in metres: {error}") from None
    return truth.set_axis(index), guess.set_axis(index)


def _levels(floors: pd.Series) -> np.ndarray:
    """Each floor's number, or NaN for a name such as "Lobby"."""
    codes, names = pd.factorize(floors, use_na_sentinel=False)
    return np.array([floor_level(name) for name in names], dtype=float)[codes]


def _same(true: pd.Series, guessed: pd.Series) -> np.ndarray:
    """Equal as text or as numbers, so that 2, 2.0 and "2" are one building."""
    numbers = [pd.to_numeric(side.to_numpy(object), errors="coerce") for side in (true, guessed)]
    return (true.to_numpy(object) == guessed.to_numpy(object, na_value=None)) | (numbers[0] == numbers[1])


def scan_errors(labels: Any, found: Any) -> pd.DataFrame:
    """For each scan: whether it was placed, its hits, its 2D and 3D error in m, and the floors it is off.

    A scan without a position is a miss, and is charged the furthest corner of the site. What needs a z,
    floor or building that the labels or the predictions lack is NaN.
    """
    truth, guess = _places(labels, found)
    known = np.isfinite(guess[["x", "y"]].to_numpy()).all(axis=1)
    true, guessed = (np.column_stack([side[PLACE[:3]], _levels(side["floor"])]) for side in (truth, guess))
    site = np.vstack([true, guessed[known]])
    gaps = np.maximum(true - site.min(axis=0), site.max(axis=0) - true)
    if np.hypot(*np.ptp(site[:, :2], axis=0)) < ONE_SPOT:
        gaps[:] = np.nan
    gaps[known] = np.abs(true - guessed)[known]
    gaps[known & _same(truth["floor"], guess["floor"]), 3] = 0

    def given(name: str) -> bool:
        return truth[name].notna().all() and guess[name][known].notna().all()

    building = known & _same(truth["building"], guess["building"]) if given("building") else known
    one_building = max(truth["building"].nunique(), guess["building"].nunique()) <= 1
    has_floors = given("floor") and (given("building") or one_building)
    errors = {
        "known": known,
        "building_hit": building if given("building") else np.nan,
        "floor_hit": building & (gaps[:, 3] == 0) if has_floors else np.nan,
        "error_2d": np.linalg.norm(gaps[:, :2], axis=1),
        "error_3d": np.linalg.norm(gaps[:, :3], axis=1),
        "floors_off": gaps[:, 3] if has_floors else np.nan,
    }
    return pd.DataFrame(errors, index=truth.index)


def evaluate(labels: Any, found: Any) -> pd.Series:
    """Metrics of predictions against true labels: errors in m, hits and the unknown share in per cent.

    Each is a DataFrame, or an array of x, y[, z[, floor[, building]]].

    >>> evaluate([[0, 0]], [[3, 4]])[["mean_2d", "mean_3d"]].tolist()
    [5.0, nan]
    """
    errors = scan_errors(labels, found)
    metrics = {
        "scans": len(errors),
        "unknown": 100 * (~errors.known).mean(),
        "building_hit": 100 * errors.building_hit.mean(),
        "floor_hit": 100 * errors.floor_hit.mean(),
    }
    for space in ("2d", "3d"):
        error = errors[f"error_{space}"].to_numpy()
        metrics |= {
            f"mean_{space}": error.mean(),
            f"median_{space}": np.median(error),
            f"rms_{space}": np.sqrt((error**2).mean()),
            f"p95_{space}": np.quantile(error, 0.95),
        }
    wrong_building = errors.building_hit.eq(False)
    evaal = errors.error_2d + EVAAL_FLOOR * errors.floors_off + EVAAL_BUILDING * wrong_building
    metrics |= {
        "mean_2d_right_floor": errors.error_2d[errors.floor_hit.eq(True)].mean(),
        "mean_3d_known": errors.error_3d[errors.known].mean(skipna=False),
        "evaal": evaal.mean(skipna=False),
        "ipin": np.quantile(errors.error_2d + IPIN_FLOOR * errors.floors_off, 0.75),
    }
    return pd.Series(metrics, dtype=float)


def mean_error(labels: Any, found: Any) -> float:
    """The mean 3D error in m, or the 2D one where there are no heights. A model's `score` is its negative."""
    metrics = evaluate(labels, found)
    return float(metrics["mean_2d" if np.isnan(metrics["mean_3d"]) else "mean_3d"])
