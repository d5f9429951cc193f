"""The ledger: each published number and checkable claim beside ours, with a verdict by a stated tolerance.

`figures` is a folder that `adaloc paper` made; by default, the results that adaloc ships.
"""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from adaloc.errors import InputError
from adaloc.experiments.findings import FINDINGS
from adaloc.export import read_csv
from adaloc.folders import SHIPPED

Folder = str | Path | None

UNTESTABLE = "cannot be tested here"
VERDICTS = ["reproduced", "better", "worse", "differs", UNTESTABLE]
COLUMNS = ["paper", "item", "claim", "published", "ours", "verdict", "source", "tolerance", "table", "note"]
# What a run with fewer notebooks, models, epochs or data sets leaves out: a file, or a table's rows.
MISSING = (InputError, LookupError, ValueError)


def committed(path: str, figures: Folder = None) -> Path:
    """The file of one result, by its path in `figures`."""
    file = Path(figures or SHIPPED / "figures", path)
    if not file.is_file():
        raise InputError(f"{file} is missing. `adaloc paper` makes it, given the public data.")
    return file


def read(path: str, figures: Folder = None) -> pd.DataFrame:
    """One result table, by its path in `figures`."""
    return read_csv(committed(path, figures))


def _texts(file: Path) -> pd.DataFrame:
    return read_csv(file, dtype=str, keep_default_na=False)


def published(*papers: str) -> pd.DataFrame:
    """Published numbers and claims, as text. One without a key cannot be tested, and its note says why."""
    table = _texts(Path(__file__).with_name("published.csv"))
    return table[table["paper"].isin(papers)]


def best_known() -> pd.Series:
    """The lowest published mean 3D error of a k-NN on each public set, in m."""
    return published("k-NN").set_index("key")["published"].astype(float)


def verdict(claimed: str, ours: Any, tolerance: str, better: str = "") -> str:
    """The verdict on our value. Tolerances read "same", "at most", "± 0.02" or "± 20%".

    Beyond it, ours is better or worse if `better` is "higher" or "lower", and otherwise differs.

    >>> verdict("0.84", 0.881, "± 0.02", better="higher")
    'better'
    """
    if tolerance == "same":
        return "reproduced" if claimed == ours else "differs"
    gap, amount = ours - float(claimed), tolerance.removeprefix("± ")
    if tolerance == "at most":
        near = gap <= 0
    else:
        allowed = float(claimed) * float(amount[:-1]) / 100 if amount.endswith("%") else float(amount)
        near = abs(gap) <= allowed + 1e-9
    if near:
        return "reproduced"
    if not better:
        return "differs"
    return "better" if (gap > 0) == (better == "higher") else "worse"


def _worded(value: str | float) -> str:
    if isinstance(value, str):
        return value
    return f"{value:.0f}" if value % 1 == 0 or value >= 99.95 else f"{value:#.3g}"


def judge(figures: Folder = None) -> pd.DataFrame:
    """The ledger, from the tables in `figures`. A claim whose result they lack cannot be tested."""
    ours = {}
    for path, findings in FINDINGS.items():
        with suppress(*MISSING):
            for key, value in findings(read(path, figures)):
                if pd.notna(value):
                    ours[key] = value, path
    rows = []
    for claim in published("laska", "klus").to_dict("records"):
        row = claim | {"ours": "", "verdict": UNTESTABLE, "table": ""}
        if claim["key"] in ours:
            value, row["table"] = ours[claim["key"]]
            if isinstance(value, bool | np.bool_):
                value = "yes" if value else "no"
            row["ours"] = _worded(value)
            row["verdict"] = verdict(claim["published"], value, claim["tolerance"], claim["better"])
        elif claim["key"]:
            row["note"] = "These results lack it. A whole run of `adaloc paper` makes it."
        rows.append(row)
    return pd.DataFrame(rows, columns=COLUMNS)


def verdicts(paper: str, *items: str, figures: Folder = None) -> pd.DataFrame:
    """The published value, ours on real data and the verdict, for some figures and tables of a paper, or all.

    >>> verdicts("laska", "Figure 3")[["published", "verdict"]].to_numpy().tolist()
    [['2', 'reproduced']]
    """
    ledger = _texts(committed("claims.csv", figures))
    rows = ledger[(ledger["paper"] == paper) & ledger["item"].isin(items or ledger["item"])]
    return rows[["claim", "published", "ours", "verdict", "note"]].reset_index(drop=True)


def side_by_side(paper: str = "laska", item: str = "Table 4", figures: Folder = None) -> pd.DataFrame:
    """Laska's Table 4 in its own shape. Each cell reads "published → ours, verdict"."""
    rows = verdicts(paper, item, figures=figures)
    cells = rows["claim"].str.extract(r"\w+, (?P<segmentation>\w+), (?P<model>.+): (?P<measure>.+)")
    cells["cell"] = rows["published"] + " → " + rows["ours"] + ", " + rows["verdict"]
    table = cells.pivot_table("cell", ["segmentation", "model"], "measure", aggfunc="first", sort=False)
    return table.rename_axis(columns=None).reset_index()


def tally(figures: Folder = None) -> pd.DataFrame:
    """How many claims got each verdict. Laska's Table 4 has a row of its own, as it would swamp the rest."""
    ledger = _texts(committed("claims.csv", figures))
    part = ledger["paper"].map({"laska": "Laska, other claims", "klus": "Klus"})
    part = part.mask(ledger["item"] == "Table 4", "Laska, the cells of Table 4")
    counts = pd.crosstab(part, ledger["verdict"]).reindex(index=part.unique(), columns=VERDICTS, fill_value=0)
    return counts.rename_axis(index="paper", columns=None).reset_index()


def conclusions(paper: str | None = None, figures: Folder = None) -> pd.DataFrame:
    """The conclusions of "laska", "klus" or both, each with its verdict on real data and the evidence."""
    table = _texts(committed("conclusions.csv", figures))
    return table[table["paper"] == paper].reset_index(drop=True) if paper else table
