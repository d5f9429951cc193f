import shutil

import numpy as np
import pandas as pd
import pytest
import shapely

import adaloc
from adaloc.sources import datasets, downloads
from adaloc.sources.sites import open_sets


def test_every_file_is_registered_and_used():
    assert {file for dataset in datasets.DATASETS.values() for file in dataset.all_files} == set(
        downloads.registry()
    )


def test_a_set_that_cannot_be_had_is_left_out(tmp_path, monkeypatch):
    monkeypatch.setenv("ADALOC_DATA", str(tmp_path))
    sets, left_out = open_sets(["office", "tut1"])
    assert list(sets) == ["office (simulated)"] and left_out[0].startswith("Left out TUT1")


@pytest.mark.real_data
def test_tampere_is_the_papers_floor():
    floor, plan = adaloc.load_floor("tampere", floor=0)
    assert floor.rss.shape == (1491, 874) and plan.outline.area > 5 * 1200
    for name in ("TUT3", "TUT4"):
        labels = pd.concat(survey.labels for survey in adaloc.load_dataset(name))
        assert labels["device"].nunique() == 21 and set(labels["time"].dt.year) == {2017}


@pytest.mark.real_data
def test_the_mall_is_split_by_walk_and_its_walks_keep_to_the_corridors():
    train, test = adaloc.load_dataset("mall")
    walks = sorted({*train.labels["walk"], *test.labels["walk"]})
    assert (len(train) + len(test), len(walks)) == (2306, 156)
    assert set(test.labels["walk"]) == set(walks[::5]) and not train.labels["walk"].isin(walks[::5]).any()
    plan = datasets.DATASETS["mall"].plan(0, -1)
    x, y = train.labels[["x", "y"]].to_numpy().T
    shops = shapely.union_all(list(plan.rooms.values()))
    assert shapely.contains_xy(plan.outline, x, y).all() and shapely.contains_xy(shops, x, y).mean() < 0.05
    assert "B277" in plan.rooms and "B1" not in plan.rooms


@pytest.mark.real_data
def test_the_library_has_25_months_and_the_first_is_lib1():
    train, test = adaloc.load_dataset("library")
    for labels in (train.labels, test.labels):
        assert labels["month"].value_counts().to_dict() == dict.fromkeys(range(1, 26), 576)
        assert labels.groupby("month")["time"].min().is_monotonic_increasing and set(labels["floor"]) == {
            3,
            5,
        }
    assert train.labels["time"].iloc[0] == pd.Timestamp("2016-06-02 15:52:17.232")
    first, published = train.take(train.labels["month"] == 1), adaloc.load_dataset("LIB1")[0]
    assert sorted(first.rss.sum(axis=1)) == sorted(published.rss.sum(axis=1))
    assert sorted(first.labels["z"]) == pytest.approx(sorted(published.labels["z"]))


@pytest.mark.real_data
def test_withheld_labels_cannot_be_scored():
    train, test = adaloc.load_dataset("UJI2")
    with pytest.raises(adaloc.InputError, match="withheld"):
        adaloc.KNNLocalizer().fit(train.rss, train.labels).score(test.rss, test.labels)


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("name", "scans", "access_points"), [("UTS1", 9108, 589), ("SAH1", 9291, 775), ("TIE1", 10633, 613)]
)
def test_the_largest_sets_load_with_made_up_training_signals(
    name, scans, access_points, tmp_path, monkeypatch
):
    for part in ("trncrd", "tstrss", "tstcrd"):
        shutil.copy(downloads.fetch(f"{name}_{part}.csv"), tmp_path)
    (tmp_path / f"{name}_trnrss.csv").write_text(("-60" + ",100" * (access_points - 1) + "\n") * scans)
    monkeypatch.setattr(datasets, "fetch", tmp_path.joinpath)
    train, test = adaloc.load_dataset(name)
    assert train.rss.shape == (scans, access_points) and train.rss.columns.equals(test.rss.columns)
    assert test.rss.max().max() < 0 and set(test.labels["floor"]) <= set(train.labels["floor"])
    assert train.labels["building"].nunique() == 1


def test_the_simulator_is_seeded_and_says_that_it_is_simulated():
    first, again, other = (adaloc.simulate(scans=50, seed=seed)[0] for seed in (1, 1, 2))
    assert (
        first.rss.equals(again.rss) and not first.labels.equals(other.labels) and "simulated" in first.title
    )


def test_the_office_fades_with_distance_and_its_coverage_grows(office):
    survey, plan = office
    assert plan.outline.area == 1512 and survey.labels["device"].nunique() == 4
    early, everything = (len(np.unique(survey.labels[["x", "y"]][:n] // 6, axis=0)) for n in (200, 1000))
    assert everything > 2 * early
    places = survey.labels[["x", "y"]]
    trends = [
        signal.corr(((places - places.loc[signal.idxmax()]) ** 2).sum(axis=1), "spearman")
        for _, signal in survey.rss.items()
    ]
    assert np.median(trends) < -0.5


def test_simulated_rooms_tile_the_floor():
    _, plan = adaloc.simulate(scans=10, buildings=2, length=24)
    rooms = list(plan.rooms.values())
    assert len(rooms) == 2 * (8 + 1) and sum(room.area for room in rooms) == plan.outline.area
    assert shapely.union_all(rooms).equals(plan.outline)


def test_a_simulated_walk_takes_short_steps_and_repeats_cached_readings():
    walked, stood = (adaloc.simulate(scans=200, floors=2, walks=walks)[0] for walks in (8, None))
    walks = walked.labels.groupby("walk")
    assert walks.ngroups == 8 and (walks[["floor", "device"]].nunique() == 1).all(axis=None)
    assert np.hypot(walks["x"].diff(), walks["y"].diff()).median() < 2.5
    assert walks["time"].diff().dt.total_seconds().dropna().between(1, 4).all()
    repeated = [(each.rss.diff() == 0).sum(axis=None) / each.rss.count().sum() for each in (walked, stood)]
    assert repeated[0] > 0.25 > 0.05 > repeated[1]
