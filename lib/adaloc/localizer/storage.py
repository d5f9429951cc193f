"""A fitted site as one file: a zip of `model.json` and NumPy arrays, without pickle."""

import io
import json
import os
import zipfile
import zlib
from dataclasses import asdict
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import shapely

from adaloc.errors import InputError
from adaloc.export import replacing
from adaloc.localizer.calibration import LEVELS, Calibration, logit
from adaloc.localizer.features import CONDITIONS, FEATURES
from adaloc.localizer.predictor import RETIRED, Areas, Predictor
from adaloc.localizer.preprocessing import CARRIED, Preprocessor
from adaloc.localizer.radio_map import NEIGHBOURS, RadioMap
from adaloc.projection import Projection
from adaloc.scans import AccessPoints, positional_names

FORMAT, VERSION = "adaloc model", 2
HEADER = "model.json"
MAX_BYTES, MAX_HEADER_BYTES = 2**31, 2**27  # unpacked
# Each array's type and shape. A name stands for a length that must be the same wherever it occurs.
ARRAYS: dict[str, tuple[str, tuple[Any, ...]]] = {
    "preprocessor.columns": ("i8", ("access points",)),
    "preprocessor.peaks": ("f8", ("columns",)),
    "radio_map.positions": ("f8", ("places", 3)),
    "radio_map.storeys": ("i8", ("places",)),
    "radio_map.places": ("i8", ("fingerprints",)),
    "radio_map.starts": ("i8", ("fingerprints + 1",)),
    "radio_map.columns": ("i4", ("cells",)),
    "radio_map.cells": ("f4", ("cells", 3)),
    "radio_map.importance": ("f4", ("columns",)),
    "areas.storeys": ("i8", ("areas",)),
    "areas.f1": ("f8", ("areas",)),
    "calibration.widening": ("f8", (len(CONDITIONS),)),
    "calibration.ratios": ("f8", LEVELS.shape),
    "calibration.depths": ("f8", LEVELS.shape),
    "calibration.area_odds": ("f8", (1 + len(CONDITIONS),)),
    "calibration.room_odds": ("f8", (1 + len(CONDITIONS),)),
    "calibration.unsurveyed": ("f8", (len(CONDITIONS),)),
    "site.weights": ("f8", (len(CONDITIONS), len(FEATURES))),
    "site.fallback": ("i8", ("neighbours",)),
    "site.place_areas": ("i8", ("places",)),
    "site.place_rooms": ("i8", ("places",)),
    "site.place_errors": ("f8", ("places",)),
}
NUMBERS = (
    "preprocessor.zero_dbm", "radio_map.spacing", "radio_map.least_neighbours", "calibration.doubt_limit",
    "site.usual_mismatch", "site.error",
)  # fmt: skip
_DAMAGE = (
    zipfile.BadZipFile, zlib.error, EOFError, OSError, LookupError, ValueError, TypeError, RuntimeError,
    MemoryError, shapely.errors.ShapelyError,
)  # fmt: skip


def _field(site: Predictor, name: str) -> Any:
    part, field = name.split(".")
    return getattr(site if part == "site" else getattr(site, part), field)


def _header(site: Predictor, settings: dict[str, Any]) -> dict[str, Any]:
    access_points = site.preprocessor.access_points
    return {
        "format": FORMAT,
        "version": VERSION,
        "lam": float(settings["lam"]),
        "keep_outliers": bool(settings["keep_outliers"]),
        "access_points": None if access_points.canonical is None else access_points.canonical.tolist(),
        "columns_title": None if access_points.names is None else access_points.names.name,
        "storeys": site.storey_names.to_dict("list"),
        "rooms": site.room_names,
        "notes": site.notes,
        "projection": site.projection and asdict(site.projection),
        "polygons": shapely.to_wkb(site.areas.polygons, hex=True).tolist(),
        **{name: None if np.isnan(value := _field(site, name)) else float(value) for name in NUMBERS},
    }


