"""Scans as the localizer takes them in: levels in dB, in an order that does not depend on the input's."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from adaloc.localizer.radio_map import LEVEL_RANGE, row_sums, strength, with_values
from adaloc.scans import AccessPoints, Scans, move_columns

PEAK_MARGIN = 3.0  # dB
UNHEARD, CARRIED = -1, -2  # in place of a column of the map


class Heard(NamedTuple):
    """`levels` are of the map's access points.

    `novelty` is the share of a scan's strength that the survey never saw: from other access points, or
    above an access point's peak.
    """

    levels: csr_array
    novelty: np.ndarray


def as_levels(dbm: csr_array, zero_dbm: float) -> csr_array:
    """Decibels above `zero_dbm`, which lies just below the survey's weakest reading."""
    return with_values(dbm, (dbm.data - zero_dbm).clip(*LEVEL_RANGE))


@dataclass(frozen=True, eq=False)
class Preprocessor:
    """`columns` gives each of the survey's access points its column in the map, UNHEARD or CARRIED.

    `peaks` holds each column's strongest level.
    """

    access_points: AccessPoints
    columns: np.ndarray
    zero_dbm: float
    peaks: np.ndarray

    def targets(self, scans: Scans) -> np.ndarray:
        """The same as `columns`, for the access points of these scans."""
        return np.append(self.columns, UNHEARD)[self.access_points.columns(scans)]

    def read(self, scans: Scans) -> Heard:
        given, targets = as_levels(scans.dbm, self.zero_dbm), self.targets(scans)
        levels, _ = move_columns(given, targets, len(self.peaks))
        credible = row_sums(
            levels, strength(np.minimum(levels.data, self.peaks[levels.indices] + PEAK_MARGIN))
        )
        total = row_sums(given, strength(given.data) * (targets[given.indices] != CARRIED))
        return Heard(levels, 1 - credible / np.maximum(total, 1e-9))
