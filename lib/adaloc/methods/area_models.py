"""The classifiers and regressors of Laska et al. (section 5), on their features."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array
from sklearn.svm import SVC

from adaloc.methods.knn import KNNRegressor


class Hyperparameters(NamedTuple):
    hidden_units: int = 512
    hidden_layers: int = 3
    dropout: float = 0.2
    penalty: float = 0.06
    learning_rate: float = 0.0007
    batch: int = 32
    epochs: int = 200


TABLE_2 = Hyperparameters()


class Training(NamedTuple):
    """What an experiment may vary. `l2=None` is Table 2's penalty over twice the number of scans."""

    seed: int = 0
    epochs: int = TABLE_2.epochs
    l2: float | None = None
    gamma: str | float = "scale"


def _network(kind: str) -> Callable[[Training], Any]:
    def build(training: Training) -> Any:
        from adaloc.methods.networks import Network

        return Network(kind, epochs=training.epochs, l2=training.l2, seed=training.seed)

    return build


def _neighbours(k: int) -> Callable[[Training], Any]:
    return lambda training: KNNRegressor(k, weighted=True, metric="euclidean")


AREA_CLASSIFIERS = {
    "CNN": _network("CNN"),
    "DNN": _network("DNN"),
    "SVM": lambda training: SVC(gamma=training.gamma),
}
POSITION_REGRESSORS = {**{f"k-NN (k={k})": _neighbours(k) for k in (2, 3, 5)}, "DNN (reg)": _network("DNN")}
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
    name: str, train: csr_array, targets: np.ndarray, test: csr_array, training: Training
) -> np.ndarray:
    """Fit one model on scans in dB above −110 dBm, and predict the test scans' classes or positions."""
    if (targets == targets[0]).all():
        return np.repeat(targets[:1], test.shape[0], axis=0)
    features, test_features = scale_features(train, test)
    return AREA_MODELS[name](training).fit(features, targets).predict(test_features)
