"""Signal strengths from a wide table (a column per access point) or a long one (a row per reading)."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from adaloc.errors import InputError
from adaloc.readers.surveys import cells
from adaloc.readers.surveys.columns import is_among, names_access_point, names_other_thing
from adaloc.readers.surveys.reading import Reading, check_size, listed
from adaloc.scans import canonical_name

NOT_HEARD = (100, -110, -200)
WEAKEST = -130  # dBm; no receiver reports less


def in_order(names: Iterable[str]) -> list[str]:
    """Distinct names sorted with AP2 before AP10, so that a survey does not depend on its file's layout."""

    def padded(name: str) -> tuple[str, str]:
        numbered = re.fullmatch(r"(\D*)(\d+)", name)
        return numbered[1] + numbered[2].zfill(9) if numbered else name, name

    return sorted(set(names), key=padded)


def wide_signals(table: pd.DataFrame, roles: dict[str, str], reading: Reading) -> pd.DataFrame:
    """Scans × access points, from the columns that hold signals."""
    columns = _signal_columns(table, roles, reading)
    names = [canonical_name(column.name) for column in columns]
    place = {name: number for number, name in enumerate(in_order(names))}
    check_size(cells.source_of(table), scans=len(table), cells=len(table) * len(place))
    rss = np.full((len(place), len(table)), np.nan)
    readings = []
    for name, column in zip(names, columns, strict=True):
        rows, values = _dbm(column, reading)
        if len(place) < len(names):  # one access point under two spellings
            differs = np.abs(rss[place[name], rows] - values) > 0
            cells.require(column.iloc[rows], ~differs, f"the same reading as in the other column for {name}")
        rss[place[name], rows] = values
        readings.append(values)
    frame = pd.DataFrame(rss.T, table.index, list(place), copy=False)
    return _check_fill(frame, np.concatenate(readings), reading)


