from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import shapely
from scipy import stats
from sklearn.metrics import accuracy_score, f1_score

import adaloc
from adaloc.experiments import epochs, folds, scores, static
from adaloc.experiments.segmentation import segmenter
from adaloc.experiments.statistics import half_width, ranking
from adaloc.methods.partitions import grid_areas
from adaloc.sources.sites import Site, open_floor


@pytest.fixture(scope="module")
def site():
    return open_floor("campus", 0, 0)


def scrambled(survey, rows):
    """The survey with nonsense in place of these scans' signals and positions."""
    rss, labels = survey.rss.copy(), survey.labels.copy()
    rss.iloc[rows] = -20.0
    labels.loc[labels.index[rows], ["x", "y"]] = np.random.default_rng(0).uniform(-20, 90, (len(rows), 2))
    return replace(survey, rss=rss, labels=labels)


def test_scores_match_scikit_learn(site):
    results = static.area_experiment(site.survey, segmenter(site), ["SVM", "k-NN (k=2)"], folds=3)
    table = scores.area_scores(results).set_index(["segmentation", "model"])
    for key, scans in results.predictions.groupby(["segmentation", "model"]):
        assert sorted(scans["scan"]) == list(range(len(site.survey)))
        true, predicted = scans.loc[scans["inside"], ["true", "predicted"]].to_numpy().T
        assert table.loc[key, "accuracy"] == pytest.approx(accuracy_score(true, predicted))
        assert table.loc[key, "f1"] == pytest.approx(f1_score(true, predicted, average="macro"))
        assert ((scans["error"] == 0) == (scans["true"] == scans["predicted"])).all()


@pytest.mark.parametrize("split", ["paper", "training", "positions", "devices", "time"])
def test_only_the_papers_split_lets_test_scans_shape_the_areas(site, split, monkeypatch):
    segment = segmenter(site)
    clean = next(static.trials(site.survey, segment, split, 3, [0]))
    assert not set(clean.train) & set(clean.test)
    # Folds that depend on positions are pinned, so that the same scans are held out after scrambling.
    monkeypatch.setattr(static, "honest_folds", lambda *_: [(clean.train, clean.test)])
    changed = next(static.trials(scrambled(site.survey, clean.test), segment, split, 3, [0]))
    assert (changed.areas == clean.areas) == (split != "paper")


def test_no_later_scan_influences_the_choice_of_model(site):
    epoch, segment = epochs.epochs_of(site.survey, 2), segmenter(site, pool=True)

    def choice(survey):
        results = epochs.epoch_experiment(survey, epoch, segment, "SVM", "training", folds=3)
        return epochs.select(scores.acs_scores(results, site.outline.area, [0, 1])).set_index("epoch")

    clean, changed = choice(site.survey), choice(scrambled(site.survey, np.flatnonzero(epoch == 2)))
    assert clean.loc[1].equals(changed.loc[1]) and not clean.loc[2].equals(changed.loc[2])


def test_honest_folds_hold_out_what_they_name(site):
    labels = site.survey.labels
    points = labels[["x", "y"]].to_numpy()
    for train, test in folds.honest_folds(labels, "devices", 3, 0):
        assert not set(labels["device"].iloc[train]) & set(labels["device"].iloc[test])
    for train, test in folds.honest_folds(labels, "time", 3, 0):
        assert labels["time"].iloc[train].max() <= labels["time"].iloc[test].min()
    for train, test in folds.honest_folds(labels, "positions", 3, 0):
        assert np.linalg.norm(points[train, None] - points[test], axis=2).min() > 1


def test_repeated_positions_stay_whole_by_default():
    labels = pd.DataFrame({"x": np.arange(200) % 20, "y": 0, "floor": 0, "building": 0})
    made = folds.stratified_folds(labels, labels["x"].to_numpy() // 10, 5, 0)
    assert len(made) == 5
    assert not any(set(labels["x"][train]) & set(labels["x"][test]) for train, test in made)


def test_selection_takes_the_highest_mean_and_counts_the_seeds_that_agree():
    table = pd.DataFrame(
        {
            "epoch": 1,
            "lambda": 0,
            "areas": 2,
            "seed": [0, 0, 1, 1],
            "segmentation": list("abab"),
            "acs": [0.9, 0.5, 0.5, 0.6],
        }
    )
    assert epochs.select(table)[["segmentation", "acs", "agreement"]].to_numpy().tolist() == [["a", 0.7, 0.5]]


def test_intervals_are_students_and_noise_is_told_from_a_real_gap():
    values = pd.Series([0.88, 0.9, 0.91])
    assert values.mean() + half_width(values) == pytest.approx(
        stats.ttest_1samp(values, 0).confidence_interval().high
    )
    table = pd.MultiIndex.from_product(
        [range(3), range(400), list("abc")], names=["seed", "scan", "model"]
    ).to_frame(index=False)
    table["score"] = np.random.default_rng(0).normal(table["model"] == "a", 1)
    assert ranking(table, list("abc"), ["scan"], "score")["within_noise"].tolist() == [False, True]


def test_a_grid_tiles_the_outline_in_squares():
    points = np.random.default_rng(0).random((500, 2)) * [40, 20]
    assert shapely.area(grid_areas(points, 8, shapely.box(0, 0, 40, 20))).tolist() == [100] * 8


def test_table_1_applies_on_the_papers_sites_alone(office):
    assert segmenter(Site(*office, "RWTH")).sizes == {"broad": (40, 80), "fine": (20, 50)}
    assert segmenter(Site(*office, "RWTH"), {"stop_size": 40}).sizes == {"broad": (20, 40), "fine": (10, 25)}
    assert "eps" not in segmenter(Site(*office)).settings
    with pytest.raises(adaloc.InputError, match="Did you mean 'stop_size'"):
        segmenter(Site(*office), {"stopsize": 40})


def test_a_fold_without_areas_counts_as_wrong_and_scores_nothing(site):
    ours = segmenter(site)

    def late_only(survey, share=1):
        return ours(survey, share) if share > 0.5 else {}

    results = static.area_experiment(site.survey, late_only, "SVM", "time", folds=3)
    assert (results.predictions.groupby("segmentation").size() == 200).all()
    assert (scores.area_scores(results)["accuracy_all"] <= 0.5).all()
    answered = results._replace(predictions=results.predictions.query("cut == 1"))
    both, one = (scores.acs_scores(each, site.outline.area, 0)["acs"] for each in (results, answered))
    assert (2 * both).tolist() == pytest.approx(one.tolist()) and one.min() > 0


def test_nothing_is_called_real_without_a_spread():
    table = pd.DataFrame({"seed": 0, "building": 0, "model": ["a", "b"], "score": [99, 98]})
    assert ranking(table, ["a", "b"], ["building"], "score")[["ci", "within_noise"]].isna().all(axis=None)
