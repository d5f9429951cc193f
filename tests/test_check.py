import numpy as np
import pandas as pd
import pytest

from adaloc.labels import complete_labels
from adaloc.localizer.check import floor_summary, scan_flags
from adaloc.survey import Survey


@pytest.fixture
def survey():
    """Two floors with an access point each, and twenty scans along a corridor."""
    rng = np.random.default_rng(0)
    floors = np.repeat([-1, 3], 20)
    rss = rng.uniform(-90, -80, (40, 2)) + 30 * np.column_stack([floors < 0, floors > 0])
    labels = pd.DataFrame({"x": np.arange(40) % 20, "y": 1, "floor": floors, "building": "$\\x$ <b>"})
    return Survey(pd.DataFrame(rss, columns=["AP1", "AP2"]), complete_labels(labels))


def test_summary(survey):
    assert floor_summary(survey)[["floor", "scans", "positions"]].to_numpy().tolist() == [
        [-1, 20, 20],
        [3, 20, 20],
    ]


def test_planted_faults_are_found_and_nothing_else(survey):
    assert not scan_flags(survey).any(axis=None)
    survey.rss.iloc[0] = np.nan
    survey.rss.iloc[[2, 3]] = survey.rss.iloc[1].to_numpy()
    survey.labels.loc[[2, 4], "x"] = 1, 900
    survey.labels.loc[5, "z"] = 7
    survey.labels.loc[6, "floor"] = 3
    found = [np.flatnonzero(flag).tolist() for _, flag in scan_flags(survey).items()]
    assert found == [[0], [2], [3], [4], [5], [4, 6]]
