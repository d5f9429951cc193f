"""Ways to split scans into training and test folds, so that a test scan has no near-copy in training."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.cluster import DBSCAN
from sklearn.model_selection import BaseCrossValidator, GroupKFold, StratifiedGroupKFold, StratifiedKFold

from adaloc.errors import InputError, unknown
from adaloc.labels import as_table, complete_labels
from adaloc.scans import move_columns
from adaloc.survey import Survey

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


def _codes(values: Any) -> np.ndarray:
    return pd.factorize(np.asarray(values), use_na_sentinel=False)[0]


def exact_positions(labels: pd.DataFrame) -> np.ndarray:
    """A number for each position. The positions along a walk share theirs, as do walks that share one.

    Where that would join most scans, only walks are kept whole; or only positions, if most scans repeat one.
    """
    positions = labels.groupby(["building", "floor", "x", "y"]).ngroup().to_numpy()
    if not _known(labels, "walk"):
        return positions
    walks, count = pd.factorize(labels["walk"])[0], positions.max() + 1
    on_walk = walks >= 0
    links = (np.ones(on_walk.sum()), (positions[on_walk], count + walks[on_walk]))
    _, joined = connected_components(coo_array(links, shape=[count + walks.max() + 1] * 2), directed=False)
    if np.bincount(joined[positions]).max() <= len(labels) / 2:
        return _codes(joined[positions])
    return _codes(walks) if count > len(labels) / 2 else positions


def positions_repeat(labels: pd.DataFrame) -> bool:
    """Whether over a tenth of the scans share an earlier one's position or walk, flattering random folds."""
    return bool(pd.Series(exact_positions(labels)).duplicated().mean() > 0.1)


def position_groups(labels: pd.DataFrame, folds: int = 20) -> np.ndarray:
    """Whole walks; or else scans of a floor that are linked by steps of up to 1 m.

    A chain of links that is over 2 m long and holds more than a fold's share is cut into 1 m squares.
    """
    if _known(labels, "walk"):
        return exact_positions(labels)
    storeys = 10 * labels.groupby(["building", "floor"]).ngroup()  # too far apart to be linked
    points, scans = np.unique(np.column_stack([labels[["x", "y"]], storeys]), axis=0, return_inverse=True)
    groups = DBSCAN(eps=1, min_samples=1).fit_predict(points)[scans]
    chains = pd.DataFrame(points[scans]).groupby(groups)
    is_long = ((chains.max() - chains.min()).max(axis=1) > 2) & (chains.size() > len(groups) / folds)
    squares = points[scans] // 1 * is_long.to_numpy()[groups, None]
    return np.unique(np.column_stack([groups, squares]), axis=0, return_inverse=True)[1]


def epoch_numbers(labels: pd.DataFrame, epochs: int) -> np.ndarray:
    """Each scan's epoch, from 1: equal steps in time order. Scans without a time count as the earliest.

    A walk lies in the epoch in which it began.
    """
    ranks = labels["time"].rank(method="first", na_option="top").reset_index(drop=True)
    if _known(labels, "walk"):
        ranks = ranks.groupby(labels["walk"].to_numpy()).transform("min").fillna(ranks)
    return (ranks.to_numpy(int) - 1) * epochs // len(labels) + 1


def several(groups: Any) -> np.ndarray:
    """The groups numbered from 0, if there are enough to hold one out."""
    codes = _codes(groups)
    if codes.max() < 1:
        raise InputError("All scans share one position, so none can be held out. Survey more positions.")
    return codes


def grouped_folds(groups: Any, folds: int, seed: int) -> Folds:
    groups = several(groups)
    splitter = GroupKFold(min(folds, groups.max() + 1), shuffle=True, random_state=seed)
    return list(splitter.split(groups, groups=groups))


def stratified_folds(labels: pd.DataFrame, classes: np.ndarray, folds: int, seed: int) -> Folds:
    """Random folds with every class in proportion. Where positions repeat, each stays whole."""
    if np.unique(classes, return_counts=True)[1].max() < folds:
        raise InputError(f"No area has {folds} scans, one for each fold. Lower folds, or raise stop_size.")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")  # few scans may lie outside every area
        if positions_repeat(labels):
            groups = several(exact_positions(labels))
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


