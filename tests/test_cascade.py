import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVR

import adaloc
from adaloc.methods.search import BruteForceSearch
from adaloc.methods.stages import CLASSIFIERS, REGRESSORS, Stage, best_guess, seeded


@pytest.fixture(scope="module")
def small():
    survey, _ = adaloc.simulate(scans=500, buildings=2, floors=2, length=30, seed=3)
    return survey.take(np.arange(500) % 5 > 0), survey.take(np.arange(500) % 5 == 0)


def test_each_scan_gets_the_knn_of_its_predicted_floor(small):
    train, test = small
    found = adaloc.Cascade("DT", "DT", "W3NN").fit(train.rss, train.labels).predict(test.rss)
    zero = train.rss.min().min() - 1
    for scan, place in found.iterrows():
        floor = train.select(int(place["building"]), int(place["floor"]))
        gaps = ((floor.rss.fillna(zero) - test.rss.loc[scan].fillna(zero).clip(lower=zero)).abs()).sum(axis=1)
        nearest = gaps.nsmallest(3, keep="all")
        expected = np.average(floor.labels.loc[nearest.index, ["x", "y", "z"]], axis=0, weights=1 / nearest)
        np.testing.assert_allclose(place[["x", "y", "z"]], expected)


def test_any_estimators_work_far_from_the_origin_and_with_named_buildings(small):
    train, test = small

    def moved(labels):
        return labels.assign(y=labels["y"] + 4.8e6, building=labels["building"].map({0: "Main", 1: "Annex"}))

    model = adaloc.Cascade(LogisticRegression(), LogisticRegression(C=100), SVR(C=30)).fit(
        train.rss, moved(train.labels)
    )
    metrics = adaloc.evaluate(moved(test.labels), model.predict(test.rss))
    assert metrics["floor_hit"] > 90 and metrics["mean_2d"] < 4


@pytest.mark.parametrize("position", [adaloc.KNNLocalizer(k=5), adaloc.Localizer()], ids=str)
def test_a_localizer_as_the_position_stage_answers_as_if_fitted_on_that_floor(small, position):
    train, test = (split.select(building=0, floor=0) for split in small)
    alone = best_guess(clone(position).fit(train.rss, train.labels[["x", "y"]]), test.rss)
    cascade = adaloc.Cascade("1NN", "1NN", position).fit(small[0].rss, small[0].labels)
    found = cascade.predict(test.rss).query("building == 0 and floor == 0")
    assert len(found) > 0.8 * len(test)
    np.testing.assert_allclose(found[["x", "y"]], alone.loc[found.index, ["x", "y"]], atol=0.01)


def test_a_localizer_cannot_be_the_floor_stage(small):
    with pytest.raises(adaloc.InputError, match="need a classifier"):
        adaloc.Cascade("DT", adaloc.KNNLocalizer()).fit(small[0].rss, small[0].labels)


def test_a_fitted_cascade_switches_search_and_keeps_its_classifiers(small):
    train, test = small
    fractional = train.rss + np.random.default_rng(0).random(train.rss.shape)  # no ties
    cascade = adaloc.Cascade("DT", "DT", "W3NN").fit(fractional, train.labels)
    expected, tree = cascade.predict(test.rss), cascade.building_model_.model_
    pd.testing.assert_frame_equal(cascade.use_search("scikit-learn").predict(test.rss), expected)
    assert cascade.building_model_.model_ is tree
    assert {type(stage.model_.search_) for stage in cascade.position_models_.values()} == {BruteForceSearch}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("regression", [False, True])
def test_a_network_learns_the_same_from_sparse_scans_as_from_a_dense_table(regression):
    rng = np.random.default_rng(0)
    signals = rng.integers(1, 65, (60, 80)) * (rng.random((60, 80)) < 0.05)
    targets = rng.integers(0, 3, (60, 2) if regression else 60)
    features = (signals / signals.max()).astype("float32")
    plain = seeded((REGRESSORS if regression else CLASSIFIERS)["NN"], 0).fit(features, targets)
    found = Stage("NN").fit(csr_array(signals), targets).predict(csr_array(signals))
    np.testing.assert_allclose(found, plain.predict(features), atol=0.02)


def test_an_unknown_stage_is_named(small):
    with pytest.raises(adaloc.InputError, match="Unknown regressor 'QDA'"):
        adaloc.Cascade("DT", "DT", "QDA").fit(small[0].rss, small[0].labels)
