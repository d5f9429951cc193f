"""The commands for a building of one's own: check its survey, fit a model, and locate scans."""

import math
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import adaloc
from adaloc.cli.options import PATH, PLAN, READING, given, keep_outliers, plan_arguments
from adaloc.errors import InputError, listed

if TYPE_CHECKING:
    import pandas as pd

SURVEY_DUE = 3  # the exit status; 1 is bad input, and 2 a mistyped command
DECIMALS = {"x": 3, "y": 3, "z": 3, "radius": 2, "confidence": 3, "room_confidence": 3}


def _describe(survey: "adaloc.Survey") -> None:
    dbm = survey.scans.dbm
    heard = survey.heard_only().scans.dbm.shape[1]
    print(f"{survey.name}: {len(survey):,} scans, {dbm.shape[1]:,} access points ({heard:,} heard)")
    for note in survey.notes:
        print(f"  {note}")


@click.command()
@click.argument("files", metavar="SURVEY...", nargs=-1, required=True, type=PATH)
@click.option("--model", type=PATH, help="Compare recent scans with this model instead. They need no labels.")
@click.option("--building", help="The building to map.")
@click.option("--floor", help="The floor to map, and to lay the plan over; by default every floor.")
@click.option("--out", type=PATH, help="The map's folder, instead of runs/<name>.")
def check(files: tuple[Path, ...], model: Path | None, out: Path | None, **options: Any) -> None:
    """Say what was read, flag suspect scans, and say where to survey next.

    SURVEY is files, a folder or a zip of scans. With --model, name the access points that are new, gone or
    moved, and exit with status 3 if a new survey is due.
    """
    if model:
        _check_drift(model, files, options)
        return
    from adaloc.labels import floor_number
    from adaloc.localizer.check import floor_summary, review, scan_flags
    from adaloc.plots.localizer import coverage

    plan_file = plan_arguments(options)
    survey = adaloc.read_survey(files, **given(options, READING))
    floor = None if options["floor"] is None else floor_number(options["floor"], options["floors"])
    shown = survey.select(options["building"], floor)
    plan = adaloc.read_plan(**plan_file, like=shown) if plan_file else None
    _describe(survey)
    print(f"\n{floor_summary(survey).to_string(index=False, na_rep='')}\n")
    _list_flags(scan_flags(survey))
    reviewed = review(shown, _lay_plan(plan, shown) if plan else None)
    print("", *reviewed.sentences(), sep="\n")
    if not shown.has_positions:
        return
    target = (out or Path("runs", survey.name)) / "coverage.png"
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        coverage(reviewed).savefig(target, dpi=130)
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error.strerror}. Choose a folder with --out.") from None
    print(f"\nCoverage map: {target}")


def _list_flags(flags: "pd.DataFrame") -> None:
    if not flags.any(axis=None):
        print("No empty scans, duplicates or suspect labels.")
        return
    print("Scans to look at, counted from 1 in file order.")
    for finding, applies in flags.loc[:, flags.any()].items():
        print(f"{applies.sum():>8,}  {finding} (scan {listed(flags.index[applies] + 1)})")


def _lay_plan(plan: "adaloc.FloorPlan", survey: "adaloc.Survey") -> "dict[Any, adaloc.FloorPlan]":
    """The plan for each floor of the building with the best covered floor. Says how well it fits that one."""
    from adaloc.localizer.check import FLOOR, outside

    building, floor = survey.labels.groupby(FLOOR).size().idxmax()
    floors, labels = survey.select(building).labels["floor"].unique(), survey.select(building, floor).labels
    print(f"\nPlan: {len(plan.walls):,} wall segments, laid over building {building}, floor {floor}.")
    if plan.outline is None:
        print("  Its walls enclose no ground, so only the map can show whether it lines up with the scans.")
    elif labels["x"].notna().any():
        beyond = outside(labels, plan.outline)
        print(f"  {beyond.sum():,} of that floor's {len(labels):,} scans lie outside it.")
        if beyond.mean() > 0.1:
            print("  The two may not line up: look at the map, then at --extent, --building and --floor.")
    if len(floors) > 1:
        print("  It serves that building's other floors too. If they differ, choose one with --floor.")
    return {(building, each): plan for each in floors}


def _check_drift(model: Path, files: tuple[Path, ...], options: dict[str, Any]) -> None:
    from adaloc.localizer.storage import read_file

    if given(options, PLAN) or options["building"] or options["floor"]:
        raise InputError(
            "--model compares all the scans with the model. It takes no plan, building or floor."
        )
    fitted, _ = read_file(model)
    recent = adaloc.read_survey(files, labelled=False, **given(options, READING))
    if not recent.scans.dbm.nnz:
        raise InputError(f"No scan in {recent.name} hears an access point, so there is nothing to compare.")
    drift = fitted.drift(recent.scans)
    _describe(recent)
    for status in ("new", "gone", "moved"):
        if len(names := drift.index[drift["status"] == status]):
            print(f"{len(names):>8,}  {status}: {listed(names, 100)}")
    print(_drift_line(drift))
    if drift.attrs["survey_due"]:
        sys.exit(SURVEY_DUE)


