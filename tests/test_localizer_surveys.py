"""The Localizer on simulated surveys as people collect them: walked, stood, noisy, partial and years old."""

import numpy as np
import pandas as pd
import pytest
import shapely
from sklearn.ensemble import RandomForestClassifier

import adaloc
from adaloc import InputError, Localizer
from adaloc.experiments.localizer import calibration
from adaloc.methods.areas import locate


def errors(model, rss, labels):
    found = model.predict(rss, abstain=False)
    return np.hypot(found.x - labels.x, found.y - labels.y), found


def mean_error(model, rss, labels):
    return errors(model, rss, labels)[0].mean()


def noisy(rss, decibels, seed=0):
    return (rss + np.random.default_rng(seed).normal(0, decibels, rss.shape)).round()


@pytest.fixture(scope="module")
def floor():
    survey, plan = adaloc.simulate(scans=1000, seed=12)
    held = np.arange(len(survey)) % 3 == 0
    return survey.take(~held), survey.take(held), plan


@pytest.fixture(scope="module")
def model(floor):
    return Localizer().fit(floor[0].rss, floor[0].labels, floor[2])


@pytest.mark.parametrize("told", [["walk"], ["time", "device"], []])
def test_a_walked_survey_states_the_error_of_another_walk(told):
    survey, _ = adaloc.simulate(scans=1500, walks=50, seed=13)
    held = pd.factorize(survey.labels.walk)[0] % 2 == 0
    train, test = survey.take(~held), survey.take(held)
    train = train.take(np.random.default_rng(0).permutation(len(train)))
    said = calibration(Localizer().fit(train.rss, train.labels[["x", "y", *told]]), test)
    assert said["stated_error_m"] == pytest.approx(said["error_m"], rel=0.25)
    assert 83 <= said["radius_holds"] <= 97


