"""Options that several commands take. Each bears the name of the library's argument that it fills."""

from pathlib import Path
from typing import Any

import click
from click import Option

from adaloc.errors import InputError

PATH = click.Path(path_type=Path, readable=False)  # the readers say what is wrong with a file


def _pairs(texts: tuple[str, ...], example: str) -> dict[str, str]:
    pairs = [text.partition("=") for text in texts]
    for name, sign, _ in pairs:
        if not sign:
            raise InputError(f"Expected a pair such as {example}, found {name!r}.")
    return {name.strip(): value.strip() for name, _, value in pairs}


def _columns(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> dict[str, Any]:
    return {role.lower(): name or None for role, name in _pairs(texts, "--column x=east").items()}


def _floors(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> dict[str, int]:
    pairs = _pairs(texts, "--floor-name M=1")
    return {name: click.INT(number, option, context) for name, number in pairs.items()}


def _parameters(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> dict[str, Any]:
    import yaml

    parameters = {}
    for name, value in _pairs(texts, "-p folds=3").items():
        try:
            parameters[name] = None if value == "None" else yaml.safe_load(value)
        except yaml.YAMLError:
            raise InputError(
                f"Could not read {name}={value}. Write a list as [0, 0.5] and settings as {{eps: 3}}."
            ) from None
    return parameters


READING = [
    Option(
        ["--column", "columns"],
        multiple=True,
        callback=_columns,
        metavar="ROLE=NAME",
        help="A column's role, as in x=east. Repeat for each.",
    ),
    Option(["--coordinates"], metavar="FILE", help="Positions for a file of signals alone."),
    Option(["--split"], metavar="train|test", help="The part of a .mat file to read."),
    Option(["--ignore"], multiple=True, metavar="NAME", help="A column to leave out."),
    Option(["--access-point", "access_points"], multiple=True, metavar="NAME", help="A column of signals."),
    Option(
        ["--floor-name", "floors"],
        multiple=True,
        callback=_floors,
        metavar="NAME=N",
        help="A floor's number, as in M=1.",
    ),
    Option(["--not-heard"], type=float, multiple=True, help="A value for not heard. Repeat for each."),
    Option(["--day-first/--month-first"], default=None, help="How to read 01/02/2024."),
    Option(["--decimal"], metavar="MARK", help="The decimal mark: a point or a comma."),
]
PLAN = [
    Option(["--plan", "path"], metavar="FILE", help="A floor plan: CSV of segments, GIS, DXF or image."),
    Option(["--layer"], metavar="NAME", help="The plan's layer that holds the walls."),
    Option(["--extent"], metavar="XMIN,XMAX,YMIN,YMAX", help="Where the plan's edges lie."),
    Option(["--unit"], metavar="m|cm|mm|ft|in", help="What the plan was drawn in, whatever it declares."),
    Option(["--plan-floor"], metavar="NAME", help="The floor to take from a plan of several."),
]
JOBS = [
    Option(["--jobs"], type=click.IntRange(1), help="Fits to run at once; by default one on each core."),
    Option(["--scheduler"], metavar="ADDRESS", help="Run the fits on this Dask cluster."),
    Option(["--cache/--no-cache"], default=True, help="Reuse finished fits (the default), or not."),
]
parameters = click.option(
    "-p",
    "--parameter",
    "parameters",
    multiple=True,
    callback=_parameters,
    metavar="NAME=VALUE",
    help="A notebook parameter, in YAML. Repeat for each.",
)
vector = click.option("--vector", is_flag=True, help="Write each figure as PDF and SVG too.")
keep_outliers = click.option("--keep-outliers", is_flag=True, help="Keep positions far outside their floor.")


def given(options: dict[str, Any], group: list[Option]) -> dict[str, Any]:
    """Those of a group's options that the user gave, as plain values that JSON can hold."""
    values = {str(option.name): options[str(option.name)] for option in group}
    return {
        name: list(value) if isinstance(value, tuple) else value
        for name, value in values.items()
        if value not in (None, (), {})
    }


def plan_arguments(options: dict[str, Any]) -> dict[str, Any]:
    """The arguments of `read_plan`; none without --plan."""
    plan = given(options, PLAN)
    if plan and "path" not in plan:
        option = next(iter(plan)).replace("_", "-")
        raise InputError(f"--{option} describes a floor plan. Give the plan with --plan FILE.")
    return {name.removeprefix("plan_"): value for name, value in plan.items()}
