import numpy as np
import pandas as pd
import pytest

import adaloc

TRUTH = pd.DataFrame({"x": [0, 0, 10], "y": 0, "z": 0, "floor": 0, "building": ["A", "A", "B"]})
FOUND = pd.DataFrame({"x": [3, 3, 10], "y": [4, 4, 20], "z": [0, 12, 0], "floor": [0, 3, 0], "building": "A"})


def test_a_worked_example():
    # 2D errors 5, 5, 20; 3D errors 5, 13, 20; one scan three floors off, and one in the wrong building.
    expected = {
        "scans": 3, "unknown": 0, "building_hit": 200 / 3, "floor_hit": 100 / 3,
        "mean_2d": 10, "median_2d": 5, "rms_2d": np.sqrt(150), "p95_2d": 18.5,
        "mean_3d": 38 / 3, "median_3d": 13, "rms_3d": np.sqrt(198), "p95_3d": 19.3,
        "mean_2d_right_floor": 5, "mean_3d_known": 38 / 3, "evaal": (5 + 17 + 70) / 3, "ipin": 35,
    }  # fmt: skip
    assert adaloc.evaluate(TRUTH, FOUND).to_dict() == pytest.approx(expected)


def test_abstaining_on_the_worst_scan_improves_no_score():
    truth = pd.DataFrame({"x": [0, 50, 100], "y": 0})
    guessed, abstained = (
        adaloc.evaluate(truth, pd.DataFrame({"x": [1, 51, last], "y": 0})) for last in (10, np.nan)
    )
    assert abstained["unknown"] == pytest.approx(100 / 3)
    assert abstained["mean_3d"] > guessed["mean_3d"] and abstained["floor_hit"] < guessed["floor_hit"]


def test_rows_pair_by_index_or_the_doubt_is_named():
    assert adaloc.evaluate(TRUTH, FOUND.iloc[[1, 2, 0]]).equals(adaloc.evaluate(TRUTH, FOUND))
    with pytest.raises(adaloc.InputError, match="shuffled"):
        adaloc.evaluate(TRUTH.iloc[[1, 2, 0]], FOUND)


def test_floors_may_be_names():
    truth, found = (pd.DataFrame({"x": [0], "y": 0, "floor": floor}) for floor in ("B1", "2nd"))
    assert adaloc.evaluate(truth, found)["evaal"] == 3 * 4
