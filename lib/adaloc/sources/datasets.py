"""The registry of data sets. Everything that is particular to one of them lives here."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from adaloc.errors import unknown
from adaloc.floorplan import FloorPlan
from adaloc.sources.downloads import fetch
from adaloc.sources.simulator import building_plan, simulate
from adaloc.survey import Survey, join

Split = tuple[Survey, Survey]


@dataclass(frozen=True)
class Dataset:
    """`read` takes the paths of `files`; `plan` takes a building and a floor.

    `study` names the case study of Laska et al. whose settings suit floor 0.
    """

    read: Callable[..., Split]
    files: tuple[str, ...] = ()
    plan: Callable[[Any, Any], FloorPlan | None] = lambda building, floor: None
    plan_files: tuple[str, ...] = ()
    study: str | None = None

    @property
    def all_files(self) -> tuple[str, ...]:
        return self.files + self.plan_files


def _mat(path: Any) -> Split:
    from adaloc.readers.surveys.benchmark import read_mat

    return read_mat(path)


def _pairs(*paths: Any) -> Split:
    from adaloc.readers.surveys.benchmark import read_pair

    return read_pair(*paths[:2]), read_pair(*paths[2:])


def _withheld(path: Any) -> Split:
    """The test labels are all zero. As NaN, they cannot be scored by mistake."""
    train, test = _mat(path)
    return train, replace(test, labels=test.labels * np.nan)


def _crowdsourced(path: Any, *logs: Any) -> Split:
    def with_log(survey: Survey, dates: Any, devices: Any) -> Survey:
        time, device = (
            pd.Series(log.read_text("utf-8").splitlines()).str.strip() for log in (dates, devices)
        )
        return replace(survey, labels=survey.labels.assign(time=pd.to_datetime(time), device=device))

    train, test = _mat(path)
    return with_log(train, *logs[:2]), with_log(test, *logs[2:])


def _tampere_plan(building: Any, floor: Any) -> FloorPlan:
    from adaloc.readers.plans import read_plan

    return read_plan(fetch(f"{int(floor) + 1}OG.png"), extent=(0, 200, 0, 80))


def _tampere(mat: str, *splits: str) -> Dataset:
    logs = (f"{split}_{log}_21Aug17.csv" for split in splits for log in ("date", "device"))
    return Dataset(
        _crowdsourced, (mat, *logs), _tampere_plan, tuple(f"{n}OG.png" for n in range(1, 6)), "Tampere"
    )


def _simulated(length: float = 84, **settings: Any) -> Dataset:
    def read() -> Split:
        survey, _ = simulate(length=length, **settings)
        test = np.arange(len(survey)) % 5 == 4
        return survey.take(~test), survey.take(test)

    return Dataset(read, plan=lambda building, floor: building_plan(int(building), length))


DATASETS = {
    "office": replace(_simulated(), study="RWTH"),
    "campus": _simulated(length=60, buildings=3, floors=3, scans=2700, devices=8, seed=1),
    **{
        name: Dataset(_mat, (f"{name}.mat",))
        for name in ("DSI1", "DSI2", "LIB1", "LIB2", "TUT1", "TUT2", "TUT5", "TUT6", "TUT7", "UJI1")
    },
    "TUT3": _tampere("TUT3.mat", "Training", "Test"),
    "TUT4": _tampere("TUT4.mat", "Test", "Training"),
    "tampere": _tampere("TUT3.mat", "Training", "Test"),
    "UJI2": Dataset(_withheld, ("UJI2.mat",)),
    **{
        name: Dataset(
            _pairs, tuple(f"{name}_{part}.csv" for part in ("trnrss", "trncrd", "tstrss", "tstcrd"))
        )
        for name in ("UTS1", "SAH1", "TIE1")
    },
}


def registered(name: str) -> str:
    """The registry's spelling of a name given in any letter case."""
    for known in DATASETS:
        if known.lower() == str(name).lower():
            return known
    raise unknown("data set", name, sorted(DATASETS))


def load_dataset(name: str) -> Split:
    """The training and the test survey of a registered set, downloaded on first use.

    >>> train, test = load_dataset("office")
    >>> len(train), len(test), train.simulated
    (800, 200, True)
    """
    name = registered(name)
    train, test = DATASETS[name].read(*map(fetch, DATASETS[name].files))
    return replace(train, name=name), replace(test, name=name)


def one_floor(splits: list[Survey], building: Any = None, floor: Any = None) -> Survey:
    """The labelled scans of one floor in these surveys: by default, the floor with the most."""
    survey = join([split for split in splits if split.has_positions]).select(building, floor)
    several = survey.labels[["building", "floor"]].value_counts().sort_index()
    chosen = survey.select(*several.idxmax()).heard_only()
    return replace(chosen, rss=chosen.rss.reset_index(drop=True), labels=chosen.labels.reset_index(drop=True))


def load_floor(name: str, floor: Any = None, building: Any = None) -> tuple[Survey, FloorPlan | None]:
    """All scans of one floor, training and test together, and its plan if there is one.

    Without `floor` or `building`, the floor with the most scans is taken.
    """
    survey = one_floor(list(load_dataset(name)), building, floor)
    return survey, DATASETS[survey.name].plan(*survey.labels[["building", "floor"]].iloc[0])
