"""Scans as readers and models share them: sparse, checked, and with access points matched by name."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from adaloc.errors import InputError
from adaloc.labels import complete_labels, in_order, looks_like_degrees

NOT_HEARD = -110.0  # what Laska et al. fill in
PLAUSIBLE_DBM = (-150.0, 30.0)

# Words around a BSSID say that its column holds signals. R and MATLAB put an x before a digit.
_SIGNAL = r"(?:wi-?fi|wlan|bssid|mac|w?ap|rssi?|signal|level|dbm)"
_NETWORK = r"(?!freq|channel|snr|noise)[^:]*[g-z][^:]*[\-_ ](?=(?:\w\w:){5})"  # its name, as in "eduroam "
_BSSID = re.compile(
    rf"(?:(?:{_SIGNAL}[:\-_. ]?)*x?|{_NETWORK})"
    r"((?:[0-9a-f]{1,2}[:\-_. ]){5}[0-9a-f]{1,2}|(?:[0-9a-f]{4}\.){2}[0-9a-f]{4}|[0-9a-f]{12})"
    rf"(?:[\-_. ]\(?{_SIGNAL}\)?)*"
)
_UNNAMED = re.compile(r"(\d+) unnamed columns")


def is_bssid(name: object) -> bool:
    """Whether this is a MAC address, in any of its usual spellings."""
    return _BSSID.fullmatch(str(name).strip().lower()) is not None


def canonical_name(name: object) -> str:
    """A BSSID in lower case with colons. Any other name only loses the spaces around it.

    >>> canonical_name("wifi-A4-2B-B0-11-C-E2"), canonical_name(" WAP001")
    ('a4:2b:b0:11:0c:e2', 'WAP001')
    """
    text = str(name).strip()
    if bssid := _BSSID.fullmatch(text.lower()):
        return ":".join(byte.zfill(2) for byte in re.findall("[0-9a-f]{1,2}", bssid[1]))
    return text


def positional_names(count: int) -> pd.Index:
    """WAP001, WAP002, ... for a file that does not name its access points.

    The index's own name records the file's width, which so outlives slicing and a trip through pandas.
    """
    return pd.Index([f"WAP{number:03d}" for number in range(1, count + 1)], name=f"{count} unnamed columns")


def unnamed_columns(names: pd.Index | None) -> int | None:
    """The width of the file that these positional names come from, or None for real names."""
    width = None if names is None else _UNNAMED.fullmatch(str(names.name))
    return int(width[1]) if width else None


@dataclass(frozen=True, eq=False)
class Scans:
    """`dbm` stores exactly the readings that were heard. `names` and `index` are None for a bare array."""

    dbm: csr_array
    names: pd.Index | None
    index: pd.Index | None

    def __len__(self) -> int:
        return self.dbm.shape[0]

    @property
    def shape(self) -> tuple[int, int]:
        return self.dbm.shape

    @property
    def heard(self) -> np.ndarray:
        """The number of readings in each scan."""
        return np.diff(self.dbm.indptr)

    @property
    def access_points(self) -> "AccessPoints":
        return AccessPoints(self.names, self.shape[1])

    def above(self, level: float) -> csr_array:
        """Decibels above `level`: 0 when not heard, or weaker."""
        values = np.maximum(self.dbm.data - level, 0)
        return csr_array((values, self.dbm.indices, self.dbm.indptr), shape=self.dbm.shape)

    def take(self, rows: Any) -> "Scans":
        """The scans at these row numbers, or where this mask is true."""
        rows = np.arange(len(self))[rows]
        return Scans(self.dbm[rows], self.names, None if self.index is None else self.index[rows])

    def only(self, wanted: np.ndarray) -> "Scans":
        """With just the access points where this mask is true."""
        dbm, _ = move_columns(self.dbm, np.where(wanted, np.cumsum(wanted) - 1, -1), int(wanted.sum()))
        return Scans(dbm, None if self.names is None else self.names[wanted], self.index)

    def to_frame(self) -> pd.DataFrame:
        """Scans × access points in dBm, NaN where not heard."""
        table = np.full(self.dbm.shape, np.nan)
        table[np.repeat(np.arange(len(self)), self.heard), self.dbm.indices] = self.dbm.data
        return pd.DataFrame(table, self.index, self.names, copy=False)


def move_columns(dbm: csr_array, targets: np.ndarray, count: int) -> tuple[csr_array, np.ndarray]:
    """Column j moved to `targets[j]` of `count`, or dropped at −1; and how many readings each scan lost."""
    columns = targets[dbm.indices].astype(dbm.indices.dtype)
    kept = columns >= 0
    starts = np.concatenate([[0], np.cumsum(kept)])[dbm.indptr].astype(dbm.indptr.dtype)
    moved = csr_array((dbm.data[kept], columns[kept], starts), shape=(dbm.shape[0], count))
    moved.sort_indices()
    return moved, np.diff(dbm.indptr - starts)


def as_scans(rss: Any) -> Scans:
    """Checked scans from a DataFrame, an array or a list of {bssid: dBm}. NaN and −110 are not heard."""
    if isinstance(rss, Scans):
        return rss
    scans = _sparse(rss)
    for value in (scans.dbm.data.min(initial=0), scans.dbm.data.max(initial=0)):
        if not PLAUSIBLE_DBM[0] <= value <= PLAUSIBLE_DBM[1]:
            raise InputError(
                f"Expected signal strengths in dBm, found {value:g}. If that means not heard, "
                "replace it with NaN, or read the file with adaloc.read_survey."
            )
    if (fill := gap_filler(scans.dbm)) is not None:
        raise InputError(
            f"Many readings are exactly {fill:g} dBm. If that means not heard, replace them with NaN."
        )
    return scans


def _sparse(rss: Any) -> Scans:
    if isinstance(rss, Mapping | pd.Series):
        rss = [dict(rss)]
    try:
        if isinstance(rss, list | tuple) and all(isinstance(scan, Mapping) for scan in rss):
            return _from_mappings(rss)
        from adaloc.sparse import sparse_rows  # loads Numba, which scans read from files do not need

        if isinstance(rss, pd.DataFrame):
            return Scans(sparse_rows(rss.to_numpy(dtype=float), NOT_HEARD), rss.columns, rss.index)
        return Scans(sparse_rows(np.atleast_2d(np.asarray(rss, dtype=float)), NOT_HEARD), None, None)
    except (TypeError, ValueError) as error:
        raise InputError(f"Expected scans × access points in dBm, NaN where not heard: {error}") from None


def gap_filler(dbm: csr_array) -> float | None:
    """0, or a weakest value such as −100, if it stands where "not heard" should. A few of either are real."""
    readings = dbm.data
    if len(readings) < 4:
        return None
    gaps = dbm.shape[0] * dbm.shape[1] - len(readings)
    usual = min(gaps, len(readings) / 2)
    if dbm.shape[0] == 1:  # a lone scan may list only what it heard
        usual = max(usual, len(readings) / 5)
    if np.count_nonzero(readings == 0) > usual:
        return 0.0
    weakest = readings.min()
    count = int(np.count_nonzero(readings == weakest))
    if weakest > -99 or count <= max(usual, 2):
        return None
    # True readings thin out towards the weakest, whereas a filler stands out from those just above it.
    just_above = int(np.count_nonzero(readings <= weakest + 3)) - count
    return float(weakest) if count > min(just_above, len(readings) / 5) else None


def _from_mappings(scans: Any) -> Scans:
    spelled = {name: canonical_name(name) for name in {name for scan in scans for name in scan}}
    names: dict[str, int] = {}
    values: list[float] = []
    columns, starts = [], [0]
    for scan in scans:
        readings = {spelled[name]: float(dbm) for name, dbm in scan.items() if not pd.isna(dbm)}
        heard = {name: dbm for name, dbm in readings.items() if dbm != NOT_HEARD}
        values += heard.values()
        columns += [names.setdefault(name, len(names)) for name in heard]
        starts.append(len(values))
    dbm = csr_array((np.array(values), np.array(columns, int), starts), shape=(len(scans), len(names)))
    return Scans(dbm.sorted_indices(), pd.Index(list(names)), None)


def _canonical(names: pd.Index) -> pd.Index:
    found = pd.Index([canonical_name(name) for name in names.tolist()], dtype=object)
    if found.has_duplicates:
        raise InputError(f"The access point {found[found.duplicated()][0]!r} has two columns. Keep one.")
    return found


class AccessPoints:
    """The access points of a model's training scans, which later scans are matched to."""

    def __init__(self, names: pd.Index | None, count: int) -> None:
        self.names, self.count = names, count
        self.canonical = None if names is None else _canonical(names)

    def columns(self, scans: Scans) -> np.ndarray:
        """The training column of each of the scans' access points, or −1 if training never listed it."""
        if scans.names is None or self.canonical is None:
            if scans.names is not None and not isinstance(scans.names, pd.RangeIndex):
                raise InputError("The model was fitted on an array, so it knows no names. Pass an array.")
            self._require_width(scans.dbm.shape[1], self.count)
            return np.arange(self.count)
        if scans.names.equals(self.names):
            return np.arange(self.count)
        if width := unnamed_columns(scans.names):
            self._require_width(width, unnamed_columns(self.names) or self.count)
        return self.canonical.get_indexer(_canonical(scans.names))

    def match(self, rss: Any) -> Scans:
        """The scans in the training columns. Access points that training never listed are dropped."""
        scans = as_scans(rss)
        columns = self.columns(scans)
        if np.array_equal(columns, np.arange(self.count)):
            return scans
        return Scans(move_columns(scans.dbm, columns, self.count)[0], self.names, scans.index)

    @staticmethod
    def _require_width(found: int, expected: int) -> None:
        if found != expected:
            raise InputError(
                f"Expected {expected} access points as in training, found {found} unnamed columns. "
                "Are the scans of the same site? If so, name the access points, to match them by name."
            )


def training_set(rss: Any, labels: Any, rooms_suffice: bool = False) -> tuple[Scans, pd.DataFrame]:
    """Checked scans, and complete labels in the same order. An array of labels gets the scans' index."""
    scans, has_index = as_scans(rss), isinstance(labels, pd.DataFrame)
    labels = complete_labels(in_order(labels, scans.index), rooms_suffice)
    if len(scans) != len(labels):
        raise InputError(f"Found {len(scans)} scans but {len(labels)} labels. Give one label to a scan.")
    if not scans.dbm.nnz:
        raise InputError(f"None of the {len(scans)} training scans hears an access point.")
    if looks_like_degrees(labels["x"], labels["y"]):
        raise InputError(
            "x and y look like degrees: the survey is under 0.05 across. Give them in metres, or read the "
            "file with adaloc.read_survey, which projects the columns longitude and latitude."
        )
    return scans, labels if has_index or scans.index is None else labels.set_axis(scans.index)
