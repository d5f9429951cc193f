"""The radio map: the surveyed places, a few mean fingerprints for each, and the search among them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from adaloc.methods.search import SparseSearch

NEIGHBOURS = 96  # fingerprints that are weighed for one scan
PER_PLACE = 4  # so that one much-visited place cannot fill the neighbourhood
CELL = 0.3  # m; scans within one cell were taken at the same place
LEVEL_RANGE = (0.5, 85.0)  # dB above the survey's weakest reading; anything heard stays above 0


def strength(levels: np.ndarray) -> np.ndarray:
    """What a reading counts for: strong ones most, and any at all a little."""
    return ((levels / 50) ** 1.75 + 0.08).astype(np.float32)


def with_values(rows: csr_array, values: np.ndarray) -> csr_array:
    """Other values in the same cells."""
    return csr_array((values, rows.indices, rows.indptr), shape=rows.shape)


def _shares(strengths: csr_array) -> csr_array:
    """Rows that add up to one total, as bytes. Their Manhattan distance is then Sørensen's."""
    totals = np.repeat(strengths @ np.ones(strengths.shape[1]), np.diff(strengths.indptr))
    return with_values(strengths, np.minimum(np.rint(1500 * strengths.data / totals), 255))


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

    @cached_property
    def _search(self) -> SparseSearch:
        return SparseSearch(_shares(csr_array((self.cells[:, 0], self.columns, self.starts))))

    def strengths(self, levels: csr_array) -> np.ndarray:
        return strength(levels.data) * self.importance[levels.indices]

    def neighbours(self, levels: csr_array, without: np.ndarray | None = None) -> np.ndarray:
        """Scans × the fingerprints most like each, leaving out those of one place per scan if given."""
        spare = 0 if without is None else np.bincount(self.places).max()
        count = min(NEIGHBOURS + spare, len(self.places))
        starts, rows, _ = self._search.query(_shares(with_values(levels, self.strengths(levels))), count)
        rows = rows[starts[:-1, None] + np.arange(count)]
        if without is not None:
            others_first = np.argsort(self.places[rows] == without[:, None], axis=1, kind="stable")
            rows = np.take_along_axis(rows, others_first[:, : count - spare], axis=1)
        return rows


def find_places(points: np.ndarray, storeys: np.ndarray) -> np.ndarray:
    """The place of each scan. Places are numbered by storey, then position."""
    cell = min(CELL, np.ptp(points[:, :2], axis=0).max() / 100) or CELL
    keys = np.column_stack([storeys, np.rint((points[:, :2] - points[:, :2].min(axis=0)) / cell)])
    return np.unique(keys, axis=0, return_inverse=True)[1]


def _averager(groups: np.ndarray) -> csr_array:
    return csr_array((1 / np.bincount(groups)[groups], (groups, np.arange(len(groups)))))


def _spacing(positions: np.ndarray, storeys: np.ndarray) -> float:
    """The median, over places, of the mean distance to the three nearest on the same storey."""
    from scipy.spatial import KDTree  # only fitting needs it

    apart = 10 * (np.ptp(positions[:, :2]) + 1)
    points = np.column_stack([positions[:, :2], storeys * apart])
    gaps = KDTree(points).query(points, k=[2, 3, 4], distance_upper_bound=apart / 2)[0]
    found = np.isfinite(gaps)
    means = np.where(found, gaps, 0).sum(axis=1)[found[:, 0]] / found.sum(axis=1)[found[:, 0]]
    return float(np.median(means)) if len(means) else 1.0


def _importance(levels: csr_array) -> np.ndarray:
    """1 / √(the number of access points that read alike). One radio often sends under several names."""
    columns = levels.tocsc()
    unit = columns.multiply(1 / np.sqrt(columns.power(2).sum(axis=0))).tocsc()
    # In slices, because a large site's table of pairs can be vast.
    twins = [(unit.T @ unit[:, at : at + 512]).power(8).sum(axis=0) for at in range(0, unit.shape[1], 512)]
    return (np.concatenate(twins) ** -0.5).astype(np.float32)


def build_map(levels: csr_array, places: np.ndarray, points: np.ndarray, storeys: np.ndarray) -> RadioMap:
    """The map of scans sorted by place, then total level, so weak and strong phones are averaged apart."""
    firsts, counts = np.unique(places, return_index=True, return_counts=True)[1:]
    rank = np.arange(len(places)) - firsts[places]
    keys, groups = np.unique(places * PER_PLACE + rank * PER_PLACE // counts[places], return_inverse=True)
    importance = _importance(levels)
    means = [
        (_averager(groups) @ with_values(levels, values)).sorted_indices()
        for values in (strength(levels.data) * importance[levels.indices], levels.data, np.ones(levels.nnz))
    ]
    # Averaging offsets keeps a repeated position exact, however large its coordinates.
    positions = points[firsts] + _averager(places) @ (points - points[firsts][places])
    return RadioMap(
        positions=positions,
        storeys=storeys[firsts],
        spacing=_spacing(positions, storeys[firsts]),
        places=keys // PER_PLACE,
        starts=means[0].indptr.astype(np.int64),
        columns=means[0].indices.astype(np.int32),
        cells=np.column_stack([mean.data for mean in means]).astype(np.float32),
        importance=importance,
    )
