import re
import runpy
import shlex

import pytest
import shapely

import adaloc
from adaloc.cli import app
from adaloc.folders import SHIPPED
from adaloc.running import runs

tables = runpy.run_path(SHIPPED / "docs" / "tables.py")
PAGES = [*tables["PAGES"], SHIPPED / "data" / "README.md"]
pytestmark = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(SHIPPED).as_posix())


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def test_quoted_figures_equal_the_tables(page):
    text = page.read_text("utf-8")
    assert tables["refreshed"](text) == text
    assert tables["NOT_MEASURED"] not in text


def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]


def test_python_examples_run(page, office, tmp_path, monkeypatch):
    drawings = pytest.importorskip("pyogrio.raw")
    monkeypatch.chdir(tmp_path)
    survey, plan = office
    table = survey.labels.join(survey.rss)
    table[:800].to_csv("scans.csv", index=False)
    table[800:].to_csv("later.csv", index=False)
    walls = shapely.to_wkb(shapely.linestrings(plan.walls.reshape(-1, 2, 2)))
    drawings.write(
        "floor.dxf",
        walls,
        [],
        [],
        driver="DXF",
        geometry_type="LineString",
        crs="EPSG:32632",
        dataset_options={"INSUNITS": "METERS"},
    )
    exec("\n".join(blocks(page, "python")), {"adaloc": adaloc})


def test_commands_use_options_and_parameters_that_exist(page):
    commands = app.commands
    for line in "".join(blocks(page, "sh")).splitlines():
        words = shlex.split(line.split(" > ")[0], comments=True)
        if words[:1] == ["adaloc"]:
            given = commands[words[1]].make_context(words[1], words[2:]).params
            if words[1] == "run":
                assert runs.plan_run(list(given["notebooks"] or ()), given["parameters"])
