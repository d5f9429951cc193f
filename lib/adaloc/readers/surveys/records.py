"""JSON Lines, JSON arrays and nested Parquet: a record for each scan."""

import json
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, TextIO

import numpy as np
import pandas as pd

from adaloc.errors import InputError
from adaloc.readers.surveys.cells import located
from adaloc.readers.surveys.columns import names_access_point, names_other_thing, role_of
from adaloc.readers.surveys.reading import check_size

_LABELS = {
    "position",
    "pos",
    "location",
    "loc",
    "coordinates",
    "coords",
    "label",
    "labels",
    "meta",
    "metadata",
}
_SIGNALS = {"wifi", "signals", "readings", "aps", "access_points", "networks"}


def json_table(stream: TextIO, name: str) -> pd.DataFrame:
    lines = ((number, line) for number, line in enumerate(stream, 1) if line.strip())
    number, first = next(lines, (1, "[]"))
    if first.lstrip().startswith("[") or first.strip() == "{":  # one document, not one on each line
        document = _parse(first + stream.read(), name, number)
        return records_table(
            enumerate(document if isinstance(document, list) else [document], 1), f"{name}, record"
        )
    records = (
        (number, _parse(line.rstrip(), name, number)) for number, line in chain([(number, first)], lines)
    )
    return records_table(records, f"{name}, line")


def records_table(records: Iterable[tuple[int, Any]], source: str) -> pd.DataFrame:
    """Flat records give a row each. Records with signals nested inside give a row for each reading."""
    lines, labels, counts = [], [], []
    names: list[Any] = []
    values: list[Any] = []
    shared: dict[Any, Any] = {}  # one copy of each name
    for line, record in records:
        if not isinstance(record, dict):
            raise InputError(
                f'{source} {line}: expected an object such as {{"x": 1, "y": 2, "rss": {{...}}}}.'
            )
        flat: dict[str, Any] = {}
        readings = list(_split(record, flat)) or [(None, None)]
        names += [shared.setdefault(name, name) for name, _ in readings]
        values += [_scalar(value) for _, value in readings]
        lines.append(line)
        labels.append(flat)
        counts.append(len(readings))
    check_size(source.rpartition(", ")[0], cells=len(labels) * len(set().union(*labels)))
    table = pd.DataFrame(labels, index=located(source, lines))
    if not any(shared):
        return table if table.shape[1] else table.iloc[:0]
    rows = np.repeat(np.arange(len(table)), counts)
    own = [column for title, column in table.items() if role_of(title) == "scan" and column.is_unique]
    scans = own[0].to_numpy() if own else np.arange(len(table)) + 1
    return table.iloc[rows].assign(scan=scans[rows], bssid=names, rss=values)


def _parse(text: str, name: str, line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        place = f"{name}, line {line + error.lineno - 1}, character {error.colno}"
        raise InputError(f"{place}: not valid JSON ({error.msg}).") from None


def _scalar(value: Any) -> Any:
    return str(value) if isinstance(value, list | dict | bool) else value


def _split(record: dict[str, Any], flat: dict[str, Any]) -> Iterator[tuple[Any, Any]]:
    """Yield the record's (access point, dBm) pairs, and put everything else in `flat`."""
    for key, value in record.items():
        if not isinstance(value, dict | list):
            flat[key.strip()] = value
        elif isinstance(value, list) and all(isinstance(item, dict) for item in value):
            for item in value:
                fields = {"rss" if name.lower() == "level" else role_of(name): item[name] for name in item}
                if "bssid" in fields:
                    yield str(fields["bssid"]), fields.get("rss", "no signal strength")
        elif isinstance(value, list):
            flat[key.strip()] = str(value)
        elif key.lower() in _SIGNALS or role_of(key) == "rss" or _holds_signals(key, value):
            yield from value.items()
        else:
            inner: dict[str, Any] = {}
            yield from _split(value, inner)
            for name, cell in inner.items():  # the x of a "position" is a label; that of a "gyro" is not
                is_apart = key.lower() not in _LABELS and (role_of(name) or names_other_thing(key))
                flat[f"{key}: {name}" if is_apart or name in flat else name] = cell


def _holds_signals(key: str, value: dict[str, Any]) -> bool:
    if role_of(key) == "scan":
        return not any(map(role_of, value))
    return any(map(names_access_point, value))
