"""What speaks for each of a scan's neighbours being where the scan was taken.

Everything is computed among the neighbours alone. So the cost does not grow with the site, and leaving a
place out of the neighbours leaves it out of the model.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32 as f32
from scipy.sparse import csr_array

from adaloc.compiled import in_threads, kernel, summing_kernel
from adaloc.localizer.radio_map import RadioMap

CLUES = (
    "kriging here", "kriging near", "kriging far", "crowd here", "crowd near", "likeness",
    "levels", "mean residual", "heard", "offset",
)  # fmt: skip
RIDGE = 0.025
MISSED = 0.45  # what an access point counts for if the scan lacks it: phones often miss one that is there
KRIGING_WIDTHS, CROWD_WIDTHS, MAP_WIDTH = (0.02, 6.0, 16.0), (2.0, 6.0), 0.7  # in survey spacings


class Evidence(NamedTuple):
    """`places` and `prior` are scans × neighbours, and `clues` scans × CLUES × neighbours, as logarithms.

    `mismatch` is each scan's distance to its most similar neighbour, from 0 (equal) to 1 (nothing shared).
    """

    places: np.ndarray
    prior: np.ndarray
    clues: np.ndarray
    mismatch: np.ndarray


@kernel
def _gather(fingerprints: tuple, rows: np.ndarray, heard: np.ndarray, slots: np.ndarray) -> tuple:
    """The neighbours as dense tables, access points × neighbours, with the scan's access points first.

    `slots` arrives as all −1, and leaves with each access point's row in the tables.
    """
    starts, columns, cells = fingerprints
    used = 0
    for column in heard:
        slots[column] = used
        used += 1
    for row in rows:
        for cell in range(starts[row], starts[row + 1]):
            if slots[columns[cell]] < 0:
                slots[columns[cell]] = used
                used += 1
    strengths, readings = np.zeros((used, len(rows)), f32), np.zeros((len(heard), len(rows), 2), f32)
    sizes = np.zeros((2, len(rows)), f32)
    for i in range(len(rows)):
        for cell in range(starts[rows[i]], starts[rows[i] + 1]):
            slot, value = slots[columns[cell]], cells[cell, 0]
            value *= f32(1 if slot < len(heard) else MISSED)
            strengths[slot, i] = value
            sizes[0, i] += value
            sizes[1, i] += value * value
            if slot < len(heard):
                readings[slot, i, 0], readings[slot, i, 1] = cells[cell, 1], cells[cell, 2]
    return strengths, sizes, readings


@summing_kernel
def _distances(table: tuple, slots: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """A blend of Sørensen and cosine distance from `values[slots]` to the first `count` neighbours."""
    strengths, sizes = table
    overlap, dot = np.zeros(count, f32), np.zeros(count, f32)
    total, square = f32(0), f32(0)
    for slot in slots:
        value, others = values[slot], strengths[slot]
        total += value
        square += value * value
        for j in range(count):
            overlap[j] += min(value, others[j])
            dot[j] += value * others[j]
    for j in range(count):
        sorensen = f32(1) - f32(2) * overlap[j] / (total + sizes[0, j])
        chord = np.sqrt(max(f32(1.0001) - dot[j] / np.sqrt(square * sizes[1, j]), f32(0)))
        overlap[j] = f32(0.6) * sorensen + f32(0.4) * chord
    return overlap


@summing_kernel
def _solve(lower: np.ndarray, target: np.ndarray) -> None:
    """Overwrite `target` with the solution of a positive definite system, by Cholesky's method."""
    for i in range(len(target)):
        row = lower[i]
        for j in range(i + 1):
            other, rest = lower[j], row[j]
            for k in range(j):
                rest -= row[k] * other[k]
            row[j] = rest / other[j] if j < i else np.sqrt(max(rest, f32(RIDGE)))
        for k in range(i):
            target[i] -= row[k] * target[k]
        target[i] /= row[i]
    for i in range(len(target) - 1, -1, -1):
        target[i] /= lower[i, i]
        for k in range(i):
            target[k] -= lower[i, k] * target[i]


