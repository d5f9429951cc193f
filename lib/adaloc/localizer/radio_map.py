"""The radio map: the surveyed places, a few mean fingerprints for each, and the search among them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from adaloc.methods.search import SparseSearch

LEAST_NEIGHBOURS, NEIGHBOURS, NEIGHBOURS_PER_DISTANCE = 32, 96, 300  # fingerprints weighed for one scan
PER_PLACE = 4  # fingerprints, so that one much-visited place cannot fill a scan's neighbourhood
PER_ROOM = 10_000  # in a room without coordinates: its corners differ, so its scans are not averaged
OLD_SCANS = 5  # scans, as many as a place's earlier periods weigh together
REACH = 4.0  # m; a place vouches for the floor this far around it, or for 1.5 spacings
LEVEL_RANGE = (0.5, 85.0)  # dB above the survey's weakest reading; anything heard stays above 0
UNIT_LEVEL, STRENGTH_POWER, LEAST_STRENGTH = 50, 1.75, 0.08
SHARES_TOTAL = 1500  # few single readings then pass a byte
TWIN_POWER = 8  # of the cosine between two access points' readings


def strength(levels: np.ndarray) -> np.ndarray:
    """What a reading counts for: strong ones most, and any at all a little."""
    return ((levels / UNIT_LEVEL) ** STRENGTH_POWER + LEAST_STRENGTH).astype(np.float32)


def with_values(rows: csr_array, values: np.ndarray) -> csr_array:
    """Other values in the same cells."""
    return csr_array((values, rows.indices, rows.indptr), shape=rows.shape)


def row_sums(rows: csr_array, values: np.ndarray) -> np.ndarray:
    """Each row's total of values that stand in its cells."""
    return with_values(rows, values) @ np.ones(rows.shape[1])


def spread_out(labels: pd.DataFrame) -> np.ndarray:
    """x and y, and a third coordinate that puts the storeys far from each other."""
    return labels[["x", "y", "storey"]].to_numpy(float) * [1, 1, 1e6]


def averager(groups: np.ndarray, weights: np.ndarray | None = None) -> csr_array:
    """Groups × rows: multiplying by it gives each group's mean."""
    weights = np.ones(len(groups)) if weights is None else weights
    return csr_array((weights / np.bincount(groups, weights)[groups], (groups, np.arange(len(groups)))))


def _shares(strengths: csr_array) -> csr_array:
    """Rows that add up to one total, as bytes. Their Manhattan distance is then Sørensen's."""
    totals = np.repeat(row_sums(strengths, strengths.data), np.diff(strengths.indptr))
    return with_values(strengths, np.minimum(np.rint(SHARES_TOTAL * strengths.data / totals), 255))


