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
from adaloc.readers.surveys.columns import unit
from adaloc.readers.surveys.reading import NOT_HEARD_MARKS

MISSING = ("", "NaN", "nan", "NA", "N/A", "n/a", "#N/A", "null", "NULL", "None", "-", "–", "—")

_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # 1,234 is a thousand to some and one to others
_PLAIN = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_GROUPED = re.compile(r"[+-]?\d{1,3}(_\d{3})+(\.\d*)?")


def located(source: str, lines: ArrayLike) -> pd.MultiIndex:
    lines = np.asarray(lines)
    codes = [np.zeros(len(lines), np.int8), np.arange(len(lines))]
    return pd.MultiIndex([[source], lines], codes, verify_integrity=False)


def source_of(table: pd.DataFrame | pd.Series) -> str:
    """The file that a table's rows came from."""
    sources = table.index.levels[0]
    others = f" (and {len(sources) - 1} more)" if len(sources) > 1 else ""
    return str(sources[0]).rpartition(", ")[0] + others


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
    if values.dtype == "str" and values.str.fullmatch(r"[!-~]*\d[!-~]*").all():  # nothing to tidy
        return codes, values.tolist()
    return codes, [_spelled(value) for value in values.tolist()]


def text(column: pd.Series) -> pd.Series:
    codes, values = distinct(column)
    return pd.Series(pd.array(values, dtype="str").take(codes), column.index, name=column.name)


def numbers(column: pd.Series, decimal: str | None = None) -> np.ndarray:
    """Floats: NaN where blank, and infinity where the cell is not a number."""
    if column.dtype.kind in "iuf":
        return column.to_numpy(dtype=float)
    if column.dtype == "str" and decimal != ",":  # the usual case, quickly
        is_plain = column.str.fullmatch(_PLAIN.pattern, na=True)
        if is_plain.all() and column.str.contains(r"\.(?:\d\d?|\d{4,})$|^-?0\.").any():
            return column.astype("float64[pyarrow]").to_numpy(float, na_value=np.nan)
    codes, values = distinct(column)
    cells = [value and re.sub(r"\s*(dbm|m|°)$", "", normalize("NFKC", value).lower()) for value in values]
    cells = [cell and re.sub(r"^'?[-−–]\s*", "-", cell) for cell in cells]
    mark = decimal or _decimal_mark(column, codes, cells)
    return np.array([_number(cell, mark) for cell in cells], dtype=float)[codes]


def finite_numbers(column: pd.Series, expected: str, decimal: str | None = None) -> np.ndarray:
    values = numbers(column, decimal)
    require(column, np.isfinite(values), expected)
    return values


def writes_not_heard(table: pd.DataFrame) -> bool:
    """Whether the table has a number that no signal has, such as 100. If not, blank means not heard."""
    values = (numbers(column, ",") for _, column in table.items())
    return any(((np.isfinite(each) & (each > 0)) | np.isin(each, NOT_HEARD_MARKS)).any() for each in values)


def _spelled(cell: Any) -> str | None:
    if not isinstance(cell, str) and pd.isna(cell):
        return None
    # Workbooks hold 3 as 3.0.
    spelled = " ".join(str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell).split())
    # macOS keeps accents apart, and word processors curl apostrophes.
    return None if spelled in MISSING else normalize("NFC", spelled).replace("’", "'")


def _decimal_mark(column: pd.Series, codes: np.ndarray, cells: list[str | None]) -> str:
    """The mark that the column's unambiguous cells use."""
    votes = {".": 0, ",": 0}
    for cell in filter(None, cells):
        last = re.fullmatch(r"[-+\d.,\s']*([.,])\d*(e[-+]?\d+)?", cell)
        if last and cell.count(last[1]) == 1 and not _EITHER.fullmatch(cell):
            votes[last[1]] += 1
    if not any(votes.values()):
        # A point usually marks decimals; but not beside decimal commas, in millimetres, or beside 750.
        groups = any(re.fullmatch(r"-?\d{3}|.*\..*\..*", cell or "") for cell in cells)
        groups |= unit(str(column.name)) == "mm"
        marks = ",." if groups or column.attrs.get("decimal_commas") else ","
        unclear = np.array([bool(cell and _EITHER.fullmatch(cell) and cell[-4] in marks) for cell in cells])
        advice = 'The mark may stand for decimals or thousands: give decimal="," or "." (--decimal).'
        require(column, ~unclear[codes], "a number that reads one way", advice)
    return max(votes, key=votes.__getitem__)


def _number(cell: str | None, mark: str) -> float:
    if cell is None:
        return np.nan
    plain = re.sub(r"[\s'’,]" if mark == "." else r"[\s'’.]", "_", cell).replace(",", ".")
    return float(plain) if _PLAIN.fullmatch(plain) or _GROUPED.fullmatch(plain) else np.inf
