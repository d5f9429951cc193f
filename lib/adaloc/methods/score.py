"""The area classification score."""

import numpy as np
from numpy.typing import ArrayLike

from adaloc.errors import InputError

MIN_AREA = 1.0  # m²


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
    if not 0 <= lam <= 1:
        raise InputError(f"λ must lie between 0 and 1, found {lam}.")
    expressiveness = MIN_AREA / sizes**lam
    return float(np.sum(f1**mu * expressiveness * sizes) / total_area)
