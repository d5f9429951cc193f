import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.model_selection import GridSearchCV

import adaloc
from adaloc.experiments import folds
from adaloc.labels import complete_labels


@pytest.fixture(scope="module")
def walked():
    """Twelve walks of ten scans, each beginning an hour after the last and over two days."""
    random = np.random.default_rng(0)
    labels = complete_labels(random.uniform(0, 60, (120, 2))).assign(walk=np.arange(120) // 10)
    minutes = np.arange(120) * 7 + 16 * 60 + 20
    return labels.assign(time=pd.Timestamp("2024-01-01") + pd.to_timedelta(minutes, "min")).sample(
        frac=1, random_state=0
    )


@pytest.mark.parametrize(
    "split",
    [
        lambda labels: folds.stratified_folds(labels, labels["x"].to_numpy() // 30, 3, 0),
        *(
            lambda labels, name=name: folds.honest_folds(labels, name, 5, 0)
            for name in ("training", "positions", "time")
        ),
        lambda labels: list(adaloc.HeldOut("walks").split(None, labels)),
        lambda labels: list(adaloc.LaterDates().split(None, labels)),
    ],
)
def test_a_walk_stays_in_one_fold(walked, split):
    made, walks = split(walked), walked["walk"].to_numpy()
    assert made and all(len(test) and not set(walks[train]) & set(walks[test]) for train, test in made)


def test_positions_stay_whole_where_every_walk_stops_at_all_of_them():
    labels = complete_labels([[3 * stop, 0] for stop in range(10)] * 4).assign(walk=np.arange(40) // 10)
    for train, test in adaloc.HeldOut("positions").split(None, labels):
        assert not set(labels["x"][train]) & set(labels["x"][test])


def test_near_copies_of_a_position_stay_together():
    points = np.repeat([[0, 0], [5, 0], [10, 0], [0, 5]], [60, 20, 20, 20], axis=0)
    points = points + np.random.default_rng(0).normal(0, 0.1, points.shape)
    made = list(adaloc.HeldOut().split(None, points))
    assert len(made) == 4 and all(cdist(points[train], points[test]).min() > 4 for train, test in made)


def test_later_dates_test_on_whole_days_after_the_training(office):
    time = office[0].labels["time"]
    ((train, test),) = adaloc.LaterDates(0.25).split(None, office[0].labels)
    assert time.iloc[train].max().date() < time.iloc[test].min().date() and 0.2 < len(test) / len(time) < 0.3


def test_a_share_of_the_access_points_goes_and_the_rest_are_untouched(office):
    before = office[0].heard_only()
    after = adaloc.AccessPointsGone(0.5)(before).rss.dropna(axis="columns", how="all")
    assert after.shape[1] == pytest.approx(before.rss.shape[1] / 2, abs=0.5)
    pd.testing.assert_frame_equal(after, before.rss[after.columns])


def test_scikit_learn_searches_with_a_splitter(office):
    search = GridSearchCV(adaloc.KNNLocalizer(), {"k": [1, 5]}, cv=adaloc.HeldOut("devices", 3))
    assert search.fit(office[0].rss, office[0].labels).best_params_ == {"k": 5} and search.n_splits_ == 3
