"""The Localizer's parts against plain transcriptions and worked examples."""

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from sklearn.linear_model import LogisticRegression

import adaloc
from adaloc.localizer import calibration, features, validation
from adaloc.localizer.areas import _steady_choice
from adaloc.localizer.belief import Belief, believe, conditions_of, estimate
from adaloc.localizer.changes import find_periods
from adaloc.localizer.radio_map import RadioMap, build_map
from adaloc.localizer.training import prepare
from adaloc.localizer.validation import Kind
from adaloc.scans import as_scans, training_set


def mapped(rss, labels):
    training = prepare(*training_set(rss, labels))
    return training, build_map(training.levels, training.labels)


def plain_features(radio_map, levels):
    """Features × fingerprints of one scan, dense, for a map with one fingerprint to a place."""
    strengths, means, shares = (
        csr_array((cells, radio_map.columns, radio_map.starts)).toarray() for cells in radio_map.cells.T
    )
    query = csr_array((radio_map.strengths(levels), levels.indices, levels.indptr), levels.shape).toarray()
    rows = strengths * np.where(query > 0, 1, 0.45)

    def distance(a, b):
        return 0.6 * cdist(a, b, "braycurtis") + 0.4 * np.sqrt(cdist(a, b, "cosine") + 1e-4)

    to_scan = distance(rows, query)[:, 0]
    weights = np.linalg.solve(1 / (1 + distance(rows, rows)) + 0.025 * np.eye(len(rows)), 1 / (1 + to_scan))
    gaps = cdist(radio_map.positions[:, :2], radio_map.positions[:, :2]) / radio_map.spacing
    kriging = [(1 + (gaps / width) ** 2) ** -3 @ weights for width in (0.02, 6, 16)]
    crowd = [((1 + (gaps / width) ** 2) ** -3).sum(axis=1) for width in (2, 6)]

    near, heard = (1 + (gaps / 0.7) ** 2) ** -1.5, levels.indices
    mean = (near @ means[:, heard] + 0.03 * 8) / (near @ shares[:, heard] + 0.03)
    chance = near @ shares[:, heard] / near.sum(axis=1, keepdims=True)
    offset = (chance * (levels.data - mean)).sum(axis=1) / (chance.sum(axis=1) + 4.7)
    error = levels.data - mean - offset[:, None]
    table = np.array([
        *(np.log(each.clip(0) / each.max() + 0.03) for each in kriging),
        *np.log(crowd),
        -np.log(to_scan + 0.02),
        -2.5 * np.log(1 + error**2 / 100).sum(axis=1) / np.sqrt(len(heard)),
        -np.log(((chance * np.abs(error).clip(max=20)).sum(axis=1) + 10) / (chance.sum(axis=1) + 2)),
        np.log(chance + 0.03).sum(axis=1) / np.sqrt(len(heard)),
        -np.abs(offset) / 5,
    ])  # fmt: skip
    lead = np.diff(np.log(np.sort(to_scan)[:2] + 0.02)).item()
    return table - table.mean(axis=1, keepdims=True), to_scan.min(), lead


def test_every_feature_equals_a_dense_transcription():
    survey, _ = adaloc.simulate(scans=31, seed=2)
    training, radio_map = mapped(survey.rss[1:], survey.labels[1:])
    assert len(radio_map.positions) == 30
    levels = training.preprocessor.read(as_scans(survey.rss[:1])).levels
    found = features.weigh(radio_map, levels, radio_map.neighbours(*radio_map.nearest(levels)))
    expected, mismatch, lead = plain_features(radio_map, levels)
    np.testing.assert_allclose(found.features[0], expected[:, found.places[0]], atol=0.01)
    np.testing.assert_allclose([found.mismatch[0], found.conditions[0, 0]], [mismatch, lead], atol=1e-3)

    conditions = conditions_of(found, 0.2)
    odds = np.exp(conditions[0] @ validation.USUAL_WEIGHTS @ expected[:, found.places[0]])
    belief = believe(found, validation.USUAL_WEIGHTS, conditions)
    np.testing.assert_allclose(belief.probabilities[0], odds / odds.sum(), atol=0.005)


@pytest.fixture(scope="module")
def walked():
    survey, _ = adaloc.simulate(scans=400, walks=16, length=36, access_points=60, seed=2)
    return survey, *mapped(survey.rss, survey.labels)


def test_validation_holds_out_the_whole_walk(walked):
    _, training, radio_map = walked
    labels, rows = training.labels, np.arange(0, 400, 7)
    near = np.tile(np.arange(len(radio_map.places)), (len(rows), 1))
    lacking = validation.held_out(training, radio_map, rows, np.full(len(rows), Kind.PLAIN), near)
    for row, held in zip(rows, lacking, strict=True):
        assert held[
            labels.fingerprint[(labels.walk == labels.walk[row]) | (labels.place == labels.place[row])]
        ].all()
        assert held.mean() < 0.25
    evidence, truth, kinds = validation.cross_validate(training, radio_map)
    assert not (evidence.places == truth[:, None])[kinds != Kind.ON_SPOT].any()


@pytest.mark.parametrize("told", [["time", "device"], []])
def test_walks_are_recovered_from_pauses_or_from_cached_readings(walked, told):
    survey = walked[0].take(np.random.default_rng(0).permutation(400))
    labels = mapped(survey.rss, survey.labels[["x", "y", *told]])[0].labels
    walks = labels.merge(survey.labels.drop_duplicates(["x", "y"]), on=["x", "y"], suffixes=("", "_true"))
    assert walks.groupby("walk_true").visit.agg(lambda visits: visits.value_counts().max()).sum() > 0.8 * 400
    assert labels.visit.nunique() >= 8


