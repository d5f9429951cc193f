"""Klus et al. (2022): every model at each stage (Tables I to IV), then the cascades against k-NN (Table V).

The models' own settings stand with them, in `methods.stages`.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain
from time import perf_counter
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from adaloc.errors import InputError
from adaloc.experiments import claims
from adaloc.experiments.folds import exact_positions, several
from adaloc.experiments.models import classifies, label, named_models
from adaloc.experiments.models import own_models as own_models
from adaloc.experiments.statistics import FULL_WEIGHT
from adaloc.experiments.statistics import over_seeds as over_seeds
from adaloc.experiments.statistics import seed_range as seed_range
from adaloc.jobs import run_all
from adaloc.methods.cascade import Cascade
from adaloc.methods.knn import KNNLocalizer
from adaloc.methods.stages import CLASSIFIERS, KNN_SETTINGS, REGRESSORS, Stage
from adaloc.metrics import evaluate
from adaloc.sources.sites import open_sets as open_sets
from adaloc.survey import Survey

DATASETS = ["LIB1", "LIB2", "SAH1", "TIE1", *(f"TUT{n}" for n in range(1, 8)), "UJI1", "UJI2", "UTS1"]
VALIDATION_SHARE = 0.2
BENCHMARKS = ("1NN", "W3NN")
CASCADES = (("NN", "NN", "1NN"), ("NN", "NN", "W3NN"), ("DT", "DT", "W3NN"))

WITHIN = {"building": [], "floor": ["building"], "position": ["building", "floor"]}
TIMES = ["fit_s", "predict_s", "brute_force_s"]
COMPARED = ["building_hit", "floor_hit", "mean_2d", "mean_3d", "brute_force_s", "predict_s"]

verdicts, conclusions = partial(claims.verdicts, "klus"), partial(claims.conclusions, "klus")

Sets = dict[str, list[Survey]]
Result = TypeVar("Result")


def validation_rows(labels: pd.DataFrame, seed: int, whole_positions: bool = False) -> np.ndarray:
    """A mask of a random fifth of the scans, as in the paper, or of a fifth of the positions or walks."""
    units = several(exact_positions(labels)) if whole_positions else np.arange(len(labels))
    count = units.max() + 1
    return np.random.default_rng(seed).permutation(count)[units] < max(1, round(VALIDATION_SHARE * count))


def train_and_test(splits: list[Survey]) -> tuple[Survey, Survey]:
    """A data set's two splits. One without a test split holds out a fifth of its positions or walks."""
    if len(splits) > 1:
        return splits[0], splits[1]
    held = validation_rows(splits[0].labels, seed=0, whole_positions=True)
    return splits[0].take(~held), splits[0].take(held)


def scored_splits(sets: Sets) -> dict[str, tuple[Survey, Survey]]:
    """The training and test scans of the sets whose test positions are known."""
    splits = {name: train_and_test(given) for name, given in sets.items()}
    return {name: (train, test) for name, (train, test) in splits.items() if test.has_positions}


def describe(sets: Sets) -> pd.DataFrame:
    """Table I: the size of each data set, as it is used."""
    rows = []
    for name, splits in sets.items():
        train, test = train_and_test(splits)
        readings = train.scans.dbm
        rows.append(
            {
                "dataset": name,
                "train": len(train),
                "test": len(test),
                "access_points": readings.shape[1],
                "buildings": train.labels["building"].nunique(),
                "floors": train.labels.groupby(["building", "floor"]).ngroups,
                "positions": train.labels.groupby(["building", "floor", "x", "y"]).ngroups,
                "heard_per_scan": readings.nnz / len(train),
            }
        )
    return pd.DataFrame(rows)


def remarks(sets: Sets) -> Iterator[str]:
    """What does not apply to these data sets, and what their readers noted."""
    sizes = describe(sets)
    if (sizes["buildings"] == 1).all():
        yield "There is one building, so the building stage needs no model and has no sweep."
    if (sizes["floors"] == sizes["buildings"]).all():
        yield "Each building has one floor, so the floor stage needs no model and has no sweep."
    for name, splits in sets.items():
        yield from dict.fromkeys(note for split in splits for note in split.notes)
        if len(splits) == 1:
            yield f"{name} has no test scans, so a fifth of its positions or walks tests the cascades."
        elif not splits[1].has_positions:
            yield f"{name} withholds its test positions, so it takes part in the sweeps only."


def _stopwatch(work: Callable[[], Result], budget: float = 0) -> tuple[Result, float]:
    """The result and its time in seconds: the best of up to five runs, as far as `budget` seconds allow."""
    times: list[float] = []
    while not times or (len(times) < 5 and sum(times) < budget):
        start = perf_counter()
        result = work()
        times.append(perf_counter() - start)
    return result, min(times)


