import numpy as np
import pandas as pd
import pytest
import shapely

import adaloc
from adaloc.labels import complete_labels
from adaloc.localizer.check import floor_summary, review, scan_flags
from adaloc.plots.localizer import coverage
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


@pytest.fixture(scope="module")
def half_empty():
    """Two floors of 48 m, of which the upper was surveyed only up to x = 20."""
    survey, plan = adaloc.simulate(scans=400, floors=2, length=48, seed=1)
    return survey.take((survey.labels.floor == 0) | (survey.labels.x < 20)), plan


def test_advice_is_by_floor_and_names_rooms(half_empty):
    survey, plan = half_empty
    found = review(survey, plan)
    gaps = found.stops.query("floor == 1 and reason == 'no scans near'")
    assert len(gaps) == 2 and (gaps.x > 25).all()
    assert all(plan.rooms[stop.room].intersects(shapely.Point(stop.x, stop.y)) for stop in gaps.itertuples())
    assert gaps.room.iloc[0] in found.sentences()[1]
    for floor in found.floors.itertuples():
        near = shapely.multipoints(survey.select(floor=floor.floor).labels[["x", "y"]]).buffer(5)
        assert floor.covered == pytest.approx(100 * (near & plan.outline).area / plan.outline.area, abs=2)
    assert len(coverage(found).axes) == 3  # two floors and a colour bar


def test_without_an_outline_other_floors_show_the_gap_and_no_share_is_claimed(half_empty):
    survey, plan = half_empty
    found = review(survey, adaloc.FloorPlan(plan.walls))
    assert found.stops.query("floor == 1").x.iloc[0] > 25
    assert found.floors.covered.isna().all() and "%" not in "".join(found.sentences())


def test_a_mistyped_position_is_suspect_and_covers_nothing(survey):
    clean = review(survey.take(survey.labels.index != 4))
    survey.labels.loc[4, "x"] = 900
    found = review(survey)
    assert found.suspects.scan.tolist() == [5] and found.floors.suspect.tolist() == [1, 0]
    assert found.floors.covered_m2.equals(clean.floors.covered_m2)


def test_without_positions_the_advice_is_the_room_with_few_scans(survey):
    rooms = pd.DataFrame({"room": ["Hall"] * 20 + ["Lab"] * 17 + ["Attic"] * 3})
    found = review(Survey(survey.rss, complete_labels(rooms, rooms_suffice=True)))
    assert found.stops.room.tolist() == ["Attic"] and "Attic" in found.sentences()[0]
    assert found.floors.rooms.item() == 3 and found.floors.error_m.isna().all()
