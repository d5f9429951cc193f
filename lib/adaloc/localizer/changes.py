"""Access points that do not stay put: carried along, or come, gone and moved as the building changes."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, diags_array

from adaloc.localizer.belief import STOREY_HEIGHT
from adaloc.localizer.preprocessing import UNHEARD, Preprocessor, as_levels
from adaloc.localizer.radio_map import REACH, RadioMap, averager, spread_out, strength, with_values
from adaloc.scans import Scans, canonical_name, move_columns

CARRIED_DBM, CARRIED_PLACES = -65.0, 4  # a carried access point is stronger than this, at so many places
LEAST_FADE = 1.0  # the path-loss exponent; fixed access points have 2 to 4
TOLERANCE = 0.6  # chance may explain this share of the difference between two unrelated access points,
LEAST_TOLERANCE = 0.1  # and always this share of the squared strength
LEAST_EXCESS = 1.0  # squared strength beyond that; a reading of −60 dBm has about 0.5
FADED = 0.1  # with under this share of the squared strength on one side, an access point is new or gone
DAY = 86400.0  # s
PERIODS, LEAST_PERIOD = 32, 30  # times at which a change is sought, and the fewest scans between two
SWEEPING = 0.35  # of the signal; short of such a change, the readings of gone access points do no harm
DONORS, DONOR_BLUR = 8, 1.0  # places of newer scans that fill in an old scan; m added to their distance
BORROWED = 0.1  # with this share of its levels filled in, a scan is a near-copy of its donor
DRIFT_SCANS = 1000  # compared with the map, evenly drawn from those given
DRIFT_TOLERANCE = 0.5  # less than TOLERANCE, as a report costs less than a replaced reading
DUE_SHARE = 0.15  # of the squared strength; with more from changed access points, a new survey is due

Locate = Callable[[csr_array], csr_array]  # from scans to the share of each fingerprint in their ground


class Difference(NamedTuple):
    """Each access point's squared strength `before` and `after`, and the squared difference beyond chance."""

    before: np.ndarray
    after: np.ndarray
    excess: np.ndarray

    @property
    def status(self) -> np.ndarray:
        total = self.before + self.after
        cases = [self.excess < LEAST_EXCESS, self.after < FADED * total, self.before < FADED * total]
        return np.select(cases, ["same", "gone", "new"], "moved")


def compare(before: csr_array, after: csr_array, weights: np.ndarray, tolerance: float) -> Difference:
    """Two tables of strengths whose rows stand for the same ground. Phones may differ in their gain."""
    old, new, shared = (weights @ (a * b) for a, b in ((before, before), (after, after), (before, after)))
    if (both := shared > 0).any():
        gain = np.quantile(np.sqrt(old[both] / new[both]), 0.5, weights=shared[both], method="inverted_cdf")
        old, new = old / gain, new * gain
    unrelated = old + new - 2 * (weights @ before) * (weights @ after) / max(weights.sum(), 1e-12)
    chance = np.maximum(tolerance * unrelated, LEAST_TOLERANCE * (old + new))
    return Difference(old, new, old + new - 2 * shared - chance)


def find_carried(levels: csr_array, labels: pd.DataFrame, zero_dbm: float) -> np.ndarray:
    """The access points that stay strong however far the surveyor goes, such as a phone's hotspot."""
    means = averager(labels["place"].to_numpy())
    points = means @ labels[["x", "y", "storey"]].to_numpy() * [1, 1, STOREY_HEIGHT]
    sums, shares = (means @ with_values(levels, values) for values in (levels.data, np.ones(levels.nnz)))
    readings = (sums * shares.power(-1)).tocsc()
    counts = np.diff(readings.indptr)
    strong = (readings > max(CARRIED_DBM - zero_dbm, 0)).sum(axis=0)
    carried = np.zeros(len(counts), bool)
    for column in np.flatnonzero((counts >= CARRIED_PLACES) & (strong > counts / 2)):
        own = slice(*readings.indptr[column : column + 2])
        dbm, where = readings.data[own] + zero_dbm, points[readings.indices[own]]
        centre = np.median(where[dbm >= np.quantile(dbm, 0.9)], axis=0)
        distances = np.linalg.norm(where - centre, axis=1) + 1
        near, far = distances <= np.quantile(distances, 0.25), distances >= np.quantile(distances, 0.75)
        standard_error = dbm.std() * np.sqrt(8 / len(dbm))
        fade = dbm[near].mean() - dbm[far].mean() + standard_error
        least = 10 * LEAST_FADE * np.log10(distances[far].mean() / distances[near].mean())
        carried[column] = dbm[far].mean() > CARRIED_DBM and distances[far].mean() > REACH and fade < least
    return carried & labels["placed"].any() & ~carried[counts > 0].all()


