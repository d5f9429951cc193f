"""The Localizer against both papers and the best known figures, and whether it is as sure as it says."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from adaloc.experiments.claims import published
from adaloc.experiments.folds import honest_folds, usable_splits
from adaloc.experiments.klus import CASCADES
from adaloc.jobs import run_all
from adaloc.localizer.model import Localizer
from adaloc.methods.areas import locate
from adaloc.methods.cascade import Cascade
from adaloc.methods.knn import KNNLocalizer
from adaloc.metrics import evaluate, scan_errors
from adaloc.survey import Survey

Splits = Mapping[str, tuple[Survey, Survey]]

CASCADE = " → ".join(CASCADES[0])
MODELS: dict[str, Callable[[], Any]] = {
    "1NN": KNNLocalizer,
    CASCADE: partial(Cascade, *CASCADES[0]),
    "Localizer": Localizer,
}


def best_guesses(model: str, train: Survey, rss: pd.DataFrame) -> pd.DataFrame:
    """A position for every scan, as published errors require."""
    options = {"abstain": False} if model == "Localizer" else {}
    return MODELS[model]().fit(train.rss, train.labels).predict(rss, **options)


def _scores(model: str, train: Survey, test: Survey) -> dict[str, float]:
    return evaluate(test.labels, best_guesses(model, train, test.rss))[
        ["scans", "mean_3d", "floor_hit"]
    ].to_dict()


def _table(cases: list[tuple[dict[str, Any], partial]], label: str, processes: bool = False) -> pd.DataFrame:
    results = run_all([job for _, job in cases], label, processes=processes)
    return pd.DataFrame(keys | result for (keys, _), result in zip(cases, results, strict=True))


def best_known() -> dict[str, float]:
    """The lowest published mean 3D error, in m, of a k-NN configured separately for each set."""
    rows = published("k-NN")
    return dict(zip(rows["key"], rows["published"].astype(float), strict=True))


def geometric_mean(values: Any) -> float:
    return float(np.exp(np.log(values).mean()))


def accuracy(splits: Splits, models: Iterable[str] = MODELS) -> pd.DataFrame:
    """Each model's mean 3D error and floor hit on each test split, and its ratio to the best known error."""
    cases = [
        ({"dataset": name, "model": model}, partial(_scores, model, *split))
        for name, split in splits.items()
        for model in models
    ]
    table = _table(cases, "accuracy").drop(columns="scans")
    return table.assign(to_best_known=table["mean_3d"] / table["dataset"].map(best_known()))


def true_areas(model: Localizer, labels: pd.DataFrame) -> np.ndarray:
    """The model's area in which each scan was taken, or the nearest; −1 on a floor that it does not know."""
    truth = np.full(len(labels), -1)
    for (building, floor), own in model.area_table_.groupby(["building", "floor"]).groups.items():
        here = ((labels["building"] == building) & (labels["floor"] == floor)).to_numpy()
        truth[here] = own[locate([model.areas_[area] for area in own], labels[here], nearest=True)]
    return truth


def promises(model: Localizer, test: Survey, level: float) -> dict[str, float]:
    """What a fitted model says about test scans, beside what is so. Shares are in per cent."""
    found = model.predict(test.rss, level=level, abstain=False, area_sets=True)
    truth = true_areas(model, test.labels)
    return {
        "known": 100 * found["known"][test.rss.notna().any(axis=1)].mean(),
        "radius_m": found["radius"].median(),
        "radius_holds": 100 * (scan_errors(test.labels, found)["error_3d"] <= found["radius"]).mean(),
        "areas": len(model.areas_),
        "confidence": 100 * found["confidence"].mean(),
        "area_hit": 100 * (found["area"] == truth).mean(),
        "set_size": found["areas"].map(len).mean(),
        "set_holds": 100
        * float(np.mean([area in own for area, own in zip(truth, found["areas"], strict=True)])),
    }


def _promises(train: Survey, test: Survey, level: float) -> dict[str, float]:
    return promises(Localizer().fit(train.rss, train.labels), test, level)


def honesty(splits: Splits, level: float = 0.9) -> pd.DataFrame:
    """`promises` on each test split."""
    return _table(
        [({"dataset": name}, partial(_promises, *split, level)) for name, split in splits.items()], "honesty"
    )


def _without(test: Survey, share: float, seed: int) -> Survey:
    gone = np.random.default_rng(seed).permutation(test.rss.shape[1]) < share * test.rss.shape[1]
    return Survey(test.rss.mask(np.broadcast_to(gone, test.rss.shape)), test.labels)


def hardships(splits: Splits, gone: float = 0.3, seed: int = 0) -> pd.DataFrame:
    """Errors when access points vanish after the survey, and on phones held out of the training split."""
    trying = []
    for name, (train, test) in splits.items():
        trying.append((name, f"{gone:.0%} of access points gone", train, _without(test, gone, seed)))
        if "devices" in usable_splits(train.labels):
            folds = honest_folds(train.labels, "devices", 4, seed)
            trying += [
                (name, "unseen phones", train.take(seen), train.take(unseen)) for seen, unseen in folds
            ]
    cases = [
        ({"hardship": hardship, "dataset": name, "model": model}, partial(_scores, model, train, test))
        for name, hardship, train, test in trying
        for model in ("1NN", "Localizer")
    ]
    folds_table = _table(cases, "hardships").eval("total = mean_3d * scans")
    sums = folds_table.groupby(["hardship", "dataset", "model"])[["total", "scans"]].sum()
    return (sums["total"] / sums["scans"]).rename("mean_3d").reset_index()


def _unknown_shares(train: Survey, test: Survey, building: Any) -> dict[str, float]:
    others = train.take(train.labels["building"] != building)
    unknown = ~Localizer().fit(others.rss, others.labels).predict(test.rss)["known"]
    there = test.labels["building"] == building
    return {"unknown_there": 100 * unknown[there].mean(), "unknown_elsewhere": 100 * unknown[~there].mean()}


def strangers(splits: Splits) -> pd.DataFrame:
    """With each building left out of training in turn: the per cent of test scans called unknown."""
    cases = [
        ({"dataset": name, "left_out": building}, partial(_unknown_shares, train, test, building))
        for name, (train, test) in splits.items()
        if train.labels["building"].nunique() > 1
        for building in sorted(train.labels["building"].unique())
    ]
    return _table(cases, "strangers")
