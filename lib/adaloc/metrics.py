"""Positioning errors in the field's terms. docs/library.md defines each."""

from typing import Any

import numpy as np
import pandas as pd

from adaloc.errors import InputError
from adaloc.scans import in_order
from adaloc.survey import complete_labels

EVAAL_FLOOR, EVAAL_BUILDING, IPIN_FLOOR = 4.0, 50.0, 15.0  # penalties in m


def _coordinates(labels: pd.DataFrame) -> np.ndarray:
    """x, y, z and the floor's number, which counts the floors between two scans."""
    floors = labels["floor"]
    if not pd.api.types.is_numeric_dtype(floors):
        from adaloc.readers.surveys.floors import floor_number

        floors = floors.map({name: floor_number(str(name)) for name in floors.unique()})
    return np.column_stack([labels[["x", "y", "z"]], floors]).astype(float)


def scan_errors(labels: Any, found: pd.DataFrame) -> pd.DataFrame:
    """For each scan: whether it was placed, its hits, its 2D and 3D error in m, and the floors it is off.

    A scan without a position is a miss, and is charged the furthest corner of the site.
    """
    truth = complete_labels(labels)
    if len(truth) != len(found) or not len(truth):
        raise InputError(
            f"Found {len(truth)} labels and {len(found)} predictions. Give one of each per scan."
        )
    truth, known = in_order(truth, found.index), found["x"].notna().to_numpy()
    guess = complete_labels(found[known])
    true, guessed = _coordinates(truth), _coordinates(guess)
    site = np.vstack([true, guessed])
    gaps = np.maximum(true - site.min(axis=0), site.max(axis=0) - true)
    gaps[known] = np.abs(true[known] - guessed)
    building = known.copy()
    building[known] = truth["building"].to_numpy(object)[known] == guess["building"].to_numpy(object)
    errors = {
        "known": known,
        "building_hit": building,
        "floor_hit": building & (gaps[:, 3] == 0),
        "error_2d": np.linalg.norm(gaps[:, :2], axis=1),
        "error_3d": np.linalg.norm(gaps[:, :3], axis=1),
        "floors_off": gaps[:, 3],
    }
    return pd.DataFrame(errors, index=truth.index)


def evaluate(labels: Any, found: pd.DataFrame) -> pd.Series:
    """Metrics of predictions against true labels: errors in m, hits and the unknown share in per cent.

    >>> found = pd.DataFrame({"x": [3.0], "y": [4.0]})
    >>> float(evaluate([[0, 0]], found)["mean_2d"])
    5.0
    """
    errors = scan_errors(labels, found)
    metrics = {
        "scans": len(errors),
        "unknown": 100 * (~errors.known).mean(),
        "building_hit": 100 * errors.building_hit.mean(),
        "floor_hit": 100 * errors.floor_hit.mean(),
    }
    for space in ("2d", "3d"):
        error = errors[f"error_{space}"]
        metrics |= {
            f"mean_{space}": error.mean(),
            f"median_{space}": error.median(),
            f"rms_{space}": np.sqrt((error**2).mean()),
            f"p95_{space}": error.quantile(0.95),
        }
    evaal = errors.error_2d + EVAAL_FLOOR * errors.floors_off + EVAAL_BUILDING * ~errors.building_hit
    metrics |= {
        "mean_2d_right_floor": errors.error_2d[errors.floor_hit].mean(),
        "mean_3d_known": errors.error_3d[errors.known].mean(),
        "evaal": evaal.mean(),
        "ipin": (errors.error_2d + IPIN_FLOOR * errors.floors_off).quantile(0.75),
    }
    return pd.Series(metrics, dtype=float)
