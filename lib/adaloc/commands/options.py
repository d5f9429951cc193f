"""The options with which every command reads scans and floor plans."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from adaloc.errors import InputError


def _scans(text: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(
        *names, help=text, metavar=metavar, rich_help_panel="Reading scans", show_default=False
    )


def _plan(text: str, metavar: str) -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel="Floor plan", show_default=False)


Plan = Annotated[Path | None, _plan("CSV of segments, GeoJSON, KML, shapefile, DXF or image.", "FILE")]
Layer = Annotated[str | None, _plan("The plan's layer that holds the walls.", "NAME")]
Extent = Annotated[str | None, _plan("Where the plan's edges lie, as in 0,200,0,80.", "XMIN,XMAX,YMIN,YMAX")]
TestCoordinates = Annotated[Path | None, _scans("As --coordinates, for the test file.", metavar="FILE")]


def reading_options(
    column: Annotated[
        list[str] | None, _scans("A column's role, as in x=east. Repeat for each.", metavar="ROLE=NAME")
    ] = None,
    coordinates: Annotated[
        Path | None, _scans("Positions for a file of signals alone.", metavar="FILE")
    ] = None,
    split: Annotated[str | None, _scans("The part of a .mat file to read.", metavar="train|test")] = None,
    ignore: Annotated[list[str] | None, _scans("A column to leave out.", metavar="NAME")] = None,
    access_point: Annotated[list[str] | None, _scans("A column that is a signal.", metavar="NAME")] = None,
    floor_name: Annotated[list[str] | None, _scans("A floor's number, as in M=1.", metavar="NAME=N")] = None,
    not_heard: Annotated[float | None, _scans("Another value that means not heard.", metavar="VALUE")] = None,
    day_first: Annotated[bool | None, _scans("How to read 01/02/2024.", "--day-first/--month-first")] = None,
    decimal: Annotated[str | None, _scans("The decimal mark: a point or a comma.", metavar="MARK")] = None,
) -> dict[str, Any]:
    """Keyword arguments for `read_survey`, as plain values that JSON can hold. Only those given."""
    try:
        floors = {name: int(number) for name, number in _pairs(floor_name, "--floor-name M=1").items()}
    except ValueError:
        raise InputError(
            f"Expected a name and a whole number, as in --floor-name M=1; found {floor_name}."
        ) from None
    options = {
        "columns": {role.lower(): name or None for role, name in _pairs(column, "--column x=east").items()}
        or None,
        "coordinates": coordinates and str(coordinates.resolve()),
        "split": split,
        "ignore": ignore or None,
        "access_points": access_point or None,
        "floors": floors or None,
        "not_heard": not_heard,
        "day_first": day_first,
        "decimal": decimal,
    }
    return {name: value for name, value in options.items() if value is not None}


def reads_scans(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command all of `reading_options`. It receives their result as its parameter `reading`."""
    shared = inspect.signature(reading_options).parameters
    own = [each for each in inspect.signature(command).parameters.values() if each.name != "reading"]
    parameters = [*own, *(each.replace(kind=each.KEYWORD_ONLY) for each in shared.values())]

    @wraps(command)
    def with_options(*arguments: Any, **options: Any) -> None:
        given = {name: options.pop(name) for name in shared if name in options}
        command(*arguments, **options, reading=reading_options(**given))

    vars(with_options)["__signature__"] = inspect.Signature(parameters)
    with_options.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_options


def for_test_file(reading: dict[str, Any], coordinates: Path | None = None) -> dict[str, Any]:
    """The survey's options that also serve its test file, which has its own coordinates and split."""
    shared = {name: value for name, value in reading.items() if name not in ("coordinates", "split")}
    return shared | ({"coordinates": str(coordinates.resolve())} if coordinates else {})


def _pairs(given: list[str] | None, example: str) -> dict[str, str]:
    pairs = [text.partition("=") for text in given or ()]
    for name, sign, _ in pairs:
        if not sign:
            raise InputError(f"Expected a pair such as {example}, found {name!r}.")
    return {name.strip(): value.strip() for name, _, value in pairs}
