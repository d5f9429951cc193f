"""A file's cells as tables: the header found, blank rows dropped, and each row's line remembered.

A table without a header has the column numbers 0, 1, ... for names.
"""

import csv
import io
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any

import pandas as pd
from charset_normalizer import from_bytes

from adaloc.errors import InputError
from adaloc.readers import cells
from adaloc.readers.columns import WALL_COLUMNS, is_among, names_access_point, role_of
from adaloc.readers.files import RECORDS, SHEETS, SUFFIXES, TEXT, File
from adaloc.readers.reading import Reading, check_size
from adaloc.readers.records import json_table, records_table

HEAD = 100  # lines in which to look for the header


def read_tables(file: File, reading: Reading) -> list[pd.DataFrame]:
    """The file's table, or one for each sheet of a workbook."""
    suffix = file.suffix.lower()
    with readable(file):
        if suffix in SHEETS:
            tables = list(_sheets(file, reading))
        elif suffix == ".parquet":
            tables = [_parquet(file)]
        elif suffix in RECORDS:
            tables = [json_table(decoded(file.read_bytes(), file.name), file.name)]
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
        lines = [",".join(row) for row in csv.reader(decoded(file.read_bytes(), file.name))]
    column = pd.Series(lines, cells.located(f"{file.name}, line", range(1, len(lines) + 1)), name=title)
    return column[[bool(line.strip()) and role_of(line) is None for line in lines]]


def has_header(table: pd.DataFrame) -> bool:
    return isinstance(table.columns[0], str)


def decoded(data: bytes, name: str) -> io.TextIOWrapper:
    match = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10).best()
    if match is None:
        raise InputError(f"{name} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    return io.TextIOWrapper(io.BytesIO(data), "utf-8-sig" if match.encoding == "utf_8" else match.encoding)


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
    data = file.read_bytes()
    stream = decoded(data, file.name)
    head = list(islice(stream, HEAD))
    start, named = _find_header([re.split("[,;\t|]", line) for line in head], file.name, reading)
    sniffer = csv.Sniffer()
    sniffer.preferred = ["\t", ";", "|", ",", " "]  # a comma beside any of the first three marks decimals
    delimiter = sniffer.sniff(head[start].replace('"', "").strip("\n ")[:2000], "\t;|, ").delimiter
    titles = [
        title.strip() for title in next(csv.reader([head[start]], delimiter=delimiter, skipinitialspace=True))
    ]
    _check_shape(file.name, data.count(b"\n") - start - named, titles)

    stream.seek(0)
    for _ in range(start):
        stream.readline()
    # Names such as "007" must not pass through numbers.
    as_text = {
        n: str for n, title in enumerate(titles) if named and role_of(title) in ("building", "device", "scan")
    }
    with warnings.catch_warnings():
        warnings.simplefilter("error", pd.errors.ParserWarning)
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)
        try:
            table = pd.read_csv(
                stream,
                sep=delimiter,
                header=0 if named else None,
                names=range(len(titles)),
                index_col=False,
                dtype=as_text,
                decimal=reading.decimal or ("," if delimiter == ";" else "."),
                na_values=cells.MISSING,
                keep_default_na=False,
                skipinitialspace=True,
                skip_blank_lines=False,
            )
        except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
            number = re.search(r"(line|row) (\d+)", str(error))
            line = start + (int(number[2]) + (number[1] == "row") if number else 1 + named)
            cause = "a quote is never closed" if "EOF" in str(error) else f"more than {len(titles)} cells"
            raise InputError(
                f"{file.name}, line {line}: {cause}. A cell that holds {delimiter!r} needs quotes around it."
            ) from None
    return _tidy(table, titles if named else None, f"{file.name}, line", start + named + 1)


def _sheets(file: File, reading: Reading) -> Iterator[pd.DataFrame]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(file.read_bytes()))
        sheets = {
            name: book.get_sheet_by_name(name).to_python(skip_empty_area=False) for name in book.sheet_names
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
            yield _tidy(table, titles if named else None, f"{source}, row", start + named + 1)


def _parquet(file: File) -> pd.DataFrame:
    import pyarrow as pa
    import pyarrow.parquet as pq

    with file.open("rb") as stream:
        parquet = pq.ParquetFile(stream)
        _check_shape(file.name, parquet.metadata.num_rows, parquet.schema_arrow.names)
        table = parquet.read()
    if any(pa.types.is_nested(kind) for kind in table.schema.types):
        return records_table(enumerate(table.to_pylist(maps_as_pydicts="lossy"), 1), f"{file.name}, row")
    titles = [title.strip() for title in table.column_names]
    return _tidy(table.to_pandas(ignore_metadata=True), titles, f"{file.name}, row", 1)


def _check_shape(name: str, rows: int, titles: list[str]) -> None:
    may_be_long = len(titles) < 50 and any(role_of(title) in ("bssid", "rss") for title in titles)
    check_size(name, scans=0 if may_be_long else rows, cells=rows * len(titles))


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
    filled = [[cell for cell in (str(cell).strip(' \n"') for cell in row) if cell] for row in rows]
    if not any(filled):
        raise InputError(f"{source} is empty.")
    figures = [
        2 * sum(bool(re.fullmatch(r"[-−+\d.eE\s]+|nan", cell, re.I)) for cell in row) > len(row)
        for row in filled
    ]
    # The header lies above the first full row of figures, so the search can stop there.
    widest = max(map(len, rows))
    full = [n for n, row in enumerate(rows) if filled[n] and 2 * len(row) > widest]
    end = next((n for n in full if figures[n]), len(rows))
    scores = [_known(row, reading) for row in rows[: end + 1]]
    if max(scores) >= 2:
        start, named = scores.index(max(scores)), True
    else:
        half = max(map(len, filled)) / 2
        start = next(n for n, row in enumerate(filled) if n == end or len(row) > half)
        named = not figures[start]
    if any(filled[:start]):
        reading.note(f"Ignored the {start} line(s) above the table in {source}.")
    return start, named


def _tidy(table: pd.DataFrame, titles: list[str] | None, source: str, first_line: int) -> pd.DataFrame:
    table.index = cells.located(source, range(first_line, first_line + len(table)))
    # Column by column, as few rows are still in question after the first filled one.
    blank = pd.RangeIndex(len(table))
    for number in range(table.shape[1]):
        column = table.iloc[blank, number]
        if column.dtype.kind == "O":  # a header comes again where files were pasted together
            column = cells.text(column)
            column = column.mask(column == titles[number]) if titles else column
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
