"""`adaloc fit` and `adaloc predict`: from a survey to a model file, and from scans to positions."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from adaloc.commands.options import Extent, Layer, Plan, reads_scans
from adaloc.errors import InputError


@reads_scans
def fit(
    survey: Annotated[list[Path], typer.Argument(help="Files, a folder or a zip of labelled scans.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The model file to write.", metavar="MODEL")],
    lam: Annotated[
        float | None,
        typer.Option(help="λ: 0 for few, reliable areas; 1 for many small ones.", show_default="0.15"),
    ] = None,
    plan: Plan = None,
    layer: Layer = None,
    extent: Extent = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Fit a localizer to a survey, and save it. A plan applies to every floor."""
    from adaloc.localizer.model import Localizer
    from adaloc.localizer.storage import is_model
    from adaloc.readers.plans import read_plan
    from adaloc.readers.surveys import read_survey

    if plan is None and (layer or extent):
        raise InputError("--layer and --extent describe a plan: give it with --plan FILE.")
    if output.is_dir() or not output.parent.is_dir():
        raise InputError(f"Cannot write the model to {output}. Name a file in a folder that exists.")
    if output.exists() and output.stat().st_size and not is_model(output):
        raise InputError(
            f"{output} exists and is no model. Give the model its own name, as in -o site.adaloc."
        )
    scans = read_survey(survey, **reading)
    walls = None if plan is None else read_plan(plan, layer=layer, extent=extent, like=scans)
    model = (Localizer() if lam is None else Localizer(lam)).fit(scans.rss, scans.labels, walls)
    model.save(output)

    places = model.places_
    typer.echo(f"{scans.name}: {len(scans):,} scans at {len(places):,} places")
    for note in scans.notes:
        typer.echo(f"  {note}")
    typer.echo(f"Areas: {len(model.areas_):,}")
    if len(places) > 1:
        typer.echo(f"Mean error at held-out places, half of the scans degraded: {places.error.mean():.1f} m")
    typer.echo(f"Model: {output} ({output.stat().st_size / 1e6:.2f} MB)")


@reads_scans
def predict(
    model: Annotated[Path, typer.Argument(help="A file from `adaloc fit`.")],
    scans: Annotated[list[Path], typer.Argument(help="Files, a folder or a zip of scans. No labels needed.")],
    level: Annotated[
        float, typer.Option(help="How often the radius and the set of areas hold the user.")
    ] = 0.9,
    area_sets: Annotated[bool, typer.Option("--area-sets", help="Add the set of areas, as in 3;4.")] = False,
    abstain: Annotated[
        bool, typer.Option("--abstain/--guess", help="Leave unknown scans blank, or give a best guess.")
    ] = True,
    *,
    reading: dict[str, Any],
) -> None:
    """Locate scans. Writes CSV to standard output, one row to a scan, in file order."""
    from adaloc.export import write_csv
    from adaloc.localizer.storage import read_site
    from adaloc.readers.surveys import read_survey

    site = read_site(model)[0]
    survey = read_survey(scans, labelled=False, **reading)
    # A model from a bare array knows its access points only by their order.
    rss = survey.rss.to_numpy() if site.intake.access_points.names is None else survey.rss
    found = site.predict(rss, level=level, abstain=abstain, area_sets=area_sets)
    found = found.round({"x": 3, "y": 3, "z": 3, "radius": 2, "confidence": 3, "longitude": 8, "latitude": 8})
    # Beside a blank, floor 2 would be written 2.0.
    found[["floor", "building"]] = found[["floor", "building"]].convert_dtypes()
    if area_sets:
        found["areas"] = [";".join(map(str, areas)) for areas in found["areas"]]
    write_csv(survey.labels.filter(["scan"]).join(found), sys.stdout, lineterminator="\n")
    for note in survey.notes:
        typer.echo(note, err=True)
    if unknown := int((~found["known"]).sum()):
        typer.echo(f"{unknown:,} of {len(found):,} scans are unknown: empty, or from another site.", err=True)
