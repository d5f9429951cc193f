"""The cells of CSV and its kin."""

import csv
import io
import re
from collections.abc import Sequence
from itertools import islice

import pandas as pd
import pyarrow as pa
from bs4 import UnicodeDammit
from pyarrow import csv as arrow

from adaloc.errors import InputError
from adaloc.readers.surveys.cells import MISSING


def as_utf8(data: bytes) -> bytes:
    """The encoding is that of a byte order mark, else UTF-8, else Windows-1252."""
    if data.isascii():
        return data
    return (UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or "").encode()


def lines_of(data: bytes) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(data), "utf-8")


def split_header(line: str) -> tuple[str, list[str]]:
    """The delimiter, and the cells of a table's first line."""
    sniffer = csv.Sniffer()
    sniffer.preferred = ["\t", ";", "|", ",", " "]  # a comma beside any of the first three marks decimals
    delimiter = sniffer.sniff(line.replace('"', "").strip("\n ")[:2000], "\t;|, ").delimiter
    return delimiter, [
        cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    ]


def parse(
    data: bytes, name: str, skip: int, delimiter: str, decimal: str, is_text: list[bool], full: bool
) -> tuple[pd.DataFrame, Sequence[int]]:
    """The table below the first `skip` lines, and the line of each row.

    `is_text` has an entry for each column. With `full`, a row that lacks cells is an error.
    """
    names = [str(number) for number in range(len(is_text))]
    options = (
        arrow.ReadOptions(column_names=names, block_size=1 << 22),
        arrow.ParseOptions(delimiter=delimiter, ignore_empty_lines=False),
        arrow.ConvertOptions(
            column_types={name: pa.string() for name, text in zip(names, is_text, strict=True) if text},
            null_values=MISSING,
            decimal_point=decimal,
        ),
    )
    offset = max((end.end() for end in islice(re.finditer(rb"\r\n?|\n|\Z", data), skip)), default=0)
    try:
        table = arrow.read_csv(pa.py_buffer(data)[offset:], *options)
        lines: Sequence[int] = range(skip + 1, skip + 1 + len(table))
    except pa.ArrowInvalid:
        lines = []
    # Arrow is quick, but wants every line to be one full row, and cannot say which line is not.
    if not lines or (b'"' in data and _has_loose_quotes(data, delimiter, lines[-1])):
        data, lines = _squared(data[offset:], name, skip, delimiter, len(names), full)
        table = arrow.read_csv(pa.py_buffer(data), *options)
    frame = table.to_pandas(split_blocks=True, self_destruct=True, use_threads=False)
    return frame.set_axis(range(len(names)), axis="columns"), lines


def _has_loose_quotes(data: bytes, delimiter: str, last_line: int) -> bool:
    """Whether a quoted cell spans lines, or has a space before it."""
    return data.count(b"\n") + (not data.endswith(b"\n")) != last_line or f'{delimiter} "'.encode() in data


def _squared(
    data: bytes, name: str, skip: int, delimiter: str, width: int, full: bool
) -> tuple[bytes, list[int]]:
    """The same rows with `width` cells on each line: spreadsheets and people leave out empty last cells."""
    reader = csv.reader(lines_of(data), delimiter=delimiter, skipinitialspace=True)
    squared = io.StringIO()
    writer = csv.writer(squared, delimiter=delimiter)
    lines, unpaired = [skip + 1], data.count(b'"') % 2
    try:
        for row in reader:
            if skip + reader.line_num > lines[-1]:
                if unpaired:
                    raise csv.Error("a quote is never closed")
                row = [cell.replace("\n", " ") for cell in row]
            if any(cell.strip() for cell in row[width:]):
                raise csv.Error(
                    f"more than {width} cells. A cell that holds {delimiter!r} needs quotes around it"
                )
            if full and len(row) < width and "".join(row).strip():
                raise csv.Error(f"expected {width} cells, found {len(row)}")
            writer.writerow(row[:width] + [""] * (width - len(row)))
            lines.append(skip + reader.line_num + 1)
    except csv.Error as error:
        raise InputError(f"{name}, line {lines[-1]}: {error}.") from None
    if len(lines) == 1:
        raise InputError(f"{name} has no rows of data.")
    return squared.getvalue().encode(), lines[:-1]
