"""The commands, as a user types them."""

import io
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import adaloc
from adaloc import InputError
from adaloc.cli import app
from adaloc.projection import Projection


@pytest.fixture(scope="module")
def survey():
    return adaloc.simulate(scans=160, floors=2, length=36, seed=4)[0]


@pytest.fixture(scope="module")
def model(survey, tmp_path_factory):
    file = tmp_path_factory.mktemp("model") / "site.adaloc"
    adaloc.Localizer().fit(survey.rss, survey.labels.assign(building="东楼")).save(file)
    return file


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_commands_fit_a_folder_in_degrees_and_locate_bare_scans(survey, tmp_path):
    longitude, latitude = Projection(32).to_degrees(survey.labels.x + 3e5, survey.labels.y + 56e5)
    table = survey.rss.assign(
        longitude=longitude, latitude=latitude, floor=survey.labels.floor, building="=1+1"
    )
    (tmp_path / "scans").mkdir()
    for name, part in (("early", table[:80]), ("late", table[80:])):
        part.dropna(axis=1, how="all").to_csv(tmp_path / "scans" / f"{name}.csv", index=False)
    survey.rss.reindex([*survey.rss.index[:20], -1]).fillna(100).to_csv(tmp_path / "new.csv", index=False)

    assert "160 scans" in run("fit", tmp_path / "scans", "-o", tmp_path / "model").stdout
    result = run("predict", tmp_path / "model", tmp_path / "new.csv", "--area-sets")
    found = pd.read_csv(io.StringIO(result.stdout), dtype={"floor": str})
    assert found.known.tolist() == [True] * 20 + [False] and "1 of 21" in result.stderr
    np.testing.assert_allclose(found.latitude[:20], latitude[:20], atol=5e-5)
    assert found.floor[:20].tolist() == survey.labels.floor[:20].astype(str).tolist()
    assert found.building[0] == "'=1+1"
    with pytest.raises(InputError, match="exists and is no model"):
        run("fit", tmp_path / "new.csv", "-o", tmp_path / "new.csv")


def test_check_shows_a_misplaced_plan(tmp_path):
    east = np.arange(40) % 20
    table = pd.DataFrame({"east": east, "y": 1, "floor": np.repeat([-1, 3], 20), "building": "$\\x$ <b>"})
    table.assign(AP1=-40 - east, AP2=-50 - table.index, user=1).to_csv(tmp_path / "s.csv")
    (tmp_path / "walls.csv").write_text("0,0,20,0\n20,0,20,4\n20,4,0,4\n0,4,0,0\n")
    line = ["check", tmp_path / "s.csv", "--column", "x=east", "--plan", tmp_path / "walls.csv"]
    output = run(*line, "--out", tmp_path, "--floor", "B1").stdout
    assert '"user"' in output
    assert "0 of that floor's 20 scans lie outside" in output
    assert (tmp_path / "coverage.png").stat().st_size > 5000
    assert "may not line up" in run(*line, "--out", tmp_path, "--extent", "10,30,0,4").stdout


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("check s.csv --column east", "x=east"),
        ("fit s.csv -o m --layer walls", "--plan FILE"),
        ("run -p folds", "folds=3"),
        ("run -p lambdas=[0", "Write a list"),
        ("run --decimal ,", "--survey"),
        ("run --site TUT3 --survey s.csv", "either"),
    ],
)
def test_options_that_make_no_sense_are_explained(line, message):
    with pytest.raises(InputError, match=message):
        run(*line.split())


def test_run_hands_its_options_to_the_notebooks(monkeypatch, tmp_path):
    steps = []
    monkeypatch.setattr("adaloc.running.runs.run_and_report", lambda given, _: steps.extend(given))
    monkeypatch.setattr(os, "environ", dict(os.environ))
    reading = "--column X=east --column time= --floor-name M=1 --not-heard 0 --not-heard -100 --split train"
    line = f"run 01 --survey a --test b --plan c --layer d --floor -1 --keep-outliers --vector {reading}"
    run(*line.split(), "--out", tmp_path)
    shared = {"columns": {"x": "east", "time": None}, "floors": {"M": 1}, "not_heard": [0, -100]}
    assert steps[0].parameters == {
        "survey": {"path": ["a"], "split": "train", **shared},
        "test": {"path": "b", "split": None, "coordinates": None, **shared},
        "plan": {"path": "c", "layer": "d"},
        "floor": "-1",
        "keep_outliers": True,
    }
    assert os.environ["ADALOC_VECTOR"] == "1"


def test_benchmark_scores_a_module_in_this_folder_and_reports_a_failure(survey, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "my_models.py").write_text(
        "from sklearn.dummy import DummyRegressor as Middle\n"
        "class Broken:\n    def fit(self, rss, labels): 1 / 0\n    def predict(self, rss): pass\n"
    )
    table = survey.labels.join(survey.rss)
    table[:120].to_csv("site.csv", index=False)
    table[120:].to_csv("later.csv", index=False)
    line = (
        "benchmark my_models:Middle my_models:Broken --survey site.csv --test later.csv --baseline 1NN -o o"
    )
    result = run(*line.split())
    points = table[["x", "y", "z"]]
    expected = np.linalg.norm(points[120:] - points[:120].mean(), axis=1).mean()
    scores = pd.read_csv("o/scores.csv", index_col="model")
    assert scores.error_3d["Middle"] == pytest.approx(expected, rel=1e-4)
    assert result.exit_code == 1 and "ZeroDivisionError" in result.stdout


