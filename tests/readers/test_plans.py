import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import shapely
from PIL import Image, ImageDraw

from adaloc.errors import InputError
from adaloc.methods.ldce.walls import count_walls
from adaloc.projection import Projection, with_degrees
from adaloc.readers.plans import read_plan
from adaloc.survey import Survey

# Two rooms of 10 × 10 m, side by side.
ROOMS = np.array(
    [[0, 0, 20, 0], [20, 0, 20, 10], [0, 10, 20, 10], [0, 0, 0, 10], [10, 0, 10, 10]], dtype=float
)
LINES = shapely.linestrings(ROOMS.reshape(-1, 2, 2))
THICK = shapely.buffer(LINES, 0.15, cap_style="square")
ZONE, CORNER = Projection(32), np.array([293_280, 5_629_390])


def assert_two_rooms(plan, corner=(0, 0)):
    starts = np.array([[5, 4], [5, 4], [-3, 4], [2, 2], [15, 4]]) + corner
    ends = np.array([[15, 6.1], [5.1, 14], [23, 6.1], [8, 8], [15.1, -3]]) + corner
    assert count_walls(starts, ends, plan).tolist() == [1, 1, 3, 0, 1]
    found = shapely.multilinestrings((plan.walls.reshape(-1, 2, 2) - corner).tolist())
    assert found.hausdorff_distance(shapely.multilinestrings(LINES)) < 0.25
    assert plan.outline.area == pytest.approx(200, rel=0.02)


def geojson(path, shapes, layers=None):
    features = [
        {"type": "Feature", "properties": {"layer": layer}, "geometry": shape.__geo_interface__}
        for shape, layer in zip(shapes, layers or ["0"] * len(shapes), strict=True)
    ]
    pytest.importorskip("pyogrio")
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def survey_at(x, y, projection=None):
    return Survey(pd.DataFrame({"a": [-50.0]}), with_degrees(pd.DataFrame({"x": [x], "y": [y]}), projection))


def public(name):
    path = Path(os.environ.get("ADALOC_DATA", "data"), name)
    if not path.exists():
        pytest.skip(f"{name} is not in ADALOC_DATA")
    return path


@pytest.mark.parametrize("header", [False, ["X1", "Y1", "X2", "Y2"]])
def test_segments_are_kept_exactly(tmp_path, header):
    pd.DataFrame(ROOMS).to_csv(tmp_path / "walls.csv", header=header, index=False, sep=";", decimal=",")
    assert sorted(read_plan(tmp_path / "walls.csv").walls.tolist()) == sorted(ROOMS.tolist())


@pytest.mark.parametrize(
    "shapes",
    [
        LINES,
        THICK,
        [shapely.union_all(THICK)],
        [shapely.union_all(THICK).boundary],
        [line.offset_curve(side) for line in LINES for side in (-0.1, 0.1)],
        [shapely.box(0, 0, 10, 10), shapely.box(10, 0, 20, 10)],
        [shapely.box(0, 0, 9.9, 10), shapely.box(10.1, 0, 20, 10)],
    ],
    ids=["lines", "polygons", "one polygon", "faces", "double lines", "rooms", "rooms apart"],
)
def test_a_wall_counts_once_however_it_is_drawn(tmp_path, shapes):
    assert_two_rooms(read_plan(geojson(tmp_path / "plan.geojson", shapes)))


def test_a_door_and_a_narrow_corridor_stay_open(tmp_path):
    walls = [shapely.box(0, 0, 4, 0.2), shapely.box(4.8, 0, 9, 0.2), shapely.box(0, 1.2, 9, 1.4)]
    plan = read_plan(geojson(tmp_path / "plan.geojson", walls))
    assert count_walls([[4.4, -1], [2, -1]], [[4.4, 0.7], [2, 3]], plan).tolist() == [0, 2]


def test_degrees_match_the_survey(tmp_path):
    placed = shapely.transform(THICK, lambda points: np.column_stack(ZONE.to_degrees(*(points + CORNER).T)))
    path = geojson(tmp_path / "plan.geojson", placed)
    assert_two_rooms(read_plan(path), CORNER)
    with pytest.raises(InputError, match="different coordinates"):
        read_plan(path, like=survey_at(5, 5))
    assert_two_rooms(read_plan(path, like=survey_at(5, 5), extent=(-0.15, 20.15, -0.15, 10.15)))


def test_a_shapefile_in_another_projection(tmp_path):
    pyogrio, pyproj = pytest.importorskip("pyogrio"), pytest.importorskip("pyproj")
    convert = pyproj.Transformer.from_crs(32632, 3857).transform
    lines = shapely.transform(LINES, lambda points: np.column_stack(convert(*(points + CORNER).T)))
    path = tmp_path / "plan.shp"
    pyogrio.raw.write(path, shapely.to_wkb(lines), [], [], geometry_type="LineString", crs="EPSG:3857")
    assert_two_rooms(read_plan(path, like=survey_at(*CORNER, ZONE)), CORNER)


