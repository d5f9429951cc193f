"""The experiments behind the conclusions: fair comparisons, stricter splits, other readings, simpler areas.

`protocol` holds options of `laska.area_experiment`: `ldce`, `folds`, `seeds` and `epochs`.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import shapely
from sklearn.cluster import KMeans
from sklearn.svm import SVC

from adaloc.errors import InputError, NoAreasError
from adaloc.experiments import klus, laska
from adaloc.experiments.folds import position_groups, usable_splits
from adaloc.experiments.statistics import margins
from adaloc.methods.area_models import TABLE_2, NetworkClassifier
from adaloc.methods.areas import enclose, xy
from adaloc.methods.ldce import LDCE
from adaloc.sources.sites import Site
from adaloc.survey import Survey, join

Polygons = list[shapely.Polygon]

LAMBDAS = (0, 0.5, 1)
NEAR = 10  # m; the paper sets a position this near against the right area
POOL_MODEL = "k-NN (k=2)"  # quick, as a pool takes over a hundred fits for each split
MOST_TIMED = 1000  # held-out scans of a data set; brute force takes minutes for more
FINALISTS = ["NN", "LSVM", "1NN", "W3NN"]  # the most accurate classifiers of Klus's sweeps


def grid_areas(survey: Survey, like: Polygons, outline: shapely.Geometry) -> Polygons:
    """Equal cells, cut to the outline, of which about as many hold scans as `like` has areas."""
    corner, extent = np.array(outline.bounds[:2]), np.ptp(np.reshape(outline.bounds, (2, 2)), axis=0)
    points, count = xy(survey.labels), len(like)
    inside = points[shapely.intersects_xy(outline, *points.T)]

    def occupied(shape: tuple[int, int]) -> np.ndarray:
        return np.unique(np.minimum((inside - corner) // (extent / shape), np.subtract(shape, 1)), axis=0)

    def elongation(shape: tuple[int, int]) -> float:
        return float(max(extent / shape) / min(extent / shape))

    shapes = [(across, up) for across in range(1, count + 1) for up in range(1, 3 * count // across + 1)]
    shapes = [shape for shape in shapes if elongation(shape) <= 3] or shapes
    shape = min(shapes, key=lambda shape: (abs(len(occupied(shape)) - count), elongation(shape)))
    low = corner + occupied(shape) * extent / shape
    cells = shapely.intersection(shapely.box(*low.T, *(low + extent / shape).T), outline)
    return [cell for cell in cells if cell.area > 0]


def kmeans_areas(survey: Survey, like: Polygons) -> Polygons:
    """The convex hulls of as many k-means clusters of the positions as `like` has areas."""
    points = xy(survey.labels)
    clusters = KMeans(len(like), n_init=10, random_state=0).fit_predict(points)
    return [enclose(points[clusters == cluster]) for cluster in np.unique(clusters)]


def rivals(site: Site) -> dict[str, Callable[[Survey, Polygons], Polygons]]:
    """Ways to draw the areas, each from the scans and LDCE's areas."""
    grid = partial(grid_areas, outline=site.outline)
    return {"LDCE": lambda survey, areas: areas, "grid": grid, "k-means": kmeans_areas}


def _stack(tables: dict[str, pd.DataFrame], name: str) -> pd.DataFrame:
    filled = {key: table for key, table in tables.items() if len(table)}
    return pd.concat(filled, names=[name]).reset_index(0).reset_index(drop=True)


