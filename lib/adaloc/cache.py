"""Finished fits on disk, keyed by their data, settings and code."""

import dis
import hashlib
import os
import pickle
import platform
import site
import sys
import sysconfig
from contextlib import suppress
from functools import cache, cached_property
from importlib import import_module, metadata
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, ModuleType, SimpleNamespace
from typing import Any

from scipy.sparse import csr_array

import adaloc
from adaloc.export import replacing
from adaloc.folders import PACKAGE, cache_folder

NUMERIC_LIBRARIES = (
    *("numpy", "scipy", "pandas", "scikit-learn", "numba", "shapely"),
    *("keras", "tensorflow", "tensorflow-cpu"),
)
_INSTALLED = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
# What Python itself notes in a class, some of it only once an instance has been pickled.
_BOOKKEEPING = {
    *("__dict__", "__weakref__", "__doc__", "__firstlineno__", "__slotnames__", "_abc_impl"),
    *("__annotations__", "__dataclass_fields__", "__dataclass_params__"),
}


def enabled() -> bool:
    """`ADALOC_CACHE=off` turns the cache off."""
    return os.environ.get("ADALOC_CACHE") != "off"


@cache
def library_versions() -> dict[str, str]:
    versions = {}
    for name in NUMERIC_LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


@cache
def processor() -> str:
    """The processor's name. Networks round differently on different ones."""
    details = Path("/proc/cpuinfo")
    lines = details.read_text().splitlines() if details.exists() else []
    names = (line.split(":")[1].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.processor() or platform.machine())


def key(job: object) -> str | None:
    """A checksum of a job's data, settings and code, or None if some part of it cannot be described."""
    checksum = hashlib.sha256()
    try:
        core = [_own_source(pattern) for pattern in ("*.py", "methods/**/*.py")]
        pickler = _CodePickler(SimpleNamespace(write=checksum.update), protocol=5)
        pickler.fast = True  # equal values give equal bytes, whether or not they are one object
        pickler.dump((sys.version, library_versions(), processor(), core, job))
    except Exception:  # pickling runs the user's code, which may raise anything
        return None
    return checksum.hexdigest()


def _own_source(pattern: str) -> bytes:
    paths = sorted(PACKAGE.glob(pattern))
    if any(path.stat().st_mtime > adaloc._imported_at for path in paths):
        raise pickle.PicklingError("adaloc was edited after it was imported")
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).digest()


def _library(module: str) -> object:
    """What stands for the code of an installed library or a part of adaloc. None for any other code."""
    package, part, *_ = *module.split("."), ""
    if package == "adaloc":
        if part in ("", "experiments"):
            return None
        is_core = part == "methods" or not (PACKAGE / part).is_dir()  # which is in every key
        return "core" if is_core else _own_source(f"{part}/**/*.py")
    if package in sys.builtin_module_names:
        return package
    if loaded := sys.modules.get(package):
        file = getattr(loaded, "__file__", None) or next(iter(getattr(loaded, "__path__", [])), None)
    else:
        file = getattr(find_spec(package), "origin", None)
    if package == "__main__" or not file or not file.startswith(_INSTALLED):
        return None
    return Path(file).stat().st_mtime_ns  # changes with each installation, even of the same version