def test_check_makes_no_claim_about_a_plan_without_an_outline(survey, tmp_path, monkeypatch):
    survey.labels.join(survey.rss)[:40].to_csv(tmp_path / "s.csv", index=False)
    monkeypatch.setattr(adaloc, "read_plan", lambda **_: adaloc.FloorPlan(np.array([[0.0, 0, 9, 0]])))
    output = run("check", tmp_path / "s.csv", "--plan", "one-wall.csv", "--out", tmp_path).stdout
    assert "enclose no ground" in output and "outside" not in output and "%" not in output


def in_cp1252(*arguments):
    line = [sys.executable, "-X", "importtime", "-m", "adaloc", *arguments]
    return subprocess.run(
        line, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True, check=True
    )


def test_predict_loses_no_character_and_imports_nothing_heavy(survey, model):
    survey.rss[:3].to_csv(scans := model.with_name("new.csv"), index=False)
    done = in_cp1252("predict", model, scans)
    assert pd.read_csv(io.BytesIO(done.stdout)).building.tolist() == ["东楼"] * 3
    imported = set(done.stderr.decode("cp1252").split())
    assert "pandas" in imported
    assert not {"tensorflow", "keras", "sklearn", "matplotlib", "scipy.stats", "scipy.spatial"} & imported
    assert b"--lam" in in_cp1252("fit", "--help").stdout


def test_fit_leaves_out_a_mistyped_position_unless_told_and_builds_no_table(survey, tmp_path, monkeypatch):
    table, file = survey.labels.join(survey.rss), tmp_path / "site.adaloc"
    table.loc[6, "x"] = 1272.4
    table.to_csv(tmp_path / "s.csv", index=False)
    monkeypatch.setattr(adaloc.Survey, "rss", property(lambda _: pytest.fail("The dense table was built.")))
    output = run("fit", tmp_path / "s.csv", "-o", file).stdout
    assert "scan 7" in output and f"new visit: {adaloc.load(file).error_:.1f} m" in output
    assert adaloc.load(file).places_.x.max() < 40
    run("fit", tmp_path / "s.csv", "-o", file, "--keep-outliers")
    assert adaloc.load(file).places_.x.max() == 1272.4


def test_a_refit_keeps_the_areas_of_the_file_that_it_replaces(survey, tmp_path):
    table, file = survey.labels.join(survey.rss), tmp_path / "site.adaloc"
    table.query("floor == 1").to_csv(tmp_path / "upstairs.csv", index=False)
    table.to_csv(tmp_path / "both.csv", index=False)
    run("fit", tmp_path / "upstairs.csv", "-o", file)
    before = adaloc.load(file).area_table_
    run("fit", tmp_path / "both.csv", "-o", file, "--keep", file)
    after = adaloc.load(file).area_table_
    assert (after.floor[before.index] == 1).all() and (after.floor == 0).any()


def test_rooms_alone_are_checked_fitted_and_predicted_as_text(survey, tmp_path):
    rooms = np.where(survey.labels.x < 18, "=West", "East")
    survey.rss.assign(room=rooms)[::2].to_csv(tmp_path / "s.csv", index=False)
    survey.rss[1::2].to_csv(tmp_path / "new.csv", index=False)
    assert "without positions" in run("check", tmp_path / "s.csv", "--out", tmp_path).stdout
    assert "nan" not in run("fit", tmp_path / "s.csv", "-o", tmp_path / "m").stdout.split()
    found = pd.read_csv(io.StringIO(run("predict", tmp_path / "m", tmp_path / "new.csv").stdout))
    assert (found.room == np.char.replace(rooms[1::2], "=", "'=")).mean() > 0.85 and found.x.isna().all()


def test_raw_logs_are_fitted_between_the_marks_and_predicted_whole(tmp_path):
    (logs := tmp_path / "logs").mkdir()
    for walk in range(3):
        start = 1_600_000_000_000 + 10**6 * walk
        lines = [f"{start + 2000 * x}\tTYPE_WAYPOINT\t{x}\t{walk}" for x in (0, 10)]
        for x in np.arange(12) + 0.5:  # the last two scans follow the last mark
            time = int(start + 2000 * x)
            for number, dbm in enumerate((-40 - 4 * x - walk, -90 + 4 * x + walk)):
                lines.append(f"{time}\tTYPE_WIFI\tnet\t02:00:00:00:00:0{number}\t{dbm:.0f}\t2412\t{time}")
        (logs / f"{walk}.txt").write_text("\n".join(lines))
    output = run("fit", logs, "-o", tmp_path / "m").stdout
    assert "30 scans" in output and " 6 " in output
    found = pd.read_csv(io.StringIO(run("predict", tmp_path / "m", logs).stdout))
    assert len(found) == 36 and found.x[5] == pytest.approx(5.5, abs=1)


def test_drift_is_named_and_sets_the_exit_status(survey, model, tmp_path):
    replaced = survey.rss.columns[::2]
    survey.rss.to_csv(tmp_path / "same.csv", index=False)
    survey.rss.rename(columns={name: f"06{name[2:]}" for name in replaced}).to_csv(
        tmp_path / "changed.csv", index=False
    )
    assert run("check", tmp_path / "same.csv", "--model", model).exit_code == 0
    assert "due" not in run("predict", model, tmp_path / "same.csv").stderr
    result = run("check", tmp_path / "changed.csv", "--model", model)
    assert result.exit_code == 3 and replaced[0] in result.stdout and f"06{replaced[0][2:]}" in result.stdout
    assert run("predict", model, tmp_path / "changed.csv").stderr.count("survey is due") == 1
    survey.rss[:2].mul(np.nan).fillna(100).to_csv(tmp_path / "empty.csv", index=False)
    with pytest.raises(InputError, match="nothing to compare"):
        run("check", tmp_path / "empty.csv", "--model", model)
