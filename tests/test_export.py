import io
import json
import os

import numpy as np
import pandas as pd
import pytest
import shapely
from pyproj import CRS

from adaloc.export import read_csv, replacing, write_areas, write_csv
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


def test_a_gis_opens_areas_in_metres_as_metres(tmp_path):
    pyogrio, path = pytest.importorskip("pyogrio"), tmp_path / "areas.geojson"
    write_areas(path, [shapely.box(0, 0, 4, 5), shapely.Polygon()])
    about = pyogrio.read_info(path)
    assert [axis.unit_name for axis in CRS(about["crs"]).axis_info] == ["metre", "metre"]
    assert (about["features"], about["total_bounds"]) == (2, (0, 0, 4, 5))


@pytest.mark.skipif(os.name != "posix", reason="needs file modes")
def test_a_new_file_follows_the_umask_and_an_old_one_keeps_its_mode(tmp_path):
    path, link, before = tmp_path / "a.csv", tmp_path / "link.csv", os.umask(0o002)
    try:
        write_csv(pd.DataFrame({"a": [1]}), path)
    finally:
        os.umask(before)
    assert path.stat().st_mode & 0o777 == 0o664
    path.chmod(0o600)
    link.symlink_to(path)
    write_csv(pd.DataFrame({"a": [2]}), link)
    assert path.stat().st_mode & 0o777 == 0o600 and path.read_text() == "a\n2\n"


def test_a_write_that_fails_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "model"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as temporary:
        temporary.write_text("ne")
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"


def test_guarded_text_reads_back_as_it_was(tmp_path):
    table = pd.DataFrame({"=name": ["-4% saved", "=1+1", "'quoted'", "plain"], "value": [-4, 1, 2, 3]})
    write_csv(table, tmp_path / "table.csv")
    assert "'-4% saved" in (tmp_path / "table.csv").read_text("utf-8")
    pd.testing.assert_frame_equal(read_csv(tmp_path / "table.csv"), table)
