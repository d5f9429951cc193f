"""A run's figures, tables and notes as one HTML file that needs nothing beside it."""

from base64 import b64encode
from itertools import groupby
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment

from adaloc.running.results import contents

PAPERS = {"laska": "Laska et al. 2020", "klus": "Klus et al. 2022"}


def _block(entry: dict[str, Any], folder: Path) -> dict[str, Any]:
    if "note" in entry:
        return entry
    path = folder / entry["path"]
    block = entry | {"source": PAPERS.get(entry["paper"])}
    if path.suffix == ".png":
        return block | {"image": b64encode(path.read_bytes()).decode()}
    table = pd.read_csv(path, keep_default_na=False, na_values=[""]).drop(columns="site", errors="ignore")
    # The apostrophe guards a spreadsheet against formulas; a page needs none.
    table = table.replace(r"^'(?=\s*[=+\-@])", "", regex=True).dropna(axis=1, how="all")
    return block | {
        "table": table.to_html(index=False, border=0, na_rep="", float_format=lambda value: f"{value:.4g}")
    }


def write_report(folder: Path) -> Path:
    """Write report.html from the outputs that have a caption, and the notes."""
    shown = [
        entry
        for entry in contents(folder)
        if (entry.get("caption") and entry["path"][-3:] in ("png", "csv")) or "note" in entry
    ]
    sections = [
        (
            notebook.split("_", 1)[-1].replace("_", " ").replace("acs", "ACS"),
            site,
            [_block(entry, folder) for entry in entries],
        )
        for (notebook, site), entries in groupby(shown, lambda entry: (entry["notebook"], entry["site"]))
    ]
    template = Environment(autoescape=True).from_string(
        Path(__file__).with_name("report.html").read_text("utf-8")
    )
    target = folder / "report.html"
    target.write_text(template.render(sections=sections), "utf-8")
    return target
