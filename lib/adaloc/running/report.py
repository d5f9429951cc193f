"""A folder's results as one HTML page: first what was found and what to trust, then the details, folded."""

import re
from base64 import b64encode
from collections import Counter, defaultdict
from collections.abc import Iterable
from operator import itemgetter
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, FileSystemLoader

from adaloc.export import read_csv
from adaloc.folders import SHIPPED
from adaloc.running.results import Entry, contents, provenance
from adaloc.running.tables import WORDS, worded

PAPERS = {"laska": "Laska et al. 2020", "klus": "Klus et al. 2022"}
LEDGER = ("claims.csv", "conclusions.csv")  # these have sections of their own
COMPARISON = ["claim", "published", "ours", "verdict", "tolerance", "note"]
NO_SITE = ("08_report", "09_benchmark")  # their tables name the data sets
OWN_BUILDING = "10_own_building"


def write_report(folder: Path, embed: bool = True) -> Path:
    """Write report.html from the sentences, and the outputs that have a caption or a number in a paper.

    With `embed` the page needs no file beside it. Published values are shown if the folder has claims.csv.
    """
    entries, record = contents(folder), provenance(folder)
    outputs = [
        _output(entry, folder, embed)
        for entry in entries
        if entry.get("path", "").endswith((".png", ".csv")) and (entry["caption"] or entry["paper"] in PAPERS)
    ]
    sites = {entry["site"]: entry["simulated"] for entry in entries if entry["notebook"] not in NO_SITE}
    simulated = bool(sites) and all(sites.values())
    conclusions = _rows((SHIPPED / "figures" if simulated else folder) / "conclusions.csv")
    parts = [entry for entry in entries if "path" not in entry]
    parts += [output for output in outputs if output["paper"] not in PAPERS and output["path"] not in LEDGER]
    notebooks = _grouped(parts, "notebook")
    warnings = [entry for entry in entries if "warning" in entry]
    warnings.sort(key=lambda entry: entry["notebook"] != OWN_BUILDING)
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True
    )
    page = {
        "sites": sites,
        "simulated": simulated,
        "names": PAPERS,
        "titles": WORDS["titles"],
        "failed": record.get("failed", {}),
        "steps": record["notebooks"],
        "left_out": record.get("left_out", []),
        "warnings": _grouped(warnings, "warning"),
        "conclusions": _grouped(conclusions, "paper"),
        "own": notebooks.get(OWN_BUILDING, []),
        "notebooks": {name: notebooks[name] for name in sorted(notebooks) if name != OWN_BUILDING},
        "papers": {paper: items for paper in PAPERS if (items := _items(paper, outputs, folder))},
    }
    template, target = environment.get_template("report.html"), folder / "report.html"
    text = re.sub(r"<style>.*?</style>|<[^>]*>", " ", template.render(page, terms={}), flags=re.DOTALL)
    terms = {
        term: meaning
        for term, meaning in WORDS["terms"].items()
        if re.search(rf"(?<!\w){re.escape(term)}s?(?!\w)", text, re.IGNORECASE)
    }
    target.write_text(template.render(page, terms=terms), "utf-8")
    return target


def _grouped(rows: Iterable[Entry], key: str) -> dict[str, list[Entry]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row[key]].append(row)
    return dict(groups)


def _rows(path: Path) -> list[Any]:
    return read_csv(path, dtype=str, keep_default_na=False).to_dict("records") if path.exists() else []


def _output(entry: Entry, folder: Path, embed: bool) -> Entry:
    """The entry with its picture's address, or with its table's headers and rows."""
    path = folder / entry["path"]
    if path.suffix == ".png":
        inline = f"data:image/png;base64,{b64encode(path.read_bytes()).decode()}" if embed else None
        return entry | {"image": inline or entry["path"]}
    texts = dict.fromkeys(entry.get("texts", []), str)
    table = read_csv(path, dtype=texts, keep_default_na=False, na_values=[""])
    if entry["simulated"] and "dataset" not in table:
        table = table.drop(columns="site")  # the caption has it
    return entry | _cells(table, entry.get("headers", {}))


def _cells(table: pd.DataFrame, headers: dict[str, str]) -> Entry:
    """The fewest first columns that tell the rows apart become one, which stays in view when scrolled."""
    table = worded(table, headers)
    labels = next((count for count in (1, 2, 3, 4) if not table.iloc[:, :count].duplicated().any()), 1)
    header, *rows = (
        [" · ".join(filter(None, row[:labels])), *row[labels:]]
        for row in [list(table.columns), *table.to_numpy().tolist()]
    )
    prose = [max(map(len, column)) > 20 for column in zip(*rows, strict=True)]
    return {"header": header, "rows": rows, "prose": prose}


def _items(paper: str, outputs: list[Entry], folder: Path) -> list[Entry]:
    """A paper's figures and tables in their order, each with our versions and the claims that it makes."""
    ours = _grouped([output for output in outputs if output["paper"] == paper], "item")
    theirs = _grouped([claim for claim in _rows(folder / "claims.csv") if claim["paper"] == paper], "item")
    items = []
    for item in sorted(ours.keys() | theirs.keys(), key=_position):
        # Settings and worked examples are the same on every site, and show once.
        distinct: dict[Any, Entry] = {}
        for output in sorted(ours.get(item, []), key=itemgetter("simulated")):
            distinct.setdefault(str(output.get("rows", "")) or (folder / output["path"]).read_bytes(), output)
        judged = _judged(theirs[item], folder) if item in theirs else {}
        items.append({"name": item, "outputs": list(distinct.values()), **judged})
    return items


def _judged(claims: list[Entry], folder: Path) -> Entry:
    """One item's published values beside ours. Those that cannot be tested go by their reason."""
    from adaloc.experiments.claims import UNTESTABLE, side_by_side  # slow, and few reports need it

    tested = [claim for claim in claims if claim["verdict"] != UNTESTABLE]
    comparison = pd.DataFrame(tested, columns=COMPARISON).replace("", None)
    if tested and tested[0]["item"] == "Table 4":
        comparison = side_by_side(figures=folder)
    return {
        "comparison": _cells(comparison, {}) if tested else None,
        "verdicts": Counter(claim["verdict"] for claim in tested),
        "untestable": _grouped([claim for claim in claims if claim not in tested], "note"),
    }


def _position(item: str) -> tuple[bool, str, int, str]:
    """Figure 9 before Figure 10, and the claims of no item last. Numerals up to VIII sort as text."""
    kind, _, number = item.partition(" ")
    return not item, kind, int(number) if number.isdigit() else 0, number
