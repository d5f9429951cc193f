"""`adaloc check`: what was read from a survey, and what looks wrong in it."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from adaloc.commands.options import Extent, Layer, Plan, reads_scans
from adaloc.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


@reads_scans
def check(
    survey: Annotated[list[Path], typer.Argument(help="Files, a folder or a zip of scans.")],
    plan: Plan = None,
    layer: Layer = None,
    extent: Extent = None,
    building: Annotated[str | None, typer.Option(help="The building to map.")] = None,
    floor: Annotated[
        str | None, typer.Option(help="The floor to map; with a plan, the best covered.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="The map's folder, instead of runs/<name>.")] = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Say what was read and ignored, flag suspect scans, and map the coverage."""
    from adaloc.localizer.check import SUSPECT, floor_summary, outside_plan, scan_flags
    from adaloc.plots.check import coverage
    from adaloc.readers.plans import read_plan
    from adaloc.readers.surveys import read_survey
    from adaloc.readers.surveys.floors import floor_number

    if plan is None and (layer or extent):
        raise InputError("--layer and --extent describe a plan: give it with --plan FILE.")
    scans = read_survey(survey, **reading)
    walls = None if plan is None else read_plan(plan, layer=layer, extent=extent, like=scans)
    shown = scans.select(building, None if floor is None else floor_number(floor, reading.get("floors", {})))
    flags = scan_flags(scans)

    heard = scans.rss.notna().any().sum()
    typer.echo(f"{scans.name}: {len(scans):,} scans, {scans.rss.shape[1]:,} access points ({heard:,} heard)")
    for note in scans.notes:
        typer.echo(f"  {note}")
    typer.echo(f"\n{floor_summary(scans).to_string(index=False, na_rep='')}\n")
    typer.echo(_findings(flags))

    marked = {}
    if walls is not None:
        best = shown.labels.groupby(["building", "floor"]).size().idxmax()
        shown = shown.select(*best)
        marked["outside the plan"] = outside = outside_plan(shown, walls)
        typer.echo(
            f"\nPlan: {len(walls.walls):,} wall segments, laid over building {best[0]}, floor {best[1]}."
        )
        typer.echo(f"  {outside.sum():,} of that floor's {len(shown):,} scans lie outside it.")
        if outside.mean() > 0.1:
            typer.echo(
                "  The two may not line up: look at the map, then at --extent, --building and --floor."
            )
    marked["suspect label"] = flags.loc[shown.labels.index, SUSPECT].any(axis=1).to_numpy()
    target = (out or Path("runs", scans.name)) / "coverage.png"
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        coverage(shown, marked, walls).savefig(target, dpi=130)
    except OSError as error:
        raise InputError(
            f"Cannot write {target}: {error.strerror}. Choose another folder with --out."
        ) from None
    typer.echo(f"\nCoverage map: {target}")


def _findings(flags: "pd.DataFrame") -> str:
    lines = []
    for finding, applies in flags.items():
        numbers = [str(row + 1) for row in flags.index[applies][:5]] + ["..."] * int(applies.sum() > 5)
        if numbers:
            lines.append(f"{applies.sum():>8,}  {finding} (scan {', '.join(numbers)})")
    if not lines:
        return "No empty scans, duplicates or suspect labels."
    return "\n".join(["Scans to look at, counted from 1 in file order. All are kept.", *lines])
