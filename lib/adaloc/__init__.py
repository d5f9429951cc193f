"""Wi-Fi fingerprint indoor localization. Names load on first use, so importing costs nothing."""

from importlib import import_module
from time import time
from typing import Any

LOADED_AT = time()  # source files changed since may differ from the code that is running

_HOMES = {
    "InputError": "errors",
    "Survey": "survey",
    "FloorPlan": "floorplan",
    "load_dataset": "sources.datasets",
    "load_floor": "sources.datasets",
    "simulate": "sources.simulator",
    "read_survey": "readers.surveys",
    "read_plan": "readers.plans",
    "KNNLocalizer": "methods.knn",
    "Cascade": "methods.cascade",
    "LDCE": "methods.ldce",
    "acs": "methods.acs",
    "evaluate": "metrics",
    "Localizer": "localizer.model",
    "load": "localizer.model",
    "Results": "running.results",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    if name in ("experiments", "plots"):
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
