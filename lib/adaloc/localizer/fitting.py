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
from adaloc.localizer.belief import believe, conditions_of, estimate
from adaloc.localizer.predictor import Predictor, building_numbers, likeliest_rooms
from adaloc.localizer.radio_map import NEIGHBOURS, RadioMap, build_map, spread_out
from adaloc.localizer.training import prepare
from adaloc.localizer.validation import Kind, cross_validate, learn_weights
from adaloc.methods.areas import locate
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
        if plan is not None and plan.rooms:
            unnamed = ((labels["building"] == building) & (labels["floor"] == floor)).to_numpy() & pd.isna(
                rooms
            )
            rooms[unnamed] = np.array([*plan.rooms, None], object)[
                locate(list(plan.rooms.values()), labels[unnamed])
            ]
    return rooms


def _fallback(radio_map: RadioMap, silent: pd.DataFrame) -> np.ndarray:
    """Places evenly drawn from beside the survey's own silent scans, or else from everywhere."""
    places = radio_map.places
    if len(silent):
        surveyed = pd.DataFrame(radio_map.positions[:, :2], columns=["x", "y"]).assign(
            storey=radio_map.storeys
        )
        places = np.sort(KDTree(spread_out(surveyed)).query(spread_out(silent))[1])
    return places[np.linspace(0, len(places) - 1, min(NEIGHBOURS, len(radio_map.places))).round().astype(int)]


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

    evidence, truth, kinds = samples = cross_validate(training, radio_map)
    new_visit = kinds <= Kind.OTHER_PHONE
    usual_mismatch = float(np.median(evidence.mismatch[new_visit]))
    conditions = conditions_of(evidence, usual_mismatch)
    weights = learn_weights(radio_map, samples, conditions)
    belief = believe(evidence, weights, conditions)
    found = estimate(belief, radio_map, building_numbers(storey_names))
    placed = storey_names["placed"].to_numpy()
    measured = placed[radio_map.storeys[truth]] & placed[found.storeys]
    errors = np.linalg.norm(found.points - radio_map.positions[truth], axis=1)
    place_errors = pd.Series(errors).where(measured & new_visit).groupby(truth).mean()

    # Borders run between places, but users stand anywhere: move each truth and its guess by the same step.
    on_spot = (kinds == Kind.ON_SPOT) | ~placed[radio_map.storeys[truth]]
    steps = (
        np.random.default_rng(0).uniform(-1, 1, found.points.shape) * radio_map.spacing * ~on_spot[:, None]
    )
    outcomes = Outcomes(
        truth,
        radio_map.positions[truth] + steps,
        radio_map.storeys[truth],
        found.points + steps,
        found.storeys,
        on_spot,
    )
    usual = Outcomes(*(array[new_visit | (kinds == Kind.ON_SPOT)] for array in outcomes))
    storey_plans = [plans[key] for key in zip(storey_names["building"], storey_names["floor"], strict=True)]
    areas = find_areas(training, radio_map, storey_plans, usual, lam, keep)

    place_areas = areas.locate(radio_map.positions, radio_map.storeys)
    chances, fair = (
        calibration.region_chances(belief, place_areas, len(areas.polygons)),
        outcomes.fair(place_areas),
    )
    named, true = (
        areas.locate(outcomes.guessed, found.storeys),
        areas.locate(outcomes.true, outcomes.true_storeys),
    )
    chance = chances[np.arange(len(named)), named]
    depths = calibration.area_depths(chances, named, true)[fair & (new_visit | on_spot)]

    place_rooms = training.labels.groupby("place")["room"].first().to_numpy()
    rooms, room_chance = likeliest_rooms(belief, radio_map, place_rooms, found.storeys)
    right_room = (rooms == place_rooms[truth]) & (found.storeys == outcomes.true_storeys)
    fair_room = outcomes.fair(np.unique([radio_map.storeys, place_rooms], axis=1, return_inverse=True)[1])
    room_samples = room_chance, conditions, right_room
    room_odds = calibration.hit_odds(*(array[fair_room] for array in room_samples))
    room_odds = calibration.refunded(room_odds, *(array[fair_room & new_visit] for array in room_samples))

    between, ratios = measured & ~on_spot, errors / found.spreads
    if not ratios[between & new_visit].any():  # one place, or none with coordinates, shows no errors
        between, ratios = new_visit, np.ones(len(ratios))
    widening = calibration.learn_widening(ratios[between], conditions[between])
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
        place_errors=place_errors.reindex(range(len(place_areas))).to_numpy(),
        calibration=calibration.Calibration(
            widening=widening,
            ratios=calibration.conformal_quantiles(
                (calibration.NEW_DAY * ratios / np.exp(conditions @ widening))[between & new_visit]
            ),
            depths=calibration.conformal_quantiles(depths if len(depths) else np.zeros(1)),
            area_odds=calibration.hit_odds(chance[fair], conditions[fair], (named == true)[fair]),
            room_odds=room_odds,
            unsurveyed=calibration.UNSURVEYED,
            doubt_limit=float(
                np.clip(np.quantile(evidence.mismatch[new_visit], 0.995), *calibration.DOUBT_LIMITS)
            ),
        ),
        error=float(pd.Series(errors[measured & new_visit]).mean()),
        notes=training.notes + ([area_changes(keep.areas, areas)] if keep else []),
    )
