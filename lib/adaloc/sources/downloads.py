"""The public files: found in the data folder, or downloaded into it, and checked either way."""

import os
from functools import cache
from pathlib import Path

import pooch

from adaloc.errors import InputError, UnavailableError
from adaloc.folders import SHIPPED, data_folder


@cache
def registry() -> dict[str, tuple[str | None, str]]:
    """Each file's checksum and address. Three large files have no known checksum."""
    rows = (line.split() for line in (SHIPPED / "data" / "registry.txt").read_text("utf-8").splitlines())
    return {name: (None if checksum == "unknown" else checksum, url) for name, checksum, url in rows}


def fetch(name: str) -> Path:
    """The path of a registered file. `ADALOC_MIRROR` names another server, and `ADALOC_OFFLINE=1` none."""
    checksum, url = registry()[name]
    folder = data_folder()
    path = folder / name
    if path.exists():
        if checksum and f"sha256:{pooch.file_hash(path)}" != checksum:
            raise InputError(
                f"{path} is damaged or is another file: its checksum differs. Move it away, and run again."
            )
        return path
    if os.environ.get("ADALOC_OFFLINE") == "1":
        raise UnavailableError(f"{name} is not in the data folder, and ADALOC_OFFLINE=1 forbids downloads.")
    if folder.exists() and not (os.access(folder, os.W_OK) and folder.stat().st_mode & 0o222):
        raise UnavailableError(
            f"{name} is not in the data folder, which is read-only. Point ADALOC_DATA at a writable folder."
        )
    if mirror := os.environ.get("ADALOC_MIRROR"):
        url = f"{mirror.rstrip('/')}/{name}"
    pooch.get_logger().setLevel("WARNING")
    try:
        pooch.retrieve(url, checksum, fname=name, path=folder, progressbar=True)
    except ValueError:
        raise UnavailableError(
            f"{name} arrived damaged from {url}: its checksum differs. Try again."
        ) from None
    except OSError as error:
        raise UnavailableError(
            f"Could not download {name} ({type(error).__name__}). Check the network, "
            f"or save {url} in the data folder (ADALOC_DATA)."
        ) from None
    return path
