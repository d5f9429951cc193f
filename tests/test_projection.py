import json

import numpy as np
import pandas as pd
import pytest

from adaloc.projection import Projection, projection_of, with_degrees


@pytest.mark.parametrize(
    ("longitude", "latitude", "epsg"), [(6.07, 50.78, 32632), (151.2, -33.88, 32756), (-122.3, 47.6, 32610)]
)
def test_agrees_with_proj_and_inverts(longitude, latitude, epsg):
    projection = Projection.around(longitude, latitude)
    x, y = projection.to_metres(longitude, latitude)
    np.testing.assert_allclose(projection.to_degrees(x, y), (longitude, latitude), rtol=0, atol=2e-8)
    expected = pytest.importorskip("pyproj").Proj(epsg)(longitude, latitude)
    np.testing.assert_allclose((x, y), expected, rtol=0, atol=2e-3)


def test_is_recovered_from_labels_and_from_json():
    projection = Projection(56, south=True)
    labels = pd.DataFrame({"x": [np.nan, 333_000], "y": [np.nan, 6_249_000]})
    assert projection_of(labels) is None
    assert projection_of(with_degrees(labels, projection)) == projection
    assert projection_of(labels.assign(longitude=6.0, latitude=50.0)) is None
    assert Projection(**json.loads(json.dumps(projection.to_dict()))) == projection
