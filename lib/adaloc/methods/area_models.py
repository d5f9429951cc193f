"""The classifiers and regressors of Laska et al. (section 5), as scikit-learn estimators."""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_regressor
from sklearn.svm import SVC

from adaloc.errors import check_fitted, unknown
from adaloc.methods.knn import KNNRegressor
from adaloc.methods.stages import seeded


class Hyperparameters(NamedTuple):
    """The networks' settings. The defaults are the paper's Table 2."""

    hidden_units: int = 512
    hidden_layers: int = 3
    dropout: float = 0.2
    penalty: float = 0.06
    learning_rate: float = 0.0007
    batch: int = 32
    epochs: int = 200


TABLE_2 = Hyperparameters()


class Network(BaseEstimator):
    """The paper's "DNN" or "CNN". After `fit`, `model_` is the Keras model; only `fit` loads TensorFlow.

    Training stops when the loss on a share of the *training* rows has not fallen for `patience` epochs,
    and keeps the best weights, of epoch `epochs_`; with `patience=None` it runs all epochs on all rows.
    `l2` is Keras's factor; by default Table 2's penalty divided by twice the number of rows.
    """

    def __init__(
        self,
        kind: str = "DNN",
        epochs: int = TABLE_2.epochs,
        patience: int | None = 10,
        l2: float | None = None,
        random_state: int | None = None,
    ) -> None:
        self.kind, self.epochs, self.patience = kind, epochs, patience
        self.l2, self.random_state = l2, random_state

    def _train(self, features: Any, targets: np.ndarray) -> Self:
        if self.kind not in ("DNN", "CNN"):
            raise unknown("network", self.kind, ["DNN", "CNN"])
        from adaloc.methods import networks

        l2 = TABLE_2.penalty / (2 * len(features)) if self.l2 is None else self.l2
        settings, rng = TABLE_2._replace(epochs=self.epochs), np.random.default_rng(self.random_state)
        self.model_, self.epochs_ = networks.train(
            self.kind, np.asarray(features), targets, is_regressor(self), settings, l2, self.patience, rng
        )
        return self

    def _outputs(self, features: Any) -> np.ndarray:
        check_fitted(self, "model_")
        batches = np.array_split(np.asarray(features, np.float32), len(features) // 1024 + 1)
        return np.vstack([self.model_(batch) for batch in batches])


class NetworkClassifier(ClassifierMixin, Network):
    """A network that gives each row of features a class. `Network` has the settings."""

    def fit(self, features: Any, classes: Any) -> Self:
        self.classes_, codes = np.unique(classes, return_inverse=True)
        return self._train(features, np.eye(len(self.classes_))[codes])

    def predict(self, features: Any) -> np.ndarray:
        best = self._outputs(features).argmax(axis=1)
        return self.classes_[best]


class NetworkRegressor(RegressorMixin, Network):
    """A network that gives each row of features an x and a y. Both axes share one scale."""

    def fit(self, features: Any, points: Any) -> Self:
        points = np.asarray(points, dtype=float)
        self.centre_, self.scale_ = points.mean(axis=0), np.sqrt(points.var(axis=0).mean()) or 1
        return self._train(features, (points - self.centre_) / self.scale_)

    def predict(self, features: Any) -> np.ndarray:
        return self._outputs(features) * self.scale_ + self.centre_


AREA_CLASSIFIERS = {"CNN": NetworkClassifier("CNN"), "DNN": NetworkClassifier("DNN"), "SVM": SVC()}
POSITION_REGRESSORS = {
    **{f"k-NN (k={k})": KNNRegressor(k, weighted=True, metric="euclidean") for k in (2, 3, 5)},
    "DNN (reg)": NetworkRegressor("DNN"),
}
AREA_MODELS = AREA_CLASSIFIERS | POSITION_REGRESSORS


def scale_features(train: csr_array, test: csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Min-max by column, learned from the training scans. Columns that are constant there are dropped."""
    low, high = train.min(axis=0).toarray(), train.max(axis=0).toarray()
    varying = np.flatnonzero(high > low) if (high > low).any() else [0]
    spread = np.where(high > low, high - low, 1)
    first, second = (
        (scans[:, varying].toarray() - low[varying]) / spread[varying] for scans in (train, test)
    )
    return first, second


def fit_predict(
    model: Any, train: csr_array, targets: np.ndarray, test: csr_array, seed: int = 0
) -> np.ndarray:
    """Fit a copy of a model on scans in dB above −110 dBm, and predict the test scans' targets."""
    if (targets == targets[0]).all():
        return np.repeat(targets[:1], test.shape[0], axis=0)
    features, test_features = scale_features(train, test)
    model = seeded(model, seed)
    model.fit(features, targets)
    return np.asarray(model.predict(test_features))
