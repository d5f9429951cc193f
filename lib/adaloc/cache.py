"""Finished fits on disk, keyed by data, settings, seed and code."""

import ast
import os
import pickle
import platform
import tempfile
from functools import cache, partial
from importlib.metadata import packages_distributions, version
from pathlib import Path
from typing import Any

import joblib

from adaloc import LOADED_AT
from adaloc.folders import PACKAGE, cache_folder

NUMERIC_LIBRARIES = ("numpy", "scipy", "pandas", "sklearn", "numba", "shapely", "keras", "tensorflow")


def under_nbval() -> bool:
    """Whether this is the kernel of a notebook that pytest is checking."""
    return ".ipynb" in os.environ.get("PYTEST_CURRENT_TEST", "")


def enabled() -> bool:
    """`ADALOC_CACHE=off` turns the cache off, and so does nbval."""
    return os.environ.get("ADALOC_CACHE") != "off" and not under_nbval()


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
def _sources(module: str) -> tuple[tuple[Path, ...], str]:
    """The files that this module reaches in adaloc, and a checksum that covers libraries too."""
    texts: dict[Path, bytes] = {}
    waiting = [module]
    while waiting:
        stem = PACKAGE.parent.joinpath(*waiting.pop().split("."))
        for path in (stem.with_suffix(".py"), stem / "__init__.py"):
            if path.is_file() and path not in texts:
                texts[path] = path.read_bytes()
                for node in ast.walk(ast.parse(texts[path])):
                    if isinstance(node, ast.ImportFrom) and node.module and node.module.startswith("adaloc"):
                        waiting += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    return tuple(texts), joblib.hash((list(texts.values()), library_versions(), processor()))


def key(job: partial) -> str:
    """After an edit under a running kernel it is unclear which code runs, so such keys are its own."""
    paths, code = _sources(job.func.__module__)
    edited = any(path.stat().st_mtime > LOADED_AT for path in paths)
    return joblib.hash((code, edited and LOADED_AT, job.func.__qualname__, job.args, job.keywords))


def load(name: str, since: float = 0) -> Any:
    """The stored result, or None if there is no whole one from after that time."""
    try:
        path = cache_folder() / name
        return pickle.loads(path.read_bytes()) if path.stat().st_mtime >= since else None
    except (OSError, EOFError, pickle.UnpicklingError):
        return None


def store(name: str, result: Any) -> None:
    """An entry appears whole or not at all, so killed and simultaneous runs are safe."""
    cache_folder().mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=cache_folder(), suffix=".part", delete=False) as file:
        pickle.dump(result, file)
    Path(file.name).replace(cache_folder() / name)
