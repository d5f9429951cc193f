"""The paper's experiments: the static analysis (section 6.2.1), and scans that accumulate (6.2.2)."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import shapely
from sklearn.base import clone

from adaloc.errors import InputError, NoAreasError
from adaloc.experiments.folds import (
    check_split,
    epoch_numbers,
    has_times,
    honest_folds,
    stratified_folds,
)
from adaloc.experiments.laska.segmentation import segment
from adaloc.experiments.models import classifies, named_models
from adaloc.jobs import run_all
from adaloc.methods.area_models import AREA_MODELS, TABLE_2, fit_predict
from adaloc.methods.areas import centres, locate, xy
from adaloc.methods.stages import best_guess, seeded, takes_features
from adaloc.scans import NOT_HEARD
from adaloc.sources.sites import Site
from adaloc.survey import Survey

Polygons = list[shapely.Polygon]
ALL_SCANS = -1  # the `cut` of areas that were drawn from all scans, and not from one training fold


class Trial(NamedTuple):
    """One segmentation and one fold. `keys` name it; trials with equal keys share their areas."""

    keys: dict[str, Any]
    areas: Polygons
    train: np.ndarray
    test: np.ndarray


class AreaResults(NamedTuple):
    """`predictions` has a row per model and test scan; `areas` a row per polygon, with its indoor `ground`.

    `true` is the area that a scan lies in or, if it is not `inside` any, the nearest. `error` is between the
    areas' centres, and a regressor's `position_error` between the points, in m. `cut` is the fold whose
    training scans made the segmentation, and −1 where all scans did. A fold without areas gets every
    scan wrong.
    """

    predictions: pd.DataFrame
    areas: pd.DataFrame


def trials(
    site: Site,
    rows: np.ndarray,
    *,
    ldce: dict[str, Any] | None = None,
    pool: Any = None,
    split: str = "paper",
    folds: int = 5,
    seeds: Iterable[int] = (0,),
    redraw: Callable[[Survey, Polygons], Polygons] | None = None,
) -> Iterator[Trial]:
    """The folds of every segmentation of these scans. Only the "paper" split lets test scans shape areas.

    Elsewhere cluster sizes shrink with the training fold, as fewer and larger areas would be an easier
    task. `redraw(scans, areas)` puts a rival's areas in the place of LDCE's.
    """

    def cut(part: np.ndarray) -> dict[str, Polygons]:
        fitted = segment(site, ldce, pool, rows=part, share=len(part) / len(rows), strict=False)
        if redraw:
            return {name: redraw(site.survey.take(part), each.areas_) for name, each in fitted.items()}
        return {name: each.areas_ for name, each in fitted.items()}

    labels = site.survey.labels.iloc[rows]
    check_split(labels, split, folds)
    if split == "paper":
        for seed, (name, areas) in product(seeds, cut(rows).items()):
            keys = {"seed": seed, "segmentation": name, "cut": ALL_SCANS}
            for train, test in stratified_folds(labels, locate(areas, labels), folds, seed):
                yield Trial(keys, areas, rows[train], rows[test])
        return
    for seed in seeds:
        made = honest_folds(labels, split, folds, seed)
        cuts = [cut(rows[train]) for train, _ in made]
        names = dict.fromkeys(name for each in sorted(cuts, key=len, reverse=True) for name in each)
        for name, (number, (train, test)) in product(names, enumerate(made)):
            keys = {"seed": seed, "segmentation": name, "cut": number}
            yield Trial(keys, cuts[number].get(name, []), rows[train], rows[test])


def area_models(models: Any = None, epochs: int = TABLE_2.epochs) -> dict[str, Any]:
    """Estimators by label; by default the paper's seven. Its networks make at most `epochs` passes."""
    papers = {
        name: clone(model).set_params(epochs=epochs) if hasattr(model, "epochs") else model
        for name, model in AREA_MODELS.items()
    }
    return named_models(models, papers)


def _jobs(
    models: Iterable[Any], survey: Survey, train: np.ndarray, test: np.ndarray, classes: Any, seed: int
) -> Iterator[partial]:
    """Each model's fit on one fold. A classifier answers with classes, and any other model with x and y."""
    signals = survey.scans.above(NOT_HEARD)
    known, asked = signals[train], signals[test]
    for model in models:
        if takes_features(model):
            targets = classes if classifies(model) else xy(survey.labels)
            yield partial(fit_predict, model, known, targets[train], asked, seed)
        else:
            yield partial(_localize, model, survey.take(train), survey.take(test), seed)


def _localize(model: Any, train: Survey, test: Survey, seed: int) -> np.ndarray:
    localizer = seeded(model, seed)
    localizer.fit(train.rss, train.labels)
    return xy(best_guess(localizer, test.rss))


