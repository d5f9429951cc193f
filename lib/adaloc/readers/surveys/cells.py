"""Columns of cells as text or numbers. A bad cell is named by file, line and column.

Every table is indexed by ("scans.csv, line", 14), so a cell knows where it came from. Text is parsed once
for each distinct value, which keeps long columns quick.
"""

import re
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from adaloc.errors import InputError

MISSING = ("", "NaN", "nan", "NA", "N/A", "n/a", "#N/A", "null", "NULL", "None", "-", "–", "—")

_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # 1,234 is a thousand to some and one to others
_PLAIN = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_GROUPED = re.compile(r"[+-]?\d{1,3}(_\d{3})+(\.\d*)?")


def located(source: str, lines: ArrayLike) -> pd.MultiIndex:
    return pd.MultiIndex.from_product([[source], np.asarray(lines)])


def source_of(table: pd.DataFrame | pd.Series) -> str:
    """The file that a table's rows came from."""
    return str(table.index.levels[0][0]).rpartition(", ")[0]


def where(column: pd.Series, row: int) -> str:
    source, line = column.index[row]
    return f'{source} {line}, column "{column.name}"'


def require(column: pd.Series, good: ArrayLike, expected: str, advice: str = "") -> None:
    """Raise for the first cell that is not `good`."""
    bad = np.flatnonzero(~np.asarray(good))
    if len(bad):
        cell = _spelled(column.iloc[bad[0]])
        found = "nothing" if cell is None else f'"{cell[:60]}"'
        more = f" ({len(bad) - 1:,} more cells like it)" if len(bad) > 1 else ""
        raise InputError(
            f"{where(column, bad[0])}: expected {expected}, found {found}{more}. {advice}".strip()
        )


def distinct(column: pd.Series) -> tuple[np.ndarray, list[str | None]]:
    """Each cell's place in a list of the column's values as trimmed text. Blank is None."""
    codes, values = pd.factorize(column, use_na_sentinel=False)
    if values.dtype.kind in "iu" and not values.hasnans:
        return codes, list(map(str, values.tolist()))
    return codes, [_spelled(value) for value in values.tolist()]


def text(column: pd.Series) -> pd.Series:
    codes, values = distinct(column)
    return pd.Series(pd.array(values, dtype="str").take(codes), column.index, name=column.name)


def numbers(column: pd.Series, decimal: str | None = None) -> np.ndarray:
    """Floats: NaN where blank, and infinity where the cell is not a number."""
    if column.dtype.kind in "iuf":
        return column.to_numpy(dtype=float)
    codes, values = distinct(column)
    cells = [value and re.sub(r"\s*(dbm|m|°)$", "", normalize("NFKC", value).lower()) for value in values]
    cells = [cell and re.sub(r"^'?[-−–]\s*", "-", cell) for cell in cells]
    mark = decimal or _decimal_mark(column, codes, cells)
    return np.array([_number(cell, mark) for cell in cells], dtype=float)[codes]


def finite_numbers(column: pd.Series, expected: str, decimal: str | None = None) -> np.ndarray:
    values = numbers(column, decimal)
    require(column, np.isfinite(values), expected)
    return values


def _spelled(cell: Any) -> str | None:
    if not isinstance(cell, str) and pd.isna(cell):
        return None
    # Workbooks hold 3 as 3.0.
    spelled = str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell).strip()
    return None if spelled in MISSING else normalize("NFC", spelled)  # macOS keeps accents apart


def _decimal_mark(column: pd.Series, codes: np.ndarray, cells: list[str | None]) -> str:
    """The mark that the column's unambiguous cells use."""
    votes = {".": 0, ",": 0}
    for cell in filter(None, cells):
        last = re.fullmatch(r"[-+\d.,\s']*([.,])\d*(e[-+]?\d+)?", cell)
        if last and cell.count(last[1]) == 1 and not _EITHER.fullmatch(cell):
            votes[last[1]] += 1
    if not any(votes.values()):
        unclear = np.array([bool(cell and "," in cell and _EITHER.fullmatch(cell)) for cell in cells])
        advice = 'The comma may mark decimals or thousands: give decimal="," or "." (--decimal).'
        require(column, ~unclear[codes], "a number that reads one way", advice)
    return max(votes, key=votes.__getitem__)


def _number(cell: str | None, mark: str) -> float:
    if cell is None:
        return np.nan
    plain = re.sub(r"[\s'’,]" if mark == "." else r"[\s'’.]", "_", cell).replace(",", ".")
    return float(plain) if _PLAIN.fullmatch(plain) or _GROUPED.fullmatch(plain) else np.inf
