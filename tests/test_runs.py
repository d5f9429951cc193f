import json
import os
import re
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import nbformat
import pandas as pd
import pytest

import adaloc
from adaloc.errors import UnavailableError
from adaloc.jobs import RESUMING_SINCE
from adaloc.running import paper, runs
from adaloc.running.notebooks import NOTEBOOKS, Kernel, find
from adaloc.running.results import contents, provenance


def command(*arguments, cwd):
    line = [sys.executable, "-m", "adaloc", *map(str, arguments)]
    return subprocess.run(line, cwd=cwd, capture_output=True, text=True, check=False)


def notebook(path, *cells):
    cells = [nbformat.v4.new_code_cell(source) for source in ("output = None", *cells)]
    cells[0].metadata.tags = ["parameters"]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}), path)
    return path


@pytest.mark.parametrize(
    ("names", "overrides", "message"),
    [
        ([], {"foulds": 3}, "Did you mean 'folds'?"),
        (["segmentaton"], {}, "Did you mean '01_segmentation'?"),
        (["01"], {"output": "here"}, "--out"),
    ],
)
def test_a_mistake_is_refused_before_anything_runs(names, overrides, message):
    with pytest.raises(adaloc.InputError, match=re.escape(message)):
        runs.plan_run(names, overrides)


def test_a_run_overwrites_nothing(tmp_path):
    (tmp_path / "mine.txt").touch()
    with pytest.raises(adaloc.InputError, match="is not empty"):
        runs.new_folder(tmp_path)


def test_a_site_reaches_every_notebook():
    steps = runs.plan_run([], {"site": "TUT5", "lambdas": [0.2]})
    assert [step.parameters for step in steps] == [
        {"site": "TUT5"},
        {"site": "TUT5"},
        {"site": "TUT5", "lambdas": [0.2]},
        {"datasets": ["TUT5"]},
    ]


def test_a_reused_kernel_has_forgotten_its_variables(tmp_path):
    path = notebook(tmp_path / "a.ipynb", "import os\nprint(os.getpid(), 'left' in dir())\nleft = 1")
    kernel, printed = Kernel(), []
    try:
        for target in (tmp_path / "first.ipynb", tmp_path / "second.ipynb"):
            kernel.execute(path, target, {})
            printed.append(nbformat.read(target, 4).cells[-1].outputs[0].text)
    finally:
        kernel.close()
    assert printed[0] == printed[1] and printed[0].endswith("False\n")


def test_a_failed_notebook_costs_no_other_its_results(tmp_path):
    notebook(tmp_path / "wrong.ipynb", "import adaloc\nraise adaloc.InputError('Too few scans.')")
    notebook(tmp_path / "dies.ipynb", "import os\nos._exit(1)")
    notebook(tmp_path / "fine.ipynb", "open(output + '/done', 'w').close()")
    done = command("run", "wrong.ipynb", "dies.ipynb", "fine.ipynb", "-o", "out", cwd=tmp_path)
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert "adaloc: Too few scans." in done.stderr and "dies lost its kernel" in done.stderr
    assert (tmp_path / "out/done").exists() and list(provenance(tmp_path / "out")["notebooks"]) == ["fine"]
    assert "wrong did not finish" in (tmp_path / "out/report.html").read_text("utf-8")


@pytest.mark.skipif(os.name != "posix", reason="sends a signal")
def test_an_interruption_ends_the_kernel(tmp_path):
    source = "import os, time\nopen('p', 'w').write(str(os.getpid()))\nos.rename('p', 'pid')\ntime.sleep(600)"
    notebook(tmp_path / "slow.ipynb", source)
    with subprocess.Popen(
        [sys.executable, "-m", "adaloc", "run", "slow.ipynb"],
        cwd=tmp_path,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # background jobs ignore it
    ) as process:
        while process.poll() is None and not (tmp_path / "pid").exists():
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        assert process.wait(100) == 1
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "pid").read_text()), 0)


