from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import settings as examples
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.cluster import DBSCAN

import adaloc
from adaloc.errors import NoAreasError
from adaloc.experiments import klus
from adaloc.experiments.laska import STUDIES
from adaloc.experiments.robustness import every_floor
from adaloc.methods.areas import enclose, locate
from adaloc.methods.ldce import segmentation_pool
from adaloc.methods.ldce.walls import count_walls
from transcription import plain_ldce


@examples(max_examples=15)
@given(st.integers(0, 10_000))
def test_random_floors_match_the_transcription(seed):
    rng = np.random.default_rng(seed)
    points = rng.random((14, 2))[rng.integers(14, size=110)] * [60, 30] + rng.normal(0, 1.5, (110, 2))
    rss = np.where(rng.random((110, 6)) < 0.3, np.nan, rng.uniform(-115, -40, (110, 6)))
    starts = rng.random((rng.integers(25), 2)) * [60, 30]
    walls = np.hstack([starts, starts + rng.normal(0, 8, starts.shape)])
    settings = {
        "stop_size": rng.integers(4, 40),
        "min_members": rng.integers(2, 12),
        "max_eps": rng.uniform(3, 45),
        "eps": rng.uniform(2, 6),
        "min_samples": int(rng.integers(2, 5)),
        "wall_penalty": rng.choice([0, 1, 5]),
        "signal_penalty": rng.choice([0, 2]),
        "overlap_penalty": rng.choice([0, 3, 20]),
    }
    expected = plain_ldce(rss, points, walls, **settings)
    if expected.max() < 0:
        with pytest.raises(adaloc.InputError, match="No areas"):
            adaloc.LDCE(**settings).fit(rss, points, walls)
    else:
        assert adaloc.LDCE(**settings).fit(rss, points, walls).labels_.tolist() == expected.tolist()


@pytest.mark.real_data
def test_tampere_matches_the_transcription():
    floor, plan = adaloc.load_floor("tampere", floor=0)
    floor = floor.take(range(0, len(floor), 4))  # the transcription takes most of a minute on all
    study = STUDIES["Tampere"]
    settings = study.ldce | {"min_members": 10, "stop_size": 15}
    expected = plain_ldce(floor.rss, floor.labels[["x", "y"]], plan.walls, **settings)
    assert expected.max() >= 3
    assert adaloc.LDCE(**settings).fit(floor.rss, floor.labels, plan).labels_.tolist() == expected.tolist()


@given(st.integers(0, 10_000))
def test_wall_counts_match_shapely_even_where_lines_only_touch(seed):
    rng = np.random.default_rng(seed)
    walls, lines = rng.integers(0, 9, (30, 4)), rng.integers(-2, 11, (40, 4))
    walls = walls[(walls[:, :2] != walls[:, 2:]).any(axis=1)]
    paths, obstacles = (shapely.linestrings(rows.reshape(-1, 2, 2)) for rows in (lines, walls))
    expected = shapely.intersects(paths[:, None], obstacles).sum(axis=1) * (shapely.length(paths) > 0)
    assert count_walls(lines[:, :2], lines[:, 2:], walls).tolist() == expected.tolist()


@pytest.mark.parametrize("access_points", [5, 40, 200])
@pytest.mark.parametrize("min_samples", [1, 2, 5])
def test_base_clusters_of_repeated_positions_are_scikit_learns(access_points, min_samples):
    rng = np.random.default_rng(access_points)
    points = 5e6 + rng.integers(0, 8, (500, 2)) * [1, 9]
    above = rng.uniform(1, 70, (500, access_points)) * (rng.random((500, access_points)) < 3 / access_points)
    distances = cdist(points, points) + 2 * cdist(above, above) / above.max()
    eps = np.median(np.sort(distances)[:, 2]) + 1e-9
    expected = DBSCAN(eps, min_samples=min_samples, metric="precomputed").fit_predict(distances)
    ldce = adaloc.LDCE(eps=eps, min_samples=min_samples).fit(np.where(above > 0, above - 110, np.nan), points)
    assert expected.max() > 1 and ldce.base_labels_.tolist() == expected.tolist()


