"""Any models on the same data, splits and baselines. docs/benchmark.md is the guide."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from adaloc.errors import InputError, unknown
from adaloc.experiments.baselines import OracleKNN, Regression, TunedKNN
from adaloc.experiments.comparison import Comparison
from adaloc.experiments.folds import AccessPointsGone, HeldOut, LaterDates, position_groups
from adaloc.experiments.models import resolve_model
from adaloc.jobs import Failure, run_all
from adaloc.labels import complete_labels
from adaloc.localizer.model import Localizer
from adaloc.methods.cascade import Cascade
from adaloc.methods.knn import KNNLocalizer
from adaloc.methods.stages import best_guess, takes_features
from adaloc.metrics import scan_errors
from adaloc.scans import training_set
from adaloc.sources.datasets import DATASETS, load_dataset, registered
from adaloc.survey import Survey, join

PUBLIC_SETS = ("DSI1", "DSI2", "LIB1", "LIB2", *(f"TUT{number}" for number in range(1, 8)), "UJI1")
BASELINES = {
    "1NN": KNNLocalizer,
    "tuned k-NN": TunedKNN,
    "cascade": Cascade,
    "Localizer": Localizer,
    "oracle k-NN": OracleKNN,
}
PROTOCOLS = {
    "official": None,
    "positions": HeldOut("positions"),
    "walks": HeldOut("walks"),
    "devices": HeldOut("devices"),
    "dates": LaterDates(),
    "access points": AccessPointsGone(),
}


def benchmark(
    models: Any = (),
    datasets: Any = PUBLIC_SETS,
    *,
    baselines: Sequence[str] = ("1NN", "tuned k-NN", "cascade", "Localizer"),
    protocol: Any = "official",
    seeds: Sequence[int] = (0,),
) -> Comparison:
    """Fit and test each model on each data set. A model that fails is reported, and costs no other result.

    Args:
        models: {name: model}, a list, or one. A model has `fit` and `predict`, or is "mymodule:Model".
        datasets: registered names, or {name: (train, test)} with surveys. A lone survey is cross-validated.
        baselines: any of "1NN", "tuned k-NN", "cascade", "Localizer" and "oracle k-NN".
        protocol: "official", "positions", "walks", "devices", "dates" or "access points"; or a splitter.
        seeds: each repeats the fits with another `seed` or `random_state`, and other folds.

    >>> result = benchmark({"3NN": KNNLocalizer(k=3)}, ["office"], baselines=["1NN"])
    >>> list(result.table().columns)
    ['3NN', '1NN']
    """
    named, given, seeds = _models(models, baselines), _named_datasets(datasets), _as_list(seeds)
    sets = {name: _surveys(name, data) for name, data in given.items()}
    if not (named and sets and seeds and all(isinstance(seed, int | np.integer) for seed in seeds)):
        raise InputError("A benchmark needs a model, a data set, and a list of whole numbers as seeds.")
    if isinstance(protocol, str) and protocol not in PROTOCOLS:
        raise unknown("protocol", protocol, PROTOCOLS)
    splitter = PROTOCOLS[protocol] if isinstance(protocol, str) else protocol
    if not (splitter is None or hasattr(splitter, "split") or isinstance(splitter, AccessPointsGone)):
        raise InputError(f"Expected a protocol's name or a scikit-learn splitter, found {protocol!r}.")

    cases, jobs = [], []
    for dataset, surveys in sets.items():
        for seed in dict.fromkeys(seeds):
            try:
                folds = list(_folds(surveys, _with(splitter, _seed_settings(splitter, seed, seeds))))
            except InputError as error:
                raise InputError(f"{dataset}: {error}") from None
            for name, model in named.items():
                for train, test, scans in folds:
                    cases.append(({"dataset": dataset, "model": name, "seed": seed}, scans))
                    jobs.append(partial(_trial, model, _seed_settings(model, seed, seeds), train, test))

    with warnings.catch_warnings():
        # The cascade stops at its paper's 100 epochs. On threads, its own filter for this is lost.
        warnings.filterwarnings("ignore", r"Stochastic Optimizer: Maximum iterations \(100\)")
        results = run_all(jobs, "benchmark", catch=True)
    errors, fits = [], []
    for (keys, scans), done in zip(cases, results, strict=True):
        if isinstance(done, Failure):
            fits.append(keys | {"failure": done.message})
        else:
            errors.append(pd.DataFrame(keys, scans.index).join([scans, done[0]]))
            fits.append(keys | done[1])
    return Comparison(errors, fits, _about(given, sets, splitter))


def _as_list(things: Any) -> list[Any]:
    return list(things) if isinstance(things, list | tuple | range | np.ndarray) else [things]


def _models(models: Any, baselines: Sequence[str]) -> dict[str, Any]:
    if not isinstance(models, Mapping):
        given = _as_list(models)
        names = [
            model.rpartition(":")[2]
            if isinstance(model, str)
            else getattr(model, "__name__", type(model).__name__)
            for model in given
        ]
        models = {
            name if names.count(name) == 1 else f"{name} {names[: at + 1].count(name)}": model
            for at, (name, model) in enumerate(zip(names, given, strict=True))
        }
    for name in _as_list(baselines or []):
        if name not in BASELINES:
            raise unknown("baseline", name, BASELINES)
    named: dict[str, Any] = {}
    for name, model in [*models.items(), *((name, name) for name in _as_list(baselines or []))]:
        if isinstance(model, str):
            model = BASELINES[model] if model in BASELINES else resolve_model(model)
        if not (hasattr(model, "fit") and hasattr(model, "predict")):
            raise InputError(f"Expected a model with fit and predict for {name!r}, found {model!r}.")
        model = model() if isinstance(model, type) else model
        named.setdefault("oracle k-NN" if isinstance(model, OracleKNN) else str(name), model)
    return named


def _named_datasets(datasets: Any) -> dict[str, Any]:
    if isinstance(datasets, Mapping):
        return {str(name): data for name, data in datasets.items()}
    is_pair = isinstance(datasets, tuple) and len(datasets) == 2 and isinstance(datasets[0], Survey)
    given = [datasets] if is_pair else _as_list(datasets)
    names = [
        registered(each) if isinstance(each, str) else _surveys("datasets", each)[0].name for each in given
    ]
    if len(set(names)) < len(names):
        raise InputError(f"Two data sets have one name among {names}. Give them as {{name: (train, test)}}.")
    return dict(zip(names, given, strict=True))


def _surveys(name: str, data: Any) -> list[Survey]:
    """A data set's training survey, and its test survey if it has one."""
    surveys = _as_list(load_dataset(data) if isinstance(data, str) else data)
    if not 1 <= len(surveys) <= 2 or not all(isinstance(survey, Survey) for survey in surveys):
        raise InputError(f"Expected a registered name, a Survey or a pair (train, test) of them for {name}.")
    return surveys


