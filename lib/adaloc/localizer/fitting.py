"""A fit from start to end: map the survey, rehearse on it, and learn weights, areas and calibration."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from adaloc.localizer.areas import find_areas, plans_by_storey
from adaloc.localizer.belief import believe, estimate
from adaloc.localizer.calibration import area_chances, calibrate
from adaloc.localizer.intake import prepare
from adaloc.localizer.radio_map import NEIGHBOURS, RadioMap, build_map
from adaloc.localizer.rehearsal import learn_weights, rehearse
from adaloc.localizer.site import Site
from adaloc.projection import projection_of


def _fallback(radio_map: RadioMap, silent: np.ndarray) -> np.ndarray:
    """Places evenly drawn from beside the survey's own silent scans, or else from everywhere."""
    places = radio_map.places
    if len(silent):
        apart = np.array([1, 1, 1e6])
        surveyed = np.column_stack([radio_map.positions[:, :2], radio_map.storeys])
        places = np.sort(KDTree(surveyed * apart).query(silent * apart)[1])
    return places[np.linspace(0, len(places) - 1, min(NEIGHBOURS, len(radio_map.places))).round().astype(int)]


def fit_site(rss: Any, labels: Any, plan: Any, lam: float) -> Site:
    """See `Localizer.fit`."""
    training = prepare(rss, labels)
    plans = plans_by_storey(plan, training.storey_names)
    radio_map = build_map(training.levels, training.places, training.points, training.storeys)

    rehearsal = rehearse(radio_map, training.levels, training.places)
    truth, mismatch = rehearsal.places, rehearsal.evidence.mismatch
    usual_mismatch = float(np.median(mismatch))
    weights = learn_weights(radio_map, rehearsal, usual_mismatch)
    belief = believe(rehearsal.evidence, weights, usual_mismatch)
    found = estimate(belief, radio_map, pd.factorize(training.storey_names["building"])[0])
    errors = np.linalg.norm(found.points - radio_map.positions[truth], axis=1)

    # Borders run between places, but users stand anywhere: move each truth and its guess by the same step.
    steps = np.random.default_rng(0).uniform(-1, 1, found.points.shape) * radio_map.spacing
    true = (radio_map.positions[truth] + steps, radio_map.storeys[truth])
    guessed = (found.points + steps, found.storeys)
    areas = find_areas(training, radio_map, plans, true, guessed, lam)
    place_areas = areas.locate(radio_map.positions, radio_map.storeys)
    chances = area_chances(belief, place_areas, len(areas.polygons))
    return Site(
        intake=training.intake,
        radio_map=radio_map,
        storey_names=training.storey_names,
        projection=projection_of(labels),
        weights=weights,
        usual_mismatch=usual_mismatch,
        fallback=_fallback(radio_map, training.silent),
        areas=areas,
        place_areas=place_areas,
        place_errors=pd.Series(errors).groupby(truth).mean().reindex(range(len(place_areas))).to_numpy(),
        calibration=calibrate(
            errors / found.spreads, chances, areas.locate(*guessed), areas.locate(*true), mismatch
        ),
    )
