"""The commands, as a user types them."""

import io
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


def test_predict_imports_neither_tensorflow_nor_scikit_learn(survey, model):
    survey.rss[:3].to_csv(scans := model.with_name("new.csv"), index=False)
    script = (
        "import sys; from adaloc.cli import app; app(standalone_mode=False); "
        "assert not {'tensorflow', 'keras', 'sklearn', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, "predict", model, scans], check=True, capture_output=True)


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
