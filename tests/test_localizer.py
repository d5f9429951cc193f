"""The Localizer as users meet it: accuracy, calibration, areas and awkward surveys."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import shapely
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, KFold

import adaloc
from adaloc import InputError, Localizer
from adaloc.experiments.localizer import calibration, true_areas


@pytest.fixture(scope="module")
def site():
    survey, plan = adaloc.simulate(scans=900, floors=2, length=48, seed=3)
    held = np.arange(len(survey)) % 3 == 0
    return survey.take(~held), survey.take(held), plan


@pytest.fixture(scope="module")
def model(site):
    train, _, plan = site
    return Localizer().fit(train.rss, train.labels, plan)


def corridor(positions):
    """Scans whose two signals give x away."""
    rss = pd.DataFrame([{"a": -40 - 2.0 * x, "b": -80 + 2.0 * x} for x in positions])
    return rss, pd.DataFrame({"x": positions, "y": 0.0})


def test_beats_plain_and_weighted_knn(site, model):
    train, test, _ = site
    for rival in (adaloc.KNNLocalizer(), adaloc.KNNLocalizer(k=5, weighted=True)):
        theirs = -rival.fit(train.rss, train.labels).score(test.rss, test.labels)
        assert -model.score(test.rss, test.labels) < 0.9 * theirs


def test_finds_points_between_the_surveyed_ones():
    rss, labels = corridor([5.0, 9.0, 13.0])
    found = Localizer().fit(*corridor(np.arange(0.0, 21, 2))).predict(rss)
    np.testing.assert_allclose(found.x, labels.x, atol=0.5)


@pytest.mark.parametrize("level", [0.5, 0.9])
def test_says_how_sure_it_is(site, model, level):
    said = calibration(model, site[1], level)
    assert said["known"] >= 99
    assert said["radius_holds"] == pytest.approx(100 * level, abs=9)
    assert said["set_holds"] >= 100 * level - 4
    assert said["confidence"] == pytest.approx(said["area_hit"], abs=6)


def test_sets_start_with_the_named_area_and_grow_with_the_level(site, model):
    low, high = (model.predict(site[1].rss, level=level, area_sets=True) for level in (0.8, 0.99))
    assert [areas[0] for areas in high.areas] == high.area.tolist()
    assert all(set(few) <= set(many) for few, many in zip(low.areas, high.areas, strict=True))
    assert high.areas.map(len).sum() > low.areas.map(len).sum()


def test_areas_tile_the_outline_and_hold_their_points(site, model):
    outline = site[2].outline
    for numbers in model.area_table_.groupby("floor").groups.values():
        areas = [model.areas_[number] for number in numbers]
        assert all(area.is_valid and area.difference(outline).area < 1e-6 for area in areas)
        assert all(a.intersection(b).area < 1e-6 for a, b in combinations(areas, 2))
        assert shapely.union_all(areas).area > 0.9 * outline.area
    found = model.predict(site[1].rss)
    assert (true_areas(model, found) == found.area).all()


def test_lambda_changes_the_areas_but_not_the_points(site):
    train, test, _ = site
    broad, fine = (Localizer(lam).fit(train.rss, train.labels) for lam in (0, 1))
    assert len(broad.areas_) < len(fine.areas_)
    assert broad.predict(test.rss).x.equals(fine.predict(test.rss).x)


def test_each_floor_can_have_its_own_plan(site):
    train, half = site[0], adaloc.FloorPlan(np.empty((0, 4)), shapely.box(0, 0, 24, 18))
    model = Localizer().fit(train.rss, train.labels, {1: half})
    reach = pd.Series(shapely.bounds(model.areas_)[:, 2]).groupby(model.area_table_.floor).max()
    assert reach[1] == 24 < reach[0]
    with pytest.raises(InputError, match="plan"):
        Localizer().fit(train.rss, train.labels, {7: half})
    with pytest.raises(InputError, match="outline"):
        Localizer().fit(train.rss, train.labels.assign(x=train.labels.x + 500), half)


def test_empty_and_foreign_scans_are_unknown(site, model):
    own = site[1].rss.iloc[0].dropna().to_dict()
    scans = [own, {}, {"elsewhere": -40}]
    found = model.predict(scans, area_sets=True)
    assert found.known.tolist() == [True, False, False]
    assert found.loc[1:, ["x", "y", "z", "floor", "building", "radius"]].isna().all(axis=None)
    assert (found.area[1], found.confidence[1], found.areas[1]) == (-1, 0, ())
    guessed = model.predict(scans, abstain=False)
    assert guessed.notna().all(axis=None) and guessed.known.equals(found.known)
    assert guessed.radius[1] > 3 * guessed.radius[0]


def test_the_building_next_door_is_unknown():
    survey, _ = adaloc.simulate(scans=600, buildings=2, length=48)
    home, next_door = survey.select(building=0), survey.select(building=1)
    assert Localizer().fit(home.rss, home.labels).predict(next_door.rss).known.mean() < 0.1


def test_new_access_points_move_nothing(site, model):
    rss = site[1].rss
    found = model.predict(rss.assign(new=-55.0, newer=-70.0))
    assert found.known.mean() > 0.99
    assert found.x[found.known].equals(model.predict(rss).x[found.known])


def test_silent_scans_are_guessed_where_the_survey_was_silent():
    rss, labels = corridor(np.arange(21.0))
    rss.iloc[-3:] = np.nan
    assert Localizer().fit(rss, labels).predict([{}], abstain=False).x.item() == pytest.approx(17)


@pytest.mark.parametrize("form", [pd.DataFrame, np.array])
def test_order_of_rows_and_columns_is_irrelevant(site, model, form):
    train, test, plan = site
    rng = np.random.default_rng(0)
    mixed, columns = train.take(rng.permutation(len(train))), rng.permutation(train.rss.columns)
    other = Localizer().fit(form(mixed.rss[columns]), mixed.labels, plan)
    found = other.predict(form(test.rss[columns])).set_axis(test.rss.index)
    pd.testing.assert_frame_equal(found, model.predict(test.rss), check_exact=True)


def test_a_scan_alone_gets_the_answer_it_gets_in_a_batch(site, model):
    rss = site[1].rss
    batch = model.predict(rss)
    assert batch.index.equals(rss.index)
    for row in (0, 77):
        alone = model.predict(rss.iloc[row].dropna().to_dict())
        assert alone.iloc[0].tolist() == batch.iloc[row].tolist()
    assert model.predict(rss[:0]).columns.equals(batch.columns)


def test_belief_is_a_distribution_around_the_point(site, model):
    scan = site[1].rss.iloc[[5]]
    belief, found = model.belief(scan), model.predict(scan).iloc[0]
    assert belief.probability.sum() == pytest.approx(1, abs=1e-5)
    assert np.hypot(belief.x - found.x, belief.y - found.y).iloc[0] < found.radius


@pytest.mark.parametrize("positions", [[3.0], [3.0] * 5, [0.0, 10.0], [0.0] * 9 + [10.0], [0.0, 0.1, 0.2]])
def test_tiny_surveys_work(positions):
    rss, labels = corridor(positions)
    found = Localizer().fit(rss, labels).predict(rss, area_sets=True)
    assert found.known.all() and found.notna().all(axis=None) and (found.radius > 0).all()
    assert found.x.between(min(positions), max(positions)).all()


def test_named_buildings_with_their_own_coordinates():
    rss, labels = corridor(np.arange(12.0))
    rss = pd.concat([rss, rss.add_prefix("other ")], ignore_index=True)
    labels = pd.concat(
        [labels.assign(building="Mill", floor=-1), labels.assign(building="Annex", floor=2, y=5e6)],
        ignore_index=True,
    )
    found = Localizer().fit(rss, labels).predict(rss)
    assert found[["building", "floor", "y"]].to_dict() == labels[["building", "floor", "y"]].to_dict()


def test_follows_scikit_learn(site, model):
    train = site[0].take(np.arange(150))
    assert not hasattr(clone(model), "areas_")
    search = GridSearchCV(Localizer(), {"lam": [0.3]}, cv=KFold(2, shuffle=True, random_state=0))
    assert -10 < search.fit(train.rss, train.labels).best_score_ < 0


def test_mistakes_get_clear_errors(model):
    with pytest.raises(InputError, match="not fitted"):
        Localizer().predict([{}])
    with pytest.raises(InputError, match="between 0 and 1"):
        Localizer(lam=2).fit(*corridor([0.0, 1.0]))
    with pytest.raises(InputError, match="level"):
        model.predict([{}], level=90)
    with pytest.raises(InputError, match="one scan"):
        model.belief([{}, {}])
