import http.server
import json
import os
import threading
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import shapely
from PIL import Image, ImageDraw
from pyproj import Transformer

from adaloc.errors import InputError
from adaloc.methods.ldce.walls import count_walls
from adaloc.projection import Projection, with_degrees
from adaloc.readers.plans import read_plan
from adaloc.survey import Survey

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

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


def geojson(path, shapes, layers=None, **attributes):
    """Its features share one id, as they do after a merge."""
    rows = pd.DataFrame({"layer": layers or ["0"] * len(shapes), **attributes}, dtype=object).to_dict(
        "records"
    )
    features = [
        {"type": "Feature", "id": 1, "properties": row, "geometry": shape.__geo_interface__}
        for shape, row in zip(shapes, rows, strict=True)
    ]
    pytest.importorskip("pyogrio")
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def lines(layer, walls=ROOMS):
    return "".join("0 LINE 8 {} 10 {} 20 {} 11 {} 21 {} ".format(layer, *wall) for wall in walls)


def text(layer, words, x, y):
    return f"0 TEXT 8 {layer} 10 {x} 20 {y} 40 0.2 1 {words.replace(' ', '~')} "


def polyline(layer, *bounds):
    corners = "".join(f"10 {x} 20 {y} " for x, y in shapely.box(*bounds).exterior.coords[:4])
    return f"0 LWPOLYLINE 8 {layer} 90 4 70 1 {corners}"


def dxf(path, entities, units=6, block="", frozen="NONE"):
    """A drawing with a block B and a frozen layer. Spaces part its codes and values; ~ is a space in one."""
    pytest.importorskip("pyogrio")
    sections = {
        "HEADER": f"9 $INSUNITS 70 {units} ",
        "TABLES": f"0 TABLE 2 LAYER 0 LAYER 2 {frozen} 70 1 62 7 0 ENDTAB ",
        "BLOCKS": f"0 BLOCK 8 0 2 B 70 0 10 0 20 0 {block}0 ENDBLK ",
        "ENTITIES": entities,
    }
    codes = "".join(f"0 SECTION 2 {name} {content}0 ENDSEC " for name, content in sections.items())
    path.write_text(f"{codes}0 EOF ".replace(" ", "\n").replace("~", " "), "utf-8")
    return path


def survey_at(x, y, projection=None, floor=0):
    labels = pd.DataFrame({"x": np.ravel(x), "y": y, "z": 0.0, "floor": floor, "building": 0})
    return Survey(pd.DataFrame({"a": [-50.0] * len(labels)}), with_degrees(labels, projection))


def sizes(plan):
    return {name: round(room.area) for name, room in plan.rooms.items()}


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
    pyogrio = pytest.importorskip("pyogrio")
    convert = Transformer.from_crs(32632, 3857).transform
    lines = shapely.transform(LINES, lambda points: np.column_stack(convert(*(points + CORNER).T)))
    path = tmp_path / "plan.shp"
    pyogrio.raw.write(path, shapely.to_wkb(lines), [], [], geometry_type="LineString", crs="EPSG:3857")
    assert_two_rooms(read_plan(path, like=survey_at(*CORNER, ZONE)), CORNER)


def test_a_plan_in_degrees_is_stretched_without_turning_from_true_north(tmp_path):
    per_degree = 111_320 * np.array([np.cos(np.radians(50.78)), 1])
    path = geojson(
        tmp_path / "plan.geojson", shapely.transform(LINES, lambda at: at / per_degree + (6, 50.78))
    )
    np.testing.assert_allclose(
        read_plan(path, extent=(0, 20, 0, 10)).walls, sorted(ROOMS.tolist()), atol=1e-6
    )


@pytest.mark.parametrize(("code", "metres"), [(1, 0.0254), (4, 0.001), (5, 0.01), (10, 0.9144), (21, 0.3048)])
def test_a_dxf_is_read_in_its_unit_also_from_a_zip(tmp_path, code, metres):
    path = dxf(tmp_path / "plan.dxf", lines("A", ROOMS / metres), code)
    assert_two_rooms(read_plan(path))
    with zipfile.ZipFile(tmp_path / "plan.zip", "w") as archive:
        archive.write(path, "drawings/plan.DXF")
        archive.writestr("__MACOSX/drawings/._plan.DXF", "")
    assert_two_rooms(read_plan(tmp_path / "plan.zip"))


