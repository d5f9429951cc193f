"""The command that downloads public data."""

import sys
from typing import Annotated

import typer

from adaloc.errors import InputError


def fetch(
    names: Annotated[
        list[str] | None, typer.Argument(help="Data sets, such as TUT3.", show_default="all")
    ] = None,
) -> None:
    """Download public data sets into the data folder (ADALOC_DATA), and verify their checksums."""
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
