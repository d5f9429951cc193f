"""Ways to split one floor's scans into training and test folds."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.cluster import DBSCAN
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, StratifiedKFold

from adaloc.errors import InputError, unknown

Folds = list[tuple[np.ndarray, np.ndarray]]

SPLITS = {
    "paper": "segmented on all scans, stratified folds",
    "training": "segmented on the training fold only",
    "positions": "whole positions held out",
    "devices": "whole devices held out",
    "time": "the next epoch held out",
}


def _known(labels: pd.DataFrame, column: str) -> bool:
    return column in labels and labels[column].notna().mean() > 0.5 and labels[column].nunique() > 1


def has_times(labels: pd.DataFrame) -> bool:
    return _known(labels, "time")


def usable_splits(labels: pd.DataFrame) -> list[str]:
    needs = {"devices": "device", "time": "time"}
    return [split for split in SPLITS if split not in needs or _known(labels, needs[split])]


def exact_positions(labels: pd.DataFrame) -> np.ndarray:
    return labels.groupby(["building", "floor", "x", "y"]).ngroup().to_numpy()


def positions_repeat(labels: pd.DataFrame) -> bool:
    """Whether over a tenth of the scans repeat an earlier one's position, which flatters random folds."""
    return bool(pd.Series(exact_positions(labels)).duplicated().mean() > 0.1)


def position_groups(labels: pd.DataFrame, folds: int) -> np.ndarray:
    """Scans linked by steps of up to 1 m; or 1 m squares, where the links would span more than a fold."""
    points, scans = np.unique(labels[["x", "y"]].to_numpy(), axis=0, return_inverse=True)
    groups = DBSCAN(eps=1, min_samples=1).fit_predict(points)[scans]
    if np.bincount(groups).max() > len(groups) / folds:
        groups = np.unique(points // 1, axis=0, return_inverse=True)[1][scans]
    return groups


def epoch_numbers(labels: pd.DataFrame, epochs: int) -> np.ndarray:
    """Each scan's epoch, from 1: equal steps in time order. Scans without a time count as the earliest."""
    return (labels["time"].rank(method="first", na_option="top").to_numpy(int) - 1) * epochs // len(
        labels
    ) + 1


def _several(groups: Any) -> np.ndarray:
    codes = pd.factorize(np.asarray(groups), use_na_sentinel=False)[0]
    if codes.max() < 1:
        raise InputError("All scans share one position, so none can be held out. Survey more positions.")
    return codes


def grouped_folds(groups: Any, folds: int, seed: int) -> Folds:
    groups = _several(groups)
    return list(
        GroupKFold(min(folds, groups.max() + 1), shuffle=True, random_state=seed).split(groups, groups=groups)
    )


def stratified_folds(labels: pd.DataFrame, classes: np.ndarray, folds: int, seed: int) -> Folds:
    """Random folds with every class in proportion. Where positions repeat, each stays whole."""
    if np.unique(classes, return_counts=True)[1].max() < folds:
        raise InputError(f"No area has {folds} scans, one for each fold. Lower folds, or raise stop_size.")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")  # few scans may lie outside every area
        if positions_repeat(labels):
            groups = _several(exact_positions(labels))
            splitter = StratifiedGroupKFold(min(folds, groups.max() + 1), shuffle=True, random_state=seed)
            return [fold for fold in splitter.split(classes, classes, groups) if all(map(len, fold))]
        return list(StratifiedKFold(folds, shuffle=True, random_state=seed).split(classes, classes))


def check_split(labels: pd.DataFrame, split: str, folds: int) -> None:
    if split not in SPLITS:
        raise unknown("split", split, SPLITS)
    if split not in usable_splits(labels):
        usable = ", ".join(usable_splits(labels))
        raise InputError(f"split={split!r} needs a label that these scans lack. Choose from: {usable}.")
    if not isinstance(folds, int) or folds < 2:
        raise InputError(f"folds must be a whole number of 2 or more, found {folds!r}.")


def describe(labels: pd.DataFrame, split: str) -> str:
    whole = split in ("paper", "training") and positions_repeat(labels)
    return f"Split: {SPLITS[split]}." + " Positions repeat, so each stays whole in one fold." * whole


def honest_folds(labels: pd.DataFrame, split: str, folds: int, seed: int) -> Folds:
    """Folds that are made before any segmentation, so that it can be learned from the training scans."""
    if split == "time":
        epoch = epoch_numbers(labels, folds)
        return [
            (np.flatnonzero(epoch <= last), np.flatnonzero(epoch == last + 1)) for last in range(1, folds)
        ]
    if split == "training":
        return stratified_folds(labels, np.zeros(len(labels), int), folds, seed)
    return grouped_folds(
        labels["device"] if split == "devices" else position_groups(labels, folds), folds, seed
    )
