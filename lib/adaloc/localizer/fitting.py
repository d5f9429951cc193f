"""A fit from start to end: map the survey, cross-validate, and learn weights, areas and calibration."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from adaloc.errors import InputError, unknown
from adaloc.floorplan import FloorPlan
from adaloc.localizer import calibration
from adaloc.localizer.areas import Outcomes, area_changes, find_areas
from adaloc.localizer.belief import Belief, Estimate, believe, conditions_of, estimate
from adaloc.localizer.predictor import Areas, Predictor, building_numbers, likeliest_rooms
from adaloc.localizer.radio_map import NEIGHBOURS, RadioMap, build_map, spread_out
from adaloc.localizer.training import prepare
from adaloc.localizer.validation import STANDING, Kind, Samples, cross_validate, learn_weights, other_floors
from adaloc.methods.areas import rooms_at
from adaloc.projection import projection_of
from adaloc.scans import training_set


def _plans(plan: Any, labels: pd.DataFrame) -> dict[tuple, FloorPlan | None]:
    """Each (building, floor)'s plan, from one for all, or a dict whose keys are floors or such pairs."""
    floors = list(labels[["building", "floor"]].drop_duplicates().itertuples(index=False, name=None))
    if isinstance(plan, Mapping):
        for key in plan:
            if key not in floors and key not in [floor for _, floor in floors]:
                raise unknown("(building, floor) of a plan", key, floors)
        plans = {key: plan.get(key, plan.get(key[1])) for key in floors}
    else:
        plans = dict.fromkeys(floors, plan)
    return {
        key: own if own is None or isinstance(own, FloorPlan) else FloorPlan(own)
        for key, own in plans.items()
    }


def _rooms(labels: pd.DataFrame, plans: dict[tuple, FloorPlan | None]) -> np.ndarray:
    """Each scan's room: its label, or else the plan's room that it lies in, or None."""
    rooms = np.array(labels.get("room", [None] * len(labels)), object)
    for (building, floor), plan in plans.items():
        if plan and plan.rooms:
            here = ((labels["building"] == building) & (labels["floor"] == floor)).to_numpy()
            unnamed = here & pd.isna(rooms)
            rooms[unnamed] = rooms_at(plan, labels[unnamed])
    return rooms


def _fallback(radio_map: RadioMap, silent: pd.DataFrame) -> np.ndarray:
    """Places evenly drawn from beside the survey's own silent scans, or else from everywhere."""
    places = radio_map.places
    if len(silent):
        surveyed = pd.DataFrame(radio_map.positions, columns=["x", "y", "z"]).assign(storey=radio_map.storeys)
        places = np.sort(KDTree(spread_out(surveyed)).query(spread_out(silent))[1])
    return places[np.linspace(0, len(places) - 1, min(NEIGHBOURS, len(radio_map.places))).round().astype(int)]


def _outcomes(samples: Samples, found: Estimate, radio_map: RadioMap, placed: np.ndarray) -> Outcomes:
    """Borders run between places, but users stand anywhere: a truth and its guess move by one step."""
    storeys = radio_map.storeys[samples.places]
    on_spot = (samples.kinds == Kind.ON_SPOT) | ~placed[storeys]
    steps = np.random.default_rng(0).uniform(-1, 1, found.points.shape) * radio_map.spacing
    steps[on_spot] = 0
    true = radio_map.positions[samples.places] + steps
    return Outcomes(samples.places, true, storeys, found.points + steps, found.storeys, on_spot)


def _radius(
    ratios: np.ndarray, conditions: np.ndarray, between: np.ndarray, new_visit: np.ndarray
) -> dict[str, np.ndarray]:
    """The radius is set by users between the spots, whose errors are the greater."""
    if not ratios[between & new_visit].any():  # one place, or none with coordinates, shows no errors
        between, ratios = new_visit, np.ones(len(ratios))
    widening = calibration.learn_widening(ratios[between], conditions[between])
    scores = ratios / np.exp(conditions @ widening)
    return {"widening": widening, "ratios": calibration.conformal_quantiles(scores[between & new_visit])}


def _area_confidence(
    belief: Belief, conditions: np.ndarray, outcomes: Outcomes, areas: Areas, place_areas: np.ndarray,
    ordinary: np.ndarray,
) -> dict[str, np.ndarray]:  # fmt: skip
    chances, fair = belief.by_region(place_areas, len(areas.f1)).toarray(), outcomes.fair(place_areas)
    named = areas.locate(outcomes.guessed, outcomes.guessed_storeys)
    true = areas.locate(outcomes.true, outcomes.true_storeys)
    depths = calibration.area_depths(chances, named, true)[fair & ordinary]
    said = chances[np.arange(len(named)), named]
    return {
        "depths": calibration.conformal_quantiles(depths if len(depths) else np.zeros(1)),
        "area_odds": calibration.hit_odds(said[fair], conditions[fair], (named == true)[fair]),
    }


