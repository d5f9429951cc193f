import shutil
import subprocess
import threading
from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import BayesianRidge
from sklearn.model_selection import GroupKFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline

import adaloc
from adaloc.experiments.baselines import OracleKNN
from adaloc.folders import SHIPPED


@pytest.fixture(scope="module")
def site():
    survey, _ = adaloc.simulate(scans=240, buildings=2, floors=2, length=24, devices=3, seed=5)
    test = np.arange(len(survey)) % 4 == 0
    return survey.take(~test), survey.take(test)


class Shifted:
    """1NN, moved east. It spoils its inputs, as a careless model may."""

    def __init__(self, east=0):
        self.east = east

    def fit(self, rss, labels):
        print("fit", self.east)
        self.inner = adaloc.KNNLocalizer().fit(rss, labels)
        rss.iloc[:], labels["x"] = 0, 0

    def predict(self, rss):
        found = self.inner.predict(rss)
        return found.assign(x=found["x"] + self.east).iloc[::-1]


class Broken(Shifted):
    def predict(self, rss):
        raise RuntimeError("<b>no</b>")


def errors_of(result, model):
    return result.errors[result.errors["model"] == model].reset_index(drop=True).drop(columns="model")


def test_errors_are_those_of_a_plain_fit_and_a_failure_costs_no_other(site):
    train, test = site
    result = adaloc.benchmark({"mine": Shifted(), "broken": Broken()}, {"site": site}, baselines=["1NN"])
    found = adaloc.KNNLocalizer().fit(train.rss, train.labels).predict(test.rss)
    expected = np.linalg.norm(found[["x", "y", "z"]] - test.labels[["x", "y", "z"]], axis=1)
    assert np.allclose(errors_of(result, "1NN")["error_3d"], expected)
    pd.testing.assert_frame_equal(errors_of(result, "mine"), errors_of(result, "1NN"))
    assert result.failures.to_numpy().tolist() == [["site", "broken", "RuntimeError: <b>no</b>"]]
    assert result.table().loc["site (simulated)", "broken"] == "failed"
    assert result.compare("mine")[["model", "difference", "within_noise"]].to_numpy().tolist() == [
        ["1NN", 0, True]
    ]


def test_adding_or_changing_a_model_refits_nothing_else(site, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("ADALOC_CACHE", str(tmp_path))
    for easts in ([1], [1, 2], [3, 2]):
        adaloc.benchmark([Shifted(east) for east in easts], [site], baselines=[])
    assert capsys.readouterr().out.split("\n") == ["fit 1", "fit 2", "fit 3", ""]


def test_a_regressor_gets_the_positive_representation_and_its_floor_from_the_height(site):
    nearest = KNeighborsRegressor(1, metric="manhattan")
    models = {
        "plain": nearest,
        "own": make_pipeline(adaloc.SignalTransformer(), nearest),
        "by axis": BayesianRidge(),
    }
    result = adaloc.benchmark(models, [site], baselines=["1NN"])
    assert result.failures.empty
    for model in ("plain", "own"):  # but for ties, which scikit-learn breaks
        gaps = errors_of(result, model)[["error_3d", "floor_hit"]].astype(float)
        gaps -= errors_of(result, "1NN")[["error_3d", "floor_hit"]]
        assert (gaps.abs() < 1e-9).mean().min() > 0.95


def test_every_scan_is_scored_on_its_best_guess(site):
    class Shy(Shifted):
        def predict(self, rss, abstain=True):
            return super().predict(rss).assign(x=np.nan) if abstain else super().predict(rss)

    assert adaloc.benchmark(Shy(), [site], baselines=[]).errors["known"].all()


def test_seeds_reach_a_model_and_a_chosen_one_is_kept(site):
    def means(seeds, **chosen):
        model = make_pipeline(ExtraTreesRegressor(2, max_features=3, **chosen))
        errors = adaloc.benchmark(model, [site], baselines=[], seeds=seeds).errors
        return errors.groupby("seed")["error_3d"].mean().tolist()

    first, second = means([0, 7])
    assert first != second and means([0]) == [first] and means([0], random_state=7) == [second]


@pytest.mark.parametrize(
    ("protocol", "scans"), [("positions", 240), ("devices", 240), ("access points", 60), (GroupKFold(2), 240)]
)
def test_a_protocol_tests_each_scan_once(site, protocol, scans):
    result = adaloc.benchmark([], [site], baselines=["1NN"], protocol=protocol)
    assert sorted(result.errors["scan"]) == list(range(scans))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"protocol": "walks"}, "give the walk"),
        ({"protocol": "device"}, "Did you mean 'devices'"),
        ({"baselines": ["knn"]}, "Unknown baseline"),
        ({"models": {"mine": 3}}, "fit and predict"),
        ({"datasets": {"mine": (1, 2)}}, "a Survey"),
    ],
)
def test_a_wrong_call_is_explained_before_any_fit(site, options, message):
    with pytest.raises(adaloc.InputError, match=message):
        adaloc.benchmark(**{"models": [], "datasets": [site]} | options)


