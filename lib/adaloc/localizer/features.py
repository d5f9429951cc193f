"""What speaks for each of a scan's neighbours being where the scan was taken.

Everything is computed among the neighbours alone. So the cost does not grow with the site, and holding a
fingerprint out of the neighbours holds it out of the model.

The hottest loops add up four rows at a time, which is twice as fast. So their tables end in rows of zeros.
Their indices are unsigned, which spares Numba a check for negative ones.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32 as f32
from scipy.sparse import csr_array

from adaloc.compiled import in_threads, kernel, summing_kernel
from adaloc.localizer.radio_map import RadioMap

FEATURES = (
    "kriging here", "kriging near", "kriging far", "crowd here", "crowd near", "likeness",
    "levels", "mean residual", "heard", "offset",
)  # fmt: skip
KRIGING, CROWD, LIKENESS, MAP_FIT = 0, 3, 5, 6  # where each group of FEATURES starts
# What kind of scan it is: how unlike the survey; how much more alike than a scan between the spots; how far
# its best place leads; how few its readings are; how unlikely they are where they fit best, and how far off.
CONDITIONS = ("always", "strangeness", "closeness", "lead", "sparsity", "contradiction", "residual")

RIDGE = 0.025
MISSED = 0.45  # what an access point counts for if the scan lacks it: phones often miss one that is there
SORENSEN_SHARE = 0.6  # of a distance; the rest is cosine
KRIGING_WIDTHS, CROWD_WIDTHS, MAP_WIDTH = (0.02, 6.0, 16.0), (2.0, 6.0), 0.7  # in survey spacings
WEIGHT_FLOOR, CHANCE_FLOOR, DISTANCE_FLOOR = 0.03, 0.03, 0.02  # added before a logarithm
FAINT_LEVEL = 8.0  # dB, expected of an access point that was never heard nearby
OFFSET_PRIOR = 4.7  # imagined readings that shrink a phone's offset towards none
NOISE, FREEDOM, GROSS_ERROR = 5.0, 4.0, 20.0  # of a reading: Student's t in dB, and the most that one counts
FULL_SCAN, USUAL_LIKELIHOOD = 0.6, -1.2  # of the usual number of readings; and a reading's, as a logarithm
VECTOR = 16  # rows are worked to a multiple of this, as whole vectors are faster than a ragged end
FAR = 1e6  # a squared gap that nothing crosses


class Evidence(NamedTuple):
    """`places` and `prior` are scans × neighbours, and `features` scans × FEATURES × neighbours, as logs.

    `mismatch` is each scan's distance to its most similar neighbour, from 0 (equal) to 1 (nothing shared).
    `conditions` holds the last four CONDITIONS of each scan.
    """

    places: np.ndarray
    prior: np.ndarray
    features: np.ndarray
    mismatch: np.ndarray
    conditions: np.ndarray


@kernel
def _gather(fingerprints: tuple, rows: np.ndarray, heard: np.ndarray, slots: np.ndarray) -> tuple:
    """The neighbours as dense tables, access points × neighbours, with the scan's access points first.

    `slots` arrives as all −1, and leaves with each access point's row in the tables.
    """
    starts, columns, cells = fingerprints
    slots[heard] = np.arange(len(heard))
    used, spare = len(heard), np.uint64(len(heard))  # a spare row of `readings` takes what the scan lacks
    for row in rows:
        for column in columns[starts[row] : starts[row + 1]]:
            slot = slots[np.uint32(column)]
            slots[np.uint32(column)] = slot + (slot < 0) * (used + 1)
            used += slot < 0
    strengths = np.zeros((used + 1, len(rows)), f32)
    readings = np.zeros((len(heard) + 1, len(rows) + 3, 2), f32)
    sizes, scales = np.empty((2, len(rows)), f32), np.array([1, MISSED], f32)
    for i in range(len(rows)):
        total, square = f32(0), f32(0)
        for cell in range(np.uint64(starts[rows[i]]), np.uint64(starts[rows[i] + 1])):
            slot = np.uint64(slots[np.uint32(columns[cell])])
            strengths[slot, i] = value = cells[cell, 0] * scales[np.uint8(slot >= spare)]
            total, square = total + value, square + value * value
            readings[min(slot, spare), i, 0] = cells[cell, 1]
            readings[min(slot, spare), i, 1] = cells[cell, 2]
        sizes[0, i], sizes[1, i] = total, square
    return strengths, sizes, readings[:-1]


@summing_kernel
def _distances(table: tuple, slots: np.ndarray, values: np.ndarray, out: np.ndarray, dot: np.ndarray) -> None:
    """A blend of Sørensen and cosine distance from `values[slots]` to the first neighbours."""
    strengths, sizes = table
    for j in range(len(out)):
        out[j] = dot[j] = 0
    total, square = f32(0), f32(0)
    for k in range(len(slots) // 4):
        a, b, c, d = slots[4 * k], slots[4 * k + 1], slots[4 * k + 2], slots[4 * k + 3]
        p, q, r, s = values[a], values[b], values[c], values[d]
        total += p + q + r + s
        square += p * p + q * q + r * r + s * s
        for j in range(len(out)):
            t, u, v, w = strengths[a, j], strengths[b, j], strengths[c, j], strengths[d, j]
            out[j] += min(p, t) + min(q, u) + min(r, v) + min(s, w)
            dot[j] += p * t + q * u + r * v + s * w
    for j in range(len(out)):
        sorensen = f32(1) - f32(2) * out[j] / (total + sizes[0, j])
        chord = np.sqrt(max(f32(1.0001) - dot[j] / np.sqrt(square * sizes[1, j]), f32(0)))
        out[j] = f32(SORENSEN_SHARE) * sorensen + f32(1 - SORENSEN_SHARE) * chord


@summing_kernel
def _solve(lower: np.ndarray, target: np.ndarray) -> None:
    """Overwrite `target` with the solution of a positive definite system, by Cholesky's method."""
    count = len(target)
    for done in range(count):
        i = max(count - 1 - done, 0)
        row = lower[i, : (i | VECTOR - 1) + 1]
        for four in range((done + 3) // 4):
            k = i + 1 + 4 * four
            p, q, r, s = lower[k, i], lower[k + 1, i], lower[k + 2, i], lower[k + 3, i]
            for j in range(len(row)):
                row[j] -= p * lower[k, j] + q * lower[k + 1, j] + r * lower[k + 2, j] + s * lower[k + 3, j]
        root = np.sqrt(max(row[i], f32(RIDGE)))
        scale, solved = f32(1) / root, target[i] / root
        for j in range(len(row)):
            row[j] *= scale
        for j in range(i):
            target[j] -= solved * row[j]
        row[i], target[i] = root, solved
    for i in range(count):
        rest = target[i]
        for j in range(i):
            rest -= lower[i, j] * target[j]
        target[i] = rest / lower[i, i]


@kernel
def _kriging(
    fingerprints: tuple, table: tuple, slots: np.ndarray, rows: np.ndarray, to_scan: np.ndarray
) -> np.ndarray:
    """Kernel ridge weights: the mix of neighbours that best explains the scan. Look-alikes share a vote."""
    starts, columns, _ = fingerprints
    gram, room = np.zeros((len(rows) + 3, len(rows)), f32), np.empty(len(rows), f32)
    own = np.empty(len(table[0]) + 3, np.uint32)
    for i in range(len(rows)):
        first, heard = starts[rows[i]], starts[rows[i] + 1] - starts[rows[i]]
        for k in range(heard + 3):
            own[k] = slots[np.uint32(columns[np.uint64(first + k)])] if k < heard else len(table[0]) - 1
        row = gram[i, : (i | VECTOR - 1) + 1]  # one triangle is enough
        _distances(table, own[: heard + 3], table[0][:, i], row, room)
        for j in range(len(row)):
            row[j] = f32(1) / (f32(1) + row[j])
        row[i] += f32(RIDGE)
    weights = f32(1) / (f32(1) + to_scan)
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
        x_i, y_i, storey_i = x[i], y[i], storey[i]
        for j in range(len(places)):
            dx, dy, climb = x_i - x[j], y_i - y[j], (storey_i - storey[j]) * f32(FAR)
            gaps[i, j] = min(dx * dx + dy * dy + climb * climb, f32(FAR))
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
    fades, total = np.zeros((count + 3, count), f32), np.zeros(count, f32)
    for i in range(count):
        for j in range(count):
            fade = f32(1) / (f32(1) + gaps[i, j] * f32(MAP_WIDTH**-2))
            fades[i, j] = fade * np.sqrt(fade) * share[i]
            total[j] += fades[i, j]
    means, chances = np.zeros((len(readings), count), f32), np.zeros((len(readings), count), f32)
    for a in range(len(readings)):
        mean, chance = means[a], chances[a]
        for four in range((count + 3) // 4):
            i, own = 4 * four, readings[a]
            p, q, r, s = own[i, 0], own[i + 1, 0], own[i + 2, 0], own[i + 3, 0]
            e, f, g, h = own[i, 1], own[i + 1, 1], own[i + 2, 1], own[i + 3, 1]
            for j in range(count if e + f + g + h else 0):
                t, u, v, w = fades[i, j], fades[i + 1, j], fades[i + 2, j], fades[i + 3, j]
                mean[j] += p * t + q * u + r * v + s * w
                chance[j] += e * t + f * u + g * v + h * w
        for j in range(count):
            mean[j] = (mean[j] + f32(CHANCE_FLOOR * FAINT_LEVEL)) / (chance[j] + f32(CHANCE_FLOOR))
            chance[j] /= total[j]
    return means, chances


@kernel
def _map_fit(levels: np.ndarray, means: np.ndarray, chances: np.ndarray, out: np.ndarray) -> None:
    """The last four FEATURES: how well the scan fits the smoothed map, once its phone's offset is removed."""
    count = means.shape[1]
    offset, weight, residual = np.zeros(count, f32), np.zeros(count, f32), np.zeros(count, f32)
    for a in range(len(levels)):
        for j in range(count):
            offset[j] += chances[a, j] * (levels[a] - means[a, j])
            weight[j] += chances[a, j]
    for j in range(count):
        offset[j] /= weight[j] + f32(OFFSET_PRIOR)
    misfit, heard, root = np.ones(count), np.ones(count), np.sqrt(len(levels))
    for a in range(len(levels)):
        for j in range(count):
            error = levels[a] - means[a, j] - offset[j]
            misfit[j] *= f32(1) + error * error * f32(1 / (FREEDOM * NOISE**2))
            heard[j] *= chances[a, j] + f32(CHANCE_FLOOR)
            residual[j] += chances[a, j] * min(abs(error), f32(GROSS_ERROR))
        if a % 100 == 99 or a == len(levels) - 1:  # logarithms are slow: take them just before an overflow
            for j in range(count):
                out[0, j] -= (FREEDOM + 1) / 2 * np.log(misfit[j]) / root
                out[2, j] += np.log(heard[j]) / root
                misfit[j] = heard[j] = 1
    for j in range(count):
        out[1, j] = -np.log((residual[j] + f32(2 * NOISE)) / (weight[j] + f32(2)))
        out[3, j] = -abs(offset[j]) / NOISE


@kernel
def _conditions(
    to_scan: np.ndarray, places: np.ndarray, fit: np.ndarray, count: int, usual_count: float
) -> tuple:
    """The last four CONDITIONS of a scan with `count` readings, each near 0 for an ordinary scan."""
    best, rival = np.argmin(to_scan), f32(1)
    for i in range(len(places)):
        if places[i] != places[best]:
            rival = min(rival, to_scan[i])
    lead = np.log((rival + DISTANCE_FLOOR) / (to_scan[best] + DISTANCE_FLOOR))
    likelihoods = (fit[0] + fit[2]) / np.sqrt(count)  # for each reading
    best = np.argmax(likelihoods)
    sparsity = np.log(FULL_SCAN * usual_count / count)
    return (
        f32(lead),
        f32(sparsity),
        f32(USUAL_LIKELIHOOD - likelihoods[best]),
        f32(-fit[1, best] - np.log(NOISE)),
    )


@kernel
def _weigh(
    scans: tuple, neighbours: np.ndarray, places: np.ndarray, fingerprints: tuple, ground: tuple
) -> tuple:
    starts, columns, levels, strengths, access_points = scans
    positions, storeys, spacing, usual_count = ground
    features = np.zeros((len(neighbours), len(FEATURES), neighbours.shape[1]), f32)
    shares, slots = np.zeros(neighbours.shape, f32), np.empty(access_points, np.int32)
    mismatch = np.empty(len(neighbours), f32)
    conditions = np.empty((len(neighbours), len(CONDITIONS) - 3), f32)
    for scan in range(len(neighbours)):
        count, own = (neighbours[scan] >= 0).sum(), slice(starts[scan], starts[scan + 1])
        rows, near, share = neighbours[scan, :count], places[scan, :count], shares[scan, :count]
        out = np.zeros((len(FEATURES), count), f32)
        slots[:] = -1
        table, sizes, readings = _gather(fingerprints, rows, columns[own], slots)
        to_scan, values = np.empty(count, f32), np.append(strengths[own], np.zeros(1, f32))
        heard = np.minimum(np.arange(len(readings) + 3), len(readings)).astype(np.uint32)
        _distances((table, sizes), heard, values, to_scan, np.empty(count, f32))
        weights = _kriging(fingerprints, (table, sizes), slots, rows, to_scan)
        gaps = _squared_gaps(positions, storeys, near, spacing)
        for i in range(count):
            copies = 0
            for j in range(count):
                copies += near[i] == near[j]
            share[i], out[LIKENESS, i] = 1 / copies, -np.log(to_scan[i] + f32(DISTANCE_FLOOR))
        for i, width in enumerate(KRIGING_WIDTHS):
            row = out[KRIGING + i]
            _spread(gaps, weights, width, row)
            row[:] = np.log(np.maximum(row, f32(0)) / max(row.max(), f32(1e-6)) + f32(WEIGHT_FLOOR))
        for i, width in enumerate(CROWD_WIDTHS):
            _spread(gaps, share, width, out[CROWD + i])
            out[CROWD + i] = np.log(out[CROWD + i])
        means, chances = _smooth_map(gaps, share, readings)
        _map_fit(levels[own], means, chances, out[MAP_FIT:])
        for i in range(len(FEATURES)):
            features[scan, i, :count] = out[i] - out[i].mean()
        mismatch[scan] = to_scan.min()
        conditions[scan] = _conditions(to_scan, near, out[MAP_FIT:], len(means), usual_count)
    return features, shares, mismatch, conditions


def weigh(radio_map: RadioMap, levels: csr_array, neighbours: np.ndarray) -> Evidence:
    """The evidence for scans that hear something. A row of `neighbours` may end in −1s, for none."""
    places = radio_map.places[np.where(neighbours < 0, neighbours[:, :1], neighbours)]
    starts = levels.indptr.astype(np.int64)
    readings = (levels.indices.astype(np.int32), levels.data.astype(f32), radio_map.strengths(levels))
    fingerprints = (radio_map.starts, radio_map.columns, radio_map.cells)
    ground = (radio_map.positions, radio_map.storeys, radio_map.spacing, radio_map.usual_count)

    def job(start: int, stop: int) -> tuple:
        scans, own = (starts[start : stop + 1], *readings, levels.shape[1]), slice(start, stop)
        return _weigh(scans, np.ascontiguousarray(neighbours[own]), places[own], fingerprints, ground)

    parts = in_threads(job, len(neighbours), neighbours.size * 500)
    features, shares, mismatch, conditions = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    return Evidence(places, np.log(shares + f32(1e-30)), features, mismatch, conditions)
