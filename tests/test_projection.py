import json
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest

from adaloc.projection import Projection, projection_of, with_degrees


@pytest.mark.parametrize(
    ("degrees", "stored", "metres"),
    [
        ((6.07, 50.78), {"zone": 32, "south": False}, (293450.3145, 5629453.6691)),
        ((151.2, -33.88), {"zone": 56, "south": True}, (333530.0753, 6249691.2747)),
        ((-122.3, 47.6), {"zone": 10, "south": False}, (552619.0969, 5272080.8107)),
    ],
)
def test_agrees_with_kruegers_series_which_version_1_model_files_used(degrees, stored, metres):
    projection = Projection(**stored)
    assert Projection.around(*degrees) == projection
    np.testing.assert_allclose(projection.to_metres(*degrees), metres, rtol=0, atol=2e-3)
    np.testing.assert_allclose(projection.to_degrees(*metres), degrees, rtol=0, atol=2e-8)
    assert np.isnan(projection.to_degrees([np.nan], [np.nan])).all()


def test_is_recovered_from_labels_and_from_json():
    projection = Projection(56, south=True)
    labels = pd.DataFrame({"x": [np.nan, 333_000], "y": [np.nan, 6_249_000]})
    assert projection_of(labels) is None
    assert projection_of(with_degrees(labels, projection)) == projection
    assert projection_of(labels.assign(longitude=6.0, latitude=50.0)) is None
    assert Projection(**json.loads(json.dumps(asdict(projection)))) == projection
