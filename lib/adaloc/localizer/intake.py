"""Scans as the localizer takes them in: levels in dB, in an order that does not depend on the input's."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from adaloc.localizer.radio_map import LEVEL_RANGE, find_places, strength, with_values
from adaloc.scans import AccessPoints, as_scans, training_set

PEAK_MARGIN = 3.0  # dB


class Heard(NamedTuple):
    """`levels` are of the access points that the survey heard.

    `novelty` is the share of a scan's strength that the survey never saw: from other access points, or
    above an access point's peak.
    """

    levels: csr_array
    novelty: np.ndarray
    row_labels: pd.Index | None


@dataclass(frozen=True, eq=False)
class Intake:
    """`columns` gives each of the survey's access points its column in the map, or −1 if never heard.

    `peaks` holds each column's strongest level.
    """

    access_points: AccessPoints
    columns: np.ndarray
    zero_dbm: float
    peaks: np.ndarray

    def read(self, rss: Any) -> Heard:
        given = as_scans(rss)
        levels = _levels(self.access_points.match(given).dbm, self.columns, self.zero_dbm)
        everything = with_values(given.dbm, (given.dbm.data - self.zero_dbm).clip(*LEVEL_RANGE))
        credible = with_values(levels, np.minimum(levels.data, self.peaks[levels.indices] + PEAK_MARGIN))
        known, total = (
            with_values(rows, strength(rows.data)) @ np.ones(rows.shape[1]) for rows in (credible, everything)
        )
        return Heard(levels, 1 - known / np.maximum(total, 1e-9), given.index)


def _levels(dbm: csr_array, columns: np.ndarray, zero_dbm: float) -> csr_array:
    targets = columns[dbm.indices]
    known = targets >= 0
    starts = np.concatenate([[0], np.cumsum(known)])[dbm.indptr]
    values = (dbm.data[known] - zero_dbm).clip(*LEVEL_RANGE)
    return csr_array(
        (values, targets[known], starts), shape=(dbm.shape[0], columns.max() + 1)
    ).sorted_indices()


class Training(NamedTuple):
    """The scans that hear something, sorted by place and total level, and where the silent ones were.

    `storey_names` has the building and floor of each storey.
    """

    intake: Intake
    storey_names: pd.DataFrame
    levels: csr_array
    places: np.ndarray
    points: np.ndarray
    storeys: np.ndarray
    silent: np.ndarray


def _columns(dbm: csr_array, places: np.ndarray, names: pd.Index | None) -> np.ndarray:
    """Access points ordered by what they hold. Whole numbers keep the sums free of the rows' order."""
    whole = with_values(dbm, np.rint(dbm.data * 16 + 4000).astype(np.int64)).T
    totals = whole @ np.ones(len(places), np.int64)
    by_name = np.zeros(len(totals)) if names is None else names.argsort().argsort()
    ranks = np.lexsort((by_name, whole @ places, totals)).argsort()
    return np.maximum(ranks - (totals == 0).sum(), -1)


def prepare(rss: Any, labels: Any) -> Training:
    """Check a survey and put it in its canonical order."""
    scans, labels = training_set(rss, labels)
    hears = np.diff(scans.dbm.indptr) > 0
    names = labels.loc[hears, ["building", "floor"]]
    codes = np.column_stack([pd.factorize(names[column].to_numpy(), sort=True)[0] for column in names])
    _, firsts, storeys = np.unique(codes, axis=0, return_index=True, return_inverse=True)
    storey_names = names.iloc[firsts].reset_index(drop=True)
    silent = labels.loc[~hears].merge(storey_names.reset_index(names="_storey"), on=["building", "floor"])

    dbm, points = scans.dbm[hears], labels.loc[hears, ["x", "y", "z"]].to_numpy()
    places, access_points = find_places(points, storeys), AccessPoints(scans)
    columns, zero_dbm = _columns(dbm, places, access_points.canonical), float(dbm.data.min() - 1)
    levels = _levels(dbm, columns, zero_dbm)
    intake = Intake(access_points, columns, zero_dbm, peaks=levels.max(axis=0).toarray())
    signature, totals = (levels @ np.sqrt(np.arange(levels.shape[1]) + 2), levels.sum(axis=1))
    order = np.lexsort((*points.T, signature, totals, places))
    where_silent = silent[["x", "y", "_storey"]].to_numpy(float)
    return Training(
        intake, storey_names, levels[order], places[order], points[order], storeys[order], where_silent
    )
