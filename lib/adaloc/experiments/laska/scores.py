"""The paper's tables, from stored predictions. Nothing here trains, so another λ costs nothing."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np
import pandas as pd
import shapely
from sklearn.metrics import f1_score

from adaloc.experiments.laska.protocol import ALL_SCANS, AreaResults
from adaloc.experiments.statistics import margins
from adaloc.methods.acs import acs, exponents


def _keys(results: AreaResults) -> list[str]:
    """The columns that name a model on a segmentation, whatever the fold."""
    return [*results.areas.columns.drop(["cut", "area", "polygon", "ground"]), "model"]


def _marked(results: AreaResults) -> pd.DataFrame:
    return results.predictions.assign(right=lambda scans: 1.0 * (scans["true"] == scans["predicted"]))


def area_f1(results: AreaResults) -> pd.DataFrame:
    """Each model's F1 on each area, over the scans inside an area.

    An area that no scan of a fold `tested` takes the mean of that fold's other areas.
    """
    keys = [*_keys(results), "cut"]
    table = results.areas.merge(results.predictions[keys].drop_duplicates()).assign(f1=np.nan)
    areas = table.groupby(keys).groups
    for names, scans in results.predictions.query("inside").groupby(keys):
        numbers = table.loc[areas[names], "area"]
        table.loc[areas[names], "f1"] = f1_score(
            scans["true"], scans["predicted"], labels=numbers, average=None, zero_division=np.nan
        )
    usual = table.groupby(keys)["f1"].transform("mean").fillna(0)
    return table.assign(tested=table["f1"].notna(), f1=table["f1"].fillna(usual))


def shown_areas(f1: pd.DataFrame) -> pd.DataFrame:
    """The `ground` and `f1` to draw, from `area_f1`'s rows for one model on one segmentation.

    F1 is averaged over the seeds. Where each fold has its own areas, the first fold's are shown.
    """
    first = f1.iloc[0]
    if first["cut"] != ALL_SCANS:
        f1 = f1[(f1["cut"] == first["cut"]) & (f1["seed"] == first["seed"])]
    return f1.groupby("area").agg({"ground": "first", "f1": "mean"})


def area_scores(results: AreaResults) -> pd.DataFrame:
    """The columns of Tables 3 and 4 for each seed, on scans inside an area.

    `inside` is their share, and `accuracy_all` also scores the others, against their nearest area.
    """
    keys, scans = _keys(results), _marked(results)
    inside = scans.query("inside").groupby(keys, sort=False)
    scores = inside["error"].agg(["mean", "std", "min", "max"]).assign(accuracy=inside["right"].mean())
    scores["f1"] = area_f1(results).query("tested").groupby(keys)["f1"].mean()
    scores["within_30_m"] = inside["error"].agg(lambda error: np.mean(error < 30))
    shares = scans.groupby(keys, sort=False).agg(inside=("inside", "mean"), accuracy_all=("right", "mean"))
    return scores.reindex(shares.index).join(shares).reset_index()


def acs_scores(
    results: AreaResults, total_area: float, lambdas: Iterable[float], mu: float = 1
) -> pd.DataFrame:
    """The ACS of each model and segmentation at each λ, and the m² that the areas cover.

    `acs` and `covered` count indoor ground, once. The `_literal` columns take whole polygons, as the paper
    does, though they may overlap or reach outdoors. Where each fold has its own areas, these are means over
    the folds, and one without areas scores 0.
    """
    keys, lambdas = [*_keys(results), "cut"], exponents(lambdas, mu)
    table = area_f1(results)
    scored, rows = dict(iter(table.groupby(keys))), []
    for names in results.predictions[keys].drop_duplicates().itertuples(index=False, name=None):
        areas = scored.get(names, table[:0])
        f1 = areas["f1"].to_numpy()
        indoor, whole = (shapely.area(areas[column].to_numpy()) for column in ("ground", "polygon"))
        covered = indoor.sum(), shapely.union_all(areas["polygon"]).area
        for lam in lambdas:
            score = acs(f1[indoor > 0], indoor[indoor > 0], total_area=total_area, lam=lam, mu=mu)
            literal = acs(f1, whole, total_area=total_area, lam=lam, mu=mu)
            rows.append((*names[:-1], lam, len(areas), *covered, score, literal))
    by, values = [*keys[:-1], "lambda"], ["areas", "covered", "covered_literal", "acs", "acs_literal"]
    return pd.DataFrame(rows, columns=by + values).groupby(by, sort=False, as_index=False).mean()


def select(scores: pd.DataFrame) -> pd.DataFrame:
    """The segmentation with the highest ACS, averaged over seeds, at each epoch and λ. The first wins a tie.

    `segmentation_literal` is the choice by the paper's literal sum. With several seeds, `agreement` is the
    share that make the same choice alone.
    """
    keys = ["epoch", "lambda"]

    def winners(table: pd.DataFrame, by: list[str], score: str) -> pd.DataFrame:
        return table.loc[table.groupby(by)[score].idxmax()].set_index(keys)

    means = scores.groupby([*keys, "segmentation"], sort=False, as_index=False).mean(numeric_only=True)
    best = winners(means, keys, "acs")[["segmentation", "areas", "acs"]]
    if scores["seed"].nunique() > 1:
        votes = winners(scores, [*keys, "seed"], "acs")["segmentation"]
        best["agreement"] = (votes == best["segmentation"].reindex(votes.index)).groupby(keys).mean()
    best["segmentation_literal"] = winners(means, keys, "acs_literal")["segmentation"]
    return best.reset_index()


def model_ranking(results: AreaResults, order: list[str]) -> pd.DataFrame:
    """The differences in accuracy between neighbours in `order`, and whether they are within noise."""
    scans = _marked(results).query("inside and model in @order")
    pairs = list(pairwise(model for model in order if model in set(scans["model"])))
    rows = []
    for segmentation, own in scans.groupby("segmentation", sort=False):
        leads = margins(own, "right", ["scan"]).set_index(["first", "second"])
        rows += [(segmentation, *pair, *leads.loc[pair, ["lead", "ci"]]) for pair in pairs]
    table = pd.DataFrame(rows, columns=["segmentation", "first", "second", "difference", "ci"])
    return table.assign(within_noise=table["difference"].abs() <= table["ci"])


def position_scores(errors: pd.DataFrame) -> pd.DataFrame:
    """Each regressor's mean, median and 95th percentile error in m and share below 10 m, by seed."""
    by_model = errors.groupby(["seed", "model"], sort=False)["error"]
    return by_model.agg(
        mean="mean",
        median="median",
        p95=lambda error: error.quantile(0.95),
        within_10_m=lambda error: np.mean(error < 10),
    ).reset_index()