@kernel
def _kriging(
    fingerprints: tuple, table: tuple, slots: np.ndarray, rows: np.ndarray, to_scan: np.ndarray
) -> np.ndarray:
    """Kernel ridge weights: the mix of neighbours that best explains the scan. Look-alikes share a vote."""
    starts, columns, _ = fingerprints
    gram, weights = np.empty((len(rows), len(rows)), f32), np.empty(len(rows), f32)
    for i in range(len(rows)):
        own = slots[columns[starts[rows[i]] : starts[rows[i] + 1]]]
        # One triangle is enough, and whole vectors are faster than a ragged end.
        distances = _distances(table, own, table[0][:, i], min(len(rows), (i | 31) + 1))
        for j in range(len(distances)):
            gram[i, j] = f32(1) / (f32(1) + distances[j])
        gram[i, i] += f32(RIDGE)
        weights[i] = f32(1) / (f32(1) + to_scan[i])
    _solve(gram, weights)
    return weights


@kernel
def _squared_gaps(
    positions: np.ndarray, storeys: np.ndarray, places: np.ndarray, spacing: float
) -> np.ndarray:
    """Squared distances between the neighbours' places in spacings, and vast between storeys."""
    points, gaps = np.empty((3, len(places)), f32), np.empty((len(places), len(places)), f32)
    for i in range(len(places)):
        points[0, i] = (positions[places[i], 0] - positions[places[0], 0]) / spacing
        points[1, i] = (positions[places[i], 1] - positions[places[0], 1]) / spacing
        points[2, i] = storeys[places[i]] != storeys[places[0]] and storeys[places[i]] + 1
    x, y, storey = points[0], points[1], points[2]
    for i in range(len(places)):
        row = gaps[i]
        for j in range(len(places)):
            dx, dy = x[i] - x[j], y[i] - y[j]
            row[j] = min(dx * dx + dy * dy, f32(1e6)) if storey[i] == storey[j] else f32(1e6)
    return gaps


@summing_kernel
def _spread(gaps: np.ndarray, values: np.ndarray, width: float, out: np.ndarray) -> None:
    """Add to each neighbour the values of those around it, fading with distance."""
    scale = f32(1 / width**2)
    for i in range(len(values)):
        row, total = gaps[i], f32(0)
        for j in range(len(values)):
            fade = f32(1) / (f32(1) + row[j] * scale)
            total += fade * fade * fade * values[j]
        out[i] = total


