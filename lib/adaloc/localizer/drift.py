"""Which access points have changed since the survey, judged from recent scans without labels."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from adaloc.localizer.changes import Comparison, compare
from adaloc.localizer.preprocessing import UNHEARD, Preprocessor, as_levels
from adaloc.localizer.radio_map import RadioMap, strength, with_values
from adaloc.scans import Scans, canonical_name, move_columns

SCANS = 1000  # compared with the map, evenly drawn from those given
TOLERANCE = 0.5  # less than in `changes`, as a report costs less than a replaced reading
DUE_SHARE = 0.15  # of the squared strength; with more from changed access points, a new survey is due

Locate = Callable[[csr_array], csr_array]  # from scans to the share of each fingerprint in their ground


def _compared(levels: csr_array, ignored: np.ndarray, radio_map: RadioMap, locate: Locate) -> Comparison:
    """What the map holds where the scans are believed to be, against what they heard."""
    trusted, _ = move_columns(levels, np.where(ignored, -1, np.arange(len(ignored))), len(ignored))
    expected = locate(trusted) @ (radio_map.strength_table() / radio_map.importance).tocsr()
    located = np.diff(trusted.indptr) > 0
    return compare(expected, with_values(levels, strength(levels.data)), located.astype(float), TOLERANCE)


def find_drift(scans: Scans, preprocessor: Preprocessor, radio_map: RadioMap, locate: Locate) -> pd.DataFrame:
    """See `Localizer.drift`."""
    sample = scans.take(np.flatnonzero(scans.heard)[:: 1 + len(scans) // SCANS])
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
