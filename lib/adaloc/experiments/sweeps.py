"""Klus et al.'s sweeps: every model at each stage of the cascade, on a validation split (Tables I to IV)."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from time import perf_counter
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from adaloc.errors import InputError
from adaloc.experiments.folds import exact_positions
from adaloc.experiments.papers import VALIDATION_SHARE
from adaloc.experiments.static import chosen_models
from adaloc.jobs import run_all
from adaloc.methods.stages import CLASSIFIERS, REGRESSORS, Stage
from adaloc.scans import as_scans
from adaloc.survey import Survey

Sets = dict[str, list[Survey]]
Result = TypeVar("Result")
WITHIN = {"building": [], "floor": ["building"], "position": ["building", "floor"]}


def describe(sets: Sets) -> pd.DataFrame:
    """Table I: the size of each data set."""
    return pd.DataFrame(
        {
            "dataset": name,
            "train": len(train),
            "test": sum(map(len, test)),
            "access_points": train.rss.shape[1],
            "buildings": train.labels["building"].nunique(),
            "floors": train.labels.groupby(["building", "floor"]).ngroups,
            "positions": exact_positions(train.labels).max() + 1,
            "heard_per_scan": train.rss.count(axis=1).mean(),
        }
        for name, (train, *test) in sets.items()
    )


def remarks(sets: Sets) -> Iterator[str]:
    """What does not apply to these data sets."""
    sizes = describe(sets)
    if (sizes["buildings"] == 1).all():
        yield "There is one building, so the building stage needs no model and has no sweep."
    if (sizes["floors"] == sizes["buildings"]).all():
        yield "Each building has one floor, so the floor stage needs no model and has no sweep."
    for name, (_, *test) in sets.items():
        if not test:
            yield f"{name} has no test scans, so a fifth of its positions is held out to test the cascades."
        elif not test[0].has_positions:
            yield f"{name} withholds its test positions, so it takes part in the sweeps only."


def validation_rows(labels: pd.DataFrame, seed: int, whole_positions: bool = False) -> np.ndarray:
    """A mask of a random fifth of the scans, as in the paper, or of the scans at a fifth of the positions."""
    units = exact_positions(labels) if whole_positions else np.arange(len(labels))
    count = units.max() + 1
    return np.random.default_rng(seed).permutation(count)[units] < max(1, round(VALIDATION_SHARE * count))


def train_and_test(splits: list[Survey]) -> tuple[Survey, Survey]:
    """A data set's two splits. One without a test split holds out a fifth of its positions."""
    if len(splits) > 1:
        return splits[0], splits[1]
    held = validation_rows(splits[0].labels, seed=0, whole_positions=True)
    if held.all():
        raise InputError("All scans share one position, so none can be held out. Survey more positions.")
    return splits[0].take(~held), splits[0].take(held)


def stopwatch(work: Callable[[], Result], budget: float = 0) -> tuple[Result, float]:
    """The result and its time in seconds: the best of up to five runs, as far as `budget` seconds allow."""
    times: list[float] = []
    while not times or (len(times) < 5 and sum(times) < budget):
        start = perf_counter()
        result = work()
        times.append(perf_counter() - start)
    return result, min(times)


def _try(
    model: str, train: csr_array, targets: np.ndarray, test: csr_array, seed: int, timed: bool
) -> dict[str, Any]:
    stage, times = Stage(model, seed), {}
    try:
        _, times["fit_s"] = stopwatch(lambda: stage.fit(train, targets))
    except InputError:  # QDA, for one, cannot fit a class of one scan
        return {"found": None}
    found = stage.predict(test)  # this also loads the compiled code, which is not to be timed
    if not timed:
        return {"found": found}
    _, times["predict_s"] = stopwatch(lambda: stage.predict(test), budget=0.05)
    if model == "1NN":
        brute_force = Stage(model, seed, "scikit-learn").fit(train, targets)
        _, times["brute_force_s"] = stopwatch(lambda: brute_force.predict(test), budget=0.05)
    return {"found": found, **times}


