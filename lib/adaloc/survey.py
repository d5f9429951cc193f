"""A survey: scans, and where each was taken."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import vstack

from adaloc.errors import InputError, unknown
from adaloc.labels import as_table, in_order
from adaloc.scans import AccessPoints, Scans, as_scans

FAR = 50.0  # m; a position nearer than this to the middle of its floor is never far outside
NEARBY = 15.0  # m; positions this close to each other vouch for a wing


@dataclass(init=False, eq=False, repr=False)
class Survey:
    """Scans of one site.

    `rss` is scans × access points in dBm, NaN where not heard, and `scans` is the same as sparse rows,
    which every model takes too. `labels` has the same index, and the columns x, y, z (m), floor and
    building, with time, device, walk and room where known. `notes` says what a reader ignored or assumed.
    """

    _signals: Scans | pd.DataFrame
    labels: pd.DataFrame
    name: str
    simulated: bool
    notes: tuple[str, ...]

    def __init__(
        self,
        rss: Any = None,
        labels: Any = None,
        name: str = "survey",
        simulated: bool = False,
        notes: tuple[str, ...] = (),
        *,
        _signals: Any = None,  # lets dataclasses.replace copy a survey without building `rss`
    ) -> None:
        signals = _signals if rss is None else rss
        self._signals = signals if isinstance(signals, pd.DataFrame) else as_scans(signals)
        self.labels = as_table(in_order(labels, self._signals.index))
        self.name, self.simulated, self.notes = name, simulated, notes
        if len(self) != len(self.labels):
            raise InputError(f"Found {len(self)} scans but {len(self.labels)} labels. Give one to a scan.")
        if self._signals.index is not None and not isinstance(labels, pd.DataFrame):
            self.labels.index = self._signals.index

    def __len__(self) -> int:
        return len(self._signals)

    def __repr__(self) -> str:
        return f"<Survey {self.title}: {len(self)} scans × {self._signals.shape[1]} access points>"

    def __getstate__(self) -> dict[str, Any]:
        """Workers and cache keys get the sparse rows, whether or not `rss` was built."""
        return vars(self) | {"_signals": self.scans}

    @property
    def rss(self) -> pd.DataFrame:
        """Built on first use. From then on it holds the survey's signals, so edits to it count."""
        if isinstance(self._signals, Scans):
            self._signals = self._signals.to_frame().set_axis(self.labels.index)
        return self._signals

    @property
    def scans(self) -> Scans:
        """The readings that were heard, in memory that grows only with their number."""
        return as_scans(self._signals)

    @property
    def title(self) -> str:
        """The name as figures and tables show it."""
        return f"{self.name} (simulated)" if self.simulated else self.name

    @property
    def has_positions(self) -> bool:
        """False for scans that came without labels or with rooms alone, or whose labels are withheld."""
        return "x" in self.labels and bool(self.labels["x"].notna().any())

    def take(self, rows: Any) -> "Survey":
        """The scans at these row numbers, or where this mask is true."""
        rows = np.arange(len(self))[np.asarray(rows) if len(rows) else []]
        return replace(self, _signals=self._signals.take(rows), labels=self.labels.iloc[rows])

    def select(self, building: Any = None, floor: Any = None) -> "Survey":
        """The scans of one building or floor."""
        chosen = self
        for column, value in (("building", building), ("floor", floor)):
            if value is not None:
                present = chosen.labels[column]
                matches = present.isin([value]) | (present.astype(str) == str(value))
                if not matches.any():
                    raise unknown(column, value, sorted(present.unique()))
                chosen = chosen.take(matches)
        return chosen

    def heard_only(self) -> "Survey":
        """Without the access points that no scan heard."""
        scans = self.scans
        heard = np.bincount(scans.dbm.indices, minlength=scans.dbm.shape[1]) > 0
        return replace(self, _signals=scans.only(heard))


def join(surveys: list[Survey]) -> Survey:
    """Surveys of one site as one, with access points matched by name and rows numbered from 0."""
    parts = [survey.scans for survey in surveys]
    known = parts[0].access_points
    for part in parts[1:]:
        if known.names is not None and part.names is not None:
            names = known.names.append(part.names[known.columns(part) < 0]).rename(known.names.name)
            known = AccessPoints(names, len(names))
    dbm = vstack([known.match(part).dbm for part in parts], format="csr")
    labels = pd.concat([survey.labels for survey in surveys], ignore_index=True)
    notes = tuple(note for survey in surveys for note in survey.notes)
    return replace(surveys[0], _signals=Scans(dbm, known.names, labels.index), labels=labels, notes=notes)


def far_outside(labels: pd.DataFrame) -> np.ndarray:
    """Which positions lie far outside the rest of their floor, as a mistyped coordinate does.

    Far is over `FAR` m from the floor's middle, and five times as far as three quarters of its positions.
    A wing is not outside, however far: three positions near each other vouch for it.
    """
    places = labels.reindex(columns=["x", "y", "floor", "building"]).reset_index(drop=True)
    outside = np.zeros(len(places), dtype=bool)
    for _, building in places.dropna(subset=["x", "y"]).groupby("building", dropna=False):
        everywhere = building[["x", "y"]].drop_duplicates().to_numpy(float)
        for _, floor in building.groupby("floor", dropna=False):
            points, surveyed = floor[["x", "y"]].to_numpy(float), floor[["x", "y"]].drop_duplicates()
            # A floor of a few positions says too little about its own extent.
            rest = surveyed.to_numpy(float) if len(surveyed) > 3 else everywhere
            middle = np.median(rest, axis=0)
            spread = np.quantile(np.hypot(*(rest - middle).T), 0.75, method="lower")
            far = np.hypot(*(points - middle).T) > max(FAR, 5 * spread)
            if far.any():
                outside[floor.index[far]] = _alone(points[far], everywhere)
    return outside


def _alone(points: np.ndarray, positions: np.ndarray) -> np.ndarray:
    from scipy.spatial import KDTree  # slow to import, and seldom needed

    tree = KDTree(positions)
    spacing = np.median(tree.query(positions, k=2)[0][:, 1])
    return tree.query(points, k=3)[0][:, 2] > max(NEARBY, 3 * spacing)
