"""The area classification score."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from adaloc.errors import InputError

MIN_AREA = 1.0  # m²


def exponents(lambdas: Any, mu: Any = 1) -> list[float]:
    """One λ or several as a list, after checking them and μ."""
    values = np.ravel(np.array(lambdas, dtype=object)).tolist()
    if not values or not all(isinstance(lam, Real) and 0 <= float(lam) <= 1 for lam in values):
        raise InputError(f"λ must be a number from 0 to 1, found {lambdas!r}.")
    if not (isinstance(mu, Real) and float(mu) >= 0):
        raise InputError(f"μ must be a number of 0 or more, such as 1 or 0.5; found {mu!r}.")
    return list(dict.fromkeys(values))


def acs(f1: ArrayLike, sizes: ArrayLike, *, total_area: float, lam: float, mu: float = 1) -> float:
    """Area classification score (Laska et al., Eq. 1 and 2) from each area's F1 and size in m².

    λ = 0 rewards reliable coverage, and λ = 1 many reliable areas.

    >>> acs([1.0, 0.5], [100, 100], total_area=200, lam=0)
    0.75
    """
    f1, sizes = np.asarray(f1, dtype=float), np.asarray(sizes, dtype=float)
    if f1.shape != sizes.shape or not (
        np.all((f1 >= 0) & (f1 <= 1)) and np.all(sizes > 0) and total_area > 0
    ):
        raise InputError("ACS needs an F1 from 0 to 1 and a size above 0 for each area, and a total above 0.")
    exponents(lam, mu)
    expressiveness = MIN_AREA / sizes**lam
    return float(np.sum(f1**mu * expressiveness * sizes) / total_area)
