"""Cross-validation: the survey's scans are located without all that a new visit would lack."""

from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, vstack

from adaloc.compiled import summing_kernel
from adaloc.localizer.belief import STOREY_HEIGHT, believe
from adaloc.localizer.calibration import minimized
from adaloc.localizer.features import CONDITIONS, Evidence, weigh
from adaloc.localizer.radio_map import LEVEL_RANGE, NEIGHBOURS, PER_PLACE, RadioMap, with_values
from adaloc.localizer.training import Training

SPARE = 160  # fingerprints beyond the neighbours that are looked up, to replace those held out
SAMPLES, SAMPLES_A_STOREY, FLOOR_SAMPLES = 1500, 150, 300
STANDING = 2  # a place with more scans than this is a spot where the surveyor stood
SPARED = 0.2  # a scan is alone if other visits took no more than this share of the fingerprints around it
ONE_PASS = 0.6  # with a greater share of its scans alone, a survey saw its ground only once
STRETCH = 2.5  # m around a scan; of such a survey, only this much of a walk is held out
AVERAGED = 0.1  # with this share of fractional readings, a survey holds averages, in which no copy shows
LOOK_ALIKES = 2  # then so many of a scan's most similar fingerprints are taken to share its walks

# CONDITIONS × FEATURES: where the weights start, and stay on a small survey.
USUAL_WEIGHTS = np.array([
    [0.91, 1.71, 0.0, -1.55, 0.53, -0.25, 0.08, 1.17, -0.03, -0.34],
    [0.08, 0.5, 0.76, -0.74, -0.11, 1.41, -0.01, 0.33, -0.05, -0.52],
    [0.29, 0.05, 0.05, 0.14, -0.0, 0.11, -0.19, 0.0, 0.03, -0.0],
    [1.06, -0.1, -0.62, 1.26, -0.03, 0.23, -0.01, -0.61, -0.12, -0.33],
    [-0.63, 0.14, 0.25, 0.17, -0.61, 0.02, 0.08, -0.39, 0.18, 0.56],
    [-0.19, -0.02, 0.73, -0.07, -0.02, -0.34, -0.04, 0.28, 0.09, 0.14],
    [0.24, -0.76, -0.99, 0.79, 0.26, 0.14, -0.02, 0.39, -0.01, -0.3],
])  # fmt: skip
WEIGHT_SAMPLES = 2000
NEGLIGIBLE = 1e-7  # a probability
PULL, SPOT_PULL, ENOUGH_PLACES = 0.003, 0.0001, 200  # towards USUAL_WEIGHTS; with fewer places it grows


class Kind(IntEnum):
    """The users that a sample stands for. All but the last are off the surveyed spots and tracks."""

    PLAIN, OTHER_PHONE, FEW_READINGS, MOVED_ACCESS_POINTS, ON_SPOT = range(5)


SHARES = (1, 0.7, 0.2, 0.2, 0.5)  # samples of each kind, in SAMPLES


class Samples(NamedTuple):
    """The evidence for held-out scans, and each one's true place and kind."""

    evidence: Evidence
    places: np.ndarray
    kinds: np.ndarray


def _changed(levels: csr_array, values: np.ndarray) -> csr_array:
    changed = with_values(levels, values).copy()
    changed.eliminate_zeros()
    return changed


def other_phone(levels: csr_array, rng: np.random.Generator) -> csr_array:
    """The scans as another phone might hear them on another day: shifted, noisy, and with gaps."""
    scans, scan = levels.shape[0], levels.tocoo().row
    drift = rng.normal(0, 2, levels.shape[1])[levels.indices]
    values = levels.data + rng.normal(0, 4, scans)[scan] + drift + rng.normal(0, 3, levels.nnz)
    missed = rng.random(levels.nnz) < rng.uniform(0, 0.35, scans)[scan]
    too_weak = values < rng.uniform(1, 15, scans)[scan]
    return _changed(levels, np.where(missed | too_weak, 0, values.clip(*LEVEL_RANGE)))


def few_readings(levels: csr_array, rng: np.random.Generator) -> csr_array:
    """The scans cut to their one to eight strongest readings."""
    scan = levels.tocoo().row
    ranks = pd.Series(-levels.data + rng.random(levels.nnz)).groupby(scan).rank().to_numpy()
    return _changed(levels, levels.data * (ranks <= rng.integers(1, 9, levels.shape[0])[scan]))


