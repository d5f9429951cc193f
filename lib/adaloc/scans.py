"""Scans as models see them: sparse, with access points matched by name."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from adaloc.access_points import canonical_name
from adaloc.errors import InputError
from adaloc.sparse import sparse_rows
from adaloc.survey import complete_labels

NOT_HEARD = -110.0  # what Laska et al. fill in
PLAUSIBLE_DBM = (-150.0, 30.0)


@dataclass(frozen=True, eq=False)
class Scans:
    """`dbm` stores exactly the readings that were heard. `names` and `index` are None for a bare array."""

    dbm: csr_array
    names: pd.Index | None
    index: pd.Index | None

    def __len__(self) -> int:
        return self.dbm.shape[0]

    def above(self, level: float) -> csr_array:
        """Decibels above `level`: 0 when not heard, or weaker."""
        values = np.maximum(self.dbm.data - level, 0)
        return csr_array((values, self.dbm.indices, self.dbm.indptr), shape=self.dbm.shape)


def as_scans(rss: Any) -> Scans:
    """Scans from a DataFrame, an array (NaN where not heard) or a list of {bssid: dBm}."""
    if isinstance(rss, Scans):
        return rss
    if isinstance(rss, Mapping | pd.Series):
        rss = [dict(rss)]
    try:
        if isinstance(rss, pd.DataFrame):
            scans = Scans(sparse_rows(rss.to_numpy(dtype=float)), rss.columns, rss.index)
        elif isinstance(rss, list | tuple) and all(isinstance(scan, Mapping) for scan in rss):
            scans = _from_mappings(rss)
        else:
            scans = Scans(sparse_rows(np.atleast_2d(np.asarray(rss, dtype=float))), None, None)
    except (TypeError, ValueError) as error:
        raise InputError(f"Expected scans × access points in dBm, NaN where not heard: {error}") from None
    for value in (scans.dbm.data.min(initial=0), scans.dbm.data.max(initial=0)):
        if not PLAUSIBLE_DBM[0] <= value <= PLAUSIBLE_DBM[1]:
            raise InputError(
                f"Expected signal strengths in dBm, found {value:g}. If that means not heard, "
                "replace it with NaN, or read the file with adaloc.read_survey."
            )
    # A few true readings of 0 dBm occur. A table with many, and no gap, was filled with zeros.
    if scans.dbm.nnz == np.prod(scans.dbm.shape) > 3 and np.mean(scans.dbm.data == 0) > 0.2:
        raise InputError("Many readings are exactly 0 dBm. If that means not heard, replace them with NaN.")
    return scans


def _from_mappings(scans: Any) -> Scans:
    names: dict[str, int] = {}
    values: list[float] = []
    columns, starts = [], [0]
    for scan in scans:
        heard = {canonical_name(name): float(dbm) for name, dbm in scan.items() if not pd.isna(dbm)}
        values += heard.values()
        columns += [names.setdefault(name, len(names)) for name in heard]
        starts.append(len(values))
    dbm = csr_array((np.array(values), np.array(columns, int), starts), shape=(len(scans), len(names)))
    return Scans(dbm.sorted_indices(), pd.Index(list(names)), None)


def _canonical(names: pd.Index) -> pd.Index:
    found = pd.Index([canonical_name(name) for name in names])
    if found.has_duplicates:
        raise InputError(f"The access point {found[found.duplicated()][0]!r} has two columns. Keep one.")
    return found


class AccessPoints:
    """The access points of a model's training scans, which later scans are matched to."""

    def __init__(self, scans: Scans) -> None:
        self.names, self.count = scans.names, scans.dbm.shape[1]
        self.canonical = None if scans.names is None else _canonical(scans.names)

    def match(self, rss: Any) -> Scans:
        """The scans in the training columns. Access points that training never listed are dropped."""
        scans = as_scans(rss)
        if scans.names is None or self.canonical is None:
            if scans.names is not None and not isinstance(scans.names, pd.RangeIndex):
                raise InputError("The model was fitted on an array, so it knows no names. Pass an array.")
            if scans.dbm.shape[1] != self.count:
                raise InputError(
                    f"Expected {self.count} access points as in training, found {scans.dbm.shape[1]}. "
                    "Pass DataFrames to match them by name."
                )
            return scans
        if scans.names.equals(self.names):
            return scans
        target = self.canonical.get_indexer(_canonical(scans.names))
        columns = target[scans.dbm.indices]
        known = columns >= 0
        starts = np.concatenate([[0], np.cumsum(known)])[scans.dbm.indptr]
        dbm = csr_array((scans.dbm.data[known], columns[known], starts), shape=(len(scans), self.count))
        return replace(scans, dbm=dbm.sorted_indices(), names=self.names)


def in_order(labels: pd.DataFrame, index: pd.Index | None) -> pd.DataFrame:
    """The labels in the scans' order, if both have the same index in another order."""
    if index is None or index.equals(labels.index) or not (index.is_unique and labels.index.is_unique):
        return labels
    if not index.isin(labels.index).all():
        return labels
    if isinstance(index, pd.RangeIndex) and (index.start, index.step) == (0, 1):
        raise InputError(
            "The labels are shuffled and the scans are numbered from 0, so rows could pair by order or by "
            "index. Give both the same index, or sort the labels' index."
        )
    return labels.loc[index]


def training_set(rss: Any, labels: Any) -> tuple[Scans, pd.DataFrame]:
    """Checked scans, and complete labels in the same order."""
    scans, labels = as_scans(rss), complete_labels(labels)
    if len(scans) != len(labels):
        raise InputError(f"Found {len(scans)} scans but {len(labels)} labels. Give one label to a scan.")
    if not scans.dbm.nnz:
        raise InputError(f"None of the {len(scans)} training scans hears an access point.")
    return scans, in_order(labels, scans.index)