def _seed_settings(thing: Any, seed: int, seeds: Sequence[int]) -> dict[str, int]:
    """What to set for this seed. Under the default seeds, one that the user has set stays."""
    settings = thing.get_params() if isinstance(thing, BaseEstimator) else getattr(thing, "__dict__", {})
    return {
        name: seed
        for name, value in settings.items()
        if name.split("__")[-1] in ("seed", "random_state") and (value is None or list(seeds) != [0])
    }


def _with(thing: Any, settings: Mapping[str, int]) -> Any:
    copy = deepcopy(thing)
    if isinstance(copy, BaseEstimator):
        return copy.set_params(**settings)
    for name, value in settings.items():
        setattr(copy, name, value)
    return copy


def _numbered(survey: Survey, first: int = 0) -> Survey:
    """A checked survey with its rows numbered from `first`."""
    if not len(survey):
        raise InputError("A split has no scans.")
    index = pd.RangeIndex(first, first + len(survey))
    return Survey(replace(survey.scans, index=index), complete_labels(survey.labels).set_axis(index))


def _folds(surveys: list[Survey], splitter: Any) -> Iterator[tuple[Survey, Survey, pd.DataFrame]]:
    """Training scans, test scans, and each test scan's number and the `group` it is resampled with."""
    gone = splitter if isinstance(splitter, AccessPointsGone) else None
    if len(surveys) == 2 and splitter in (None, gone):
        pool = _numbered(surveys[1])
        folds = [(surveys[0], np.arange(len(pool)))]
    else:
        pool = _numbered(join([surveys[0], *(survey for survey in surveys[1:] if survey.has_positions)]))
        splitter = HeldOut() if splitter in (None, gone) else splitter
        takes_groups = hasattr(splitter, "set_split_request")  # as GroupKFold does
        made = splitter.split(
            pool.labels, pool.labels, *[position_groups(pool.labels)] if takes_groups else []
        )
        folds = [(pool.take(train), test) for train, test in made]
    groups = position_groups(pool.labels)
    if isinstance(splitter, HeldOut) and splitter.unit == "walks":
        groups = pd.factorize(pool.labels["walk"])[0]
    pool = gone(pool) if gone else pool
    for train, rows in folds:
        training_set(train.scans, train.labels)  # what no model could learn from is the data's fault
        # Test rows are numbered on from the training rows, so that no prediction pairs with a wrong label.
        test = _numbered(pool.take(rows), first=len(train))
        yield _numbered(train), test, pd.DataFrame({"scan": rows, "group": groups[rows]}, test.labels.index)


