"""Tables from stored predictions. Nothing here trains, so another λ costs nothing."""

from collections.abc import Iterable

import pandas as pd
import shapely

from adaloc.experiments.static import AreaResults
from adaloc.experiments.statistics import ranking
from adaloc.methods.acs import acs, exponents


def _keys(results: AreaResults) -> list[str]:
    """The columns that name a model on a segmentation, whatever the fold."""
    return [*results.areas.columns.drop(["cut", "area", "size", "polygon"]), "model"]


def area_f1(results: AreaResults) -> pd.DataFrame:
    """Each model's F1 on each area, over the scans inside an area.

    An area that no scan of a fold tried takes the mean of that fold's other areas.
    """
    keys = [*_keys(results), "cut"]
    inside = results.predictions.query("inside")
    cells = pd.concat(
        [inside.assign(area=inside[column]) for column in ("true", "predicted")], ignore_index=True
    )
    # An area's rows here number 2·TP + FP + FN, of which 2·TP are right: their mean is F1.
    f1 = (
        (cells["true"] == cells["predicted"])
        .groupby([cells[key] for key in (*keys, "area")])
        .mean()
        .rename("f1")
    )
    areas = results.areas.merge(results.predictions[keys].drop_duplicates())
    scored = areas.merge(f1.reset_index(), how="left")
    usual = scored.groupby(keys)["f1"].transform("mean").fillna(0)
    return scored.assign(tested=scored["f1"].notna(), f1=scored["f1"].fillna(usual))


def shown_areas(f1: pd.DataFrame, model: str) -> dict[str, pd.DataFrame]:
    """Each segmentation's polygons and one model's F1, averaged over seeds. If folds differ, the first's."""
    shown = {}
    for name, rows in f1[f1["model"] == model].groupby("segmentation", sort=False):
        shown[name] = first_cut(rows).groupby("area").agg({"polygon": "first", "f1": "mean"})
    return shown


def first_cut(areas: pd.DataFrame) -> pd.DataFrame:
    """The rows of one set of polygons: those made from all scans, or else from the first fold."""
    first = areas.iloc[0]
    return (
        areas
        if first["cut"] < 0
        else areas[(areas["cut"] == first["cut"]) & (areas["seed"] == first["seed"])]
    )


def area_scores(results: AreaResults) -> pd.DataFrame:
    """The columns of Tables 3 and 4 for each seed, on scans inside an area.

    `inside` is their share, and `accuracy_all` also scores the others, against their nearest area.
    """
    keys = _keys(results)
    scans = results.predictions.assign(right=lambda table: table["true"] == table["predicted"])
    scores = (
        scans.query("inside")
        .groupby(keys, sort=False)
        .agg(
            mean=("error", "mean"),
            std=("error", "std"),
            min=("error", "min"),
            max=("error", "max"),
            accuracy=("right", "mean"),
        )
    )
    scores["f1"] = area_f1(results).query("tested").groupby(keys)["f1"].mean()
    scores["within_30_m"] = (
        scans.query("inside").assign(near=scans["error"] < 30).groupby(keys)["near"].mean()
    )
    everything = scans.groupby(keys, sort=False).agg(
        inside=("inside", "mean"), accuracy_all=("right", "mean")
    )
    return scores.reindex(everything.index).join(everything).reset_index()


def acs_scores(
    results: AreaResults, total_area: float, lambdas: Iterable[float], mu: float = 1
) -> pd.DataFrame:
    """The ACS of each model and segmentation at each λ, and the m² that the areas cover.

    Where each fold has its own areas, these are means over the folds, and one without areas scores 0.
    """
    keys, lambdas = [*_keys(results), "cut"], exponents(lambdas, mu)
    scored = dict(iter(area_f1(results).groupby(keys)))
    rows = []
    for names in results.predictions[keys].drop_duplicates().itertuples(index=False, name=None):
        areas = scored.get(names, pd.DataFrame(columns=["f1", "size", "polygon"]))
        covered = shapely.union_all(areas["polygon"]).area
        for lam in lambdas:
            score = acs(areas["f1"], areas["size"], total_area=total_area, lam=lam, mu=mu)
            rows.append((*names[:-1], lam, len(areas), covered, score))
    scores = pd.DataFrame(rows, columns=[*keys[:-1], "lambda", "areas", "covered", "acs"])
    return scores.groupby([*keys[:-1], "lambda"], sort=False, as_index=False).mean()


def model_ranking(results: AreaResults, order: list[str]) -> pd.DataFrame:
    """The differences in accuracy between neighbours in `order`, and whether they are within noise."""
    scans = results.predictions.query("inside").assign(
        right=lambda table: 1.0 * (table["true"] == table["predicted"])
    )
    return (
        pd.concat(
            {
                name: ranking(table, order, ["scan"], "right")
                for name, table in scans.groupby("segmentation", sort=False)
            },
            names=["segmentation", None],
        )
        .reset_index(0)
        .reset_index(drop=True)
    )


def position_scores(errors: pd.DataFrame) -> pd.DataFrame:
    """Each regressor's mean, median and 95th percentile error in m and share below 10 m, by seed."""
    return (
        errors.astype({"error": float})
        .groupby(["seed", "model"], sort=False)["error"]
        .agg(
            mean="mean",
            median="median",
            p95=lambda error: error.quantile(0.95),
            within_10_m=lambda error: (error < 10).mean(),
        )
        .reset_index()
    )