def _instructions(code: CodeType) -> list[dis.Instruction]:
    inner = [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    return [*dis.get_instructions(code), *(step for each in inner for step in _instructions(each))]


class _CodePickler(pickle.Pickler):
    """Writes out what a function or class does, where pickle writes only its name.

    A user's code, and an experiment's, is its running bytecode and all that this refers to. So it is
    keyed alike in a module, a script and a notebook.
    """

    def __init__(self, file: Any, protocol: int) -> None:
        super().__init__(file, protocol)
        self.seen: dict[int, tuple[int, object]] = {}

    def persistent_id(self, thing: Any) -> object:
        if isinstance(thing, FunctionType | type | ModuleType):
            if id(thing) in self.seen:
                return self.seen[id(thing)][0]
            self.seen[id(thing)] = len(self.seen), thing
            return _definition(thing)
        if isinstance(thing, CodeType):
            names = thing.co_names, thing.co_varnames, thing.co_argcount, thing.co_flags
            return thing.co_code, thing.co_consts, thing.co_exceptiontable, names
        if isinstance(thing, csr_array):  # without the flags that it sets as it is used
            return thing.shape, thing.data, thing.indices, thing.indptr
        if type(thing) in (set, frozenset):
            return sorted(thing, key=repr)
        if isinstance(thing, MappingProxyType):
            return dict(thing)
        if isinstance(thing, property):
            return thing.fget, thing.fset
        if isinstance(thing, cached_property):
            return [thing.func]
        if type(thing).__module__.startswith(("builtins", "functools", "numba")):  # decorated functions
            return [thing.__wrapped__] if hasattr(thing, "__wrapped__") else None
        return None


def _definition(thing: Any) -> tuple[object, ...]:
    if isinstance(thing, ModuleType):
        file = getattr(thing, "__file__", None)
        return thing.__name__, _library(thing.__name__) or (file and Path(file).read_bytes())
    if isinstance(thing, type):
        library = _library(thing.__module__)
        if library and "<locals>" not in thing.__qualname__:
            return thing.__module__, thing.__qualname__, library
        return thing.__bases__, {name: part for name, part in vars(thing).items() if name not in _BOOKKEEPING}
    settings = thing.__defaults__, thing.__kwdefaults__, vars(thing)
    enclosed = [cell.cell_contents for cell in thing.__closure__ or ()]
    module = thing.__globals__.get("__name__", "__main__")
    if library := _library(module):
        is_local = "<locals>" in thing.__code__.co_qualname
        return module, thing.__code__, library, (settings, enclosed) if is_local else None
    return thing.__code__, settings, enclosed, _references(thing, enclosed)


def _references(function: FunctionType, enclosed: list[object]) -> list[object]:
    """The globals and imports that a function names, and what it takes from modules among them."""
    steps, scope = _instructions(function.__code__), function.__globals__
    names = dict.fromkeys(step.argval for step in steps if step.opcode in dis.hasname)
    loaded = [step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")]
    found = [scope[name] for name in dict.fromkeys(loaded) if name in scope]
    for at, step in enumerate(steps):
        if step.opname == "IMPORT_NAME":
            level = next(before.argval for before in steps[at - 2 :: -1] if isinstance(before.argval, int))
            module = resolve_name("." * level + step.argval, scope.get("__package__"))
            found.append(_library(module) or import_module(module))
    found += [thing for thing in enclosed if isinstance(thing, ModuleType)]
    opened = set()
    for thing in found:  # grows as it goes, to reach package.module.function
        if isinstance(thing, ModuleType) and thing not in opened and not _library(thing.__name__):
            opened.add(thing)
            found += [getattr(thing, name) for name in names if hasattr(thing, name)]
    return found


def load(name: str, since: float = 0) -> Any:
    """The stored result. Raises KeyError unless there is an undamaged one from after that time."""
    path = cache_folder() / name
    with suppress(OSError, ImportError, AttributeError):  # a result's class may be gone
        entry = path.read_bytes()
        if path.stat().st_mtime >= since and entry[:32] == _seal(name, entry[32:]):
            return pickle.loads(entry[32:])
    raise KeyError(name)


def store(name: str, result: Any) -> None:
    """An entry appears whole or not at all, so killed and simultaneous runs are safe.

    A result that cannot be stored is still a result: it is only computed again next time.
    """
    with suppress(OSError, pickle.PicklingError, TypeError, AttributeError):
        content = pickle.dumps(result)
        cache_folder().mkdir(parents=True, exist_ok=True)
        with replacing(cache_folder() / name) as entry:
            entry.write_bytes(_seal(name, content) + content)


def _seal(name: str, content: bytes) -> bytes:
    return hashlib.sha256(name.encode() + content).digest()
