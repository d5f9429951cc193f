"""A fitted site as one file: a zip of `model.json` and NumPy arrays, without pickle."""

import json
import os
import secrets
import zipfile
import zlib
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import shapely
from scipy.sparse import csr_array

from adaloc.errors import InputError
from adaloc.localizer.calibration import LEVELS, Calibration
from adaloc.localizer.evidence import CLUES
from adaloc.localizer.intake import Intake
from adaloc.localizer.radio_map import NEIGHBOURS, RadioMap
from adaloc.localizer.site import Areas, Site
from adaloc.projection import Projection
from adaloc.scans import AccessPoints, Scans

FORMAT, VERSION = "adaloc model", 1
MAX_BYTES, MAX_HEADER_BYTES = 2**31, 2**27  # unpacked
# Each array's type and shape. A name stands for a length that must be the same wherever it occurs.
ARRAYS: dict[str, tuple[str, tuple[Any, ...]]] = {
    "intake.columns": ("i8", ("access points",)),
    "intake.peaks": ("f8", ("columns",)),
    "radio_map.positions": ("f8", ("places", 3)),
    "radio_map.storeys": ("i8", ("places",)),
    "radio_map.places": ("i8", ("fingerprints",)),
    "radio_map.starts": ("i8", ("fingerprints + 1",)),
    "radio_map.columns": ("i4", ("cells",)),
    "radio_map.cells": ("f4", ("cells", 3)),
    "radio_map.importance": ("f4", ("columns",)),
    "areas.storeys": ("i8", ("areas",)),
    "areas.f1": ("f8", ("areas",)),
    "calibration.stretches": ("f8", LEVELS.shape),
    "calibration.depths": ("f8", LEVELS.shape),
    "calibration.reliability": ("f8", (2, "bins")),
    "site.weights": ("f8", (2, len(CLUES))),
    "site.fallback": ("i8", ("neighbours",)),
    "site.place_areas": ("i8", ("places",)),
    "site.place_errors": ("f8", ("places",)),
}
NUMBERS = ("intake.zero_dbm", "radio_map.spacing", "calibration.doubt_limit", "site.usual_mismatch")
_DAMAGE = (
    zipfile.BadZipFile, zlib.error, EOFError, OSError, LookupError, ValueError, TypeError, RuntimeError,
    MemoryError, shapely.errors.ShapelyError,
)  # fmt: skip


def _field(site: Site, name: str) -> Any:
    part, field = name.split(".")
    return getattr(site if part == "site" else getattr(site, part), field)


def _header(site: Site, settings: dict[str, Any]) -> dict[str, Any]:
    names = site.intake.access_points.canonical
    return {
        "format": FORMAT,
        "version": VERSION,
        "lam": float(settings["lam"]),
        "access_points": None if names is None else names.tolist(),
        "storeys": site.storey_names.to_dict("list"),
        "projection": site.projection and site.projection.to_dict(),
        "polygons": shapely.to_wkb(site.areas.polygons, hex=True).tolist(),
        **{name: _field(site, name) for name in NUMBERS},
    }


def _pack(file: IO[bytes], site: Site, settings: dict[str, Any]) -> None:
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=3) as archive:
        with archive.open("model.json", "w") as member:
            member.write(json.dumps(_header(site, settings), default=str).encode())
        for name, (kind, _) in ARRAYS.items():
            with archive.open(f"{name}.npy", "w") as member:
                np.save(member, np.ascontiguousarray(_field(site, name), f"<{kind}"), allow_pickle=False)


def write_site(path: str | Path, site: Site, settings: dict[str, Any]) -> None:
    """Write beside the target, then rename: a failure at any moment leaves the old file whole."""
    target = Path(path).expanduser().resolve()
    if target.exists() and not target.is_file():
        raise InputError(
            f"Cannot write the model to {path}, which is not a file. Name one, as in site.adaloc."
        )
    partial = target.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        with partial.open("xb") as file:
            try:
                _pack(file, site, settings)
                file.flush()
                os.fsync(file.fileno())
                file.close()
                partial.replace(target)
            finally:
                file.close()
                partial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write the model to {path}: {error.strerror or error}.") from None


def _require(condition: Any, what: str) -> None:
    if not condition:
        raise ValueError(f"{what} out of range")


