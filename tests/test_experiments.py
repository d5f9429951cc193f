from dataclasses import replace

import joblib
import numpy as np
import pandas as pd
import pytest
import shapely
from scipy import stats
from sklearn.metrics import accuracy_score, f1_score
from sklearn.svm import SVC

import adaloc
from adaloc.experiments import folds, klus, laska
from adaloc.experiments.laska import protocol
from adaloc.experiments.statistics import half_width, margins


@pytest.fixture(scope="module")
def site():
    return laska.open_floor("campus", 0, 0)


def scrambled(site, rows):
    """The site with nonsense in place of these scans' signals and positions."""
    rss, labels = site.survey.rss.copy(), site.survey.labels.copy()
    rss.iloc[rows] = -20.0
    labels.loc[labels.index[rows], ["x", "y"]] = np.random.default_rng(0).uniform(-20, 90, (len(rows), 2))
    return replace(site, survey=replace(site.survey, rss=rss, labels=labels))


def test_scores_match_scikit_learn(site):
    results = laska.area_experiment(site, ["SVM", "k-NN (k=2)"], folds=3)
    table = laska.area_scores(results).set_index(["segmentation", "model"])
    for key, scans in results.predictions.groupby(["segmentation", "model"]):
        assert sorted(scans["scan"]) == list(range(len(site.survey)))
        true, predicted = scans.loc[scans["inside"], ["true", "predicted"]].to_numpy().T
        assert table.loc[key, "accuracy"] == pytest.approx(accuracy_score(true, predicted))
        assert table.loc[key, "f1"] == pytest.approx(f1_score(true, predicted, average="macro"))
        assert ((scans["error"] == 0) == (scans["true"] == scans["predicted"])).all()


@pytest.mark.parametrize("split", ["paper", "training", "positions", "devices", "time"])
def test_only_the_papers_split_lets_test_scans_shape_the_areas(site, split, monkeypatch):
    rows = np.arange(len(site.survey))
    clean = next(protocol.trials(site, rows, split=split, folds=3))
    assert not set(clean.train) & set(clean.test)
    # Folds that depend on positions are pinned, so that the same scans are held out after scrambling.
    monkeypatch.setattr(protocol, "honest_folds", lambda *_: [(clean.train, clean.test)])
    changed = next(protocol.trials(scrambled(site, clean.test), rows, split=split, folds=3))
    assert (changed.areas == clean.areas) == (split != "paper")


def test_no_later_scan_influences_the_choice_of_model(site):
    epoch = laska.epochs_of(site.survey, 2)

    def choice(site):
        results = laska.epoch_experiment(
            site, epoch, "SVM", pool=[[5, 15], [10, 30]], split="training", folds=2
        )
        return laska.select(laska.acs_scores(results, site.outline.area, [0, 1])).set_index("epoch")

    clean, changed = choice(site), choice(scrambled(site, np.flatnonzero(epoch == 2)))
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
            "acs_literal": [0.9, 1.1, 0.5, 0.6],
        }
    )
    chosen = laska.select(table)[["segmentation", "acs", "agreement", "segmentation_literal"]]
    assert chosen.to_numpy().tolist() == [["a", 0.7, 0.5, "b"]]
    assert "agreement" not in laska.select(table[table["seed"] == 0])


def test_intervals_are_students_and_noise_is_told_from_a_real_gap():
    values = pd.Series([0.88, 0.9, 0.91])
    assert values.mean() + half_width(values) == pytest.approx(
        stats.ttest_1samp(values, 0).confidence_interval().high
    )
    table = pd.MultiIndex.from_product(
        [range(3), range(400), list("abc")], names=["seed", "scan", "model"]
    ).to_frame(index=False)
    table["score"] = np.random.default_rng(0).normal(table["model"] == "a", 1)
    pairs = margins(table, "score", ["scan"]).set_index(["first", "second"])
    assert (pairs["lead"].abs() <= pairs["ci"])[[("a", "b"), ("b", "c")]].tolist() == [False, True]


def test_the_ranking_follows_the_given_order_and_skips_absent_models():
    scans = pd.DataFrame({"seed": 0, "segmentation": "broad", "scan": range(200), "inside": True, "true": 0})
    wrong = {"SVM": 41, "CNN": 40, "DNN": 10}
    answers = [scans.assign(model=name, predicted=scans["scan"] < count) for name, count in wrong.items()]
    results = laska.AreaResults(pd.concat(answers), pd.DataFrame())
    table = laska.model_ranking(results, ["DNN", "absent", "CNN", "SVM"])
    assert table[["first", "second"]].to_numpy().tolist() == [["DNN", "CNN"], ["CNN", "SVM"]]
    assert table["difference"].tolist() == pytest.approx([0.15, 0.005])
    assert table["within_noise"].tolist() == [False, True]
    assert laska.model_ranking(results, ["DNN", "absent"]).empty


