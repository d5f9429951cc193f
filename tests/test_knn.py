import os
import shutil
import subprocess
import sys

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
from adaloc import compiled
from adaloc.errors import NotFittedError
from adaloc.methods.area_models import AREA_MODELS
from adaloc.methods.knn import KNNRegressor
from adaloc.methods.representations import SignalTransformer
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


SCIPY = {"manhattan": "cityblock", "euclidean": "euclidean", "sorensen": "braycurtis"}


@pytest.mark.parametrize("metric", SCIPY)
@given(
    st.integers(0, 999),
    st.integers(1, 700),
    st.integers(1, 90),
    STEPS,
    STEPS,
    st.sampled_from([0, 0.3, 0.97]),
)
def test_search_returns_the_k_nearest_and_every_tie(
    metric, seed, size, k, map_step, query_step, share_barred
):
    rng = np.random.default_rng(seed)
    known, asked = (rng.integers(6, size=(n, 7)) * (rng.random((n, 7)) < 0.4) for n in (size, 9))
    known, asked, barred = (
        known * float(map_step),
        asked * float(query_step),
        rng.random((9, size)) < share_barred,
    )
    search = SparseSearch(csr_array(known), metric)
    starts, rows, distances = search.query(csr_array(asked), k, csr_array(barred) if share_barred else None)
    for query, true in enumerate(np.nan_to_num(cdist(asked, known, SCIPY[metric]))):
        own, kth = slice(starts[query], starts[query + 1]), np.sort(true[~barred[query]])[:k].max(initial=0)
        assert sorted(rows[own]) == np.flatnonzero((true <= kth + 1e-9) & ~barred[query]).tolist()
        np.testing.assert_allclose(distances[own], np.sort(true[rows[own]]), atol=1e-7)


@pytest.mark.parametrize("metric", SCIPY)
@pytest.mark.parametrize("representation", ["positive", "exponential", "powed"])
def test_each_setting_finds_the_neighbours_of_cdist(campus, metric, representation):
    train, rss = campus[0].take(range(0, len(campus[0]), 4)), campus[1].rss.iloc[:40]
    low = train.rss.min().min() - 1
    known, asked = ((scans - low).clip(lower=0).fillna(0).to_numpy() for scans in (train.rss, rss))
    if representation == "exponential":
        known, asked = (np.exp((p + low) / 24) for p in (known, asked))
    elif representation == "powed":
        known, asked = ((p / -low) ** np.e for p in (known, asked))
    np.testing.assert_allclose(SignalTransformer(representation).fit(train.rss).transform(rss), asked)

    true = cdist(asked, known, SCIPY[metric])
    model = adaloc.KNNLocalizer(5, metric=metric, representation=representation).fit(train.rss, train.labels)
    for search in ("adaloc", "scikit-learn"):
        distances, rows = model.use_search(search).kneighbors(rss)
        np.testing.assert_allclose(distances, np.sort(true)[:, :5], rtol=1e-7)
        np.testing.assert_allclose(np.take_along_axis(true, rows, axis=1), distances, rtol=1e-7)


def test_foreign_scans_are_placed_alike_alone_and_together():
    model = adaloc.KNNLocalizer().fit([{"a": -40}, {"b": -80}], [[0, 0], [7, 0]])
    assert model.predict([{"x": -50}]).x.tolist() == [7]
    assert model.predict([{"x": -50}, {"y": -50}]).x.tolist() == [7, 7]


@pytest.mark.parametrize(
    "use",
    [
        adaloc.KNNLocalizer().predict,
        adaloc.KNNLocalizer().kneighbors,
        adaloc.Cascade().predict,
        adaloc.LDCE().locate,
        adaloc.LDCE().stage,
        SignalTransformer().transform,
        *(AREA_MODELS[name].predict for name in ("DNN", "DNN (reg)", "k-NN (k=2)")),
    ],
)
def test_every_unfitted_model_raises_one_error(use):
    with pytest.raises(NotFittedError, match="is not fitted"):
        use([[-50.0, -60.0]])


def test_models_work_where_no_folder_can_be_written(tmp_path):
    """Root may write anywhere, so a file stands where each cache folder would be made."""
    shutil.copy(compiled.__file__, tmp_path)
    (tmp_path / "program.py").write_text("from compiled import kernel\nprint(kernel(lambda x: x + 1)(2))")
    (blocked := tmp_path / "__pycache__").touch()
    folders = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    assert (
        int(subprocess.check_output([sys.executable, tmp_path / "program.py"], env=os.environ | folders)) == 3
    )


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