def _is_ours(model: Any) -> bool:
    return type(model).__module__.startswith("adaloc.")


def _trial(model: Any, settings: Mapping[str, int], train: Survey, test: Survey) -> tuple[pd.DataFrame, dict]:
    """Each test scan's errors; and the times, and the setting that a tuned k-NN chose."""
    model = _with(model, settings)
    if takes_features(model[-1] if isinstance(model, Pipeline) and _is_ours(model[-1]) else model):
        model = Regression(model)
    is_sparse = _is_ours(model) and not isinstance(model, Regression)
    known, asked = (survey.scans if is_sparse else survey.scans.to_frame() for survey in (train, test))
    start = perf_counter()
    if isinstance(model, OracleKNN):
        model.fit_on_answers(train.scans, train.labels, test.scans, test.labels)
    else:
        model.fit(known, train.labels.copy())
    fitted = perf_counter()
    found = best_guess(model, asked)
    fit = {"fit_s": fitted - start, "predict_s": perf_counter() - fitted, "chosen": ""}
    if isinstance(model, TunedKNN):
        best = model.best_
        fit["chosen"] = (
            f"k={best.k}{', weighted' if best.weighted else ''}, {best.metric}, {best.representation}"
        )
    if isinstance(found, pd.DataFrame) and not found.index.isin(test.labels.index).all():
        found = found.reset_index(drop=True)
    return scan_errors(test.labels, found).drop(columns="floors_off"), fit


def _about(given: dict[str, Any], sets: dict[str, list[Survey]], splitter: Any) -> pd.DataFrame:
    """For each data set: how tables name it, what it overlaps, whom to credit, and how it was split."""
    rows = []
    for name, (train, *test) in sets.items():
        # A user's own survey may be called "office" or "mall" by chance, but hardly "TUT3".
        entry = DATASETS.get(train.name) if isinstance(given[name], str) or train.name.isupper() else None
        split = ("the official split" if entry else "the given split") if test else str(HeldOut())
        if splitter is not None:
            split = f"{split}, with {splitter}" if isinstance(splitter, AccessPointsGone) else str(splitter)
        rows.append(
            {
                "dataset": name,
                "title": replace(train, name=name).title,
                "overlaps": (entry and entry.group) or name,
                "credit": entry.credit if entry else "Simulated by adaloc" if train.simulated else "",
                "split": split,
                "registered": train.name,
            }
        )
    return pd.DataFrame(rows).set_index("dataset")
