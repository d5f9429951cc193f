"""A run: some notebooks with their parameters, executed into one folder with a record of how."""

import json
import platform
import sys
import tempfile
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

from joblib import cpu_count

from adaloc import cache
from adaloc.errors import InputError, unknown
from adaloc.folders import cache_folder
from adaloc.running.notebooks import defaults, execute, find


class Step(NamedTuple):
    """One notebook on one site. `label` tells apart several steps of the same notebook."""

    notebook: Path
    parameters: dict[str, Any]
    label: str = ""

    @property
    def name(self) -> str:
        return "-".join(filter(None, [self.notebook.stem, self.label]))


def with_overrides(steps: list[Step], overrides: dict[str, Any]) -> list[Step]:
    """Give each override to the notebooks that have that parameter. One that none has is misspelt."""
    declared = [defaults(step.notebook).keys() - {"output"} for step in steps]
    known = set().union(*declared)
    if "output" in overrides:
        raise InputError("A run's output folder is set with --out.")
    for name in overrides.keys() - known:
        raise unknown("parameter", name, sorted(known))
    return [
        step._replace(
            parameters=step.parameters | {name: value for name, value in overrides.items() if name in own}
        )
        for step, own in zip(steps, declared, strict=True)
    ]


def plan_run(names: list[str], overrides: dict[str, Any]) -> list[Step]:
    """The named notebooks, or the four paper notebooks. A `site` also stands for `datasets`."""
    steps = [Step(path, {}) for path in dict.fromkeys(map(find, names or ["01", "02", "03", "04"]))]
    if not names and not overrides.keys() & {"site", "survey", "building", "floor", "plan"}:
        # The paper has two case studies. A floor of the campus stands in for the second.
        steps[1:3] = [
            Step(step.notebook, {"site": site, "folds": 3}, site)
            for site in ("office", "campus")
            for step in steps[1:3]
        ]
    if "site" in overrides and any("datasets" in defaults(step.notebook) for step in steps):
        overrides = {"datasets": [overrides["site"]], **overrides}
        if not any("site" in defaults(step.notebook) for step in steps):
            del overrides["site"]
    return with_overrides(steps, overrides)


def new_folder(out: Path | None) -> Path:
    """An empty folder for a run, so that no run overwrites anything."""
    if out is None:
        Path("runs").mkdir(exist_ok=True)
        out = Path("runs", Path(tempfile.mkdtemp(prefix=f"{datetime.now():%Y-%m-%d-%H%M}-", dir="runs")).name)
        out.chmod(out.parent.stat().st_mode)
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out} exists and is not empty. Give --out a new folder, or leave it out.")
    out.mkdir(parents=True, exist_ok=True)
    return out


def run(steps: list[Step], folder: Path) -> None:
    """Execute the steps, and record each one's settings, versions, processor and time in provenance.json."""
    record = folder / "provenance.json"
    provenance = json.loads(record.read_text("utf-8")) if record.exists() else {"notebooks": {}}
    for number, step in enumerate(steps, 1):
        print(f"[{number}/{len(steps)}] {step.name}", file=sys.stderr)
        declared, start = defaults(step.notebook), perf_counter()
        settings = {name: value for name, value in (declared | step.parameters).items() if name != "output"}
        stored = len(list(cache_folder().glob("*"))) if cache.enabled() else 0
        where = {"output": str(folder)} if "output" in declared else {}
        execute(step.notebook, folder / "notebooks" / f"{step.name}.ipynb", step.parameters | where)
        provenance["notebooks"][step.name] = {
            "parameters": settings,
            "finished": f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
            "seconds": round(perf_counter() - start, 1),
            "cached_fits_at_start": stored,
            "processor": f"{cache.processor()}, {cpu_count()} cores, {platform.system()}",
            "versions": {
                "python": platform.python_version(),
                "adaloc": version("adaloc"),
                **cache.library_versions(),
            },
        }
        record.write_text(json.dumps(provenance, indent=1, ensure_ascii=False) + "\n", "utf-8")