def _pack(file: IO[bytes], site: Predictor, settings: dict[str, Any]) -> None:
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=3) as archive:
        with archive.open(HEADER, "w") as member:
            member.write(json.dumps(_header(site, settings), default=str).encode())
        for name, (kind, _) in ARRAYS.items():
            with archive.open(f"{name}.npy", "w") as member:
                np.save(member, np.ascontiguousarray(_field(site, name), f"<{kind}"), allow_pickle=False)


def write_file(path: str | Path, site: Predictor, settings: dict[str, Any]) -> None:
    """A failure at any moment leaves the old file whole."""
    target = Path(path).expanduser()
    if target.exists() and not target.is_file():
        raise InputError(
            f"Cannot write the model to {path}, which is not a file. Name one, as in site.adaloc."
        )
    try:
        with replacing(target) as temporary, temporary.open("wb") as file:
            _pack(file, site, settings)
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise InputError(f"Cannot write the model to {path}: {error.strerror or error}.") from None


def _require(condition: Any, what: str) -> None:
    if not condition:
        raise ValueError(f"{what} out of range")


def _arrays(archive: zipfile.ZipFile) -> dict[str, np.ndarray]:
    """Each member is read whole, which checks its checksum, before NumPy sees it."""
    return {
        name.removesuffix(".npy"): np.lib.format.read_array(
            io.BytesIO(archive.read(name)), allow_pickle=False
        )
        for name in archive.namelist()
        if name.endswith(".npy")
    }