def find_periods(times: np.ndarray) -> np.ndarray:
    """Whole days joined into periods, 0 for the latest. A scan without a time counts as the oldest."""
    if np.isnan(times).all():
        return np.zeros(len(times), int)
    clock = np.unique(times[~np.isnan(times)] % DAY)
    dawn = clock[np.argmax(np.diff(clock, prepend=clock[-1] - DAY))]  # the end of the quietest hours
    days = np.nan_to_num((times - dawn + 0.5) // DAY, nan=-np.inf)
    _, day, counts = np.unique(-days, return_inverse=True, return_counts=True)
    periods, period, gathered = np.zeros(len(counts), int), 0, 0
    for index, count in enumerate(counts):
        periods[index], gathered = period, gathered + count
        if gathered >= max(LEAST_PERIOD, len(times) / PERIODS):
            period, gathered = period + 1, 0
    return periods[day]


def _change_points(levels: csr_array, labels: pd.DataFrame, periods: np.ndarray) -> np.ndarray:
    """For each access point, the latest period that newer scans contradict, or 0 for none."""
    cells = np.unique(spread_out(labels) // REACH, axis=0, return_inverse=True)[1]
    strengths, shape = with_values(levels, strength(levels.data)), (cells.max() + 1, len(cells))
    excesses = [np.full(levels.shape[1], LEAST_EXCESS)]
    for period in range(1, periods.max() + 1):
        sides = [np.flatnonzero(side) for side in (periods >= period, periods < period)]
        counts = [np.bincount(cells[rows], minlength=shape[0]) for rows in sides]
        before, after = (
            csr_array((1 / count[cells[rows]], (cells[rows], rows)), shape=shape) @ strengths
            for rows, count in zip(sides, counts, strict=True)
        )
        found = compare(before, after, np.sqrt(counts[0] * counts[1] / (counts[0] + counts[1])), TOLERANCE)
        # Some phones are deaf to a band: one that has never heard an access point cannot show it gone.
        witnessed = labels["device"].isin(labels["device"].iloc[sides[1]]).to_numpy() @ strengths > 0
        sizes, status = np.maximum(found.before, found.after), found.status
        sweeping = sizes[witnessed & (status != "same")].sum() > SWEEPING * sizes.sum()
        excesses.append(found.excess * (witnessed & ((status != "gone") | sweeping)))
    return np.argmax(excesses, axis=0)


def _filled_in(levels: csr_array, labels: pd.DataFrame, old: np.ndarray) -> tuple[csr_array, np.ndarray]:
    """The levels that the `old` scans would have now, drawn from newer places; and the nearest of those."""
    from scipy.spatial import KDTree  # only fitting needs it

    points, (places, place) = spread_out(labels), np.unique(labels["place"][~old], return_inverse=True)
    means, newer = averager(place), levels[~old]
    gaps, donors = KDTree(means @ points[~old]).query(points, DONORS, distance_upper_bound=2 * REACH)
    weights = old[:, None] / (gaps**2 + DONOR_BLUR**2)
    weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1e-12)
    scans, used = np.nonzero(weights)
    mix = csr_array((weights[scans, used], (scans, donors[scans, used])), shape=(len(old), len(places)))
    sums, chances = (
        (mix @ (means @ with_values(newer, values))).sorted_indices()
        for values in (newer.data, np.ones(newer.nnz))
    )
    heard = np.random.default_rng(0).random(chances.nnz) < chances.data
    filled = with_values(sums, heard * np.maximum(np.rint(sums.data / chances.data), 1))
    return filled, np.append(places, -1)[donors[:, 0]]


def update(levels: csr_array, labels: pd.DataFrame) -> tuple[csr_array, np.ndarray, np.ndarray]:
    """The levels with contradicted readings replaced by what newer scans heard there.

    Also which access points changed, and the place that each scan now borrows much from, or −1.
    """
    periods = labels["period"].to_numpy()
    changed_after = _change_points(levels, labels, periods)
    since = changed_after[levels.indices]
    updated = with_values(levels, levels.data * ((since == 0) | (periods[levels.tocoo().row] < since)))
    donors = np.full(len(periods), -1)
    for period in np.unique(changed_after[changed_after > 0]):
        theirs = levels @ diags_array(changed_after == period, dtype=float)
        filled, nearest = _filled_in(theirs, labels, periods >= period)
        updated += filled
        donors = np.where(filled.sum(axis=1) > BORROWED * updated.sum(axis=1), nearest, donors)
    updated = updated.copy()
    updated.eliminate_zeros()
    return updated.sorted_indices(), changed_after > 0, donors


def _compared(levels: csr_array, ignored: np.ndarray, radio_map: RadioMap, locate: Locate) -> Difference:
    """What the map holds where the scans are believed to be, against what they heard."""
    trusted, _ = move_columns(levels, np.where(ignored, -1, np.arange(len(ignored))), len(ignored))
    expected = locate(trusted) @ (radio_map.strength_table() / radio_map.importance).tocsr()
    located = np.diff(trusted.indptr) > 0
    return compare(
        expected, with_values(levels, strength(levels.data)), located.astype(float), DRIFT_TOLERANCE
    )


def find_drift(scans: Scans, preprocessor: Preprocessor, radio_map: RadioMap, locate: Locate) -> pd.DataFrame:
    """See `Localizer.drift`."""
    sample = scans.take(np.flatnonzero(scans.heard)[:: 1 + len(scans) // DRIFT_SCANS])
    levels = preprocessor.read(sample).levels
    found = _compared(levels, np.zeros(levels.shape[1], bool), radio_map, locate)
    if (suspects := found.status != "same").any():  # they misplace the scans that judge the others
        found = _compared(levels, suspects, radio_map, locate)
    status = np.where(found.status == "new", "moved", found.status)  # it was mapped, but elsewhere

    columns, known = preprocessor.columns, preprocessor.access_points.canonical
    names = np.arange(len(columns)) if known is None else known
    given = names if scans.names is None or known is None else scans.names.map(canonical_name)
    targets, heard = preprocessor.targets(scans), np.bincount(scans.dbm.indices, minlength=scans.shape[1])
    counts = np.bincount(targets[targets >= 0], heard[targets >= 0], len(status)).astype(int)
    mapped = pd.DataFrame({"status": status, "scans": counts}).iloc[columns[columns >= 0]]
    is_new = (targets == UNHEARD) & (heard > 0)
    new = pd.DataFrame({"status": "new", "scans": heard[is_new]}, index=given[is_new])
    table = pd.concat([mapped.set_axis(names[columns >= 0]), new]).sort_index().rename_axis("access_point")

    unmapped = as_levels(sample.dbm, preprocessor.zero_dbm).data[is_new[sample.dbm.indices]]
    novel, sizes = float((strength(unmapped) ** 2).sum()), np.maximum(found.before, found.after)
    share = (sizes[status != "same"].sum() + novel) / max(sizes.sum() + novel, 1e-9)
    table.attrs = {"changed_share": float(share), "survey_due": bool(share > DUE_SHARE)}
    return table
