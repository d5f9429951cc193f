"""The estimator: scikit-learn's interface to a fitted site."""

from numbers import Real
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import shapely
from sklearn.base import BaseEstimator

from adaloc.errors import InputError, check_fitted
from adaloc.localizer.fitting import fit_predictor
from adaloc.localizer.predictor import Predictor
from adaloc.localizer.storage import read_file, write_file
from adaloc.metrics import mean_error
from adaloc.scans import as_scans


class Localizer(BaseEstimator):
    """Building, floor, point, area and room from one call, with how sure it is. It has nothing to tune.

    `lam` is ACS's λ, from 0 (few, reliable areas) to 1 (many small ones). It never moves the point.
    Positions far outside the rest of their floor are left out, unless `keep_outliers`.

    >>> scans = [{"a": -40 - 4 * x, "b": -80 + 4 * x} for x in range(11)]
    >>> model = Localizer().fit(scans, [[x, 0] for x in range(11)])
    >>> found = model.predict([{"a": -60, "b": -60}, {"elsewhere": -50}])
    >>> found.x.round().tolist(), found.known.tolist()
    ([5.0, nan], [True, False])
    """

    def __init__(self, lam: float = 0.15, keep_outliers: bool = False) -> None:
        self.lam, self.keep_outliers = lam, keep_outliers

    def fit(self, rss: Any, labels: Any, plan: Any = None, keep: "Localizer | None" = None) -> Self:
        """Learn from scans in dBm and their labels, of which only x and y, or room, are needed.

        `walk`, or `time` and `device`, tell the visits apart, and newer scans correct older ones.
        `plan` is a FloorPlan for every floor, or a dict of them by floor or by (building, floor).
        Areas then follow its walls and stay inside its outline, and its rooms are named.
        `keep` is an earlier model of the site, whose areas keep their numbers.
        """
        if not (isinstance(self.lam, Real) and 0 <= self.lam <= 1):
            raise InputError(f"λ must lie between 0 and 1, found {self.lam!r}.")
        if not isinstance(keep, Localizer | None):
            raise InputError(f"keep must be a fitted Localizer, as adaloc.load gives; found {keep!r}.")
        earlier = None if keep is None else keep._fitted()
        self.predictor_: Predictor = fit_predictor(rss, labels, plan, self.lam, self.keep_outliers, earlier)
        return self

    def predict(
        self, rss: Any, *, level: float = 0.9, abstain: bool = True, area_sets: bool = False
    ) -> pd.DataFrame:
        """One row for each scan, with the input's index.

        x, y, z, floor, building: the best guess; also longitude and latitude if the survey had them.
        area, confidence: the number of the point's area in `areas_`, and the chance that it is right.
        radius: the distance in m within which the user is, with probability `level`.
        known: False for a scan that is empty or from elsewhere. It then gets NaN and area −1, unless
            `abstain` is False.
        room, room_confidence: if the plan or the labels name rooms, the likeliest and the chance that it
            is right. Unnamed ground has no room, and a room without coordinates no point or radius.
        areas: with `area_sets`, the fewest areas that hold the user with probability `level`.
        """
        return self._fitted().predict(rss, level=level, abstain=abstain, area_sets=area_sets)

    def belief(self, scan: Any, features: bool = False) -> pd.DataFrame:
        """The rows of `places_` that one scan may have been taken at, likeliest first, with `probability`.

        `features` adds a column for each feature behind it, and this scan's weights as `attrs["weights"]`.
        """
        levels = self._fitted().preprocessor.read(as_scans(scan)).levels
        if levels.shape[0] != 1:
            raise InputError(f"belief takes one scan, found {levels.shape[0]}. Pass one row or one dict.")
        places, chances = self._fitted().believe(levels)[0]
        probability = (
            pd.Series(chances[0]).groupby(places[0]).sum().sort_values(ascending=False, kind="stable")
        )
        table = self.places_.loc[probability.index].assign(probability=probability)
        if features and levels.nnz:
            values, weights = self._fitted().features(levels)
            table = table.join(values)
            table.attrs["weights"] = weights
        return table

    def drift(self, rss: Any) -> pd.DataFrame:
        """How the access points have changed, as recent scans show. They need no labels.

        A row for each access point: its `status` (same, new, gone or moved), and how many `scans` heard it.
        `attrs["changed_share"]` is the share of the signal that changed, and `attrs["survey_due"]` says
        whether that calls for a new survey.
        """
        return self._fitted().drift(rss)

    def score(self, rss: Any, labels: Any) -> float:
        """The mean 3D error of every scan's best guess, negated so that higher is better."""
        return -mean_error(labels, self.predict(rss, abstain=False))

    def save(self, path: str | Path) -> None:
        """Write one file for `adaloc.load`. A file already there is replaced only by a complete one."""
        write_file(path, self._fitted(), self.get_params())

    @property
    def error_(self) -> float:
        """The mean error in m to expect on a new visit, from cross-validation. NaN without coordinates."""
        return self._fitted().error

    @property
    def notes_(self) -> list[str]:
        """Sentences on what the fit left out or corrected, and on which areas changed."""
        return self._fitted().notes

    @property
    def areas_(self) -> list[shapely.Geometry]:
        """The areas of all floors, as polygons that do not overlap within a floor. A retired one is empty."""
        return list(self._fitted().areas.polygons)

    @property
    def area_table_(self) -> pd.DataFrame:
        """Each area's building, floor, size and F1 in cross-validation."""
        areas = self._fitted().areas
        table = self._storeys(areas.storeys).assign(size_m2=shapely.area(areas.polygons), f1=areas.f1)
        return table.drop(columns="placed").rename_axis("area")

    @property
    def places_(self) -> pd.DataFrame:
        """Each surveyed place with its area and room, and its error as in `error_` (NaN if not sampled)."""
        fitted = self._fitted()
        table = self._storeys(fitted.radio_map.storeys)
        table[["x", "y", "z"]] = np.where(
            table.pop("placed").to_numpy()[:, None], fitted.radio_map.positions, np.nan
        )
        table = table.assign(area=fitted.place_areas, error=fitted.place_errors)
        return table.assign(room=fitted.named_rooms(fitted.place_rooms)) if fitted.room_names else table

    def _storeys(self, storeys: np.ndarray) -> pd.DataFrame:
        return self._fitted().storey_names.reindex(storeys).reset_index(drop=True)

    def _fitted(self) -> Predictor:
        check_fitted(self, "predictor_")
        return self.predictor_


def load(path: str | Path) -> Localizer:
    """The Localizer that `save` wrote. The file holds only numbers and text: loading runs none of it."""
    predictor, settings = read_file(path)
    model = Localizer(**settings)
    model.predictor_ = predictor
    return model
