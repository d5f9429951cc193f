"""Sparse scans from a wide table (a column per access point) or a long one (a row per reading)."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, vstack

from adaloc.errors import InputError
from adaloc.readers.surveys import cells
from adaloc.readers.surveys.columns import is_among, names_access_point, names_other_thing, plain_name
from adaloc.readers.surveys.reading import NOT_HEARD_MARKS, Reading, check_size, quoted
from adaloc.readers.surveys.times import seconds_of
from adaloc.scans import Scans, canonical_name, gap_filler, move_columns, unnamed_columns

WEAKEST = -130  # dBm; no receiver reports less
PAUSES = (1.0, 0.25, 0.05)  # seconds; the readings of one scan follow each other faster
_NAME_SCANS = 'Name the column that tells scans apart with columns={"scan": NAME} (--column scan=NAME).'


def wide_signals(table: pd.DataFrame, roles: dict[str, str], reading: Reading) -> Scans:
    """The scans in the columns that hold signals."""
    source = cells.source_of(table)
    check_size(source, len(table), "scans")
    is_free = ~table.columns.isin(roles.values())
    is_signal = is_free & [_is_named(title, reading) for title in table.columns.tolist()]
    is_free &= ~is_signal
    is_signal[is_free] = hold_dbm(table.loc[:, is_free], reading, beside_named=is_signal.any())
    if not is_signal.any():
        raise InputError(
            f"{source} has no signals among its columns {quoted(table.columns)}. Expected a column of dBm "
            'for each access point, or the columns "bssid" and "rss"; '
            "name those two with columns= (--column)."
        )
    _note_ignored(table.columns[is_free & ~is_signal], reading)

    table = table.loc[:, is_signal]
    names, places = _access_points(table.columns.tolist(), source)
    rows, columns, values = _dbm(table, reading)
    dbm = _strongest(rows, places[columns], values, (len(table), len(names)))
    if len(values) > dbm.nnz and (differs := dbm[rows, places[columns]] != values).any():
        cell = table.iloc[[rows[differs.argmax()]], columns[differs.argmax()]]
        cells.require(cell, [False], "the same reading as in this access point's other column")
    if (fill := _filler(dbm, source, reading)) is not None:
        first = np.argmax(values == fill)
        raise _may_mean_not_heard(fill, cells.where(table.iloc[:, columns[first]], rows[first]))
    return Scans(dbm, names.rename(table.columns.name), table.index)


def long_signals(
    table: pd.DataFrame, roles: dict[str, str], reading: Reading
) -> tuple[Scans, dict[str, str], pd.DataFrame]:
    """The scans, the roles that still hold, and each scan's first row."""
    table, source = _wifi_only(table, reading), cells.source_of(table)
    bssid, rss = table[roles["bssid"]], table[roles["rss"]]
    codes, spellings = cells.distinct(bssid)
    wanted = [None if name is None or is_among(name, reading.ignore) else name for name in spellings]
    names, places = _access_points(wanted, source)
    rows, _, values = _dbm(rss.to_frame(), reading)
    has_name = np.array([name is not None for name in spellings])[codes[rows]]
    cells.require(bssid.iloc[rows], has_name, "the name of an access point")
    columns = np.full(len(table), -1)
    columns[rows] = places[codes[rows]]
    rows, values = rows[columns[rows] >= 0], values[columns[rows] >= 0]

    if "floor" in roles and "floor" not in reading.columns and _is_bars(table, roles, columns, reading):
        roles = {role: title for role, title in roles.items() if role != "floor"}
    _note_ignored([title for title in table.columns if title not in roles.values()], reading)
    scans = _scans(table, roles, columns, reading)
    _, first = np.unique(scans, return_index=True)
    check_size(source, len(first), "scans")
    _check_scans(table, roles, _repeats(scans, columns), first, reading)
    dbm = _strongest(scans[rows], columns[rows], values, (len(first), len(names)))
    if (fill := _filler(dbm, source, reading)) is not None:
        raise _may_mean_not_heard(fill, cells.where(rss, rows[np.argmax(values == fill)]))
    return Scans(dbm, names, table.index[first]), roles, table.iloc[first]


