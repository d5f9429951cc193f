"""From what the belief expects to what happened in rehearsal: radius, confidence and sets of areas."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from adaloc.localizer.belief import Belief

LEVELS = np.linspace(0, 1, 1001)
DOUBT_LIMITS = (0.65, 0.75)  # a site's limit is the 99.5th percentile of its rehearsal, within these
NOVELTY_DOUBT = 0.3  # low enough that a familiar scan stays known among many new access points


def area_chances(belief: Belief, place_areas: np.ndarray, areas: int) -> np.ndarray:
    """Scans × areas: the probability of each."""
    starts = np.arange(len(belief.places) + 1) * belief.places.shape[1]
    cells = (belief.probabilities.ravel(), place_areas[belief.places].ravel(), starts)
    return csr_array(cells, shape=(len(belief.places), areas)).toarray()


def _ranked(chances: np.ndarray, named: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each scan's areas, the named one first and then by probability, and the probability ahead of each."""
    is_named = np.arange(chances.shape[1]) == named[:, None]
    order = np.argsort(-(chances + 2.0 * is_named), axis=1, kind="stable")
    ranked = np.take_along_axis(chances, order, axis=1)
    return order, (ranked.cumsum(axis=1, dtype=float) - ranked).round(6).clip(0, 1)


@dataclass(frozen=True, eq=False)
class Calibration:
    """Rehearsal's quantiles at LEVELS, and `reliability`: an area's probability against its hit rate.

    `stretches` are errors over expected errors. `depths` are the probability of the areas that were
    ranked ahead of the true one.
    """

    stretches: np.ndarray
    depths: np.ndarray
    reliability: np.ndarray
    doubt_limit: float

    def radii(self, spreads: np.ndarray, level: float) -> np.ndarray:
        return spreads * np.interp(level, LEVELS, self.stretches)

    def confidences(self, chances: np.ndarray) -> np.ndarray:
        return np.interp(chances, *self.reliability)

    def area_sets(self, chances: np.ndarray, named: np.ndarray, level: float) -> list[tuple[int, ...]]:
        """The named area, then the likeliest, until they hold `level`: more if the rehearsal needed more."""
        order, ahead = _ranked(chances, named)
        sizes = (ahead <= max(level, np.interp(level, LEVELS, self.depths))).sum(axis=1)
        return [tuple(areas[:size].tolist()) for areas, size in zip(order, sizes, strict=True)]

    def knows(self, mismatch: np.ndarray, novelty: np.ndarray) -> np.ndarray:
        return mismatch + NOVELTY_DOUBT * novelty <= self.doubt_limit


def _quantiles(scores: np.ndarray) -> np.ndarray:
    """Split conformal quantiles: the ⌈(n + 1)·level⌉-th score, or the largest."""
    ranks = np.ceil((len(scores) + 1) * LEVELS).astype(int).clip(1, len(scores))
    return np.sort(scores)[ranks - 1].astype(float)


def _reliability(chances: np.ndarray, hits: np.ndarray) -> np.ndarray:
    from scipy.optimize import isotonic_regression  # only fitting needs it

    bins = np.array_split(np.argsort(chances, kind="stable"), np.clip(len(hits) // 100, 1, 20))
    said = np.array([chances[rows].mean() for rows in bins])
    # One imagined hit and one miss keep a bin from promising certainty.
    rates = np.array([(hits[rows].sum() + 1) / (len(rows) + 2) for rows in bins])
    return np.stack([np.append(0, said), np.append(0, isotonic_regression(rates).x)])


def calibrate(
    stretches: np.ndarray, chances: np.ndarray, named: np.ndarray, true: np.ndarray, mismatch: np.ndarray
) -> Calibration:
    """From rehearsed scans: their stretch, `area_chances`, named and true area, and mismatch."""
    scans, hits = np.arange(len(named)), named == true
    order, ahead = _ranked(chances, named)
    return Calibration(
        stretches=_quantiles(stretches if stretches.any() else np.ones(1)),  # one place shows no errors
        depths=_quantiles(ahead[order == true[:, None]]),
        reliability=_reliability(chances[scans, named], hits),
        doubt_limit=float(np.clip(np.quantile(mismatch, 0.995), *DOUBT_LIMITS)),
    )
