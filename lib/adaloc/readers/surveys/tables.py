"""A file's cells as tables: the header found, blank rows dropped, and each row's line remembered.

A table without a header has the column numbers 0, 1, ... for names.
"""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from adaloc.errors import InputError
from adaloc.labels import PLACE
from adaloc.readers.surveys import cells
from adaloc.readers.surveys.columns import WALL_COLUMNS, check_shape, is_among, names_access_point, role_of
from adaloc.readers.surveys.files import RECORDS, SHEETS, SUFFIXES, TEXT, File, lines_of, read_utf8, readable
from adaloc.readers.surveys.reading import NOT_HEARD_MARKS, Reading
from adaloc.readers.surveys.records import json_table, records_table

HEAD = 100  # lines in which to look for the header
DELIMITERS = "\t;|,"  # a comma beside any of the others marks decimals
_TO_COMMAS = str.maketrans(DELIMITERS, "," * len(DELIMITERS))
_UNITS = [
    form.format(unit) for unit in ("m", "dBm", "deg", "°", "s", "UTC") for form in ("{}", "({})", "[{}]")
]


def read_tables(file: File, reading: Reading, keep_empty: bool = False) -> list[pd.DataFrame]:
    """The file's table, or one for each sheet of a workbook. `keep_empty` keeps rows of empty cells."""
    suffix = file.suffix.lower()
    with readable(file):
        if suffix in SHEETS:
            tables = list(_sheets(file, reading))
        elif suffix == ".parquet":
            tables = [_parquet(file, reading)]
        elif suffix in RECORDS:
            tables = [json_table(read_utf8(file), file.name, reading)]
        elif suffix in (*TEXT, ""):
            tables = [_delimited(read_utf8(file), file.name, reading)]
        else:
            raise InputError(f"{file.name}: expected a file that ends in {', '.join(SUFFIXES)} or .zip.")
    tables = [table if keep_empty else without_empty_rows(table) for table in tables]
    if not any(table.size for table in tables):
        raise InputError(f"{file.name} has no rows of data.")
    return [table for table in tables if table.size]


def has_header(table: pd.DataFrame) -> bool:
    return isinstance(table.columns[0], str)


def without_empty_rows(table: pd.DataFrame) -> pd.DataFrame:
    empty = _rows_of(table, [])
    return table[~empty] if empty.any() else table


def _delimited(data: bytes, name: str, reading: Reading) -> pd.DataFrame:
    if b"\0" in data:
        raise InputError(f"{name} holds NUL bytes: it is not text, or is damaged. Save it again as UTF-8.")
    head = [line.strip("\n") for line in islice(lines_of(data), HEAD)]
    last = [line for line in head if line.strip() and line[0] not in "#%"][-3:]
    is_spaced = 2 * sum(set(DELIMITERS).isdisjoint(line) for line in last) > len(last)
    rows = [line.split() if is_spaced else line.translate(_TO_COMMAS).split(",") for line in head]
    start, named = _find_header(rows, name, reading)
    delimiter, titles = _first_row(head[start], named, " " if is_spaced else ",")
    if re.fullmatch(r".+[:=] ?-\d+", titles[0]):
        raise InputError(
            f'{name}, line {start + 1}: "{titles[0]}" pairs a name with a value, which is not read. '
            "Give each access point a column, or each reading a row with scan, bssid and rss."
        )
    check_shape(name, data.count(b"\n") - HEAD, titles, reading)

    # Labels stay text: "007" is a name, and 1.250 may be a thousand.
    given = list(reading.columns.values())
    is_label = [role_of(title) not in (None, "rss") or is_among(title, given) for title in titles]
    text = [n for n in range(len(titles)) if (is_label[n] if named else len(titles) <= len(PLACE))]
    commas = delimiter != "," and re.search(r"\d,\d\d?(?![\d,])", " ".join(head[start + named :]))
    decimal = reading.decimal or ("," if commas else ".")
    table = _parse(data, name, start + named, delimiter, decimal, text, max(map(len, rows)) + 1)
    if commas:
        table.attrs["decimal_commas"] = True

    problem = f"more than {len(titles)} cells. A cell that holds {delimiter!r} needs quotes around it."
    _require_rows(_rows_of(table.iloc[:, len(titles) :], []), table, problem)
    # Spreadsheets leave out empty last cells. But where not heard is written out, no signal is empty.
    is_written = any({str(mark) for mark in NOT_HEARD_MARKS}.intersection(row) for row in rows)
    is_full = delimiter == " " or (is_written and (not named or names_access_point(titles[-1])))
    least = len(titles) if is_full else min(2, len(titles))
    table = _without_blank_lines(table.iloc[:, : len(titles)], data, delimiter, least)
    return _titled(table, titles if named else None)


