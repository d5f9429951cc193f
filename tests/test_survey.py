from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import adaloc
from adaloc.scans import Scans
from adaloc.survey import far_outside, join

READINGS = [{"a": -40, "b": 0}, {}, {"c": -70, "a": -50}]
PLACES = [[0, 0], [1, 0], [2, 0]]


def test_the_table_is_built_on_first_use_only(monkeypatch):
    with monkeypatch.context() as patch:
        patch.delattr(Scans, "to_frame")
        survey = replace(adaloc.Survey(READINGS, PLACES), name="hall")
        survey = join([survey.take([2]).heard_only(), survey.take([True, True, False])])
        assert repr(survey) == "<Survey hall: 3 scans × 3 access points>"
    expected = pd.DataFrame([READINGS[2], *READINGS[:2]], dtype=float)
    pd.testing.assert_frame_equal(survey.rss, expected, check_like=True)
    assert survey.labels["x"].tolist() == [2, 0, 1]


def test_edits_to_the_table_reach_the_scans():
    survey = adaloc.Survey(READINGS, PLACES)
    survey.rss.loc[1, "b"] = -33
    assert survey.take([1]).scans.dbm.data.tolist() == [-33]
    assert replace(survey, rss=survey.rss - 1).scans.dbm.data.min() == -71


def floor_with(*extra, origin=(0, 0)):
    points = np.random.default_rng(0).uniform([100, 0], [160, 20], (200, 2)) + origin
    return pd.DataFrame([*points, *extra], columns=["x", "y"])


@pytest.mark.parametrize(
    "labels",
    [floor_with([1272.4, 9]), floor_with(*[[0, 0]] * 300, [0, 0], origin=(293_000, 5_629_000))],
)
def test_mistyped_positions_are_far_outside_however_many_scans_they_have(labels):
    assert far_outside(labels).tolist() == [False] * 200 + [True] * (len(labels) - 200)


def test_a_far_wing_another_building_and_rooms_are_not_outside():
    wing = floor_with(*[[600 + 4 * step, 5] for step in range(5)], [np.nan, np.nan])
    annex = floor_with([900, 900]).assign(building=["main"] * 200 + ["annex"])
    assert not far_outside(wing).any() and not far_outside(annex).any()
