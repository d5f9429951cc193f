import json
import os
import subprocess
import sys
from pathlib import Path

import nbformat
import pandas as pd
import pytest

import adaloc
from adaloc.errors import UnavailableError
from adaloc.jobs import RESUMING_SINCE
from adaloc.running import paper, runs
from adaloc.running.results import Results


def command(*arguments, cwd, module="adaloc", **variables):
    line = [sys.executable, "-m", module, *map(str, arguments)]
    return subprocess.run(
        line, cwd=cwd, env=os.environ | variables, capture_output=True, text=True, check=False
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-p", "foulds=3"], "Did you mean 'folds'?"),
        (["segmentaton"], "Did you mean '01_segmentation'?"),
        (["-p", "folds", "3"], "NAME=VALUE"),
        (["01", "--site", "tampre"], "Did you mean 'tampere'?"),
        (["01", "--site", "TUT5"], "TUT5.mat is not in the data folder"),
        (["01", "-p", "ldce={eps: 0.01}"], "No areas: all 1000 scans are noise"),
        (["01", "--out", ".."], "is not empty"),
    ],
)
def test_a_mistake_gets_a_short_message_and_a_failing_exit(tmp_path, arguments, message):
    done = command("run", *arguments, cwd=tmp_path, ADALOC_DATA=str(tmp_path))
    assert done.returncode == 1 and message in done.stderr
    assert len(done.stderr.splitlines()) <= 2


def test_own_scans_give_one_report_in_which_names_stay_text(tmp_path):
    survey, _ = adaloc.simulate(scans=330, floors=2, length=30, seed=2)
    labels = survey.labels[["x", "y"]].assign(
        floor=survey.labels["floor"].map({0: "B1", 1: "G"}), building="=1+1 <b>$x_$"
    )
    labels.join(survey.rss).to_csv(tmp_path / "my scans {1}.csv", index=False)
    quick = [
        "models=[SVM]",
        "model=SVM",
        "folds=2",
        "classifiers=[DT]",
        "regressors=[1NN]",
        "cascades=[[DT, DT, 1NN]]",
    ]
    options = [part for parameter in quick for part in ("-p", parameter)]
    done = command(
        "run", "--survey", "my scans {1}.csv", "--floor", "B1", "-o", "a run {0}", *options, cwd=tmp_path
    )
    assert done.returncode == 0, done.stderr

    folder = tmp_path / "a run {0}"
    report = (folder / "report.html").read_text("utf-8")
    assert "floor -1" in report and "single epoch" in report and "one building" in report
    assert "=1+1 &lt;b&gt;" in report and "<b>" not in report
    index = pd.read_csv(folder / "index.csv")
    assert list(index.columns) == ["paper", "item", "site", "simulated", "path", "notebook"]
    assert all((folder / path).stat().st_size for path in index["path"]) and index["notebook"].nunique() == 4
    assert not any(",=1+1" in path.read_text("utf-8") for path in folder.rglob("*.csv"))
    assert (
        json.loads((folder / "provenance.json").read_text("utf-8"))["notebooks"]["02_static_analysis"][
            "parameters"
        ]["folds"]
        == 2
    )


def test_a_site_reaches_every_notebook():
    steps = runs.plan_run([], {"site": "TUT5", "lambdas": [0.2]})
    assert [step.parameters for step in steps] == [
        {"site": "TUT5"},
        {"site": "TUT5"},
        {"site": "TUT5", "lambdas": [0.2]},
        {"datasets": ["TUT5"]},
    ]


@pytest.fixture
def regenerate(tmp_path, monkeypatch):
    """`adaloc paper` with notebooks that each write their parameters and one number, or fail."""
    monkeypatch.setattr(paper, "fetch", lambda file: Path(__file__))
    monkeypatch.setenv(RESUMING_SINCE, "inf")

    def with_result(number, *names, failing=None):
        def execute(notebook, target, parameters):
            if notebook.stem[:2] == failing:
                raise KeyboardInterrupt
            row = {"number": number, "since": os.environ[RESUMING_SINCE]}
            Results(parameters["output"], notebook.stem, "site").table(pd.DataFrame([row]), notebook.stem[:2])

        monkeypatch.setattr(runs, "execute", execute)
        paper.regenerate(tmp_path / "figures", list(names), {}, tmp_path / "work")

    return with_result


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_figures_survive_an_interruption_and_the_next_run_resumes(regenerate, tmp_path):
    figures = tmp_path / "figures"
    regenerate(1)
    (figures / "mine.txt").write_text("kept")
    before = snapshot(figures)
    with pytest.raises(KeyboardInterrupt):
        regenerate(2, failing="05")
    assert snapshot(figures) == before
    began = float(os.environ[RESUMING_SINCE])
    regenerate(3)
    regenerate(4, "04")
    resumed, later = (pd.read_csv(figures / f"{name}.csv").iloc[0] for name in ("01", "04"))
    assert (resumed["number"], later["number"]) == (3, 4)
    assert resumed["since"] == pytest.approx(began, abs=1e-5) and later["since"] > began
    assert (figures / "mine.txt").read_text() == "kept"


def test_figures_are_not_replaced_by_a_run_with_fewer_sets(regenerate, tmp_path, monkeypatch):
    regenerate(1)
    before = snapshot(tmp_path / "figures")

    def offline(file):
        raise UnavailableError("No network.")

    monkeypatch.setattr(paper, "fetch", offline)
    with pytest.raises(adaloc.InputError, match="stay as they are"):
        regenerate(2)
    assert snapshot(tmp_path / "figures") == before


def test_a_folder_of_other_things_is_not_replaced(regenerate, tmp_path):
    (tmp_path / "figures").mkdir()
    (tmp_path / "figures" / "index.csv").write_text("mine")
    with pytest.raises(adaloc.InputError, match="did not make it"):
        regenerate(1)
    assert (tmp_path / "figures" / "index.csv").read_text() == "mine"


def test_copying_the_notebooks_keeps_a_students_changes(tmp_path):
    (tmp_path / "01_segmentation.ipynb").write_text("mine")
    assert command("notebooks", ".", cwd=tmp_path).returncode == 0
    assert (tmp_path / "01_segmentation.ipynb").read_text() == "mine"
    assert nbformat.read(tmp_path / "02_static_analysis.ipynb", 4).cells