@pytest.mark.parametrize(
    ("code", "unit", "per_metre", "message"),
    [
        (0, "mm", 1000, "over 2000 m"),
        (4, "m", 1, "too small"),
        (1, "m", 1, "too small"),
        (2, "m", 1, "too small"),
    ],
)
def test_a_wrongly_declared_unit_is_named_and_can_be_given(tmp_path, code, unit, per_metre, message):
    path, like = dxf(tmp_path / "plan.dxf", lines("A", ROOMS * per_metre), code), survey_at(range(20), 5)
    with pytest.raises(InputError, match=f"{message}.*--unit.*--extent"):
        read_plan(path, like=like)
    assert_two_rooms(read_plan(path, like=like, unit=unit))
    assert_two_rooms(read_plan(path, like=like, extent="0,20,0,10"))


def test_a_link_in_a_plan_is_not_followed(tmp_path):
    asked = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        path = geojson(tmp_path / "plan.geojson", LINES)
        document = json.loads(path.read_text())
        link = {"type": "link", "properties": {"href": f"http://127.0.0.1:{server.server_port}/crs"}}
        document["crs"] = document["features"][0]["geometry"]["crs"] = link
        path.write_text(json.dumps(document))
        plan = read_plan(path)
        server.shutdown()
    assert_two_rooms(plan)
    assert not asked


def test_a_map_projection_in_feet(tmp_path):
    pyogrio, path = pytest.importorskip("pyogrio"), tmp_path / "plan.gpkg"
    feet = shapely.transform(LINES, lambda points: points / 0.3048)
    pyogrio.raw.write(path, shapely.to_wkb(feet), [], [], geometry_type="LineString", crs="EPSG:2227")
    assert_two_rooms(read_plan(path))


@pytest.mark.parametrize("inside", [2, 5])
def test_each_part_of_a_block_keeps_its_layer(tmp_path, inside):
    block = lines("A-WALL", ROOMS[:inside] - [7, 0, 7, 0]) + lines("A-FURN", [[-4, 5, 0, 5]])
    path = dxf(
        tmp_path / "plan.dxf", "0 INSERT 8 0 2 B 10 7 20 0 " + lines("A-WALL", ROOMS[inside:]), 6, block
    )
    assert_two_rooms(read_plan(path))
    assert_two_rooms(read_plan(path, layer="A-WALL"))


@pytest.mark.parametrize(
    "extra",
    [
        lines("OLD-WALLS", [[5, 0, 5, 10]]),
        lines("A-WALL-DEMO", [[5, 0, 5, 10]]),
        lines("Wall_dimensions", [[0, -4, 20, -4]]),
        "0 LINE 8 A-WALL 67 1 10 0 20 -4 11 20 21 -4 ",
        "0 DIMENSION 100 AcDbEntity 8 A-WALL 100 AcDbDimension 10 20 20 -4 11 10 21 -4 13 0 23 0 14 20 24 0 ",
        "0 DIMENSION 5 A1 100 AcDbEntity 8 A-WALL 100 AcDbDimension 2 B 10 20 20 -4 13 0 23 0 14 20 24 0 ",
    ],
    ids=["frozen", "demolished", "dimension layer", "on the sheet", "dimension", "dimension in a block"],
)
def test_what_is_not_built_is_no_wall(tmp_path, extra):
    block = lines("A-WALL", [[0, -4, 20, -4]])
    assert_two_rooms(read_plan(dxf(tmp_path / "a.dxf", lines("A-WALL") + extra, 6, block, "OLD-WALLS")))


@pytest.mark.parametrize(
    "told",
    [
        {"level": ["-1;0"] * 4 + ["0", "-1"]},
        {"Floor": [None] * 4 + ["G", "B1"]},
        {"layers": ["walls"] * 4 + ["walls level 0", "walls_level_-1"]},
    ],
)
def test_one_floor_is_taken_from_a_plan_of_several(tmp_path, told):
    path = geojson(tmp_path / "plan.geojson", [*LINES, shapely.LineString([(5, 0), (5, 10)])], **told)
    assert_two_rooms(read_plan(path, floor="G"))
    assert_two_rooms(read_plan(path, like=survey_at(5, 5)))
    assert [5, 0, 5, 10] in read_plan(path, like=survey_at(5, 5), floor=-1).walls.tolist()
    for like in (None, survey_at(5, 5, floor=3), survey_at([5, 6], 5, floor=[-1, 0])):
        with pytest.raises(InputError, match="has the floors"):
            read_plan(path, like=like)


