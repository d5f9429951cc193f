"""A file's cells as tables: the header found, blank rows dropped, and each row's line remembered.

A table without a header has the column numbers 0, 1, ... for names.
"""

import csv
import io
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any

import pandas as pd
import pyarrow as pa

from adaloc.errors import InputError
from adaloc.readers.surveys import cells
from adaloc.readers.surveys.columns import WALL_COLUMNS, is_among, names_access_point, role_of
from adaloc.readers.surveys.delimited import as_utf8, lines_of, parse, split_header
from adaloc.readers.surveys.files import RECORDS, SHEETS, SUFFIXES, TEXT, File, unpacked_size
from adaloc.readers.surveys.reading import MAX_CELLS, MAX_SCANS, Reading, check_size
from adaloc.readers.surveys.records import json_table, records_table
from adaloc.readers.surveys.signals import NOT_HEARD

HEAD = 100  # lines in which to look for the header
_NAMING = ("building", "device", "scan", "bssid", "walk", "room")
_UNITS = [
    form.format(unit) for unit in ("m", "dBm", "deg", "°", "s", "UTC") for form in ("{}", "({})", "[{}]")
]


def read_tables(file: File, reading: Reading) -> list[pd.DataFrame]:
    """The file's table, or one for each sheet of a workbook."""
    suffix = file.suffix.lower()
    with readable(file):
        if suffix in (*TEXT, ".jsonl", ".ndjson"):
            _check_lines(file, reading)
        if suffix in SHEETS:
            tables = list(_sheets(file, reading))
        elif suffix == ".parquet":
            tables = [_parquet(file, reading)]
        elif suffix in RECORDS:
            tables = [json_table(lines_of(as_utf8(file.read_bytes())), file.name)]
        elif suffix in (*TEXT, ""):
            tables = [_delimited(file, reading)]
        else:
            raise InputError(f"{file.name}: expected a file that ends in {', '.join(SUFFIXES)} or .zip.")
    if not any(len(table) for table in tables):
        raise InputError(f"{file.name} has no rows of data.")
    return [table for table in tables if len(table)]


def read_column(file: File, title: str) -> pd.Series:
    """A file with one value on each line, such as a date or the name of a phone."""
    with readable(file):
        lines = [",".join(row) for row in csv.reader(lines_of(as_utf8(file.read_bytes())))]
    column = pd.Series(lines, cells.located(f"{file.name}, line", range(1, len(lines) + 1)), name=title)
    return column[[bool(line.strip()) and role_of(line) is None for line in lines]]


def has_header(table: pd.DataFrame) -> bool:
    return isinstance(table.columns[0], str)


@contextmanager
def readable(file: File) -> Iterator[None]:
    """Turn a library's complaint about a damaged, locked or mislabelled file into one that names it."""
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, RuntimeError, csv.Error, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{file.name} cannot be read: {error}") from None


def _delimited(file: File, reading: Reading) -> pd.DataFrame:
    data = as_utf8(file.read_bytes())
    head = list(islice(lines_of(data), HEAD))
    rows = [
        line.strip("\n").replace(";", ",").replace("\t", ",").replace("|", ",").split(",") for line in head
    ]
    start, named = _find_header(rows, file.name, reading)
    delimiter, titles = split_header(head[start])
    # Names such as "007" must not pass through numbers.
    given = [reading.columns.get(role) for role in _NAMING]
    is_text = [named and (role_of(title) in _NAMING or is_among(title, given)) for title in titles]
    decimal = reading.decimal or ("," if delimiter == ";" else ".")
    # Where not heard is written out, no signal is ever left off the end of a row.
    marks = {str(mark) for mark in NOT_HEARD}
    full = (not named or names_access_point(titles[-1])) and any(marks.intersection(row) for row in rows)
    table, lines = parse(data, file.name, start + named, delimiter, decimal, is_text, full)
    return _tidy(table, titles if named else None, f"{file.name}, line", lines)


def _sheets(file: File, reading: Reading) -> Iterator[pd.DataFrame]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(file.read_bytes()))
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            for name in book.sheet_names
        }
    except CalamineError as error:
        raise InputError(f"{file.name} cannot be read as a workbook: {error}") from None
    known = [name for name, rows in sheets.items() if any(_known(row, reading) > 2 for row in rows[:HEAD])]
    for name, rows in sheets.items():
        source = f"{file.name}, sheet {name}"
        if rows and known and name not in known:
            reading.note(f"Ignored {source}: it has no header that names labels or access points.")
        elif rows:
            start, named = _find_header(rows[:HEAD], source, reading)
            table = pd.DataFrame(rows[start + named :], columns=range(len(rows[start])))
            titles = cells.text(pd.Series(rows[start], dtype=object)).fillna("").tolist()
            yield _tidy(
                table, titles if named else None, f"{source}, row", range(start + named + 1, len(rows) + 1)
            )


