"""A survey from the files that people have.

`files` finds them; `tables`, `records` and `logs` turn each into a table; `layouts` divides a table
into `signals` and `labels`, going by what `columns` knows of names.
"""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from os import PathLike
from pathlib import Path

import numpy as np

from adaloc.errors import InputError, unknown
from adaloc.readers.surveys import cells
from adaloc.readers.surveys.files import existing, survey_files
from adaloc.readers.surveys.labels import survey_labels
from adaloc.readers.surveys.layouts import read_parts
from adaloc.readers.surveys.reading import NOT_HEARD_MARKS, Reading, quoted
from adaloc.readers.surveys.signals import joined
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
    not_heard: float | Sequence[float] | None = None,
    day_first: bool | None = None,
    decimal: str | None = None,
) -> Survey:
    """Read a file, several files, a folder or a zip. `Survey.notes` says what was ignored or assumed.

    Args:
        columns: role → column, as in {"x": "east"}, for names that are not recognized. None drops a role.
        coordinates: the file of positions for a file of signals alone, unless it is named alike.
        like: the training survey, whose projection and floor numbers this one then shares.
        labelled: False to read every scan, with or without a position. `labels` then holds only scan,
            time, device, walk and room, as text.
        split: "train" or "test" of a `.mat` file. By default "test" with `like` or without labels.
        ignore: columns or access points to leave out.
        access_points: columns that are access points, whatever their names.
        floors: numbers for floor names that are not recognized, as in {"M": 1}.
        not_heard: one or more values that mean "not heard", besides blank, 100, −110 and −200.
        day_first: whether 01/02/2024 is in February, where the data does not tell.
        decimal: "," or ".", where the data does not tell.
    """
    paths = [existing(each) for each in ([path] if isinstance(path, str | PathLike) else path)]
    if decimal not in (None, ".", ","):
        raise InputError(f'Expected "." or "," for decimal, found {decimal!r}.')
    if split not in (None, "train", "test"):
        raise unknown("split", split, ["train", "test"])
    marks = np.ravel([] if not_heard is None else not_heard).astype(float)
    reading = Reading(
        columns=columns or {},
        coordinates=None if coordinates is None else existing(coordinates),
        like=None if like is None else like.labels,
        labelled=labelled,
        split=split or ("train" if like is None and labelled else "test"),
        ignore=[ignore] if isinstance(ignore, str) else ignore,
        access_points=[access_points] if isinstance(access_points, str) else access_points,
        floors=floors or {},
        not_heard=(*NOT_HEARD_MARKS, *marks),
        day_first=day_first,
        decimal=decimal,
    )
    try:
        survey = _read(paths, reading)
    except MemoryError:
        names = quoted(path.name for path in paths)
        raise InputError(f"There is too little memory to read {names}. Split it by building.") from None
    if like is not None and (like.scans.access_points.columns(survey.scans) < 0).all():
        raise InputError(
            f"{survey.name} has none of the access points of {like.name}. Are they of the same site?"
        )
    return survey


def _read(paths: list[Path], reading: Reading) -> Survey:
    with ExitStack() as archives:
        parts = list(read_parts(survey_files(paths, archives, reading), reading))
    if not parts:
        raise InputError(f"{paths[0].name} holds walls, not scans. Give it as the plan.")
    if len(parts) > 1:
        reading.note(f"Joined {len(parts)} tables: {quoted(cells.source_of(part) for _, part in parts)}.")
    labels = survey_labels([labels for _, labels in parts], reading)
    scans = joined([scans for scans, _ in parts])
    return Survey(scans, labels, paths[0].resolve().stem, notes=tuple(reading.notes))
