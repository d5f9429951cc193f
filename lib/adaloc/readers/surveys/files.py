"""Which files make up a survey: paths, folders and zip archives."""

import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import cast

from adaloc.errors import InputError
from adaloc.readers.surveys.reading import Reading, check_size, listed

File = Path | zipfile.Path

TEXT = (".csv", ".tsv", ".txt", ".dat", ".log")
SHEETS = (".xlsx", ".xlsm", ".xls", ".ods")
RECORDS = (".jsonl", ".ndjson", ".json")
SUFFIXES = (*TEXT, *SHEETS, *RECORDS, ".parquet", ".mat")

# The public data sets keep each table in a file of its own: Training_rss.csv, Training_date.csv, ...
_COMPANIONS = {
    "coordinates": ("coordinates", "coords", "crd", "positions"),
    "time": ("date", "time"),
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
    names = listed(path.name for path in paths)
    if not files:
        raise InputError(f"No scans in {names}: expected files that end in {', '.join(SUFFIXES)} or .zip.")
    check_size(names, size=sum(map(unpacked_size, files)))
    return files


def companions(file: File) -> dict[str, File]:
    """The coordinates, time and device files that are named like this signal file."""
    found: dict[str, File] = {}
    parts = re.fullmatch(r"(.*)(?:rssi?|signals?)(.*)", file.name, re.I)
    if parts:
        beside = {other.name.lower(): other for other in cast(File, file.parent).iterdir()}
        for kind, words in _COMPANIONS.items():
            names = [f"{parts[1]}{word}{parts[2]}".lower() for word in words]
            if present := [name for name in names if name in beside]:
                found[kind] = beside[present[0]]
    return found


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