def _drift_line(drift: "pd.DataFrame") -> str:
    counts = ", ".join(
        f"{(drift['status'] == status).sum():,} {status}" for status in ("new", "gone", "moved")
    )
    verdict = "A new survey is due." if drift.attrs["survey_due"] else "These scans call for no new survey."
    return f"Access points since the survey: {counts}. {verdict}"


@click.command()
@click.argument("files", metavar="SURVEY...", nargs=-1, required=True, type=PATH)
@click.option("--output", "-o", type=PATH, required=True, metavar="MODEL", help="The model file to write.")
@click.option("--lam", default=0.15, show_default=True, help="0: few, reliable areas. 1: many small ones.")
@click.option("--keep", type=PATH, metavar="MODEL", help="An earlier model, whose areas keep their numbers.")
@keep_outliers
def fit(
    files: tuple[Path, ...], output: Path, lam: float, keep: Path | None, keep_outliers: bool, **options: Any
) -> None:
    """Fit a localizer to a survey, and save it.

    SURVEY is files, a folder or a zip of scans with positions or rooms. A plan applies to every floor.
    """
    from adaloc.localizer.storage import is_model

    if output.is_dir() or not output.parent.is_dir():
        raise InputError(f"Cannot write the model to {output}. Name a file in a folder that exists.")
    if output.exists() and output.stat().st_size and not is_model(output):
        raise InputError(f"{output} exists and is no model. Give the model a new name, as in -o site.adaloc.")
    earlier = adaloc.load(keep) if keep else None
    plan_file = plan_arguments(options)
    survey = adaloc.read_survey(files, **given(options, READING))
    plan = adaloc.read_plan(**plan_file, like=survey) if plan_file else None
    model = adaloc.Localizer(lam, keep_outliers=keep_outliers)
    model.fit(survey.scans, survey.labels, plan, keep=earlier).save(output)

    _describe(survey)
    for note in model.notes_:
        print(f"  {note}")
    print(f"Places: {len(model.places_):,}")
    print(f"Areas: {model.places_['area'].nunique():,}")
    if not math.isnan(model.error_):
        print(f"Mean error to expect on a new visit: {model.error_:.1f} m")
    print(f"Model: {output} ({output.stat().st_size / 1e6:.2f} MB)")


@click.command()
@click.argument("model", type=PATH)
@click.argument("scans", nargs=-1, required=True, type=PATH)
@click.option("--level", default=0.9, show_default=True, help="How often radius and areas hold the user.")
@click.option("--area-sets", is_flag=True, help="Add the set of areas, as in 3;4.")
@click.option("--abstain/--guess", default=True, help="Leave unknown scans blank (the default), or guess.")
def predict(
    model: Path, scans: tuple[Path, ...], level: float, area_sets: bool, abstain: bool, **options: Any
) -> None:
    """Locate scans. Writes CSV in UTF-8 to standard output, one row to a scan, in file order.

    MODEL is a file from `adaloc fit`. SCANS are files, a folder or a zip, and need no labels.
    """
    from adaloc.export import write_csv
    from adaloc.localizer.storage import read_file

    fitted, _ = read_file(model)
    survey = adaloc.read_survey(scans, labelled=False, **given(options, READING))
    found = fitted.predict(survey.scans, level=level, abstain=abstain, area_sets=area_sets)
    found = found.round(DECIMALS | {"longitude": 8, "latitude": 8})
    # Beside a blank, floor 2 would be written 2.0.
    found[["floor", "building"]] = found[["floor", "building"]].convert_dtypes()
    if area_sets:
        found["areas"] = [";".join(map(str, areas)) for areas in found["areas"]]
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    write_csv(survey.labels.filter(["scan"]).join(found), sys.stdout, lineterminator="\n")

    notes = list(survey.notes)
    if unknown := int((~found["known"]).sum()):
        notes.append(f"{unknown:,} of {len(found):,} scans are unknown: empty, or from another site.")
    drift = fitted.drift(survey.scans)
    if drift.attrs["survey_due"]:
        notes.append(f"{_drift_line(drift)} `adaloc check SCANS --model MODEL` names them.")
    sys.stderr.writelines(f"{note}\n" for note in notes)


check.params += PLAN + READING
fit.params += PLAN + READING
predict.params += READING
