import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import BernoulliNB

import adaloc
from adaloc.experiments import klus
from adaloc.methods.stages import CLASSIFIERS, REGRESSORS, Stage


@pytest.fixture(scope="module")
def small():
    survey, _ = adaloc.simulate(scans=500, buildings=2, floors=2, length=30, seed=3)
    return survey.take(np.arange(500) % 5 > 0), survey.take(np.arange(500) % 5 == 0)


def test_the_sweeps_cover_every_model_and_wins_add_up_to_the_floors(small):
    sets = {"small": list(small)}
    floors = klus.by_model(klus.sweep(sets, "floor"))
    assert (
        list(floors["model"]) == list(CLASSIFIERS) and len(floors) == 12 and (floors["accuracy"] > 65).all()
    )
    positions = klus.by_model(klus.sweep(sets, "position"))
    assert list(positions["model"]) == list(REGRESSORS) and len(positions) == 10
    assert positions["wins"].sum() == pytest.approx(4)


def test_whole_positions_never_straddle_the_validation_split():
    labels = pd.DataFrame({"x": np.arange(500) % 50, "y": 0, "floor": 0, "building": 0})
    held = klus.validation_rows(labels, seed=0, whole_positions=True)
    assert held.sum() == 100 and not set(labels["x"][held]) & set(labels["x"][~held])


def test_table_i_counts_the_scans_that_are_used(small):
    sizes = klus.describe({"no test split": [small[0]]}).iloc[0]
    assert (sizes["train"], sizes["test"]) == (320, 80)


def test_a_floor_of_two_validation_scans_weighs_little():
    rows = pd.DataFrame({"floor": [0, 1, 2], "scans": [100, 50, 2], "error": [3.0, 5.0, 46.0]})
    table = klus.by_model(rows.assign(seed=0, dataset="a", building=0, model="1NN"))
    assert table["error"].item() == pytest.approx((20 * 3 + 20 * 5 + 2 * 46) / 42)


def test_table_v_divides_each_cascade_by_its_own_benchmark(small):
    rows = klus.compare({"a": list(small), "b": list(small)}, [["DT", "DT", "W3NN"]], timed=False)
    raw = rows.query("dataset == 'a'").set_index("model")["mean_3d"]
    table = klus.normalized(rows).set_index(["dataset", "model"])["mean_3d"]
    assert table["a", "W3NN"] == raw["W3NN"]
    assert table["mean", "DT → DT → W3NN"] == raw["DT → DT → W3NN"] / raw["W3NN"]
    assert set(klus.normalized(rows.query("dataset == 'a'"))["dataset"]) == {"a"}


def test_cascades_share_their_first_stages_and_score_as_if_fitted_alone(small, monkeypatch):
    train, test = small
    alone = adaloc.Cascade("DT", "DT", "W3NN").fit(train.rss, train.labels).predict(test.rss)
    fitted, fit = [], Stage.fit
    monkeypatch.setattr(
        Stage, "fit", lambda stage, *data: fitted.append(str(stage.model)) or fit(stage, *data)
    )
    rows = klus.compare({"small": list(small)}, [["DT", "DT", "1NN"], ["DT", "DT", "W3NN"]])
    assert rows["mean_3d"].iloc[-1] == adaloc.evaluate(test.labels, alone)["mean_3d"]
    assert sum("Tree" in model for model in fitted) == 3  # one for the buildings, and one in each


def test_own_models_join_the_stages_that_they_suit(small):
    sets = {"small": list(small)}
    own = klus.own_models(["DNN", "1NN", BernoulliNB(), Ridge()], {"5NN": adaloc.KNNLocalizer(k=5)})
    floors, positions = (
        klus.sweep(sets, stage, "1NN", own=own, timed=False) for stage in ("floor", "position")
    )
    assert set(floors["model"]) == {"1NN", "BernoulliNB()"}
    assert set(positions["model"]) == {"1NN", "Ridge()", "5NN"} and (positions["error"] < 8).all()
    tested = klus.compare(sets, [], own={"5NN": own["5NN"]}, timed=False).set_index("model")
    assert tested.loc["NN → NN → 5NN", "mean_2d"] < 4
