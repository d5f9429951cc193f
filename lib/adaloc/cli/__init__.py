"""The `adaloc` command. Each subcommand imports what it needs when it runs, so that help is quick."""

import gc
import os
import shutil
import sys
from pathlib import Path
from typing import Any

import click

from adaloc.cli.localize import check, fit, predict
from adaloc.cli.options import (
    JOBS,
    PATH,
    PLAN,
    READING,
    given,
    keep_outliers,
    parameters,
    plan_arguments,
    vector,
)
from adaloc.errors import InputError

app = click.Group("adaloc", [check, fit, predict], help="Wi-Fi fingerprint indoor localization.")


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    gc.set_threshold(100_000)  # imports make many objects and no garbage
    # jsonschema would spend seconds on this optional grammar of addresses, which no notebook is checked by.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    try:
        app(prog_name="adaloc", max_content_width=110)
    except (InputError, OSError) as error:
        sys.exit(f"adaloc: {error}")
    except MemoryError:
        sys.exit("adaloc: This input needs more memory than is free. Take one building or floor at a time.")
    finally:
        gc.freeze()  # spares the exit a last collection


def _configure(options: dict[str, Any]) -> None:
    """In the environment, so that the notebooks' kernels inherit them."""
    settings = {
        "ADALOC_JOBS": options["jobs"],
        "ADALOC_SCHEDULER": options["scheduler"],
        "ADALOC_CACHE": None if options["cache"] else "off",
        "ADALOC_VECTOR": 1 if options.get("vector") else None,
    }
    os.environ.update({name: str(value) for name, value in settings.items() if value})


def _own_files(options: dict[str, Any]) -> dict[str, Any]:
    """The arguments of `read_survey` for --survey and for --test, where given."""
    survey, test, reading = options["survey"], options["test"], given(options, READING)
    if not survey and (test or reading):
        raise InputError("--test and the reading options describe your own scans. Give those with --survey.")
    files = {"survey": {"path": list(survey), **reading}} if survey else {}
    if test:
        files["test"] = reading | {"path": test, "coordinates": options["test_coordinates"], "split": None}
    return files


OWN_FILES = [
    click.Option(["--survey"], multiple=True, metavar="FILE", help="Your own scans: a file or a folder."),
    click.Option(["--test"], metavar="FILE", help="Your own test scans."),
    click.Option(["--test-coordinates"], metavar="FILE", help="As --coordinates, for the test file."),
    *READING,
]


@app.command()
@click.argument("notebooks", nargs=-1)
@parameters
@vector
@click.option("--site", help="A registered site, such as tampere or UJI1.")
@click.option("--building", help="The building for LDCE.")
@click.option("--floor", help="The floor for LDCE; by default the best covered.")
@click.option("--out", "-o", type=PATH, help="A new folder; by default one in runs/.")
@keep_outliers
def run(notebooks: tuple[str, ...], parameters: dict[str, Any], out: Path | None, **options: Any) -> None:
    """Run the paper notebooks, and write one HTML report.

    NOTEBOOKS are numbers, names or paths, as in 01 03. By default they run on the simulated sites.
    """
    from adaloc.running import runs

    if options["site"] and options["survey"]:
        raise InputError("Give either --site or --survey.")
    named = {name: options[name] for name in ("site", "building", "floor", "keep_outliers")}
    named |= _own_files(options) | {"plan": plan_arguments(options)}
    steps = runs.plan_run(
        list(notebooks), {name: value for name, value in named.items() if value} | parameters
    )
    _configure(options)
    print(runs.run_and_report(steps, runs.new_folder(out)))


@app.command()
@click.argument("notebooks", nargs=-1)
@parameters
@vector
@click.option("--out", "-o", type=PATH, default="figures", help="The folder to regenerate.")
def paper(notebooks: tuple[str, ...], parameters: dict[str, Any], out: Path, **options: Any) -> None:
    """Fetch the public data and regenerate figures/. An interrupted run goes on where it stopped."""
    from adaloc.running.paper import regenerate

    _configure(options)
    regenerate(out, list(notebooks), parameters)
    print(out / "report.html")


@app.command()
@click.argument("models", nargs=-1)
@click.option(
    "--dataset",
    "--datasets",
    multiple=True,
    metavar="NAMES",
    help="Registered sets, as in DSI2,TUT5. Repeatable.",
)
@click.option(
    "--baseline",
    "baselines",
    multiple=True,
    metavar="NAME",
    help="In place of the usual four. Repeat for each.",
)
@click.option(
    "--protocol", help="official (the default), positions, walks, devices, dates or 'access points'."
)
@click.option("--seeds", type=click.IntRange(1), default=1, help="How many seeds to repeat the fits with.")
@click.option("--out", "-o", type=PATH, help="A new folder; by default one in runs/.")
@keep_outliers
def benchmark(
    models: tuple[str, ...], dataset: tuple[str, ...], seeds: int, out: Path | None, **options: Any
) -> None:
    """Compare your models with the baselines, and write tables, CDFs and a report.

    MODELS are named as mymodule:Model; the module is installed, or lies in the current folder. They are
    scored on --dataset and --survey, by default on the 12 public sets. If one fails, the exit status is 1.
    """
    import adaloc
    from adaloc.running.runs import new_folder
    from adaloc.sources.datasets import registered
    from adaloc.sources.sites import read_own

    names = [registered(name.strip()) for names in dataset for name in names.split(",")]
    sets: dict[str, Any] = {name: name for name in names}
    if files := _own_files(options):
        own = read_own(**files, keep_outliers=options["keep_outliers"])
        sets[own[0].name] = own
        sys.stderr.writelines(f"{note}\n" for survey in own for note in survey.notes)
    chosen = {"datasets": sets, "baselines": options["baselines"], "protocol": options["protocol"]}
    _configure(options)
    folder = new_folder(out)
    result = adaloc.benchmark(
        models, seeds=range(seeds), **{name: value for name, value in chosen.items() if value}
    )
    print(f"{result}\n\n{result.save(folder)}")
    if len(result.failures):
        sys.exit(1)


benchmark.params += OWN_FILES + JOBS
run.params += OWN_FILES + PLAN + JOBS
paper.params += JOBS


@app.command()
@click.argument("names", nargs=-1)
def fetch(names: tuple[str, ...]) -> None:
    """Download public data sets, and verify their checksums.

    NAMES are sets such as TUT3, by default all. They go into the data folder (ADALOC_DATA).
    """
    from adaloc.folders import data_folder
    from adaloc.sources import downloads
    from adaloc.sources.datasets import DATASETS, registered

    failed = []
    for name in [registered(name) for name in names or sorted(DATASETS)]:
        try:
            for file in DATASETS[name].all_files:
                downloads.fetch(file)
            print(f"{name}: {'ready' if DATASETS[name].files else 'simulated, nothing to fetch'}")
        except InputError as error:
            print(f"{name}: {error}", file=sys.stderr)
            failed.append(name)
    if failed:
        raise InputError(f"Left out: {', '.join(failed)}. The data folder is {data_folder()}.")


@app.command()
@click.argument("folder", type=PATH)
def notebooks(folder: Path) -> None:
    """Copy the notebooks into a folder, to open in JupyterLab. Nothing there is overwritten."""
    from adaloc.folders import SHIPPED

    folder.mkdir(parents=True, exist_ok=True)
    for source in sorted(SHIPPED.glob("notebooks/*.ipynb")):
        target = folder / source.name
        print(f"{target} (already there: kept)" if target.exists() else shutil.copyfile(source, target))