@summing_kernel
def _smooth_map(gaps: np.ndarray, share: np.ndarray, readings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For the scan's access points × neighbours: the mean level around there, and the chance to hear it."""
    count = len(share)
    fades, total = np.empty_like(gaps), np.zeros(count, f32)
    for i in range(count):
        for j in range(count):
            fade = f32(1) / (f32(1) + gaps[i, j] * f32(MAP_WIDTH**-2))
            fades[i, j] = fade * np.sqrt(fade) * share[i]
            total[j] += fades[i, j]
    means, chances = np.zeros((len(readings), count), f32), np.zeros((len(readings), count), f32)
    for a in range(len(readings)):
        mean, chance = means[a], chances[a]
        for i in range(count):
            level, heard, near = readings[a, i, 0], readings[a, i, 1], fades[i]
            if heard:
                for j in range(count):
                    mean[j] += near[j] * level
                    chance[j] += near[j] * heard
        for j in range(count):
            mean[j] = (mean[j] + f32(0.03 * 8)) / (chance[j] + f32(0.03))  # 8 dB where nothing is known
            chance[j] /= total[j]
    return means, chances


@kernel
def _map_fit(levels: np.ndarray, means: np.ndarray, chances: np.ndarray, out: np.ndarray) -> None:
    """The last four CLUES: how well the scan fits the smoothed map, once its phone's offset is removed."""
    count = means.shape[1]
    offset, weight, residual = np.zeros(count, f32), np.zeros(count, f32), np.zeros(count, f32)
    for a in range(len(levels)):
        for j in range(count):
            offset[j] += chances[a, j] * (levels[a] - means[a, j])
            weight[j] += chances[a, j]
    for j in range(count):
        offset[j] /= weight[j] + f32(4.7)  # shrunk towards none
    misfit, heard, root = np.ones(count), np.ones(count), np.sqrt(len(levels))
    for a in range(len(levels)):
        for j in range(count):
            error = levels[a] - means[a, j] - offset[j]
            misfit[j] *= f32(1) + error * error * f32(0.01)  # Student's t with 4 degrees of freedom and 5 dB
            heard[j] *= chances[a, j] + f32(0.03)
            residual[j] += chances[a, j] * min(abs(error), f32(20))
        if a % 100 == 99 or a == len(levels) - 1:  # logarithms are slow: take them just before an overflow
            for j in range(count):
                out[0, j] -= 2.5 * np.log(misfit[j]) / root
                out[2, j] += np.log(heard[j]) / root
                misfit[j] = heard[j] = 1
    for j in range(count):
        out[1, j] = -np.log((residual[j] + f32(10)) / (weight[j] + f32(2)))
        out[3, j] = -abs(offset[j]) / 5


@kernel
def _weigh(
    scans: tuple, neighbours: np.ndarray, places: np.ndarray, fingerprints: tuple, ground: tuple
) -> tuple:
    starts, columns, levels, strengths, access_points = scans
    positions, storeys, spacing = ground
    count = neighbours.shape[1]
    clues, shares = np.zeros((len(neighbours), len(CLUES), count), f32), np.empty(neighbours.shape, f32)
    slots = np.empty(access_points, np.int32)
    for scan in range(len(neighbours)):
        own, rows, out, share = (
            slice(starts[scan], starts[scan + 1]),
            neighbours[scan],
            clues[scan],
            shares[scan],
        )
        slots[:] = -1
        table, sizes, readings = _gather(fingerprints, rows, columns[own], slots)
        to_scan = _distances((table, sizes), slots[columns[own]], strengths[own], count)
        weights = _kriging(fingerprints, (table, sizes), slots, rows, to_scan)
        gaps = _squared_gaps(positions, storeys, places[scan], spacing)
        for i in range(count):
            copies = 0
            for j in range(count):
                copies += places[scan, i] == places[scan, j]
            share[i], out[5, i] = 1 / copies, to_scan[i]
        for i in range(3):
            _spread(gaps, weights, KRIGING_WIDTHS[i], out[i])
        for i in range(2):
            _spread(gaps, share, CROWD_WIDTHS[i], out[3 + i])
        means, chances = _smooth_map(gaps, share, readings)
        _map_fit(levels[own], means, chances, out[6:])
    return clues, shares


def weigh(radio_map: RadioMap, levels: csr_array, without: np.ndarray | None = None) -> Evidence:
    """The evidence for scans that hear something, optionally as if one place each were not surveyed."""
    neighbours = radio_map.neighbours(levels, without)
    places, starts = radio_map.places[neighbours], levels.indptr.astype(np.int64)
    readings = (levels.indices.astype(np.int32), levels.data.astype(f32), radio_map.strengths(levels))
    fingerprints = (radio_map.starts, radio_map.columns, radio_map.cells)
    ground = (radio_map.positions, radio_map.storeys, radio_map.spacing)

    def job(start: int, stop: int) -> Evidence:
        scans, own = (starts[start : stop + 1], *readings, levels.shape[1]), slice(start, stop)
        clues, shares = _weigh(
            scans, np.ascontiguousarray(neighbours[own]), places[own], fingerprints, ground
        )
        kriging, mismatch = clues[:, :3], clues[:, 5].min(axis=1)
        clues[:, :3] = np.log(
            np.maximum(kriging, 0) / kriging.max(axis=2, keepdims=True, initial=1e-6) + 0.03
        )
        clues[:, 3:5] = np.log(clues[:, 3:5])
        clues[:, 5] = -np.log(clues[:, 5] + 0.02)
        return Evidence(places[own], np.log(shares), clues - clues.mean(axis=2, keepdims=True), mismatch)

    parts = in_threads(job, len(neighbours), neighbours.size * 500)
    return Evidence(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))
