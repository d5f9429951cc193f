"""The classifiers and regressors that Klus et al. sweep, by the paper's names and with its settings."""

import warnings
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array
from sklearn.base import BaseEstimator, clone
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
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC, LinearSVR
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils import get_tags

from adaloc.errors import InputError, unknown
from adaloc.methods.knn import KNN, KNNClassifier, KNNRegressor

NEIGHBOURS = {
    "1NN": (1, False),
    "3NN": (3, False),
    "11NN": (11, False),
    "W3NN": (3, True),
    "W11NN": (11, True),
}
_FOREST = {"n_estimators": 10, "max_depth": 50, "max_features": "sqrt"}
_NETWORK = {"hidden_layer_sizes": (100,), "max_iter": 100}

CLASSIFIERS: dict[str, BaseEstimator] = {
    **{name: KNNClassifier(*settings) for name, settings in NEIGHBOURS.items()},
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
    **{name: KNNRegressor(*settings) for name, settings in NEIGHBOURS.items()},
    "LSVM": TransformedTargetRegressor(MultiOutputRegressor(LinearSVR(C=1)), transformer=StandardScaler()),
    "DT": DecisionTreeRegressor(max_depth=50),
    "RF": RandomForestRegressor(**_FOREST),
    "NN": TransformedTargetRegressor(MLPRegressor(**_NETWORK), transformer=StandardScaler()),
    "AdaBoost": AdaBoostRegressor(DecisionTreeRegressor(max_depth=1), n_estimators=50),
}


class Stage:
    """One model of a cascade, on the positive representation. Targets are classes, or rows of x, y.

    `model` is one of the paper's names or any scikit-learn estimator. k-NN takes the sparse decibels;
    every other model takes them dense, scaled to [0, 1]. With a single class there is nothing to fit.
    """

    def __init__(self, model: Any, seed: int = 0, search: str = "adaloc") -> None:
        self.model, self.seed, self.search = model, seed, search

    def _build(self, regression: bool) -> BaseEstimator:
        model = self.model
        if not hasattr(model, "fit"):
            named = REGRESSORS if regression else CLASSIFIERS
            if str(model) not in named:
                raise unknown("regressor" if regression else "classifier", model, named)
            model = named[model]
        model = clone(model)
        if isinstance(model, KNN):
            return model.set_params(search=self.search) if isinstance(self.model, str) else model
        tags = get_tags(model).target_tags
        if regression and not tags.multi_output and not isinstance(model, TransformedTargetRegressor):
            model = MultiOutputRegressor(model)
        unseeded = [
            key for key, value in model.get_params().items() if key.endswith("random_state") and value is None
        ]
        return model.set_params(**dict.fromkeys(unseeded, self.seed))

    def _features(self, signals: csr_array) -> Any:
        if isinstance(self.model_, KNN):
            return signals
        return (signals / self.strongest_).astype(np.float32).toarray()

    def fit(self, signals: csr_array, targets: np.ndarray) -> Self:
        self.model_, self.strongest_ = self._build(targets.ndim == 2), signals.max() or 1
        self.only_ = targets[:1] if (targets == targets[0]).all() else None
        # Projected coordinates run to millions of metres, which single precision cannot resolve.
        self.origin_ = targets.min(axis=0) if targets.ndim == 2 else 0
        if self.only_ is None:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", ConvergenceWarning)  # the paper stops at 100 epochs
                try:
                    self.model_.fit(self._features(signals), targets - self.origin_)
                except ValueError as error:
                    raise InputError(
                        f"{self.model} cannot learn from these scans; choose another model. {error}"
                    ) from error
        return self

    def predict(self, signals: csr_array) -> np.ndarray:
        if self.only_ is not None:
            return np.repeat(self.only_, signals.shape[0], axis=0)
        return self.model_.predict(self._features(signals)) + self.origin_
