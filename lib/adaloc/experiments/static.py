"""Cross-validated area classification and position regression on one floor (Laska et al., section 6.2.1)."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd
import shapely
from scipy.sparse import csr_array
from sklearn.base import clone

from adaloc.errors import NoAreasError, unknown
from adaloc.experiments.folds import (
    check_split,
    grouped_folds,
    honest_folds,
    position_groups,
    stratified_folds,
)
from adaloc.jobs import run_all
from adaloc.methods.area_models import AREA_MODELS, POSITION_REGRESSORS, fit_predict
from adaloc.methods.areas import centres, locate, xy
from adaloc.scans import NOT_HEARD, as_scans
from adaloc.survey import Survey

Areas = list[shapely.Polygon]


class Segment(Protocol):
    """Named segmentations of some scans. Cluster sizes shrink to their `share` of the survey."""

    def __call__(self, survey: Survey, share: float = 1) -> dict[str, Areas]: ...


class Trial(NamedTuple):
    """One segmentation and one fold. `keys` name it; trials with equal keys share their areas."""

    keys: dict[str, Any]
    areas: Areas
    train: np.ndarray
    test: np.ndarray


class AreaResults(NamedTuple):
    """`predictions` has a row per model and test scan; `areas` a row per polygon.

    `true` is the area that a scan lies in or, if it is not `inside` any, the nearest. `cut` is the fold whose
    training scans made the segmentation, and −1 where all scans did. A fold without areas gets every
    scan wrong.
    """

    predictions: pd.DataFrame
    areas: pd.DataFrame


def trials(survey: Survey, segment: Segment, split: str, folds: int, seeds: Iterable[int]) -> Iterator[Trial]:
    """The folds of every segmentation. Only the "paper" split lets test scans shape the areas.

    Elsewhere cluster sizes shrink with the training fold, as fewer and larger areas would be an easier
    task. A fold that cannot be segmented stays in, without areas.
    """
    check_split(survey.labels, split, folds)
    whole = segment(survey) if split == "paper" else {}
    for seed in seeds:
        for name, areas in whole.items():
            for train, test in stratified_folds(survey.labels, locate(areas, survey.labels), folds, seed):
                yield Trial({"seed": seed, "segmentation": name, "cut": -1}, areas, train, test)
        if split != "paper":
            made = honest_folds(survey.labels, split, folds, seed)
            cuts = [segment(survey.take(train), len(train) / len(survey)) for train, _ in made]
            for name in dict.fromkeys(name for cut in sorted(cuts, key=len, reverse=True) for name in cut):
                for number, (cut, (train, test)) in enumerate(zip(cuts, made, strict=True)):
                    yield Trial(
                        {"seed": seed, "segmentation": name, "cut": number}, cut.get(name, []), train, test
                    )


def chosen_models(models: str | Sequence[str] | None, known: Iterable[str]) -> list[str]:
    """The named models, or all."""
    known = list(known)
    chosen = known if models is None else [models] if isinstance(models, str) else list(models)
    for name in chosen or [""]:
        if name not in known:
            raise unknown("model", name, known)
    return chosen


def _with(name: str, settings: dict[str, Any]) -> Any:
    model = clone(AREA_MODELS[name])
    return model.set_params(**{key: value for key, value in settings.items() if key in model.get_params()})


def _signals(survey: Survey) -> csr_array:
    return as_scans(survey.rss).above(NOT_HEARD)


def classify(survey: Survey, plan: Iterable[Trial], models: Sequence[str], **training: Any) -> AreaResults:
    """Fit each model on each trial's training scans that lie in an area, and predict all its test scans.

    A regressor's position becomes the nearest area. `training` holds settings of the models.
    """
    signals, points = _signals(survey), xy(survey.labels)
    jobs, frames, shapes = [], [], {}
    unanswered: list[pd.DataFrame] = []
    for keys, areas, train, test in plan:
        classes = locate(areas, points) if areas else np.full(len(points), -1)
        train = train[classes[train] >= 0]
        if not len(train):
            missed = {"scan": test, "inside": False, "true": -1, "predicted": -2, "error": np.nan}
            unanswered += [pd.DataFrame(keys | {"model": model} | missed) for model in models]
            continue
        truth = {
            "scan": test,
            "inside": classes[test] >= 0,
            "true": locate(areas, points[test], nearest=True),
        }
        shapes[tuple(keys.items())], fold = areas, (signals[train], signals[test])
        for model in models:
            targets = points[train] if model in POSITION_REGRESSORS else classes[train]
            jobs.append(partial(fit_predict, _with(model, training), fold[0], targets, fold[1], keys["seed"]))
            frames.append((pd.DataFrame(keys | {"model": model} | truth), areas))
    if not jobs:
        raise NoAreasError("No fold has two or more areas. Lower stop_size or min_members, or raise eps.")
    for (frame, areas), found in zip(frames, run_all(jobs, "area models"), strict=True):
        frame["predicted"] = found if found.ndim == 1 else locate(areas, found, nearest=True)
        middle = centres(areas)
        frame["error"] = np.linalg.norm(middle[frame["true"]] - middle[frame["predicted"]], axis=1)
    polygons = pd.DataFrame(
        dict(keys) | {"area": number, "size": area.area, "polygon": area}
        for keys, areas in shapes.items()
        for number, area in enumerate(areas)
    )
    return AreaResults(pd.concat([frame for frame, _ in frames] + unanswered, ignore_index=True), polygons)


def area_experiment(
    survey: Survey,
    segment: Segment,
    models: Any = None,
    split: str = "paper",
    folds: int = 5,
    seeds: Iterable[int] = (0,),
    **training: Any,
) -> AreaResults:
    """Cross-validate area models on every segmentation that `segment` makes."""
    return classify(
        survey, trials(survey, segment, split, folds, seeds), chosen_models(models, AREA_MODELS), **training
    )


def position_experiment(
    survey: Survey, models: Any = None, folds: int = 5, seeds: Iterable[int] = (0,), **training: Any
) -> pd.DataFrame:
    """The 2D error of each regressor among `models` on each scan, with whole position clusters held out."""
    signals, points = _signals(survey), xy(survey.labels)
    regressors = [model for model in chosen_models(models, AREA_MODELS) if model in POSITION_REGRESSORS]
    groups = position_groups(survey.labels, folds)
    cases = [
        (seed, model, *fold)
        for seed in seeds
        for fold in grouped_folds(groups, folds, seed)
        for model in regressors
    ]
    jobs = [
        partial(fit_predict, _with(model, training), signals[train], points[train], signals[test], seed)
        for seed, model, train, test in cases
    ]
    frames = [
        pd.DataFrame(
            {
                "seed": seed,
                "model": model,
                "scan": test,
                "error": np.linalg.norm(found - points[test], axis=1),
            }
        )
        for (seed, model, _, test), found in zip(cases, run_all(jobs, "position models"), strict=True)
    ]
    return (
        pd.concat(frames, ignore_index=True)
        if frames
        else pd.DataFrame(columns=["seed", "model", "scan", "error"])
    )
