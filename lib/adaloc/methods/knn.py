"""k-NN as the field runs it: keep every tie, vote on building, then floor, and average what is left."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from adaloc.compiled import kernel
from adaloc.errors import InputError, unknown
from adaloc.methods.base import BaseLocalizer
from adaloc.methods.search import SEARCHES, Neighbours
from adaloc.sparse import sparse_rows


@kernel
def _vote(
    neighbours: Neighbours, weighted: bool, classes: np.ndarray, targets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Vote on each column of `classes` in turn, then average the `targets` of the winners."""
    starts, rows, distances = neighbours
    winners = np.zeros((len(starts) - 1, classes.shape[1]), np.int64)
    means = np.zeros((len(starts) - 1, targets.shape[1]))
    weights, votes = np.ones(len(rows)), np.zeros(classes.max() + 1 if classes.size else 0)
    for query in range(len(starts) - 1):
        first, last = starts[query], starts[query + 1]
        if weighted:
            for i in range(first, last):
                weights[i] = 1 / distances[i] if distances[first] > 0 else distances[i] == 0
        for level in range(classes.shape[1]):
            votes[:] = 0
            for i in range(first, last):
                votes[classes[rows[i], level]] += weights[i]
            winners[query, level] = votes.argmax()  # the lowest class wins a tied vote
            for i in range(first, last):
                weights[i] *= classes[rows[i], level] == winners[query, level]
        total = weights[first:last].sum()
        for i in range(first, last):
            for axis in range(targets.shape[1]):
                means[query, axis] += weights[i] / total * targets[rows[i], axis]
    return winners, means


class _RadioMap:
    """Labelled rows under a search. Sorting them by label makes results independent of row order."""

    def __init__(self, model: Any, rows: csr_array, classes: np.ndarray, targets: np.ndarray) -> None:
        if not isinstance(model.k, Integral) or model.k < 1:
            raise InputError(f"k must be a whole number of 1 or more, found {model.k!r}.")
        if model.search not in SEARCHES:
            raise unknown("search", model.search, SEARCHES)
        self.order = np.lexsort(np.hstack([classes, targets]).T[::-1])
        self.classes = np.ascontiguousarray(classes[self.order], dtype=np.int64)
        self.targets = np.ascontiguousarray(targets[self.order], dtype=float)
        self.search = SEARCHES[model.search](rows[self.order], model.metric)
        self.k, self.weighted = int(model.k), bool(model.weighted)

    def vote(self, queries: csr_array) -> tuple[np.ndarray, np.ndarray]:
        return _vote(self.search.query(queries, self.k), self.weighted, self.classes, self.targets)


class KNN(BaseEstimator):
    """The settings of every k-NN here.

    `weighted` uses inverse distances, and exact matches alone where there are any. `metric` is
    "manhattan" or "euclidean". `search="scikit-learn"` swaps in brute force, for timing.
    """

    def __init__(
        self, k: int = 1, weighted: bool = False, metric: str = "manhattan", search: str = "adaloc"
    ) -> None:
        self.k, self.weighted, self.metric, self.search = k, weighted, metric, search


def _rows(features: Any) -> csr_array:
    return features if isinstance(features, csr_array) else sparse_rows(np.asarray(features), absent=0.0)


class KNNClassifier(ClassifierMixin, KNN):
    """k-NN on a feature matrix, for one class per row."""

    def fit(self, features: Any, classes: Any) -> Self:
        self.classes_, codes = np.unique(classes, return_inverse=True)
        self.map_ = _RadioMap(self, _rows(features), codes[:, None], np.empty((len(codes), 0)))
        return self

    def predict(self, features: Any) -> np.ndarray:
        return self.classes_[self.map_.vote(_rows(features))[0][:, 0]]


class KNNRegressor(RegressorMixin, KNN):
    """k-NN on a feature matrix, for a row of coordinates per row."""

    def fit(self, features: Any, points: Any) -> Self:
        self.map_ = _RadioMap(self, _rows(features), np.empty((len(points), 0)), np.asarray(points))
        return self

    def predict(self, features: Any) -> np.ndarray:
        return self.map_.vote(_rows(features))[1]


class KNNLocalizer(BaseLocalizer, KNN):
    """Building, floor and position by exact k-NN on the positive representation.

    >>> scans = [{"a": -40, "b": -80}, {"a": -80, "b": -40}]
    >>> model = KNNLocalizer(k=1).fit(scans, [[0, 0], [10, 0]])
    >>> model.predict([{"b": -45}]).x.item()
    10.0
    """

    def _fit(self, signals: csr_array, classes: np.ndarray, points: np.ndarray) -> None:
        self.map_ = _RadioMap(self, signals, classes, points)

    def _predict(self, signals: csr_array) -> tuple[np.ndarray, np.ndarray]:
        return self.map_.vote(signals)

    def kneighbors(self, rss: Any) -> tuple[np.ndarray, np.ndarray]:
        """Distances (dB) to the k nearest training scans and their row numbers, each scans × k."""
        starts, rows, distances = self.map_.search.query(self._signals(rss)[0], self.map_.k)
        first_k = starts[:-1, None] + np.arange(min(self.map_.k, self.map_.search.size))
        return distances[first_k], self.map_.order[rows[first_k]]
