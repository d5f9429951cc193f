"""Regenerating figures/ from the public data. The folder is replaced only by a finished run."""

import hashlib
import json
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from adaloc.errors import InputError, UnavailableError
from adaloc.experiments import klus
from adaloc.experiments.benchmark import PUBLIC_SETS
from adaloc.jobs import RESUMING_SINCE
from adaloc.running.notebooks import find
from adaloc.running.report import write_report
from adaloc.running.results import contents, provenance, write_contents, write_provenance
from adaloc.running.runs import Step, run, with_overrides
from adaloc.sources.datasets import DATASETS
from adaloc.sources.downloads import fetch

SEEDS = {"repeats": 3}
FLOORS: dict[str, dict[str, Any]] = {
    "tampere-0": {"site": "tampere", "floor": 0},
    "tampere-1": {"site": "tampere", "floor": 1},
    "office": {"site": "office"},
}
CONTENDERS = {"contenders": ["DNN", "CNN", "SVM", "k-NN (k=2)", "k-NN (k=3)", "k-NN (k=5)", "DNN (reg)"]}
STRICT_TAMPERE = {"model": "DNN", "models": ["DNN", "SVM", "k-NN (k=2)"], "datasets": klus.DATASETS}
STRICT_MALL = {"site": "mall", "model": "k-NN (k=2)", "models": ["k-NN (k=2)"], "datasets": []}
LOCALIZER = {"rival": "DNN", "folds": 5, "walked": "mall", "baselines": ["1NN", "cascade"]}


def paper_steps(staged: Path) -> list[Step]:
    """A step follows those whose fits it reuses, and short ones come late, to keep both kernels busy."""
    tampere, scored = FLOORS["tampere-0"], {"datasets": [*PUBLIC_SETS, "mall"]}
    return [
        Step(find("04"), {"datasets": klus.DATASETS} | SEEDS),
        Step(find("09"), scored | {"leaderboard": True}),
        *(Step(find(name), floor | SEEDS, label) for name in ("02", "03") for label, floor in FLOORS.items()),
        Step(find("03"), tampere | SEEDS | {"walls": False}, "tampere-0-without-walls"),
        Step(find("06"), tampere | SEEDS | scored | LOCALIZER),
        *(Step(find("07"), {"site": site}, site) for site in ("library", "office")),
        *(Step(find("01"), floor, label) for label, floor in FLOORS.items()),
        Step(find("05"), tampere | SEEDS | CONTENDERS | STRICT_TAMPERE, "tampere-0"),
        Step(find("05"), CONTENDERS | STRICT_MALL, "mall"),
        Step(find("08"), {"figures": staged.as_posix()}),
    ]


def regenerate(
    figures: Path, names: list[str], overrides: dict[str, Any], work: Path = Path("runs/paper")
) -> None:
    """Run all steps, or the named steps and notebooks, in `work`; publish once none is outstanding.

    After a failure or an interruption, named steps join those that had finished. With no names every step
    runs again, and finds its finished fits in the cache.
    """
    *steps, verdicts = paper_steps(work / "output")
    notebooks = [find(name) for name in set(names) - {step.name for step in steps}]
    chosen = [
        step for step in [*steps, verdicts] if not names or step.name in names or step.notebook in notebooks
    ]
    if not chosen:
        raise InputError(f"`adaloc paper` has no step for {names[0]}. Run it with `adaloc run`.")
    if verdicts not in chosen and (figures / "claims.csv").exists():
        chosen.append(verdicts)  # they follow from all the other tables
    chosen, figures = with_overrides(chosen, overrides), figures.resolve()
    if figures.exists() and any(figures.iterdir()) and "data_sha256" not in provenance(figures):
        raise InputError(
            f"{figures} is not empty, and `adaloc paper` did not make it. Give --out a new folder."
        )
    data = _fetch_all(provenance(figures))
    chosen = list(_without(chosen, data["left_out"]))
    work.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(work / "lock", timeout=0):
            awaited = _stage(figures, work, [step.name for step in chosen], bool(names), data)
            _advance([step for step in chosen if step.name != verdicts.name], awaited - {verdicts.name}, work)
            if verdicts.name in awaited:
                _advance([verdicts], awaited, work)
            _publish(work / "output", figures)
            (work / "unfinished").unlink()
    except Timeout:
        raise InputError(f"Another run is using {work}. Wait for it to finish.") from None