def moved_access_points(levels: csr_array, rng: np.random.Generator) -> csr_array:
    """The scans with up to half their readings under the names of other access points."""
    scan = levels.tocoo().row
    moved = rng.random(levels.nnz) < rng.uniform(0.1, 0.5, levels.shape[0])[scan]
    columns = np.where(moved, rng.integers(levels.shape[1], size=levels.nnz), levels.indices)
    changed = csr_array((levels.data, (scan, columns)), shape=levels.shape)
    return with_values(changed, changed.data.clip(*LEVEL_RANGE))


def _sample(training: Training) -> tuple[csr_array, np.ndarray, np.ndarray]:
    """Scans of every kind, with their rows in the survey and their kinds."""
    rng, labels = np.random.default_rng(0), training.labels
    count = max(SAMPLES, SAMPLES_A_STOREY * training.storey_names["placed"].sum())
    shuffled = np.argsort(rng.exponential(size=len(labels)) / labels["weight"].to_numpy())
    shuffled = shuffled[labels["donor"].to_numpy()[shuffled] < 0]  # the others are partly made up
    parts, rows = [], []
    for kind, share in zip(Kind, SHARES, strict=True):
        own = shuffled[: int(share * count)]
        levels = training.levels[own]
        if kind == Kind.OTHER_PHONE:
            levels = other_phone(levels, rng)
        elif kind == Kind.FEW_READINGS:
            levels = few_readings(levels, rng)
        elif kind == Kind.MOVED_ACCESS_POINTS:
            levels = moved_access_points(levels, rng)
        hears = np.diff(levels.indptr) > 0
        parts.append(levels[hears])
        rows.append(own[hears])
    return (
        vstack(parts, format="csr"),
        np.concatenate(rows),
        np.repeat(list(Kind), [len(own) for own in rows]),
    )


