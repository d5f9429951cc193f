"""k-NN as the field runs it: keep every tie, vote on building, then floor, and average what is left."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from adaloc.compiled import kernel
from adaloc.errors import InputError, check_fitted, unknown
from adaloc.methods.base import BaseLocalizer
from adaloc.methods.search import SEARCHES, Neighbours
from adaloc.sparse import sparse_rows


@kernel
def vote(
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


class KNN(BaseEstimator):
    """The settings and the vote of every k-NN here.

    `weighted` uses inverse distances, and exact matches alone where there are any. `metric` is
    "manhattan", "euclidean" or "sorensen". `search="scikit-learn"` swaps in brute force, for timing.
    """

    def __init__(
        self, k: int = 1, weighted: bool = False, metric: str = "manhattan", search: str = "adaloc"
    ) -> None:
        self.k, self.weighted, self.metric, self.search = k, weighted, metric, search

    def use_search(self, search: str) -> Self:
        """Switch the fitted model to another search."""
        check_fitted(self, "rows_")
        if search not in SEARCHES:
            raise unknown("search", search, SEARCHES)
        self.search, self.search_ = search, SEARCHES[search](self.rows_, self.metric, self.offset_)
        return self

    def _store(self, rows: csr_array, classes: np.ndarray, targets: np.ndarray, offset: float = 0) -> Self:
        # Sorting by label makes results independent of row order, and puts similar rows side by side.
        self.order_ = np.lexsort(np.hstack([classes, targets]).T[::-1])
        self.rows_, self.offset_ = rows[self.order_], offset
        self.codes_ = np.ascontiguousarray(classes[self.order_], dtype=np.int64)
        self.targets_ = np.ascontiguousarray(targets[self.order_], dtype=float)
        self._checked_k()
        return self.use_search(self.search)

    def _checked_k(self) -> int:
        if not isinstance(self.k, Integral) or self.k < 1:
            raise InputError(f"k must be a whole number of 1 or more, found {self.k!r}.")
        return int(self.k)

    def _predict(self, signals: csr_array) -> tuple[np.ndarray, np.ndarray]:
        check_fitted(self, "search_")
        neighbours = self.search_.query(signals, self._checked_k())
        return vote(neighbours, bool(self.weighted), self.codes_, self.targets_)


def _rows(features: Any) -> csr_array:
    return features if isinstance(features, csr_array) else sparse_rows(np.asarray(features), absent=0.0)


class KNNClassifier(ClassifierMixin, KNN):
    """k-NN on a feature matrix, for one class per row."""

    def fit(self, features: Any, classes: Any) -> Self:
        self.classes_, codes = np.unique(classes, return_inverse=True)
        return self._store(_rows(features), codes[:, None], np.empty((len(codes), 0)))

    def predict(self, features: Any) -> np.ndarray:
        winners, _ = self._predict(_rows(features))
        return self.classes_[winners[:, 0]]


class KNNRegressor(RegressorMixin, KNN):
    """k-NN on a feature matrix, for a row of coordinates per row."""

    def fit(self, features: Any, points: Any) -> Self:
        return self._store(_rows(features), np.empty((len(points), 0)), np.asarray(points))

    def predict(self, features: Any) -> np.ndarray:
        return self._predict(_rows(features))[1]


class KNNLocalizer(KNN, BaseLocalizer):
    """Building, floor and position by exact k-NN.

    `representation` is "positive", "exponential" or "powed", and `metric` is "manhattan", "euclidean" or
    "sorensen". `weighted` uses inverse distances. Every neighbour tied with the k-th takes part.

    >>> scans = [{"a": -40, "b": -80}, {"a": -80, "b": -40}]
    >>> model = KNNLocalizer(k=1).fit(scans, [[0, 0], [10, 0]])
    >>> model.predict([{"b": -45}]).x.item()
    10.0
    """

    def __init__(
        self,
        k: int = 1,
        weighted: bool = False,
        metric: str = "manhattan",
        search: str = "adaloc",
        representation: str = "positive",
    ) -> None:
        super().__init__(k, weighted, metric, search)
        self.representation = representation

    def _fit(self, signals: csr_array, classes: np.ndarray, points: np.ndarray) -> None:
        self._store(signals, classes, points, self.transformer_.not_heard_)

    def kneighbors(self, rss: Any) -> tuple[np.ndarray, np.ndarray]:
        """Distances to the k nearest training scans and their row numbers, each scans × k."""
        signals, k = self._signals(rss)[0], self._checked_k()
        starts, rows, distances = self.search_.query(signals, k)
        first_k = starts[:-1, None] + np.arange(min(k, self.search_.size))
        return distances[first_k], self.order_[rows[first_k]]
