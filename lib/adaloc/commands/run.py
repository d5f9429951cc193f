"""The commands that run notebooks."""

import os
import shutil
from pathlib import Path
from typing import Annotated, Any

import typer

from adaloc.commands.options import Extent, Layer, Plan, TestCoordinates, for_test_file, reads_scans
from adaloc.errors import InputError

Notebooks = Annotated[
    list[str] | None, typer.Argument(help="Numbers, names or paths, as in 01 03.", show_default=False)
]
Parameters = Annotated[
    list[str] | None,
    typer.Option(
        "-p", "--parameter", metavar="NAME=VALUE", help="A notebook parameter, in YAML. Repeat for each."
    ),
]
Jobs = Annotated[int | None, typer.Option(min=1, help="Fits to run at once.", show_default="all cores")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run the fits on this Dask cluster.")]
Cache = Annotated[bool, typer.Option(help="Reuse finished fits.")]


def _overrides(parameters: list[str] | None) -> dict[str, Any]:
    import yaml

    overrides = {}
    for text in parameters or ():
        name, sign, value = text.partition("=")
        if not sign:
            raise InputError(f"Expected a parameter as NAME=VALUE, such as -p folds=3; found {text!r}.")
        try:
            overrides[name.strip()] = None if value == "None" else yaml.safe_load(value)
        except yaml.YAMLError:
            raise InputError(
                f"Could not read {text!r}. Write a list as [0, 0.5] and settings as {{eps: 3}}."
            ) from None
    return overrides


def _configure(jobs: int | None, scheduler: str | None, cache: bool) -> None:
    """The notebooks' kernels inherit these."""
    settings = {"ADALOC_JOBS": jobs, "ADALOC_SCHEDULER": scheduler, "ADALOC_CACHE": None if cache else "off"}
    os.environ.update({name: str(value) for name, value in settings.items() if value})


@reads_scans
def run(
    notebooks: Notebooks = None,
    parameters: Parameters = None,
    *,
    site: Annotated[str | None, typer.Option(help="A registered site, such as tampere or UJI1.")] = None,
    survey: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="Your own scans: a file or a folder.")
    ] = None,
    test: Annotated[Path | None, typer.Option(metavar="FILE", help="Your own test scans.")] = None,
    building: Annotated[str | None, typer.Option(help="The building for LDCE.")] = None,
    floor: Annotated[
        str | None, typer.Option(help="The floor for LDCE.", show_default="the best covered")
    ] = None,
    out: Annotated[
        Path | None, typer.Option("--out", "-o", help="A new folder.", show_default="one in runs/")
    ] = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    cache: Cache = True,
    plan: Plan = None,
    layer: Layer = None,
    extent: Extent = None,
    test_coordinates: TestCoordinates = None,
    reading: dict[str, Any],
) -> None:
    """Run the paper notebooks, by default on the simulated sites, and write one HTML report."""
    from adaloc.running import runs
    from adaloc.running.report import write_report

    if not survey and (test or reading):
        raise InputError("--test and the reading options describe your own scans. Give those with --survey.")
    if not plan and (layer or extent):
        raise InputError("--layer and --extent describe a floor plan. Give it with --plan.")
    if site and survey:
        raise InputError("Give either --site or --survey.")
    named = {
        "site": site,
        "building": building,
        "floor": floor,
        "survey": survey and {"path": [str(path) for path in survey], **reading},
        "test": test and {"path": str(test), **for_test_file(reading, test_coordinates)},
        "plan": plan and {"path": str(plan), "layer": layer, "extent": extent},
    }
    steps = runs.plan_run(
        notebooks or [], {name: value for name, value in named.items() if value} | _overrides(parameters)
    )
    _configure(jobs, scheduler, cache)
    folder = runs.new_folder(out)
    runs.run(steps, folder)
    print(write_report(folder))


def paper(
    notebooks: Notebooks = None,
    parameters: Parameters = None,
    out: Annotated[Path, typer.Option("--out", "-o", help="The folder to regenerate.")] = Path("figures"),
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    cache: Cache = True,
) -> None:
    """Fetch the public data and regenerate figures/. An interrupted run goes on where it stopped."""
    from adaloc.running.paper import regenerate

    _configure(jobs, scheduler, cache)
    regenerate(out, notebooks or [], _overrides(parameters))
    print(out / "index.csv")


def notebooks(folder: Annotated[Path, typer.Argument(help="Where to put them.")]) -> None:
    """Copy the notebooks into a folder, to open in JupyterLab. Nothing there is overwritten."""
    from adaloc.folders import SHIPPED

    folder.mkdir(parents=True, exist_ok=True)
    for source in sorted(SHIPPED.glob("notebooks/*.ipynb")):
        target = folder / source.name
        print(f"{target} (already there: kept)" if target.exists() else shutil.copyfile(source, target))
