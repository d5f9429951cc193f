"""All that a fit learns about a site, and prediction from it. No scikit-learn here: commands start fast."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from adaloc.errors import InputError
from adaloc.labels import predictions
from adaloc.localizer.belief import Belief, believe, conditions_of, estimate
from adaloc.localizer.calibration import Calibration, confidences
from adaloc.localizer.changes import find_drift
from adaloc.localizer.features import CONDITIONS, FEATURES, weigh
from adaloc.localizer.preprocessing import Preprocessor
from adaloc.localizer.radio_map import RadioMap, averager
from adaloc.methods.areas import locate
from adaloc.projection import Projection, with_degrees
from adaloc.scans import as_scans

BATCH = 4096  # scans at a time, which bounds memory
ROOM_SCANS = 8  # that stand for a scan's corner of a room without coordinates
RETIRED = -1  # the storey of an area that is no more


@dataclass(frozen=True, eq=False)
class Areas:
    """The areas of all storeys, numbered together: polygon, storey and F1 in cross-validation.

    The polygon is empty for a RETIRED area, and for a room without coordinates.
    """

    polygons: np.ndarray
    storeys: np.ndarray
    f1: np.ndarray

    def locate(self, points: np.ndarray, storeys: np.ndarray) -> np.ndarray:
        """The area of its storey that each point lies in, or is nearest to."""
        areas = np.empty(len(points), np.int64)
        for storey in np.unique(storeys):
            own, here = np.flatnonzero(self.storeys == storey), storeys == storey
            areas[here] = own[
                locate(list(self.polygons[own]), points[here], nearest=True) if len(own) > 1 else 0
            ]
        return areas


def likeliest_rooms(
    belief: Belief, radio_map: RadioMap, place_rooms: np.ndarray, storeys: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The room with the most belief on each scan's storey, −1 for unnamed ground, and that belief."""
    there = belief.probabilities * (radio_map.storeys[belief.places] == storeys[:, None])
    chances = Belief(belief.places, there).by_region(place_rooms + 1, place_rooms.max() + 2).toarray()
    return chances.argmax(axis=1) - 1, chances.max(axis=1)


def building_numbers(storey_names: pd.DataFrame) -> np.ndarray:
    """The same number for the storeys that share their x and y."""
    return pd.factorize(storey_names["building"])[0] * 2 + storey_names["placed"].to_numpy()