@pytest.mark.parametrize("scatter", [0.1, 0.25])
def test_repeated_scans_with_noisy_positions_change_little(floor, scatter):
    train, test, _ = floor
    spots = train.take(train.labels.groupby([train.labels.x // 6, train.labels.y // 6]).cumcount() == 0)
    clean = Localizer().fit(spots.rss, spots.labels[["x", "y"]])
    repeated = spots.take(np.repeat(np.arange(len(spots)), 20))
    labels = repeated.labels[["x", "y"]] + np.random.default_rng(0).normal(0, scatter, (len(repeated), 2))
    model = Localizer().fit(noisy(repeated.rss, 1), labels)
    assert len(model.places_) <= 1.1 * len(spots)
    assert model.error_ == pytest.approx(clean.error_, rel=0.15)
    assert calibration(model, test)["radius_holds"] >= 85


def test_users_on_the_surveyed_spots_are_placed_on_them(floor):
    spots = floor[0].take([np.argmin(np.abs(floor[0].labels.x - x)) for x in (5, 15, 25, 35, 45)])
    stood = spots.take(np.repeat(np.arange(5), 30))
    rss, labels, later = noisy(stood.rss, 4), stood.labels[["x", "y"]], noisy(stood.rss, 4, seed=1)
    model = Localizer().fit(rss, labels)
    nearest = adaloc.KNNLocalizer().fit(rss, labels)
    assert -model.score(later, labels) < -nearest.score(later, labels) + 0.2
    assert len(model.areas_) == 5 and model.predict(later).confidence.mean() > 0.9


def test_three_readings_get_a_wider_radius(floor, model):
    test = floor[1]
    error, found = errors(model, test.rss.where(test.rss.rank(axis=1, ascending=False) <= 3), test.labels)
    assert found.known.mean() > 0.5 and (error <= found.radius)[found.known].mean() >= 0.85
    assert found.radius.median() > 1.15 * model.predict(test.rss).radius.median()


@pytest.mark.parametrize("share", [1, 0.2])
def test_a_carried_hotspot_is_ignored(floor, model, share):
    train, test, plan = floor
    level = np.random.default_rng(0).normal(-42, 4, len(train)).round()
    carried = Localizer().fit(
        train.rss.assign(hotspot=np.where(np.arange(len(train)) < share * len(train), level, np.nan)),
        train.labels,
        plan,
    )
    pd.testing.assert_frame_equal(carried.predict(test.rss.assign(hotspot=-40.0)), model.predict(test.rss))
    assert not carried.predict([{"hotspot": -42}, {"hotspot": -42, "elsewhere": -70}]).known.any()
    assert "hotspot" in carried.notes_[0] and model.notes_ == []


def test_one_absurd_label_changes_no_answer(floor):
    train, test = floor[0].take(np.arange(200)), floor[1]
    labels = train.labels.assign(x=train.labels.x + 3e5, y=train.labels.y + 56e5)
    clean = Localizer().fit(train.rss[1:], labels[1:])
    labels.loc[labels.index[0], ["x", "y"]] = 0
    model = Localizer().fit(train.rss, labels)
    pd.testing.assert_frame_equal(model.predict(test.rss), clean.predict(test.rss))
    assert "scan 1," in model.notes_[0]
    assert Localizer(keep_outliers=True).fit(train.rss, labels).places_.x.min() == 0


@pytest.mark.parametrize("scans", [0, 5])
def test_users_on_an_unsurveyed_floor_are_doubted(scans):
    survey, _ = adaloc.simulate(scans=900, floors=3, length=36, seed=14)
    there = (survey.labels.floor == 2).to_numpy()
    train = survey.take(~there | (there.cumsum() <= scans))
    found = Localizer().fit(train.rss, train.labels).predict(survey.rss[there])
    assert (found.confidence[found.floor != 2] < 0.5).mean() > 0.6


def rooms_of(labels, plan):
    return np.array(list(plan.rooms))[locate(list(plan.rooms.values()), labels, nearest=True)]


@pytest.mark.parametrize("source", ["plan", "labels", "rooms alone"])
def test_rooms_rival_a_random_forest(floor, model, source):
    train, test, plan = floor
    rooms, truth = rooms_of(train.labels, plan), rooms_of(test.labels, plan)
    labels = train.labels.assign(room=rooms)
    if source != "plan":
        model = Localizer().fit(train.rss, labels if source == "labels" else labels[["room"]])
    found = model.predict(test.rss)
    forest = RandomForestClassifier(50, random_state=0).fit(train.rss.fillna(-110), rooms)
    hit = (found.room == truth).mean()
    assert hit >= forest.score(test.rss.fillna(-110), truth) - 0.01
    assert found.room_confidence.mean() == pytest.approx(hit, abs=0.06)
    assert found[["x", "y", "radius"]].isna().all(axis=None) == (source == "rooms alone")


def test_unnamed_ground_and_unknown_scans_have_no_room(floor):
    train, test, _ = floor
    plan = adaloc.FloorPlan(np.empty((0, 4)), rooms={"west": shapely.box(0, 0, 20, 18)})
    model = Localizer().fit(train.rss, train.labels, plan)
    found = model.predict(test.rss)
    assert (found.room[test.labels.x < 12] == "west").all() and found.room[test.labels.x > 30].isna().all()
    assert model.predict([{}])[["room", "room_confidence"]].fillna(0).eq(0).all(axis=None)


def test_areas_follow_the_walls(floor, model):
    train, _, plan = floor
    walls = shapely.union_all(shapely.linestrings(plan.walls.reshape(-1, 2, 2))).buffer(0.02)

    def along_walls(areas):
        borders = shapely.union_all(shapely.boundary(areas)) - shapely.union_all(areas).boundary.buffer(0.05)
        return (borders & walls).length / borders.length

    assert (
        along_walls(model.areas_) > 0.5 > 0.1 > along_walls(Localizer().fit(train.rss, train.labels).areas_)
    )


@pytest.fixture(scope="module")
def swap(floor):
    """Every third access point trades places with one about half the building away."""
    train = floor[0]
    names = train.labels.x[train.rss.idxmax()].set_axis(train.rss.columns).sort_values().index[::3]
    return dict(zip(names, np.roll(names, 4), strict=True))


def test_newer_scans_correct_older_ones(floor, swap):
    train, test, _ = floor
    late = np.arange(len(train)) % 4 == 0
    rss = pd.concat([train.rss[~late], train.rss[late].rename(columns=swap)]).loc[train.labels.index]
    labels = train.labels.assign(time=pd.to_datetime(np.where(late, "2024-06-01", "2024-01-01")))
    now = test.rss.rename(columns=swap)
    error, found = errors(Localizer().fit(rss, labels), now, test.labels)
    assert error.mean() < mean_error(Localizer().fit(rss[late], labels[late]), now, test.labels)
    assert error.mean() < 0.95 * mean_error(Localizer().fit(rss, labels[["x", "y"]]), now, test.labels)
    assert (error <= found.radius).mean() > 0.85


def test_a_spots_latest_scans_outweigh_its_many_earlier_ones():
    x = np.tile(np.arange(0.0, 20, 2), 66)
    late = np.arange(len(x)) >= 600
    rss = pd.DataFrame({"a": -50 - x - 4 * late, "b": -70 + x})
    labels = pd.DataFrame(
        {"x": x, "y": 0.0, "time": pd.to_datetime(np.where(late, "2025-01-01", "2024-01-01"))}
    )
    timed, untimed = (Localizer().fit(rss, each) for each in (labels, labels[["x", "y"]]))
    mean_levels = [model.predictor_.radio_map.cells[:, 1].mean() for model in (timed, untimed)]
    assert mean_levels[0] < mean_levels[1] - 0.2


def test_drift_names_what_changed(floor, model, swap):
    test = floor[1]
    same = model.drift(test.rss)
    assert (same.status == "same").all() and not same.attrs["survey_due"]
    gone = test.rss.drop(columns=list(swap)).gt(-60).sum().idxmax()
    changed = test.rss.rename(columns=swap | {gone: "fresh"})
    drift = model.drift(changed)
    assert (drift.status[gone], drift.status["fresh"], drift.attrs["survey_due"]) == ("gone", "new", True)
    assert (drift.status[list(swap)] != "same").mean() >= 0.75
    assert (drift.status.drop([*swap, gone, "fresh"]) == "same").all()
    error, found = errors(model, changed, test.labels)
    assert (error <= found.radius).mean() >= 0.8
    assert found.radius.median() > 1.3 * model.predict(test.rss).radius.median()
    assert model.drift(test.rss[:0]).status.eq("same").all()


def test_kept_areas_hold_their_ground_and_new_ground_gets_new_ones(floor):
    train, test, plan = floor
    west = train.take(train.labels.x < 40)
    first = Localizer().fit(west.rss, west.labels, plan)
    second = Localizer().fit(train.rss, train.labels, plan, keep=first)
    count, scans = len(first.areas_), test.rss[test.labels.x < 36]
    assert all(old.difference(new).area < 1e-6 for old, new in zip(first.areas_, second.areas_, strict=False))
    assert (first.predict(scans).area == second.predict(scans).area).mean() >= 0.9
    assert (second.predict(test.rss[test.labels.x > 55]).area >= count).mean() > 0.9
    assert shapely.union_all(second.areas_).area == pytest.approx(shapely.area(second.areas_).sum())
    assert second.notes_[-1].startswith(f"Areas kept: {count}; new: {count}")


def test_clearly_beaten_areas_retire_and_their_numbers_are_not_reused(floor):
    train, test, _ = floor
    broad = Localizer(0).fit(train.rss, train.labels)
    fine = Localizer(1).fit(train.rss, train.labels, keep=broad)
    retired = [number for number, area in enumerate(fine.areas_) if area.is_empty]
    assert retired and max(retired) < len(broad.areas_) < len(fine.areas_)
    found = fine.predict(test.rss, level=0.9999, area_sets=True)
    assert not set(retired) & set().union(*found.areas)
    with pytest.raises(InputError, match="keep must be"):
        Localizer().fit(train.rss, train.labels, keep="site.adaloc")


def test_drift_in_large_rooms_without_coordinates(floor, swap):
    train, test, _ = floor
    model = Localizer().fit(train.rss, pd.DataFrame({"room": train.labels.x // 42}))
    assert (model.drift(test.rss.reindex([*test.rss.index, -1])).status == "same").all()
    assert model.drift(test.rss.rename(columns=swap)).attrs["survey_due"]
