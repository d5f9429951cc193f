"""One table's signals and labels, whichever way it is laid out."""

import numpy as np
import pandas as pd

from adaloc.errors import InputError
from adaloc.labels import PLACE
from adaloc.readers.surveys import cells
from adaloc.readers.surveys.columns import find_roles, names_access_point, role_of
from adaloc.readers.surveys.files import File, companions
from adaloc.readers.surveys.labels import file_labels
from adaloc.readers.surveys.reading import Reading
from adaloc.readers.surveys.signals import long_signals, wide_signals
from adaloc.readers.surveys.tables import has_header, read_column, read_tables
from adaloc.scans import positional_names

Part = tuple[pd.DataFrame, pd.DataFrame]  # signals and labels


def read_part(table: pd.DataFrame, file: File, coordinates: File | None, reading: Reading) -> Part:
    """A wide or long table, or one of signals alone whose labels are in other files."""
    source = cells.source_of(table)
    beside = companions(file) | ({"coordinates": coordinates} if coordinates else {})
    is_placed = has_header(table) and any(role_of(title) in ("x", "longitude") for title in table.columns)
    if not has_header(table) or coordinates or ("coordinates" in beside and not is_placed):
        rss, labels = _separate(table, beside, reading)
    else:
        roles = find_roles(table.columns.tolist(), source, reading)
        # A wide table may also log the network that the phone was connected to.
        if {"bssid", "rss"} <= set(roles) and sum(map(names_access_point, table.columns)) < 2:
            rss, table = long_signals(table, roles, reading)
        else:
            roles = {role: title for role, title in roles.items() if _is_label(role, reading)}
            rss = wide_signals(table, roles, reading)
        labels = file_labels({role: table[title] for role, title in roles.items()}, table, reading)
    return rss, labels


def holds_positions(table: pd.DataFrame) -> bool:
    """Whether a table without a header is of coordinates: narrow, and with a value that no signal has."""
    if has_header(table) or table.shape[1] > len(PLACE):
        return False
    values = np.concatenate([cells.numbers(column, ",") for _, column in table.items()])
    return bool(((values > 0) & (values != 100)).any())


def _is_label(role: str, reading: Reading) -> bool:
    return role not in ("bssid", "rss") and (role != "scan" or not reading.labelled)


def _separate(signals: pd.DataFrame, beside: dict[str, File], reading: Reading) -> Part:
    source = cells.source_of(signals)
    if not has_header(signals):
        signals = signals.set_axis(positional_names(signals.shape[1]), axis="columns")
        reading.note("Access points have no names, so they are numbered by column: WAP001, WAP002, ...")
    if not reading.labelled:
        return wide_signals(signals, {}, reading), pd.DataFrame(index=signals.index)
    if "coordinates" not in beside:
        raise InputError(
            f"{source} has no header. If it holds signals alone, give the file of their positions as "
            "coordinates= (--coordinates FILE). Otherwise add a line that names the columns."
        )
    places = _places(beside["coordinates"], reading)
    if len(signals) < len(places):
        signals = _with_empty_scans(signals, places)
    roles = find_roles(places.columns.tolist(), cells.source_of(places), reading)
    columns = {role: places[title] for role, title in roles.items()}
    columns |= {role: read_column(beside[role], role) for role in ("time", "device") if role in beside}
    for other in (places, *columns.values()):
        if len(other) != len(signals):
            raise InputError(
                f"{source} has {len(signals):,} scans, but {cells.source_of(other)} has {len(other):,} rows."
            )
    reading.note(f"Labels of {source} come from {', '.join(file.name for file in beside.values())}.")
    return wide_signals(signals, {}, reading), file_labels(columns, places, reading)


def _places(file: File, reading: Reading) -> pd.DataFrame:
    places = read_tables(file, reading)[0]
    if has_header(places):
        return places
    if not 2 <= places.shape[1] <= len(PLACE):
        raise InputError(
            f"{file.name} has {places.shape[1]} columns and no header; "
            "expected x, y[, z[, floor[, building]]]."
        )
    names = PLACE[: places.shape[1]]
    reading.note(f"{file.name} has no header: took its columns as {', '.join(names)}.")
    return places.set_axis(names, axis="columns")


def _with_empty_scans(signals: pd.DataFrame, places: pd.DataFrame) -> pd.DataFrame:
    """Where blank means not heard, a scan that heard nothing looks like a blank row."""
    lines = places.index.get_level_values(1)
    uses_blanks = signals.isna().any(axis=None) or (signals == "").any(axis=None)
    # Not past the last line with a reading: there, a file that was cut short would look the same.
    present = signals.index.get_level_values(1)
    if uses_blanks and present.isin(lines).all() and present[-1] == lines[-1]:
        return signals.reindex(cells.located(signals.index[0][0], lines))
    return signals