def joined(parts: list[Scans]) -> Scans:
    """The scans of several tables, matched by name and numbered from 0."""
    index = pd.RangeIndex(sum(map(len, parts)))
    check_size("The survey", len(index), "scans")
    if len(parts) == 1:
        return Scans(parts[0].dbm, parts[0].names, index)
    unnamed = {unnamed_columns(part.names): part for part in parts if unnamed_columns(part.names)}
    if len(unnamed) > 1:
        widths = " and ".join(
            f"{cells.source_of(pd.Series(index=part.index))} has {width}" for width, part in unnamed.items()
        )
        raise InputError(f"Columns without names are matched by their order, but {widths}.")
    every = [pd.Index(part.names) for part in parts]
    names = every[0] if all(map(every[0].equals, every)) else _in_order(np.concatenate(every))
    moved = [move_columns(p.dbm, names.get_indexer(p.names), len(names))[0] for p in parts]
    return Scans(vstack(moved, format="csr"), names, index)


def hold_dbm(table: pd.DataFrame, reading: Reading, beside_named: bool) -> np.ndarray:
    """Which of these columns hold dBm, though their names do not say so."""
    likely, doubtful = np.zeros(table.shape[1], bool), []
    for number, title in enumerate(table.columns):
        if is_among(title, [*reading.ignore, *reading.columns.values()]) or names_other_thing(title):
            continue
        try:
            values = _heard(table.iloc[:, [number]], reading)[2]
        except InputError:  # an unclear number in a column that nothing needs
            continue
        likely[number] = _looks_like_dbm(values[values != 0])
        # Beside real names of access points, a column that is never silent may be any negative quantity.
        if likely[number] and beside_named and len(values) == len(table):
            doubtful.append(title)
    if doubtful:
        raise InputError(
            f"{cells.source_of(table)}: {quoted(doubtful)} could be dBm, but is not named like the other "
            "access points. Give it in access_points= (--access-point NAME) or in ignore= (--ignore NAME)."
        )
    if likely.any():
        reading.note(f"Took as access points, going by their values: {quoted(table.columns[likely])}.")
    return likely


def _is_named(title: str, reading: Reading) -> bool:
    is_named = names_access_point(title) or is_among(title, reading.access_points)
    return is_named and not is_among(title, reading.ignore)


def _looks_like_dbm(values: np.ndarray) -> bool:
    typical = (values >= WEAKEST) & (values <= -15)
    # A typing error leaves it a signal, so that the cell is reported and not dropped with its column.
    return bool(typical.any() and typical.mean() >= 0.5 and typical[np.isfinite(values)].mean() > 0.7)


def _note_ignored(titles: Sequence[str], reading: Reading) -> None:
    if len(titles):
        reading.note(f"Ignored the columns {quoted(titles, 40)}.")


def _in_order(names: Iterable[str]) -> pd.Index:
    """Distinct names sorted with AP2 before AP10, so that a survey does not depend on its file's layout."""

    def padded(name: str) -> tuple[str, str]:
        numbered = re.fullmatch(r"(\D*)(\d+)", name)
        return numbered[1] + numbered[2].zfill(9) if numbered else name, name

    return pd.Index(sorted(set(names), key=padded), dtype="str")


def _access_points(spellings: Sequence[str | None], source: str) -> tuple[pd.Index, np.ndarray]:
    """The access points that these spellings name, and which of them each is; −1 for None."""
    are_digits = any(re.fullmatch(r"(?i)(?=.*[a-f])[0-9a-f]{12}", name or "") for name in spellings)
    spoilt = r"(?i)\d([.,]\d+)?e\+\d+" + (r"|\d{6,11}|\d{13,}" if are_digits else "")
    if name := next(filter(re.compile(spoilt).fullmatch, filter(None, spellings)), None):
        raise InputError(
            f'{source}: a spreadsheet took a BSSID for a number, and destroyed the name: "{name}". '
            "Use the original file, or import that column as text."
        )
    canonical = [name and canonical_name(name) for name in spellings]
    names = _in_order(filter(None, canonical))
    return names, names.get_indexer(pd.Index(canonical, dtype="str"))