def _try(
    model: Any,
    seed: int,
    low: float,
    train: csr_array,
    targets: np.ndarray,
    test: csr_array,
    timed: list[str],
) -> dict[str, Any]:
    """A model's answers to the validation scans, and those of `TIMES` that are `timed`."""
    stage = Stage(model, seed, low=low)
    try:
        _, fit_s = _stopwatch(partial(stage.fit, train, targets))
    except InputError as error:  # QDA, for one, cannot fit a class of one scan
        return {"failure": str(error)}
    result: dict[str, Any] = {"found": stage.predict(test)}  # also loads compiled code, which is not timed
    if timed:
        result |= {"fit_s": fit_s, "predict_s": _stopwatch(partial(stage.predict, test), budget=0.05)[1]}
    if "brute_force_s" in timed:
        stage.use_search("scikit-learn")
        _, result["brute_force_s"] = _stopwatch(partial(stage.predict, test), budget=0.05)
    return result


def _cases(sets: Sets, stage: str, seed: int, whole_positions: bool) -> Iterator[tuple]:
    """The training and validation scans of each site, building or floor that the stage decides within."""
    for name, splits in sets.items():
        survey, _ = train_and_test(splits)
        labels, scans = survey.labels.reset_index(drop=True), survey.scans
        held = validation_rows(labels, seed, whole_positions)
        low = scans.dbm[~held].data.min(initial=0) - 1
        signals = scans.above(low)
        if stage == "position":
            targets = labels[["x", "y"]].to_numpy()
        else:
            targets = pd.factorize(labels[stage], sort=True)[0]
        for _, part in labels.assign(site=0).groupby(["site", *WITHIN[stage]]):
            train, test = (part.index[held[part.index] == side].to_numpy() for side in (False, True))
            if len(train) and len(test) and (stage == "position" or part[stage].nunique() > 1):
                keys = {"seed": seed, "dataset": name}
                keys |= {level: part[level].iloc[0] for level in WITHIN[stage]}
                yield keys, low, signals[train], targets[train], signals[test], targets[test]


def sweep(
    sets: Sets,
    stage: str,
    models: Any = None,
    seeds: Sequence[int] = (0,),
    *,
    own: dict[str, Any] | None = None,
    whole_positions: bool = False,
    timed: bool = True,
    retime: bool = True,
) -> pd.DataFrame:
    """A row for each model on each site ("building" stage), building ("floor") or floor ("position").

    Those of `own` that suit the stage join `models`. Classifiers get `misclassified` and `accuracy` (%),
    regressors the mean 2D `error` (m), and a model that cannot learn the scans its `failure`. The first seed
    is timed, one fit at a time; `retime=False` takes times measured earlier on this processor.
    """
    places = stage == "position"
    named = named_models(models, REGRESSORS if places else CLASSIFIERS)
    named |= {name: model for name, model in (own or {}).items() if classifies(model) != places}
    rows = []
    for seed in seeds:
        clock, jobs, cases = timed and seed == seeds[0], [], []
        for keys, low, train, targets, test, truth in _cases(sets, stage, seed, whole_positions):
            for name, model in named.items():
                times = TIMES if name == "1NN" else TIMES[:2]
                jobs.append(partial(_try, model, seed, low, train, targets, test, times if clock else []))
                cases.append((keys | {"model": name, "scans": len(truth)}, truth))
        done = run_all(jobs, f"{stage} sweep", timed=clock, reuse=not (clock and retime), processes=True)
        for (keys, truth), result in zip(cases, done, strict=True):
            row, found = keys | result, result.get("found")
            if found is not None and places:
                row["error"] = np.linalg.norm(found - truth, axis=1).mean()
            elif found is not None:
                row |= {"misclassified": np.sum(found != truth), "accuracy": 100 * np.mean(found == truth)}
            rows.append(row)
    scores = ["error"] if places else ["misclassified", "accuracy"]
    columns = ["seed", "dataset", *WITHIN[stage], "model", "scans", *scores, *(TIMES if timed else [])]
    return pd.DataFrame(rows, columns=[*columns, "failure"])


def wins(rows: pd.DataFrame) -> pd.Series:
    """For each row of a position sweep, 1 if its model is the best on that floor. A shared win is split."""
    floors = [rows[key] for key in ("seed", "dataset", "building", "floor")]
    best = rows["error"] <= rows["error"].groupby(floors).transform("min") + 1e-9
    return best / best.groupby(floors).transform("sum")


def by_model(rows: pd.DataFrame) -> pd.DataFrame:
    """Tables II to IV for each seed: means over a sweep's rows; blank if the model failed on any.

    A row with under `FULL_WEIGHT` validation scans weighs less. `misclassified` and `wins` are sums.
    """
    if "error" in rows:
        rows = rows.assign(wins=wins(rows))
    values = rows.filter(["error", "wins", "misclassified", "accuracy", *TIMES]).astype(float)
    models, weights = [rows["seed"], rows["model"]], rows["scans"].clip(upper=FULL_WEIGHT)
    means = values.columns.difference(["wins", "misclassified"])
    values[means] = values[means].mul(weights / weights.groupby(models).transform("sum"), axis=0)
    return values.groupby(models, sort=False).sum(skipna=False).reset_index()


def by_building(rows: pd.DataFrame) -> pd.DataFrame:
    """Table III: the floor sweep's accuracy in %, a row for each building and a column for each model."""
    table = rows.pivot_table("accuracy", ["dataset", "building"], "model", sort=False)
    return table.rename_axis(columns=None).reset_index()


