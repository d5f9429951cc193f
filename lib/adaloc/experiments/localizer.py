"""The Localizer's experiments: accuracy, robustness, calibration, rooms, and a survey that grows."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier

from adaloc.errors import InputError
from adaloc.experiments.benchmark import benchmark
from adaloc.experiments.claims import best_known
from adaloc.experiments.folds import usable_splits
from adaloc.experiments.klus import scored_splits, train_and_test
from adaloc.experiments.laska import area_experiment, area_scores, epochs_of
from adaloc.floorplan import FloorPlan
from adaloc.jobs import run_all
from adaloc.localizer.check import FLOOR, review
from adaloc.localizer.model import Localizer
from adaloc.methods.areas import locate, rooms_at
from adaloc.methods.knn import KNNLocalizer
from adaloc.metrics import scan_errors
from adaloc.scans import NOT_HEARD
from adaloc.sources.sites import Site, open_floor, open_sets
from adaloc.survey import Survey, join

# What the notebooks use from elsewhere.
__all__ = ["open_floor", "open_sets", "review", "scored_splits", "train_and_test"]

Splits = Mapping[str, tuple[Survey, Survey]]


def _means(splits: Mapping[str, Any], baselines: Sequence[str], **options: Any) -> pd.DataFrame:
    result = benchmark([], splits, baselines=[*baselines, "Localizer"], **options)
    if len(result.failures):
        raise InputError("{model} failed on {dataset}. {message}".format(**result.failures.iloc[0]))
    means = result.errors.groupby(["dataset", "model"], sort=False)[["error_3d", "floor_hit"]].mean()
    return pd.DataFrame({"mean_3d": means["error_3d"], "floor_hit": 100 * means["floor_hit"]})


def accuracy(splits: Splits, baselines: Sequence[str] = ("1NN",)) -> pd.DataFrame:
    """Each model's mean 3D error and floor hit on each test split, and its ratio to the best known error."""
    table = _means(splits, baselines).reset_index()
    return table.assign(to_best_known=table["mean_3d"] / table["dataset"].map(best_known()))


def robustness(splits: Splits, seed: int = 0) -> pd.DataFrame:
    """Mean 3D errors when access points vanish after the survey, and on phones held out of its training."""
    phones = {name: train for name, (train, _) in splits.items() if "devices" in usable_splits(train.labels)}
    trials = {"30% of access points gone": (splits, "access points"), "unseen phones": (phones, "devices")}
    tables = {
        name: _means(sets, ["1NN"], protocol=protocol, seeds=[seed])["mean_3d"].unstack()
        for name, (sets, protocol) in trials.items()
        if sets
    }
    return pd.concat(tables, names=["protocol"])


def area_errors(site: Site, rival: str = "DNN", folds: int = 5, seeds: Iterable[int] = (0,)) -> pd.DataFrame:
    """Per cent of wrong areas, for one of Laska's models and for the area nearest to the Localizer's point.

    Both get the same segmentations, folds and training scans, and are scored on the scans inside an area.
    """
    models = {rival: rival, "Localizer": Localizer()}
    scores = area_scores(area_experiment(site, models, folds=folds, seeds=list(seeds)))
    wrong = 100 * (1 - scores.pivot_table("accuracy", ["segmentation", "seed"], "model", sort=False))
    return wrong.assign(fewer_errors=100 * (1 - wrong["Localizer"] / wrong[rival]))


def true_areas(model: Localizer, labels: pd.DataFrame) -> np.ndarray:
    """The model's area in which each scan was taken, or the nearest; −1 on a floor that it does not know."""
    truth, areas = np.full(len(labels), -1), model.areas_
    for floor, own in model.area_table_.query("size_m2 > 0").groupby(FLOOR).groups.items():
        here = (labels[FLOOR] == list(floor)).all(axis=1).to_numpy()
        truth[here] = own[locate([areas[area] for area in own], labels[here], nearest=True)]
    return truth


