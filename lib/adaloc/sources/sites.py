"""What a notebook's parameters name: a registered site, or the user's own files."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from adaloc.errors import InputError, UnavailableError
from adaloc.floorplan import FloorPlan
from adaloc.labels import floor_number
from adaloc.methods.areas import enclose, xy
from adaloc.readers.plans import read_plan
from adaloc.readers.surveys import read_survey
from adaloc.sources.datasets import DATASETS, load_dataset, one_floor, registered
from adaloc.survey import Survey


@dataclass(frozen=True)
class Site:
    """One floor. `study` names the case study of Laska et al. whose settings suit it, if any.

    `splits` are the training and test surveys of the whole site, that the floor was taken from.
    """

    survey: Survey
    plan: FloorPlan | None = None
    study: str | None = None
    uses_walls: bool = True
    splits: Sequence[Survey] = ()

    def variant(self, walls: bool) -> "Site":
        """With `walls=False`, a site whose plan is still drawn and measured, but not segmented by."""
        return (
            self
            if walls
            else replace(
                self, survey=replace(self.survey, name=f"{self.survey.name} without walls"), uses_walls=False
            )
        )

    def own_split(self) -> list[Survey]:
        """This floor's scans in each split that has positions."""
        building, floor = self.survey.labels[["building", "floor"]].iloc[0]
        labelled = [split for split in self.splits if split.has_positions]
        return [
            split.take((split.labels["building"] == building) & (split.labels["floor"] == floor))
            for split in labelled
        ]

    @property
    def outline(self) -> Any:
        """The plan's outline, else the hull of all positions."""
        return (self.plan and self.plan.outline) or enclose(xy(self.survey.labels))

    def __repr__(self) -> str:
        walls = f"{len(self.plan.walls)} walls" if self.plan else "no plan"
        scans, access_points = self.survey.rss.shape
        size = f"{self.outline.area:.0f} m²"
        return f"{self.survey.title}: {scans} scans, {access_points} access points, {walls}, {size}"


def _keywords(given: Any, role: str) -> dict[str, Any]:
    """A reader's arguments, from a path or from a mapping with `path` and options."""
    if isinstance(given, dict) and "path" not in given:
        raise InputError(f"Expected {role} as a path, or as options that include path; found {given!r}.")
    return given if isinstance(given, dict) else {"path": given}


def read_own(survey: Any, test: Any = None) -> list[Survey]:
    """The user's survey and, if given, its test scans, in one frame of reference."""
    if not survey:
        raise InputError("test names test scans of your own survey. Give survey too.")
    train = read_survey(**_keywords(survey, "survey"))
    return (
        [train, replace(read_survey(**_keywords(test, "test"), like=train), name=train.name)]
        if test
        else [train]
    )


def open_floor(
    site: str, building: Any = None, floor: Any = None, survey: Any = None, test: Any = None, plan: Any = None
) -> Site:
    """One floor of `survey` and `test` together if they are given, else of the registered `site`.

    By default it is the floor with the most scans. Its name says which, if there are several.
    """
    splits = read_own(survey, test) if survey or test else list(load_dataset(site))
    if isinstance(floor, str):
        floor = floor_number(floor, _keywords(survey, "survey").get("floors"))
    scans = one_floor(splits, building, floor)
    place, floor_plan, study = scans.labels[["building", "floor"]].iloc[0], None, None
    if plan:
        floor_plan = read_plan(**_keywords(plan, "plan"), like=scans)
    elif not survey:
        floor_plan = DATASETS[scans.name].plan(*place)
    if not survey and place["floor"] == 0:
        study = DATASETS[scans.name].study
    parts = [f"{level} {value}" for level, value in place.items() if splits[0].labels[level].nunique() > 1]
    return Site(replace(scans, name=" ".join([scans.name, *parts])), floor_plan, study, splits=splits)


def open_sets(
    datasets: str | Sequence[str], survey: Any = None, test: Any = None
) -> tuple[dict[str, list[Survey]], list[str]]:
    """Each data set's splits by its title, and why any set that cannot be had is left out."""
    if survey or test:
        own = read_own(survey, test)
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
