"""A survey: scans, and where each was taken."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from adaloc.errors import InputError, unknown

PLACE = ["x", "y", "z", "floor", "building"]


def complete_labels(labels: Any) -> pd.DataFrame:
    """Labels with x, y, z, floor and building first. Only x and y are needed; the others default to 0.

    An array is read as the columns x, y[, z[, floor[, building]]].
    """
    if not isinstance(labels, pd.DataFrame):
        table = np.asarray(labels, dtype=float)
        if table.ndim != 2 or not 2 <= table.shape[1] <= len(PLACE):
            raise InputError(f"Expected labels with 2 to 5 columns (x, y, ...), found shape {table.shape}.")
        labels = pd.DataFrame(table, columns=PLACE[: table.shape[1]])
    if not {"x", "y"} <= set(labels.columns):
        raise InputError(f"Labels need the columns x and y; found {list(labels.columns)}.")
    defaults = {"z": 0.0, "floor": 0, "building": 0}
    labels = labels.assign(**{name: value for name, value in defaults.items() if name not in labels})
    labels = labels.astype({"x": float, "y": float, "z": float})
    bad = ~np.isfinite(labels[PLACE[:3]].to_numpy()).all(axis=1) | labels[PLACE[3:]].isna().any(axis=1)
    if bad.any() and bad.all() and labels["x"].isna().all():
        raise InputError(
            "These scans' positions are withheld or missing, so they cannot be scored or learned."
        )
    if bad.any():
        raise InputError(
            f"{bad.sum()} scans lack a position, floor or building (the first is row {bad.idxmax()!r}). "
            "Fill them in or drop those scans."
        )
    return labels[PLACE + [name for name in labels.columns if name not in PLACE]]


@dataclass(frozen=True, eq=False)
class Survey:
    """Scans of one site.

    `rss` is scans × access points in dBm, NaN where not heard. `labels` has the same index, and the
    columns x, y, z (m), floor and building, with time and device where known. `notes` says what a
    reader ignored or assumed.
    """

    rss: pd.DataFrame
    labels: pd.DataFrame
    name: str = "survey"
    simulated: bool = False
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.rss)

    def __repr__(self) -> str:
        return f"<Survey {self.title}: {len(self)} scans × {self.rss.shape[1]} access points>"

    @property
    def title(self) -> str:
        """The name as figures and tables show it."""
        return f"{self.name} (simulated)" if self.simulated else self.name

    @property
    def has_positions(self) -> bool:
        """False for scans that came without labels, or whose labels are withheld."""
        return "x" in self.labels and bool(self.labels["x"].notna().any())

    def take(self, rows: Any) -> "Survey":
        """The scans at these row numbers, or where this mask is true."""
        rows = np.asarray(rows)
        return replace(self, rss=self.rss.iloc[rows], labels=self.labels.iloc[rows])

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
        return replace(self, rss=self.rss.loc[:, self.rss.notna().any()])


def join(surveys: list[Survey]) -> Survey:
    """Several surveys of one site as one, with access points matched by name."""
    return replace(
        surveys[0],
        rss=pd.concat([survey.rss for survey in surveys], ignore_index=True),
        labels=pd.concat([survey.labels for survey in surveys], ignore_index=True),
        notes=tuple(note for survey in surveys for note in survey.notes),
    )