def _stage(figures: Path, work: Path, steps: list[str], partial: bool, data: dict[str, Any]) -> set[str]:
    """Fill work/output with the results that these steps add to. Returns all steps that the run awaits."""
    staged, marker = work / "output", work / "unfinished"
    unfinished = json.loads(marker.read_text("utf-8") or "{}") if marker.exists() else {}
    if unfinished.get("figures") != str(figures):
        marker.touch()
        unfinished = {"figures": str(figures), "since": marker.stat().st_mtime, "steps": []}
    if not (partial and unfinished["steps"]):
        shutil.rmtree(staged, ignore_errors=True)
        staged.mkdir()
        if partial:
            _merge(figures, staged)
    kept = {name: record for name, record in provenance(staged)["notebooks"].items() if name not in steps}
    write_provenance(staged, data | {"notebooks": kept})
    unfinished["steps"] = sorted({*unfinished["steps"], *steps})
    marker.write_text(json.dumps(unfinished), "utf-8")
    os.environ[RESUMING_SINCE] = str(unfinished["since"])  # the notebooks' kernels inherit it
    return set(unfinished["steps"])


def _advance(steps: list[Step], awaited: set[str], work: Path) -> None:
    """Run steps in work/latest, and add to work/output whatever they finish."""
    latest, staged, problem = work / "latest", work / "output", ""
    shutil.rmtree(latest, ignore_errors=True)
    latest.mkdir()
    try:
        run(steps, latest)
    except InputError as error:
        problem = f"{error}\n"
    finally:
        _merge(latest, staged)
    if missing := " ".join(sorted(awaited - provenance(staged)["notebooks"].keys())):
        raise InputError(
            f"{problem}The figures stay as they are, and the finished steps wait in {staged}. "
            f"Run the rest with `adaloc paper {missing}` and the same options."
        )


def _fetch_all(earlier: dict[str, Any]) -> dict[str, Any]:
    """The checksum of each data file, and the sets left out. Losing a set that was there is an error."""
    checksums: dict[str, str] = {}
    left_out = []
    for name in dict.fromkeys([*PUBLIC_SETS, *klus.DATASETS, "mall", "library"]):
        try:
            checksums |= {
                file: hashlib.sha256(fetch(file).read_bytes()).hexdigest()
                for file in DATASETS[name].all_files
            }
        except UnavailableError as error:
            if "left_out" in earlier and name not in earlier["left_out"]:
                raise InputError(
                    f"The present figures include {name}, so they stay as they are. {error}"
                ) from None
            print(f"Left out {name}: {error}", file=sys.stderr)
            left_out.append(name)
    return {"data_sha256": checksums, "left_out": left_out}


def _without(steps: list[Step], left_out: list[str]) -> Iterator[Step]:
    """The steps on other sites, with these sets gone from their parameters."""
    for step in steps:
        if step.parameters.get("site") not in left_out:
            kept = {name: value for name, value in step.parameters.items() if value not in left_out}
            if isinstance(kept.get("datasets"), list):
                kept["datasets"] = [name for name in kept["datasets"] if name not in left_out]
            yield step._replace(parameters=kept)


def _files(entries: list[dict[str, Any]]) -> list[str]:
    return [entry["path"] for entry in entries if "path" in entry]


def _merge(source: Path, target: Path) -> None:
    """Copy one folder's results into another, in place of those from the same notebook and site."""
    new = contents(source)
    renewed = {(entry["notebook"], entry["site"]) for entry in new}
    kept = [entry for entry in contents(target) if (entry["notebook"], entry["site"]) not in renewed]
    for file in set(_files(contents(target))) - set(_files(kept)):
        (target / file).unlink(missing_ok=True)
    for file in _files(new):
        (target / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source / file, target / file)
    write_contents(target, kept + new)
    record = provenance(target)
    write_provenance(target, record | {"notebooks": record["notebooks"] | provenance(source)["notebooks"]})


def _publish(staged: Path, figures: Path) -> None:
    """Swap in the staged results and their report. Files in `figures` that no notebook made are kept."""
    new, old = (figures.with_name(f".{figures.name}.{age}") for age in ("new", "old"))
    for leftover in (new, old):
        shutil.rmtree(leftover, ignore_errors=True)
    figures.mkdir(parents=True, exist_ok=True)
    shutil.copytree(figures, new, symlinks=True)
    for file in _files(contents(figures)):
        (new / file).unlink(missing_ok=True)
    shutil.copytree(staged, new, dirs_exist_ok=True)
    write_report(new, embed=False)
    figures.rename(old)
    new.rename(figures)
    shutil.rmtree(old)