def _offsets(radio_map: RadioMap, places: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Scans × 3 × places: x and y from each scan's true place in m, and 0 or a number for another storey."""
    east, north = (
        radio_map.positions[places, axis] - radio_map.positions[truth, axis, None] for axis in (0, 1)
    )
    storeys = radio_map.storeys[places] - radio_map.storeys[truth, None]
    return np.stack([east, north, storeys], axis=1, dtype=np.float32)


def _lengths(offsets: np.ndarray) -> np.ndarray:
    east, north, storeys = offsets.swapaxes(0, 1)
    return np.sqrt(east**2 + north**2 + (storeys != 0) * np.float32(STOREY_HEIGHT**2))


@summing_kernel
def _expected_gaps(offsets: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """Scans × places: the mean distance to another place that is drawn from the belief."""
    gaps = np.zeros_like(chances)
    for scan in range(len(chances)):
        own = offsets[scan]
        for i in range(chances.shape[1]):
            x, y, storey, chance = own[0, i], own[1, i], own[2, i], chances[scan, i]
            for j in range(chances.shape[1] if chance > NEGLIGIBLE else 0):
                climb = np.float32(STOREY_HEIGHT) * np.float32(own[2, j] != storey)
                gaps[scan, j] += chance * np.sqrt((own[0, j] - x) ** 2 + (own[1, j] - y) ** 2 + climb**2)
    return gaps


def held_out(
    training: Training, radio_map: RadioMap, rows: np.ndarray, kinds: np.ndarray, near: np.ndarray
) -> np.ndarray:
    """Which of the fingerprints `near` each of these scans a new visit would lack."""
    labels, scans = training.labels, np.arange(len(training.labels))
    in_fingerprint = csr_array((np.ones(len(scans)), (scans, labels["fingerprint"])))
    in_visit = csr_array((np.ones(len(scans)), (labels["visit"], scans)))

    def looked_up(table: csr_array, keys: np.ndarray) -> np.ndarray:
        return table.sorted_indices()[np.repeat(keys, near.shape[1]), near.ravel()].reshape(near.shape) > 0

    copy = looked_up(training.copies @ in_fingerprint, rows)
    if np.mean(training.levels.data % 1 != training.levels.data[0] % 1) > AVERAGED:
        copy[:, : 1 + LOOK_ALIKES] = True
    visit = copy | looked_up(in_visit @ in_fingerprint, labels["visit"].to_numpy()[rows])
    truth = labels["place"].to_numpy()[rows, None]
    here = radio_map.places[near] == truth
    gaps = _lengths(_offsets(radio_map, radio_map.places[near], truth[:, 0]))

    between = visit | here
    around = ~here & (gaps < radio_map.reach)
    alone = (around & ~visit).sum(axis=1) <= SPARED * around.sum(axis=1)
    walking = np.bincount(labels["place"])[truth] <= STANDING
    if alone[kinds == Kind.PLAIN].mean() > ONE_PASS:
        between[alone] = (copy | here | visit & walking & (gaps < STRETCH))[alone]
    # On a spot, and in a room without coordinates, as much is held out as leaves a fingerprint there.
    placed = labels["placed"].to_numpy()[rows, None]
    there = near == labels["fingerprint"].to_numpy()[rows, None]
    for wider in (copy, np.where(placed, copy, visit)):
        there = np.where((here & ~wider).any(axis=1, keepdims=True), wider, there)
    return np.where(placed & (kinds[:, None] != Kind.ON_SPOT), between, there)


def cross_validate(training: Training, radio_map: RadioMap) -> Samples:
    """Weigh a sample of the survey's scans. One that would leave nothing to compare with keeps it all."""
    levels, rows, kinds = _sample(training)
    near, distances = radio_map.nearest(levels, NEIGHBOURS + SPARE)
    lacking = held_out(training, radio_map, rows, kinds, near)
    lacking &= ~lacking.all(axis=1, keepdims=True)
    kept_first = np.argsort(lacking, axis=1, kind="stable")[:, :NEIGHBOURS]
    kept = (
        np.take_along_axis(table, kept_first, axis=1) for table in (np.where(lacking, -1, near), distances)
    )
    neighbours = radio_map.neighbours(*kept)
    return Samples(weigh(radio_map, levels, neighbours), training.labels["place"].to_numpy()[rows], kinds)


def other_floors(training: Training, radio_map: RadioMap) -> Evidence | None:
    """The evidence for scans without their whole floor, if a building has several."""
    names, labels = training.storey_names, training.labels
    stacked = (names.groupby("building")["placed"].transform("sum") > 1) & names["placed"]
    rows = np.flatnonzero(stacked[labels["storey"]])
    if not len(rows):
        return None
    rows, storeys = rows[:: 1 + len(rows) // FLOOR_SAMPLES], radio_map.storeys[radio_map.places]
    own_floor = csr_array(labels["storey"].to_numpy()[rows, None] == storeys)
    count = min(NEIGHBOURS, len(storeys) - np.bincount(storeys).max())
    levels = training.levels[rows]
    return weigh(radio_map, levels, radio_map.neighbours(*radio_map.nearest(levels, count, own_floor)))


def energy_score(
    radio_map: RadioMap, samples: Samples, conditions: np.ndarray
) -> Callable[[np.ndarray], tuple]:
    """The function from weights to their mean E|guess − truth| − ½ E|guess − guess′|, and its gradient.

    That score is in metres, rewards honest beliefs, and does not need the truth to be among the guesses.
    Each kind of sample is measured against its own typical error.
    """
    evidence = samples.evidence
    offsets = _offsets(radio_map, evidence.places, samples.places)
    errors = _lengths(offsets)
    typical = pd.Series(errors[:, :3].mean(axis=1)).groupby(samples.kinds).transform("mean").to_numpy()
    scale = 1 / (len(errors) * np.maximum(typical, radio_map.spacing))

    def score(weights: np.ndarray) -> tuple[float, np.ndarray]:
        chances = believe(evidence, weights, conditions).probabilities
        apart = _expected_gaps(offsets, chances)
        slopes = errors - apart
        slopes = chances * (slopes - (chances * slopes).sum(axis=1, keepdims=True))
        gradient = (conditions.T * scale) @ np.einsum("sfn,sn->sf", evidence.features, slopes)
        return float((chances * (errors - apart / 2)).sum(axis=1) @ scale), gradient

    return score


def learn_weights(radio_map: RadioMap, samples: Samples, conditions: np.ndarray) -> np.ndarray:
    """The weights with the least energy score on this survey, pulled towards the usual ones."""
    some = np.random.default_rng(0).permutation(len(conditions))[:WEIGHT_SAMPLES]
    evidence = Evidence(*(array[some] for array in samples.evidence))
    score = energy_score(
        radio_map, Samples(evidence, samples.places[some], samples.kinds[some]), conditions[some]
    )
    # Scans of one place repeat each other, so places count how much there is to learn from.
    places = max(len(radio_map.positions), len(radio_map.places) / PER_PLACE)
    pull = np.full((len(CONDITIONS), 1), PULL * max(1, ENOUGH_PLACES / places))
    pull[np.isin(CONDITIONS, ["closeness", "lead"])] = SPOT_PULL  # telling the spots apart takes only scans
    return minimized(score, USUAL_WEIGHTS, pull)
