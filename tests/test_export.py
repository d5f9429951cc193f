import io
import json

import numpy as np
import pandas as pd
import shapely

from adaloc.export import write_areas, write_csv
from adaloc.projection import Projection


def test_formulas_stay_text_and_numbers_stay_numbers():
    table = pd.DataFrame({"=a": ["=1+1", "-3", "<b>"], "x": [-1.5, 2, np.nan]}, index=["@b", "c", "-d"])
    stream = io.StringIO()
    write_csv(table, stream, index=True)
    assert stream.getvalue().splitlines() == [",'=a,x", "'@b,'=1+1,-1.5", "c,-3,2.0", "'-d,<b>,"]
    assert table.iloc[0, 0] == "=1+1"


def test_areas_have_size_and_f1_in_the_users_coordinates(tmp_path):
    projection, path = Projection(32), tmp_path / "areas.geojson"
    x, y = projection.to_metres(6.0676, 50.7794)
    write_areas(path, [shapely.box(x, y, x + 4, y + 5)] * 2, f1=[0.75, np.nan], projection=projection)
    first, second = json.loads(path.read_text())["features"]
    assert (round(first["properties"]["size_m2"], 3), first["properties"]["f1"]) == (20, 0.75)
    assert second["properties"]["f1"] is None
    assert shapely.geometry.shape(first["geometry"]).distance(shapely.Point(6.0676, 50.7794)) < 1e-7
