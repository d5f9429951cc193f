"""Seeds, intervals, and whether a difference is within noise."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats

from adaloc.errors import InputError

RESAMPLES = 1999
FULL_WEIGHT = 20  # validation scans; in a mean, a floor or building with fewer weighs less in proportion
FEW = 10  # groups; resampling fewer says too little about their tails


def seed_range(seed: int, repeats: int) -> range:
    if not (isinstance(seed, int) and isinstance(repeats, int) and seed >= 0 and repeats >= 1):
        raise InputError(f"Expected a whole seed from 0 and repeats from 1, found {seed!r} and {repeats!r}.")
    return range(seed, seed + repeats)


def half_width(values: pd.Series) -> float:
    """Half the width of Student's 95% interval for the mean; NaN for one value."""
    values = values.dropna()
    return round(float(stats.t.ppf(0.975, len(values) - 1) * values.sem()), 10) if len(values) > 1 else np.nan


def grouped_half_width(values: np.ndarray, groups: np.ndarray) -> float:
    """Half the width of the 95% interval for a mean over scans, of which only whole groups are independent.

    This is the symmetric bootstrap-t over groups, or Student's t for a few of them. NaN for one group.
    """
    _, codes = np.unique(groups, return_inverse=True)
    sums, sizes = np.bincount(codes, values - values.mean()), np.bincount(codes).astype(float)
    if len(sizes) < 2 or np.isnan(sums).any():
        return np.nan

    def studentized(sums: np.ndarray, sizes: np.ndarray, axis: int = -1) -> np.ndarray:
        mean = sums.sum(axis, keepdims=True) / sizes.sum(axis, keepdims=True)
        return np.abs(sums.sum(axis)) / np.linalg.norm(sums - mean * sizes, axis=axis).clip(1e-100)

    multiple = stats.t.ppf(0.975, len(sizes) - 1) * np.sqrt(len(sizes) / (len(sizes) - 1))
    # With few groups that differ from the rest, many resamples have no spread to divide by.
    if len(sizes) >= FEW and len(sizes) - stats.mode((sums / sizes).round(9)).count >= FEW / 2:
        options = {"n_resamples": RESAMPLES, "batch": 100, "method": "percentile", "random_state": 0}
        resampled = stats.bootstrap((sums, sizes), studentized, paired=True, **options)
        multiple = np.quantile(resampled.bootstrap_distribution, 0.95)
    return float(multiple * np.linalg.norm(sums) / sizes.sum())


def mean_and_interval(rows: pd.DataFrame, value: str) -> tuple[float, float]:
    """The mean of a column, and half its 95% interval: over each scan's `group`, and over any `seed`."""
    values = rows[value].astype(float)
    if values.isna().any():
        return np.nan, np.nan
    over_groups = grouped_half_width(values.to_numpy(), rows["group"].to_numpy())
    across_seeds = np.nan_to_num(half_width(values.groupby(rows["seed"]).mean()))
    return values.mean(), np.hypot(over_groups, across_seeds)


def ranks(errors: pd.DataFrame) -> pd.DataFrame:
    """From independent data sets × models: each model's mean rank, and the p-value of its gap to the first.

    This is Nemenyi's test, which allows for comparing every pair of models.
    """
    sets, models = errors.shape
    mean_ranks = errors.round(9).rank(axis="columns").mean()
    gaps = (mean_ranks - mean_ranks.min()) / np.sqrt(models * (models + 1) / (12 * sets))
    p_values = stats.studentized_range.sf(gaps, models, np.inf) if min(sets, models) > 1 else np.nan
    return pd.DataFrame({"mean_rank": mean_ranks, "p_to_first": p_values})


def over_seeds(table: pd.DataFrame, by: Sequence[str], intervals: Sequence[str]) -> pd.DataFrame:
    """The mean of each column over the seeds. With several, each of `intervals` gets a `_ci` column."""
    groups = table.drop(columns="seed").groupby(list(by), sort=False)
    means = groups.mean()
    if table["seed"].nunique() > 1:
        for name in intervals:
            means.insert(means.columns.get_loc(name) + 1, f"{name}_ci", groups[name].agg(half_width))
    return means.reset_index()


def margins(rows: pd.DataFrame, value: str, unit: Sequence[str], lower: bool = False) -> pd.DataFrame:
    """Each model's `lead` over each other in `value`, paired by seed and by the `unit` columns.

    `ci` is half its 95% interval over the seeds and the units, or the `group`s of units if that is one of
    the columns; it is infinite for a single unit. A sweep's rows weigh by their `scans`, as in its table.
    """
    keys = ["seed", *unit]
    wide = rows.pivot_table(value, keys, "model", sort=False).astype(float)
    if "scans" in rows:
        weights = rows.groupby(keys)["scans"].first().clip(upper=FULL_WEIGHT)
        wide = wide.reindex(weights.index.repeat(weights))
    pairs = []
    for first, second in combinations(wide, 2):
        both = wide[[first, second]].dropna()
        gaps = (both[first] - both[second]).rename("gap").reset_index()
        if "group" not in unit:
            gaps["group"] = gaps.groupby(list(unit)).ngroup()
        gap, ci = mean_and_interval(gaps, "gap")
        own, other = both.groupby("seed").mean().mean()
        lead = -gap if lower else gap
        pairs += [(first, second, own, other, lead, ci), (second, first, other, own, -lead, ci)]
    columns = ["first", "second", "first_value", "second_value", "lead", "ci"]
    return pd.DataFrame(pairs, columns=columns).fillna({"ci": np.inf})


def leaders(pairs: pd.DataFrame, without: Sequence[str] = ()) -> str:
    """The best model of `margins`, then those that it does not beat beyond noise, as in "SVM ≈ DNN"."""
    pairs = pairs[~pairs["first"].isin(without) & ~pairs["second"].isin(without)]
    best = pairs.groupby("first")["lead"].min().idxmax()
    tied = pairs[(pairs["first"] == best) & (pairs["lead"] <= pairs["ci"])].sort_values("lead")
    return " ≈ ".join([best, *tied["second"]])


def grows(sizes: pd.Series, values: pd.Series) -> tuple[bool, float]:
    """Whether the values rise with the sizes beyond noise (one-sided, at 5%), and their rank correlation."""
    test = stats.spearmanr(sizes, values, alternative="greater")
    return bool(test.pvalue < 0.05), float(test.statistic)
