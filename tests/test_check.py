import numpy as np
import pandas as pd
import pytest
import typer
from typer.testing import CliRunner

from adaloc.commands.check import check
from adaloc.commands.options import for_test_file, reading_options
from adaloc.errors import InputError
from adaloc.localizer.check import floor_summary, scan_flags
from adaloc.survey import Survey, complete_labels


@pytest.fixture
def survey():
    """Two floors with an access point each, and twenty scans along a corridor."""
    rng = np.random.default_rng(0)
    floors = np.repeat([-1, 3], 20)
    rss = rng.uniform(-90, -80, (40, 2)) + 30 * np.column_stack([floors < 0, floors > 0])
    labels = pd.DataFrame({"x": np.arange(40) % 20, "y": 1, "floor": floors, "building": "$\\x$ <b>"})
    return Survey(pd.DataFrame(rss, columns=["AP1", "AP2"]), complete_labels(labels))


def run(*arguments):
    app = typer.Typer()
    app.command()(check)
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output


def test_summary(survey):
    assert floor_summary(survey)[["floor", "scans", "positions"]].to_numpy().tolist() == [
        [-1, 20, 20],
        [3, 20, 20],
    ]


def test_planted_faults_are_found_and_nothing_else(survey):
    assert not scan_flags(survey).any(axis=None)
    survey.rss.iloc[0] = np.nan
    survey.rss.iloc[[2, 3]] = survey.rss.iloc[1].to_numpy()
    survey.labels.loc[[2, 4], "x"] = 1, 900
    survey.labels.loc[5, "z"] = 7
    survey.labels.loc[6, "floor"] = 3
    found = [np.flatnonzero(flag).tolist() for _, flag in scan_flags(survey).items()]
    assert found == [[0], [2], [3], [4], [5], [4, 6]]


def test_command_shows_a_misplaced_plan(survey, tmp_path):
    survey.labels.join(survey.rss).rename(columns={"x": "east"}).assign(user=1).to_csv(tmp_path / "s.csv")
    (tmp_path / "walls.csv").write_text("0,0,20,0\n20,0,20,4\n20,4,0,4\n0,4,0,0\n")
    arguments = [
        tmp_path / "s.csv",
        "--column",
        "x=east",
        "--plan",
        tmp_path / "walls.csv",
        "--out",
        tmp_path,
    ]
    output = run(*arguments, "--floor", "B1")
    assert '"user"' in output
    assert "0 of that floor's 20 scans lie outside" in output
    assert (tmp_path / "coverage.png").stat().st_size > 5000
    assert "may not line up" in run(*arguments, "--extent", "10,30,0,4")


def test_options():
    options = reading_options(column=["X=east", "time="], floor_name=["M=1"], not_heard=0, split="train")
    assert for_test_file(options) == {
        "columns": {"x": "east", "time": None},
        "floors": {"M": 1},
        "not_heard": 0,
    }
    with pytest.raises(InputError, match="x=east"):
        reading_options(column=["east"])
