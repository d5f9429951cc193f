"""The Localizer's experiments, against answers worked out by hand or through its public calls."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import shapely

import adaloc
from adaloc.experiments import laska, localizer
from adaloc.labels import complete_labels


@pytest.fixture(scope="module")
def site():
    return adaloc.simulate(scans=240, floors=2, length=30, seed=3)


@pytest.fixture(scope="module")
def splits(site):
    return {"small": (site[0].take(range(0, 240, 2)), site[0].take(range(1, 240, 2)))}


def test_calibration_of_four_answers():
    """Areas 0 and 2 meet at x = 10, and 1 is retired. The last scan is empty, and on an unknown floor."""
    labels = complete_labels(pd.DataFrame({"x": [1, 8, 25, 5], "y": 0, "floor": [0, 0, 0, 1]}))
    found = labels.assign(x=[2, 12, 19, 6], radius=[2, 3, 7, 0.5], area=[0, 2, 2, 0], confidence=0.75)
    found = found.assign(known=[True, True, False, False], areas=[(0,), (2, 0), (2,), (0, 2)])
    model = SimpleNamespace(
        predict=lambda *_, **__: found,
        error_=2.0,
        places_=pd.DataFrame({"area": [0, 2]}),
        areas_=[shapely.box(0, -1, 10, 1), shapely.Polygon(), shapely.box(10, -1, 20, 1)],
        area_table_=pd.DataFrame({"building": 0, "floor": 0, "size_m2": [20, 0, 20]}),
    )
    said = localizer.calibration(model, adaloc.Survey([{"a": -50}] * 3 + [{}], labels))
    expected = {"error_m": 3, "radius_holds": 50, "area_hit": 50, "set_holds": 75, "set_size": 1.5}
    assert {name: said[name] for name in expected} == expected
    assert said["known"] == pytest.approx(200 / 3)


def test_accuracy_is_that_of_a_plain_fit(splits):
    train, test = splits["small"]
    table = localizer.accuracy(splits).set_index("model")
    for name, model in {"1NN": adaloc.KNNLocalizer(), "Localizer": adaloc.Localizer()}.items():
        error = -model.fit(train.rss, train.labels).score(test.rss, test.labels)
        assert table.mean_3d[name] == pytest.approx(error)
    assert table.floor_hit.between(80, 100).all() and table.to_best_known.isna().all()


def test_a_building_that_shares_no_access_point_is_out_of_site(site):
    here, there = site[0].select(floor=0), site[0].select(floor=1)
    rss = pd.concat([here.rss, there.rss.rename(columns=lambda name: f"06{name[2:]}")])
    both = adaloc.Survey(rss, pd.concat([here.labels, there.labels.assign(building=1, floor=0)]))
    table = localizer.out_of_site({"two": (both.take(range(0, 240, 2)), both.take(range(1, 240, 2)))})
    assert table.left_out.tolist() == ["building 0", "building 1"]
    assert (table.unknown_there == 100).all() and (table.unknown_elsewhere < 10).all()


def test_no_epoch_is_tested_on_scans_that_it_has_or_that_came_earlier(site):
    steps = localizer.split_epochs(laska.Site(site[0]), 3)
    assert [len(step.test) for step in steps] == [80, 80, 0]
    for last in (1, 2):
        assert localizer.scans_so_far(steps[:last]).labels.time.max() < steps[last - 1].test.labels.time.min()


def test_months_keep_their_own_test_scans(splits):
    dated = [
        adaloc.Survey(part.rss, part.labels.assign(month=np.arange(120) % 2)) for part in splits["small"]
    ]
    _, (added, test) = localizer.split_epochs(laska.Site(dated[0], splits=dated), 5)
    assert added.labels.equals(dated[0].labels[1::2]) and test.labels.equals(dated[1].labels[1::2])