def calibration(model: Localizer, test: Survey, level: float = 0.9) -> dict[str, float]:
    """What a fitted model says of test scans, beside what is so. Shares are in per cent.

    `known` counts the scans that hear something. All else is over every scan's best guess.
    """
    found = model.predict(test.scans, level=level, abstain=False, area_sets=True)
    errors, truth = scan_errors(test.labels, found)["error_3d"], true_areas(model, test.labels)
    in_set = [area in areas for area, areas in zip(truth, found["areas"], strict=True)]
    return {
        "stated_error_m": model.error_,
        "error_m": errors.mean(),
        "known": 100 * found["known"][np.diff(test.scans.dbm.indptr) > 0].mean(),
        "radius_m": found["radius"].median(),
        "radius_holds": 100 * np.mean(errors.to_numpy() <= found["radius"]),
        "areas": model.places_["area"].nunique(),
        "confidence": 100 * found["confidence"].mean(),
        "area_hit": 100 * (found["area"] == truth).mean(),
        "set_size": found["areas"].map(len).mean(),
        "set_holds": 100 * sum(in_set) / len(in_set),
    }


def _calibration(train: Survey, test: Survey, level: float) -> dict[str, float]:
    return calibration(Localizer().fit(train.scans, train.labels), test, level)


def calibrations(splits: Splits, level: float = 0.9) -> pd.DataFrame:
    """The `calibration` of the default Localizer on each test split."""
    rows = run_all([partial(_calibration, *split, level) for split in splits.values()], "calibration")
    return pd.DataFrame(rows, pd.Index(list(splits), name="dataset"))


def _left_out(train: Survey, test: Survey, part: str, name: Any) -> dict[str, Any]:
    rest = train.take(train.labels[part] != name)
    found = Localizer().fit(rest.scans, rest.labels).predict(test.scans)
    there, unknown = (test.labels[part] == name).to_numpy(), ~found["known"]
    return {
        "left_out": f"{part} {name}",
        "unknown_there": 100 * unknown[there].mean(),
        "doubted_there": 100 * (unknown | (found["confidence"] < 0.5))[there].mean(),
        "unknown_elsewhere": 100 * unknown[~there].mean(),
    }


