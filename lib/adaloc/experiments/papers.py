"""The settings of both papers, as data. Table 2 and Klus's model settings stand with their models."""

from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

Sizes = dict[str, tuple[int, int]]  # a segmentation's name → min_members, stop_size


class Study(NamedTuple):
    """One case study of Laska et al.: Table 1, the pool of section 6, and its figure numbers."""

    ldce: dict[str, Any]
    static: Sizes
    pool: list[tuple[int, int]]
    items: dict[str, str]


_SHARED = {"signal_penalty": 2, "overlap_penalty": 20, "min_samples": 3}
_KINDS = ("f1", "area_errors", "position_errors", "acs", "scores")
STUDIES = {
    "RWTH": Study(
        {"max_eps": 30, "wall_penalty": 10, "eps": 2, **_SHARED},
        {"broad": (40, 80), "fine": (20, 50)},
        [(5, 20), (10, 40), (20, 60), (40, 80)],
        dict(zip(_KINDS, ("Figure 4", "Figure 5", "Figure 6", "Figure 7", "Table 3"), strict=True)),
    ),
    "Tampere": Study(
        {"max_eps": 50, "wall_penalty": 5, "eps": 5, **_SHARED},
        {"broad": (60, 100), "fine": (40, 60)},
        [(5, 20), (15, 40), (25, 60), (40, 80), (60, 100)],
        dict(zip(_KINDS, ("Figure 8", "Figure 9", "Figure 10", "Figure 11", "Table 4"), strict=True)),
    ),
}

KLUS_SETS = ["LIB1", "LIB2", "SAH1", "TIE1", *(f"TUT{n}" for n in range(1, 8)), "UJI1", "UJI2", "UTS1"]
VALIDATION_SHARE = 0.2
BENCHMARKS = ("1NN", "W3NN")
CASCADES = (("NN", "NN", "1NN"), ("NN", "NN", "W3NN"), ("DT", "DT", "W3NN"))


def study(name: str | None) -> Study:
    """A site that is neither of the paper's takes its proportions and figure numbers from Tampere."""
    return STUDIES[name or "Tampere"]


def table_1() -> pd.DataFrame:
    """Laska's Table 1, under this library's names."""
    return pd.DataFrame(
        {"study": name, "segmentation": kind, "min_members": low, "stop_size": high, **study.ldce}
        for name, study in STUDIES.items()
        for kind, (low, high) in study.static.items()
    )


def published(*papers: str) -> pd.DataFrame:
    """Published numbers and claims, as text. One without a key cannot be tested, and its note says why."""
    table = pd.read_csv(Path(__file__).with_name("published.csv"), dtype=str, keep_default_na=False)
    return table[table["paper"].isin(papers)]