def test_each_setting_has_the_error_that_its_own_knn_has(site):
    train, test = site
    table = OracleKNN().fit_on_answers(train.scans, train.labels, test.scans, test.labels).errors_
    for settings in table.iloc[[0, *range(1, len(table), 13)]].to_dict("records"):
        error, model = settings.pop("error"), adaloc.KNNLocalizer(**settings)
        assert -model.fit(train.scans, train.labels).score(test.scans, test.labels) == pytest.approx(error)


def test_tuning_is_not_flattered_by_copies_of_a_scan(site):
    train, _ = site
    once, thrice = (
        adaloc.TunedKNN().fit(part.scans, part.labels) for part in (train, train.take([*range(180)] * 3))
    )
    nearest = [model.errors_.query("k == 1")["error"].min() for model in (once, thrice)]
    assert nearest[1] == pytest.approx(nearest[0], rel=0.05) and nearest[0] > 1


def test_sets_that_share_scans_count_once():
    def survey(name, east):
        return adaloc.Survey([{"a": -40}, {"b": -40}], [[east, 0], [east, 50]], name)

    offsets = {"TUT3": 2, "TUT4": 8, "TUT5": 9}
    sets = {name: (survey(name, 0), survey(name, east)) for name, east in offsets.items()}
    result = adaloc.benchmark([], sets, baselines=["1NN"])
    assert result.summary().loc["1NN", "geometric_mean"] == pytest.approx(6)  # √(√(2 × 8) × 9)
    assert "Lohan" in result.credits()["TUT3"]


def test_the_files_keep_odd_names_as_text_and_the_latex_compiles(site, tmp_path):
    models = {r"=k_1 & 5% \x{$^~#}": Shifted(), "[λ → 楼] é": Shifted(1), "<i>": Broken()}
    folder = adaloc.benchmark(models, {"[a]_b": site, "*": site}, baselines=["oracle k-NN"]).save(
        tmp_path / "out"
    )
    page = (folder / "report.html").read_text("utf-8")
    assert "&lt;b&gt;no" in page and "<i>" not in page and "chosen on the test scans" in page
    assert not pd.read_csv(folder / "errors.csv")["model"].str.startswith("=").any()
    assert b"/Type3" not in (folder / "cdf.pdf").read_bytes() and "<svg" in (folder / "cdf.svg").read_text(
        "utf-8"
    )
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not installed")
    (folder / "paper.tex").write_text(r"\documentclass{article}\begin{document}\input{table}\end{document}")
    run = subprocess.run(
        ["pdflatex", "-halt-on-error", "paper"], cwd=folder, capture_output=True, check=False
    )
    assert run.returncode == 0, run.stdout


def test_a_benchmark_in_which_all_fail_still_reports(site, tmp_path):
    result = adaloc.benchmark(Broken(), {"a": site, "b": site}, baselines=[])
    assert "Broken failed on b" in repr(result) and result.save(tmp_path) == tmp_path


def test_a_model_that_cannot_reach_a_dask_worker_fails_alone(site, monkeypatch):
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "dashboard_address": None, "protocol": "tcp://"}
    with distributed.LocalCluster(n_workers=1, processes=False, **local) as cluster:
        monkeypatch.setenv("ADALOC_SCHEDULER", cluster.scheduler_address)
        result = adaloc.benchmark({"locked": Shifted(threading.Lock())}, [site], baselines=["1NN"])
        assert cluster.scheduler.n_tasks >= 2
    assert list(result.failures["model"]) == ["locked"] and len(result.errors) == 60


@pytest.mark.real_data
def test_the_leaderboards_cheap_rows_come_out_again():
    datasets, models = ["DSI2", "LIB2", "TUT2", "TUT5"], ["1NN", "tuned k-NN", "oracle k-NN"]
    rows, columns = list(product(datasets, models)), ["error_3d", "error_2d", "floor_hit", "to_best_known"]
    fresh = adaloc.benchmark([], datasets, baselines=models).leaderboard()
    fresh, committed = (
        table.set_index(["dataset", "model"]).loc[rows, columns]
        for table in (fresh, pd.read_csv(SHIPPED / "figures" / "leaderboard.csv"))
    )
    pd.testing.assert_frame_equal(fresh, committed, rtol=1e-4, check_dtype=False)
