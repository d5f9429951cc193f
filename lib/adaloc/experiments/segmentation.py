"""The segmentations that the experiments ask for, on any floor."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import shapely

from adaloc.errors import InputError, unknown
from adaloc.experiments import papers
from adaloc.floorplan import FloorPlan
from adaloc.methods.ldce import LDCE, derived_stop_size, segmentation_pool
from adaloc.sources.sites import Site
from adaloc.survey import Survey


@dataclass(frozen=True)
class Segmenter:
    """LDCE settings, walls, and named sizes: a recipe that can be applied to any subset of a floor."""

    settings: dict[str, Any]
    sizes: papers.Sizes
    walls: FloorPlan | None

    def fit(self, survey: Survey) -> dict[str, LDCE]:
        """The segmentations of these scans that have two or more areas."""
        pool = segmentation_pool(
            LDCE(**self.settings), self.sizes.values(), survey.rss, survey.labels, self.walls
        )
        return {name: pool[size] for name, size in self.sizes.items() if size in pool}

    def __call__(self, survey: Survey, share: float = 1) -> dict[str, list[shapely.Polygon]]:
        sizes = {name: (round(share * low), round(share * high)) for name, (low, high) in self.sizes.items()}
        scaled = replace(self.changed(stop_size=round(share * self.settings["stop_size"])), sizes=sizes)
        return {name: ldce.areas_ for name, ldce in scaled.fit(survey).items()}

    def require(self, survey: Survey) -> dict[str, LDCE]:
        """Every segmentation, or an error that says why one has too few areas."""
        fitted = self.fit(survey)
        for name, (low, high) in self.sizes.items():
            if name not in fitted:
                LDCE(**self.settings).set_params(min_members=low, stop_size=high).fit(
                    survey.rss, survey.labels, self.walls
                )
                raise InputError(
                    f"The {name} segmentation has one area, which leaves nothing to classify. "
                    f"Lower eps, or stop_size (now {high})."
                )
        return fitted

    def changed(self, **settings: Any) -> "Segmenter":
        return replace(self, settings=self.settings | settings)


def segmenter(site: Site, ldce: dict[str, Any] | None = None, pool: Any = None) -> Segmenter:
    """The broad and the fine segmentation of a site or, with `pool`, those that ACS chooses from.

    The paper's own sites get Table 1. Elsewhere, what `ldce` leaves out is derived, and the sizes keep
    Tampere's proportions. `ldce`'s stop_size and min_members describe the broadest segmentation.
    `pool` is True, or a list of (min_members, stop_size).
    """
    if not isinstance(ldce or {}, dict):
        raise InputError(f"Expected ldce as settings such as {{eps: 3}}, found {ldce!r}.")
    given, study = dict(ldce or {}), papers.study(site.study)
    for name in given.keys() - LDCE().get_params().keys():
        raise unknown("LDCE setting", name, LDCE().get_params())
    LDCE(**given).check_settings()
    broad_low, broad_high = study.static["broad"]
    high = given.pop("stop_size", None) or (broad_high if site.study else derived_stop_size(len(site.survey)))
    low = given.pop("min_members", None)
    scales = np.array([high / broad_high if low is None else low / broad_low, high / broad_high])

    def scaled(size: tuple[int, int]) -> tuple[int, int]:
        members, stop = (scales * size).round().astype(int).tolist()
        return members, stop

    if pool is None:
        sizes = {name: scaled(size) for name, size in study.static.items()}
    else:
        pairs = [scaled(size) for size in study.pool] if pool is True else pool
        if np.ndim(np.array(pairs, object)) != 2 or np.shape(pairs)[1] != 2:
            raise InputError(f"Expected pool as true, or as pairs such as [[5, 20]]; found {pool!r}.")
        sizes = {f"{members}:{stop}": (members, stop) for members, stop in pairs}
    settings = {**(study.ldce if site.study else {}), "stop_size": high, **given}
    return Segmenter(settings, sizes, site.plan if site.uses_walls else None)


def summary(segmentations: dict[str, LDCE], survey: Survey) -> pd.DataFrame:
    """How many areas each segmentation has, their size in m², and the shares of noise and of scans inside."""
    return pd.DataFrame(
        {
            "segmentation": name,
            "areas": len(ldce.areas_),
            "median_size": np.median(shapely.area(ldce.areas_)),
            "covered": shapely.union_all(ldce.areas_).area,
            "noise": np.mean(ldce.labels_ < 0),
            "inside": np.mean(ldce.locate(survey.labels) >= 0),
        }
        for name, ldce in segmentations.items()
    )


def settings_used(segmentations: dict[str, LDCE]) -> pd.DataFrame:
    """The settings of each segmentation, derived ones included."""
    return pd.DataFrame({"segmentation": name, **ldce.settings_} for name, ldce in segmentations.items())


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
        "training_regions": len(set(ldce.locate(site.own_split()[0].labels)) - {-1}),
        "bounding_box": site.outline.envelope.area,
        "largest_merge": ldce.merges_["size"].max() / ldce.settings_["stop_size"],
    }
    return pd.DataFrame([facts])