def describe_split(labels: pd.DataFrame, split: str) -> str:
    text = f"Split: {SPLITS[split]}."
    if split in ("paper", "training", "positions") and _known(labels, "walk"):
        return f"{text} Each walk stays whole in one fold."
    if split in ("paper", "training") and positions_repeat(labels):
        return f"{text} Positions repeat, so each stays whole in one fold."
    return text


def honest_folds(labels: pd.DataFrame, split: str, folds: int, seed: int) -> Folds:
    """Folds that are made before any segmentation, so that it can be learned from the training scans."""
    if split == "time":
        epoch = epoch_numbers(labels, folds)
        return [(np.flatnonzero(epoch < now), np.flatnonzero(epoch == now)) for now in np.unique(epoch)[1:]]
    if split == "training":
        return stratified_folds(labels, np.zeros(len(labels), int), folds, seed)
    return list(HeldOut(split, folds, seed).split(labels, labels))


def _column(labels: pd.DataFrame, column: str) -> pd.Series:
    if not _known(labels, column):
        raise InputError(f"This split needs labels that give the {column} of most scans, and not all alike.")
    return labels[column]


@dataclass
class HeldOut(BaseCrossValidator):
    """Folds of whole "positions" (and whole walks, where known), "walks" or "devices", read from the labels.

    There are fewer than `n_splits` folds if there are fewer of those.

    >>> labels = [[0, 0], [0, 0.1], [9, 0], [9, 0]]
    >>> sorted(test.tolist() for _, test in HeldOut("positions").split(None, labels))
    [[0, 1], [2, 3]]
    """

    unit: str = "positions"
    n_splits: int = 5
    seed: int = 0

    def __str__(self) -> str:
        return f"whole {self.unit} held out, in up to {self.n_splits} folds"

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The row numbers of each fold's training and test scans. `y` is the labels."""
        if self.unit not in ("positions", "walks", "devices"):
            raise unknown("unit", self.unit, ["positions", "walks", "devices"])
        if not isinstance(self.n_splits, int) or self.n_splits < 2:
            raise InputError(f"n_splits must be a whole number of 2 or more, found {self.n_splits!r}.")
        if self.unit == "positions":
            units = position_groups(complete_labels(y), self.n_splits)
        else:
            units = _column(as_table(y), self.unit.removesuffix("s"))
        yield from grouped_folds(units, self.n_splits, self.seed)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits if y is None else len(list(self.split(X, y)))


@dataclass
class LaterDates(BaseCrossValidator):
    """One fold, which tests on about the latest `share` of the scans. Days and walks stay whole.

    Scans without a time are for training. A survey of a single day is cut by the time of day.
    """

    share: float = 0.2

    def __str__(self) -> str:
        return f"about the latest {self.share:.0%} of the scans held out"

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The row numbers of the training and the test scans. `y` is the labels."""
        labels = as_table(y).reset_index(drop=True)
        times = pd.to_datetime(_column(labels, "time"))
        if _known(labels, "walk"):
            times = times.groupby(labels["walk"]).transform("min").fillna(times)
        if times.dt.normalize().nunique() > 1:
            times = times.dt.normalize()
        shares_from = times.value_counts(normalize=True).sort_index(ascending=False).cumsum().iloc[:-1]
        if shares_from.empty or not 0 < self.share < 1:
            raise InputError(f"No time leaves a share of {self.share} of the scans after it.")
        later = (times >= (shares_from - self.share).abs().idxmin()).to_numpy()
        yield np.flatnonzero(~later), np.flatnonzero(later)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return 1


@dataclass
class AccessPointsGone:
    """The official split, after a random `share` of the access points has gone from the test scans."""

    share: float = 0.3
    seed: int = 0

    def __str__(self) -> str:
        return f"{self.share:.0%} of the access points gone"

    def __call__(self, test: Survey) -> Survey:
        if not 0 <= self.share < 1:
            raise InputError(f"Expected a share from 0 to under 1, found {self.share!r}.")
        scans = test.scans
        heard = np.unique(scans.dbm.indices)
        gone = np.random.default_rng(self.seed).permutation(heard)[: round(self.share * len(heard))]
        stays = ~np.isin(np.arange(scans.shape[1]), gone)
        dbm, _ = move_columns(scans.dbm, np.where(stays, np.arange(len(stays)), -1), len(stays))
        return Survey(replace(scans, dbm=dbm), test.labels, test.name, test.simulated, test.notes)
