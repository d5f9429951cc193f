"""Which scans belong together: taken at one place, on one visit, or repeating one another's readings."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, eye_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from adaloc.localizer.radio_map import spread_out, with_values
from adaloc.methods.search import SparseSearch

CELL = 0.3  # m; scans within one cell were taken at the same place
SPOT_RADII = 0.1 * 1.5 ** np.arange(9)  # m; how far the labels of one standing spot may scatter
PAUSE = 5  # times a phone's usual gap between scans; a longer pause ends a visit
SHORTEST_PAUSE = 10.0  # s
COPIED_SHARE, COPIED_EXCESS = 0.25, 2.5  # of equal readings; and in standard deviations above chance
BLOCK = 4096  # neighbouring scans among which copies are sought, so that time grows with the survey


def _spot_radius(points: np.ndarray) -> float:
    """The least radius around a typical scan that holds other scans, and can grow without gaining any."""
    tree, sample = KDTree(points), points[:: 1 + len(points) // 400]
    counts = np.array([tree.query_ball_point(sample, radius, return_length=True) for radius in SPOT_RADII])
    settled = (counts[:-1] > 1) & (counts[1:] <= 1.1 * counts[:-1])
    return float(SPOT_RADII[np.argmax(settled.mean(axis=1) > 0.6)])


def _modes(points: np.ndarray, radius: float) -> np.ndarray:
    """Mean shift: each point moved to the middle of its cluster."""
    cells, cell, counts = np.unique(
        np.rint(points * 4 / radius), axis=0, return_inverse=True, return_counts=True
    )
    modes = centres = cells * radius / 4
    for _ in range(4):
        pairs = KDTree(modes).sparse_distance_matrix(KDTree(centres), radius, output_type="ndarray")
        near = csr_array((counts[pairs["j"]], (pairs["i"], pairs["j"])), shape=(len(cells), len(cells)))
        modes = (near @ centres) / near.sum(axis=1)[:, None]
    return modes[cell]


def find_places(labels: pd.DataFrame) -> np.ndarray:
    """Each scan's place: its cell, or the spot that its label scatters around. No place spans two rooms."""
    points = spread_out(labels)
    points[:, :2] -= points[:, :2].min(axis=0)
    cell = min(CELL, points[:, :2].max() / 100) or CELL
    if (radius := _spot_radius(points)) > SPOT_RADII[0]:
        points = _modes(points, radius)
    keys = np.column_stack([labels["storey"], np.rint(points[:, :2] / cell), labels["room"]])
    return np.unique(keys, axis=0, return_inverse=True)[1]


def _are_copies(these: csr_array, those: csr_array) -> np.ndarray:
    """Whether each pair of rows has more equal readings than chance allows: a phone repeats cached ones."""
    hears_these, hears_those = (with_values(rows, np.ones(rows.nnz)) for rows in (these, those))
    gaps = abs(these * hears_those - those * hears_these)
    shared = (hears_these * hears_those).sum(axis=1)
    equal, close = shared - (gaps > 0).sum(axis=1), shared - (gaps > 2).sum(axis=1)
    # By chance, a fifth of the readings that are within 2 dB are equal.
    excess = (equal - close / 5) / np.sqrt(close * 4 / 25 + 1)
    return (equal >= COPIED_SHARE * shared) & (excess >= COPIED_EXCESS)


def find_copies(levels: csr_array) -> csr_array:
    """Scans × scans, true for a scan itself and for its near-copies. Scans come sorted by position."""
    count = levels.shape[0]
    pairs = []
    for first in range(0, count, BLOCK):
        block = levels[first : first + BLOCK]
        whole, wanted = with_values(block, np.rint(block.data)), min(6, block.shape[0])
        starts, rows, _ = SparseSearch(whole).query(whole, wanted)
        these = np.repeat(np.arange(block.shape[0]), wanted)
        those = rows[starts[:-1, None] + np.arange(wanted)].ravel()
        pairs.append(first + np.stack([these, those])[:, _are_copies(block[these], block[those])])
    these, those = np.hstack(pairs)
    copies = csr_array((np.ones(len(these)), (these, those)), shape=(count, count))
    return (copies + copies.T + eye_array(count)).astype(bool)


def find_visits(labels: pd.DataFrame, copies: csr_array) -> np.ndarray:
    """Each scan's visit: its walk, else a phone's scans between two pauses, else a chain of near-copies."""
    timed = labels.dropna(subset="time").sort_values(["device", "time"], kind="stable")
    gaps = timed.groupby("device")["time"].diff()
    usual = gaps.groupby(timed["device"]).transform("median")
    sessions = (~(gaps <= np.maximum(PAUSE * usual, SHORTEST_PAUSE))).cumsum().reindex(labels.index)
    chains = connected_components(copies, directed=False)[1]
    walked, has_time = labels["walk"] >= 0, sessions.notna()
    keys = np.select([walked, has_time], [3 * labels["walk"], 3 * sessions + 1], 3 * chains + 2)
    return np.unique(keys, return_inverse=True)[1]
