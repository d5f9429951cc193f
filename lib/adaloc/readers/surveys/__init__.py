"""A survey from the files that people have."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from adaloc.errors import InputError, unknown
from adaloc.readers.surveys import cells
from adaloc.readers.surveys.columns import WALL_COLUMNS
from adaloc.readers.surveys.files import File, existing, survey_files, unpacked_size
from adaloc.readers.surveys.labels import survey_labels
from adaloc.readers.surveys.layouts import Part, holds_positions, read_part
from adaloc.readers.surveys.logs import log_format, logs_table
from adaloc.readers.surveys.matlab import matlab_split
from adaloc.readers.surveys.reading import Reading, check_size
from adaloc.readers.surveys.signals import in_order
from adaloc.readers.surveys.tables import has_header, read_tables
from adaloc.survey import Survey


def read_survey(
    path: str | Path | Sequence[str | Path],
    *,
    columns: Mapping[str, str | None] | None = None,
    coordinates: str | Path | None = None,
    like: Survey | None = None,
    labelled: bool = True,
    split: str | None = None,
    ignore: Sequence[str] = (),
    access_points: Sequence[str] = (),
    floors: Mapping[str, int] | None = None,
    not_heard: float | None = None,
    day_first: bool | None = None,
    decimal: str | None = None,
) -> Survey:
    """Read a file, several files, a folder or a zip. `Survey.notes` says what was ignored or assumed.

    Args:
        columns: role → column, as in {"x": "east"}, for names that are not recognized. None drops a role.
        coordinates: the file of positions for a file of signals alone, unless it is named alike.
        like: the training survey, whose projection and floor numbers this one then shares.
        labelled: False for scans without positions; `labels` then holds only scan, time and device, as text.
        split: "train" or "test" of a `.mat` file. By default "test" with `like` or without labels.
        ignore: columns to leave out.
        access_points: columns that are access points, whatever their names.
        floors: numbers for floor names that are not recognized, as in {"M": 1}.
        not_heard: a value that means "not heard", besides blank, 100, −110 and −200.
        day_first: whether 01/02/2024 is in February, where the data does not tell.
        decimal: "," or ".", where the data does not tell.
    """
    paths = [existing(each) for each in ([path] if isinstance(path, str | PathLike) else path)]
    if decimal not in (None, ".", ","):
        raise InputError(f'Expected "." or "," for decimal, found {decimal!r}.')
    if split not in (None, "train", "test"):
        raise unknown("split", split, ["train", "test"])
    split = split or ("train" if like is None and labelled else "test")
    ignore, access_points = (
        [names] if isinstance(names, str) else names for names in (ignore, access_points)
    )
    reading = Reading(
        columns or {}, ignore, access_points, floors or {}, not_heard, day_first, decimal, labelled
    )
    places = None if coordinates is None else existing(coordinates)
    with ExitStack() as stack:
        files = survey_files(paths, stack, reading)
        if places:
            check_size(places.name, size=unpacked_size(places))
            if len(files) > 1:
                raise InputError(
                    f"{places.name} can give the positions of one file, but there are {len(files)}."
                )
        parts = list(_parts(files, places, split, reading))
    name = paths[0].resolve().stem
    if not parts:
        raise InputError(f"{paths[0].name} holds walls, not scans. Give it as the plan.")
    if len(parts) > 1:
        reading.note(f"Joined {len(parts)} tables: {', '.join(cells.source_of(rss) for rss, _ in parts)}.")
    labels = survey_labels([labels for _, labels in parts], None if like is None else like.labels, reading)
    rss = _joined([rss for rss, _ in parts], name)
    if like is not None and rss.columns.intersection(like.rss.columns).empty:
        raise InputError(f"{name} has none of the access points of {like.name}. Are they of the same site?")
    return Survey(rss, labels, name, notes=tuple(reading.notes))


def _parts(files: list[File], coordinates: File | None, split: str, reading: Reading) -> Iterator[Part]:
    kinds = [log_format(file) for file in files]
    for kind in dict.fromkeys(filter(None, kinds)):
        logs = [file for file, its in zip(files, kinds, strict=True) if its is kind]
        yield read_part(logs_table(logs, kind, reading), logs[0], None, reading)
    if any(kinds):  # beside logs, JSON describes the floor
        files = [f for f, kind in zip(files, kinds, strict=True) if not kind and f.suffix != ".json"]
    tables: Iterable[tuple[File, pd.DataFrame | None]] = (
        (file, table)
        for file in files
        for table in ([None] if file.suffix.lower() == ".mat" else read_tables(file, reading))
    )
    if len(files) == 2:  # perhaps signals and their coordinates, under any names
        tables = list(tables)
        places = [file for file, table in tables if table is not None and holds_positions(table)]
        if len(places) == 1 and all(table is not None and not has_header(table) for _, table in tables):
            coordinates, tables = places[0], [pair for pair in tables if pair[0] is not places[0]]
    for file, table in tables:
        if table is None:
            yield _matlab_part(file, split, reading)
        elif set(WALL_COLUMNS) <= {str(title).lower() for title in table.columns}:
            reading.note(f"Ignored {cells.source_of(table)}: it holds walls.")
        else:
            yield read_part(table, file, coordinates, reading)


def _matlab_part(file: File, split: str, reading: Reading) -> Part:
    rss, labels = matlab_split(file, split, reading)
    other = "test" if split == "train" else "train"
    reading.note(f'Read the {split} split of {file.name}; split="{other}" (--split {other}) gives the other.')
    if not reading.labelled:
        return rss, labels[[]]
    if len(labels) > 1 and not labels.to_numpy().any():
        raise InputError(f"{file.name} withholds the positions of its {split} split: all are zero.")
    return rss, labels.astype({"building": str}) if "building" in labels else labels


def _joined(parts: list[pd.DataFrame], name: str) -> pd.DataFrame:
    """Signals matched by name, in one block of memory."""
    if len(parts) == 1:
        return parts[0].reset_index(drop=True)
    names = pd.Index(in_order(title for part in parts for title in part.columns))
    ends = np.cumsum([len(part) for part in parts])
    check_size(name, scans=ends[-1], cells=ends[-1] * len(names))
    rss = np.full((ends[-1], len(names)), np.nan)
    for part, end in zip(parts, ends, strict=True):
        rss[end - len(part) : end, names.get_indexer(part.columns)] = part.to_numpy()
    return pd.DataFrame(rss, columns=names, copy=False)
