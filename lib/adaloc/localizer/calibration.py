"""From what the belief expects to what happened in cross-validation: radius, confidence and sets of areas."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from adaloc.localizer.features import CONDITIONS

LEVELS = np.linspace(0, 1, 1001)
DOUBT_LIMITS = (0.65, 0.75)  # a site's limit is the 99.5th percentile of its samples, within these
NOVELTY_DOUBT = 0.3  # low enough that a familiar scan stays known among many new access points
WIDENING = np.isin(CONDITIONS, ["always", "sparsity", "contradiction"])  # what the spread cannot foresee
RADIUS_PULL, ODDS_PULL = 0.001, 2.0  # towards no widening; and towards the belief's own probability
# Factors of the radius. Other days and phones are harder than their imitations, but a held-out standing spot
# leaves a wider gap than users meet.
NEW_DAY, HELD_OUT_SPOT = 1.05, 0.95
CAUGHT, RELIEF_RANGE = 0.75, (-1, 8)  # the share of a held-out floor to doubt; log odds to spare for that
REFUNDS = np.linspace(0, 1, 21)  # shifts of the log odds
# The log odds, by CONDITIONS, that a scan is from ground that was never surveyed, such as another floor.
UNSURVEYED = np.array([-3.21, 10.42, 0.0, 0.0, -2.22, -1.27, 7.41])


def _ranked(chances: np.ndarray, named: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each scan's areas, the named one first and then by probability, and the probability ahead of each."""
    is_named = np.arange(chances.shape[1]) == named[:, None]
    order = np.argsort(-(chances + 2.0 * is_named), axis=1, kind="stable")
    ranked = np.take_along_axis(chances, order, axis=1)
    return order, (ranked.cumsum(axis=1, dtype=float) - ranked).round(6).clip(0, 1)


def logit(chances: np.ndarray) -> np.ndarray:
    """Log odds, kept finite."""
    chances = np.clip(chances, 0.002, 0.998)
    return np.log(chances / (1 - chances))


def _expit(odds: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(odds / 2)) / 2


def _weighted(table: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return (table * weights).sum(axis=1)  # unlike a matrix product, it rounds alike in any batch


def confidences(
    odds: np.ndarray, chances: np.ndarray, conditions: np.ndarray, unsurveyed: np.ndarray
) -> np.ndarray:
    """The chance that the named area or room is right, from the belief's `chances` of it and `hit_odds`."""
    right = _expit(_weighted(np.column_stack([logit(chances), conditions]), odds))
    return right * _expit(-_weighted(conditions, unsurveyed))


@dataclass(frozen=True, eq=False)
class Calibration:
    """`widening` scales a belief's spread by CONDITIONS, and `area_odds` and `room_odds` are `hit_odds`.

    The rest are conformal scores at LEVELS: `ratios` of error to widened spread, and `depths`, the
    probability of the areas that were ranked ahead of the true one.
    """

    widening: np.ndarray
    ratios: np.ndarray
    depths: np.ndarray
    area_odds: np.ndarray
    room_odds: np.ndarray
    unsurveyed: np.ndarray
    doubt_limit: float

    def radii(self, spreads: np.ndarray, conditions: np.ndarray, level: float) -> np.ndarray:
        return spreads * np.exp(_weighted(conditions, self.widening)) * np.interp(level, LEVELS, self.ratios)

    def area_sets(self, chances: np.ndarray, named: np.ndarray, level: float) -> list[tuple[int, ...]]:
        """The named area, then the likeliest, until they hold `level`: more if the samples needed more."""
        order, ahead = _ranked(chances, named)
        sizes = (ahead <= max(level, np.interp(level, LEVELS, self.depths))).sum(axis=1)
        return [tuple(areas[:size].tolist()) for areas, size in zip(order, sizes, strict=True)]

    def knows(self, mismatch: np.ndarray, novelty: np.ndarray) -> np.ndarray:
        return mismatch + NOVELTY_DOUBT * novelty <= self.doubt_limit


def conformal_quantiles(scores: np.ndarray) -> np.ndarray:
    """At each of LEVELS the ⌈(n + 1)·level⌉-th score, or the largest."""
    ranks = np.ceil((len(scores) + 1) * LEVELS).astype(int).clip(1, len(scores))
    return np.sort(scores)[ranks - 1].astype(float)


def area_depths(chances: np.ndarray, named: np.ndarray, true: np.ndarray) -> np.ndarray:
    """The probability that the belief ranks ahead of each scan's true area."""
    order, ahead = _ranked(chances, named)
    return ahead[order == true[:, None]]


def minimized(loss: Callable[[np.ndarray], tuple], start: np.ndarray, pull: np.ndarray | float) -> np.ndarray:
    """The weights with the least `loss`, which gives a value and its gradient, pulled towards `start`."""
    from scipy.optimize import minimize  # only fitting needs it

    def pulled(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights = flat.reshape(start.shape)
        value, gradient = loss(weights)
        step = weights - start
        return value + (pull * step**2).sum(), (gradient + 2 * pull * step).ravel()

    best = minimize(pulled, start.ravel(), jac=True, method="L-BFGS-B", options={"maxiter": 40, "ftol": 1e-6})
    return best.x.reshape(start.shape)


def learn_widening(ratios: np.ndarray, conditions: np.ndarray) -> np.ndarray:
    """Quantile regression, at 0.9, of the log ratio of error to spread. The kink of its loss is rounded."""
    table, targets = conditions * WIDENING, np.log(ratios + 0.01)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        above = (targets - table @ weights) / 0.1
        return 0.1 * np.mean(np.logaddexp(0, above) - 0.1 * above), (0.1 - _expit(above)) @ table / len(above)

    return minimized(loss, np.zeros(len(CONDITIONS)), RADIUS_PULL * (np.arange(len(CONDITIONS)) > 0))


def hit_odds(chances: np.ndarray, conditions: np.ndarray, hits: np.ndarray) -> np.ndarray:
    """Logistic regression of the hits on the belief's log odds and the CONDITIONS."""
    table = np.column_stack([logit(chances), conditions])

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        odds = table @ weights
        return (np.logaddexp(0, odds) - hits * odds).sum(), (_expit(odds) - hits) @ table

    return minimized(loss, np.eye(table.shape[1])[0], ODDS_PULL)


def relieved(other_floors: np.ndarray) -> np.ndarray:
    """UNSURVEYED, with as much doubt as it takes to catch scans with the conditions of `other_floors`."""
    relief = np.quantile(other_floors @ UNSURVEYED, 1 - CAUGHT).clip(*RELIEF_RANGE)
    return UNSURVEYED - relief * np.eye(len(CONDITIONS))[0]


def refunded(
    odds: np.ndarray, unsurveyed: np.ndarray, chances: np.ndarray, conditions: np.ndarray, hits: np.ndarray
) -> np.ndarray:
    """`hit_odds` raised to make up for what these samples lose to the doubt about unsurveyed ground.

    This is for rooms. Areas are chosen on the samples, which flatters them by about as much as they lose.
    """
    shifted = [odds + shift * np.eye(len(odds))[1] for shift in REFUNDS]
    said = np.array([confidences(each, chances, conditions, unsurveyed).sum() for each in shifted])
    return shifted[np.argmin(np.abs(said - hits.sum()))]
