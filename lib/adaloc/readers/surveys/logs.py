"""Sensor logs of walks, as the Indoor Location Competition 2.0 and IPIN's GetSensorData app write them.

A log mixes scans, the surveyor's marks and other sensors. It becomes a long table: a row for each reading.
"""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from adaloc.errors import InputError
from adaloc.readers.surveys import cells
from adaloc.readers.surveys.files import TEXT, File, read_utf8, readable
from adaloc.readers.surveys.reading import Reading, quoted
from adaloc.readers.surveys.times import seconds_of

STALE = 10.0  # seconds; a phone repeats older readings from its cache, though it has moved on
_NUMBER = r"[-+]?\d+(?:\.\d*)?(?:[eE][-+]?\d+)?"


@dataclass(frozen=True)
class Format:
    """How a log writes its records. In a pattern, # stands for a number."""

    record: bytes  # any line of it
    reading_tag: str
    reading: str
    mark_tag: str
    mark: str
    seconds: float  # in its unit of time


COMPETITION = Format(
    record=rb"\d+\tTYPE_[A-Z]",
    reading_tag="\tTYPE_WIFI\t",
    reading=r"(?P<stamp>#)\tTYPE_WIFI\t.*?\t(?P<bssid>[^\t]+)\t(?P<rss>#)\t#\t(?P<seen>#)\s*",
    mark_tag="\tTYPE_WAYPOINT\t",
    mark=r"(?P<stamp>#)\tTYPE_WAYPOINT\t(?P<x>#)\t(?P<y>#)\s*",
    seconds=0.001,
)
GET_SENSOR_DATA = Format(
    record=rb"(?:ACCE|GYRO|MAGN|WIFI|POSI);[\d.]+;",
    reading_tag="WIFI;",
    reading=r"WIFI;(?P<stamp>#);(?P<seen>#);.*?;(?P<bssid>[^;]+);(?:\d+;)?(?P<rss>#)[;\s]*",
    mark_tag="POSI;",
    mark=r"POSI;(?P<stamp>#);#;(?P<latitude>#);(?P<longitude>#);(?P<floor>#);(?P<building>#)[;\s]*",
    seconds=1.0,
)
# What the comments at the top of a log may say
_FACTS = {
    "device": r"\bModel:[ \t]*([^\t\r\n]+)",
    "floor": r"\t(?:FloorName|floor):([^\t\r\n]+)",
    "site": r"\tSiteID:([^\t\r\n]+)",
    "start": r"Date of creation:\s*([^\r\n]+)",
}


def log_format(file: File) -> Format | None:
    """The kind of log that this file is, if it is one."""
    if file.suffix.lower() not in (*TEXT, ""):
        return None
    with readable(file), file.open("rb") as stream:
        head = stream.read(1 << 14).replace(b"\0", b"")
    kinds = (COMPETITION, GET_SENSOR_DATA)
    return next((kind for kind in kinds if re.search(rb"(?:^|[\r\n])" + kind.record, head)), None)


def logs_table(files: Sequence[File], kind: Format, reading: Reading) -> pd.DataFrame:
    """The readings of all logs. Each log is one walk, named after its file."""
    names = [file.stem for file in files]
    if len(set(names)) < len(names):
        shared = os.path.commonpath([Path(str(file)).absolute() for file in files])
        names = [Path(os.path.relpath(str(file), shared)).with_suffix("").as_posix() for file in files]
    walks = [_walk(file, name, kind, reading) for file, name in zip(files, names, strict=True)]
    table = pd.concat(walks)
    scans = table["scan"].nunique()
    if reading.labelled:
        table = table[table["placed"]]
        if unplaced := scans - table["scan"].nunique():
            reading.note(
                f"Left out {unplaced:,} of {scans:,} scans that have no position, as they are not between "
                "two marks on one floor. They can still be predicted."
            )
    if table.empty:
        where = " between two marks" if scans else ""
        raise InputError(f"No Wi-Fi scans{where} in {quoted(file.name for file in files)}.")
    if stale := table["rss"].isna().sum():
        reading.note(f"Dropped {stale:,} of {len(table):,} readings as cached: over {STALE:g} s old.")
    if "site" in table and table["site"].nunique() > 1:
        table = table.assign(building=table["site"])
    return table.drop(columns=["placed", "site"], errors="ignore")


def _walk(file: File, name: str, kind: Format, reading: Reading) -> pd.DataFrame:
    with readable(file):
        lines = read_utf8(file).decode().split("\n")
    heard = _records(lines, kind.reading_tag, kind.reading, file, reading)
    marks = _records(lines, kind.mark_tag, kind.mark, file, reading).astype(float).sort_values("stamp")
    heard = heard.astype({"stamp": float, "seen": float, "rss": float}).sort_values("stamp", kind="stable")
    stamps, scan = np.unique(heard["stamp"], return_inverse=True)

    age = (heard["stamp"] - heard["seen"].where(heard["seen"] > 0)) * kind.seconds
    comments = "\n".join(line for line in lines[:200] if line.startswith(("#", "%")))
    facts = {key: found[1].strip() for key, fact in _FACTS.items() if (found := re.search(fact, comments))}
    seconds = stamps * kind.seconds
    if kind is GET_SENSOR_DATA:  # its two clocks start with the log and with the phone
        age -= age.groupby(scan).min().median()
        seconds += np.nan_to_num(seconds_of(pd.Series([facts.pop("start", "0")])))

    ids = [f"{name}:{stamp:.15g}" for stamp in stamps]
    scans = pd.DataFrame(facts | _between(marks, stamps) | {"scan": ids, "walk": name, "time": seconds})
    readings = {"bssid": heard["bssid"], "rss": heard["rss"].mask(age > STALE)}
    return scans.iloc[scan].set_axis(heard.index).assign(**readings)


def _records(lines: list[str], tag: str, pattern: str, file: File, reading: Reading) -> pd.DataFrame:
    """The fields of the lines that have this tag."""
    fields = re.compile(pattern.replace("#", _NUMBER))
    found = {}
    for number in [n for n, line in enumerate(lines, 1) if tag in line and line[0] not in "#%"]:
        if record := fields.fullmatch(lines[number - 1]):
            found[number] = record.groups()
        elif number == len(lines):
            reading.note(f"Ignored the last line of {file.name}: it is cut short.")
        else:
            raise InputError(
                f"{file.name}, line {number}: expected a record with {', '.join(fields.groupindex)}, "
                f'found "{lines[number - 1].strip()[:120]}". Mend or delete the line.'
            )
    index = cells.located(f"{file.name}, line", list(found))
    return pd.DataFrame(list(found.values()), index, list(fields.groupindex), dtype=object)


def _between(marks: pd.DataFrame, stamps: np.ndarray) -> dict[str, np.ndarray]:
    """Where each scan was taken, at an even pace from one mark to the next, and whether that is known."""
    if marks.empty:
        return {"placed": np.zeros(len(stamps), bool)}
    times = marks["stamp"].to_numpy()
    before = (np.searchsorted(times, stamps, side="right") - 1).clip(min=0)
    after = np.searchsorted(times, stamps).clip(max=len(times) - 1)
    labels = {"placed": (times[0] <= stamps) & (stamps <= times[-1])}
    for name in marks.columns.drop("stamp"):
        values = marks[name].to_numpy()
        labels[name] = np.interp(stamps, times, values)
        if name in ("floor", "building"):
            labels["placed"] &= values[before] == values[after]
    return labels
