import html
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import adaloc
from adaloc.experiments import claims
from adaloc.running.report import write_report
from adaloc.running.results import contents

HOSTILE = "=1+1 <b>{{ 7*7 }} $x_$"


def survey(name, simulated=False):
    return adaloc.Survey(
        pd.DataFrame({"a": [-50.0]}), pd.DataFrame({"x": [0.0], "y": [0.0]}), name, simulated
    )


def text(page, between=("</style>", "</html>")):
    part = page[page.index(between[0]) :]
    part = part[: part.index(between[1])]
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", part)).split())


def summary(page):
    return text(page, ('<section id="summary">', "</section>"))


def report(folder):
    return write_report(folder).read_text("utf-8")


def test_a_table_shows_whole_with_units_and_significant_digits_and_is_saved_unrounded(tmp_path):
    table = pd.DataFrame(
        {
            "lambda": [0, 0.5],
            "acs": [0.00120477, 12.3456],
            "acs_ci": [0.00029, np.nan],
            "fit_s": [0.000756, 1234.5678],
            "gap_m": [99.97, 3.0],
            "hit": [True, False],
        }
    )
    options = pd.get_option("display.max_rows")
    out = adaloc.Results(tmp_path, "mine", "site")
    lines = repr(out.table(table, "scores", headers={"hit": "Found"})).splitlines()
    assert [" ".join(line.split()) for line in lines] == [
        "λ ACS Training (s) Gap (m) Found",
        "0 0.00120 ± 0.00029 0.000756 99.97 yes",
        "0.5 12.3 1235 3.00 no",
    ]
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "scores.csv"), table, rtol=1e-5)
    assert len(repr(out.show(pd.DataFrame({"row": range(500)}))).splitlines()) == 501
    assert pd.get_option("display.max_rows") == options


def test_vector_figures_come_on_request_and_a_cell_may_run_twice(tmp_path, monkeypatch):
    out, figure = adaloc.Results(tmp_path, "mine", "site"), Figure(figsize=(1, 1))
    out.figure(figure, "plot")
    assert [entry["path"] for entry in contents(tmp_path)] == ["plot.png"]
    monkeypatch.setenv("ADALOC_VECTOR", "1")
    out.figure(figure, "plot")
    assert pd.read_csv(tmp_path / "index.csv")["path"].tolist() == ["plot.png", "plot.pdf", "plot.svg"]
    assert (tmp_path / "plot.pdf").read_bytes().startswith(b"%PDF") and "<svg" in (
        tmp_path / "plot.svg"
    ).read_text()


def test_a_simulated_run_says_so_and_shows_the_conclusions_on_real_data_but_no_published_value(tmp_path):
    out = adaloc.Results(tmp_path, "02_static_analysis", survey("office", simulated=True), "laska")
    out.table(pd.DataFrame({"model": ["DNN"], "accuracy": [0.912]}), "scores", "Table 4", "Accuracy.")
    out.finding("The DNN is right most often.")
    out.warning("There is a single epoch.")
    page = report(tmp_path)
    assert "All scans in this run are simulated: office." in summary(page)
    assert "There is a single epoch." in summary(page) and "The DNN is right most often." in text(page)
    for row in claims.conclusions().itertuples():
        assert f"{row.conclusion} {row.verdict}" in text(page)
    assert "published values" not in page and "A deep neural network" in page and "cascade</dt>" in page
    assert "Locally dense" in page and "naive Bayes" not in page


def test_the_papers_report_has_each_item_by_its_number_with_the_published_value_and_verdict(tmp_path):
    for name in ("claims.csv", "conclusions.csv"):
        shutil.copyfile(claims.committed(name), tmp_path / name)
    conclusions = pd.read_csv(tmp_path / "conclusions.csv").query("paper == 'klus'")
    verdicts = ["holds", "holds", "partly", "does not hold", "holds"]
    conclusions.assign(verdict=verdicts).to_csv(tmp_path / "conclusions.csv", index=False)
    out = adaloc.Results(tmp_path, "02_static_analysis", survey("office", simulated=True), "laska")
    out.table(pd.DataFrame({"model": ["DNN"], "accuracy": [0.912]}), "scores", "Table 3", "Accuracy.")
    adaloc.Results(tmp_path, "04_cascade_sweep", survey("UJI1")).note("Real.")
    page = report(tmp_path)
    assert "Of the 5 in Klus et al. 2022, 3 hold, 1 holds in part and 1 does not hold." in summary(page)
    assert page.index('"laska-figure-9"') < page.index('"laska-figure-10"') < page.index('"laska-table-3"')
    for row in (
        pd.read_csv(tmp_path / "claims.csv", dtype=str).query("verdict != @claims.UNTESTABLE").itertuples()
    ):
        anchor = "text" if pd.isna(row.item) else row.item.lower().replace(" ", "-")
        shown = text(page, (f'<div id="{row.paper}-{anchor}">', "</details>"))
        assert re.search(rf"{re.escape(row.published)}( →)? {re.escape(row.ours)},? {row.verdict}", shown)
    simulated = text(page, ('<div id="laska-table-3">', "</details>"))
    assert "cannot be tested here" in simulated and "0.912" in simulated and "published" not in simulated


@pytest.mark.parametrize("notebook", ["10_own_building", HOSTILE])
def test_names_stay_text(tmp_path, notebook):
    out = adaloc.Results(tmp_path, notebook, survey(HOSTILE))
    table = pd.DataFrame({"floor": ["01", "02"], "room": ["NA", HOSTILE], HOSTILE: [1, 2]})
    out.table(table, "rooms", caption=HOSTILE)
    out.figure(Figure(figsize=(1, 1)), "map", caption=f'" onerror="{HOSTILE}')
    out.finding(HOSTILE), out.warning(HOSTILE), out.note(HOSTILE)
    page = report(tmp_path)
    assert "<b>" not in page and '" onerror' not in page and "'=1" not in text(page)
    assert f"Floor Room {HOSTILE} 01 NA 1 02 {HOSTILE} 2" in text(page) and HOSTILE in summary(page)
