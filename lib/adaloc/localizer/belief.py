"""From evidence to a probability for each neighbouring place, and from those to a storey and a point."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from adaloc.compiled import kernel
from adaloc.localizer.features import Evidence
from adaloc.localizer.radio_map import RadioMap

STOREY_HEIGHT = 4.0  # m; the least that a wrong storey costs, so that it counts in surveys without z
CONDITION_RANGES = np.array([(1, 1), (-0.8, 0.8), (0, 1), (0, 1), (0, 3), (-1, 2.5), (-1, 1)]).T
MISMATCH_FLOOR = 0.05
CLOSE = (-0.2, -0.5)  # the strangeness at which closeness starts, and is full
SOFTNESS = 1.5  # spacings, within which the median turns into the mean
SURE = (0.4, 0.7)  # as one place's belief rises between these, it draws the point onto itself


class Belief(NamedTuple):
    """Scans × neighbours: places, and probabilities that add up to 1. A place may occur more than once."""

    places: np.ndarray
    probabilities: np.ndarray

    def by_region(self, place_regions: np.ndarray, regions: int) -> csr_array:
        """Scans × areas, rooms or other groups of places: the probability of each."""
        starts = np.arange(len(self.places) + 1) * self.places.shape[1]
        cells = (self.probabilities.ravel(), place_regions[self.places].ravel(), starts)
        return csr_array(cells, shape=(len(self.places), regions))


class Estimate(NamedTuple):
    """Each scan's storey and x, y, z, and the distance in m that its belief expects to be off by."""

    storeys: np.ndarray
    points: np.ndarray
    spreads: np.ndarray


def conditions_of(evidence: Evidence, usual_mismatch: float) -> np.ndarray:
    """Scans × CONDITIONS, each within the range that cross-validation covers."""
    strangeness = np.log((evidence.mismatch + MISMATCH_FLOOR) / (usual_mismatch + MISMATCH_FLOOR))
    closeness = (strangeness - CLOSE[0]) / (CLOSE[1] - CLOSE[0])
    table = np.column_stack([np.ones(len(strangeness)), strangeness, closeness, evidence.conditions])
    return table.clip(*CONDITION_RANGES).astype(np.float32)


def believe(evidence: Evidence, weights: np.ndarray, conditions: np.ndarray) -> Belief:
    """A softmax of the weighted features. `weights` is CONDITIONS × FEATURES."""
    own = np.einsum("sk,kf->sf", conditions, weights.astype(np.float32))
    scores = evidence.prior + np.einsum("sfn,sf->sn", evidence.features, own)
    odds = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), -30))
    return Belief(evidence.places, odds / odds.sum(axis=1, keepdims=True))


@kernel
def _median(x: np.ndarray, y: np.ndarray, weights: np.ndarray, soft: float) -> tuple[float, float]:
    """Weiszfeld's geometric median, turning into the mean within `soft` m so that it falls between places."""
    at_x, at_y = 0.0, 0.0
    for step in range(9):
        sum_x, sum_y, total = 0.0, 0.0, 0.0
        for i in range(len(x)):
            pull = (
                weights[i] / np.sqrt((x[i] - at_x) ** 2 + (y[i] - at_y) ** 2 + soft**2)
                if step
                else weights[i]
            )
            sum_x, sum_y, total = sum_x + pull * x[i], sum_y + pull * y[i], total + pull
        at_x, at_y = sum_x / total, sum_y / total
    return at_x, at_y


@kernel
def _estimate(
    belief: Belief, positions: np.ndarray, storeys: np.ndarray, buildings: np.ndarray, soft: float
) -> tuple:
    scans, count = belief.places.shape
    chosen, points, spreads = np.empty(scans, np.int64), np.empty((scans, 3)), np.zeros(scans)
    votes, offsets, weights = np.zeros(len(buildings)), np.empty((3, count)), np.empty(count)
    for scan in range(scans):
        places, chances = belief.places[scan], belief.probabilities[scan]
        votes[:] = 0
        for i in range(count):
            votes[storeys[places[i]]] += chances[i]
        origin = places[0]
        for place in places:
            if votes[storeys[place]] > votes[storeys[origin]]:
                origin = place
        storey, height = storeys[origin], 0.0
        for i in range(count):
            for axis in range(3):
                offsets[axis, i] = positions[places[i], axis] - positions[origin, axis]
            # Neighbours on another floor still say where in the building the scan is.
            weights[i] = chances[i] * (buildings[storeys[places[i]]] == buildings[storey])
            height += chances[i] * (storeys[places[i]] == storey) * offsets[2, i] / votes[storey]
        top = (chances * (places == places[np.argmax(chances)])).sum()
        doubt = min(1, max((SURE[1] - top) / (SURE[1] - SURE[0]), 0.001))
        x, y = _median(offsets[0], offsets[1], weights, soft * doubt)
        for i in range(count):
            climb = STOREY_HEIGHT * (storeys[places[i]] != storey)
            spreads[scan] += chances[i] * np.sqrt(
                (offsets[0, i] - x) ** 2 + (offsets[1, i] - y) ** 2 + climb**2
            )
        chosen[scan] = storey
        points[scan, 0], points[scan, 1] = positions[origin, 0] + x, positions[origin, 1] + y
        points[scan, 2] = positions[origin, 2] + height
    return chosen, points, spreads


def estimate(belief: Belief, radio_map: RadioMap, buildings: np.ndarray) -> Estimate:
    """The likeliest storey, and the point of least expected error. `buildings` numbers each storey's."""
    storeys, points, spreads = _estimate(
        belief, radio_map.positions, radio_map.storeys, buildings, SOFTNESS * radio_map.spacing
    )
    # Even a belief in a single place leaves the gap to the next one.
    return Estimate(storeys, points, spreads + radio_map.spacing / 2)
