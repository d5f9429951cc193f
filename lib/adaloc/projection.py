"""Longitude and latitude to metres and back.

The projection is UTM on WGS 84. It depends only on the 6° zone, so files of one site that are read
separately agree, and its distances are right to 0.1%.
"""

from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

if TYPE_CHECKING:
    import pandas as pd


@cache
def _utm(zone: int, south: bool) -> Any:
    from pyproj import Proj  # slow to import, and most surveys are in metres

    return Proj(proj="utm", zone=zone, south=south, datum="WGS84")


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

    def to_metres(self, longitude: ArrayLike, latitude: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """x (east) and y (north) in metres, from degrees."""
        return _utm(self.zone, self.south)(np.asarray(longitude, float), np.asarray(latitude, float))

    def to_degrees(self, x: ArrayLike, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Longitude and latitude, from metres. NaN stays NaN."""
        return _utm(self.zone, self.south)(np.asarray(x, float), np.asarray(y, float), inverse=True)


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
