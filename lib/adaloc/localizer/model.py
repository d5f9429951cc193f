"""The estimator: scikit-learn's interface to a fitted site."""

from numbers import Real
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import shapely
from sklearn import exceptions
from sklearn.base import BaseEstimator

from adaloc.errors import InputError
from adaloc.localizer.fitting import fit_site
from adaloc.localizer.site import Site
from adaloc.localizer.storage import read_site, write_site
from adaloc.metrics import mean_error


class Localizer(BaseEstimator):
    """Building, floor, point and area from one call, with how sure it is. It has nothing to tune.

    `lam` is ACS's λ, from 0 (few, reliable areas) to 1 (many small ones). It never moves the point.

    >>> scans = [{"a": -40 - 4 * x, "b": -80 + 4 * x} for x in range(11)]
    >>> model = Localizer().fit(scans, [[x, 0] for x in range(11)])
    >>> found = model.predict([{"a": -60, "b": -60}, {"elsewhere": -50}])
    >>> found.x.round().tolist(), found.known.tolist()
    ([5.0, nan], [True, False])
    """

    def __init__(self, lam: float = 0.15) -> None:
        self.lam = lam

    def fit(self, rss: Any, labels: Any, plan: Any = None) -> Self:
        """Learn from scans in dBm and their labels, of which only x and y are needed.

        `plan` is a FloorPlan for every floor, or a dict of them by floor or by (building, floor).
        Areas then follow its walls and stay inside its outline.
        """
        if not (isinstance(self.lam, Real) and 0 <= self.lam <= 1):
            raise InputError(f"λ must lie between 0 and 1, found {self.lam!r}.")
        self.site_: Site = fit_site(rss, labels, plan, self.lam)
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
        areas: with `area_sets`, the fewest areas that hold the user with probability `level`.
        """
        return self._site().predict(rss, level=level, abstain=abstain, area_sets=area_sets)

    def belief(self, scan: Any) -> pd.DataFrame:
        """The rows of `places_` that one scan may have been taken at, likeliest first, with `probability`."""
        levels = self._site().intake.read(scan).levels
        if levels.shape[0] != 1:
            raise InputError(f"belief takes one scan, found {levels.shape[0]}. Pass one row or one dict.")
        places, chances = self._site().believe(levels)[0]
        probability = (
            pd.Series(chances[0]).groupby(places[0]).sum().sort_values(ascending=False, kind="stable")
        )
        return self.places_.loc[probability.index].assign(probability=probability)

    def score(self, rss: Any, labels: Any) -> float:
        """The mean 3D error of every scan's best guess, negated so that higher is better."""
        return -mean_error(labels, self.predict(rss, abstain=False))

    def save(self, path: str | Path) -> None:
        """Write one file for `adaloc.load`. A file already there is replaced only by a complete one."""
        write_site(path, self._site(), self.get_params())

    @property
    def areas_(self) -> list[shapely.Geometry]:
        """The areas of all floors, as polygons that do not overlap within a floor."""
        return list(self._site().areas.polygons)

    @property
    def area_table_(self) -> pd.DataFrame:
        """Each area's building, floor, size and F1 in rehearsal."""
        areas = self._site().areas
        table = self._storeys(areas.storeys).assign(size_m2=shapely.area(areas.polygons), f1=areas.f1)
        return table.rename_axis("area")

    @property
    def places_(self) -> pd.DataFrame:
        """Each surveyed place with its area, and its mean error in m in rehearsal (NaN if not sampled)."""
        site = self._site()
        position = dict(zip("xyz", site.radio_map.positions.T, strict=True))
        return self._storeys(site.radio_map.storeys).assign(
            **position, area=site.place_areas, error=site.place_errors
        )

    def _storeys(self, storeys: np.ndarray) -> pd.DataFrame:
        return self._site().storey_names.iloc[storeys].reset_index(drop=True)

    def _site(self) -> Site:
        if not hasattr(self, "site_"):
            raise NotFittedError("This Localizer is not fitted. Call fit(rss, labels) first.")
        return self.site_


class NotFittedError(InputError, exceptions.NotFittedError):
    """Also an AttributeError, so that `hasattr(model, "areas_")` is False before a fit."""


def load(path: str | Path) -> Localizer:
    """The Localizer that `save` wrote. The file holds only numbers and text: loading runs none of it."""
    site, settings = read_site(path)
    model = Localizer(**settings)
    model.site_ = site
    return model
