"""What a notebook's parameters name: a registered site, or the user's own files."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import shapely

from adaloc.errors import InputError, UnavailableError, listed
from adaloc.floorplan import FloorPlan
from adaloc.labels import floor_number
from adaloc.methods.areas import enclose, xy
from adaloc.readers.plans import read_plan
from adaloc.readers.surveys import read_survey
from adaloc.sources.datasets import DATASETS, load_dataset, one_floor, registered
from adaloc.survey import Survey, far_outside


@dataclass(frozen=True)
class Site:
    """One floor. `study` names the case study of Laska et al. whose settings suit it, if any.

    Without `uses_walls` the plan is still drawn and measured, but not segmented by. `splits` are the training
    and test surveys of the whole site, that the floor was taken from.
    """

    survey: Survey
    plan: FloorPlan | None = None
    study: str | None = None
    uses_walls: bool = True
    splits: Sequence[Survey] = ()

    @cached_property
    def outline(self) -> shapely.Geometry:
        """The plan's outline, else the hull of all positions."""
        return (self.plan and self.plan.outline) or enclose(xy(self.survey.labels))

    def ground(self, areas: Sequence[shapely.Geometry]) -> list[shapely.Geometry]:
        """Each area's own indoor ground: inside the outline, and not in a smaller area, which wins it."""
        own, free = list(areas), self.outline
        for number in np.argsort(shapely.area(areas), kind="stable"):
            own[number] = free.intersection(areas[number]).buffer(0)  # without stray lines and points
            free = free.difference(areas[number]).buffer(0)
        return own

    def own_split(self) -> list[pd.DataFrame]:
        """The labels of this floor's scans in each split that has positions."""
        building, floor = self.survey.labels[["building", "floor"]].iloc[0]
        tables = [split.labels for split in self.splits if split.has_positions]
        return [labels[(labels["building"] == building) & (labels["floor"] == floor)] for labels in tables]

    def __repr__(self) -> str:
        walls = f"{len(self.plan.walls)} walls" if self.plan else "no plan"
        scans, access_points = self.survey.scans.dbm.shape
        size = f"{self.outline.area:.0f} m²"
        return f"{self.survey.title}: {scans} scans, {access_points} access points, {walls}, {size}"


def _keywords(given: Any, role: str) -> dict[str, Any]:
    """A reader's arguments, from a path or from a mapping with `path` and options."""
    if isinstance(given, dict) and "path" not in given:
        raise InputError(f"Expected {role} as a path, or as options that include path; found {given!r}.")
    return given if isinstance(given, dict) else {"path": given}


def _without(survey: Survey, outside: np.ndarray, role: str) -> Survey:
    """The survey without the scans of this mask, and with a note that names them."""
    if not outside.any():
        return survey
    points = xy(survey.labels)
    named = [f"{row + 1} at ({points[row, 0]:.1f}, {points[row, 1]:.1f})" for row in np.flatnonzero(outside)]
    note = (
        f"Left out for lying far outside the rest of their floor: {role} scan "
        f"{listed(named, 10)}. --keep-outliers, or keep_outliers=True, keeps them."
    )
    return replace(survey.take(~outside), notes=(*survey.notes, note))


def read_own(survey: Any, test: Any = None, keep_outliers: bool = False) -> list[Survey]:
    """The user's survey and, if given, its test scans, in one frame of reference."""
    if not survey:
        raise InputError("test names test scans of your own survey. Give survey too.")
    splits = [read_survey(**_keywords(survey, "survey"))]
    if not splits[0].has_positions:
        raise InputError(
            "The papers' methods need x and y, and these scans have none. `adaloc fit` learns rooms."
        )
    if test:
        splits.append(replace(read_survey(**_keywords(test, "test"), like=splits[0]), name=splits[0].name))
    if keep_outliers:
        return splits
    outside = np.split(far_outside(pd.concat(split.labels for split in splits)), [len(splits[0])])
    return [_without(*each) for each in zip(splits, outside, ("survey", "test"), strict=False)]


def open_floor(
    site: str,
    building: Any = None,
    floor: Any = None,
    survey: Any = None,
    test: Any = None,
    plan: Any = None,
    *,
    walls: bool = True,
    keep_outliers: bool = False,
) -> Site:
    """One floor of `survey` and `test` together if they are given, else of the registered `site`.

    By default it is the floor with the most scans. Its name says which, if there are several. The user's own
    scans lose positions far outside their floor, unless `keep_outliers`; the survey's notes name them.
    """
    splits = read_own(survey, test, keep_outliers) if survey or test else list(load_dataset(site))
    if isinstance(floor, str):
        floor = floor_number(floor, _keywords(survey, "survey").get("floors"))
    scans = one_floor(splits, building, floor)
    first, floor_plan, study = scans.labels.astype(object).iloc[0], None, None
    if plan:
        floor_plan = read_plan(**_keywords(plan, "plan"), like=scans)
    elif not survey:
        floor_plan = DATASETS[scans.name].plan(first["building"], first["floor"])
    if not survey and first["floor"] == 0:
        study = DATASETS[scans.name].study
    floor_name = scans.labels.attrs.get("floor_names", {}).get(first["floor"], first["floor"])
    names = {"building": first["building"], "floor": floor_name}
    parts = [f"{level} {name}" for level, name in names.items() if splits[0].labels[level].nunique() > 1]
    if not walls:
        parts.append("without walls")
    named = replace(scans, name=" ".join([scans.name, *parts]), notes=tuple(dict.fromkeys(scans.notes)))
    return Site(named, floor_plan, study, walls, splits)


def open_sets(
    datasets: str | Sequence[str], survey: Any = None, test: Any = None, keep_outliers: bool = False
) -> tuple[dict[str, list[Survey]], list[str]]:
    """Each data set's splits by its title, and why any set that cannot be had is left out."""
    if survey or test:
        own = read_own(survey, test, keep_outliers)
        return {own[0].title: own}, []
    names = [name.strip() for name in datasets.split(",")] if isinstance(datasets, str) else datasets or []
    loaded, left_out = {}, []
    for name in [registered(name) for name in names]:
        try:
            splits = list(load_dataset(name))
            loaded[splits[0].title] = splits
        except UnavailableError as error:
            left_out.append(f"Left out {name}: {error}")
    if not loaded:
        raise InputError(left_out[0] if left_out else "datasets is empty. Name one, such as campus.")
    return loaded, left_out