def _first_row(line: str, named: bool, default: str) -> tuple[str, list[str]]:
    """The delimiter, and the cells of a table's first line."""
    line = re.sub(r"^[#%]+ *(?=\w)", "", line).strip(" ")  # NumPy writes the header as a comment
    unquoted = re.sub('"[^"]*"', "", line)
    marks = [mark for mark in DELIMITERS if mark in unquoted] or [default]
    delimiter = max(marks, key=unquoted.count) if named else marks[0]
    (row,) = csv.reader([line], delimiter=delimiter, skipinitialspace=True)
    return delimiter, [cell.strip() for cell in row] or [""]


def _parse(
    data: bytes, name: str, skip: int, delimiter: str, decimal: str, text: list[int], width: int
) -> pd.DataFrame:
    """The lines below the first `skip`, filled up to `width` cells. The columns in `text` stay text."""
    stream = io.BytesIO(data)
    stream.seek(max((end.end() for end in islice(re.finditer(rb"\r\n?|\n|\Z", data), skip)), default=0))
    try:
        with warnings.catch_warnings(action="ignore"):  # of columns that mix numbers and text
            table = pd.read_csv(
                stream,
                sep=r"\s+" if delimiter == " " else delimiter,
                decimal=decimal,
                names=range(width),
                dtype=dict.fromkeys(text, "str"),
                index_col=False,
                skipinitialspace=True,
                skip_blank_lines=False,
                keep_default_na=False,
                na_values=cells.MISSING,
            )
    except pd.errors.ParserError as error:  # it counts rows from 0 and lines from 1, both below the header
        if not (place := re.search(r"(row|line) (\d+)", str(error))):
            raise
        problem = "a quote is never closed" if place[1] == "row" else "too many cells"
        raise InputError(f"{name}, line {skip + int(place[2]) + (place[1] == 'row')}: {problem}.") from None
    breaks, is_cell = np.zeros(len(table), int), np.ones(len(table), bool)
    for _, column in table.select_dtypes(["object", "str"]).astype("str").items() if b'"' in data else ():
        own = column.str.count("\n").fillna(0).to_numpy(int)
        breaks += own
        is_cell[own > 0] &= column[own > 0].str.count(re.escape(delimiter)).to_numpy() < width - 2
    table.index = cells.located(f"{name}, line", skip + np.cumsum(breaks + 1) - breaks)
    _require_rows(is_cell, table, "a quote is not closed until a later row.")
    return table


def _without_blank_lines(table: pd.DataFrame, data: bytes, delimiter: str, least: int) -> pd.DataFrame:
    """Any other line must have at least so many cells, which a line of prose or one cut short has not."""
    doubtful = table.iloc[:, least - 1].isna().to_numpy()
    if not doubtful.any():
        return table
    lines = data.splitlines()
    texts = [lines[number - 1] for number in table.index.get_level_values(1)[doubtful]]
    is_blank, counts = np.zeros(len(table), bool), np.full(len(table), least)
    is_blank[doubtful] = [not text.strip(b" ") for text in texts]
    counts[doubtful] = [len(text.split(None if delimiter == " " else delimiter.encode())) for text in texts]
    is_short = (counts < least) & ~_rows_of(table, [])
    expected = f"expected {table.shape[1]} cells, found {counts[is_short.argmax()]}."
    _require_rows(~is_short, table, expected)
    return table[~is_blank] if is_blank.any() else table