def _heard(table: pd.DataFrame, reading: Reading) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The row, column and value of each cell that holds a reading. They are few, so the rest is quick."""
    if all(dtype.kind in "iuf" for dtype in table.dtypes):
        values = table.to_numpy().T.ravel()
    else:
        values = np.concatenate([cells.numbers(column, reading.decimal) for _, column in table.items()])
    is_heard = pd.notna(values)
    for mark in reading.not_heard:
        is_heard &= values != mark
    columns, rows = np.divmod(np.flatnonzero(is_heard), len(table))
    return rows, columns, values[is_heard].astype(float)


def _dbm(table: pd.DataFrame, reading: Reading) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """As `_heard`, if every reading is dBm."""
    rows, columns, values = _heard(table, reading)
    bad = (values > 0) | (values < WEAKEST)
    if bad.any():
        if not np.isfinite(values[bad.argmax()]):
            advice = ""
        elif 0 <= values.min() < values.max() < 100:
            advice = "No value is negative: they are per cent, or lack their sign. Convert them to dBm."
        else:
            advice = "If this value means not heard, give it as not_heard= (--not-heard)."
        column = columns[bad.argmax()]
        own = columns == column
        cells.require(table.iloc[rows[own], column], ~bad[own], "a signal strength in dBm", advice)
    return rows, columns, values


def _strongest(
    rows: np.ndarray, columns: np.ndarray, values: np.ndarray, shape: tuple[int, int]
) -> csr_array:
    """The readings as sparse rows; of several for one cell, the strongest."""
    dbm = csr_array((values, (rows.astype(np.int32), columns.astype(np.int32))), shape=shape)
    if dbm.nnz < len(values):  # SciPy added them up
        dbm.data = pd.Series(values).groupby(rows * shape[1] + columns).max().to_numpy(copy=True)
    return dbm


def _filler(dbm: csr_array, source: str, reading: Reading) -> float | None:
    """0 or a very weak value that may stand for "not heard", unless the user has said what does."""
    if len(reading.not_heard) > len(NOT_HEARD_MARKS):
        return None
    zeros = np.count_nonzero(dbm.data == 0)
    if zeros > min(np.prod(dbm.shape) - dbm.nnz, dbm.nnz / 10):
        return 0
    if zeros:
        reading.note(f"Kept {zeros:,} readings of 0 dBm in {source}, which marks not heard in another way.")
    return gap_filler(dbm)


def _may_mean_not_heard(value: float, cell: str) -> InputError:
    return InputError(
        f'{cell}: {value:g} is so common that it may mean "not heard". If it does, give not_heard={value:g} '
        f"(--not-heard={value:g}); if these are readings, give not_heard=100 (--not-heard=100)."
    )


def _wifi_only(table: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    """Without the rows of cell towers and Bluetooth devices, where a column tells them from Wi-Fi."""
    for title, column in table.items():
        if plain_name(title) in ("type", "technology", "radio") and not is_among(title, reading.ignore):
            is_wifi = cells.text(column).str.fullmatch("wi-?fi|wlan", case=False).to_numpy()
            if is_wifi.any() and not is_wifi.all():
                reading.note(f'Ignored {np.sum(~is_wifi):,} readings whose "{title}" is not Wi-Fi.')
                return table[is_wifi]
    return table


def _is_bars(table: pd.DataFrame, roles: dict[str, str], columns: np.ndarray, reading: Reading) -> bool:
    """Whether a column "level" differs within scans, as signal bars do and floors do not."""
    if plain_name(roles["floor"]) != "level":
        return False
    scans = _scans(table, {role: title for role, title in roles.items() if role != "floor"}, columns, reading)
    differs = _divided(scans, cells.text(table[roles["floor"]])).max() > scans.max()
    return bool(differs and _repeats(scans, columns).mean() <= 0.05)


def _scans(table: pd.DataFrame, roles: dict[str, str], columns: np.ndarray, reading: Reading) -> np.ndarray:
    """Each row's scan, numbered as they appear. Rows of one scan have equal labels, and close times."""
    scans = np.zeros(len(table), dtype=np.int64)
    leaders = _leaders(table[roles["scan"]], columns) if "scan" in roles else np.arange(len(table))
    # Scan numbers often start again at each position, so all labels count.
    for role in [role for role in roles if role not in ("bssid", "rss", "time")]:
        column = table[roles[role]]
        is_number = reading.labelled and role in ("x", "y", "z", "longitude", "latitude")
        values = cells.numbers(column, reading.decimal) if is_number else cells.text(column)
        codes = pd.factorize(values)[0]
        if reading.labelled and role != "date":
            cells.require(column, codes == codes[leaders], "the same as in the first row of its scan")
        scans = _divided(scans, codes[leaders])
    if "time" not in roles or ("scan" in roles and _repeats(scans, columns).mean() <= 0.05):
        return scans
    times = cells.text(table[roles["time"]])
    seconds = seconds_of(times)
    order = np.lexsort((seconds, scans))
    for pause in () if np.isnan(seconds).any() else PAUSES:
        bursts = np.zeros_like(scans)
        bursts[order[1:]] = np.cumsum(np.diff(seconds[order]) >= pause)
        if not _repeats(bursts := _divided(scans, bursts), columns).any():
            return bursts
    return _divided(scans, times)


