"""The classifiers and regressors that Klus et al. sweep, by the paper's names and with its settings."""

import warnings
from inspect import signature
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
from sklearn.compose import TransformedTargetRegressor
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.ensemble import (
    AdaBoostClassifier,
    AdaBoostRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.multioutput import MultiOutputRegressor
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC, LinearSVR
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils import get_tags

from adaloc.errors import InputError, unknown
from adaloc.labels import complete_labels
from adaloc.methods.knn import KNN, KNNClassifier, KNNRegressor
from adaloc.scans import NOT_HEARD

KNN_SETTINGS = {  # k, and whether neighbours are weighted
    "1NN": (1, False),
    "3NN": (3, False),
    "11NN": (11, False),
    "W3NN": (3, True),
    "W11NN": (11, True),
}
_FOREST = {"n_estimators": 10, "max_depth": 50, "max_features": "sqrt"}
_NETWORK = {"hidden_layer_sizes": (100,), "max_iter": 100}
_FASTER_ON_SPARSE = (MLPClassifier, MLPRegressor, AdaBoostClassifier)  # to fit; by a quarter to a half

CLASSIFIERS: dict[str, BaseEstimator] = {
    **{name: KNNClassifier(*settings) for name, settings in KNN_SETTINGS.items()},
    "LSVM": LinearSVC(C=1),
    "DT": DecisionTreeClassifier(max_depth=50),
    "RF": RandomForestClassifier(**_FOREST),
    "NN": MLPClassifier(**_NETWORK),
    "AdaBoost": AdaBoostClassifier(n_estimators=50),
    "NB": GaussianNB(),
    # Covariances are singular wherever a class never hears some access point. Shrunk, they are
    # sound, but on [0, 1] features their least eigenvalues can lie below the default tolerance.
    "QDA": QuadraticDiscriminantAnalysis(solver="eigen", shrinkage=0.1, tol=1e-9),
}
REGRESSORS: dict[str, BaseEstimator] = {
    **{name: KNNRegressor(*settings) for name, settings in KNN_SETTINGS.items()},
    "LSVM": TransformedTargetRegressor(MultiOutputRegressor(LinearSVR(C=1)), transformer=StandardScaler()),
    "DT": DecisionTreeRegressor(max_depth=50),
    "RF": RandomForestRegressor(**_FOREST),
    "NN": TransformedTargetRegressor(MLPRegressor(**_NETWORK), transformer=StandardScaler()),
    "AdaBoost": AdaBoostRegressor(DecisionTreeRegressor(max_depth=1), n_estimators=50),
}


def takes_features(model: Any) -> bool:
    """True for a scikit-learn classifier, regressor or Pipeline. Any other model takes scans and labels."""
    return isinstance(model, BaseEstimator) and (
        isinstance(model, Pipeline) or is_classifier(model) or is_regressor(model)
    )


def seeded(model: Any, seed: int) -> Any:
    """An unfitted copy of the model, with `seed` for every `random_state` that it leaves unset."""
    model = clone(model, safe=False)
    settings = model.get_params() if isinstance(model, BaseEstimator) else {}
    unset = [name for name, value in settings.items() if name.endswith("random_state") and value is None]
    return model.set_params(**dict.fromkeys(unset, seed)) if unset else model


def best_guess(model: Any, rss: Any) -> Any:
    """A localizer's answer to every scan, even to those on which it would abstain."""
    can_abstain = "abstain" in signature(model.predict).parameters
    return model.predict(rss, abstain=False) if can_abstain else model.predict(rss)


class Stage:
    """One model of a cascade. Signals are sparse decibels above `low`; targets are classes, or rows of x, y.

    `model` is one of the paper's names or an estimator. The paper's k-NN takes the decibels as they are,
    and a scikit-learn estimator takes them dense, scaled to [0, 1]. For positions, any other model is a
    localizer, and takes scans in dBm and labels. With a single class there is nothing to fit.
    """

    def __init__(self, model: Any, seed: int = 0, search: str = "adaloc", low: float = NOT_HEARD) -> None:
        self.model, self.seed, self.search, self.low = model, seed, search, low

    def _build(self, regression: bool) -> Any:
        model = self.model
        if not hasattr(model, "fit"):
            named = REGRESSORS if regression else CLASSIFIERS
            if str(model) not in named:
                raise unknown("regressor" if regression else "classifier", model, named)
            model = seeded(named[model], self.seed)
            if isinstance(model, KNN):
                model.set_params(search=self.search)
        elif not regression and hasattr(model, "score") and not takes_features(model):
            raise InputError(f"Buildings and floors need a classifier; {model} can be the position stage.")
        if regression and takes_features(model):
            both_axes = isinstance(model, KNN | TransformedTargetRegressor)
            if not (both_axes or get_tags(model).target_tags.multi_output):
                model = MultiOutputRegressor(model)
        return seeded(model, self.seed)

    def _input(self, signals: csr_array, training: bool = False) -> Any:
        if self.localizes_:
            decibels = signals.toarray()
            return pd.DataFrame(np.where(decibels > 0, decibels + self.low, np.nan))
        if isinstance(self.model_, KNN):
            return signals
        features = (signals / self.strongest_).astype(np.float32)
        is_slow = isinstance(getattr(self.model_, "regressor", self.model_), _FASTER_ON_SPARSE)
        if training and is_slow and 0 < features.nnz < 0.1 * np.prod(features.shape):
            features.indices = features.indices.astype(np.int32)
            features.indptr = features.indptr.astype(np.int32)
            return features
        return features.toarray()

    def fit(self, signals: csr_array, targets: np.ndarray) -> Self:
        regression = targets.ndim == 2
        self.model_, self.strongest_ = self._build(regression), signals.max() or 1
        self.localizes_ = regression and not takes_features(self.model_)
        self.only_ = targets[:1] if (targets == targets[0]).all() else None
        if self.only_ is not None:
            return self
        # Projected coordinates run to millions of metres, which single precision cannot resolve.
        self.origin_ = targets.min(axis=0) if regression else 0
        wanted = complete_labels(targets) if self.localizes_ else targets - self.origin_
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # the paper stops at 100 epochs
            try:
                self.model_.fit(self._input(signals, training=True), wanted)
            except ValueError as error:
                raise InputError(
                    f"{self.model} cannot learn from these scans; choose another model. {error}"
                ) from error
        return self

    def predict(self, signals: csr_array) -> np.ndarray:
        if self.only_ is not None:
            return np.repeat(self.only_, signals.shape[0], axis=0)
        if self.localizes_:
            found = best_guess(self.model_, self._input(signals))
            return np.asarray(found[["x", "y"]] if isinstance(found, pd.DataFrame) else found)[:, :2]
        return self.model_.predict(self._input(signals)) + self.origin_

    def use_search(self, search: str) -> Self:
        """Switch the fitted stage to another search, if it is a k-NN."""
        self.search = search
        if isinstance(self.model_, KNN) and self.only_ is None:
            self.model_.use_search(search)
        return self