def test_one_pass_of_a_corridor_is_not_held_out_whole():
    x = np.arange(0.0, 60)
    rss = pd.DataFrame({"a": -35 - x, "b": -95 + x})
    assert (
        adaloc.Localizer().fit(rss, pd.DataFrame({"x": x, "y": 0.0, "walk": x // 30})).error_ < 4
    )  # else 15


def test_an_averaged_survey_also_loses_its_look_alikes():
    survey, _ = adaloc.simulate(scans=400, seed=2)
    for fraction, least in ((0, 1), (np.random.default_rng(0).random(survey.rss.shape), 3)):
        training, radio_map = mapped(survey.rss + fraction, survey.labels[["x", "y"]].assign(walk=range(400)))
        near = radio_map.nearest(training.levels)[0]
        lacking = validation.held_out(training, radio_map, np.arange(400), np.zeros(400), near)
        assert lacking.sum(axis=1).min() == least


def test_learning_lowers_the_energy_score_and_its_gradient_is_right(walked):
    _, training, radio_map = walked
    samples = validation.cross_validate(training, radio_map)
    conditions, usual = conditions_of(samples.evidence, 0.2), validation.USUAL_WEIGHTS
    score = validation.energy_score(radio_map, samples, conditions)
    assert score(validation.learn_weights(radio_map, samples, conditions))[0] < 0.99 * score(usual)[0]
    step = 0.003 * np.sign(score(usual)[1])
    slope = (score(usual + step)[0] - score(usual - step)[0]) / 2
    assert slope == pytest.approx((score(usual)[1] * step).sum(), rel=0.02)
    plain, *degraded = (samples.evidence.mismatch[samples.kinds == kind].mean() for kind in range(4))
    assert min(degraded) > 1.05 * plain


def test_the_energy_score_equals_its_definition(walked):
    _, training, radio_map = walked
    evidence, truth, _ = validation.cross_validate(training, radio_map)
    one = validation.Samples(features.Evidence(*(array[:1] for array in evidence)), truth[:1], np.zeros(1))
    conditions = conditions_of(one.evidence, 0.2)
    places, chances = (each[0] for each in believe(one.evidence, validation.USUAL_WEIGHTS, conditions))
    metres = cdist(radio_map.positions[:, :2], radio_map.positions[:, :2])
    errors = metres[truth[0], places]
    expected = chances @ errors - chances @ metres[np.ix_(places, places)] @ chances / 2
    found, _ = validation.energy_score(radio_map, one, conditions)(validation.USUAL_WEIGHTS)
    assert found == pytest.approx(expected / max(errors[:3].mean(), radio_map.spacing), rel=1e-4)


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


def test_a_sure_belief_lands_on_its_place_and_a_split_one_between():
    radio_map = RadioMap(np.array([[0.0, 0, 0], [6, 0, 0]]), np.array([0, 0]), 6.0, *[None] * 5)
    belief = Belief(np.array([[0, 1]] * 2), np.array([[0.95, 0.05], [0.6, 0.4]], np.float32))
    sure, split = estimate(belief, radio_map, np.zeros(1, np.int64)).points[:, 0]
    assert sure < 0.05 and 1.5 < split < 3


def test_the_radius_is_the_conformal_quantile():
    assert calibration.conformal_quantiles(np.arange(1.0, 20))[900] == 18  # ⌈20 × 0.9⌉ = 18


def test_widening_and_odds_recover_known_models():
    rng, sparsity = np.random.default_rng(0), features.CONDITIONS.index("sparsity")
    conditions = np.column_stack([np.ones(4000), rng.uniform(0, 2, (4000, len(features.CONDITIONS) - 1))])
    ratios = np.exp(0.4 * conditions[:, sparsity] + rng.normal(0, 0.3, 4000))
    assert calibration.learn_widening(ratios, conditions)[sparsity] == pytest.approx(0.4, abs=0.04)
    chances = rng.uniform(0.1, 0.95, 4000)
    hits = rng.random(4000) < chances ** (1 + conditions[:, sparsity])
    table = np.column_stack([calibration.logit(chances), conditions])
    expected = LogisticRegression(C=1e6, fit_intercept=False).fit(table, hits).coef_[0]
    np.testing.assert_allclose(calibration.hit_odds(chances, conditions, hits), expected, atol=0.05)


def test_floors_that_differ_clearly_need_less_doubt():
    clear, alike = (np.array([[1, strangeness, 0, 0, 0, 0, 0]]) for strangeness in (0.7, 0.1))
    assert clear @ calibration.relieved(clear) == pytest.approx(0)
    assert calibration.relieved(alike)[0] > calibration.UNSURVEYED[0]


def test_a_hair_of_acs_does_not_change_the_granularity():
    counts = np.array([3, 5, 8, 12, 18, 28])
    for scores in ([0.8, 1.0, 0.995, 0.99, 0.9, 0.8], [0.8, 0.99, 0.995, 1.0, 0.9, 0.8]):
        assert counts[_steady_choice(np.array(scores), counts)] == 8


def test_a_day_of_surveying_is_one_period_wherever_the_clock_starts():
    hours = np.repeat([15, 16, 24 * 30 + 14, 24 * 30 + 17, np.nan], 40)
    assert find_periods(3600 * (hours - 15)).tolist() == [1] * 80 + [0] * 80 + [2] * 40