@dataclass(frozen=True, eq=False)
class RadioMap:
    """Places have `positions` (x, y, z) and `storeys`; `spacing` is their usual distance in m.

    Fingerprint i belongs to `places[i]` and fills the cells `starts[i]:starts[i + 1]`. A cell holds an
    access point's column and, averaged over the fingerprint's scans, its strength, level and share heard.
    Strengths are scaled by each access point's `importance`.
    """

    positions: np.ndarray
    storeys: np.ndarray
    spacing: float
    places: np.ndarray
    starts: np.ndarray
    columns: np.ndarray
    cells: np.ndarray
    importance: np.ndarray
    least_neighbours: int = LEAST_NEIGHBOURS

    @property
    def reach(self) -> float:
        """How far around it a place vouches for the floor, in m."""
        return max(REACH, 1.5 * self.spacing)

    @cached_property
    def usual_count(self) -> float:
        """The mean number of readings in a scan."""
        return float(self.cells[:, 2].sum() / len(self.places))

    def strength_table(self) -> csr_array:
        """Fingerprints × access points."""
        return csr_array((self.cells[:, 0], self.columns, self.starts))

    @cached_property
    def _search(self) -> SparseSearch:
        return SparseSearch(_shares(self.strength_table()))

    def strengths(self, levels: csr_array) -> np.ndarray:
        return strength(levels.data) * self.importance[levels.indices]

    def nearest(
        self, levels: csr_array, count: int = NEIGHBOURS, without: csr_array | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Scans × the fingerprints most like each, nearest first, and their Sørensen distances.

        `without` is scans × fingerprints, and must leave each scan `count` of them.
        """
        count = min(count, len(self.places))
        starts, rows, distances = self._search.query(
            _shares(with_values(levels, self.strengths(levels))), count, without
        )
        wanted = starts[:-1, None] + np.arange(count)
        return rows[wanted], distances[wanted] / (2 * SHARES_TOTAL)

    def neighbours(self, rows: np.ndarray, distances: np.ndarray) -> np.ndarray:
        """Those of the `nearest` that are worth weighing, then −1s. The worse the best match, the more."""
        counts = np.ceil(distances[:, :1] * NEIGHBOURS_PER_DISTANCE / 16) * 16  # whole vectors
        return np.where(np.arange(rows.shape[1]) < np.maximum(counts, self.least_neighbours), rows, -1)


def _spacing(positions: np.ndarray, storeys: np.ndarray) -> float:
    """The median, over places, of the mean distance to the three nearest on the same storey."""
    from scipy.spatial import KDTree  # only fitting needs it

    apart = 10 * (np.ptp(positions[:, :2]) + 1)
    points = np.column_stack([positions[:, :2], storeys * apart])
    gaps = KDTree(points).query(points, k=[2, 3, 4], distance_upper_bound=apart / 2)[0]
    found = np.isfinite(gaps)
    means = np.where(found, gaps, 0).sum(axis=1)[found[:, 0]] / found.sum(axis=1)[found[:, 0]]
    return float(np.median(means[means > 0])) if means.any() else 1.0


def _importance(levels: csr_array) -> np.ndarray:
    """1 / √(the number of access points that read alike). One radio often sends under several names."""
    columns = levels.tocsc()
    unit = columns.multiply(1 / np.sqrt(columns.power(2).sum(axis=0))).tocsc()
    # In slices, because a large site's table of pairs can be vast.
    slices = (unit[:, at : at + 512] for at in range(0, unit.shape[1], 512))
    twins = [(unit.T @ part).power(TWIN_POWER).sum(axis=0) for part in slices]
    return (np.concatenate(twins) ** -0.5).astype(np.float32)


def group_scans(levels: csr_array, labels: pd.DataFrame) -> np.ndarray:
    """Each scan's fingerprint. A place's visits stay together, and weak and strong phones apart.

    At a much-visited place, every period adds to every fingerprint.
    """
    places, visits, totals = labels["place"].to_numpy(), labels["visit"], pd.Series(levels.sum(axis=1))
    most = np.where(labels["placed"], PER_PLACE, PER_ROOM)
    periods = labels["period"].to_numpy() * (np.bincount(places)[places] > most)
    batches = np.unique(places * (periods.max() + 1) + periods, return_inverse=True)[1]
    order = np.lexsort((totals, visits, totals.groupby([batches, visits]).transform("mean"), batches))
    counts = np.bincount(batches)
    rank = order.argsort() - (counts.cumsum() - counts)[batches]
    return np.unique(places * PER_ROOM + rank * most // counts[batches], return_inverse=True)[1]


def scan_weights(labels: pd.DataFrame) -> np.ndarray:
    """1 for a place's latest scans. Its earlier ones together count as OLD_SCANS at most."""
    old = labels["period"] > labels.groupby("place")["period"].transform("min")
    return np.where(old, OLD_SCANS / old.groupby(labels["place"]).transform("sum").clip(lower=OLD_SCANS), 1)


def build_map(levels: csr_array, labels: pd.DataFrame) -> RadioMap:
    """The map of scans whose labels have x, y, z, weight, and their storey, place and fingerprint."""
    places, groups = labels["place"].to_numpy(), labels["fingerprint"].to_numpy()
    importance = _importance(levels)
    means = [
        (averager(groups, labels["weight"].to_numpy()) @ with_values(levels, values)).sorted_indices()
        for values in (strength(levels.data) * importance[levels.indices], levels.data, np.ones(levels.nnz))
    ]
    points, firsts = labels[["x", "y", "z"]].to_numpy(), np.unique(places, return_index=True)[1]
    # Averaging offsets keeps a repeated position exact, however large its coordinates.
    positions = points[firsts] + averager(places) @ (points - points[firsts][places])
    storeys = labels["storey"].to_numpy()[firsts]
    return RadioMap(
        positions=positions,
        storeys=storeys,
        spacing=_spacing(positions, storeys),
        places=places[np.unique(groups, return_index=True)[1]],
        starts=means[0].indptr.astype(np.int64),
        columns=means[0].indices.astype(np.int32),
        cells=np.column_stack([mean.data for mean in means]).astype(np.float32),
        importance=importance,
    )
