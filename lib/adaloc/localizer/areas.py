"""Areas that tile the surveyed part of each storey: LDCE proposes segmentations, and ACS picks one."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import shapely
from scipy.spatial import KDTree
from sklearn.metrics import f1_score

from adaloc.errors import InputError, unknown
from adaloc.floorplan import FloorPlan
from adaloc.localizer.intake import Training
from adaloc.localizer.radio_map import RadioMap, with_values
from adaloc.localizer.site import Areas
from adaloc.methods.acs import MIN_AREA, acs
from adaloc.methods.ldce import LDCE, segmentation_pool
from adaloc.scans import Scans

Spots = tuple[np.ndarray, np.ndarray]  # points and their storeys

SEEDS = 1500  # places per storey that are segmented; more would only be slower
POOL = (3, 5, 8, 12, 18, 28, 40)  # about this many areas in each segmentation
REACH = 4.0  # m; a place vouches for the floor this far around it, or for 1.5 spacings


def plans_by_storey(plan: Any, storey_names: pd.DataFrame) -> list[FloorPlan | None]:
    """From one plan for all storeys, or a dict whose keys are floors or (building, floor)."""
    storeys = list(storey_names.itertuples(index=False, name=None))
    if isinstance(plan, Mapping):
        for key in plan:
            if key not in storeys and key not in [floor for _, floor in storeys]:
                raise unknown("(building, floor) of a plan", key, storeys)
        plans = [plan.get(storey, plan.get(storey[1])) for storey in storeys]
    else:
        plans = [plan] * len(storeys)
    return [own if own is None or isinstance(own, FloorPlan) else FloorPlan(own) for own in plans]


def _surveyed(points: np.ndarray, reach: float) -> shapely.Geometry:
    thinned = np.unique(np.rint(points / (reach / 3)), axis=0, return_index=True)[1]
    return shapely.union_all(shapely.buffer(shapely.points(points[thinned]), reach, quad_segs=3))


def _cells(seeds: np.ndarray, region: shapely.Geometry) -> np.ndarray:
    """The ground that is nearest to each seed, reaching beyond the region."""
    frame = shapely.box(*region.bounds)
    if len(seeds) == 1:
        return np.array([frame])
    # On a regular grid four cells meet in a point, where rounding can tangle them. A nudge parts them.
    nudged = seeds + np.random.default_rng(0).uniform(-1e-5, 1e-5, seeds.shape)
    return shapely.get_parts(
        shapely.voronoi_polygons(shapely.multipoints(nudged), extend_to=frame, ordered=True)
    )


def _segmentations(scans: Scans, seeds: np.ndarray, plan: FloorPlan | None) -> list[np.ndarray]:
    """Each seed's cluster, or −1, in every distinct segmentation. The whole storey is the last resort."""
    stops = sorted({max(2, len(seeds) // areas) for areas in POOL}, reverse=True)
    sizes = [(int(0.6 * stop), stop) for stop in stops]
    finest = LDCE(stop_size=stops[-1])  # so that the shared base clusters are small enough for all
    pool = segmentation_pool(finest, sizes, scans, seeds, plan) if len(seeds) >= 6 else {}
    return [ldce.labels_ for ldce in pool.values()] or [np.zeros(len(seeds), int)]


def _complete(clusters: np.ndarray, seeds: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Noise, and clusters with next to no ground, join the nearest cluster."""
    ground = np.bincount(clusters + 1, sizes)[clusters + 1]
    firm = (clusters >= 0) & (ground >= MIN_AREA)
    if not firm.any():
        return np.zeros(len(seeds), int)
    return np.unique(clusters[firm][KDTree(seeds[firm]).query(seeds)[1]], return_inverse=True)[1]


def _polygonal(shape: shapely.Geometry) -> shapely.Geometry:
    """Without the stray lines and points that clipping leaves."""
    parts = [part for part in shapely.get_parts(shape) if part.area > 0]
    return shapely.union_all(parts)


def _tile(
    scans: Scans, seeds: np.ndarray, region: shapely.Geometry, plan: FloorPlan | None,
    truth: np.ndarray, guess: np.ndarray, lam: float,
) -> tuple[list[shapely.Geometry], np.ndarray]:  # fmt: skip
    """One storey's polygons and their F1. `truth` and `guess` are seeds, or −1 on another storey."""
    cells = _cells(seeds, region)
    sizes, edge = shapely.area(cells), ~shapely.contains(region, cells)
    sizes[edge] = shapely.area(shapely.intersection(cells[edge], region))
    scored = []
    for clusters in _segmentations(scans, seeds, plan):
        areas = np.append(_complete(clusters, seeds, sizes), -1)
        numbers = np.arange(areas.max() + 1)
        f1 = np.zeros(len(numbers))
        if len(truth):
            f1 = f1_score(areas[truth], areas[guess], labels=numbers, average=None, zero_division=0)
        scored.append(
            (acs(f1, np.bincount(areas[:-1], sizes), total_area=region.area, lam=lam), areas[:-1], f1)
        )
    _, areas, f1 = max(scored, key=lambda entry: entry[0])
    return [_polygonal(shapely.union_all(cells[areas == area]) & region) for area in range(len(f1))], f1


def find_areas(
    training: Training, radio_map: RadioMap, plans: list[FloorPlan | None],
    true: Spots, guessed: Spots, lam: float,
) -> Areas:  # fmt: skip
    """The areas with the best ACS, judged on where rehearsed scans were, and where they were guessed."""
    polygons, storeys, scores = [], [], []
    first_scans = np.unique(training.places, return_index=True)[1]
    for storey, plan in enumerate(plans):
        places = np.flatnonzero(radio_map.storeys == storey)
        region = _surveyed(radio_map.positions[places, :2], max(REACH, 1.5 * radio_map.spacing))
        if plan is not None and plan.outline is not None:
            region = _polygonal(region & shapely.make_valid(plan.outline))
        if region.area < MIN_AREA:
            building, floor = training.storey_names.iloc[storey]
            raise InputError(
                f"No scan of building {building}, floor {floor} lies within its plan's outline. "
                "Give both the same coordinates, or one plan to a floor: {(building, floor): plan}."
            )
        shapely.prepare(region)
        places = np.sort(np.random.default_rng(0).permutation(places)[:SEEDS])
        seeds, levels = radio_map.positions[places, :2], training.levels[first_scans[places]]
        scans = Scans(with_values(levels, levels.data + training.intake.zero_dbm), None, None)

        either, tree = (true[1] == storey) | (guessed[1] == storey), KDTree(seeds)
        truth, guess = (
            np.where(on[either] == storey, tree.query(points[either, :2])[1], -1)
            for points, on in (true, guessed)
        )
        own, f1 = _tile(scans, seeds, region, plan, truth, guess, lam)
        polygons += own
        storeys += [storey] * len(own)
        scores += list(f1)
    return Areas(np.array(polygons, object), np.array(storeys), np.array(scores))