def _scores(model: Any, test: Survey, timed: bool) -> dict[str, float]:
    """A fitted model's metrics and, if `timed`, its prediction time by brute force and by our search."""
    result = evaluate(test.labels, model.predict(test.scans)).to_dict()
    if timed:
        for column, search in (("brute_force_s", "scikit-learn"), ("predict_s", "adaloc")):
            _, result[column] = _stopwatch(partial(model.use_search(search).predict, test.scans), budget=0.3)
    return result


def _benchmark(name: str, train: Survey, test: Survey, timed: bool) -> list[dict]:
    return [_scores(KNNLocalizer(*KNN_SETTINGS[name]).fit(train.scans, train.labels), test, timed)]


def _cascades(routing: list, positions: list, seed: int, train: Survey, test: Survey, timed: bool) -> list:
    """The scores of cascades that differ only in their last stage, and so share one fit of the others."""
    building, floor = routing
    cascade = Cascade(building, floor, positions[0], seed).fit(train.scans, train.labels)
    results = [_scores(cascade, test, timed)]
    for position in positions[1:]:
        unrouted = Cascade("1NN", "1NN", position, seed)  # quick, as 1NN only stores its scans
        cascade.position_models_ = unrouted.fit(train.scans, train.labels).position_models_
        results.append(_scores(cascade, test, timed))
    return results


def _triples(cascades: Any, own: dict[str, Any]) -> dict[tuple[str, ...], list[Any]]:
    """Each cascade's estimators by their labels. An own model stands in the paper's first cascade."""
    cascades = CASCADES if cascades is None else cascades
    if isinstance(cascades, str) or any(isinstance(stages, str) or len(stages) != 3 for stages in cascades):
        raise InputError(f"Expected cascades as triples such as [[NN, NN, 1NN]], found {cascades!r}.")
    building, floor, position = CASCADES[0]
    extra = [(name, name, position) if classifies(own[name]) else (building, floor, name) for name in own]
    return {
        tuple(map(label, stages)): [
            named_models([stage], papers | own)[label(stage)]
            for stage, papers in zip(stages, (CLASSIFIERS, CLASSIFIERS, REGRESSORS), strict=True)
        ]
        for stages in [*cascades, *extra]
    }


def compare(
    sets: Sets,
    cascades: Any = None,
    seeds: Sequence[int] = (0,),
    *,
    own: dict[str, Any] | None = None,
    timed: bool = True,
    retime: bool = True,
) -> pd.DataFrame:
    """Every metric of each benchmark and cascade on each test split. The first seed's prediction is timed."""
    triples, splits = _triples(cascades, own or {}), scored_splits(sets)
    if not splits:
        raise InputError(
            "None of these data sets has test labels, so no cascade can be scored. Add one that has."
        )
    benchmarks = dict.fromkeys([*BENCHMARKS, *(names[-1] for names in triples if names[-1] in KNN_SETTINGS)])
    routings = {names[:2]: stages[:2] for names, stages in triples.items()}
    rows = []
    for seed in seeds:
        clock, jobs, cases = timed and seed == seeds[0], [], []
        for dataset, (train, test) in splits.items():
            models: list[tuple[str, ...]] = [(name,) for name in benchmarks]
            jobs += [partial(_benchmark, name, train, test, clock) for name in benchmarks]
            for first_two, routing in routings.items():
                alike = [names for names in triples if names[:2] == first_two]
                positions = [triples[names][-1] for names in alike]
                jobs.append(partial(_cascades, routing, positions, seed, train, test, clock))
                models += alike
            cases += [(dataset, names, len(train)) for names in models]
        done = run_all(jobs, "cascades", timed=clock, reuse=not (clock and retime), processes=True)
        for (dataset, names, size), result in zip(cases, chain.from_iterable(done), strict=True):
            benchmark = names[-1] if names[-1] in benchmarks else BENCHMARKS[0]
            keys = {"seed": seed, "dataset": dataset, "model": " → ".join(names), "benchmark": benchmark}
            rows.append(keys | {"train": size} | result)
    return pd.DataFrame(rows)


def normalized(rows: pd.DataFrame) -> pd.DataFrame:
    """Table V for each seed: benchmarks raw, cascades as ratios to them, then the means over several sets."""
    keys = ["seed", "dataset", "model", "benchmark"]
    plain, measured = rows["model"] == rows["benchmark"], rows.reindex(columns=keys + COMPARED)
    reference = rows[keys].merge(measured[plain].drop(columns="model"), how="left")[COMPARED]
    table = rows[keys].assign(values=plain.map({True: "raw", False: "ratio"}))
    table[COMPARED] = measured[COMPARED].where(
        plain, measured[COMPARED] / reference.where(reference > 0), axis=0
    )
    if rows["dataset"].nunique() == 1:
        return table
    means = table.groupby(["seed", "model", "benchmark", "values"], sort=False)[COMPARED].mean().reset_index()
    return pd.concat([table, means.assign(dataset="mean")], ignore_index=True)