def _cases(sets: Sets, stage: str, seed: int, whole_positions: bool) -> Iterator[tuple]:
    """The training and validation scans of each site, building or floor that the stage decides within."""
    for name, splits in sets.items():
        survey, _ = train_and_test(splits)
        labels, scans = survey.labels.reset_index(drop=True), as_scans(survey.rss)
        held = validation_rows(labels, seed, whole_positions)
        signals = scans.above(scans.dbm[~held].data.min(initial=0) - 1)
        targets = (
            labels[["x", "y"]].to_numpy()
            if stage == "position"
            else pd.factorize(labels[stage], sort=True)[0]
        )
        for _, part in labels.assign(site=0).groupby(["site", *WITHIN[stage]]):
            train, test = (part.index[held[part.index] == side].to_numpy() for side in (False, True))
            if len(train) and len(test) and (stage == "position" or part[stage].nunique() > 1):
                keys = {
                    "seed": seed,
                    "dataset": name,
                    **{level: part[level].iloc[0] for level in WITHIN[stage]},
                }
                yield keys, signals[train], targets[train], signals[test], targets[test]


def sweep(
    sets: Sets,
    stage: str,
    models: Any = None,
    seeds: Sequence[int] = (0,),
    *,
    whole_positions: bool = False,
    timed: bool = True,
    retime: bool = True,
) -> pd.DataFrame:
    """A row for each model on each site ("building" stage), building ("floor") or floor ("position").

    Classifiers get `misclassified` and `accuracy` (%), regressors the mean 2D `error` (m). The first
    seed is timed, one fit at a time; `retime=False` takes times measured earlier on this processor.
    """
    names = chosen_models(models, REGRESSORS if stage == "position" else CLASSIFIERS)
    rows = []
    for seed in seeds:
        clock = timed and seed == seeds[0]
        cases = [(case, model) for case in _cases(sets, stage, seed, whole_positions) for model in names]
        jobs = [
            partial(_try, model, train, targets, test, seed, clock)
            for (_, train, targets, test, _), model in cases
        ]
        done = run_all(jobs, f"{stage} sweep", timed=clock, reuse=not (clock and retime), processes=True)
        for ((keys, *_, truth), model), result in zip(cases, done, strict=True):
            row, found = keys | {"model": model, "scans": len(truth)} | result, result["found"]
            if found is not None and stage == "position":
                row["error"] = np.linalg.norm(found - truth, axis=1).mean()
            elif found is not None:
                row |= {"misclassified": np.sum(found != truth), "accuracy": 100 * np.mean(found == truth)}
            rows.append(row)
    scores = ["error"] if stage == "position" else ["misclassified", "accuracy"]
    times = ["fit_s", "predict_s", "brute_force_s"] if timed else []
    return pd.DataFrame(rows, columns=["seed", "dataset", *WITHIN[stage], "model", "scans", *scores, *times])


def by_model(rows: pd.DataFrame) -> pd.DataFrame:
    """For each seed and model, the mean over a sweep's rows; blank if the model failed on any.

    Counts are summed, and a shared win is split.
    """
    if "error" in rows:
        floors = [rows[key] for key in ("seed", "dataset", "building", "floor")]
        best = rows["error"] <= rows["error"].groupby(floors).transform("min") + 1e-9
        rows = rows.copy()
        rows.insert(rows.columns.get_loc("error") + 1, "wins", best / best.groupby(floors).transform("sum"))
    groups = rows.groupby(["seed", "model"], sort=False)[rows.columns[rows.columns.get_loc("scans") + 1 :]]
    table = groups.mean(skipna=False)
    counts = table.columns.intersection(["misclassified", "wins"])
    table[counts] = groups.sum(skipna=False)[counts]
    return table.reset_index()


def by_building(rows: pd.DataFrame) -> pd.DataFrame:
    """The floor sweep's accuracy in %, with a row for each building and a column for each model."""
    return (
        rows.pivot_table("accuracy", ["dataset", "building"], "model", sort=False)
        .rename_axis(columns=None)
        .reset_index()
    )
