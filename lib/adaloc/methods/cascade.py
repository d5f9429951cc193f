"""The building → floor → position cascade of Klus et al."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from adaloc.errors import check_fitted
from adaloc.methods.base import BaseLocalizer
from adaloc.methods.stages import Stage


def _groups(rows: np.ndarray, values: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    for value in np.unique(values):
        yield value, rows[values == value]


class Cascade(BaseLocalizer):
    """One model picks the building, that building's model the floor, and that floor's model x and y.

    Each stage is one of the paper's names (1NN, 3NN, 11NN, W3NN, W11NN, LSVM, DT, RF, NN, AdaBoost, and
    NB or QDA for the classifiers) or any scikit-learn estimator. `position` may also be a localizer, such as
    `KNNLocalizer(k=5)`. z is the floor's median height.

    >>> scans = [{"a": -40, "b": -80}, {"a": -80, "b": -40}]
    >>> model = Cascade(floor="DT").fit(scans, [[0, 0, 0, 0], [5, 5, 4, 1]])
    >>> model.predict([{"a": -85, "b": -45}]).floor.item()
    1.0
    """

    def __init__(
        self,
        building: Any = "NN",
        floor: Any = "NN",
        position: Any = "1NN",
        seed: int = 0,
        search: str = "adaloc",
    ) -> None:
        self.building, self.floor, self.position = building, floor, position
        self.seed, self.search = seed, search

    def _fit(self, signals: csr_array, classes: np.ndarray, points: np.ndarray) -> None:
        def stage(model: Any, rows: np.ndarray, targets: np.ndarray) -> Stage:
            return Stage(model, self.seed, self.search, self.transformer_.low_).fit(
                signals[rows], targets[rows]
            )

        everything = np.arange(len(classes))
        self.building_model_ = stage(self.building, everything, classes[:, 0])
        self.floor_models_, self.position_models_, self.heights_ = {}, {}, {}
        for building, inside in _groups(everything, classes[:, 0]):
            self.floor_models_[building] = stage(self.floor, inside, classes[:, 1])
            for floor, rows in _groups(inside, classes[inside, 1]):
                self.position_models_[building, floor] = stage(self.position, rows, points[:, :2])
                self.heights_[building, floor] = np.median(points[rows, 2])

    def _predict(self, signals: csr_array) -> tuple[np.ndarray, np.ndarray]:
        """The routing: a scan meets only the models of the building and floor predicted for it."""
        everything = np.arange(signals.shape[0])
        classes, points = np.empty((len(everything), 2), int), np.empty((len(everything), 3))
        if not len(everything):
            return classes, points
        for building, inside in _groups(everything, self.building_model_.predict(signals)):
            floors = self.floor_models_[building].predict(signals[inside])
            for floor, rows in _groups(inside, floors):
                classes[rows] = building, floor
                points[rows, :2] = self.position_models_[building, floor].predict(signals[rows])
                points[rows, 2] = self.heights_[building, floor]
        return classes, points

    def use_search(self, search: str) -> Self:
        """Switch the fitted cascade's k-NN stages to another search, to time both without fitting twice."""
        check_fitted(self, "building_model_")
        for stage in (self.building_model_, *self.floor_models_.values(), *self.position_models_.values()):
            stage.use_search(search)
        self.search = search
        return self