def _from_version_1(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    """Version 1 knew no rooms and two conditions, weighed all neighbours, and had a curve for confidence."""
    for name in ("columns", "peaks"):
        arrays[f"preprocessor.{name}"] = arrays[f"intake.{name}"]
    said, hit = arrays["calibration.reliability"][:, 1:]
    slope = np.polyfit(logit(said), logit(hit), 1)[0] if np.ptp(said) > 0.1 else 1
    odds = np.zeros(1 + len(CONDITIONS))
    odds[:2] = slope, np.mean(logit(hit) - slope * logit(said))
    errors, names = arrays["site.place_errors"], header["access_points"]
    unnamed = positional_names(len(names or ()))
    arrays |= {
        "site.weights": np.pad(arrays["site.weights"], ((0, len(CONDITIONS) - 2), (0, 0))),
        "site.place_rooms": np.full(len(errors), -1, np.int64),
        "calibration.widening": np.zeros(len(CONDITIONS)),
        "calibration.ratios": arrays["calibration.stretches"],
        "calibration.area_odds": odds,
        "calibration.room_odds": odds,
        "calibration.unsurveyed": -40 * np.eye(len(CONDITIONS))[0],
    }
    header["storeys"]["placed"] = [True] * len(header["storeys"]["floor"])
    header |= {
        "preprocessor.zero_dbm": header["intake.zero_dbm"],
        "radio_map.least_neighbours": NEIGHBOURS,
        "site.error": np.nanmean(errors),
        "keep_outliers": False,
        "columns_title": unnamed.name if names == unnamed.tolist() else None,
        "rooms": [],
        "notes": [],
    }


def _check_shapes(arrays: dict[str, np.ndarray]) -> None:
    lengths: dict[str, int] = {}
    for name, (kind, shape) in ARRAYS.items():
        array = arrays[name]
        expected = [
            lengths.setdefault(size, found) if isinstance(size, str) else size
            for size, found in zip(shape, array.shape, strict=True)
        ]
        _require(array.dtype == f"<{kind}" and array.size and list(array.shape) == expected, name)
        _require(name == "site.place_errors" or np.isfinite(array).all(), name)


def _check_indices(site: Predictor) -> None:
    """Compiled code trusts its indices, so none may point outside its array."""
    radio_map, areas = site.radio_map, site.areas
    for name, (least, count) in {
        "preprocessor.columns": (CARRIED, len(radio_map.importance)),
        "radio_map.storeys": (0, len(site.storey_names)),
        "radio_map.places": (0, len(radio_map.positions)),
        "radio_map.columns": (0, len(radio_map.importance)),
        "site.fallback": (0, len(radio_map.positions)),
        "site.place_areas": (0, len(areas.polygons)),
        "site.place_rooms": (-1, len(site.room_names)),
    }.items():
        _require(_field(site, name).min() >= least and _field(site, name).max() < count, name)
    starts = radio_map.starts
    _require(len(starts) == len(radio_map.places) + 1 and (np.diff(starts) > 0).all(), "fingerprints")
    _require(starts[0] == 0 and starts[-1] == len(radio_map.cells) and radio_map.cells.min() > 0, "cells")
    _require(len(radio_map.importance) == radio_map.columns.max() + 1, "importance")
    _require(len(site.fallback) == min(NEIGHBOURS, len(radio_map.places)) and radio_map.spacing > 0, "map")
    _require(radio_map.least_neighbours >= 1, "neighbours")
    _require(set(areas.storeys) - {RETIRED} == set(range(len(site.storey_names))), "storeys of areas")
    drawn = np.append(site.storey_names["placed"], False)[areas.storeys]
    _require(np.array_equal(shapely.area(areas.polygons) > 0, drawn), "areas")


def _unpack(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Predictor:
    _check_shapes(arrays)
    parts: dict[str, dict[str, Any]] = {}
    for name in (*ARRAYS, *NUMBERS):
        part, field = name.split(".")
        parts.setdefault(part, {})[field] = (
            arrays[name] if name in ARRAYS else np.float64(header[name]).item()
        )
    names, count = header["access_points"], len(parts["preprocessor"]["columns"])
    _require(names is None or len(names) == count, "access points")
    if names is not None:
        names = pd.Index(names, name=header["columns_title"])
    storeys = pd.DataFrame(header["storeys"])[["building", "floor", "placed"]]
    site = Predictor(
        preprocessor=Preprocessor(AccessPoints(names, count), **parts["preprocessor"]),
        radio_map=RadioMap(**parts["radio_map"]),
        storey_names=storeys.astype({"placed": bool}),
        room_names=list(header["rooms"]),
        projection=header["projection"] and Projection(**header["projection"]),
        areas=Areas(shapely.from_wkb(header["polygons"]), **parts["areas"]),
        calibration=Calibration(**parts["calibration"]),
        notes=list(header["notes"]),
        **parts["site"],
    )
    _check_indices(site)
    return site


def is_model(path: Path) -> bool:
    """Whether this file starts like a model of any version, even a cut one, and so is safe to replace."""
    with path.open("rb") as file:
        start = file.read(30 + len(HEADER))  # a zip opens with 30 bytes about its first member, then its name
    return start.startswith(b"PK") and start.endswith(HEADER.encode())


def read_file(path: str | Path) -> tuple[Predictor, dict[str, Any]]:
    """The site in a model file, and the settings that it was fitted with. It imports no scikit-learn."""
    file = Path(path).expanduser()
    if not file.is_file():
        raise InputError(f"There is no model file at {path}. Make one with `adaloc fit SURVEY -o MODEL`.")
    try:
        with zipfile.ZipFile(file) as archive:
            size = sum(member.file_size for member in archive.infolist())
            if size > MAX_BYTES or archive.getinfo(HEADER).file_size > MAX_HEADER_BYTES:
                raise InputError(f"{file.name} would unpack to {size / 1e6:,.0f} MB, too large for a model.")
            header = json.loads(archive.read(HEADER))
            _require(header["format"] == FORMAT and header["version"] >= 1, "format")
            if header["version"] > VERSION:
                raise InputError(
                    f"{file.name} has format version {header['version']}, newer than the version {VERSION} "
                    "that this adaloc reads. Upgrade adaloc, or fit the model again."
                )
            arrays = _arrays(archive)
        if header["version"] == 1:
            _from_version_1(header, arrays)
        settings = {"lam": float(header["lam"]), "keep_outliers": header["keep_outliers"]}
        return _unpack(header, arrays), settings
    except InputError:
        raise
    except PermissionError:
        raise InputError(f"Cannot read {path}: permission denied.") from None
    except _DAMAGE as error:
        raise InputError(
            f"{file.name} is damaged, or is not an adaloc model ({error}). Copy it again, or fit it again."
        ) from None
