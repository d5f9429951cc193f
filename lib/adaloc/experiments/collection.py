"""Perpetual collection: the Localizer refitted as scans accumulate, and where to take the next ones."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import shapely
from scipy.spatial import KDTree

from adaloc.experiments.localizer_scores import promises
from adaloc.floorplan import FloorPlan
from adaloc.jobs import run_all
from adaloc.localizer.model import Localizer
from adaloc.methods.knn import KNNLocalizer
from adaloc.survey import Survey

GRID = 2.0  # m, on a floor small enough for it


def refit(survey: Survey, plan: FloorPlan | None, lam: float) -> Localizer:
    """A model of these scans alone, with no trace of access points that appear later."""
    return Localizer(lam).fit(survey.heard_only().rss, survey.labels, plan)


def models_by_epoch(
    survey: Survey, epoch: np.ndarray, plan: FloorPlan | None, lam: float
) -> dict[int, Localizer]:
    """For each epoch, the model of all scans up to its end."""
    numbers = range(1, epoch.max() + 1)
    jobs = [partial(refit, survey.take(epoch <= last), plan, lam) for last in numbers]
    return dict(zip(numbers, run_all(jobs, "epochs"), strict=True))


def turnover(survey: Survey, epoch: np.ndarray) -> pd.DataFrame:
    """Access points by epoch: heard in it, heard for the first time, and heard before but never again."""
    heard = survey.rss.notna().groupby(epoch).any()
    before, later = heard.cummax().shift(fill_value=False), heard[::-1].cummax()[::-1]
    counts = {"heard": heard, "new": heard & ~before, "gone": before & ~later}
    return pd.DataFrame({name: table.sum(axis=1) for name, table in counts.items()}).rename_axis("epoch")


def progress(
    survey: Survey,
    epoch: np.ndarray,
    models: dict[int, Localizer],
    outline: shapely.Geometry,
    level: float = 0.9,
) -> pd.DataFrame:
    """Each epoch's areas, the per cent of the outline they cover, and its errors on the next epoch."""
    rows = []
    for last, model in models.items():
        past, future = survey.take(epoch <= last), survey.take(epoch == last + 1)
        covered = shapely.area(shapely.intersection(model.areas_, outline)).sum() / outline.area
        row = {"epoch": last, "scans": len(past), "areas": len(model.areas_), "covered": 100 * covered}
        if len(future):
            rivals: dict[str, Any] = {
                "Localizer": model,
                "never refitted": models[1],
                "1NN": KNNLocalizer().fit(past.rss, past.labels),
            }
            row |= {name: -rival.score(future.rss, future.labels) for name, rival in rivals.items()}
            said = promises(model, future, level)
            row |= {name: said[name] for name in ("known", "radius_holds")}
        rows.append(row)
    scores = ["Localizer", "never refitted", "1NN", "known", "radius_holds"]  # empty for the last epoch
    return pd.DataFrame(rows, columns=["epoch", "scans", "areas", "covered", *scores])


def needs(model: Localizer, outline: shapely.Geometry) -> pd.DataFrame:
    """A grid over one floor's outline: whether an area covers each cell, and the error rehearsed around it.

    `gap` is the distance in m to the nearest surveyed place, and `size` the cell's side.
    """
    left, bottom, right, top = outline.bounds
    size = max(GRID, max(right - left, top - bottom) / 200)
    x, y = np.meshgrid(np.arange(left, right, size) + size / 2, np.arange(bottom, top, size) + size / 2)
    cells = np.column_stack([x.ravel(), y.ravel()])
    cells = cells[shapely.dwithin(outline, shapely.points(cells), size / 2)]
    places = model.places_
    tested = places.dropna(subset="error")
    nearest = KDTree(tested[["x", "y"]]).query(cells, k=range(1, min(8, len(tested)) + 1))[1]
    covered = shapely.intersects_xy(shapely.union_all(model.areas_), cells)
    return pd.DataFrame(
        {
            "x": cells[:, 0],
            "y": cells[:, 1],
            "size": size,
            "covered": covered,
            "gap": KDTree(places[["x", "y"]]).query(cells)[0],
            "error": np.where(covered, tested["error"].to_numpy()[nearest].mean(axis=1), np.nan),
        }
    )


def suggestions(cells: pd.DataFrame, count: int = 6, apart: float = 10) -> pd.DataFrame:
    """Where to go next, `apart` m from each other: the widest gaps for up to half, then the worst errors."""
    chosen: list[pd.Series] = []
    for reason, column, among, upto in (
        ("no scans near", "gap", cells[~cells["covered"]], count // 2),
        ("large errors", "error", cells[cells["covered"]], count),
    ):
        for _, cell in among.sort_values(column, ascending=False, kind="stable").iterrows():
            if len(chosen) >= upto:
                break
            if all(np.hypot(cell["x"] - other["x"], cell["y"] - other["y"]) >= apart for other in chosen):
                chosen.append(pd.Series({"reason": reason, **cell[["x", "y", "gap", "error"]]}))
    return pd.DataFrame(
        chosen, pd.RangeIndex(1, len(chosen) + 1, name="stop"), ["reason", "x", "y", "gap", "error"]
    )