@pytest.mark.parametrize("stop_size", [15, 80, 400])
def test_the_derived_eps_is_that_of_trying_every_step(office, stop_size):
    survey, eps = office[0], 0.5

    def clusters(eps):
        ldce = adaloc.LDCE(stop_size, min_members=0, eps=eps, min_samples=3)
        with suppress(NoAreasError):
            ldce.fit(survey.scans, survey.labels)
        return pd.Series(ldce.base_labels_)

    while (clusters(eps) < 0).mean() > 0.15:
        sizes = clusters(round(eps * 1.2, 2)).value_counts().drop(-1, errors="ignore")
        if sizes[sizes > stop_size].sum() > len(survey) / 4:
            break
        eps = round(eps * 1.2, 2)
    assert adaloc.LDCE(stop_size).fit(survey.scans, survey.labels).settings_["eps"] == eps


def test_a_pool_equals_separate_fits_and_drops_single_areas(office):
    survey, plan = office
    ldce = adaloc.LDCE(eps=2, min_samples=3, max_eps=200)
    pool = segmentation_pool(ldce, [(5, 20), (40, 80), (900, 2000)], survey.rss, survey.labels, plan)
    assert list(pool) == [(5, 20), (40, 80)]
    for (low, high), member in pool.items():
        alone = clone(ldce).set_params(min_members=low, stop_size=high).fit(survey.rss, survey.labels, plan)
        assert member.labels_.tolist() == alone.labels_.tolist()


def test_each_stage_has_one_cluster_fewer(office):
    ldce = adaloc.LDCE().fit(office[0].rss, office[0].labels)
    counts = [len(set(ldce.stage(step)) - {-1}) for step in range(len(ldce.merges_) + 1)]
    assert set(np.diff(counts)) == {-1}
    assert ldce.stage(0).tolist() == ldce.base_labels_.tolist()


@pytest.mark.parametrize("shape", ["convex", "box", "concave"])
@pytest.mark.parametrize(
    "points", [[[3, 3]], [[0, 0], [0.1, 0.1], [0.3, 0.3]], [[0, 0], [9, 0], [0, 9], [2, 2]]]
)
def test_every_shape_is_a_polygon_of_a_square_metre_around_its_members(shape, points):
    area = enclose(np.array(points, float), shape)
    assert area.geom_type == "Polygon" and area.area >= 1
    assert (locate([area], points) == 0).all()


def test_the_smallest_area_wins_and_nearest_means_the_polygon():
    areas = [shapely.box(0, 0, 100, 10), shapely.box(2, 2, 4, 4), shapely.box(0, 14, 2, 16)]
    points = [[3, 3], [4, 4], [50, 10], [1, 11]]
    assert locate(areas, points).tolist() == [1, 1, 0, -1]
    assert locate(areas, points, nearest=True).tolist() == [1, 1, 0, 0]


@pytest.mark.parametrize(("spacing", "repeats"), [(0.5, 1), (1, 1), (8, 1), (6, 25)])
def test_derived_settings_cut_grids_and_repeated_positions(spacing, repeats):
    side = 18 if repeats == 1 else 4
    points = np.repeat(np.indices((side, side)).reshape(2, -1).T * spacing, repeats, axis=0)
    rss = np.random.default_rng(0).normal(-60, 1, (len(points), 4))
    ldce = adaloc.LDCE().fit(rss, points)
    assert len(ldce.areas_) >= 2 and np.mean(ldce.locate(points) >= 0) > 0.5


@pytest.mark.real_data
@pytest.mark.parametrize("name", ["office", "campus", "DSI1", "DSI2", *klus.DATASETS])
def test_derived_settings_cut_every_floor_of_the_registry(name):
    floors = every_floor({name: list(adaloc.load_dataset(name))})
    assert len(floors) and (floors["areas"] >= 2).all() and (floors["inside"] > 0.5).all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"eps": 0.01, "min_samples": 3}, "all 1000 scans are noise at eps=0.01"),
        ({"min_members": 5000}, "Lower min_members"),
        ({"shape": "konvex"}, "Did you mean 'convex'"),
        ({"stop_size": "many"}, "stop_size must be a number"),
    ],
)
def test_bad_settings_say_what_to_do(office, settings, message):
    with pytest.raises(adaloc.InputError, match=message):
        adaloc.LDCE(**settings).fit(office[0].rss, office[0].labels)


def test_a_derived_stop_size_is_never_below_min_members(office):
    assert adaloc.LDCE(min_members=200).fit(office[0].rss, office[0].labels).settings_["stop_size"] == 200


def test_several_floors_are_refused():
    labels = pd.DataFrame({"x": [0, 1], "y": 0, "floor": [0, 1]})
    with pytest.raises(adaloc.InputError, match="one floor"):
        adaloc.LDCE().fit([{"a": -50}] * 2, labels)