def _leaders(numbers: pd.Series, columns: np.ndarray) -> np.ndarray:
    """For each row, the first in its run of one scan number; itself if that run repeats access points."""
    rows = np.arange(len(numbers))
    starts = np.diff(pd.factorize(cells.text(numbers))[0], prepend=-2) != 0
    leaders = np.maximum.accumulate(rows * starts)
    return np.where(np.isin(leaders, leaders[_repeats(leaders, columns)]), rows, leaders)


def _divided(scans: np.ndarray, by: np.ndarray | pd.Series) -> np.ndarray:
    codes, values = pd.factorize(by, use_na_sentinel=False)
    return pd.factorize(scans * len(values) + codes)[0]


def _repeats(scans: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Whether each row repeats an access point of its scan."""
    return pd.Index(scans * (columns.max() + 2) + columns).duplicated() & (columns >= 0)


def _check_scans(
    table: pd.DataFrame, roles: dict[str, str], repeats: np.ndarray, first: np.ndarray, reading: Reading
) -> None:
    """Stop where scans have run together, or have fallen apart into single readings."""
    source, bssid = cells.source_of(table), table[roles["bssid"]]
    if "scan" not in roles or repeats.mean() > 0.2:
        cells.require(bssid, ~repeats, "each access point once in a scan", _NAME_SCANS)
    if repeats.any():
        reading.note(
            f"{source} repeats an access point in a scan {repeats.sum():,} times: kept the strongest."
        )
    if "scan" in roles:
        numbers = cells.text(table[roles["scan"]].iloc[first])
        cells.require(numbers, numbers.notna() | numbers.isna().all(), "the scan of this reading")
        if numbers.is_unique:
            return
        reading.note(f'Values of "{roles["scan"]}" recur at other places or times: took each as a new scan.')
    if len(first) > max(20, 0.9 * len(table)) and bssid.nunique() > 1:
        raise InputError(
            f"{source}: almost every reading has a time or position of its own, so it would be a scan by "
            f"itself. Give the readings of a scan one position. {_NAME_SCANS}"
        )
