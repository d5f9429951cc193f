"""All that a fit learns about a site, and prediction from it. No scikit-learn here: commands start fast."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from adaloc.errors import InputError
from adaloc.localizer.belief import Belief, believe, estimate
from adaloc.localizer.calibration import Calibration, area_chances
from adaloc.localizer.evidence import weigh
from adaloc.localizer.intake import Intake
from adaloc.localizer.radio_map import RadioMap
from adaloc.methods.areas import locate
from adaloc.projection import Projection, with_degrees

BATCH = 4096  # scans at a time, which bounds memory


@dataclass(frozen=True, eq=False)
class Areas:
    """The areas of all storeys, numbered together: polygon, storey and F1 in rehearsal."""

    polygons: np.ndarray
    storeys: np.ndarray
    f1: np.ndarray

    def locate(self, points: np.ndarray, storeys: np.ndarray) -> np.ndarray:
        """The area of its storey that each point lies in, or is nearest to."""
        areas = np.empty(len(points), np.int64)
        for storey in np.unique(storeys):
            own, here = np.flatnonzero(self.storeys == storey), storeys == storey
            areas[here] = own[locate(list(self.polygons[own]), points[here], nearest=True)]
        return areas


@dataclass(frozen=True, eq=False)
class Site:
    """`place_areas` and `place_errors` give each place's area and its mean error in rehearsal.

    `fallback` holds the places to believe in, equally, when a scan hears nothing that the survey heard.
    """

    intake: Intake
    radio_map: RadioMap
    storey_names: pd.DataFrame
    projection: Projection | None
    weights: np.ndarray
    usual_mismatch: float
    fallback: np.ndarray
    areas: Areas
    place_areas: np.ndarray
    place_errors: np.ndarray
    calibration: Calibration

    @cached_property
    def _buildings(self) -> np.ndarray:
        return pd.factorize(self.storey_names["building"])[0]

    def believe(self, levels: csr_array) -> tuple[Belief, np.ndarray]:
        """Each scan's belief and mismatch."""
        hears = np.diff(levels.indptr) > 0
        places, mismatch = np.tile(self.fallback, (len(hears), 1)), np.ones(len(hears))
        chances = np.full(places.shape, 1 / places.shape[1], np.float32)
        if hears.any():
            evidence = weigh(self.radio_map, levels if hears.all() else levels[hears])
            places[hears], chances[hears] = believe(evidence, self.weights, self.usual_mismatch)
            mismatch[hears] = evidence.mismatch
        return Belief(places, chances), mismatch

    def predict(
        self, rss: Any, *, level: float = 0.9, abstain: bool = True, area_sets: bool = False
    ) -> pd.DataFrame:
        """See `Localizer.predict`."""
        if not (isinstance(level, Real) and 0 < level < 1):
            raise InputError(f"level must lie between 0 and 1, such as 0.9; found {level!r}.")
        levels, novelty, index = self.intake.read(rss)
        batches = [
            self._answer(levels[at : at + BATCH], novelty[at : at + BATCH], level, area_sets)
            for at in range(0, levels.shape[0] or 1, BATCH)
        ]
        columns = {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
        if abstain and not columns["known"].all():
            _blank(columns, ~columns["known"])
        return with_degrees(pd.DataFrame(columns, index=index, copy=False), self.projection)

    def _answer(
        self, levels: csr_array, novelty: np.ndarray, level: float, area_sets: bool
    ) -> dict[str, Any]:
        belief, mismatch = self.believe(levels)
        storeys, points, spreads = estimate(belief, self.radio_map, self._buildings)
        named = self.areas.locate(points, storeys)
        chances = area_chances(belief, self.place_areas, len(self.areas.polygons))
        columns = {
            **dict(zip("xyz", points.T, strict=True)),
            **{name: self.storey_names[name].to_numpy()[storeys] for name in ("floor", "building")},
            "area": named,
            "confidence": self.calibration.confidences(chances[np.arange(len(named)), named]),
            "radius": self.calibration.radii(spreads, level),
            "known": self.calibration.knows(mismatch, novelty),
        }
        if area_sets:
            columns["areas"] = np.fromiter(
                self.calibration.area_sets(chances, named, level), object, len(named)
            )
        return columns


def _blank(columns: dict[str, np.ndarray], unknown: np.ndarray) -> None:
    for name in ("x", "y", "z", "floor", "building", "radius"):
        columns[name] = np.where(unknown, np.nan, columns[name])
    columns["area"][unknown], columns["confidence"][unknown] = -1, 0
    if "areas" in columns:
        for scan in np.flatnonzero(unknown):
            columns["areas"][scan] = ()