def long_signals(
    table: pd.DataFrame, roles: dict[str, str], reading: Reading
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Scans × access points, and each scan's first row."""
    source = cells.source_of(table)
    _note_ignored([title for title in table.columns if title not in roles.values()], reading)
    rows, values = _dbm(table[roles["rss"]], reading)
    codes, spellings = cells.distinct(table[roles["bssid"]])
    names = [spelling and canonical_name(spelling) for spelling in spellings]
    place = {name: number for number, name in enumerate(in_order(filter(None, names)))}
    columns = np.array([place.get(name or "", -1) for name in names])[codes]
    heard = np.zeros(len(table), dtype=bool)
    heard[rows] = True
    cells.require(table[roles["bssid"]], (columns >= 0) | ~heard, "the name of an access point")

    scans, repeated = _scans(table, roles, np.where(heard, columns, -1), reading)
    if repeated.any():
        if "scan" not in roles or repeated.mean() > 0.2:
            advice = (
                'Name the column that tells scans apart with columns={"scan": NAME} (--column scan=NAME).'
            )
            cells.require(table[roles["bssid"]], ~repeated, "each access point once in a scan", advice)
        reading.note(
            f"{source} repeats an access point within a scan {repeated.sum():,} times: kept the strongest."
        )
    _, first = np.unique(scans, return_index=True)
    if "scan" in roles and table[roles["scan"]].iloc[first].duplicated().any():
        reading.note(f'Values of "{roles["scan"]}" recur at other places or times: took each as a new scan.')
    check_size(source, scans=len(first), cells=len(first) * len(place))
    rss = np.full((len(first), len(place)), np.nan)
    np.fmax.at(rss, (scans[heard], columns[heard]), values)
    frame = pd.DataFrame(rss, table.index[first], list(place), copy=False)
    return _check_fill(frame, values, reading), table.iloc[first]


def _check_fill(rss: pd.DataFrame, heard: np.ndarray, reading: Reading) -> pd.DataFrame:
    """Stop where 0, or one very weak value among the `heard` readings, may stand for "not heard"."""
    if reading.not_heard is not None or not len(heard):
        return rss
    values, source = rss.to_numpy(), cells.source_of(rss)
    zeros, unheard = np.count_nonzero(heard == 0), values.size - len(heard)
    weakest = np.count_nonzero(heard == heard.min())
    if zeros and zeros <= min(unheard, 0.1 * len(heard)):
        reading.note(f"Kept {zeros:,} readings of 0 dBm in {source}, which marks not heard in another way.")
    elif zeros or (heard.min() <= -99 and weakest > max(unheard, 0.2 * len(heard), 2)):
        value = 0 if zeros else heard.min()
        row, column = np.unravel_index(np.argmax(values == value), values.shape)
        raise InputError(
            f"{cells.where(rss.iloc[:, column], int(row))}: {value:g} is in {zeros or weakest:,} of "
            f'{values.size:,} cells, and may mean "not heard". If it does, give not_heard={value:g} '
            f"(--not-heard={value:g}); if these are readings, give not_heard=100 (--not-heard=100)."
        )
    return rss


def _heard(column: pd.Series, reading: Reading) -> tuple[np.ndarray, np.ndarray]:
    """The rows that hold a reading, and those readings. They are few, so the rest is quick."""
    values = column.to_numpy() if column.dtype.kind == "i" else cells.numbers(column, reading.decimal)
    heard = pd.notna(values)
    for mark in NOT_HEARD if reading.not_heard is None else (*NOT_HEARD, reading.not_heard):
        heard &= values != mark
    rows = np.flatnonzero(heard)
    return rows, values[rows].astype(float)


def _dbm(column: pd.Series, reading: Reading) -> tuple[np.ndarray, np.ndarray]:
    rows, values = _heard(column, reading)
    bad = (values > 0) | (values < WEAKEST)
    if bad.any():
        is_number = np.isfinite(values[bad.argmax()])
        advice = "If this value means not heard, give it as not_heard= (--not-heard)."
        cells.require(column.iloc[rows], ~bad, "a signal strength in dBm", advice if is_number else "")
    return rows, values


def _signal_columns(table: pd.DataFrame, roles: dict[str, str], reading: Reading) -> list[pd.Series]:
    named, likely, ignored = [], [], []
    for title, column in table.items():
        if title in roles.values():
            continue
        if is_among(title, reading.ignore):
            ignored.append(title)
        elif names_access_point(title) or is_among(title, reading.access_points):
            named.append(column)
        elif not names_other_thing(title) and _looks_like_dbm(column, reading):
            likely.append(column)
        else:
            ignored.append(title)
    source = cells.source_of(table)
    if not named and not likely:
        raise InputError(
            f"{source} has no signals among its columns {listed(table.columns)}. Expected a column of dBm "
            'for each access point, or the columns "bssid" and "rss"; '
            "name those two with columns= (--column)."
        )
    # Beside real names of access points, a column that is never silent may be any negative quantity.
    doubtful = [column.name for column in likely if named and len(_heard(column, reading)[0]) == len(table)]
    if doubtful:
        raise InputError(
            f"{source}: {listed(doubtful)} could be dBm, but is not named like the other access points. "
            "Give it in access_points= (--access-point NAME) or in ignore= (--ignore NAME)."
        )
    if likely:
        reading.note(
            f"Took as access points, going by their values: {listed(column.name for column in likely)}."
        )
    _note_ignored(ignored, reading)
    return likely + named


def _looks_like_dbm(column: pd.Series, reading: Reading) -> bool:
    try:
        _, values = _heard(column, reading)
    except InputError:  # an unclear number in a column that nothing needs
        return False
    values = values[values != 0]
    typical = (values >= WEAKEST) & (values <= -15)
    # A typing error leaves it a signal, so that the cell is reported and not dropped with its column.
    return bool(typical.any() and typical.mean() >= 0.5 and typical[np.isfinite(values)].mean() > 0.7)


def _note_ignored(titles: list[str], reading: Reading) -> None:
    if titles:
        reading.note(f"Ignored the columns {listed(titles, 40)}.")


def _scans(
    table: pd.DataFrame, roles: dict[str, str], columns: np.ndarray, reading: Reading
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's scan, numbered as they appear, and whether the row repeats an access point of that scan."""

    def group(by: list[str]) -> tuple[np.ndarray, np.ndarray]:
        scans = np.zeros(len(table), dtype=np.int64)
        for role in by:
            column = table[roles[role]]
            is_number = reading.labelled and role in ("x", "y", "z", "longitude", "latitude")
            cell = cells.numbers(column, reading.decimal) if is_number else cells.text(column)
            codes, values = pd.factorize(cell, use_na_sentinel=False)
            scans, _ = pd.factorize(scans * len(values) + codes)
        return scans, pd.Index(scans * (columns.max() + 2) + columns).duplicated() & (columns >= 0)

    # Scan numbers often start again at each position. Times often differ within a scan, so they
    # only divide numbered scans that would otherwise run together.
    labels = [role for role in roles if role not in ("bssid", "rss")]
    if "scan" in roles:
        scans, repeated = group([role for role in labels if role != "time"])
        if repeated.mean() <= 0.05:
            return scans, repeated
    return group(labels)
