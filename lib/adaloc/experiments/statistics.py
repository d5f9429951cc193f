"""Seeds, intervals, and whether a difference is within noise."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import stats

from adaloc.errors import InputError


def seed_range(seed: int, repeats: int) -> range:
    if not (isinstance(seed, int) and isinstance(repeats, int) and seed >= 0 and repeats >= 1):
        raise InputError(f"Expected a whole seed from 0 and repeats from 1, found {seed!r} and {repeats!r}.")
    return range(seed, seed + repeats)


def half_width(values: pd.Series) -> float:
    """Half the width of Student's 95% interval for the mean; NaN for one value."""
    values = values.dropna()
    return round(float(stats.t.ppf(0.975, len(values) - 1) * values.sem()), 10) if len(values) > 1 else np.nan


def over_seeds(table: pd.DataFrame, by: Sequence[str], intervals: Sequence[str]) -> pd.DataFrame:
    """The mean of each column over the seeds. With several, each of `intervals` gets a `_ci` column."""
    groups = table.drop(columns="seed").groupby(list(by), sort=False)
    means = groups.mean()
    if table["seed"].nunique() > 1:
        for name in intervals:
            means.insert(means.columns.get_loc(name) + 1, f"{name}_ci", groups[name].agg(half_width))
    return means.reset_index()


def ranking(table: pd.DataFrame, order: Sequence[str], unit: Sequence[str], value: str) -> pd.DataFrame:
    """Each model of `order` less the next, paired by seed and `unit` (a scan, or a building).

    The 95% interval joins the spread over seeds with that over units. With one of each, there is no verdict.
    """
    wide = table.pivot_table(value, ["seed", *unit], "model")
    rows = []
    for first, second in pairwise(model for model in order if model in wide):
        gap = (wide[first].astype(float) - wide[second]).dropna()
        parts = [half_width(gap.groupby(level).mean()) for level in ("seed", list(unit))]
        width = np.nan if np.isnan(parts).all() else np.hypot(*np.nan_to_num(parts))
        rows.append((first, second, gap.mean(), width, None if np.isnan(width) else abs(gap.mean()) <= width))
    return pd.DataFrame(rows, columns=["first", "second", "difference", "ci", "within_noise"])
