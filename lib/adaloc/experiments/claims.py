"""Every published number and checkable claim beside ours, with a verdict computed from a tolerance."""

from typing import Any

import numpy as np
import pandas as pd

from adaloc.experiments import findings
from adaloc.experiments.papers import published

UNTESTABLE = "cannot be tested here"


def holds(claimed: str, ours: Any, tolerance: str) -> bool:
    """Tolerances read "same", "at least", "at most", "± 0.02", "± 20%", or "× 2" for a factor either way."""
    if tolerance == "same":
        return claimed == ours
    value, (rule, _, amount) = float(claimed), tolerance.partition(" ")
    if rule == "at":
        return bool(ours >= value if amount == "least" else ours <= value)
    if rule == "×":
        return bool(value / float(amount) <= ours <= value * float(amount))
    allowed = value * float(amount[:-1]) / 100 if amount.endswith("%") else float(amount)
    return bool(abs(ours - value) <= allowed + 1e-9)


def judge(read: findings.Read) -> pd.DataFrame:
    """The claims table. `read` gives one of the committed tables by its path in figures/."""
    ours = {key: (value, path) for source in findings.ALL for key, value, path in source(read)}
    rows = []
    for claim in published("laska", "klus").to_dict("records"):
        row = claim | {"ours": "", "verdict": UNTESTABLE}
        if claim["key"]:
            value, row["table"] = ours[claim["key"]]
            value = ("yes" if value else "no") if isinstance(value, bool | np.bool_) else value
            row["ours"] = (
                value if isinstance(value, str) else f"{value:.0f}" if value >= 100 else f"{value:.3g}"
            )
            row["verdict"] = (
                "reproduced" if holds(claim["published"], value, claim["tolerance"]) else "differs"
            )
        rows.append(row)
    columns = ["paper", "claim", "published", "ours", "verdict", "source", "tolerance", "table", "note"]
    return pd.DataFrame(rows, columns=columns).fillna("")


def tally(claims: pd.DataFrame) -> pd.DataFrame:
    """How many claims of each paper got each verdict."""
    counts = pd.crosstab(claims["paper"], claims["verdict"]).rename_axis(columns=None)
    return counts.reindex(
        index=["laska", "klus"], columns=["reproduced", "differs", UNTESTABLE], fill_value=0
    )