def test_steps_run_in_pairs_but_timed_ones_alone(tmp_path, monkeypatch):
    pair, active, company = threading.Barrier(2, timeout=60), set(), {}

    def execute(kernel, notebook, target, parameters):
        number = notebook.stem[:2]
        active.add(number)
        if number != "04":
            pair.wait()
        time.sleep(0.05)
        company[number] = set(active)
        active.remove(number)

    monkeypatch.delenv("ADALOC_JOBS", raising=False)
    monkeypatch.setattr(runs, "cpu_count", lambda: 2)
    monkeypatch.setattr(Kernel, "execute", execute)
    runs.run(runs.plan_run(["01", "02", "04", "03", "07"], {}), tmp_path)
    assert company["04"] == {"04"} and len(company) == 5
    assert [name for name, step in provenance(tmp_path)["notebooks"].items() if step["alone"]] == [
        find("04").stem
    ]


@pytest.fixture
def regenerate(tmp_path, monkeypatch):
    """`adaloc paper` with steps that each write one number, or fail. Returns the steps that ran."""
    monkeypatch.setattr(paper, "fetch", lambda file: Path(__file__))
    monkeypatch.setattr(runs, "defaults", lambda notebook: {"output": None})
    monkeypatch.setattr(paper, "write_report", lambda folder, embed: None)
    monkeypatch.setenv(RESUMING_SINCE, "inf")

    def with_result(number, *names, failing="none", error=adaloc.InputError):
        ran = []

        def execute(kernel, notebook, target, parameters):
            if target.stem.startswith(failing):
                raise error("It failed.")
            ran.append(target.stem)
            out = adaloc.Results(parameters["output"], notebook.stem, target.stem)
            row = {"number": number, "since": os.environ[RESUMING_SINCE]}
            out.table(pd.DataFrame([row]), "claims" if target.stem == "08_report" else target.stem)
            out.finding(f"Run {number}.")

        monkeypatch.setattr(Kernel, "execute", execute)
        paper.regenerate(tmp_path / "figures", list(names), {}, tmp_path / "work")
        return ran

    return with_result


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_figures_survive_an_interruption_and_the_next_run_resumes(regenerate, tmp_path):
    figures = tmp_path / "figures"
    everything = regenerate(1)
    (figures / "mine.txt").write_text("kept")
    before = snapshot(figures)
    with pytest.raises(KeyboardInterrupt):
        regenerate(2, failing="04", error=KeyboardInterrupt)
    assert snapshot(figures) == before
    began = float(os.environ[RESUMING_SINCE])
    assert sorted(regenerate(3)) == sorted(everything)
    assert regenerate(4, "01_segmentation-office") == ["01_segmentation-office", "08_report"]
    resumed, later = (
        pd.read_csv(figures / f"01_segmentation-{site}.csv").iloc[0] for site in ("tampere-0", "office")
    )
    assert (resumed["number"], later["number"]) == (3, 4)
    assert resumed["since"] == pytest.approx(began, abs=1e-5) and later["since"] > began
    assert [entry["finding"] for entry in contents(figures) if "finding" in entry].count("Run 3.") == len(
        everything
    ) - 2
    assert provenance(figures)["notebooks"].keys() == set(everything)
    assert (figures / "mine.txt").read_text() == "kept"


def test_after_a_failure_only_the_failed_step_needs_to_run(regenerate, tmp_path):
    with pytest.raises(adaloc.InputError, match="`adaloc paper 04_cascade_sweep`"):
        regenerate(1, failing="04")
    with pytest.raises(adaloc.InputError, match="`adaloc paper 04_cascade_sweep`"):
        regenerate(2, "01")
    assert not (tmp_path / "figures").exists()
    assert regenerate(3, "04_cascade_sweep") == ["04_cascade_sweep", "08_report"]
    names = ("02_static_analysis-office", "01_segmentation-office", "04_cascade_sweep")
    assert [pd.read_csv(tmp_path / "figures" / f"{name}.csv").number[0] for name in names] == [1, 2, 3]


def test_figures_are_not_replaced_by_a_run_with_fewer_sets(regenerate, tmp_path, monkeypatch):
    regenerate(1, "04")
    before = snapshot(tmp_path / "figures")

    def offline(file):
        raise UnavailableError("No network.")

    monkeypatch.setattr(paper, "fetch", offline)
    with pytest.raises(adaloc.InputError, match="stay as they are"):
        regenerate(2)
    assert snapshot(tmp_path / "figures") == before


