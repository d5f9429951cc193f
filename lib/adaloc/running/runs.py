"""A run: some notebooks with their parameters, executed into one folder with a record of how."""

import os
import platform
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from datetime import UTC, datetime
from importlib.metadata import version
from itertools import groupby
from pathlib import Path
from queue import LifoQueue
from time import perf_counter
from typing import Any, NamedTuple

from joblib import cpu_count

from adaloc import cache
from adaloc.errors import InputError, unknown
from adaloc.folders import cache_folder
from adaloc.running.notebooks import NOTEBOOKS, Kernel, defaults, find
from adaloc.running.report import write_report
from adaloc.running.results import provenance, write_provenance

ALONE = ("04", "05", "08", "09")  # these notebooks time their fits, or read the others' results
LONG = 120  # seconds; after such a step, the memory that a kernel holds matters more than its start-up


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
    """The named notebooks, or the four paper notebooks and, for a user's survey, its review.

    A `site` also stands for `datasets`.
    """
    steps = [Step(path, {}) for path in dict.fromkeys(map(find, names or ["01", "02", "03", "04"]))]
    if not names and overrides.get("survey"):
        steps.insert(0, Step(find("10"), {}))
    if not names and not overrides.keys() & {"site", "survey", "building", "floor", "plan"}:
        # The paper has two case studies. A floor of the campus stands in for the second.
        studies = [
            Step(step.notebook, {"site": site, "folds": 3}, site)
            for step in steps[1:3]
            for site in ("office", "campus")
        ]
        steps = [*studies, steps[0], steps[3]]  # the short step fills the time that the last long one leaves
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
    """Execute the steps, and record each one's settings, versions, processor and time in provenance.json.

    Two run at once, so that the cores have work while one starts, segments or draws. A step that fails
    stops no other, and its error is raised when they have finished.
    """
    kernels = [Kernel() for _ in range(1 if "ADALOC_JOBS" in os.environ else min(2, cpu_count()))]
    idle: LifoQueue[Kernel] = LifoQueue()
    for kernel in kernels:
        idle.put(kernel)

    def attempt(step: Step) -> dict[str, Any] | InputError:
        kernel = idle.get()
        print(f"[{steps.index(step) + 1}/{len(steps)}] {step.name}\n", end="", file=sys.stderr)
        try:
            return _execute(step, folder, kernel)
        except InputError as error:
            kernel.close()
            return error
        finally:
            idle.put(kernel)

    records, failures = {}, {}
    threads = ThreadPoolExecutor(len(kernels))
    try:
        for batch in _batches(steps):
            running = {threads.submit(attempt, step): step for step in batch}
            for future in as_completed(running):
                if isinstance(outcome := future.result(), InputError):
                    failures[running[future].name] = str(outcome)
                else:
                    records[running[future].name] = outcome | {"alone": min(len(batch), len(kernels)) == 1}
                write_provenance(folder, {"notebooks": records, "failed": failures})
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        for kernel in kernels:
            kernel.close()
    if failures:
        raise InputError("\n".join(dict.fromkeys(failures.values())))


def run_and_report(steps: list[Step], folder: Path) -> Path:
    """Run the steps and write the report, which after a failure holds what the other steps found."""
    try:
        run(steps, folder)
    except InputError as error:
        if provenance(folder)["notebooks"]:
            raise InputError(
                f"{error}\nThe other notebooks' results are in {write_report(folder)}."
            ) from None
        raise
    return write_report(folder)


def _batches(steps: list[Step]) -> Iterator[list[Step]]:
    """The steps in their order, with neighbours that may run at once in one list."""
    sharing = [path for path in NOTEBOOKS.glob("*.ipynb") if not path.name.startswith(ALONE)]
    for together, neighbours in groupby(steps, lambda step: step.notebook in sharing):
        batch = list(neighbours)
        yield from [batch] if together else [[step] for step in batch]


def _execute(step: Step, folder: Path, kernel: Kernel) -> dict[str, Any]:
    declared, start = defaults(step.notebook), perf_counter()
    stored = len(list(cache_folder().glob("*"))) if cache.enabled() else 0
    where = {"output": str(folder)} if "output" in declared else {}
    foreign = step.notebook.parent != NOTEBOOKS  # it may set global options, or need them unset
    if foreign:
        kernel.close()
    kernel.execute(step.notebook, folder / "notebooks" / f"{step.name}.ipynb", step.parameters | where)
    seconds = perf_counter() - start
    if foreign or seconds > LONG:
        kernel.close()
    return {
        "parameters": {
            name: value for name, value in (declared | step.parameters).items() if name != "output"
        },
        "finished": f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
        "seconds": round(seconds, 1),
        "cached_fits_at_start": stored,
        "processor": f"{cache.processor()}, {cpu_count()} cores, {platform.system()}",
        "versions": {
            "python": platform.python_version(),
            "adaloc": version("adaloc"),
            **cache.library_versions(),
        },
    }
