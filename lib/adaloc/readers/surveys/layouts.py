"""Each table's scans and labels, whichever way it is laid out: wide, long, a pair of files, or `.mat`."""

import csv
from collections.abc import Iterable, Iterator
from itertools import groupby

import numpy as np
import pandas as pd

from adaloc.errors import InputError
from adaloc.labels import PLACE
from adaloc.readers.surveys import cells
from adaloc.readers.surveys.columns import WALL_COLUMNS, find_roles, names_access_point, role_of
from adaloc.readers.surveys.files import File, companions, lines_of, partitions, read_utf8, readable
from adaloc.readers.surveys.labels import file_labels
from adaloc.readers.surveys.logs import Format, log_format, logs_table
from adaloc.readers.surveys.reading import Reading
from adaloc.readers.surveys.signals import long_signals, wide_signals
from adaloc.readers.surveys.tables import has_header, read_tables, without_empty_rows
from adaloc.scans import Scans, is_bssid, positional_names

Part = tuple[Scans, pd.DataFrame]
MATLAB_FIELDS = {"train": ("trainingMacs", "trainingLabels"), "test": ("testMacs", "testLabels")}


def read_parts(files: list[File], reading: Reading) -> Iterator[Part]:
    """The scans and labels of each table, in the order of the files. Successive logs make one table."""
    kinds = [
        (file, log_format(file) or ("mat" if file.suffix.lower() == ".mat" else "table")) for file in files
    ]
    if any(isinstance(kind, Format) for _, kind in kinds):
        for file in [file for file in files if file.suffix == ".json"]:
            reading.note(f"Ignored {file.name}: beside logs, JSON describes the floor.")
        kinds = [(file, kind) for file, kind in kinds if file.suffix != ".json"]
    for kind, alike in groupby(kinds, key=lambda pair: pair[1]):
        group = [file for file, _ in alike]
        if isinstance(kind, Format):
            yield _labelled_table(logs_table(group, kind, reading), reading)
        elif kind == "mat":
            yield from (_matlab(file, reading) for file in group)
        else:
            yield from _tables(group, reading)


def _tables(files: list[File], reading: Reading) -> Iterator[Part]:
    tables: Iterable[tuple[File, pd.DataFrame]]  # one at a time, as a table takes more room than its scans
    tables = ((file, table) for file in files for table in read_tables(file, reading, keep_empty=True))
    coordinates: File | None = reading.coordinates
    if len(files) == 2:  # perhaps signals and their coordinates, under any names
        tables = list(tables)
        places = [file for file, table in tables if _holds_positions(table)]
        if len(places) == 1 and not any(_is_placed(table) for _, table in tables):
            coordinates, tables = places[0], [pair for pair in tables if pair[0] is not places[0]]
    for file, table in tables:
        beside = companions(file) | ({"coordinates": coordinates} if coordinates else {})
        table = _with_empty_scans(table, reading)
        if set(WALL_COLUMNS) <= {str(title).lower() for title in table.columns}:
            reading.note(f"Ignored {cells.source_of(table)}: it holds walls.")
        elif not has_header(table) or coordinates or ("coordinates" in beside and not _is_placed(table)):
            yield _pair(table, beside, reading)
        else:
            taken = {None, *map(role_of, table.columns)}
            folders = {name: value for name, value in partitions(file).items() if role_of(name) not in taken}
            if folders:
                table = pd.concat([table, pd.DataFrame(folders, table.index)], axis="columns")
            yield _labelled_table(table, reading)


def _is_placed(table: pd.DataFrame) -> bool:
    return any(role_of(str(title)) in ("x", "longitude") for title in table.columns)


def _labelled_table(table: pd.DataFrame, reading: Reading) -> Part:
    roles = find_roles(table.columns.tolist(), cells.source_of(table), reading)
    # A wide table may also log the network that the phone was connected to.
    if {"bssid", "rss"} <= set(roles) and sum(map(names_access_point, table.columns)) < 2:
        scans, roles, table = long_signals(table, roles, reading)
    else:
        unused = ("bssid", "rss", "scan") if reading.labelled else ("bssid", "rss")
        roles = {role: title for role, title in roles.items() if role not in unused}
        scans = wide_signals(table, roles, reading)
    return scans, file_labels({role: table[title] for role, title in roles.items()}, table, reading)


