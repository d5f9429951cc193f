"""Model selection by ACS as scans accumulate (Laska et al., section 6.2.2)."""

from collections.abc import Iterable, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from adaloc.errors import InputError
from adaloc.experiments.folds import epoch_numbers, has_times
from adaloc.experiments.scores import area_scores, first_cut
from adaloc.experiments.static import AreaResults, Areas, Segment, Trial, chosen_models, classify, trials
from adaloc.methods.acs import acs
from adaloc.methods.area_models import AREA_MODELS
from adaloc.survey import Survey


def epochs_of(survey: Survey, count: int) -> np.ndarray:
    """Each scan's epoch, from 1. A survey without times is a single epoch."""
    if not isinstance(count, int) or not 1 <= count <= len(survey):
        raise InputError(f"epochs must be a whole number from 1 to the number of scans, found {count!r}.")
    return epoch_numbers(survey.labels, count) if has_times(survey.labels) else np.ones(len(survey), int)


def epoch_experiment(
    survey: Survey,
    epoch: np.ndarray,
    segment: Segment,
    model: str = "DNN",
    split: str = "paper",
    folds: int = 5,
    seeds: Sequence[int] = (0,),
    **training: Any,
) -> AreaResults:
    """Cross-validate a model on each segmentation of the scans up to each epoch. No later scan takes part."""
    plan = []
    for last in range(1, epoch.max() + 1):
        rows = np.flatnonzero(epoch <= last)
        for keys, areas, train, test in trials(survey.take(rows), segment, split, folds, seeds):
            plan.append(Trial({"epoch": last, **keys}, areas, rows[train], rows[test]))
    return classify(survey, plan, chosen_models([model], AREA_MODELS), **training)


def select(scores: pd.DataFrame) -> pd.DataFrame:
    """The segmentation with the highest ACS, averaged over seeds, at each epoch and λ.

    `agreement` is the share of seeds that choose it alone. The finest wins a tie.
    """
    keys = ["epoch", "lambda"]
    means = scores.groupby([*keys, "segmentation"], sort=False, as_index=False)[["areas", "acs"]].mean()
    best = means.loc[means.groupby(keys)["acs"].idxmax()].set_index(keys)
    votes = scores.loc[scores.groupby([*keys, "seed"])["acs"].idxmax()].join(
        best["segmentation"].rename("best"), on=keys
    )
    best["agreement"] = (votes["segmentation"] == votes["best"]).groupby([votes[key] for key in keys]).mean()
    return best.reset_index()


def at_epoch(results: AreaResults, epoch: int) -> AreaResults:
    return AreaResults(*(table[table["epoch"] == epoch] for table in results))


def chosen_areas(results: AreaResults, chosen: pd.DataFrame, lam: float) -> dict[int, tuple[str, Areas]]:
    """The name and polygons of the segmentation chosen at each epoch."""
    rows = results.areas.merge(chosen.loc[chosen["lambda"] == lam, ["epoch", "segmentation"]])
    return {
        epoch: (name, list(first_cut(areas).drop_duplicates("area")["polygon"]))
        for (epoch, name), areas in rows.groupby(["epoch", "segmentation"])
    }


def next_epoch_scores(
    survey: Survey,
    epoch: np.ndarray,
    segment: Segment,
    chosen: pd.DataFrame,
    model: str = "DNN",
    seeds: Sequence[int] = (0,),
    **training: Any,
) -> pd.DataFrame:
    """The chosen models, trained on all scans up to their epoch and scored on the next epoch's.

    The whole pool is trained, so that another λ needs no training here either.
    """
    plan = []
    for last in range(1, epoch.max()):
        past, future = np.flatnonzero(epoch <= last), np.flatnonzero(epoch == last + 1)
        for (name, areas), seed in product(segment(survey.take(past)).items(), seeds):
            plan.append(
                Trial({"epoch": last, "seed": seed, "segmentation": name, "cut": -1}, areas, past, future)
            )
    columns = ["seed", "epoch", "lambda", "segmentation", "inside", "accuracy", "accuracy_all"]
    if not plan:
        return pd.DataFrame(columns=columns)
    return chosen.merge(area_scores(classify(survey, plan, [model], **training)))[columns]


# An example with the three regimes of Figure 2: one 12 × 8 m room, cut ever finer, with falling F1.
EXAMPLE = {
    "broad": [[0.99, 0.97]],
    "medium": [[0.92, 0.88], [0.87, 0.91]],
    "fine": [[0.72, 0.66, 0.63, 0.71], [0.69, 0.64, 0.70, 0.74]],
}
EXAMPLE_ROOM = (12, 8)


def example_scores(lambdas: Iterable[float]) -> pd.DataFrame:
    """The ACS of the example's segmentations, a row for each λ."""
    total = float(np.prod(EXAMPLE_ROOM))
    return pd.DataFrame.from_dict(
        {
            lam: {
                name: acs(np.ravel(f1), np.full(np.size(f1), total / np.size(f1)), total_area=total, lam=lam)
                for name, f1 in EXAMPLE.items()
            }
            for lam in lambdas
        },
        orient="index",
    ).rename_axis("lambda")