def test_dxf_units(tmp_path):
    pytest.importorskip("pyogrio")
    lines = "".join("0 LINE 8 A 10 {} 20 {} 11 {} 21 {} ".format(*wall) for wall in ROOMS * 1000)
    drawing = (
        "0 SECTION 2 HEADER 9 $INSUNITS 70 {} 0 ENDSEC 0 SECTION 2 ENTITIES " + lines + "0 ENDSEC 0 EOF "
    )
    path = tmp_path / "plan.dxf"
    path.write_text(drawing.format(4).replace(" ", "\n"))
    assert_two_rooms(read_plan(path))
    path.write_text(drawing.format(0).replace(" ", "\n"))
    with pytest.raises(InputError, match="--extent"):
        read_plan(path)
    assert_two_rooms(read_plan(path, extent="0,20,0,10"))


def test_layers(tmp_path):
    shapes = [*LINES, shapely.box(3, 3, 7, 7)]
    assert_two_rooms(read_plan(geojson(tmp_path / "a.geojson", shapes, ["A-WALL"] * 5 + ["desks"])))
    path = geojson(tmp_path / "b.geojson", shapes, ["fabric"] * 5 + ["desks"])
    assert_two_rooms(read_plan(path, layer="Fabric"))
    with pytest.raises(InputError, match=r'"fabric", "desks".*--layer'):
        read_plan(path)
    with pytest.raises(InputError, match="Did you mean 'fabric'"):
        read_plan(path, layer="fabrik")


@pytest.mark.parametrize(("paper", "ink"), [("white", "black"), ("black", "yellow"), ((0, 0, 0, 0), "black")])
def test_an_image_with_axes(tmp_path, paper, ink):
    image = Image.new("RGBA", (1200, 600), paper)
    draw = ImageDraw.Draw(image)
    for x1, y1, x2, y2 in ROOMS:  # 40 pixels a metre, and off centre so that a flip would show
        draw.rectangle((40 * x1 + 194, 514 - 40 * y2, 40 * x2 + 205, 525 - 40 * y1), fill=ink)
    draw.rectangle((0, 0, 1199, 599), outline=ink)
    draw.line((600, 599, 600, 585), fill=ink, width=4)
    image.save(tmp_path / "plan.png")
    assert_two_rooms(read_plan(tmp_path / "plan.png", extent=(-5, 25, -2, 13)))


@pytest.mark.parametrize(
    ("name", "extent", "message"),
    [
        ("plan.png", None, "--extent"),
        ("plan.png", "0,200,0", "xmin, xmax, ymin, ymax"),
        ("plan.png", (0, 1, 0, 1), "cannot be read"),
        ("plan.csv", None, "x1, y1, x2, y2"),
        ("plan.kml", None, "plan.kml"),
        ("plan.pdf", None, "ends in"),
    ],
)
def test_errors(tmp_path, name, extent, message):
    (tmp_path / name).write_text("a,b\n1,2\n")
    with pytest.raises(InputError, match=message):
        read_plan(tmp_path / name, extent=extent)


@pytest.mark.real_data
def test_tampere_image():
    plan = read_plan(public("1OG.png"), extent=(0, 200, 0, 80))
    assert plan.walls.min() > 1  # neither ticks nor axes
    assert count_walls([[60, 2]], [[60, 6.5]], plan).tolist() == [1]


@pytest.mark.real_data
def test_each_rwth_wall_has_one_centre_line():
    pyogrio = pytest.importorskip("pyogrio")
    plan = read_plan(public("4og.kml"))
    drawn = shapely.from_wkb(pyogrio.raw.read(public("4og.kml"), layer="Waende", force_2d=True)[2])
    solid = shapely.union_all(shapely.transform(drawn, ZONE.to_metres, interleaved=False)).buffer(0.05)
    rng = np.random.default_rng(0)
    starts = rng.uniform(solid.bounds[:2], solid.bounds[2:], (3000, 2))
    ends = starts + rng.normal(0, 2, starts.shape)
    clear = ~shapely.dwithin(solid, shapely.points([starts, ends]), 0.3).any(axis=0)
    paths = shapely.linestrings(np.stack([starts, ends], axis=1))
    crossed = shapely.intersection(paths, solid)
    one = clear & (shapely.get_num_geometries(crossed) == 1) & (shapely.length(crossed) > 0)
    one &= shapely.length(crossed) < 1.2  # through a wall, not along one or through a junction
    counts = count_walls(starts, ends, plan)
    assert one.sum() > 200
    assert (counts[one] == 1).mean() > 0.95
    assert not counts[shapely.is_empty(crossed)].any()


@pytest.mark.real_data
def test_rwth_dxf():
    pytest.importorskip("pyogrio")
    starts, ends = (
        [[-7, 1], [0, 1], [1, 5], [0, 11], [0.2, -1.8]],
        [[-4, 1], [0, 4], [1, 7], [0, 14], [0.2, 0]],
    )
    assert count_walls(starts, ends, read_plan(public("e0.dxf"))).tolist() == [1, 1, 1, 1, 0]
