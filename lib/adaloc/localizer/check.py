"""What a survey covers, and which of its scans deserve a second look."""

import numpy as np
import pandas as pd
import shapely

from adaloc.floorplan import FloorPlan
from adaloc.labels import PLACE
from adaloc.survey import Survey

FLOOR = ["building", "floor"]
MARGIN = 1.0  # metres beyond the outline that still count as inside
FAR = 50.0  # metres; scans with the same strongest access point are rarely further apart
SUSPECT = [
    "far from the rest of their floor",
    "over 2 m above or below the rest of their floor",
    "far from the scans that share their strongest access point",
]


def floor_summary(survey: Survey) -> pd.DataFrame:
    """A row for each floor: scans, positions, access points heard, and devices and dates where known."""
    heard = survey.rss.notna().to_numpy()
    rows = []
    for (building, floor), labels in survey.labels.reset_index(drop=True).groupby(FLOOR):
        row = {"building": building, "floor": floor, "scans": len(labels)}
        row["positions"] = len(labels[["x", "y"]].drop_duplicates())
        row["access points"] = int(heard[labels.index].any(axis=0).sum())
        if "device" in labels:
            row["devices"] = labels["device"].nunique()
        if "time" in labels:
            days = labels["time"].dt.normalize()
            row |= {"days": days.nunique(), "first": days.min(), "last": days.max()}
        rows.append(row)
    return pd.DataFrame(rows)


def scan_flags(survey: Survey) -> pd.DataFrame:
    """Scans × findings, true where a finding applies. The time taken grows only with the survey's size."""
    labels = survey.labels[PLACE].reset_index(drop=True)
    empty = survey.rss.isna().all(axis=1).to_numpy()
    signals = pd.util.hash_pandas_object(survey.rss, index=False).to_numpy()
    copy = labels.assign(signals=signals).duplicated().to_numpy()
    heights = labels.groupby(FLOOR)["z"].transform("median")
    flags = {
        "empty": empty,
        "duplicates of an earlier scan": copy & ~empty,
        "with an earlier scan's signals at another place": pd.Index(signals).duplicated() & ~copy & ~empty,
        SUSPECT[0]: _stray(labels, [labels[name] for name in FLOOR]),
        SUSPECT[1]: (labels["z"] - heights).abs().to_numpy() > 2,
        SUSPECT[2]: _misplaced(survey, labels) & ~empty,
    }
    return pd.DataFrame(flags, index=survey.labels.index)


def outside_plan(survey: Survey, plan: FloorPlan) -> np.ndarray:
    """Which scans lie outside the plan's outline."""
    if plan.outline is None:
        return np.zeros(len(survey), dtype=bool)
    return ~shapely.intersects_xy(plan.outline.buffer(MARGIN), survey.labels[["x", "y"]].to_numpy())


def _stray(labels: pd.DataFrame, groups: list[pd.Series] | np.ndarray) -> np.ndarray:
    """Far from their group's centre, both in metres and beside the group's own spread."""
    offsets = labels[["x", "y"]] - labels.groupby(groups)[["x", "y"]].transform("median")
    distances = np.hypot(offsets["x"], offsets["y"])
    spread = distances.groupby(groups).transform("quantile", 0.75)
    return (distances > np.maximum(FAR, 5 * spread)).to_numpy()


def _misplaced(survey: Survey, labels: pd.DataFrame) -> np.ndarray:
    """A wrong label puts a scan far from the others that hear the same access point best."""
    rss = survey.rss.to_numpy()
    strongest = (rss == np.fmax.reduce(rss, axis=1, initial=-np.inf)[:, None]).argmax(axis=1)
    floors = labels.groupby(strongest)["floor"]
    size = floors.transform("size")
    other_floor = (labels["floor"] - floors.transform("median")).abs() > 2  # a signal does cross an atrium
    other_building = labels.groupby([strongest, "building"])["floor"].transform("size") < 0.1 * size
    return ((size >= 5) & (other_floor | other_building | _stray(labels, strongest))).to_numpy()