def test_table_1_applies_on_the_papers_sites_alone(office):
    def used(study, ldce, *names):
        fitted = laska.segment(laska.Site(*office, study), ldce)
        return [tuple(cut.settings_[name] for name in names) for cut in fitted.values()]

    assert used("RWTH", {}, "min_members", "stop_size", "eps") == [(40, 80, 2), (20, 50, 2)]
    assert used("RWTH", {"stop_size": 40}, "min_members", "stop_size") == [(20, 40), (10, 25)]
    assert used(None, {}, "max_eps")[0] not in [(30,), (50,)]
    for study in ("RWTH", None):
        assert used(study, {"min_members": 120}, "min_members", "stop_size")[0] == (120, 120)
    with pytest.raises(adaloc.InputError, match="Did you mean 'stop_size'"):
        used(None, {"stopsize": 40})
    with pytest.raises(adaloc.InputError, match="Lower min_members"):
        used("RWTH", {"stop_size": 700})


def test_a_fold_without_areas_counts_as_wrong_and_scores_nothing(site):
    def late_only(scans, areas):
        return areas if len(scans) > len(site.survey) / 2 else []

    results = laska.area_experiment(site, "SVM", split="time", folds=3, redraw=late_only)
    assert (results.predictions.groupby("segmentation").size() == 200).all()
    assert (laska.area_scores(results)["accuracy_all"] <= 0.5).all()
    answered = results._replace(predictions=results.predictions.query("cut == 1"))
    both, one = (laska.acs_scores(each, site.outline.area, 0)["acs"] for each in (results, answered))
    assert (2 * both).tolist() == pytest.approx(one.tolist()) and one.min() > 0


def test_nothing_is_called_real_without_a_spread():
    table = pd.DataFrame({"seed": 0, "building": 0, "model": ["a", "b"], "score": [99, 98]})
    assert np.isinf(margins(table, "score", ["building"])["ci"]).all()


def test_acs_counts_indoor_ground_once_and_the_literal_sum_whole_polygons():
    labels = pd.DataFrame({"x": [2, 8] * 4, "y": np.arange(8) + 1.0, "floor": 0, "building": 0})
    scans = adaloc.Survey(pd.DataFrame({"a": [-40, -80] * 4}), labels)
    site = laska.Site(scans, adaloc.FloorPlan(np.empty((0, 4)), shapely.box(0, 0, 10, 10)))
    areas = [shapely.box(-5, 0, 7, 10), shapely.box(5, 0, 10, 10)]  # 50 m² lie outdoors, and 20 m² in both
    keys = {"seed": 0, "segmentation": "two", "cut": -1}
    trial = protocol.Trial(keys, areas, np.arange(4), np.arange(4, 8))
    row = laska.acs_scores(protocol.classify(site, [trial], laska.area_models("SVM")), 100, [0]).iloc[0]
    assert row[["covered", "acs", "covered_literal", "acs_literal"]].tolist() == [100, 1, 150, 1.7]


def test_models_may_be_names_estimators_modules_or_localizers(site):
    models = {"name": "SVM", "object": SVC(), "module": "sklearn.svm:SVC", "1NN": adaloc.KNNLocalizer()}
    found = laska.area_experiment(site, models, folds=2).predictions.query("segmentation == 'broad'")
    answers = found.pivot(index="scan", columns="model", values="predicted")
    assert answers["name"].equals(answers["object"]) and answers["name"].equals(answers["module"])
    assert found.query("inside and model == '1NN'").eval("true == predicted").mean() > 0.7
    assert set(laska.position_experiment(site, models, folds=2)["model"]) == {"1NN"}
    with pytest.raises(adaloc.InputError, match="Did you mean 'SVM'"):
        laska.area_models("SVMM")


def test_the_three_notebooks_share_their_fits(site, monkeypatch):
    """The last epoch of notebook 03 holds the broad segmentation of 02, which 05 scores again."""
    asked = []

    def recorded(jobs, label):
        asked.append({joblib.hash(job.args) for job in jobs})
        return [job() for job in jobs]

    monkeypatch.setattr(protocol, "run_all", recorded)
    laska.area_experiment(site, "k-NN (k=2)", folds=2)
    laska.epoch_experiment(site, np.ones(len(site.survey), int), "k-NN (k=2)", folds=2)
    assert len(asked[0] & asked[1]) >= 2


def test_own_surveys_lose_far_positions_and_say_which(office, tmp_path):
    table = office[0].labels[["x", "y"]].join(office[0].rss).iloc[:100]
    table.iloc[41, 0] = 1272.4
    table.to_csv(path := tmp_path / "scans.csv", index=False)
    cleaned = laska.open_floor("office", survey=str(path)).survey
    assert len(cleaned) == 99 and cleaned.labels["x"].max() < 100
    assert "scan 42 at (1272.4, " in cleaned.notes[-1]
    assert len(laska.open_floor("office", survey=str(path), keep_outliers=True).survey) == 100
    ((train, test),) = klus.open_sets([], str(path), str(path))[0].values()
    assert (len(train), len(test)) == (99, 99)


@pytest.mark.parametrize("split", ["paper", "training", "positions", "time"])
def test_a_walk_stays_in_one_fold(split):
    walked = laska.Site(*adaloc.simulate(scans=240, length=30, wings=1, walks=12, seed=2))
    walks = walked.survey.labels["walk"].to_numpy()
    made = list(protocol.trials(walked, np.arange(len(walks)), split=split, folds=3))
    assert made and not any(set(walks[trial.train]) & set(walks[trial.test]) for trial in made)
    train, test = klus.train_and_test([walked.survey])
    assert not set(train.labels["walk"]) & set(test.labels["walk"])
