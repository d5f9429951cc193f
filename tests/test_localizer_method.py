"""The Localizer's parts against plain transcriptions and worked examples, and its figures on real data."""

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

import adaloc
from adaloc.experiments import collection, localizer_scores
from adaloc.folders import data_folder
from adaloc.localizer import evidence
from adaloc.localizer.belief import Belief, estimate
from adaloc.localizer.calibration import calibrate
from adaloc.localizer.intake import prepare
from adaloc.localizer.radio_map import RadioMap, build_map
from adaloc.localizer.rehearsal import rehearse


def mapped(rss, labels):
    training = prepare(rss, labels)
    return training, build_map(training.levels, training.places, training.points, training.storeys)


def test_kriging_weights_equal_a_dense_transcription():
    survey, _ = adaloc.simulate(scans=60, seed=2)
    training, radio_map = mapped(survey.rss[1:], survey.labels[1:])
    scan = training.intake.read(survey.rss[:1]).levels
    query = csr_array((radio_map.strengths(scan), scan.indices, scan.indptr), scan.shape).toarray()
    rows = csr_array((radio_map.cells[:, 0], radio_map.columns, radio_map.starts)).toarray()
    rows = rows * np.where(query > 0, 1, evidence.MISSED)

    def similarity(a, b):
        return 1 / (1 + 0.6 * cdist(a, b, "braycurtis") + 0.4 * np.sqrt(cdist(a, b, "cosine") + 1e-4))

    weights = np.linalg.solve(
        similarity(rows, rows) + evidence.RIDGE * np.eye(len(rows)), similarity(rows, query)
    )
    by_place = np.bincount(radio_map.places, weights[:, 0])
    found = evidence.weigh(radio_map, scan)
    expected = np.log(by_place.clip(0) / by_place.max() + 0.03)[found.places[0]]
    np.testing.assert_allclose(found.clues[0, 0], expected - expected.mean(), atol=0.01)


def test_rehearsal_never_sees_the_true_place():
    survey, _ = adaloc.simulate(scans=120, seed=2)
    training, radio_map = mapped(survey.rss, survey.labels.assign(x=survey.labels.x // 9, y=0))
    rehearsal = rehearse(radio_map, training.levels, training.places)
    assert not (rehearsal.evidence.places == rehearsal.places[:, None]).any()
    assert np.bincount(radio_map.places).max() == 4


def test_one_radio_under_four_names_counts_half_each():
    rss = np.array([[-50.0] * 4 + [np.nan], [np.nan] * 4 + [-50.0]])
    assert sorted(mapped(rss, [[0, 0], [9, 0]])[1].importance) == pytest.approx([0.5] * 4 + [1])


def test_the_floor_is_chosen_by_total_belief_and_the_point_by_median():
    positions = np.array([[0.0, 0, 0], [0, 0, 4], [20, 0, 4]])
    radio_map = RadioMap(positions, np.array([0, 1, 1]), 0.01, *[None] * 5)
    belief = Belief(np.array([[0, 1, 2]]), np.array([[0.4, 0.35, 0.25]], np.float32))
    storeys, points, spreads = estimate(belief, radio_map, np.zeros(2, np.int64))
    assert storeys.item() == 1
    np.testing.assert_allclose(points[0], [0, 0, 4], atol=0.02)
    assert spreads.item() == pytest.approx(0.4 * 4 + 0.25 * 20, abs=0.02)


def test_the_radius_is_the_conformal_quantile():
    zeros = np.zeros(19, int)
    calibration = calibrate(np.arange(1.0, 20), np.ones((19, 1)), zeros, zeros, zeros)
    assert calibration.radii(np.array([2.0]), 0.9).item() == pytest.approx(2 * 18)  # ⌈20 × 0.9⌉ = 18


def test_turnover_counts_access_points_that_come_and_go():
    rss = pd.DataFrame([{"old": -50, "kept": -50}, {"kept": -50}, {"new": -50, "kept": -50}])
    table = collection.turnover(adaloc.Survey(rss, rss[[]]), np.array([1, 2, 3]))
    assert table.to_dict("list") == {"heard": [2, 1, 2], "new": [2, 0, 1], "gone": [0, 1, 1]}


def test_new_scans_are_asked_for_where_there_are_none():
    survey, plan = adaloc.simulate(scans=400)
    model = collection.refit(survey.take(survey.labels.x < 50), plan, 0.15)
    stops = collection.suggestions(collection.needs(model, plan.outline))
    assert stops.x[1] > 80
    assert ((stops.x > 54) == (stops.reason == "no scans near")).all()


@pytest.mark.parametrize("name", list(localizer_scores.best_known()))
def test_public_sets(name):
    from adaloc.sources.datasets import DATASETS

    if not all((data_folder() / file).exists() for file in DATASETS[name].files):
        pytest.skip(f"{name} is not in the data folder")
    train, test = adaloc.load_dataset(name)
    found = adaloc.Localizer().fit(train.rss, train.labels).predict(test.rss, abstain=False)
    ours, plain = (
        adaloc.evaluate(test.labels, table)
        for table in (found, localizer_scores.best_guesses("1NN", train, test.rss))
    )
    assert ours.mean_3d < min(plain.mean_3d, 1.06 * localizer_scores.best_known()[name])
    assert ours.floor_hit > plain.floor_hit - 0.5
    assert found.known[test.rss.notna().any(axis=1)].mean() >= 0.99
