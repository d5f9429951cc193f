"""The files that make up a survey, in folders and zip archives too, and their text."""

import csv
import io
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import cast
from urllib.parse import unquote

from adaloc.errors import InputError
from adaloc.readers.surveys.reading import Reading, check_size, quoted

File = Path | zipfile.Path

TEXT = (".csv", ".tsv", ".txt", ".dat", ".log")
SHEETS = (".xlsx", ".xlsm", ".xls", ".ods")
RECORDS = (".jsonl", ".ndjson", ".json")
SUFFIXES = (*TEXT, *SHEETS, *RECORDS, ".parquet", ".mat")

# The public data sets keep each table in a file of its own: Training_rss.csv, Training_date.csv, ...
_COMPANIONS = {
    "coordinates": ("coordinates", "coords", "crd", "positions"),
    "time": ("date", "time", "tms", "timestamps"),
    "scan": ("ids",),
    "device": ("device",),
}


def existing(path: str | Path) -> Path:
    found = Path(path).expanduser()
    if not found.exists():
        raise InputError(f"There is no file or folder {str(path)!r}.")
    return found


def survey_files(paths: Sequence[Path], stack: ExitStack, reading: Reading) -> list[File]:
    """The tables at or below `paths`, each once and in a fixed order. Archives stay open on `stack`."""
    found = {str(file): file for path in paths for file in _below(path, stack, reading)}
    attached = {str(other) for file in found.values() for other in companions(file).values()}
    files = [file for name, file in found.items() if name not in attached]
    names = quoted(path.name for path in paths)
    if not files:
        raise InputError(f"No scans in {names}: expected files that end in {', '.join(SUFFIXES)} or .zip.")
    if reading.coordinates and len(files) > 1:
        raise InputError(
            f"{reading.coordinates.name} can give the positions of one file, but there are {len(files)}."
        )
    every = [*found.values(), *filter(None, [reading.coordinates])]
    check_size(names, sum(map(unpacked_size, every)), "bytes unpacked")
    return files


def companions(file: File) -> dict[str, File]:
    """The files of coordinates, times, devices and scan numbers that are named like this signal file."""
    found: dict[str, File] = {}
    parts = re.fullmatch(r"(.*)(?:rssi?|signals?)(.*)", file.name, re.I)
    if parts:
        beside = {other.name.lower(): other for other in cast(File, file.parent).iterdir()}
        for kind, words in _COMPANIONS.items():
            names = [f"{parts[1]}{word}{parts[2]}".lower() for word in words]
            if present := [name for name in names if name in beside]:
                found[kind] = beside[present[0]]
    return found


def partitions(file: File) -> dict[str, str]:
    """The columns that a partitioned table keeps in the names of its folders, as in floor=1/part.parquet."""
    return {
        unquote(name): unquote(value) for name, value in re.findall(r"([^/\\=]+)=([^/\\]*)[/\\]", str(file))
    }


def read_utf8(file: File) -> bytes:
    """The encoding is that of a byte order mark, else UTF-8, else Windows-1252."""
    data = file.read_bytes()
    if data.isascii():
        return data
    from bs4 import UnicodeDammit

    return (UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or "").encode()


def lines_of(data: bytes) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(data), "utf-8")


@contextmanager
def readable(file: File) -> Iterator[None]:
    """Turn a library's complaint about a damaged, locked or mislabelled file into one that names it."""
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, RuntimeError, csv.Error, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{file.name} cannot be read: {error}") from None


def unpacked_size(file: File) -> int:
    """From the directory alone: zipfile never unpacks more than an entry declares."""
    if isinstance(file, zipfile.Path):
        return file.root.getinfo(file.at).file_size
    if zipfile.is_zipfile(file):  # a workbook
        with zipfile.ZipFile(file) as archive:
            return sum(entry.file_size for entry in archive.infolist())
    return file.stat().st_size


def _below(path: File, stack: ExitStack, reading: Reading) -> Iterator[File]:
    if isinstance(path, Path) and path.suffix.lower() == ".zip" and path.is_file():
        try:
            path = zipfile.Path(stack.enter_context(zipfile.ZipFile(path)))
        except zipfile.BadZipFile:
            raise InputError(f"{path.name} is not a zip archive, or is cut short.") from None
    if not path.is_dir():
        yield path
        return
    children: list[File] = list(path.iterdir())
    for child in sorted(children, key=lambda child: child.name):
        if child.name.startswith((".", "~$", "__MACOSX")):
            continue
        suffixes = (*SUFFIXES, ".zip") if isinstance(child, Path) else SUFFIXES
        is_table = child.suffix.lower() in suffixes and child.stem.lower() not in ("readme", "license")
        if is_table or child.is_dir():
            yield from _below(child, stack, reading)
        else:
            reading.note(f"Ignored the file {child.name}.")