def _arrays(archive: zipfile.ZipFile) -> dict[str, np.ndarray]:
    arrays: dict[str, np.ndarray] = {}
    lengths: dict[str, int] = {}
    for name, (kind, shape) in ARRAYS.items():
        with archive.open(f"{name}.npy") as member:
            array = arrays[name] = np.lib.format.read_array(member, allow_pickle=False)
            _require(not member.read(1), name)  # reaching the end also checks the checksum
        expected = [
            lengths.setdefault(size, found) if isinstance(size, str) else size
            for size, found in zip(shape, array.shape, strict=True)
        ]
        _require(array.dtype == f"<{kind}" and array.size and list(array.shape) == expected, name)
        _require(name == "site.place_errors" or np.isfinite(array).all(), name)
    return arrays


def _check(site: Site) -> None:
    """Compiled code trusts its indices, so none may point outside its array."""
    radio_map, areas = site.radio_map, site.areas
    for name, count in {
        "radio_map.storeys": len(site.storey_names),
        "radio_map.places": len(radio_map.positions),
        "radio_map.columns": site.intake.columns.max() + 1,
        "site.fallback": len(radio_map.positions),
        "site.place_areas": len(areas.polygons),
    }.items():
        _require(_field(site, name).min() >= 0 and _field(site, name).max() < count, name)
    starts = radio_map.starts
    _require(len(starts) == len(radio_map.places) + 1 and (np.diff(starts) > 0).all(), "fingerprints")
    _require(starts[0] == 0 and starts[-1] == len(radio_map.cells) and radio_map.cells.min() > 0, "cells")
    _require(len(radio_map.importance) == radio_map.columns.max() + 1, "importance")
    _require(radio_map.columns.max() == site.intake.columns.max() < len(site.intake.columns), "columns")
    _require(len(site.fallback) == min(NEIGHBOURS, len(radio_map.places)) and radio_map.spacing > 0, "map")
    _require(set(areas.storeys) == set(range(len(site.storey_names))), "storeys of areas")
    _require(
        areas.polygons.shape == areas.storeys.shape and (shapely.area(areas.polygons) > 0).all(), "areas"
    )


def _unpack(archive: zipfile.ZipFile, header: dict[str, Any]) -> Site:
    parts: dict[str, dict[str, Any]] = {}
    for name, value in (_arrays(archive) | {name: float(header[name]) for name in NUMBERS}).items():
        part, field = name.split(".")
        parts.setdefault(part, {})[field] = value
    names, count = header["access_points"], len(parts["intake"]["columns"])
    _require(names is None or len(names) == count, "access points")
    no_scans = Scans(csr_array((0, count)), None if names is None else pd.Index(names), None)
    site = Site(
        intake=Intake(AccessPoints(no_scans), **parts["intake"]),
        radio_map=RadioMap(**parts["radio_map"]),
        storey_names=pd.DataFrame(header["storeys"])[["building", "floor"]],
        projection=header["projection"] and Projection(**header["projection"]),
        areas=Areas(shapely.from_wkb(header["polygons"]), **parts["areas"]),
        calibration=Calibration(**parts["calibration"]),
        **parts["site"],
    )
    _check(site)
    return site


def is_model(path: Path) -> bool:
    """Whether this file looks like a model of any version, and so is safe to replace with one."""
    return zipfile.is_zipfile(path) and zipfile.Path(path, "model.json").exists()


def read_site(path: str | Path) -> tuple[Site, dict[str, Any]]:
    """The site in a model file, and the settings that it was fitted with."""
    file = Path(path).expanduser()
    if not file.is_file():
        raise InputError(f"There is no model file at {path}. Make one with `adaloc fit SURVEY -o MODEL`.")
    try:
        with zipfile.ZipFile(file) as archive:
            size = sum(member.file_size for member in archive.infolist())
            if size > MAX_BYTES or archive.getinfo("model.json").file_size > MAX_HEADER_BYTES:
                raise InputError(f"{file.name} would unpack to {size / 1e6:,.0f} MB, too large for a model.")
            header = json.loads(archive.read("model.json"))
            _require(header["format"] == FORMAT and header["version"] >= 1, "format")
            if header["version"] > VERSION:
                raise InputError(
                    f"{file.name} has format version {header['version']}, newer than the version {VERSION} "
                    "that this adaloc reads. Upgrade adaloc, or fit the model again."
                )
            return _unpack(archive, header), {"lam": float(header["lam"])}
    except InputError:
        raise
    except PermissionError:
        raise InputError(f"Cannot read {path}: permission denied.") from None
    except _DAMAGE as error:
        raise InputError(
            f"{file.name} is damaged, or is not an adaloc model ({error}). Copy it again, or fit it again."
        ) from None
