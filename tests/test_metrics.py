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
    truth = pd.DataFrame({"x": [0, 50, 100], "y": 0, "z": 0, "floor": 0})
    guessed, abstained = (adaloc.evaluate(truth, truth.assign(x=[1, 51, last])) for last in (10, np.nan))
    assert abstained["unknown"] == pytest.approx(100 / 3)
    assert abstained["mean_3d"] > guessed["mean_3d"] and abstained["floor_hit"] < guessed["floor_hit"]


def test_rows_pair_by_index_or_the_doubt_is_named():
    assert adaloc.evaluate(TRUTH, FOUND.iloc[[1, 2, 0]]).equals(adaloc.evaluate(TRUTH, FOUND))
    with pytest.raises(adaloc.InputError, match="shuffled"):
        adaloc.evaluate(TRUTH.iloc[[1, 2, 0]], FOUND)


def test_floors_may_be_names():
    truth, found = (pd.DataFrame({"x": [0], "y": 0, "floor": floor}) for floor in ("B1", "2nd"))
    assert adaloc.evaluate(truth, found)["evaal"] == 3 * 4


def test_an_array_pairs_by_order_on_either_side():
    order, space = [1, 2, 0], ["x", "y", "z"]
    assert adaloc.evaluate(TRUTH.iloc[order][space].to_numpy(), FOUND.iloc[order])["mean_3d"] == 38 / 3
    assert adaloc.evaluate(TRUTH.iloc[order], FOUND.iloc[order][space].to_numpy())["mean_3d"] == 38 / 3


def test_unknown_scans_at_one_spot_have_no_error_rather_than_none():
    metrics = adaloc.evaluate([[5, 5], [5, 5]], np.full((2, 2), np.nan))
    assert metrics["unknown"] == 100 and metrics[["mean_2d", "median_2d", "p95_2d"]].isna().all()


@pytest.mark.parametrize("side", [0, 1])
def test_heights_and_floors_are_not_invented(side):
    tables = [TRUTH, FOUND]
    tables[side] = tables[side][["x", "y"]]
    known = adaloc.evaluate(*tables).dropna()
    assert list(known.index) == ["scans", "unknown", "mean_2d", "median_2d", "rms_2d", "p95_2d"]


def test_a_floor_without_a_number_is_hit_by_name():
    truth = pd.DataFrame({"x": [0, 9], "y": 0, "floor": ["Lobby", "1"]})
    assert adaloc.evaluate(truth, truth)[["floor_hit", "evaal"]].tolist() == [100, 0]
    missed = adaloc.evaluate(truth, truth.assign(floor=1))
    assert missed["floor_hit"] == 50 and np.isnan(missed["evaal"])


def test_models_score_labels_without_heights():
    model = adaloc.KNNLocalizer().fit([[-40], [-80]], [[0, 0], [10, 0]])
    assert model.score([[-41]], [[3, 4]]) == -5
