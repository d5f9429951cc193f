"""Each storey's areas: ACS picks a segmentation, and an earlier model's areas stay unless clearly beaten."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import shapely
from scipy.spatial import KDTree
from sklearn.metrics import f1_score

from adaloc.errors import InputError, listed
from adaloc.floorplan import FloorPlan
from adaloc.localizer.predictor import RETIRED, Areas, Predictor
from adaloc.localizer.radio_map import REACH, RadioMap, with_values
from adaloc.localizer.tiling import POOL, polygonal, segmentations, surveyed_ground, tile
from adaloc.localizer.training import Training
from adaloc.methods.acs import MIN_AREA, acs
from adaloc.methods.areas import locate
from adaloc.scans import Scans

SEEDS = 1500  # places per storey that are segmented; more would only be slower
ACS_NOISE = 0.03  # segmentations whose ACS differ by this share are about as good
CLEARLY_BETTER = 1.2  # times the ACS of the kept areas
SAME_GROUND = 0.8  # intersection over union, from which a redrawn area keeps its number
NEW_GROUND = 0.5  # of a proposed area; with less outside the kept areas, that part joins the nearest one


class Outcomes(NamedTuple):
    """For each sample of the cross-validation: where it was, where it was guessed, and if on its own spot."""

    places: np.ndarray
    true: np.ndarray
    true_storeys: np.ndarray
    guessed: np.ndarray
    guessed_storeys: np.ndarray
    on_spot: np.ndarray

    def take(self, samples: np.ndarray) -> "Outcomes":
        return Outcomes(*(array[samples] for array in self))

    def fair(self, place_regions: np.ndarray) -> np.ndarray:
        """The samples to judge areas or rooms by. One with a single place can only be found on that spot."""
        return (np.bincount(place_regions)[place_regions] == 1)[self.places] == self.on_spot


def _f1(
    outcomes: Outcomes, storey: int, true: np.ndarray, guessed: np.ndarray, places: np.ndarray
) -> np.ndarray:
    """Each area's F1, given the area under each sample's two points, and the number of places in each."""
    true = np.where(outcomes.true_storeys == storey, true, -1)
    guessed = np.where(outcomes.guessed_storeys == storey, guessed, -1)
    fair = np.append(places == 1, False)[true] == outcomes.on_spot
    if not fair.any():
        return np.zeros(len(places))
    return f1_score(true[fair], guessed[fair], labels=range(len(places)), average=None, zero_division=0)


def _steady_choice(scores: np.ndarray, counts: np.ndarray) -> int:
    """The segmentation in the middle of those with about the best ACS: the very best is down to chance."""
    weights = np.exp((scores / max(scores.max(), 1e-12) - 1) / ACS_NOISE)
    middle = np.average(np.log(counts), weights=weights)
    return int(np.lexsort((-scores, np.abs(np.log(counts) - middle).round(9)))[0])


def _fresh(
    training: Training,
    radio_map: RadioMap,
    storey: int,
    plan: FloorPlan | None,
    outcomes: Outcomes,
    lam: float,
) -> list[shapely.Geometry]:
    places = np.flatnonzero(radio_map.storeys == storey)
    ground = surveyed_ground(radio_map.positions[places, :2], radio_map.reach, plan)
    if ground.area < MIN_AREA:
        building, floor, _ = training.storey_names.iloc[storey]
        raise InputError(
            f"No scan of building {building}, floor {floor} lies within its plan's outline. "
            "Give both the same coordinates, or one plan to a floor: {(building, floor): plan}."
        )
    places = np.sort(np.random.default_rng(0).permutation(places)[:SEEDS])
    tiles = tile(radio_map.positions[places, :2], ground, plan)
    levels = training.levels[np.unique(training.labels["place"], return_index=True)[1][places]]
    scans = Scans(with_values(levels, levels.data + training.preprocessor.zero_dbm), None, None)
    spot_per_room = len(places) <= POOL[-1] and radio_map.spacing >= REACH
    proposed = segmentations(scans, tiles, plan, each_seed=spot_per_room)

    true, guessed = (
        KDTree(tiles.seeds).query(points[:, :2])[1] for points in (outcomes.true, outcomes.guessed)
    )
    scores = [
        acs(
            _f1(outcomes, storey, areas[true], areas[guessed], np.bincount(areas)),
            np.bincount(areas, tiles.sizes),
            total_area=ground.area,
            lam=lam,
        )
        for areas in proposed
    ]
    counts = np.array([areas.max() + 1 for areas in proposed])
    return tiles.areas(proposed[_steady_choice(np.array(scores), counts)])


def _scored(
    polygons: list[shapely.Geometry], radio_map: RadioMap, storey: int, outcomes: Outcomes
) -> np.ndarray:
    true, guessed, places = (
        locate(polygons, points, nearest=True)
        for points in (outcomes.true, outcomes.guessed, radio_map.positions[radio_map.storeys == storey])
    )
    return _f1(outcomes, storey, true, guessed, np.bincount(places, minlength=len(polygons)))


def _extended(kept: list[shapely.Geometry], fresh: list[shapely.Geometry]) -> list[shapely.Geometry]:
    """The kept areas, each with the scraps of new ground beside it, and then the areas of new ground."""
    taken, grown, added = shapely.union_all(kept), list(kept), []
    for area in fresh:
        rest = polygonal(area - taken)
        if rest.area >= NEW_GROUND * area.area:
            added.append(rest)
            continue
        scraps = [part for part in shapely.get_parts(rest) if part.area > MIN_AREA / 100]
        nearest = locate(kept, shapely.get_coordinates(shapely.point_on_surface(scraps)), nearest=True)
        for scrap, number in zip(scraps, nearest, strict=True):
            grown[number] = polygonal(grown[number] | scrap)
    return grown + added


def _heirs(kept: list[shapely.Geometry], fresh: list[shapely.Geometry]) -> np.ndarray:
    """For each fresh area the kept one on about the same ground, or −1."""
    pairs = np.array(fresh)[:, None], np.array(kept)
    overlap = shapely.area(shapely.intersection(*pairs)) / shapely.area(shapely.union(*pairs))
    return np.where(overlap.max(axis=1) >= SAME_GROUND, overlap.argmax(axis=1), -1)


def _carried_over(
    kept: list[shapely.Geometry],
    fresh: list[shapely.Geometry],
    score: Callable[[list], np.ndarray],
    lam: float,
) -> tuple[list[shapely.Geometry], np.ndarray]:
    """A storey's areas after a refit, and for each the index of the kept one that it continues, or −1."""
    extended, ground = _extended(kept, fresh), shapely.area(fresh).sum()
    fresh_acs, kept_acs = (
        acs(score(areas), shapely.area(areas), total_area=ground, lam=lam) for areas in (fresh, extended)
    )
    if fresh_acs > CLEARLY_BETTER * kept_acs:
        return fresh, _heirs(kept, fresh)
    indices = np.arange(len(extended))
    return extended, np.where(indices < len(kept), indices, -1)


