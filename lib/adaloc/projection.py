"""Longitude and latitude to metres and back.

The projection is UTM on WGS 84. It depends only on the 6° zone, so files of one site that are read
separately agree, and its distances are right to 0.1%. The series are Krüger's, good to a millimetre.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

if TYPE_CHECKING:
    import pandas as pd

_N = 1 / (2 * 298.257223563 - 1)  # the ellipsoid's third flattening
_ECCENTRICITY = 2 * _N**0.5 / (1 + _N)
_RADIUS = 0.9996 * 6378137 / (1 + _N) * (1 + _N**2 / 4 + _N**4 / 64)
_ALPHA = (_N / 2 - 2 * _N**2 / 3 + 5 * _N**3 / 16, 13 * _N**2 / 48 - 3 * _N**3 / 5, 61 * _N**3 / 240)
_BETA = (_N / 2 - 2 * _N**2 / 3 + 37 * _N**3 / 96, _N**2 / 48 + _N**3 / 15, 17 * _N**3 / 480)
_DELTA = (2 * _N - 2 * _N**2 / 3 - 2 * _N**3, 7 * _N**2 / 3 - 8 * _N**3 / 5, 56 * _N**3 / 15)


def _series(coefficients: tuple[float, ...], angle: np.ndarray) -> Any:
    return sum(value * np.sin(2 * order * angle) for order, value in enumerate(coefficients, 1))


@dataclass(frozen=True)
class Projection:
    """One UTM zone.

    >>> x, y = Projection.around(6.0676, 50.7794).to_metres(6.0676, 50.7794)
    >>> round(float(x), -3), round(float(y), -3)
    (293000.0, 5629000.0)
    """

    zone: int
    south: bool = False

    @classmethod
    def around(cls, longitude: ArrayLike, latitude: ArrayLike) -> "Projection":
        """The zone in which most of these points lie."""
        zones = ((np.ravel(longitude) + 180) // 6 % 60).astype(int) + 1
        return cls(int(np.bincount(zones).argmax()), bool(np.median(np.ravel(latitude)) < 0))

    def __str__(self) -> str:
        return f"UTM zone {self.zone}{'S' if self.south else 'N'}"

    def to_dict(self) -> dict[str, Any]:
        """A form for JSON; `Projection(**form)` restores it."""
        return {"zone": self.zone, "south": self.south}

    def to_metres(self, longitude: ArrayLike, latitude: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """x (east) and y (north) in metres, from degrees."""
        east = np.radians(np.asarray(longitude, dtype=float) - (6 * self.zone - 183))
        sine = np.sin(np.radians(np.asarray(latitude, dtype=float)))
        t = np.sinh(np.arctanh(sine) - _ECCENTRICITY * np.arctanh(_ECCENTRICITY * sine))
        sphere = np.arctan2(t, np.cos(east)) + 1j * np.arctanh(np.sin(east) / np.hypot(1, t))
        plane = _RADIUS * (sphere + _series(_ALPHA, sphere))
        return plane.imag + 5e5, plane.real + 1e7 * self.south

    def to_degrees(self, x: ArrayLike, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Longitude and latitude, from metres. NaN stays NaN."""
        north, east = np.asarray(y, dtype=float) - 1e7 * self.south, np.asarray(x, dtype=float) - 5e5
        plane = north / _RADIUS + 1j * (east / _RADIUS)
        sphere = plane - _series(_BETA, plane)
        conformal = np.arcsin(np.sin(sphere.real) / np.cosh(sphere.imag))
        longitude = 6 * self.zone - 183 + np.degrees(np.arctan2(np.sinh(sphere.imag), np.cos(sphere.real)))
        return (longitude + 180) % 360 - 180, np.degrees(conformal + _series(_DELTA, conformal))


def projection_of(labels: Any) -> Projection | None:
    """The projection that made a labels frame's x and y from its longitude and latitude, or None.

    It is recovered from the columns themselves, so it survives any selection or copy of the rows.
    """
    names = ["longitude", "latitude", "x", "y"]
    if not set(names) <= set(getattr(labels, "columns", ())):
        return None
    rows = labels[names].dropna()
    if rows.empty:
        return None
    longitude, latitude, x, y = rows.iloc[0].to_numpy(dtype=float)
    if abs(longitude) > 180 or abs(latitude) >= 90:
        return None
    own = Projection.around(longitude, latitude).zone
    for zone in (own, own % 60 + 1, (own - 2) % 60 + 1):
        for south in (False, True):
            if np.allclose(Projection(zone, south).to_metres(longitude, latitude), (x, y), rtol=0, atol=0.01):
                return Projection(zone, south)
    return None


def with_degrees(table: "pd.DataFrame", projection: Projection | None) -> "pd.DataFrame":
    """The table with the longitude and latitude of its x and y; unchanged without a projection."""
    if projection is None:
        return table
    longitude, latitude = projection.to_degrees(table["x"], table["y"])
    return table.assign(longitude=longitude, latitude=latitude)