def test_rooms_are_named_by_attributes(tmp_path):
    shapes = {
        "Ground floor": shapely.box(0, 0, 20, 10),
        "Lab": shapely.box(0, 0, 10, 10),
        "Booth": shapely.box(1, 1, 4, 4),
        "Café": shapely.MultiPolygon([shapely.box(10, 0, 20, 4), shapely.box(10, 6, 20, 10)]),
        None: shapely.box(10, 4, 20, 6),
        "Desk": shapely.box(5, 5, 7, 7),
    }
    layers = ["walls"] * 5 + ["outline", "a", "a", "b", "b", "furniture"]
    path = geojson(tmp_path / "a.geojson", [*THICK, *shapes.values()], layers, Name=[*"ABCDE", *shapes])
    assert_two_rooms(read_plan(path))
    assert sizes(read_plan(path)) == {"Lab": 91, "Booth": 9, "Café": 80}
    assert sizes(read_plan(path, extent=(0, 40.6, 0, 10.3))) == {"Lab": 182, "Booth": 18, "Café": 160}


def test_numbers_tell_rooms_apart_and_a_style_names_none(tmp_path):
    boxes = [shapely.box(x, 0, x + 4, 5) for x in range(0, 16, 4)]
    path = geojson(tmp_path / "a.geojson", boxes, name=["Office", "Office", "Lab", None], ref=[1, 2, None, 4])
    assert sizes(read_plan(path)) == dict.fromkeys(["1 Office", "2 Office", "Lab", "4"], 20)
    path = geojson(
        tmp_path / "a.geojson", boxes, ["indoor demo"] * 4, name=["3M", "2.0", "Cafe\u0301", "Café"]
    )
    assert sizes(read_plan(path)) == {"3M": 20, "2.0": 20, "Café": 40}
    assert read_plan(geojson(tmp_path / "b.geojson", boxes, name=["Style1"] * 4)).rooms == {}


@pytest.mark.parametrize("drawn", ["", polyline("A-AREA", 0, 0, 10, 10) + polyline("A-AREA", 10, 0, 20, 10)])
def test_rooms_are_named_by_the_text_inside_them(tmp_path, drawn):
    walls = lines("A-WALL", [*ROOMS[:4], [10, 0, 10, 4], [10, 5, 10, 10]]) + polyline("A-FURN", 4, 4, 6, 7)
    labels = text("T", "Lab", 5, 5) + text("T", "1.01", 5, 6) + text("T", "98.5 m2", 5, 4.5)
    labels += text("T", "Store", 15, 5) + text("T", "North", 30, 5) + text("A-DOOR", "D7", 11, 4)
    plan = read_plan(dxf(tmp_path / "plan.dxf", walls + drawn + labels))
    assert sizes(plan) == pytest.approx({"1.01 Lab": 100, "Store": 100}, abs=1)
    assert plan.rooms["Store"].contains(shapely.Point(19, 9))


@pytest.mark.parametrize(("version", "encoding"), [("AC1015", "cp1252"), ("AC1032", "utf-8")])
def test_cad_text_keeps_its_accents_and_loses_its_formatting(tmp_path, version, encoding):
    label = r"0 MTEXT 8 T 10 5 20 5 40 0.2 1 {\fArial|b1;Küche}\P98~m² "
    path = dxf(
        tmp_path / "plan.dxf", lines("Wände") + label, f"6 9 $ACADVER 1 {version} 9 $DWGCODEPAGE 3 ANSI_1252"
    )
    path.write_bytes(path.read_text("utf-8").encode(encoding))
    assert list(read_plan(path).rooms) == ["Küche"]


def test_a_broken_feature_is_not_dropped_in_silence(tmp_path):
    path = geojson(tmp_path / "plan.geojson", LINES)
    path.write_text(path.read_text().replace("20.0", "null", 1))
    with pytest.raises(InputError, match="1 of its features"):
        read_plan(path)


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
    ("paper", "ink"), [(np.uint8(255), 0), (np.uint16(60_000), 9_000), (np.float32(1), 0)]
)
@pytest.mark.parametrize("stroke", [1, 2, 6])
def test_an_image_cropped_to_its_walls_at_any_depth(tmp_path, paper, ink, stroke):
    pixels = np.full((300, 600), paper)
    pixels[:stroke] = pixels[-stroke:] = pixels[:, :stroke] = pixels[:, -stroke:] = ink
    pixels[:, 298 : 298 + stroke] = ink
    Image.fromarray(pixels).save(tmp_path / "plan.tif")
    plan = read_plan(tmp_path / "plan.tif", extent=(0, 20, 0, 10))
    assert count_walls([[-3, 4], [5, -3]], [[23, 6.1], [5.1, 14]], plan).tolist() == [3, 2]
    assert plan.outline.area == pytest.approx(200, rel=0.05)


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
    assert plan.rooms == {}  # every shape bears the name of its style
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