@dataclass(frozen=True, eq=False)
class Predictor:
    """Each place has its area, its room (an index into `room_names`, or −1) and its mean error.

    `fallback` holds the places to believe in, equally, when a scan hears nothing that the survey heard.
    """

    preprocessor: Preprocessor
    radio_map: RadioMap
    storey_names: pd.DataFrame
    room_names: list[Any]
    projection: Projection | None
    weights: np.ndarray
    usual_mismatch: float
    fallback: np.ndarray
    areas: Areas
    place_areas: np.ndarray
    place_rooms: np.ndarray
    place_errors: np.ndarray
    calibration: Calibration
    error: float
    notes: list[str]

    @cached_property
    def _storeys(self) -> dict[str, np.ndarray]:
        table = self.storey_names.assign(number=building_numbers(self.storey_names))
        return {name: table[name].to_numpy() for name in table}

    def believe(self, levels: csr_array) -> tuple[Belief, np.ndarray, np.ndarray]:
        """Each scan's belief, conditions and mismatch."""
        hears = np.diff(levels.indptr) > 0
        places, mismatch = np.tile(self.fallback, (len(hears), 1)), np.ones(len(hears))
        chances = np.full(places.shape, 1 / places.shape[1], np.float32)
        conditions = np.tile(np.eye(len(CONDITIONS), dtype=np.float32)[0], (len(hears), 1))
        if hears.any():
            levels = levels if hears.all() else levels[hears]
            neighbours = self.radio_map.neighbours(*self.radio_map.nearest(levels))
            evidence = weigh(self.radio_map, levels, neighbours)
            conditions[hears] = conditions_of(evidence, self.usual_mismatch)
            mismatch[hears] = evidence.mismatch
            places[hears], chances[hears] = believe(evidence, self.weights, conditions[hears])
        return Belief(places, chances), conditions, mismatch

    def features(self, levels: csr_array) -> tuple[pd.DataFrame, dict[str, float]]:
        """For one scan: places × FEATURES, averaged over each place's fingerprints; and their weights."""
        rows = self.radio_map.neighbours(*self.radio_map.nearest(levels))
        evidence = weigh(self.radio_map, levels, rows)
        table = pd.DataFrame(evidence.features[0].T, evidence.places[0], FEATURES)[rows[0] >= 0]
        weights = conditions_of(evidence, self.usual_mismatch)[0] @ self.weights
        return table.groupby(level=0).mean(), dict(zip(FEATURES, weights.tolist(), strict=True))

    def predict(
        self, rss: Any, *, level: float = 0.9, abstain: bool = True, area_sets: bool = False
    ) -> pd.DataFrame:
        """See `Localizer.predict`."""
        if not (isinstance(level, Real) and 0 < level < 1):
            raise InputError(f"level must lie between 0 and 1, such as 0.9; found {level!r}.")
        scans = as_scans(rss)
        levels, novelty = self.preprocessor.read(scans)
        batches = [
            self._answer(levels[at : at + BATCH], novelty[at : at + BATCH], level, area_sets)
            for at in range(0, levels.shape[0] or 1, BATCH)
        ]
        columns = {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
        if abstain and not columns["known"].all():
            _blank(columns, ~columns["known"])
        return with_degrees(predictions(columns, scans.index), self.projection)

    def _answer(
        self, levels: csr_array, novelty: np.ndarray, level: float, area_sets: bool
    ) -> dict[str, Any]:
        belief, conditions, mismatch = self.believe(levels)
        storeys, points, spreads = estimate(belief, self.radio_map, self._storeys["number"])
        named, calibration = self.areas.locate(points, storeys), self.calibration
        chances = belief.by_region(self.place_areas, len(self.areas.polygons)).toarray()
        chance = chances[np.arange(len(named)), named]
        if_placed = np.where(self._storeys["placed"][storeys], 1, np.nan)
        columns = {
            **dict(zip("xyz", points.T * if_placed, strict=True)),
            **{name: self._storeys[name][storeys] for name in ("floor", "building")},
            "area": named,
            "confidence": confidences(calibration.area_odds, chance, conditions, calibration.unsurveyed),
            "radius": calibration.radii(spreads, conditions, level) * if_placed,
            "known": calibration.knows(mismatch, novelty),
        }
        if self.room_names:
            rooms, chance = likeliest_rooms(belief, self.radio_map, self.place_rooms, storeys)
            columns["room"] = self.named_rooms(rooms)
            columns["room_confidence"] = confidences(
                calibration.room_odds, chance, conditions, calibration.unsurveyed
            )
        if area_sets:
            sets = calibration.area_sets(chances, named, level)
            retired = set(np.flatnonzero(self.areas.storeys == RETIRED).tolist())
            columns["areas"] = np.fromiter(
                (tuple(area for area in areas if area not in retired) for areas in sets), object, len(named)
            )
        return columns

    def named_rooms(self, rooms: np.ndarray) -> np.ndarray:
        """The names of these room numbers, None for −1."""
        return np.array([*self.room_names, None], object)[rooms]

    def drift(self, rss: Any) -> pd.DataFrame:
        """See `Localizer.drift`."""
        return find_drift(as_scans(rss), self.preprocessor, self.radio_map, self._ground)

    def _ground(self, levels: csr_array) -> csr_array:
        """Scans × fingerprints: each one's share in what the map holds where the scan is believed to be."""
        radio_map, places = self.radio_map, np.arange(len(self.place_areas))
        if self.storey_names["placed"].all() or not levels.nnz:
            return self.believe(levels)[0].by_region(places, len(places)) @ averager(radio_map.places)
        # A room's mean says little about its corners: take the most similar scans instead.
        rows = radio_map.nearest(levels, ROOM_SCANS)[0]
        evenly = Belief(rows, np.full(rows.shape, 1 / rows.shape[1]))
        return evenly.by_region(np.arange(len(radio_map.places)), len(radio_map.places))


def _blank(columns: dict[str, np.ndarray], unknown: np.ndarray) -> None:
    for name in ("x", "y", "z", "floor", "building", "radius"):
        columns[name] = np.where(unknown, np.nan, columns[name])
    for name, blank in {"area": -1, "confidence": 0, "room": None, "room_confidence": 0}.items():
        if name in columns:
            columns[name][unknown] = blank
    if "areas" in columns:
        for scan in np.flatnonzero(unknown):
            columns["areas"][scan] = ()
