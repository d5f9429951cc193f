"""The paper's LDCE settings (Table 1 and the pools of section 6), and what they become on other floors."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import shapely
from sklearn.base import clone

from adaloc.errors import InputError, NoAreasError, unknown
from adaloc.methods.ldce import LDCE, derived_stop_size, segmentation_pool
from adaloc.sources.sites import Site

Sizes = dict[str, tuple[int, int]]  # a segmentation's name → min_members, stop_size


class Study(NamedTuple):
    """One of the paper's two case studies. `items` are the numbers of its figures and its table."""

    ldce: dict[str, Any]
    static: Sizes
    pool: list[tuple[int, int]]
    items: tuple[str, ...]


_SHARED = {"signal_penalty": 2, "overlap_penalty": 20, "min_samples": 3}
STUDIES = {
    "RWTH": Study(
        {"max_eps": 30, "wall_penalty": 10, "eps": 2, **_SHARED},
        {"broad": (40, 80), "fine": (20, 50)},
        [(5, 20), (10, 40), (20, 60), (40, 80)],
        ("Figure 4", "Figure 5", "Figure 6", "Figure 7", "Table 3"),
    ),
    "Tampere": Study(
        {"max_eps": 50, "wall_penalty": 5, "eps": 5, **_SHARED},
        {"broad": (60, 100), "fine": (40, 60)},
        [(5, 20), (15, 40), (25, 60), (40, 80), (60, 100)],
        ("Figure 8", "Figure 9", "Figure 10", "Figure 11", "Table 4"),
    ),
}


def _study(site: Site) -> Study:
    """A site that is neither of the paper's takes its proportions and figure numbers from Tampere."""
    return STUDIES[site.study or "Tampere"]


def items(site: Site) -> dict[str, str]:
    """The paper's number for each result of notebooks 02 and 03 on this site."""
    return dict(
        zip(("f1", "area_errors", "position_errors", "acs", "scores"), _study(site).items, strict=True)
    )


def table_1() -> pd.DataFrame:
    """Table 1, under this library's names."""
    return pd.DataFrame(
        {"study": name, "segmentation": kind, "min_members": low, "stop_size": high, **study.ldce}
        for name, study in STUDIES.items()
        for kind, (low, high) in study.static.items()
    )


def _broadest(site: Site, ldce: Any) -> LDCE:
    """The given settings, then Table 1's on the paper's own sites, as an LDCE whose stop_size is set."""
    if not isinstance(ldce, dict):
        raise InputError(f"Expected ldce as settings such as {{eps: 3}}, found {ldce!r}.")
    for name in ldce.keys() - LDCE().get_params().keys():
        raise unknown("LDCE setting", name, LDCE().get_params())
    broadest = LDCE(**(_study(site).ldce if site.study else {}) | ldce)
    broadest.check_settings()
    usual = _study(site).static["broad"][1] if site.study else derived_stop_size(len(site.survey))
    return broadest.set_params(stop_size=broadest.stop_size or max(usual, broadest.min_members or 0))


def _sizes(study: Study, broadest: LDCE, pool: Any) -> Sizes:
    """The study's sizes, in proportion to the broadest segmentation's."""
    scale = np.array([broadest.min_members, broadest.stop_size], dtype=float) / study.static["broad"]
    if broadest.min_members is None:
        scale[0] = scale[1]

    def scaled(size: tuple[int, int]) -> tuple[int, int]:
        members, stop = (scale * size).round().astype(int).tolist()
        return members, stop

    if pool is None:
        return {name: scaled(size) for name, size in study.static.items()}
    pairs = [scaled(size) for size in study.pool] if pool is True else pool
    if np.shape(np.array(pairs, object))[1:] != (2,):
        raise InputError(f"Expected pool as true, or as pairs such as [[5, 20]]; found {pool!r}.")
    return {f"{members}:{stop}": (members, stop) for members, stop in pairs}


def segment(
    site: Site,
    ldce: dict[str, Any] | None = None,
    pool: Any = None,
    *,
    rows: np.ndarray | None = None,
    share: float = 1,
    strict: bool = True,
) -> dict[str, LDCE]:
    """The broad and the fine segmentation of a floor or, with `pool`, those that ACS chooses from.

    `ldce` holds settings, whose stop_size and min_members describe the broadest segmentation. The rest are
    Table 1's on the paper's own sites, and derived elsewhere. `pool` is True for the paper's, or pairs of
    min_members and stop_size. Only the scans at `rows` take part, and sizes shrink to `share`.
    A segmentation with fewer than two areas is an error if `strict`, and is otherwise left out.
    """
    broadest = _broadest(site, ldce or {})
    sizes = _sizes(_study(site), broadest, pool)
    sizes = {name: (round(share * low), round(share * high)) for name, (low, high) in sizes.items()}
    broadest.set_params(stop_size=round(share * broadest.get_params()["stop_size"]))
    survey = site.survey if rows is None else site.survey.take(rows)
    floor = survey.scans, survey.labels, site.plan if site.uses_walls else None
    fitted = segmentation_pool(broadest, sizes.values(), *floor)
    for name, (low, high) in sizes.items():
        if strict and (low, high) not in fitted:
            clone(broadest).set_params(min_members=low, stop_size=high).fit(*floor)  # raises if it has none
            raise NoAreasError(
                f"The {name} segmentation has one area, which leaves nothing to classify. "
                f"Lower eps, or stop_size (now {high})."
            )
    return {name: fitted[size] for name, size in sizes.items() if size in fitted}


def summary(segmentations: dict[str, LDCE], site: Site) -> pd.DataFrame:
    """The areas of each segmentation, their indoor ground in m², and the shares of noise and scans inside."""
    rows = []
    for name, ldce in segmentations.items():
        sizes = shapely.area(site.ground(ldce.areas_))
        rows.append(
            {
                "segmentation": name,
                "areas": len(sizes),
                "median_size": np.median(sizes),
                "covered": sizes.sum(),
                "noise": np.mean(ldce.labels_ < 0),
                "inside": np.mean(ldce.locate(site.survey.labels) >= 0),
            }
        )
    return pd.DataFrame(rows)


def site_facts(site: Site, ldce: LDCE) -> pd.DataFrame:
    """What section 6.3 says about its site, for any site: one row.

    `training_regions` counts the areas that hold scans of the site's own training split, and
    `largest_merge` is the largest merged cluster over stop_size.
    """
    labels = pd.concat(split.labels for split in site.splits if split.has_positions)
    floors = labels.groupby(["building", "floor"]).size()
    facts = {
        "scans": len(labels),
        "devices": labels["device"].nunique() if "device" in labels else np.nan,
        "floors": len(floors),
        "densest": floors.idxmax()[1],
        "training_share": len(site.splits[0]) / len(labels),
        "training_regions": len(set(ldce.locate(site.own_split()[0])) - {-1}),
        "bounding_box": site.outline.envelope.area,
        "largest_merge": ldce.merges_["size"].max() / ldce.settings_["stop_size"],
    }
    return pd.DataFrame([facts])
