"""JSON Lines, JSON arrays and nested Parquet: a record for each scan."""

import json
import re
from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from adaloc.errors import InputError
from adaloc.readers.surveys.cells import located
from adaloc.readers.surveys.columns import check_shape, names_access_point, names_other_thing, role_of
from adaloc.readers.surveys.files import lines_of
from adaloc.readers.surveys.reading import Reading
from adaloc.readers.surveys.signals import hold_dbm

Signals = list[tuple[Any, Any]]  # access point and dBm

_LABELS = re.compile("pos(ition)?|loc(ation)?|coord(inate)?s|labels?|meta(data)?", re.I)
_SIGNALS = ("wifi", "signals", "readings", "aps", "access_points", "networks")


def json_table(data: bytes, name: str, reading: Reading) -> pd.DataFrame:
    stream = lines_of(data)
    lines = ((number, line) for number, line in enumerate(stream, 1) if line.strip())
    number, first = next(lines, (1, "[]"))
    if first.lstrip().startswith("[") or first.strip() == "{":  # one document, not one on each line
        document = _parse(first + stream.read(), name, number)
        records = document if isinstance(document, list) else [document]
        return records_table(enumerate(records, 1), f"{name}, record", reading)
    if isinstance(record := _parse(first, name, number), dict):
        check_shape(name, data.count(b"}\n") + data.count(b"}\r"), [k for k in record if role_of(k)], reading)
    parsed = ((number, _parse(line, name, number)) for number, line in chain([(number, first)], lines))
    return records_table(parsed, f"{name}, line", reading)


def records_table(records: Iterable[tuple[int, Any]], source: str, reading: Reading) -> pd.DataFrame:
    """A row for each reading, as a scan hears few access points; for each record, if none names one."""
    lines, labels, counts, names, values = [], [], [], [], []
    shared: dict[Any, Any] = {}  # one copy of each name
    is_nested = False
    for line, record in records:
        if not isinstance(record, dict):
            raise InputError(
                f'{source} {line}: expected an object such as {{"x": 1, "y": 2, "rss": {{...}}}}.'
            )
        flat: dict[str, Any] = {}
        signals: Signals = []
        is_nested |= _split(record, flat, signals)
        signals += [(name, flat.pop(name)) for name in reading.access_points if name in flat]
        signals = signals or [(None, None)]
        names += [shared.setdefault(name, name) for name, _ in signals]
        values += [str(value) if isinstance(value, list | dict | bool) else value for _, value in signals]
        lines.append(line)
        labels.append(flat)
        counts.append(len(signals))
    check_shape(source.rpartition(", ")[0], len(labels), list(set().union(*labels)), reading)
    table = pd.DataFrame(labels, index=located(source, lines))
    if not is_nested and not any(shared):
        return table

    rows = np.repeat(np.arange(len(table)), counts)
    for title in [] if is_nested else table.columns[hold_dbm(table, reading, beside_named=True)]:
        rows = np.append(rows, np.arange(len(table)))
        names += [title] * len(table)
        values += table.pop(title).tolist()
    own = [column for title, column in table.items() if role_of(title) == "scan" and column.is_unique]
    scans = own[0].to_numpy() if own and not own[0].hasnans else np.arange(len(table)) + 1
    return table.iloc[rows].assign(scan=scans[rows], bssid=names, rss=values)


def _parse(text: str, name: str, line: int) -> Any:
    try:
        return json.loads(text.rstrip())
    except json.JSONDecodeError as error:
        place = f"{name}, line {line + error.lineno - 1}, character {error.colno}"
        raise InputError(f"{place}: not valid JSON ({error.msg}).") from None


def _split(record: dict[str, Any], flat: dict[str, Any], signals: Signals) -> bool:
    """Add the record's readings to `signals`, and all else to `flat`. Are its readings nested in it?"""
    is_nested = False
    for key, value in record.items():
        if not isinstance(value, dict | list):
            if names_access_point(key):
                signals.append((key, value))
            else:
                flat[key.strip()] = value
        elif isinstance(value, list) and all(isinstance(item, dict) for item in value):
            for item in value:
                # Android calls the strength "level"; beside another strength, that is the bars.
                fields = {role_of(name) or name: cell for name, cell in item.items()}
                if "bssid" in fields:
                    signals.append((str(fields["bssid"]), fields.get("rss", fields.get("floor", "no dBm"))))
            is_nested |= bool(signals) or _holds_signals(key, {})
        elif isinstance(value, list):
            flat[key.strip()] = str(value)
        elif _holds_signals(key, value):
            signals += value.items()
            is_nested = True
        else:
            inner: dict[str, Any] = {}
            is_nested |= _split(value, inner, signals)
            for name, cell in inner.items():  # the x of a "position" is a label; that of a "gyro" is not
                is_apart = not _LABELS.fullmatch(key) and (role_of(name) or names_other_thing(key))
                flat[f"{key}: {name}" if is_apart or name in flat else name] = cell
    return is_nested


def _holds_signals(key: str, value: dict[str, Any]) -> bool:
    if role_of(key) == "scan":
        return not any(map(role_of, value))
    return key.lower() in _SIGNALS or role_of(key) == "rss" or any(map(names_access_point, value))