def classify(site: Site, plan: Iterable[Trial], models: dict[str, Any]) -> AreaResults:
    """Fit each model on each trial's training scans that lie in an area, and predict all its test scans.

    A regressor's position becomes the nearest area.
    """
    points = xy(site.survey.labels)
    jobs: list[partial] = []
    asked, unanswered, polygons = [], [], {}
    for keys, areas, train, test in plan:
        classes = locate(areas, points) if areas else np.full(len(points), -1)
        train = train[classes[train] >= 0]
        if not len(train):
            missed = {"scan": test, "inside": False, "true": -1, "predicted": -2, "error": np.nan}
            unanswered.extend([pd.DataFrame(keys | {"model": name} | missed) for name in models])
            continue
        true = locate(areas, points[test], nearest=True)
        truth = {"scan": test, "inside": classes[test] >= 0, "true": true}
        asked.extend([(pd.DataFrame(keys | {"model": name} | truth), areas) for name in models])
        jobs.extend(_jobs(models.values(), site.survey, train, test, classes, keys["seed"]))
        polygons[tuple(keys.items())] = areas
    if not jobs:
        raise NoAreasError("No fold has two or more areas. Lower stop_size or min_members, or raise eps.")
    for (scans, areas), found in zip(asked, run_all(jobs, "area models"), strict=True):
        scans["predicted"] = found if found.ndim == 1 else locate(areas, found, nearest=True)
        middle = centres(areas)
        scans["error"] = np.linalg.norm(middle[scans["true"]] - middle[scans["predicted"]], axis=1)
        if found.ndim == 2:
            scans["position_error"] = np.linalg.norm(found - points[scans["scan"]], axis=1)
    shapes = pd.DataFrame(
        dict(keys) | {"area": number, "polygon": polygon, "ground": ground}
        for keys, areas in polygons.items()
        for number, (polygon, ground) in enumerate(zip(areas, site.ground(areas), strict=True))
    )
    return AreaResults(pd.concat([scans for scans, _ in asked] + unanswered, ignore_index=True), shapes)


def area_experiment(
    site: Site, models: Any = None, *, epochs: int = TABLE_2.epochs, **protocol: Any
) -> AreaResults:
    """Cross-validate models on each segmentation of a floor. `protocol` holds the options of `trials`."""
    return classify(site, trials(site, np.arange(len(site.survey)), **protocol), area_models(models, epochs))


def position_experiment(
    site: Site,
    models: Any = None,
    *,
    folds: int = 5,
    seeds: Iterable[int] = (0,),
    epochs: int = TABLE_2.epochs,
) -> pd.DataFrame:
    """The 2D error of each regressor among `models` on each scan, with whole position clusters held out."""
    survey, points = site.survey, xy(site.survey.labels)
    regressors = {name: model for name, model in area_models(models, epochs).items() if not classifies(model)}
    jobs: list[partial] = []
    cases = []
    for seed in seeds:
        for train, test in honest_folds(survey.labels, "positions", folds, seed):
            jobs.extend(_jobs(regressors.values(), survey, train, test, None, seed))
            cases.extend([(seed, name, test) for name in regressors])
    rows = [
        (seed, name, scan, error)
        for (seed, name, test), found in zip(cases, run_all(jobs, "position models"), strict=True)
        for scan, error in zip(test, np.linalg.norm(found - points[test], axis=1), strict=True)
    ]
    return pd.DataFrame(rows, columns=["seed", "model", "scan", "error"])


def epochs_of(survey: Survey, count: int) -> np.ndarray:
    """Each scan's epoch, from 1. A survey without times has one, and a few long walks fewer than `count`."""
    if not isinstance(count, int) or not 1 <= count <= len(survey):
        raise InputError(f"epochs must be a whole number from 1 to the number of scans, found {count!r}.")
    if not has_times(survey.labels):
        return np.ones(len(survey), int)
    return np.unique(epoch_numbers(survey.labels, count), return_inverse=True)[1] + 1


def epoch_experiment(
    site: Site,
    epoch: np.ndarray,
    model: Any = "DNN",
    *,
    pool: Any = True,
    epochs: int = TABLE_2.epochs,
    **protocol: Any,
) -> AreaResults:
    """Cross-validate a model on each segmentation of the scans up to each epoch. No later scan takes part."""
    plan = [
        trial._replace(keys={"epoch": last, **trial.keys})
        for last in range(1, epoch.max() + 1)
        for trial in trials(site, np.flatnonzero(epoch <= last), pool=pool, **protocol)
    ]
    return classify(site, plan, area_models([model], epochs))


def next_epoch_experiment(
    site: Site,
    epoch: np.ndarray,
    model: Any = "DNN",
    *,
    ldce: dict[str, Any] | None = None,
    pool: Any = True,
    seeds: Sequence[int] = (0,),
    epochs: int = TABLE_2.epochs,
) -> AreaResults | None:
    """Train a model on each segmentation of the scans up to each epoch, and test it on the next epoch's.

    The whole pool is trained, so that another λ needs no training here either. None if no epoch before
    the last has areas.
    """
    plan = []
    for last in range(1, epoch.max()):
        past, future = np.flatnonzero(epoch <= last), np.flatnonzero(epoch == last + 1)
        for (name, fitted), seed in product(
            segment(site, ldce, pool, rows=past, strict=False).items(), seeds
        ):
            keys = {"epoch": last, "seed": seed, "segmentation": name, "cut": ALL_SCANS}
            plan.append(Trial(keys, fitted.areas_, past, future))
    return classify(site, plan, area_models([model], epochs)) if plan else None
