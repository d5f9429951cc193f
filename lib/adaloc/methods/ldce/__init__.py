"""Locally dense cluster expansion (Laska et al., section 4): areas that follow where the scans are.

`LDCE.fit` is Algorithm 1. Eq. 5 is `base_clusters.scan_distance`, and Eq. 6 `merging.cluster_distance`.
Notebook 01 writes all three out plainly.
"""

from collections.abc import Iterable
from functools import cache
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.spatial import KDTree
from sklearn.base import BaseEstimator, clone

from adaloc.errors import InputError, NoAreasError, check_fitted, unknown
from adaloc.methods.areas import SHAPES, enclose, locate, xy
from adaloc.methods.ldce.base_clusters import Floor, base_clusters, lone_share, sketch
from adaloc.methods.ldce.merging import expand
from adaloc.methods.ldce.walls import wall_grid
from adaloc.scans import NOT_HEARD, training_set

SIGNAL_SCALES = ("shared", "column", "dBm")
MEMBER_SHARE = 0.6  # min_members over stop_size, as in Table 1
LITTLE_NOISE = 0.15  # a share of the scans
SAMPLE, SURELY_NOISY = 400, 0.24  # so large a share of such a sample is five standard errors above it


class LDCE(BaseEstimator):
    """Segment one floor into areas. The first five settings are derived from the survey if None.

    stop_size, min_members: a merged cluster with more scans than `stop_size` is final; so is a leftover
        one with more than `min_members`.
    max_eps: clusters this far apart by Eq. 6, in m, are not merged.
    eps, min_samples: DBSCAN's settings for the base clusters, on Eq. 5.
    wall_penalty, signal_penalty, overlap_penalty: θ, ζ and η, in m.
    shape: "convex", "box" or "concave".
    signal_scale: signals run from 0 to 1 on one "shared" scale or by "column", or stay in "dBm".

    After `fit`: `labels_` (each scan's cluster, −1 for noise), `areas_` (polygons), `settings_`
    (with the derived values), `base_labels_` and `merges_`.

    >>> positions = [[0, 0], [1, 0], [0, 1], [30, 0], [31, 0], [30, 1]]
    >>> ldce = LDCE(stop_size=5, min_members=2, max_eps=10, eps=2, min_samples=2)
    >>> ldce.fit([{"a": -50}] * 6, positions).labels_.tolist()
    [0, 0, 0, 1, 1, 1]
    """

    def __init__(
        self,
        stop_size: int | None = None,
        min_members: int | None = None,
        max_eps: float | None = None,
        eps: float | None = None,
        min_samples: int | None = None,
        wall_penalty: float = 5,
        signal_penalty: float = 2,
        overlap_penalty: float = 20,
        shape: str = "convex",
        signal_scale: str = "shared",
    ) -> None:
        self.stop_size, self.min_members, self.max_eps = stop_size, min_members, max_eps
        self.eps, self.min_samples = eps, min_samples
        self.wall_penalty, self.signal_penalty = wall_penalty, signal_penalty
        self.overlap_penalty, self.shape, self.signal_scale = overlap_penalty, shape, signal_scale

    def fit(self, rss: Any, labels: Any, walls: Any = None) -> Self:
        """Segment the scans of one floor. `walls` is a FloorPlan, a (W, 4) array or None."""
        floor = self._floor(rss, labels, walls)
        settings, base = _settle(floor, self.get_params())  # DBSCAN on Eq. 5
        self._expand(floor, settings, base)  # merging by Eq. 6
        if not self.areas_:
            raise NoAreasError(self._why_no_areas(floor.points))
        return self

    def locate(self, labels: Any, nearest: bool = False) -> np.ndarray:
        """The area that each x, y lies in; else −1, or the nearest area."""
        check_fitted(self, "areas_")
        return locate(self.areas_, labels, nearest)

    def stage(self, merges: int) -> np.ndarray:
        """Each scan's cluster after this many merges, numbered as in `merges_`; −1 for noise."""
        check_fitted(self, "merges_")
        count, done = self.base_labels_.max() + 1, self.merges_[["a", "b"]].to_numpy()[:merges]
        home = np.append(np.arange(count + len(done)), -1)
        for step in reversed(range(len(done))):
            home[done[step]] = home[count + step]
        return home[self.base_labels_]

    def check_settings(self) -> None:
        """Raise an error that names the first setting out of range."""
        for name, value in self.get_params().items():
            choices: Any = {"shape": SHAPES, "signal_scale": SIGNAL_SCALES}.get(name)
            if choices and value not in choices:
                raise unknown(name, value, choices)
            if choices or (value is None and not name.endswith("penalty")):
                continue
            kind = Integral if name == "min_samples" else Real
            if not (isinstance(value, kind) and 0 <= float(value) < np.inf):
                whole = "whole " if kind is Integral else ""
                raise InputError(f"LDCE's {name} must be a {whole}number of 0 or more, found {value!r}.")

    def _floor(self, rss: Any, labels: Any, walls: Any) -> Floor:
        self.check_settings()
        scans, labels = training_set(rss, labels)
        if len(labels[["building", "floor"]].drop_duplicates()) > 1:
            raise InputError(
                "LDCE segments one floor. Choose it with survey.select(building=..., floor=...)."
            )
        signals = _scaled(scans.above(NOT_HEARD), self.signal_scale)
        sparse = (signals.indptr.astype(np.int64), signals.indices.astype(np.int64), signals.data)
        points = np.ascontiguousarray(xy(labels))
        theta, zeta = float(self.wall_penalty), float(self.signal_penalty)
        return Floor(points, sparse, signals.shape[1], wall_grid(walls), theta, zeta, sketch(signals))

    def _expand(self, floor: Floor, settings: dict[str, Any], base: np.ndarray) -> Self:
        self.settings_, self.base_labels_ = settings, base
        limits = (settings[name] for name in ("stop_size", "min_members", "max_eps", "overlap_penalty"))
        self.labels_, merges = expand(floor, base, *limits)
        whole = merges.astype(int)
        self.merges_ = pd.DataFrame(
            {"a": whole[:, 0], "b": whole[:, 1], "distance": merges[:, 2], "size": whole[:, 3]}
        )
        order = np.argsort(self.labels_, kind="stable")
        members = np.split(
            floor.points[order], np.searchsorted(self.labels_[order], range(self.labels_.max() + 1))
        )
        self.areas_ = [enclose(points, self.shape) for points in members[1:]]
        return self

    def _why_no_areas(self, points: np.ndarray) -> str:
        settings = self.settings_
        if self.base_labels_.max() >= 0:
            stage = self.stage(len(self.merges_))
            largest = np.bincount(stage[stage >= 0]).max()
            return (
                f"No areas: the largest cluster has {largest} of {len(points)} scans, "
                f"and min_members={settings['min_members']}. Lower min_members, or raise eps or max_eps."
            )
        gap = np.median(KDTree(points).query(points, k=2)[0][:, 1])
        return (
            f"No areas: all {len(points)} scans are noise at eps={settings['eps']:g} m. The median gap "
            f"between scans is {gap:.1f} m, and signals and walls add to it. Raise eps, or set it to None."
        )