def test_a_first_run_leaves_out_the_sets_that_it_cannot_have(regenerate, tmp_path, monkeypatch):
    def without_the_mall(file):
        if file.startswith("mall"):
            raise UnavailableError("No network.")
        return Path(__file__)

    monkeypatch.setattr(paper, "fetch", without_the_mall)
    regenerate(1, "05", "06", "09")
    record = provenance(tmp_path / "figures")
    assert record["left_out"] == ["mall"] and len(record["notebooks"]) == 3
    assert "mall" not in json.dumps(record["notebooks"])


def test_a_folder_of_other_things_is_not_replaced(regenerate, tmp_path):
    (tmp_path / "figures").mkdir()
    (tmp_path / "figures" / "index.csv").write_text("mine")
    with pytest.raises(adaloc.InputError, match="did not make it"):
        regenerate(1)
    assert (tmp_path / "figures" / "index.csv").read_text() == "mine"


def test_every_step_of_the_paper_sets_only_parameters_that_its_notebook_has():
    for step in paper.paper_steps(Path("staged")):
        assert step.parameters.keys() <= runs.defaults(step.notebook).keys(), step.name


def test_copying_the_notebooks_keeps_a_students_changes(tmp_path):
    (tmp_path / "01_segmentation.ipynb").write_text("mine")
    assert command("notebooks", ".", cwd=tmp_path).returncode == 0
    assert (tmp_path / "01_segmentation.ipynb").read_text() == "mine"
    assert nbformat.read(tmp_path / "02_static_analysis.ipynb", 4).cells


@pytest.mark.parametrize("path", sorted(NOTEBOOKS.glob("*.ipynb")), ids=lambda path: path.stem)
def test_stored_outputs_hold_nothing_of_the_machine_that_made_them(path):
    stored = nbformat.read(path, 4)
    assert stored.metadata.keys() <= {"kernelspec", "language_info"}
    for output in (output for cell in stored.cells for output in cell.get("outputs", [])):
        assert output.output_type != "error" and output.get("name") != "stderr"
        shown = json.dumps([output.get("text"), {**output.get("data", {}), "image/png": ""}])
        assert not re.search(r"widget-view|/(home|tmp|work|Users)/|site-packages| at 0x", shown)


def test_own_scans_give_a_report_that_answers_for_each_floor_by_its_name(tmp_path):
    survey, _ = adaloc.simulate(scans=330, floors=2, length=30, seed=2)
    names = {"floor": survey.labels["floor"].map({0: "B1", 1: "G"}), "building": "=1+1 <b>$x_$"}
    table = survey.labels[["x", "y"]].assign(**names).join(survey.rss)
    table.loc[6, "x"] += 900
    table.to_csv(tmp_path / "my &lt;scans {1}.csv", index=False)
    overrides = {"folds": 2, "classifiers": ["DT"], "regressors": ["1NN"], "cascades": [["DT", "DT", "1NN"]]}
    steps = runs.plan_run([], {"survey": str(tmp_path / "my &lt;scans {1}.csv"), "floor": "B1"} | overrides)
    assert steps.pop(2).notebook == find("02")  # it would start TensorFlow
    steps[2].parameters["model"] = "SVM"
    folder = runs.new_folder(tmp_path / "a run {0}")
    page = runs.run_and_report(steps, folder).read_text("utf-8")

    summary = page[page.index('id="summary"') : page.index("</section>")]
    errors = pd.read_csv(next(folder.glob("*/floors.csv")))["error_m"]
    assert f"mean error of {errors.min():.1f} m on the best of 2 floors and {errors.max():.1f} m" in summary
    assert "330 scans" in summary and "may be wrong: 1 of 330" in summary
    assert pd.read_csv(next(folder.glob("*/suspects.csv")))["scan"].tolist() == [7]
    assert "Floor B1:" in page and "Floor G:" in page and "floor -1" not in page.lower()
    assert "my &amp;lt;scans" in page and "<b>" not in page
    index = pd.read_csv(folder / "index.csv")
    assert list(index.columns) == ["paper", "item", "site", "simulated", "path", "notebook"]
    assert all((folder / path).stat().st_size for path in index["path"]) and index["notebook"].nunique() == 4
    assert not any(",=1+1" in path.read_text("utf-8") for path in folder.rglob("*.csv"))
    assert provenance(folder)["notebooks"]["03_epoch_acs_selection"]["parameters"]["folds"] == 2