def out_of_site(splits: Splits) -> pd.DataFrame:
    """Leave each building out of training, and the middle floor: the per cent of test scans then unknown.

    `doubted_there` also counts the scans with a confidence under 0.5.
    """
    names, jobs = [], []
    for name, (train, test) in splits.items():
        buildings, floors = (np.unique(train.labels[part]) for part in FLOOR)
        parts = [("building", building) for building in buildings] if len(buildings) > 1 else []
        if len(floors) > 1:
            parts.append(("floor", floors[len(floors) // 2]))
        names += [name] * len(parts)
        jobs += [partial(_left_out, train, test, *part) for part in parts]
    return pd.DataFrame(run_all(jobs, "out of site"), pd.Index(names, name="dataset"))


def _in_rooms(survey: Survey, plan: FloorPlan | None) -> Survey:
    """The scans that were taken in a named room, with its name as a label."""
    labels = survey.labels
    if "room" not in labels:
        labels = labels.assign(room=rooms_at(plan, labels))
    return Survey(survey.scans, labels).take(labels["room"].notna())


def room_scores(train: Survey, test: Survey, plan: FloorPlan | None, seed: int = 0) -> pd.DataFrame:
    """The per cent of right rooms and the mean confidence, beside a random forest's. Empty without rooms."""
    if "room" not in train.labels and not (plan and plan.rooms):
        return pd.DataFrame()
    named, test = _in_rooms(train, plan), _in_rooms(test, plan)
    models = {
        "Localizer, from positions": Localizer().fit(train.scans, train.labels, plan),
        "Localizer, from rooms alone": Localizer().fit(named.scans, named.labels[["room"]]),
    }
    answers = {name: model.predict(test.scans, abstain=False) for name, model in models.items()}
    forest = RandomForestClassifier(random_state=seed).fit(named.scans.above(NOT_HEARD), named.labels["room"])
    votes = forest.predict_proba(test.scans.above(NOT_HEARD))
    answers["random forest"] = pd.DataFrame(
        {"room": forest.classes_[votes.argmax(axis=1)], "room_confidence": votes.max(axis=1)}
    )
    return pd.DataFrame(
        {
            "model": name,
            "room_hit": 100 * found["room"].eq(test.labels["room"].to_numpy()).mean(),
            "room_confidence": 100 * found["room_confidence"].mean(),
        }
        for name, found in answers.items()
    )


class Epoch(NamedTuple):
    """The scans that an epoch adds to the survey, and those that the model of its end is scored on."""

    added: Survey
    test: Survey


def split_epochs(site: Site, count: int) -> list[Epoch]:
    """A floor's scans in `count` equal steps through time, each tested on the next; the last has no test.

    A site with training and test scans for each `month` is taken whole, month by month.
    """
    if len(site.splits) > 1 and all("month" in split.labels for split in site.splits):
        months = np.unique(site.splits[0].labels["month"])
        return [
            Epoch(*(split.take(split.labels["month"] == month) for split in site.splits)) for month in months
        ]
    numbers = epochs_of(site.survey, count)
    steps = [site.survey.take(numbers == number) for number in range(1, numbers.max() + 2)]
    return [Epoch(*pair) for pair in pairwise(steps)]


def scans_so_far(epochs: Sequence[Epoch]) -> Survey:
    """All scans that these epochs add, with no trace of access points that appear later."""
    return join([epoch.added for epoch in epochs]).heard_only()


def refits(epochs: Sequence[Epoch], plan: FloorPlan | None, lam: float = 0.15) -> list[Localizer]:
    """For each epoch, the model of all scans so far. Each keeps the areas of the one before."""
    models: list[Localizer] = []
    for last in range(1, len(epochs) + 1):
        survey, earlier = scans_so_far(epochs[:last]), models[-1] if models else None
        models.append(Localizer(lam).fit(survey.scans, survey.labels, plan, keep=earlier))
    return models


def _error(model: Any, train: Survey, test: Survey) -> float:
    return -model.fit(train.scans, train.labels).score(test.scans, test.labels)


def errors_by_epoch(epochs: Sequence[Epoch], models: Sequence[Localizer]) -> pd.DataFrame:
    """Mean 3D errors in m on each epoch's test scans: of its model in `refits`, and of three others."""
    rows = {}
    for number, ((added, test), model) in enumerate(zip(epochs, models, strict=True), 1):
        if len(test):
            rows[number] = {
                "all so far": -model.score(test.scans, test.labels),
                "latest alone": _error(Localizer(), added.heard_only(), test),
                "never refitted": -models[0].score(test.scans, test.labels),
                "1NN on all so far": _error(KNNLocalizer(), scans_so_far(epochs[:number]), test),
            }
    return pd.DataFrame.from_dict(rows, "index").rename_axis("epoch")


def areas_by_epoch(epochs: Sequence[Epoch], models: Sequence[Localizer]) -> pd.DataFrame:
    """For each refit: its areas, and the per cent of the earlier scans whose position keeps its area."""
    rows = []
    for last, (before, after) in enumerate(pairwise(models), 1):
        labels = scans_so_far(epochs[:last]).labels
        kept = true_areas(before, labels) == true_areas(after, labels)
        rows.append({"areas": after.places_["area"].nunique(), "kept": 100 * kept.mean()})
    return pd.DataFrame(rows, pd.RangeIndex(2, len(models) + 1, name="epoch"), ["areas", "kept"])


def drift_by_epoch(epochs: Sequence[Epoch], model: Localizer) -> pd.DataFrame:
    """What one model's `drift` says of each epoch's test scans, beside how it fares on them."""
    rows = {}
    for number, (_, test) in enumerate(epochs, 1):
        if len(test):
            drift, said = model.drift(test.scans), calibration(model, test)
            rows[number] = {status: (drift["status"] == status).sum() for status in ("new", "gone", "moved")}
            rows[number]["survey_due"] = drift.attrs["survey_due"]
            rows[number] |= {name: said[name] for name in ("error_m", "known", "radius_holds")}
    return pd.DataFrame.from_dict(rows, "index").rename_axis("epoch")
