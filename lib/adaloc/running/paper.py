"""Regenerating figures/ from the public data. The folder is replaced only by a finished run."""

import hashlib
import json
import os
import shutil
import sys
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from adaloc.errors import InputError, UnavailableError
from adaloc.experiments.localizer_scores import best_known
from adaloc.experiments.papers import KLUS_SETS
from adaloc.jobs import RESUMING_SINCE
from adaloc.running.notebooks import find
from adaloc.running.results import contents
from adaloc.running.runs import Step, run, with_overrides
from adaloc.sources.datasets import DATASETS
from adaloc.sources.downloads import fetch

PUBLIC_SETS = ["DSI1", "DSI2", *KLUS_SETS]
RECORDS = ("contents.json", "index.csv", "provenance.json")
SEEDS = {"repeats": 3}
STRICT_MODELS = {"model": "DNN", "models": ["DNN", "SVM", "k-NN (k=2)"]}
FLOORS: dict[str, dict[str, Any]] = {
    "office": {"site": "office"},
    "tampere-0": {"site": "tampere", "floor": 0},
    "tampere-1": {"site": "tampere", "floor": 1},
}


def paper_steps(folder: Path) -> list[Step]:
    return [
        *(Step(find("01"), floor, label) for label, floor in FLOORS.items()),
        *(
            Step(find(number), floor | SEEDS, label)
            for number in ("02", "03")
            for label, floor in FLOORS.items()
        ),
        Step(find("03"), FLOORS["tampere-0"] | SEEDS | {"walls": False}, "tampere-0-without-walls"),
        Step(find("04"), {"datasets": KLUS_SETS} | SEEDS),
        Step(find("05"), FLOORS["tampere-0"] | SEEDS | {"datasets": PUBLIC_SETS} | STRICT_MODELS),
        Step(
            find("06"),
            FLOORS["tampere-0"] | SEEDS | {"datasets": list(best_known()), "rival": "DNN", "folds": 5},
        ),
        Step(find("07"), FLOORS["tampere-0"]),
        Step(find("08"), {"figures": folder.as_posix()}),
    ]


def _fetch_all(earlier: dict[str, Any]) -> dict[str, Any]:
    """The checksum of each data file, and the sets left out. Losing a set that was there is an error."""
    checksums: dict[str, str] = {}
    left_out = []
    for name in PUBLIC_SETS:
        try:
            checksums |= {
                file: hashlib.sha256(fetch(file).read_bytes()).hexdigest()
                for file in DATASETS[name].all_files
            }
        except UnavailableError as error:
            if earlier and name not in earlier.get("left_out", []):
                raise InputError(
                    f"The present figures include {name}, so they stay as they are. {error}"
                ) from None
            print(f"Left out {name}: {error}", file=sys.stderr)
            left_out.append(name)
    return {"data_sha256": checksums, "left_out": left_out}


def _files(folder: Path) -> list[str]:
    return [*RECORDS, *(entry["path"] for entry in contents(folder) if "path" in entry)]


def _copy(files: list[str], source: Path, target: Path) -> None:
    for file in files:
        (target / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source / file, target / file)


def publish(finished: Path, figures: Path) -> None:
    """Swap in the finished outputs. Files in `figures` that no notebook made are kept."""
    new, old = (figures.with_name(f".{figures.name}.{age}") for age in ("new", "old"))
    for leftover in (new, old):
        shutil.rmtree(leftover, ignore_errors=True)
    figures.mkdir(parents=True, exist_ok=True)
    shutil.copytree(figures, new, symlinks=True)
    for file in _files(figures):
        (new / file).unlink(missing_ok=True)
    _copy(_files(finished), finished, new)
    figures.rename(old)
    new.rename(figures)
    shutil.rmtree(old)


def regenerate(
    figures: Path, names: list[str], overrides: dict[str, Any], work: Path = Path("runs/paper")
) -> None:
    """Run all steps, or those of the named notebooks, in `work`; then publish.

    Every notebook runs again after an interruption, but finds its finished fits in the cache.
    """
    chosen = [find(name) for name in names]
    if chosen and (figures / "claims.csv").exists():
        chosen.append(find("08"))  # the claims follow from all the other tables
    steps = [step for step in paper_steps(work / "output") if step.notebook in chosen or not chosen]
    steps = with_overrides(steps, overrides)
    work.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(work / "lock", timeout=0):
            _regenerate(figures.resolve(), steps, bool(chosen), work)
    except Timeout:
        raise InputError(f"Another run is using {work}. Wait for it to finish.") from None


def _regenerate(figures: Path, steps: list[Step], partial: bool, work: Path) -> None:
    record, folder, unfinished = figures / "provenance.json", work / "output", work / "unfinished"
    earlier = json.loads(record.read_text("utf-8")) if record.exists() else {}
    if figures.exists() and any(figures.iterdir()) and "data_sha256" not in earlier:
        raise InputError(
            f"{figures} is not empty, and `adaloc paper` did not make it. Give --out a new folder."
        )
    data = _fetch_all(earlier)
    if not unfinished.exists():
        unfinished.touch()
    os.environ[RESUMING_SINCE] = str(unfinished.stat().st_mtime)  # the notebooks' kernels inherit it
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    if partial and earlier:
        _copy(_files(figures), figures, folder)
    kept = earlier["notebooks"] if partial and earlier else {}
    (folder / record.name).write_text(json.dumps(data | {"notebooks": kept}), "utf-8")
    run(steps, folder)
    publish(folder, figures)
    unfinished.unlink()
