"""What a new method is compared with, and what lets a plain regressor take part."""

from copy import deepcopy
from itertools import product
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.spatial import KDTree
from sklearn.base import BaseEstimator
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from adaloc.errors import check_fitted
from adaloc.experiments.folds import position_groups, several
from adaloc.methods.knn import KNNLocalizer, vote
from adaloc.methods.representations import REPRESENTATIONS, SignalTransformer
from adaloc.methods.search import METRICS, Neighbours
from adaloc.metrics import mean_error
from adaloc.scans import Scans, training_set

KS = (1, 2, 3, 5, 7, 9, 11, 15, 21)
VALIDATION_SCANS = 2000
STOREY = 4.0  # m; stands in for heights where a survey has floors and none


def _nearest(found: Neighbours, k: int) -> Neighbours:
    """The first k of each query's neighbours, and any tied with the k-th."""
    counts = np.diff(found.starts)
    limits = found.distances[found.starts[:-1] + np.minimum(counts, k) - 1]
    kept = found.distances <= np.repeat(limits, counts) * (1 + 1e-9)
    return Neighbours(np.append(0, kept.cumsum())[found.starts], found.rows[kept], found.distances[kept])


def knn_errors(
    scans: Scans, labels: pd.DataFrame, queries: Scans, truth: pd.DataFrame, without: csr_array | None = None
) -> pd.DataFrame:
    """The mean 3D error on the queries of every k-NN setting, best first. One search serves all k.

    `without` is queries × scans, with an entry for each scan that a query may not use.
    """
    rows, true = [], truth[["x", "y", "z"]].to_numpy()
    for representation, metric in product(REPRESENTATIONS, METRICS):
        model = KNNLocalizer(metric=metric, representation=representation).fit(scans, labels)
        signals = model.transformer_.sparse(model.transformer_.access_points_.match(queries))
        barred = None if without is None else without[:, model.order_]
        found = model.search_.query(signals, max(KS), barred)  # type: ignore[call-arg]
        for k, weighted in product(KS, (False, True)):
            _, points = vote(_nearest(found, k), weighted, model.codes_, model.targets_)
            rows.append((k, weighted, metric, representation, np.linalg.norm(points - true, axis=1).mean()))
    table = pd.DataFrame(rows, columns=["k", "weighted", "metric", "representation", "error"])
    return table.round(9).sort_values("error", kind="stable", ignore_index=True)


class TunedKNN(BaseEstimator):
    """The k-NN whose k, weights, distance and representation do best on the training scans alone.

    Up to 2,000 scans are each placed without the scans of their own position or walk. `errors_` has the
    mean error of each setting, and `best_` is the fitted `KNNLocalizer`.
    """

    def fit(self, rss: Any, labels: Any) -> Self:
        scans, labels = training_set(rss, labels)
        groups = several(position_groups(labels))
        members = csr_array((np.ones(len(groups)), (np.arange(len(groups)), groups)))
        by_place = np.lexsort([scans.dbm.sum(axis=1).round(6), labels["y"], labels["x"]])
        tried = by_place[np.linspace(0, len(scans) - 1, min(len(scans), VALIDATION_SCANS), dtype=int)]
        return self._choose(scans, labels, scans.take(tried), labels.iloc[tried], members[tried] @ members.T)

    def _choose(self, scans: Scans, labels: pd.DataFrame, *validation: Any) -> Self:
        self.errors_ = knn_errors(scans, labels, *validation)
        settings = self.errors_.drop(columns="error").to_dict("records")[0]
        self.best_ = KNNLocalizer(**settings).fit(scans, labels)
        return self

    def predict(self, rss: Any) -> pd.DataFrame:
        """x, y, z, floor and building of each scan, with the input's index."""
        check_fitted(self, "best_")
        return self.best_.predict(rss)

    def score(self, rss: Any, labels: Any) -> float:
        """The mean 3D error, negated so that higher is better."""
        return -mean_error(labels, self.predict(rss))


class OracleKNN(TunedKNN):
    """The k-NN setting that does best on the test scans. No user could have chosen it: it is a target."""

    def fit_on_answers(self, scans: Scans, labels: pd.DataFrame, test: Scans, truth: pd.DataFrame) -> Self:
        return self._choose(scans, labels, test, truth)


class Regression:
    """A scikit-learn regressor as a localizer: from the positive representation to x, y and z.

    The building is that of the nearest training position, and the floor that of its nearest height.
    A Pipeline with a `SignalTransformer` of its own gets the scans in dBm.
    """

    def __init__(self, regressor: Any) -> None:
        self.regressor = regressor

    def fit(self, rss: pd.DataFrame, labels: pd.DataFrame) -> Self:
        steps = self.regressor.get_params().values()
        own = any(isinstance(step, SignalTransformer) for step in steps)
        self.has_heights_ = labels["z"].nunique() > 1 or labels["floor"].nunique() == 1
        heights = labels["z"] if self.has_heights_ else STOREY * pd.factorize(labels["floor"], sort=True)[0]
        self.places_ = labels.assign(height=heights).drop_duplicates(["x", "y", "height", "building"])
        points = np.column_stack([labels[["x", "y"]], heights])

        def fitted(regressor: Any) -> Pipeline:
            signals = "passthrough" if own else SignalTransformer()
            return Pipeline([("signals", signals), ("model", deepcopy(regressor))]).fit(rss, points)

        try:
            self.model_ = fitted(self.regressor)
        except ValueError:
            if get_tags(self.regressor).target_tags.multi_output:
                raise
            self.model_ = fitted(MultiOutputRegressor(self.regressor))
        return self

    def predict(self, rss: pd.DataFrame) -> pd.DataFrame:
        points = np.asarray(self.model_.predict(rss), dtype=float)
        nearest = self.places_.iloc[KDTree(self.places_[["x", "y"]]).query(points[:, :2])[1]]
        found = nearest[["z", "floor", "building"]].assign(x=points[:, 0], y=points[:, 1]).set_axis(rss.index)
        for building, places in self.places_.groupby("building"):
            inside = (found["building"] == building).to_numpy()
            rows = KDTree(places[["height"]]).query(points[inside, 2:])[1]
            found.loc[inside, "floor"] = places["floor"].to_numpy()[rows]
        return found.assign(z=points[:, 2]) if self.has_heights_ else found
