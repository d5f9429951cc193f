"""A notebook's figures and tables: shown, saved, and listed in the output folder's index."""

import hashlib
import json
import re
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from filelock import FileLock
from matplotlib.figure import Figure

from adaloc.cache import under_nbval
from adaloc.errors import InputError
from adaloc.export import write_areas, write_csv
from adaloc.folders import SHIPPED
from adaloc.plots.style import png
from adaloc.projection import projection_of
from adaloc.running.parameters import check_injected
from adaloc.survey import Survey

INDEX = ["paper", "item", "site", "simulated", "path", "notebook"]
PRINT_DPI = 200


def contents(folder: Path) -> list[dict[str, Any]]:
    """Everything that notebooks have put in this folder, in order: index rows with captions, and notes."""
    path = folder / "contents.json"
    return json.loads(path.read_text("utf-8")) if path.exists() else []


class Results:
    """Where one notebook puts what it finds about one site. Files go to `output/<site>/`.

    `site` is a Survey, several, or a name for results that belong to no site. It replaces what the notebook
    listed for that site before, unless that came from `extend`, made earlier in the same notebook.
    """

    def __init__(
        self,
        output: str | Path,
        notebook: str,
        site: Survey | list[Survey] | str,
        paper: str = "adaloc",
        extend: "Results | None" = None,
    ) -> None:
        check_injected()
        # Whole tables, and the same text whatever the screen.
        pd.set_option(
            "display.max_rows",
            200,
            "display.max_columns",
            40,
            "display.width",
            200,
            "display.max_colwidth",
            160,
        )
        self.folder, self.notebook, self.paper = Path(output).expanduser(), notebook, paper
        surveys = [] if isinstance(site, str) else site if isinstance(site, list) else [site]
        self.simulated = any(survey.simulated for survey in surveys)
        self.projection = projection_of(surveys[0].labels) if surveys else None
        names = ", ".join(survey.title for survey in surveys) if surveys else str(site)
        several = "data sets, some simulated" if self.simulated else "public sets"
        self.site = names if len(surveys) <= 2 else several
        self.subfolder = re.sub(r"\W+", "-", self.site).strip("-").lower()[:80] or "site"
        if not surveys:
            self.subfolder = "."
        self._entries: dict[str, dict[str, Any]] = {}
        if extend is not None and extend.site == self.site:
            self._entries = extend._entries

    def figure(
        self, figure: Figure, name: str, item: str = "", caption: str = "", paper: str | None = None
    ) -> Figure:
        """Save a figure for print, and return it for the notebook to show."""
        self._path(f"{name}.png").write_bytes(png(figure, PRINT_DPI))
        self._list(f"{name}.png", item, caption, paper)
        return figure

    def table(
        self, table: pd.DataFrame, name: str, item: str = "", caption: str = "", paper: str | None = None
    ) -> pd.DataFrame:
        """Save a table, and return it rounded for the notebook to show. Reports need its caption."""
        table = table.reset_index(drop=not any(table.index.names))
        if table.empty:  # the step did not apply to this site
            return table
        saved = table if "dataset" in table or not self.simulated else table.assign(site=self.site)
        write_csv(saved, self._path(f"{name}.csv"), float_format="%.6g", lineterminator="\n")
        self._list(f"{name}.csv", item, caption, paper)
        return table.round(3)

    def areas(self, polygons: Any, name: str, f1: Any = None) -> None:
        """Save areas as GeoJSON, in the survey's own coordinates."""
        write_areas(self._path(f"{name}.geojson"), list(polygons), f1=f1, projection=self.projection)
        self._list(f"{name}.geojson", "", "", None)

    def note(self, *texts: str) -> None:
        """Print remarks, and keep them for the report."""
        for text in texts:
            print(text)
            self._add(text, {"note": text})

    def _path(self, file: str) -> Path:
        (self.folder / self.subfolder).mkdir(parents=True, exist_ok=True)
        return self.folder / self.subfolder / file

    def _list(self, file: str, item: str, caption: str, paper: str | None) -> None:
        """An output that is no numbered item of a paper is our own."""
        paper = paper or (self.paper if item else "adaloc")
        label = item or Path(file).stem.replace("_", " ").capitalize()
        self._add(
            file,
            {
                "paper": paper,
                "item": label,
                "path": Path(self.subfolder, file).as_posix(),
                "caption": caption,
            },
        )

    def _add(self, key: str, entry: dict[str, Any]) -> None:
        own = {"notebook": self.notebook, "site": self.site, "simulated": self.simulated}
        self._entries[key] = own | entry
        self.folder.mkdir(parents=True, exist_ok=True)
        lock = Path(
            tempfile.gettempdir(),
            f"adaloc-{hashlib.sha256(bytes(self.folder.resolve())).hexdigest()[:16]}.lock",
        )
        with FileLock(lock):
            others = [entry for entry in contents(self.folder) if not own.items() <= entry.items()]
            entries = sorted([*others, *self._entries.values()], key=lambda entry: entry["notebook"])
            (self.folder / "contents.json").write_text(
                json.dumps(entries, indent=1, ensure_ascii=False) + "\n", "utf-8"
            )
            index = pd.DataFrame([entry for entry in entries if "path" in entry], columns=INDEX)
            write_csv(index, self.folder / "index.csv", lineterminator="\n")


def table_reader(figures: str | Path | None = None) -> Callable[[str], pd.DataFrame]:
    """A function that reads a table by its path in `figures`, by default the results that adaloc ships."""
    return lambda path: pd.read_csv(committed(path, figures))


def committed(path: str, figures: str | Path | None = None) -> Path:
    file = Path(figures or SHIPPED / "figures", path)
    if not file.is_file():
        raise InputError(f"{file} is missing. `adaloc paper` makes it, given the public data.")
    return file


def expect(found: Any, reference: Any, tolerance: float) -> None:
    """Under nbval, which runs the default parameters, fail unless `found` is this near to `reference`.

    It stands in for an exact comparison where processors round a network's training differently.
    """
    if under_nbval():
        np.testing.assert_allclose(np.asarray(found, dtype=float), reference, atol=tolerance, rtol=0)
