"""The survey tests itself: its scans are located without their own place, as they are and degraded."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array, vstack

from adaloc.localizer.belief import STOREY_HEIGHT, believe, strangeness
from adaloc.localizer.evidence import Evidence, weigh
from adaloc.localizer.radio_map import LEVEL_RANGE, RadioMap, with_values

# Where the weights of evidence.CLUES start, and stay on a small survey. docs/localizer.md gives their origin.
USUAL_WEIGHTS = np.array([
    [0.75, 2.1, 0.7, -1.85, 0.75, -0.75, 0.05, 0.7, 0.1, -0.35],
    [-0.15, 0.0, -0.05, 0.0, 0.0, 0.0, 0.2, 0.05, 0.1, -0.1],
])  # fmt: skip
PULL = 0.003  # towards USUAL_WEIGHTS
LESSONS = 2000  # rehearsed scans that the weights are learned from


class Rehearsal(NamedTuple):
    """The evidence for scans in random order, their true places, and which of them were degraded."""

    evidence: Evidence
    places: np.ndarray
    degraded: np.ndarray


def degrade(levels: csr_array, rng: np.random.Generator) -> csr_array:
    """The scans as another phone might hear them on another day: shifted, noisy, and with gaps."""
    scans, scan = levels.shape[0], levels.tocoo().row
    drift = rng.normal(0, 2, levels.shape[1])[levels.indices]
    values = levels.data + rng.normal(0, 4, scans)[scan] + drift + rng.normal(0, 3, levels.nnz)
    missed = rng.random(levels.nnz) < rng.uniform(0, 0.35, scans)[scan]
    too_weak = values < rng.uniform(1, 15, scans)[scan]
    degraded = with_values(levels, np.where(missed | too_weak, 0, values.clip(*LEVEL_RANGE))).copy()
    degraded.eliminate_zeros()
    return degraded


def rehearse(radio_map: RadioMap, levels: csr_array, places: np.ndarray) -> Rehearsal:
    """Weigh a sample of the survey's scans. A survey of one place can only be tested on that place."""
    rng = np.random.default_rng(0)
    sample = rng.permutation(len(places))[: max(2000, 200 * (radio_map.storeys.max() + 1))]
    scans = vstack([levels[sample], degrade(levels[sample], rng)], format="csr")
    rows = rng.permutation(np.flatnonzero(np.diff(scans.indptr)))
    truth = np.tile(places[sample], 2)[rows]
    evidence = weigh(radio_map, scans[rows], without=truth if places.max() else None)
    return Rehearsal(evidence, truth, rows >= len(sample))


def _distances(radio_map: RadioMap, these: np.ndarray, those: np.ndarray) -> np.ndarray:
    """Scans × these × those places, in m."""
    origin = radio_map.positions[these[:, :1], :2]
    a, b = ((radio_map.positions[places, :2] - origin).astype(np.float32) for places in (these, those))
    squares = (radio_map.storeys[these][:, :, None] != radio_map.storeys[those][:, None]) * np.float32(
        STOREY_HEIGHT**2
    )
    for axis in range(2):
        squares += (a[:, :, None, axis] - b[:, None, :, axis]) ** 2
    return np.sqrt(squares, out=squares)


def learn_weights(
    radio_map: RadioMap, rehearsal: Rehearsal, usual_mismatch: float, start: np.ndarray = USUAL_WEIGHTS
) -> np.ndarray:
    """The weights with the least energy score, E|guess − truth| − ½ E|guess − guess′|.

    That score is in metres, rewards honest beliefs, and does not need the truth to be among the guesses.
    """
    evidence = Evidence(*(array[:LESSONS] for array in rehearsal.evidence))
    errors = _distances(radio_map, evidence.places, rehearsal.places[:LESSONS, None])[:, :, 0]
    between = _distances(radio_map, evidence.places, evidence.places)
    shifts = np.stack([np.ones(len(errors)), strangeness(evidence.mismatch, usual_mismatch)])
    scale = len(errors) * max(float(errors[:, :3].mean()), radio_map.spacing)
    # Scans of one place repeat each other, so places count how much there is to learn from.
    pull = PULL * max(1, 200 / len(radio_map.positions))

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights = flat.reshape(start.shape)
        chances = believe(evidence, weights, usual_mismatch).probabilities
        apart = (between @ chances[:, :, None])[:, :, 0]
        slopes = errors - apart
        slopes = chances * (slopes - (chances * slopes).sum(axis=1, keepdims=True))
        gradient = shifts @ np.einsum("scn,sn->sc", evidence.clues, slopes) / scale
        score = (chances * (errors - apart / 2)).sum(dtype=float) / scale
        return score + pull * ((weights - start) ** 2).sum(), (
            gradient + 2 * pull * (weights - start)
        ).ravel()

    best = minimize(loss, start.ravel(), jac=True, method="L-BFGS-B", options={"maxiter": 30, "ftol": 1e-5})
    return best.x.reshape(start.shape)
