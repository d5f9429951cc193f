"""Signal strengths as features: the representations of Torres-Sospedra et al. (2015)."""

from copy import copy
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array
from sklearn.base import BaseEstimator, TransformerMixin

from adaloc.errors import InputError, check_fitted, unknown
from adaloc.scans import Scans, as_scans

# Of p, the decibels above `low`, which is the weakest training reading less 1.
REPRESENTATIONS = {
    "positive": lambda p, low: p,
    "exponential": lambda p, low: np.exp(p / 24) / np.exp(-low / 24),
    "powed": lambda p, low: p**np.e / abs(low) ** np.e,
}


class SignalTransformer(TransformerMixin, BaseEstimator):
    """Scans in dBm to a "positive", "exponential" or "powed" array, with the training scans' columns.

    A reading weaker than any in training counts as not heard.

    >>> SignalTransformer().fit([{"a": -40, "b": -80}]).transform([{"b": -70, "new": -30}]).tolist()
    [[0.0, 11.0]]
    """

    def __init__(self, representation: str = "positive") -> None:
        self.representation = representation

    def fit(self, rss: Any, labels: Any = None) -> Self:
        """Learn `access_points_`, `low_` in dBm, and `not_heard_`: the value of a missing reading."""
        if self.representation not in REPRESENTATIONS:
            raise unknown("representation", self.representation, REPRESENTATIONS)
        scans = as_scans(rss)
        if not scans.dbm.nnz:
            raise InputError(f"None of the {len(scans)} training scans hears an access point.")
        self.access_points_, self.low_ = scans.access_points, scans.dbm.data.min() - 1
        self.not_heard_ = float(REPRESENTATIONS[self.representation](0.0, self.low_))
        return self

    def transform(self, rss: Any) -> np.ndarray:
        """Scans × access points."""
        check_fitted(self, "access_points_")
        return self.sparse(self.access_points_.match(rss)).toarray() + self.not_heard_

    def sparse(self, scans: Scans) -> csr_array:
        """The values less `not_heard_`, of scans that are in the training columns already."""
        signals = copy(scans.dbm)  # shares the cells, and skips the constructor's checks
        above = np.maximum(signals.data - self.low_, 0)
        signals.data = REPRESENTATIONS[self.representation](above, self.low_) - self.not_heard_
        return signals