def _room_odds(
    belief: Belief, conditions: np.ndarray, outcomes: Outcomes, radio_map: RadioMap, place_rooms: np.ndarray,
    ordinary: np.ndarray, unsurveyed: np.ndarray,
) -> np.ndarray:  # fmt: skip
    if place_rooms.max() < 0:
        return np.zeros(1 + conditions.shape[1])
    rooms, said = likeliest_rooms(belief, radio_map, place_rooms, outcomes.guessed_storeys)
    hits = (rooms == place_rooms[outcomes.places]) & (outcomes.guessed_storeys == outcomes.true_storeys)
    fair = outcomes.fair(np.unique([radio_map.storeys, place_rooms], axis=1, return_inverse=True)[1])
    odds = calibration.hit_odds(said[fair], conditions[fair], hits[fair])
    return calibration.refunded(
        odds, unsurveyed, *(array[fair & ordinary] for array in (said, conditions, hits))
    )


def fit_predictor(
    rss: Any, given: Any, plan: Any, lam: float, keep_outliers: bool, keep: Predictor | None
) -> Predictor:
    """See `Localizer.fit`."""
    scans, labels = training_set(rss, given, rooms_suffice=True)
    plans, projection = _plans(plan, labels), projection_of(given)
    if keep and keep.projection != projection:
        raise InputError("The model to keep has other coordinates than this survey. Is the site the same?")
    training = prepare(scans, labels.assign(room=_rooms(labels, plans)), keep_outliers)
    radio_map, storey_names = build_map(training.levels, training.labels), training.storey_names
    places = training.labels.groupby("place").agg(room=("room", "first"), scans=("room", "size"))

    evidence, truth, kinds = samples = cross_validate(training, radio_map)
    new_visit = kinds <= Kind.OTHER_PHONE
    ordinary = new_visit | (kinds == Kind.ON_SPOT)
    usual_mismatch = float(np.median(evidence.mismatch[new_visit]))
    conditions = conditions_of(evidence, usual_mismatch)
    weights = learn_weights(radio_map, samples, conditions)
    belief = believe(evidence, weights, conditions)
    found = estimate(belief, radio_map, building_numbers(storey_names))
    placed = storey_names["placed"].to_numpy()
    outcomes = _outcomes(samples, found, radio_map, placed)
    between = ~outcomes.on_spot & placed[found.storeys]
    errors = np.linalg.norm(found.points - radio_map.positions[truth], axis=1)
    stated = pd.Series(errors, truth)[between & new_visit]

    storey_plans = [plans[key] for key in zip(storey_names["building"], storey_names["floor"], strict=True)]
    areas = find_areas(training, radio_map, storey_plans, outcomes.take(ordinary), lam, keep)
    place_areas, place_rooms = areas.locate(radio_map.positions, radio_map.storeys), places["room"].to_numpy()

    allowance = np.where(places["scans"] > STANDING, calibration.HELD_OUT_SPOT, calibration.NEW_DAY)[truth]
    unsurveyed, doubt_limit = calibration.UNSURVEYED, np.quantile(evidence.mismatch[new_visit], 0.995)
    if elsewhere := other_floors(training, radio_map):
        unsurveyed = calibration.relieved(conditions_of(elsewhere, usual_mismatch))
    return Predictor(
        preprocessor=training.preprocessor,
        radio_map=radio_map,
        storey_names=storey_names,
        room_names=training.room_names,
        projection=projection,
        weights=weights,
        usual_mismatch=usual_mismatch,
        fallback=_fallback(radio_map, training.silent),
        areas=areas,
        place_areas=place_areas,
        place_rooms=place_rooms,
        place_errors=stated.groupby(level=0).mean().reindex(places.index).to_numpy(),
        calibration=calibration.Calibration(
            **_radius(allowance * errors / found.spreads, conditions, between, new_visit),
            **_area_confidence(belief, conditions, outcomes, areas, place_areas, ordinary),
            room_odds=_room_odds(belief, conditions, outcomes, radio_map, place_rooms, ordinary, unsurveyed),
            unsurveyed=unsurveyed,
            doubt_limit=float(doubt_limit.clip(*calibration.DOUBT_LIMITS)),
        ),
        error=float(stated.mean()),
        notes=training.notes + ([area_changes(keep.areas, areas)] if keep else []),
    )