def _scaled(signals: csr_array, scale: str) -> csr_array:
    signals = signals[:, np.flatnonzero(np.bincount(signals.indices))].sorted_indices()
    if scale == "shared":
        signals.data /= signals.data.max() or 1
    elif scale == "column":
        spread = signals.max(axis=0).toarray() - signals.min(axis=0).toarray()
        signals.data /= np.where(spread > 0, spread, 1)[signals.indices]
    return signals


def derived_stop_size(scans: int, min_members: int | None = None) -> int:
    """About a fourteenth of the scans, as on the paper's sites.

    It is 20 or more where there is room, and never below a given `min_members`.
    """
    return max(round(scans / 14), min(20, scans // 3), min_members or 0)


def _settle(floor: Floor, given: dict[str, Any]) -> tuple[dict[str, Any], np.ndarray]:
    """Settings with the missing ones derived in Table 1's proportions, and the base clusters they give."""
    settings = {name: value for name, value in given.items() if value is not None}
    size, diagonal = len(floor.points), float(np.hypot(*np.ptp(floor.points, axis=0)))
    stop_size = settings.setdefault("stop_size", derived_stop_size(size, settings.get("min_members")))
    settings.setdefault("min_members", int(MEMBER_SHARE * stop_size))
    min_samples = max(1, settings.get("min_samples", 3))
    if "eps" in settings:
        eps, base = settings["eps"], base_clusters(floor, settings["eps"], min_samples)
    else:
        eps, base = _derived_eps(floor, min_samples, stop_size, diagonal + 50)
        # On a regular grid, scans go from noise to one cluster at a stroke: there, call none of them noise.
        if np.mean(base < 0) > 1 / 3 and "min_samples" not in settings:
            min_samples, base = 1, base_clusters(floor, eps, 1)
    settings.setdefault("max_eps", round(max(diagonal / 3, 10 * eps), 1))
    settings |= {"eps": eps, "min_samples": min_samples}
    return {name: settings[name] for name in given}, base


def _derived_eps(floor: Floor, min_samples: int, stop_size: int, most: float) -> tuple[float, np.ndarray]:
    """Section 5.1.2 asks for little noise and no base cluster above stop_size.

    So eps grows from 0.5 m until the first is met or the second would fail.
    """
    steps = [0.5]
    while steps[-1] < most:
        steps.append(round(steps[-1] * 1.2, 2))
    clusters = cache(lambda step: base_clusters(floor, steps[step], min_samples))

    def too_large(step: int) -> bool:
        sizes = np.bincount(clusters(step) + 1)[1:]
        return sizes[sizes > stop_size].sum() > len(floor.points) / 4

    # Steps that leave most scans as noise are the slowest, and a sample is enough to pass them over.
    step, last = 0, len(steps) - 1
    while min_samples > 1 and step < last and lone_share(floor, steps[step], SAMPLE) > SURELY_NOISY:
        step += 1
    while step > 0 and too_large(step):
        step -= 1
    while step < last and np.mean(clusters(step) < 0) > LITTLE_NOISE and not too_large(step + 1):
        step += 1
    return steps[step], clusters(step)


def segmentation_pool(
    ldce: LDCE, sizes: Iterable[tuple[int, int]], rss: Any, labels: Any, walls: Any = None
) -> dict[tuple[int, int], LDCE]:
    """A fitted copy of `ldce` for each (min_members, stop_size), all from the same base clusters.

    Segmentations with fewer than two areas are left out.
    """
    floor = ldce._floor(rss, labels, walls)
    settings, base = _settle(floor, ldce.get_params())
    pool = {}
    for min_members, stop_size in sizes:
        own = {"min_members": min_members, "stop_size": stop_size}
        member = clone(ldce).set_params(**own)._expand(floor, settings | own, base)
        if len(member.areas_) >= 2:
            pool[min_members, stop_size] = member
    return pool