def _require_rows(good: np.ndarray, table: pd.DataFrame, problem: str) -> None:
    if not good.all():
        source, line = table.index[good.argmin()]
        raise InputError(f"{source} {line}: {problem}")


def _sheets(file: File, reading: Reading) -> Iterator[pd.DataFrame]:
    from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetVisibleEnum

    data, sheets = file.read_bytes(), {}
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        for sheet in book.sheets_metadata:
            if sheet.visible != SheetVisibleEnum.Visible:
                reading.note(f"Ignored {file.name}, sheet {sheet.name}: it is hidden.")
                continue
            grid = book.get_sheet_by_name(sheet.name, load_merged_cells=False).to_python(
                skip_empty_area=False, preserve_errors=True, empty_as_none=True
            )
            sheets[sheet.name] = [[c.value if isinstance(c, CellError) else c for c in row] for row in grid]
    except CalamineError as error:
        raise InputError(f"{file.name} cannot be read as a workbook: {error}") from None
    known = [name for name, rows in sheets.items() if any(_known(row, reading) > 2 for row in rows[:HEAD])]
    for name, rows in sheets.items():
        source = f"{file.name}, sheet {name}"
        if rows and known and name not in known:
            reading.note(f"Ignored {source}: it has no header that names labels or access points.")
        elif rows:
            _require_values(data, book.sheet_names.index(name) + 1, source)
            start, named = _find_header(rows[:HEAD], source, reading)
            lines = cells.located(f"{source}, row", np.arange(start + named, len(rows)) + 1)
            table = pd.DataFrame(rows[start + named :], lines, range(len(rows[start])))
            titles = cells.text(pd.Series(rows[start], dtype=object)).fillna("").tolist()
            yield _titled(table, titles if named else None)


