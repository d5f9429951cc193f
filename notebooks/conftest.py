"""What `pytest --nbval` checks besides each cell's text, so that the teaching cells hold no test code."""

import os
import time
import tomllib
from copy import deepcopy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

HERE = Path(__file__).parent
EXPECTED = tomllib.loads((HERE / "expected.toml").read_text("utf-8"))
RERUN = ("00_start_here", "01_segmentation")  # the others take too long to run twice
# The paper's folds and passes take minutes. No cell whose text is compared depends on these.
QUICKER = {
    "02_static_analysis": "folds, max_epochs = 2, 20",
    "03_epoch_acs_selection": "folds, max_epochs = 2, 8",
}
STARTED = time.time()

os.environ["ADALOC_CACHE"] = "off"  # the kernels inherit it, and so compute every result


class SavedColumn(pytest.Item):
    """One column of a table that the notebook has just saved, against its entry in expected.toml."""

    def __init__(self, *, expected, **options):
        super().__init__(**options)
        self.expected = expected

    def runtest(self):
        path = HERE / "runs/notebook" / self.expected["table"]
        assert path.stat().st_mtime > STARTED, f"{path} is left from an earlier run"
        rows = pd.read_csv(path)
        found = rows.query(self.expected["rows"]) if "rows" in self.expected else rows
        tolerance = {"atol": 0, "rtol": 0} | self.expected["within"]
        np.testing.assert_allclose(found[self.expected["column"]], self.expected["values"], **tolerance)

    def reportinfo(self):
        return self.path, 0, self.name


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    """After a notebook's last cell: its saved tables, then each cell again, from the last to the first."""
    report = yield
    if collector.path.suffix == ".ipynb" and report.passed:
        cells, notebook = list(report.result), collector.path.stem
        for cell in cells:
            if "parameters" in cell.cell.metadata.get("tags", []):
                cell.cell.source += f"\n{QUICKER.get(notebook, '')}"
        for number, expected in enumerate(EXPECTED.get(notebook, [])):
            name = f"Saved {number}: {expected['column']}"
            report.result.append(SavedColumn.from_parent(collector, name=name, expected=expected))
        for cell in reversed(cells) if notebook in RERUN else ():
            same = {"cell_num": cell.cell_num, "cell": deepcopy(cell.cell), "options": cell.options}
            report.result.append(type(cell).from_parent(collector, name=f"{cell.name} again", **same))
    return report
