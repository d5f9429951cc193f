"""Finished fits on disk, keyed by data, settings, seed and code."""

import ast
import hashlib
import os
import pickle
import platform
import tempfile
from functools import cache, partial
from importlib.metadata import packages_distributions, version
from pathlib import Path
from typing import Any

import joblib

from adaloc.folders import PACKAGE, cache_folder

NUMERIC_LIBRARIES = ("numpy", "scipy", "pandas", "sklearn", "numba", "shapely", "keras", "tensorflow")


def enabled() -> bool:
    """`ADALOC_CACHE=off` turns the cache off, and so does nbval."""
    return os.environ.get("ADALOC_CACHE") != "off" and "NBVAL" not in os.environ


@cache
def library_versions() -> dict[str, str]:
    installed = packages_distributions()
    return {name: version(name) for module in NUMERIC_LIBRARIES for name in sorted(installed.get(module, []))}


def processor() -> str:
    """The processor's name. Networks round differently on different ones."""
    details = Path("/proc/cpuinfo")
    lines = details.read_text().splitlines() if details.exists() else []
    names = (line.split(":")[1].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.processor() or platform.machine())


@cache
def _source_digest(module: str) -> tuple[str, frozenset[str]]:
    """A checksum of one of our modules, and the names that it imports from us."""
    stem = PACKAGE.parent.joinpath(*module.split("."))
    path = next((path for path in (stem.with_suffix(".py"), stem / "__init__.py") if path.is_file()), None)
    source = path.read_bytes() if path else b""
    imported = {
        name
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.ImportFrom) and node.module and node.module.startswith("adaloc")
        for name in (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))
    }
    return hashlib.sha256(source).hexdigest(), frozenset(imported)


@cache
def _code(module: str) -> str:
    """A checksum of this module, of all of ours that it reaches, and of what they run on."""
    digests, waiting = {}, {module}
    while waiting:
        name = waiting.pop()
        digests[name], imported = _source_digest(name)
        waiting |= imported - digests.keys()
    return joblib.hash((sorted(digests.items()), library_versions(), processor()))


def key(job: partial) -> str:
    return joblib.hash((_code(job.func.__module__), job.func.__qualname__, job.args, job.keywords))


def load(name: str) -> Any:
    """The stored result, or None if there is no whole one."""
    try:
        return pickle.loads((cache_folder() / name).read_bytes())
    except (OSError, EOFError, pickle.UnpicklingError):
        return None


def store(name: str, result: Any) -> None:
    """An entry appears whole or not at all, so killed and simultaneous runs are safe."""
    cache_folder().mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=cache_folder(), suffix=".part", delete=False) as file:
        pickle.dump(result, file)
    Path(file.name).replace(cache_folder() / name)
