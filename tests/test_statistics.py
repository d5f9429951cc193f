import numpy as np
import pandas as pd
import pytest

from adaloc.experiments.statistics import grouped_half_width, ranks


@pytest.mark.parametrize(("positions", "most_scans"), [(60, 1), (25, 20), (8, 20)])
def test_the_interval_covers_a_known_mean_also_when_scans_repeat_positions(positions, most_scans):
    random, covered = np.random.default_rng(0), []
    for _ in range(300):
        groups = np.repeat(
            np.arange(positions), random.integers(-(-most_scans // 2), most_scans + 1, positions)
        )
        errors = random.gamma(3, 1.5, positions)[groups] + random.exponential(0.5, len(groups))  # mean 5
        covered.append(abs(errors.mean() - 5) <= grouped_half_width(errors, groups))
    assert 0.92 <= np.mean(covered) <= 0.98


def test_copies_of_a_scan_do_not_narrow_the_interval():
    errors, groups = np.random.default_rng(0).gamma(2, 2, 30), np.arange(30)
    assert grouped_half_width(errors.repeat(9), groups.repeat(9)) == pytest.approx(
        grouped_half_width(errors, groups)
    )


@pytest.mark.parametrize("misses", range(12))
def test_a_few_misses_give_a_finite_interval(misses):
    assert grouped_half_width((np.arange(40) >= misses) * 1.0, np.arange(40)) < 0.25


def test_ranks_agree_with_demsars_critical_difference():
    # For three models, his Table 5 gives q = 2.343: over 11 sets, a gap of 2.343 × √(2 / 11) = 0.999 ranks.
    table = ranks(pd.DataFrame([[1.0, 2, 3]] * 11, columns=list("abc")))
    assert table["mean_rank"].tolist() == [1, 2, 3] and table.loc["b", "p_to_first"] == pytest.approx(
        0.05, abs=1e-3
    )