def comparisons(
    site: Site, contenders: Sequence[str], split: str, segmentation: str = "broad", **protocol: Any
) -> pd.DataFrame:
    """The `margins` that Laska's conclusions turn on, with both sides scored on the same scans.

    The "paper" split scores the scans inside LDCE's areas, and "positions" all. By `measure`: the first
    contender's area against the last one's position ("answer"), LDCE against a grid ("areas"), and the
    contenders against each other ("accuracy"; under the paper's split also Table 4's other columns).
    """
    favourite, regressor = contenders[0], contenders[-1]
    settings = laska.segment(site, protocol.get("ldce"))[segmentation].settings_
    sizes = [(settings["min_members"], settings["stop_size"])]
    options: dict[str, Any] = protocol | {"pool": sizes, "split": split}
    results = laska.area_experiment(site, contenders, **options)
    grid = laska.area_experiment(site, favourite, redraw=rivals(site)["grid"], **options)
    scans = results.predictions
    if "position_error" not in scans or scans.loc[scans["model"] == regressor, "position_error"].isna().all():
        raise InputError(
            f"Expected a regressor such as 'k-NN (k=2)' as the last contender, found {regressor}."
        )
    if split == "paper":
        scans = scans[scans["inside"]]
        distances = scans[scans["model"] == regressor].assign(error=scans["position_error"])
    else:  # the same folds, but the regressor need not leave out training scans that lie in no area
        protocol.pop("ldce", None)
        distances = laska.position_experiment(site, regressor, **protocol)
    groups = position_groups(site.survey.labels)

    def compare(*sides: pd.DataFrame, value: str = "right", lower: bool = False) -> pd.DataFrame:
        rows = pd.concat(sides)
        return margins(rows.assign(group=groups[rows["scan"]]), value, ["group", "scan"], lower)

    scans, cells = (
        rows.assign(right=rows["true"] == rows["predicted"]) for rows in (scans, grid.predictions)
    )
    own, near = scans[scans["model"] == favourite], distances.assign(right=distances["error"] < NEAR)
    tables = {
        "answer": compare(own.assign(model="area"), near.assign(model="position")),
        "areas": compare(own.assign(model="LDCE"), cells.assign(model="grid")),
        "accuracy": compare(scans),
    }
    if split == "paper":
        deviations = scans["error"] - scans.groupby(["seed", "model"])["error"].transform("mean")
        tables["f1"] = margins(laska.area_f1(results), "f1", ["area"])
        tables["mean"] = compare(scans, value="error", lower=True)
        tables["variance"] = compare(scans.assign(square=deviations**2), value="square", lower=True)
    return _stack(tables, "measure").assign(split=split, segmentation=segmentation)


def pool_scores(site: Site, split: str, epochs: int = 5, **protocol: Any) -> pd.DataFrame:
    """The areas, the ACS at λ = 0 and 1, and the accuracy over all scans, of the pool at each epoch.

    `lead` and `ci` are the `margins` in accuracy of one λ's choices over the other's, in all epochs together.
    """
    epoch = laska.epochs_of(site.survey, epochs)
    results = laska.epoch_experiment(site, epoch, POOL_MODEL, split=split, **protocol)
    scores = laska.acs_scores(results, site.outline.area, (0, 1))
    chosen = laska.select(scores)[["epoch", "lambda", "segmentation"]]
    scans = results.predictions.merge(chosen)
    scans["right"] = scans["true"] == scans["predicted"]
    scans = scans.assign(model=scans["lambda"], group=position_groups(site.survey.labels)[scans["scan"]])
    leads = margins(scans, "right", ["group", "epoch", "scan"]).rename(columns={"first": "lambda"})
    table = scores.merge(laska.area_scores(results)).merge(leads).assign(split=split)
    return table[["split", "epoch", "segmentation", "lambda", "areas", "acs", "accuracy_all", "lead", "ci"]]


def _score(site: Site, models: Any, **protocol: Any) -> pd.DataFrame:
    """Accuracy and ACS for each seed, segmentation and model. Empty if there is no segmentation."""
    try:
        results = laska.area_experiment(site, models, **protocol)
    except NoAreasError:
        return pd.DataFrame()
    keys = ["seed", "segmentation", "model"]
    scores = laska.acs_scores(results, site.outline.area, LAMBDAS)
    wide = scores.pivot_table("acs", [*keys, "areas", "covered"], "lambda")
    wide = wide.rename(columns=lambda lam: f"acs_{lam:g}").reset_index()
    return laska.area_scores(results)[[*keys, "inside", "accuracy", "accuracy_all"]].merge(wide)


def split_scores(site: Site, models: Sequence[str], **protocol: Any) -> pd.DataFrame:
    """Scores under the paper's split and under each stricter one that the labels allow."""
    splits = usable_splits(site.survey.labels)
    return _stack({split: _score(site, models, split=split, **protocol) for split in splits}, "split")