def _storey_keys(names: pd.DataFrame, storeys: Any, rooms: Any, room_names: list) -> list[tuple]:
    """What makes a storey the same one in another fit: building, floor, and a room without positions."""
    room_of = dict(zip(storeys, rooms, strict=True))
    return [
        (building, floor, None if placed else room_names[room_of[storey]])
        for storey, (building, floor, placed) in enumerate(names.itertuples(index=False))
    ]


def find_areas(
    training: Training, radio_map: RadioMap, plans: list[FloorPlan | None], outcomes: Outcomes, lam: float,
    keep: Predictor | None,
) -> Areas:  # fmt: skip
    """The areas of all storeys. Those of `keep` hold their numbers, and new ones follow."""
    table: list[tuple[shapely.Geometry, int, float]] = []
    earlier: dict[tuple, np.ndarray] = {}
    if keep:
        table = [(shapely.Polygon(), RETIRED, 0.0)] * len(keep.areas.polygons)
        keys = _storey_keys(keep.storey_names, keep.radio_map.storeys, keep.place_rooms, keep.room_names)
        earlier = {key: np.flatnonzero(keep.areas.storeys == storey) for storey, key in enumerate(keys)}
    names, labels = training.storey_names, training.labels
    for storey, key in enumerate(_storey_keys(names, labels["storey"], labels["room"], training.room_names)):
        own = outcomes.take((outcomes.true_storeys == storey) | (outcomes.guessed_storeys == storey))
        numbers, heirs = earlier.get(key, np.empty(0, int)), np.zeros(1, int)
        if names["placed"][storey]:
            score = partial(_scored, radio_map=radio_map, storey=storey, outcomes=own)
            polygons = _fresh(training, radio_map, storey, plans[storey], own, lam)
            heirs = np.full(len(polygons), -1)
            if keep and len(numbers):
                polygons, heirs = _carried_over(list(keep.areas.polygons[numbers]), polygons, score, lam)
            f1 = score(polygons)
        else:
            here = own.true_storeys == storey, own.guessed_storeys == storey
            polygons, f1 = [shapely.Polygon()], np.array([f1_score(*here) if here[0].any() else 0.0])
        for polygon, number, own_f1 in zip(polygons, np.append(numbers, -1)[heirs], f1, strict=True):
            if number >= 0:
                table[number] = polygon, storey, own_f1
            else:
                table.append((polygon, storey, own_f1))
    polygons, storeys, scores = zip(*table, strict=True)
    return Areas(np.array(polygons, object), np.array(storeys), np.array(scores))


def area_changes(before: Areas, after: Areas) -> str:
    """A sentence on which areas stayed, came and went."""
    count = len(before.storeys)
    stayed = after.storeys[:count] != RETIRED
    new, retired = np.arange(count, len(after.storeys)), np.flatnonzero((before.storeys != RETIRED) & ~stayed)
    came, went = (listed(numbers, 30) or "none" for numbers in (new, retired))
    return f"Areas kept: {stayed.sum()}; new: {came}; retired: {went}."
