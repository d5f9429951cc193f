"""The registry of data sets. Everything that is particular to one of them lives here."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from adaloc.errors import unknown
from adaloc.floorplan import FloorPlan
from adaloc.labels import complete_labels
from adaloc.scans import positional_names
from adaloc.sources.downloads import fetch, registry
from adaloc.sources.simulator import building_plan, simulate
from adaloc.survey import Survey, join

Split = tuple[Survey, Survey]
MONTHS, STOREY = 25, 3.7  # of the library; its floors are as far apart, in m, as LIB1 has them


@dataclass(frozen=True)
class Dataset:
    """`read` takes the paths of `files`; `plan` takes a building and a floor.

    `credit` says whom to cite. Sets of one `group` share scans, and count once in a mean over sets.
    `study` names the case study of Laska et al. whose settings suit floor 0.
    """

    read: Callable[..., Split]
    credit: str
    files: tuple[str, ...] = ()
    group: str | None = None
    plan: Callable[[Any, Any], FloorPlan | None] = lambda building, floor: None
    plan_files: tuple[str, ...] = ()
    study: str | None = None

    @property
    def all_files(self) -> tuple[str, ...]:
        return self.files + self.plan_files


def _cached(reader: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """A slow reader's result, kept with the finished fits. `fetch` has verified the files' contents."""
    from adaloc.jobs import run_all

    return run_all([partial(reader, *arguments, **options)], "Reading", timed=True)[0]


def _read(path: Any, **options: Any) -> Survey:
    from adaloc.readers.surveys import read_survey

    return replace(read_survey(path, not_heard=100, **options), notes=())


def _mat(path: Any) -> Split:
    return _read(path, split="train"), _read(path, split="test")


def _pairs(*paths: Any) -> Split:
    return _read(paths[0], coordinates=paths[1]), _read(paths[2], coordinates=paths[3])


def _withheld(path: Any) -> Split:
    """The test labels are all zero. As NaN, they cannot be scored by mistake."""
    train, test = _read(path, split="train"), _read(path, split="test", labelled=False)
    return train, replace(test, labels=test.labels.reindex(columns=train.labels.columns))


def _crowdsourced(path: Any, *logs: Any) -> Split:
    def with_log(survey: Survey, dates: Any, devices: Any) -> Survey:
        time, device = (
            pd.Series(log.read_text("utf-8").splitlines()).str.strip() for log in (dates, devices)
        )
        return replace(survey, labels=survey.labels.assign(time=pd.to_datetime(time), device=device))

    train, test = _mat(path)
    return with_log(train, *logs[:2]), with_log(test, *logs[2:])


def _months(*paths: Path) -> Split:
    """Each month has signals, positions and times for training, and then the same three for the test."""
    from pyarrow import csv

    def survey(month: int, signals: Path, positions: Path, times: Path) -> Survey:
        dbm = csv.read_csv(signals, csv.ReadOptions(autogenerate_column_names=True)).to_pandas().to_numpy()
        names = positional_names(dbm.shape[1])
        labels = pd.read_csv(positions, names=["x", "y", "floor"]).assign(
            z=lambda table: (table["floor"] * STOREY).round(1),
            time=pd.to_datetime(times.read_text("utf-8").split(), format="%Y%m%d%H%M%S%f"),
            month=month,
        )
        return Survey(pd.DataFrame(np.where(dbm == 100, np.nan, dbm), columns=names), complete_labels(labels))

    surveys = [survey(start // 6 + 1, *paths[start : start + 3]) for start in range(0, len(paths), 3)]
    return join(surveys[::2]), join(surveys[1::2])


def _walks(*logs: Path) -> Split:
    """Every fifth walk is for the test, in order of file name and from the first."""
    from adaloc.readers.surveys import read_survey

    survey = _cached(read_survey, list(logs))
    walk = survey.labels["walk"]
    test = walk.isin(sorted(walk.unique())[::5])
    return survey.take(~test), survey.take(test)


def _tampere_plan(building: Any, floor: Any) -> FloorPlan:
    from adaloc.readers.plans import read_plan

    return _cached(read_plan, fetch(f"{int(floor) + 1}OG.png"), extent=(0, 200, 0, 80))


def _mall_plan(building: Any, floor: Any) -> FloorPlan:
    from adaloc.readers.plans import read_plan

    size = json.loads(fetch("mall_size.json").read_bytes())["map_info"]
    return _cached(read_plan, fetch("mall_plan.json"), extent=(0, size["width"], 0, size["height"]))


def _one_file(name: str, credit: str, group: str | None = None) -> Dataset:
    return Dataset(_mat, credit, (f"{name}.mat",), group)


def _four_files(name: str, credit: str) -> Dataset:
    parts = ("trnrss", "trncrd", "tstrss", "tstcrd")
    return Dataset(_pairs, credit, tuple(f"{name}_{part}.csv" for part in parts))


def _tampere(mat: str, *splits: str) -> Dataset:
    logs = (f"{split}_{log}_21Aug17.csv" for split in splits for log in ("date", "device"))
    return Dataset(
        _crowdsourced,
        "Lohan, Torres-Sospedra, Leppäkoski et al., Data 2(4) 2017, doi:10.3390/data2040032",
        (mat, *logs),
        group="TUT3",
        plan=_tampere_plan,
        plan_files=tuple(f"{storey}OG.png" for storey in range(1, 6)),
        study="Tampere",
    )


def _simulated(length: float = 84, **settings: Any) -> Dataset:
    def read() -> Split:
        survey, _ = simulate(length=length, **settings)
        test = np.arange(len(survey)) % 5 == 4
        return survey.take(~test), survey.take(test)

    return Dataset(
        read, "Simulated by adaloc", plan=lambda building, floor: building_plan(int(building), length)
    )


_DSI = "Moreira, Silva, Torres-Sospedra 2020, doi:10.5281/zenodo.3778646"
_LIB = "Mendoza-Silva, Richter, Torres-Sospedra et al., Data 3(1) 2018, doi:10.5281/zenodo.1066040"
_TUT_2013 = "Shrestha, Talvitie, Lohan, ICL-GNSS 2013"
_TUT_2020 = "Lohan 2020, doi:10.5281/zenodo.3819917"
_TUT_2021 = "Tampere University, Zenodo record 5174851"
_UJI = "Torres-Sospedra, Montoliu, Martínez-Usó et al., IPIN 2014 (UJIIndoorLoc)"

DATASETS = {
    "office": replace(_simulated(), study="RWTH"),
    "campus": _simulated(length=60, buildings=3, floors=3, scans=2700, devices=8, seed=1),
    "DSI1": _one_file("DSI1", _DSI, group="DSI1"),
    "DSI2": _one_file("DSI2", _DSI, group="DSI1"),
    "LIB1": _one_file("LIB1", _LIB, group="LIB1"),
    "LIB2": _one_file("LIB2", _LIB),
    "TUT1": _one_file("TUT1", _TUT_2013),
    "TUT2": _one_file("TUT2", _TUT_2013),
    "TUT3": _tampere("TUT3.mat", "Training", "Test"),
    "TUT4": _tampere("TUT4.mat", "Test", "Training"),
    "tampere": _tampere("TUT3.mat", "Training", "Test"),
    "TUT5": _one_file("TUT5", "Richter, Lohan, Talvitie 2018, Zenodo record 1161525"),
    "TUT6": _one_file("TUT6", _TUT_2020),
    "TUT7": _one_file("TUT7", _TUT_2020),
    "UJI1": _one_file("UJI1", _UJI, group="UJI1"),
    "UJI2": Dataset(_withheld, _UJI, ("UJI2.mat",), group="UJI1"),
    "UTS1": _four_files("UTS1", "Song et al., IEEE Access 7, 2019, doi:10.1109/ACCESS.2019.2933921"),
    "SAH1": _four_files("SAH1", _TUT_2021),
    "TIE1": _four_files("TIE1", _TUT_2021),
    "mall": Dataset(
        _walks,
        "XYZ10, Inc., sample data of the Indoor Location Competition 2.0 (site 1, floor B1)",
        tuple(name for name in registry() if name.startswith("mall_") and name.endswith(".txt")),
        plan=_mall_plan,
        plan_files=("mall_plan.json", "mall_size.json"),
    ),
    "library": Dataset(
        _months,
        _LIB,
        tuple(
            f"library_{month:02}_{split}{part}.csv"
            for month in range(1, MONTHS + 1)
            for split in ("trn01", "tst03")
            for part in ("rss", "crd", "tms")
        ),
        group="LIB1",
    ),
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
    return join([survey.select(*several.idxmax()).heard_only()])  # which numbers the rows from 0


def load_floor(name: str, floor: Any = None, building: Any = None) -> tuple[Survey, FloorPlan | None]:
    """All scans of one floor, training and test together, and its plan if there is one.

    Without `floor` or `building`, the floor with the most scans is taken.
    """
    survey = one_floor(list(load_dataset(name)), building, floor)
    return survey, DATASETS[survey.name].plan(*survey.labels[["building", "floor"]].iloc[0])
