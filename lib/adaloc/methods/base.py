"""What plain k-NN and the cascade share: scans and labels in, a table of places out."""

from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.internals import create_dataframe_from_blocks
from scipy.sparse import csr_array
from sklearn.base import BaseEstimator

from adaloc.errors import check_fitted
from adaloc.labels import PLACE, predictions
from adaloc.methods.representations import SignalTransformer
from adaloc.metrics import mean_error
from adaloc.projection import projection_of, with_degrees
from adaloc.scans import training_set

_COLUMNS = pd.Index(PLACE)


def _block(names: np.ndarray) -> Any:
    return pd.array(names, "str") if pd.api.types.infer_dtype(names) == "string" else names[None]


class BaseLocalizer(BaseEstimator):
    """Subclasses see sparse signals in their `representation`, and buildings and floors numbered from 0."""

    representation = "positive"

    def _fit(self, signals: csr_array, classes: np.ndarray, points: np.ndarray) -> None:
        raise NotImplementedError

    def _predict(self, signals: csr_array) -> tuple[np.ndarray, np.ndarray]:
        raise NotImplementedError

    def fit(self, rss: Any, labels: Any) -> Self:
        """Learn from scans in dBm and their labels, of which only x and y are needed."""
        scans, labels = training_set(rss, labels)
        self.transformer_ = SignalTransformer(self.representation).fit(scans)
        self.projection_ = projection_of(labels)
        buildings, self.buildings_ = pd.factorize(labels["building"].to_numpy(), sort=True)
        floors, self.floors_ = pd.factorize(labels["floor"].to_numpy(), sort=True)
        points = labels[["x", "y", "z"]].to_numpy()
        self._fit(self.transformer_.sparse(scans), np.column_stack([buildings, floors]), points)
        return self

    def _signals(self, rss: Any) -> tuple[csr_array, pd.Index | None]:
        check_fitted(self, "transformer_")
        scans = self.transformer_.access_points_.match(rss)
        return self.transformer_.sparse(scans), scans.index

    def predict(self, rss: Any) -> pd.DataFrame:
        """x, y, z, floor and building of each scan, with the input's index."""
        signals, index = self._signals(rss)
        classes, points = self._predict(signals)
        # The usual constructor would take longer than the search for one scan.
        blocks = [
            (points.T, np.arange(3)),
            (_block(self.floors_[classes[:, 1]]), np.array([3])),
            (_block(self.buildings_[classes[:, 0]]), np.array([4])),
        ]
        rows = pd.RangeIndex(len(points)) if index is None else index
        found = create_dataframe_from_blocks(blocks, rows, _COLUMNS.view())
        return with_degrees(predictions(found, None) if index is None else found, self.projection_)

    def score(self, rss: Any, labels: Any) -> float:
        """The mean 3D error, negated so that higher is better, as scikit-learn's searches expect."""
        return -mean_error(labels, self.predict(rss))