def rival_scores(site: Site, model: str, **protocol: Any) -> pd.DataFrame:
    """Scores on the areas of each of `rivals`."""
    scores = {name: _score(site, model, redraw=redraw, **protocol) for name, redraw in rivals(site).items()}
    return _stack(scores, "method")


def _readings(site: Site, ldce: dict[str, Any]) -> dict[str, tuple[Site, dict[str, Any]]]:
    """Our reading of LDCE, and the others that the paper's text allows. Derived distances stay as ours."""
    ours = laska.segment(site, ldce)["broad"]
    ldce = ldce | {key: ours.settings_[key] for key in ("eps", "max_eps")}
    changes: dict[str, dict[str, Any]] = {
        "ours": {},
        "RSS scaled by column": {"signal_scale": "column"},
        "RSS in raw dBm": {"signal_scale": "dBm"},
        "ζ and η swapped": {"signal_penalty": ours.overlap_penalty, "overlap_penalty": ours.signal_penalty},
        "bounding boxes": {"shape": "box"},
        "concave hulls": {"shape": "concave"},
    }
    readings = {name: (site, ldce | change) for name, change in changes.items()}
    return readings | {"no walls": (replace(site, uses_walls=False), ldce)}


def reading_shapes(site: Site, ldce: dict[str, Any]) -> pd.DataFrame:
    """The broadest segmentation under each reading. One with fewer than two areas shows none."""
    rows = []
    for name, reading in _readings(site, ldce).items():
        fitted = laska.summary(laska.segment(*reading, strict=False), site)
        rows.append(
            {"reading": name, **(fitted.iloc[0].drop("segmentation") if len(fitted) else {"areas": 0})}
        )
    return pd.DataFrame(rows)


def reading_scores(site: Site, model: str, ldce: dict[str, Any], **protocol: Any) -> pd.DataFrame:
    """Scores under each reading of LDCE, of the SVM's gamma and, if it is the model, of the DNN's penalty."""
    tables = {
        name: _score(place, model, ldce=settings, **protocol)
        for name, (place, settings) in _readings(site, ldce).items()
    }
    variants: dict[str, Any] = {"gamma = scale (ours)": "SVM", "gamma = auto": {"SVM": SVC(gamma="auto")}}
    if model == "DNN":
        literal = NetworkClassifier("DNN", epochs=protocol.get("epochs", TABLE_2.epochs), l2=TABLE_2.penalty)
        variants["penalty as Keras's L2 factor"] = {"DNN": literal}
    tables |= {name: _score(site, variant, ldce=ldce, **protocol) for name, variant in variants.items()}
    return _stack(tables, "reading")


def held_out_cascade(sets: klus.Sets, seeds: Sequence[int]) -> dict[str, pd.DataFrame]:
    """Klus's classifier sweeps and best cascade, on a fifth of the positions of each training split.

    The tables are named as notebook 4's are. The cascade runs for the first seed, and is timed.
    """
    sweep = partial(klus.sweep, sets, models=FINALISTS, seeds=seeds, whole_positions=True, timed=False)
    splits = {}
    for name, (given, _) in klus.scored_splits(sets).items():
        train, test = klus.train_and_test([given])
        splits[name] = [train, test.take(range(0, len(test), math.ceil(len(test) / MOST_TIMED)))]
    return {
        "building_sweep_rows": sweep("building"),
        "floor_sweep_rows": sweep("floor"),
        "cascades_by_seed": klus.compare(splits, klus.CASCADES[:1], seeds[:1]),
    }


def every_floor(sets: klus.Sets, least: int = 200) -> pd.DataFrame:
    """LDCE with derived settings and no walls, on each floor that has at least `least` labelled scans."""
    rows = []
    for name, splits in sets.items():
        survey = join([split for split in splits if split.has_positions])
        counts = survey.labels.groupby(["building", "floor"]).size()
        for building, floor in counts.index[counts >= least]:
            part = survey.select(building, floor)
            ldce = LDCE().fit(part.scans, part.labels)
            rows.append(
                {"dataset": name, "building": building, "floor": floor, "scans": len(part)}
                | {key: ldce.settings_[key] for key in ("eps", "max_eps", "stop_size")}
                | {"areas": len(ldce.areas_), "inside": np.mean(ldce.locate(part.labels) >= 0)}
            )
    return pd.DataFrame(rows)