def _parquet(file: File, reading: Reading) -> pd.DataFrame:
    import pyarrow.parquet as pq

    with file.open("rb") as stream:
        parquet = pq.ParquetFile(stream)
        titles = [title.strip() for title in parquet.schema_arrow.names]
        _check_shape(file.name, parquet.metadata.num_rows, titles, len(titles), reading)
        table = parquet.read()
    if any(pa.types.is_nested(kind) for kind in table.schema.types):
        return records_table(enumerate(table.to_pylist(maps_as_pydicts="lossy"), 1), f"{file.name}, row")
    return _tidy(table.to_pandas(ignore_metadata=True), titles, f"{file.name}, row", range(1, len(table) + 1))


def _check_shape(name: str, rows: int, titles: Iterable[str], width: int, reading: Reading) -> None:
    may_be_long = "bssid" in reading.columns or any(role_of(title) == "bssid" for title in titles)
    check_size(name, scans=0 if may_be_long else rows, cells=rows * width)


def _check_lines(file: File, reading: Reading) -> None:
    """Refuse a text file with too many lines while counting them, before any of it is kept."""
    with file.open("rb") as stream:
        block = stream.read(1 << 20)
        head = [line.replace(b"\0", b"").decode("ascii", "ignore") for line in block.split(b"\n", HEAD)[:-1]]
        words = {word for line in head for word in re.split('[,;\t|"]', line[:200].strip())}
        width = max((line.count(mark) for line in head for mark in ",;\t"), default=0)
        likely = block.count(b"\n") * unpacked_size(file) / (len(block) + 1)
        if 2 * likely < min(MAX_SCANS, MAX_CELLS / (width + 1)):
            return  # far from a limit, so the exact check after parsing will do
        lines = -HEAD
        while block:
            lines += block.count(b"\n")
            _check_shape(file.name, lines, words, width, reading)
            block = stream.read(1 << 24)


def _known(row: Sequence[Any], reading: Reading) -> int:
    """How many cells of this row are familiar names of columns."""
    titles = [
        cell.strip().strip('"') for cell in row if isinstance(cell, str) and re.search(r"[^\W\d]|:", cell)
    ]
    given = [*reading.columns.values(), *WALL_COLUMNS]
    return sum(
        bool(role_of(title) or names_access_point(title) or is_among(title, given)) for title in titles
    )


def _find_header(rows: Sequence[Sequence[Any]], source: str, reading: Reading) -> tuple[int, bool]:
    """The row at which the table starts, below any title, and whether that row names the columns."""

    def filled(row: Sequence[Any]) -> list[str]:
        return [cell for cell in (str(cell).strip(' \n"') for cell in row) if cell]

    def is_figures(row: Sequence[Any]) -> bool:
        return 2 * sum(bool(re.fullmatch(r"[-−+\d.eE\s]+|(?i:nan)", cell)) for cell in filled(row)) > len(
            filled(row)
        )

    if not any(map(filled, rows)):
        raise InputError(f"{source} is empty.")
    # The header lies above the first full row of figures, so the search can stop there.
    widest = max(map(len, rows))
    end = next((n for n, row in enumerate(rows) if 2 * len(row) > widest and is_figures(row)), len(rows))
    scores = [_known(row, reading) for row in rows[: end + 1]]
    if max(scores) >= 2:
        start, named = scores.index(max(scores)), True
    else:
        counts = [len(filled(row)) for row in rows[: end + 1]]
        start = next(n for n, count in enumerate(counts) if n == end or 2 * count > max(counts))
        named = not is_figures(rows[start])
    if any(map(filled, rows[:start])):
        reading.note(f"Ignored the {start} line(s) above the table in {source}.")
    return start, named


def _tidy(table: pd.DataFrame, titles: list[str] | None, source: str, lines: Sequence[int]) -> pd.DataFrame:
    table.index = cells.located(source, lines)
    # Column by column, as few rows are still in question after the first filled one.
    blank = pd.RangeIndex(len(table))
    for number in range(table.shape[1]):
        column = table.iloc[blank, number]
        if column.dtype.kind == "O":
            column = cells.text(column)
            if titles:  # a row of units, or the header again where files were pasted together
                column = column.mask(column.isin([titles[number], *_UNITS]))
        blank = blank[column.isna().to_numpy()]
        if blank.empty:
            break
    if len(blank):
        table = table.drop(index=table.index[blank])
    if titles:
        table.columns = titles
    while table.shape[1] > 1 and not (titles and table.columns[-1]) and _is_padding(table):
        table = table.iloc[:, :-1]
    return table


def _is_padding(table: pd.DataFrame) -> bool:
    """A delimiter at the end of each line leaves an empty last column."""
    return bool(cells.text(table.iloc[:, -1]).isna().all())