def _require_values(workbook: bytes, sheet: int, source: str) -> None:
    """A program that writes formulas leaves their values to a spreadsheet. Until then they read as blank."""
    if not workbook.startswith(b"PK"):
        return
    part = zipfile.Path(io.BytesIO(workbook), f"xl/worksheets/sheet{sheet}.xml")
    xml = part.read_bytes() if part.exists() else b""
    valueless = rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f[^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>'
    if b"<f" in xml and (formula := re.search(valueless, xml)):
        raise InputError(
            f"{source}, cell {formula[1].decode()}: a formula without a value. "
            "Open the workbook in a spreadsheet and save it, which computes the formulas."
        )


def _parquet(file: File, reading: Reading) -> pd.DataFrame:
    import pyarrow as pa
    import pyarrow.parquet as pq

    with file.open("rb") as stream:
        parquet = pq.ParquetFile(stream)
        titles = [title.strip() for title in parquet.schema_arrow.names]
        check_shape(file.name, parquet.metadata.num_rows, titles, reading)
        table = parquet.read()
    if any(pa.types.is_nested(kind) for kind in table.schema.types):
        records = enumerate(table.to_pylist(maps_as_pydicts="lossy"), 1)
        return records_table(records, f"{file.name}, row", reading)
    rows = cells.located(f"{file.name}, row", np.arange(len(table)) + 1)
    return _titled(table.to_pandas(ignore_metadata=True).set_axis(rows), titles)


def _known(row: Sequence[Any], reading: Reading) -> int:
    """How many familiar names of columns this row has."""
    titles = {cell.strip(' "#%') for cell in row if isinstance(cell, str) and re.search(r"[^\W\d]|:", cell)}
    given = [*reading.columns.values(), *WALL_COLUMNS]
    return sum(
        bool(role_of(title) or names_access_point(title) or is_among(title, given)) for title in titles
    )


def _find_header(rows: Sequence[Sequence[Any]], source: str, reading: Reading) -> tuple[int, bool]:
    """The row at which the table starts, below any title or comment, and whether it names the columns."""
    is_comment = [bool(row) and str(row[0]).startswith(("#", "%", "//")) for row in rows]
    widest = max((len(row) for row, comment in zip(rows, is_comment, strict=True) if not comment), default=0)
    # The header lies above the first full row of figures, so the search can stop there.
    full = (n for n, row in enumerate(rows) if 2 * len(row) > widest and not is_comment[n])
    end = next((n for n in full if _is_figures(_filled(rows[n]))), len(rows) - 1)
    filled = [_filled(row) for row in rows[: end + 2]]
    if not any(filled):
        raise InputError(f"{source} is empty.")
    scores = [_known(rows[n], reading) - is_comment[n] / 2 for n in range(end + 1)]
    if max(scores) > 1:
        start, named = scores.index(max(scores)), True
    else:
        counts = [0 if is_comment[n] else len(filled[n]) for n in range(end + 1)]
        start = next(n for n, count in enumerate(counts) if n == end or 2 * count > max(counts))
        named = not _is_figures(filled[start]) or _numbers_access_points(filled[start : start + 2])
        while not named and start and len(rows[start - 1]) == len(rows[start]) > 1 and not filled[start - 1]:
            start -= 1  # a first scan that heard nothing
    if any(filled[:start]):
        reading.note(f"Ignored the {start} line(s) above the table in {source}.")
    return start, named


def _filled(row: Sequence[Any]) -> list[str]:
    return [text for cell in row if cell is not None and (text := str(cell).strip(' "'))]


def _is_figures(row: list[str]) -> bool:
    return 2 * sum(bool(re.fullmatch(r"[-−+\d.eE\s]+|NA|(?i:nan)", cell)) for cell in row) > len(row)


def _numbers_access_points(rows: list[list[str]]) -> bool:
    """Whether the first row is a header such as "label,3,5,17", above signals. No position looks so."""
    header, below = rows[0], rows[-1]
    words = [cell for cell in header if not re.fullmatch(r"[-−]?[\d.]+", cell)]
    is_names = len(set(header)) == len(header) and not any(cell[0] in "-−" for cell in header)
    signals = sum(cell[0] in "-−" or cell in ("100", "100.0") for cell in below)
    return is_names and (bool(words) or len(header) > 5) and 2 * signals > len(below)


def _titled(table: pd.DataFrame, titles: list[str] | None) -> pd.DataFrame:
    """With its titles; without a row of units, the header again, or the column after a last delimiter."""
    if titles:
        table = table.set_axis(titles, axis="columns")
        repeats = _rows_of(table, [*titles, *_UNITS]) & ~_rows_of(table, [])
        table = table[~repeats] if repeats.any() else table
    while (
        table.shape[1] > 1 and not (titles and table.columns[-1]) and _rows_of(table.iloc[:, -1:], []).all()
    ):
        if not titles and not cells.writes_not_heard(table.head(HEAD)):
            break  # an access point that no scan heard
        table = table.iloc[:, :-1]
    return table


def _rows_of(table: pd.DataFrame, words: list[str]) -> np.ndarray:
    """Which rows hold nothing but blanks and these words."""
    rows = np.arange(len(table))
    for number in range(table.shape[1]):  # few rows are still in question after the first filled column
        if not len(rows):
            break
        column = table.iloc[:, number].reset_index(drop=True).iloc[rows]
        fits = column.isna()
        if column.dtype.kind == "O":
            fits |= column.astype("str").str.strip().isin([*cells.MISSING, *words])
        rows = rows[fits.to_numpy()]
    return np.bincount(rows, minlength=len(table)) > 0
