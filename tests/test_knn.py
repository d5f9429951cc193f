import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor, NearestNeighbors

import adaloc
from adaloc.methods.knn import KNNRegressor
from adaloc.methods.search import SparseSearch

# Mean 3D error (m) and building and floor hit (%), from an independent implementation of the same rule.
PLAIN_1NN = {
    "DSI1": (4.95, 100), "DSI2": (4.95, 100), "LIB1": (3.01, 99.84), "LIB2": (4.24, 97.50),
    "TUT1": (9.59, 90.00), "TUT2": (14.37, 72.73), "TUT3": (9.56, 91.50), "TUT4": (6.36, 95.27),
    "TUT5": (6.92, 88.39), "TUT6": (1.94, 99.99), "TUT7": (2.68, 99.02), "UJI1": (10.81, 87.67),
}  # fmt: skip


@pytest.mark.real_data
@pytest.mark.parametrize("name", PLAIN_1NN)
def test_1nn_gives_the_reference_figures_and_scikit_learns_distances(name):
    train, test = adaloc.load_dataset(name)
    model = adaloc.KNNLocalizer(k=1).fit(train.rss, train.labels)
    metrics = adaloc.evaluate(test.labels, model.predict(test.rss))
    assert (metrics["mean_3d"], metrics["floor_hit"]) == pytest.approx(PLAIN_1NN[name], abs=0.01)

    some, zero = test.rss.iloc[:: len(test) // 150], train.rss.min().min() - 1
    known, asked = ((rss - zero).clip(lower=0).fillna(0).to_numpy() for rss in (train.rss, some))
    expected, _ = NearestNeighbors(n_neighbors=5, metric="manhattan").fit(known).kneighbors(asked)
    found, _ = adaloc.KNNLocalizer(k=5).fit(train.rss, train.labels).kneighbors(some)
    np.testing.assert_allclose(found, expected, atol=1e-8)


# Whole readings, whole ones too large for a byte, and fractions that binary cannot hold exactly.
STEPS = st.sampled_from([1, 90, 0.1])


@given(st.integers(0, 999), st.integers(1, 300), st.integers(1, 90), STEPS, STEPS, st.booleans())
def test_search_returns_the_k_nearest_and_every_tie(seed, size, k, map_step, query_step, euclidean):
    rng = np.random.default_rng(seed)
    known, asked = (rng.integers(6, size=(n, 7)) * (rng.random((n, 7)) < 0.4) for n in (size, 9))
    known, asked, metric = (
        known * float(map_step),
        asked * float(query_step),
        ("manhattan", "euclidean")[euclidean],
    )
    starts, rows, distances = SparseSearch(csr_array(known), metric).query(csr_array(asked), k)
    for query, true in enumerate(cdist(asked, known, "euclidean" if euclidean else "cityblock")):
        own = slice(starts[query], starts[query + 1])
        assert sorted(rows[own]) == np.flatnonzero(true <= np.sort(true)[min(k, size) - 1] + 1e-9).tolist()
        np.testing.assert_allclose(distances[own], np.sort(true[rows[own]]), atol=1e-7)


@pytest.mark.parametrize("metric", ["manhattan", "euclidean"])
@pytest.mark.parametrize("weighted", [False, True])
def test_regression_matches_scikit_learn(metric, weighted):
    rng = np.random.default_rng(0)
    features, points = rng.random((400, 30)) * (rng.random((400, 30)) < 0.5), rng.random((300, 2))
    theirs = KNeighborsRegressor(
        5, weights="distance" if weighted else "uniform", metric=metric, algorithm="kd_tree"
    )
    found, expected = (
        model.fit(features[:300], points).predict(features[290:])
        for model in (KNNRegressor(5, weighted, metric), theirs)
    )
    np.testing.assert_allclose(found, expected)


def test_ties_vote_on_building_then_floor_and_the_lowest_wins():
    labels = pd.DataFrame(
        {
            "x": [0, 10, 20, 30, 40, 50, 60],
            "y": 0,
            "building": list("BBBBAAA"),
            "floor": [2, 2, -1, -1, 0, 0, 0],
        }
    )
    found = adaloc.KNNLocalizer(k=1).fit([{"a": -50}] * 7, labels).predict([{"a": -55}]).iloc[0]
    assert (found["building"], found["floor"], found["x"]) == ("B", -1, 25)


@pytest.mark.parametrize("model", [adaloc.KNNLocalizer(), adaloc.KNNLocalizer(3, weighted=True)])
def test_the_order_of_rows_and_columns_changes_nothing(campus, model):
    train, test = campus
    expected = model.fit(train.rss, train.labels).predict(test.rss)
    model.fit(train.rss.sample(frac=1, random_state=0), train.labels.sample(frac=1, random_state=1))
    pd.testing.assert_frame_equal(model.predict(test.rss.iloc[:, ::-1]), expected, check_exact=True)


def test_frames_arrays_and_mappings_agree(campus):
    train, test = campus
    model, rss = adaloc.KNNLocalizer(3).fit(train.rss, train.labels), test.rss.iloc[:20]
    expected = model.predict(rss)
    assert expected.index.equals(rss.index)
    spelled = [
        {name.upper().replace(":", "-"): dbm for name, dbm in row.dropna().items()} | {"new": -40}
        for _, row in rss.iterrows()
    ]
    for scans in (rss.to_numpy(), np.ascontiguousarray(rss), spelled):
        np.testing.assert_array_equal(model.predict(scans), expected)
    assert model.predict(rss.iloc[:0]).empty


@pytest.mark.parametrize(
    ("scans", "message"),
    [
        (np.array([[-50.0]]), "Expected 2 access points"),
        (np.array([[-50.0, 100]]), "If that means not heard"),
        (np.array([[-50.0, 0], [0, -60]]), "exactly 0 dBm"),
        (np.array([[-50.0, np.inf]]), "found inf"),
        ([{"x": -50}, {"y": -50}], "share no access point"),
        (pd.DataFrame({"a": ["loud"]}), "in dBm"),
    ],
)
def test_bad_scans_are_refused(scans, message):
    model = adaloc.KNNLocalizer().fit([{"a": -40, "b": -70}], [[0, 0]])
    with pytest.raises(adaloc.InputError, match=message):
        model.predict(scans)


def test_grid_search_prefers_a_few_neighbours_to_all(campus):
    train = campus[0]
    assert GridSearchCV(adaloc.KNNLocalizer(), {"k": [300, 3]}, cv=3).fit(
        train.rss, train.labels
    ).best_params_ == {"k": 3}