def _with_empty_scans(table: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    """A row of empty cells is a scan that heard nothing, where blank means not heard and no label is due."""
    filled = without_empty_rows(table)
    if len(filled) < len(table):
        labels = filled.loc[:, [role_of(str(title)) is not None for title in table.columns]]
        if labels.isna().all(axis=None) and not cells.writes_not_heard(filled):
            if not reading.labelled:
                reading.note(f"Took the empty rows of {cells.source_of(table)} as scans that heard nothing.")
            return table
    if filled.empty:
        raise InputError(f"{cells.source_of(table)} has no rows of data.")
    return filled


def _holds_positions(table: pd.DataFrame) -> bool:
    """Whether this is a table of coordinates: narrow, without a header, and with a value unlike dBm."""
    if has_header(table) or table.shape[1] > len(PLACE):
        return False
    values = np.concatenate([cells.numbers(column, ",") for _, column in table.items()])
    return bool(((values > 0) & (values != 100)).any())


def _pair(signals: pd.DataFrame, beside: dict[str, File], reading: Reading) -> Part:
    """Signals whose labels are in other files, with the same rows."""
    source = cells.source_of(signals)
    if not has_header(signals):
        if any(map(is_bssid, signals.iloc[0])):
            raise InputError(
                f"{source} has no header. Add a line that names its columns: bssid, rss, x, y, ..."
            )
        signals = signals.set_axis(positional_names(signals.shape[1]), axis="columns")
        reading.note("Access points have no names, so they are numbered by column: WAP001, WAP002, ...")
    if not reading.labelled:
        return wide_signals(signals, {}, reading), pd.DataFrame(index=signals.index)
    if "coordinates" not in beside:
        raise InputError(
            f"{source} has no header. If it holds signals alone, give the file of their positions as "
            "coordinates= (--coordinates FILE). Otherwise add a line that names the columns."
        )
    places = _places(read_tables(beside["coordinates"], reading)[0], reading)
    if len(signals) > len(places):  # a spreadsheet's empty rows below the last scan
        signals = pd.concat([signals[: len(places)], without_empty_rows(signals[len(places) :])])
    columns = _columns(places, reading)
    columns |= {role: _read_column(beside[role], role) for role in ("time", "device") if role in beside}
    for other in (places, *columns.values()):
        if len(other) != len(signals):
            raise InputError(
                f"{source} has {len(signals):,} scans, but {cells.source_of(other)} has {len(other):,} rows."
            )
    used = [file.name for role, file in beside.items() if role != "scan"]
    reading.note(f"Labels of {source} come from {', '.join(used)}.")
    return wide_signals(signals, {}, reading), file_labels(columns, places, reading)


def _places(table: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    """A table of positions, with names for its columns."""
    if has_header(table):
        return table
    source, names = cells.source_of(table), PLACE[: table.shape[1]]
    if not 2 <= table.shape[1] <= len(PLACE):
        raise InputError(
            f"{source} has {table.shape[1]} columns and no header; expected x, y[, z[, floor[, building]]]."
        )
    if names[-1] == "z" and reading.like is None and not {"z", "floor"} & set(reading.columns):
        levels = np.unique(cells.numbers(table.iloc[:, 2], reading.decimal))
        steps = np.diff(levels)  # 0, 3, 6 can only be metres
        is_storeys = len(levels) > 2 and np.ptp(steps) == 0 and steps[0] >= 3
        if len(levels) > 1 and (levels == levels.round()).all() and not is_storeys:
            raise InputError(
                f"{source} has no header, and the whole numbers from {levels[0]:g} to {levels[-1]:g} in its "
                'third column may be floors or heights. For floors, give columns={"floor": "z"} '
                '(--column floor=z); for heights, columns={"z": "z"} (--column z=z).'
            )
    reading.note(f"{source} has no header: took its columns as {', '.join(names)}.")
    return table.set_axis(names, axis="columns")


def _columns(places: pd.DataFrame, reading: Reading) -> dict[str, pd.Series]:
    roles = find_roles(places.columns.tolist(), cells.source_of(places), reading)
    return {role: places[title] for role, title in roles.items()}


def _read_column(file: File, title: str) -> pd.Series:
    """A file with one value on each line, such as a date or the name of a phone."""
    with readable(file):
        lines = [",".join(row) for row in csv.reader(lines_of(read_utf8(file)))]
    column = pd.Series(lines, cells.located(f"{file.name}, line", range(1, len(lines) + 1)), name=title)
    return column[[bool(line.strip()) and role_of(line) is None for line in lines]]


def _matlab(file: File, reading: Reading) -> Part:
    """The public benchmarks' layout: a struct `database` with a training and a test split."""
    from scipy.io.matlab import MatReadError, loadmat

    split, fields = reading.split, MATLAB_FIELDS[reading.split]
    with readable(file), file.open("rb") as stream:
        try:
            database = loadmat(stream, variable_names=["database"]).get("database", np.empty(0))
        except (MatReadError, NotImplementedError, IndexError, TypeError) as error:
            raise InputError(f"{file.name} cannot be read: {error}. Save it in MATLAB with -v7.") from None
        if not set(fields) <= set(database.dtype.names or ()):
            raise InputError(f"{file.name}: expected a struct `database` with {' and '.join(fields)}.")
        signals, places = (np.array(database[field].item(), dtype=float, ndmin=2) for field in fields)
    if not signals.size or len(signals) != len(places):
        raise InputError(
            f"{file.name}: expected signals and positions with as many rows; "
            f"the {split} split has shapes {signals.shape} and {places.shape}."
        )
    other = "test" if split == "train" else "train"
    reading.note(f'Read the {split} split of {file.name}; split="{other}" (--split {other}) gives the other.')
    rows = cells.located(f"{file.name}, row", np.arange(len(signals)) + 1)
    table = pd.DataFrame(signals, rows, positional_names(signals.shape[1]), copy=False)
    if not reading.labelled:
        return wide_signals(table, {}, reading), pd.DataFrame(index=rows)
    if len(places) > 1 and not places.any():
        raise InputError(f"{file.name} withholds the positions of its {split} split: all are zero.")
    places[:, 3:] = places[:, 3:].round()  # some store floors inexactly
    named = _places(pd.DataFrame(places, rows), reading)
    return wide_signals(table, {}, reading), file_labels(_columns(named, reading), named, reading)
