"""A notebook's figures, tables and findings: shown, saved, and listed in the output folder's index."""

import hashlib
import json
import os
import re
import tempfile
from collections.abc import Iterable, Mapping
from io import BytesIO
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
import PIL.Image
import shapely
from filelock import FileLock
from IPython.display import Image
from numpy.typing import ArrayLike
from pandas.api.types import infer_dtype

from adaloc.export import write_areas, write_csv
from adaloc.projection import projection_of
from adaloc.running.tables import Shown
from adaloc.survey import Survey

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Entry = dict[str, Any]

INDEX = ["paper", "item", "site", "simulated", "path", "notebook"]
PRINT_DPI = 200
# Without a date or a maker, the same figure is the same file.
FORMATS: dict[str, dict[str, None]] = {
    "png": {"Software": None},
    "pdf": {"CreationDate": None},
    "svg": {"Date": None},
}


def contents(folder: Path) -> list[Entry]:
    """Everything that notebooks have put in this folder, in order: files with captions, and sentences."""
    path = folder / "contents.json"
    return json.loads(path.read_text("utf-8")) if path.exists() else []


def write_contents(folder: Path, entries: list[Entry]) -> None:
    """Write contents.json, and index.csv with its files."""
    entries = sorted(entries, key=itemgetter("notebook", "site"))
    _write_json(folder / "contents.json", entries)
    index = pd.DataFrame([entry for entry in entries if "path" in entry], columns=INDEX)
    write_csv(index, folder / "index.csv", lineterminator="\n")


def provenance(folder: Path) -> dict[str, Any]:
    """How the folder was made. "notebooks" has a record of each finished step."""
    path = folder / "provenance.json"
    return json.loads(path.read_text("utf-8")) if path.exists() else {"notebooks": {}}


def write_provenance(folder: Path, record: dict[str, Any]) -> None:
    _write_json(folder / "provenance.json", record | {"notebooks": dict(sorted(record["notebooks"].items()))})


def _write_json(path: Path, value: Any) -> None:
    path.write_text(json.dumps(value, indent=1, ensure_ascii=False, default=str) + "\n", "utf-8")


class Results:
    """Where one notebook puts what it finds about one site. Files go to `output/<site>/`.

    `site` is a Survey, several, or a name for results that belong to no site. `paper` is "laska" or "klus"
    if the numbered items are theirs. The report shows every sentence, and each output that has a caption.
    """

    def __init__(
        self, output: str | Path, notebook: str, site: Survey | list[Survey] | str, paper: str = "adaloc"
    ) -> None:
        self.folder, self.notebook, self.paper = Path(output).expanduser(), notebook, paper
        surveys = [] if isinstance(site, str) else site if isinstance(site, list) else [site]
        self.simulated = any(survey.simulated for survey in surveys)
        self.projection = projection_of(surveys[0].labels) if surveys else None
        names = ", ".join(survey.title for survey in surveys) if surveys else str(site)
        several = "data sets, some simulated" if self.simulated else "public sets"
        self.site = names if len(surveys) <= 2 else several
        slug = re.sub(r"\W+", "-", self.site).strip("-").lower()[:80] or "site"
        self.subfolder = slug if surveys else "."

    def figure(
        self, figure: "Figure", name: str, item: str = "", caption: str = "", paper: str | None = None
    ) -> Image:
        """Save a figure for print, and return a smaller picture of it for the notebook to show.

        `item` is its number in the paper, such as "Figure 3". `ADALOC_VECTOR=1` adds PDF and SVG.
        """
        for kind in FORMATS if os.environ.get("ADALOC_VECTOR") else ["png"]:
            figure.savefig(self._path(f"{name}.{kind}"), dpi=PRINT_DPI, metadata=FORMATS[kind])
            self._list(f"{name}.{kind}", item, paper, caption=caption)
        small = BytesIO()
        with PIL.Image.open(self._path(f"{name}.png")) as printed:
            printed.convert("RGB").reduce(2).save(small, "png")
        return Image(small.getvalue(), alt=caption or name)

    def table(
        self,
        table: pd.DataFrame,
        name: str,
        item: str = "",
        caption: str = "",
        paper: str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> pd.DataFrame:
        """Save a table as CSV, and return it for the notebook to show, worded and to three digits.

        `headers` words the columns that words.toml lacks or gets wrong here: {"gap": "Nearest scan (m)"}.
        """
        table = table.reset_index(drop=not any(table.index.names)).rename_axis(columns=None)
        if table.empty:  # the step did not apply to this site
            return self.show(table)
        saved = table if "dataset" in table or not self.simulated else table.assign(site=self.site)
        write_csv(saved, self._path(f"{name}.csv"), float_format="%.6g", lineterminator="\n")
        # A CSV file forgets that a floor called "01" is no number.
        texts = [str(column) for column, values in table.items() if infer_dtype(values) == "string"]
        self._list(f"{name}.csv", item, paper, caption=caption, headers=dict(headers or {}), texts=texts)
        return self.show(table, headers)

    @staticmethod
    def show(table: pd.DataFrame, headers: Mapping[str, str] | None = None) -> pd.DataFrame:
        """A table for the notebook to show as `table` does, without saving it."""
        shown = Shown(table)
        shown.attrs["headers"] = dict(headers or {})
        return shown

    def areas(self, polygons: Iterable[shapely.Geometry], name: str, f1: ArrayLike | None = None) -> None:
        """Save areas as GeoJSON, in the survey's own coordinates."""
        write_areas(self._path(f"{name}.geojson"), list(polygons), f1=f1, projection=self.projection)
        self._list(f"{name}.geojson", "", None)

    def finding(self, *sentences: str) -> None:
        """Print what was found. The report opens with it, under the site's name."""
        self._say("finding", sentences)

    def warning(self, *sentences: str) -> None:
        """Print a reason to doubt a result. The report has it on its first screen."""
        self._say("warning", sentences)

    def note(self, *sentences: str) -> None:
        """Print a remark on data or method. The report has it among the details."""
        self._say("note", sentences)

    def _say(self, kind: str, sentences: Iterable[str]) -> None:
        for sentence in sentences:
            print(f"Warning: {sentence}" if kind == "warning" else sentence)
            self._add({kind: sentence})

    def _path(self, file: str) -> Path:
        (self.folder / self.subfolder).mkdir(parents=True, exist_ok=True)
        return self.folder / self.subfolder / file

    def _list(self, file: str, item: str, paper: str | None, **display: Any) -> None:
        """An output that is no numbered item of a paper is our own."""
        paper = paper or (self.paper if item else "adaloc")
        item = item or Path(file).stem.replace("_", " ").capitalize()
        self._add({"paper": paper, "item": item, "path": Path(self.subfolder, file).as_posix(), **display})

    def _add(self, entry: Entry) -> None:
        """Notebooks may share a folder and run at once, and a cell may run twice."""
        entry = {"notebook": self.notebook, "site": self.site, "simulated": self.simulated} | entry
        self.folder.mkdir(parents=True, exist_ok=True)
        name = hashlib.sha256(bytes(self.folder.resolve())).hexdigest()[:16]
        with FileLock(Path(tempfile.gettempdir(), f"adaloc-{name}.lock")):
            same = {key: entry[key] for key in ("notebook", "path")} if "path" in entry else entry
            others = [other for other in contents(self.folder) if not same.items() <= other.items()]
            write_contents(self.folder, [*others, entry])
