import json
import os
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from openpyxl import Workbook
from scipy.io import savemat

from adaloc.errors import InputError
from adaloc.projection import projection_of
from adaloc.readers.surveys import read_survey, reading


@pytest.fixture
def read(tmp_path):
    """Read a file whose lines are given with " / " between them."""

    def run(text, name="scans.csv", **options):
        (tmp_path / name).write_text(text.replace(" / ", "\n"), encoding="utf-8")
        return read_survey(tmp_path / name, **options)

    return run


def public(name):
    path = Path(os.environ.get("ADALOC_DATA", "data"), name)
    if not path.exists():
        pytest.skip(f"{name} is not in ADALOC_DATA")
    return path


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Title /  / x,y,AP1 / 1,2,-50 /  / 3,4,-6o", 'scans.csv, line 6, column "AP1": .* found "-6o"'),
        ("x,y,lobby / 1,2,-50 / 3,4,-6o / 5,6,-70", 'line 3, column "lobby"'),
        ("x,y,AP1 / 1,2,-50 / ,4,-60", 'line 3, column "x": expected a coordinate, found nothing'),
        ("x,y,AP1 / 1,2,55", "line 2.*dBm.*not_heard"),
        ("x,y,AP1 / 1,5,2,-50", "line 2: more than 3 cells"),
        ("x,y,AP1 / 1,2,-50 / 1,5,2,-50", "line 3: more than 3 cells"),
        ('x,y,AP1 / 1,2,-50 / 3,"4,-50 / 5,6,-50', "line 3: a quote"),
        ("x,y,floor,AP1 / 1,2,M,-50", "line 2.*--floor-name"),
        ("x,y,AP1,AP2 / 1,2,-50,100 / 5,-60,100", "line 3: expected 4 cells, found 3"),
        ('x,y,AP1,note / 1,2,-50 / 3,4,-60,"two / lines" / 5,6,-7x,', 'line 5, column "AP1"'),
        ("x,y,floor,AP1 / 1,2,1.5,-50", "expected a floor"),
        ("x,y,time,AP1 / 1,2,soon,-50", 'line 2, column "time"'),
        ("x,y,time,AP1 / 1,2,13/01/2024,-50 / 3,4,01/14/2024,-50", 'line 3, column "time"'),
        ("east,north,AP1 / 1,2,-50", "no position.*--column x="),
        ("x,y,user / 1,2,3", "no signals"),
        ("x,pos_x,y,AP1 / 1,2,3,-50", "could each be x"),
        ("x,y,AP1,AP1 / 1,2,-50,-60", "the same reading"),
        ("x,y,bssid,rss / 1,2,a,-50 / 1,2,a,-60", "line 3.*--column scan="),
        ("lon,lat,AP1 / 6.1,50.7,-50 / 0,0,-50 / 6.1,50.7,-60", "line 3.*within 1°"),
        ("-50,100 / -60,-70", "no header.*--coordinates"),
        ("1 48.1 11.5 02:00:00:00:00:00 -51 / 2 48.1 11.5 02:00:00:00:00:00 -52", "names its columns"),
        ("7:-61,9:-70 / 7:-63,9:-69,11:-80", "pairs a name with a value"),
        ("scan,x,y,bssid,signal / 1,1,2,a,100 / 1,1,2,b,35 / 2,3,4,a,70", "per cent"),
        ("x,y,bssid,rss / 1,2,3.04512E+11,-50", "spreadsheet.*3.04512E"),
        ("x,y,bssid,rss / 1,2,1122334455,-50 / 1,2,a0b1c2d3e4f5,-50", "spreadsheet.*1122334455"),
        ("scan,x,y,bssid,rss / 1,1,2,a,-50 / 1,11,2,b,-60", 'line 3, column "x".*first row of its scan'),
        ("x,y,bssid,rss" + "".join(f" / {n},2,AP{n % 5},-50" for n in range(30)), "a scan by itself"),
        ('x,y,AP1,note / 1,2,-50," / 3,4,-60,a / 5,6,-70,"', "line 2: a quote"),
        ("x,y,AP1 / 1,2,-50 / End of export", "line 3: expected 3 cells, found 1"),
        ("x y AP1 AP2 / 1 2 -50 -60 / 3 4 -60", "line 3: expected 4 cells, found 3"),
        ("x,y,AP1" + " / 1,2,-50" * 150 + " / 1,5,2,5,-50,5", "line 152: too many cells"),
        ("x,y,AP1 / 1,2,-5\0\0", "NUL"),
        ("x,y,time,AP1 / 1,2,Mon Jan 15 10:00:00 CST 2024,-50", "zone as an offset"),
        ("x,y,time,AP1 / 1,2,2.02401E+13,-50", "a date or time"),
        ("x,y,date,AP1 / 1,2,24-03-15,-50 / 1,2,24-03-16,-50", "year first"),
        ("x,y,date,AP1 / 1,2,3/4/2024,-50 / 1,2,3/5/2024,-50", "--month-first"),
        ("room,AP1 / hall,-50 / ,-60", "line 3.*a room"),
        ("x,y,AP1", "no rows"),
        ("", "empty"),
    ],
)
def test_errors_say_where_and_what(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("text", "named", "option", "column", "expected"),
    [
        ("x,y,AP1 / 1,2,0 / 3,4,-50", "--not-heard=0", {"not_heard": 0}, "AP1", [np.nan, -50]),
        ("x,y,AP1 / 1,2,0 / 3,4,-50", "--not-heard=100", {"not_heard": 100}, "AP1", [0, -50]),
        ("x,y,AP1,AP2 / 1,2,-105,-105 / 3,4,-50,-105", "=-105", {"not_heard": -105}, "AP1", [np.nan, -50]),
        ('x,y,AP1 / "1,234",2,-50', "--decimal", {"decimal": ","}, "x", [1.234]),
        ('x,y,AP1 / "1,234",2,-50', "--decimal", {"decimal": "."}, "x", [1234]),
        ("x_mm,y,AP1 / 2.500,2,-50", "--decimal", {"decimal": ","}, "x", [2.5]),
        ("x;y;AP1 / 2.500;2;-50,5", "--decimal", {"decimal": ","}, "x", [2500]),
        ("x,y,AP1 / 2.500,2,-50 / 640,2,-50", "--decimal", {"decimal": ","}, "x", [2500, 640]),
        ("x,y,AP1 / 1,2,-150 / 3,4,255", "not_heard", {"not_heard": [-150, 255]}, "AP1", [np.nan] * 2),
        ("room,e,n,AP1 / hall,1,2,-50", "--column x=", {"columns": {"x": None}}, "room", ["hall"]),
        ("x,y,AP1,lobby / 1,2,-50,-60", "--access-point", {"access_points": ["lobby"]}, "lobby", [-60]),
        ("x,y,AP1,lobby / 1,2,-50,-60", "--ignore", {"ignore": "lobby"}, "AP1", [-50]),
        ("x,y,floor,AP1 / 1,2,M,-50", "--floor-name", {"floors": {"M": 1}}, "floor", [1]),
        (
            "x,y,z,AP1 / 1,2,0,-5 / 1,2,1,-5 / 1,2,2,-5",
            "floor=",
            {"columns": {"floor": "z"}},
            "floor",
            [0, 1, 2],
        ),
        (
            "x,y,z,AP1 / 1,2,0,-5 / 1,2,1,-5 / 1,2,2,-5",
            "floor=",
            {"columns": {"floor": None}},
            "floor",
            [0] * 3,
        ),
        ("x,y,AP1 / 6.1,50.7,-5 / 6.1001,50.7,-5", "degrees", {"columns": {"x": "x"}}, "x", [6.1, 6.1001]),
        (
            "x,y,time,AP1 / 1,2,01/02/2024,-50 / 3,4,02/01/2024,-50",
            "--month-first",
            {"day_first": False},
            "time",
            pd.to_datetime(["2024-01-02", "2024-02-01"]),
        ),
    ],
)
def test_a_doubt_names_the_option_that_settles_it(read, text, named, option, column, expected):
    with pytest.raises(InputError, match=named):
        read(text)
    survey = read(text, **option)
    np.testing.assert_array_equal(survey.labels.join(survey.rss)[column], expected)


@pytest.mark.parametrize("names", [["AP1", "AP2"], ["=1+1", "eduroam"]])
def test_other_columns_never_become_access_points(read, names):
    others = "height,user,counter,note,noise,mag_z,heading,Bemerkung,steps"
    survey = read(
        f",x,y,{others},{','.join(names)} / 0,1,2,-30,7,1,ok,-95,-44,-90,,100,-50,100"
        " / 1,3,4,-30,7,2,,-96,-45,170,,0,100,-60"
    )
    assert survey.rss.columns.tolist() == names
    assert '"mag_z"' in " ".join(survey.notes)


def test_a_few_zeros_beside_another_mark_are_readings(read):
    survey = read("x,y,AP1,AP2 / 1,2,0,100" + " / 3,4,-50,100" * 20)
    assert survey.rss.loc[0, "AP1"] == 0


@pytest.mark.parametrize(
    ("titles", "cells", "expected"),
    [
        ("date,time", "31.01.2024,14:05", "2024-01-31 14:05"),
        ("time", "2024-01-31T14:05:00+02:00", "2024-01-31 12:05"),
        ("time", "1706709900123", "2024-01-31 14:05:00.123"),
        ("time", "20240131140500", "2024-01-31 14:05"),
        ("time", "20240131140500250", "2024-01-31 14:05:00.25"),
        ("time", "202401311405", "2024-01-31 14:05"),
        ("time", "20240131_140500", "2024-01-31 14:05"),
        ("time", "2024-01-31 14:05 UTC+2", "2024-01-31 12:05"),
        ("time", "2024-01-31 14:05:00 GMT-03:30", "2024-01-31 17:35"),
        ("time", "Wed Jul 31 14:05:00 CEST 2024", "2024-07-31 12:05"),
        ("time", "Wed Jan 31 14:05:00 PST 2024", "2024-01-31 22:05"),
        ("time", "Wed Jan 31 2024 14:05:00 GMT+0100 (Central European Standard Time)", "2024-01-31 13:05"),
        ("time", "2024-01-31T14:05+01:00[Europe/Paris]", "2024-01-31 13:05"),
        ("time", "2024-01-31 14-05-07", "2024-01-31 14:05:07"),
        ("time", "2024:01:31 14:05:07", "2024-01-31 14:05:07"),
        ("time", "45322.5", "2024-01-31 12:00"),
        ("time", "14:05", "1970-01-01 14:05"),
        ("time", "8/03/2019 6:47", "2019-03-08 06:47"),
    ],
)
def test_times(read, titles, cells, expected):
    assert read(f"x,y,AP1,{titles} / 1,2,-50,{cells}").labels["time"][0] == pd.Timestamp(expected)


def test_heights_become_floors_that_a_test_file_shares(read):
    train = read("x,y,z,AP1 / 1,2,-3,-50 / 1,2,1.1,-50 / 1,2,1.3,-50 / 1,2,4.5,-50 / 1,2,8,-50")
    assert train.labels["floor"].tolist() == [-1, 0, 0, 1, 2]
    assert read("x,y,z,AP1 / 1,2,8,-50", like=train).labels["floor"].tolist() == [2]


def test_nested_records(read):
    record = {"position": {"x": 1, "y": 2}, "gyro": {"x": 0.1, "z": -40}, "rss": {"lobby": -50}}
    survey = read(json.dumps(record), "scans.jsonl")
    assert survey.labels.join(survey.rss).iloc[0].tolist() == [1, 2, 0, 0, 0, -50]


def test_empty_labels_and_attributes_of_access_points_are_ignored(read):
    survey = read("x,y,z,floor,AP1,AP1_channel / 1,2,,,-50,11")
    assert survey.labels.join(survey.rss).iloc[0].tolist() == [1, 2, 0, 0, 0, -50]


def test_units_in_titles(read):
    assert read("x (cm),y_mm,AP1 / 150,2500,-50 dBm").labels.loc[0, ["x", "y"]].tolist() == [1.5, 2.5]


def test_files_in_degrees_agree(read):
    train = read("lon,lat,AP1 / 6.0676,50.7794,-50 / 6.0676,50.7803,-60")
    test = read("Latitude,Longitude,AP1 / 50.7803,6.0676,-60")
    assert np.hypot(*train.labels[["x", "y"]].diff().iloc[1]) == pytest.approx(100.12, abs=0.1)
    assert test.labels.iloc[0].equals(train.labels.iloc[1])


def test_like_holds_across_a_zone_edge(read):
    train = read("lon,lat,AP1 / -0.0001,51.48,-50")
    test = read("lon,lat,AP1 / 0.0001,51.48,-50", like=train)
    assert "like=" in " ".join(train.notes)
    assert projection_of(test.labels) == projection_of(train.labels)
    assert test.labels["x"][0] - train.labels["x"][0] == pytest.approx(13.9, abs=0.1)


def test_scans_without_labels(read):
    lines = [json.dumps(scan) for scan in ({"A4-2B-B0-11-0C-E2": -50}, {}, {"a4:2b:b0:11:0c:e2": -60})]
    survey = read(" / ".join(lines), "scans.jsonl", labelled=False)
    np.testing.assert_array_equal(survey.rss["a4:2b:b0:11:0c:e2"], [-50, np.nan, -60])
    assert read("scan,bssid,rss / s1,a,-50 / s2,a,-60", labelled=False).labels["scan"].tolist() == [
        "s1",
        "s2",
    ]
    assert read("-50,100 / 100,100", labelled=False).rss.shape == (2, 2)


def test_scan_numbers_that_start_again(read):
    survey = read("scan,x,y,mac,level / 1,0,0,a,-50 / 1,0,0,b,-51 / 1,5,0,a,-60")
    np.testing.assert_array_equal(survey.rss, [[-50, -51], [-60, np.nan]])


def test_a_year_of_two_digits_is_the_part_that_changes_least(read):
    for dates in (["23/11/30", "23/12/02"], ["30/11/23", "02/12/23"]):
        times = read("x,y,AP1,date" + "".join(f" / 1,2,-50,{date}" for date in dates)).labels["time"]
        assert times.tolist() == [pd.Timestamp("2023-11-30"), pd.Timestamp("2023-12-02")]


@pytest.mark.parametrize(
    "text",
    [
        "x,y,0a:0b:0c:0d:0e:01,0a:0b:0c:0d:0e:02 / 1,2,-50,-60 / 3,4,-70,",
        '"","x","y","X0a.0b.0c.0d.0e.01","X0a.0b.0c.0d.0e.02" / "1",1,2,-50,-60 / "2",3,4,-70,NA',
        "# x and y in m / # x y a:b:c:d:e:1 wifi-a:b:c:d:e:2 / 1  2 -50 -60 / 3  4 -70 nan",
        "x,y,Guest net 0a:0b:0c:0d:0e:01,0a:0b:0c:0d:0e:02 (dBm) / 1,2,-50,-60 / 3,4,-70,",
        "time,x,y,mac,rss / 10.01,1,2,{1},-50 / 10.40,1,2,{2},-60 / 14.02,3,4,{1},-70",
        "scan,x,y,mac,rss,level / 1,1,2,{1},-50,4 / 1,1,2,{2},-60,3 / 2,3,4,{1},-70,2",
        "x,y,mac,rss,type / 1,2,{1},-50,WIFI / 1,2,{2},-60,WIFI / 1,2,26201_7,-90,LTE / 3,4,{1},-70,WIFI",
    ],
)
def test_one_survey_as_programs_write_it(read, text):
    survey = read(text.format(None, "a:b:c:d:e:1", "0A-0B-0C-0D-0E-02"))
    assert survey.rss.columns.tolist() == ["0a:0b:0c:0d:0e:01", "0a:0b:0c:0d:0e:02"]
    np.testing.assert_array_equal(survey.rss, [[-50, -60], [-70, np.nan]])
    assert survey.labels[["x", "y", "floor"]].to_numpy().tolist() == [[1, 2, 0], [3, 4, 0]]


def test_level_is_a_floor_unless_it_is_signal_bars(read):
    survey = read("x,y,level,mac,rss / 1,2,1,a,-50 / 1,2,1,b,-60 / 1,2,2,a,-70")
    assert survey.labels["floor"].tolist() == [1, 2]
    record = {"x": 1, "y": 2, "level": 5, "wifi": [{"bssid": "a", "rssi": -50, "level": 3}]}
    survey = read(json.dumps(record), "scans.jsonl")
    assert (survey.labels["floor"][0], survey.rss["a"][0]) == (5, -50)


def test_rooms_walks_and_floor_names(read):
    survey = read("x,y,floor,room,walk,AP1 / 1,2,B1,007,w1,-50 / ,,G,hall,w2,-60")
    assert survey.labels[["room", "walk"]].to_numpy().tolist() == [["007", "w1"], ["hall", "w2"]]
    assert survey.labels["x"].isna().tolist() == [False, True]
    assert survey.labels.attrs["floor_names"] == {-1: "B1", 0: "G"}
    survey = read("location,AP1 / hall,-50")
    assert (survey.labels["room"][0], survey.has_positions) == ("hall", False)


@pytest.mark.parametrize(
    ("name", "text", "heard"),
    [
        ("scans.csv", "AP1,AP2 / , / -50,-60 / , /  / -70, / ,", [0, 2, 0, 1, 0]),
        ("scans.csv", ", / -50,-60 / , / -70,", [0, 2, 0, 1]),
        ("scans.csv", 'AP1 / -50 / "" / -60 / ', [1, 0, 1]),
        ("scans.csv", "AP1,AP2 / -50,100 / , / 100,100", [1, 0]),
        ("scans.csv", "scan,AP1,AP2 / 1,-50, / ,, / 2,,", [1, 0]),
        ("scans.csv", "scan,x,bssid,rss / 1,5,a,-50 / 1,?,b,-60 / 2,5,, / 3,5,a,-60", [2, 0, 1]),
        ("scans.jsonl", '{"rss": {}}', [0]),
        ("scans.jsonl", '{"wifi": []} / {"wifi": [{"mac": "a", "level": -50}]}', [0, 1]),
        ("scans.jsonl", '{"AP1": -50, "lobby": -60} / {"AP1": null} / {"lobby": -70}', [2, 0, 1]),
    ],
)
def test_one_row_for_each_scan_given(read, name, text, heard):
    assert read(text, name, labelled=False).scans.heard.tolist() == heard


def test_unnamed_columns_must_match_in_number(read, tmp_path):
    train = read("-50,-60,, / -55,,-70,", "a.csv", labelled=False)
    assert read("-50,,,", "b.csv", labelled=False, like=train).rss.shape == (1, 4)
    with pytest.raises(InputError, match=r"Expected 4 .* found 2"):
        read("-50,-60", "b.csv", labelled=False, like=train)
    with pytest.raises(InputError, match=r"a\.csv has 4 and b\.csv has 2"):
        read_survey(tmp_path, labelled=False)


def test_a_pair_with_floors_times_and_numbered_access_points(read, tmp_path):
    (tmp_path / "a_crd.csv").write_text("1,2,2\n3,4,6\n")
    (tmp_path / "a_tms.csv").write_text("20240131140500000\n20240131140600000\n")
    (tmp_path / "a_ids.csv").write_text("0101\n0102\n")
    with pytest.raises(InputError, match="floors or heights"):
        read("point,4,17,230 / 1,-50,-60,-70 / 2,-51,-61,-71", "a_rss.csv")
    survey = read_survey(tmp_path, columns={"floor": "z"})
    assert survey.rss.columns.tolist() == ["4", "17", "230"]
    assert (survey.labels["floor"].tolist(), survey.labels["time"].dt.minute.tolist()) == ([2, 6], [5, 6])
    assert read_survey(tmp_path, columns={"z": "z"}).labels["floor"].tolist() == [0, 1]


def test_folders_of_a_partitioned_table_are_columns(tmp_path):
    table = pd.DataFrame({"x": [1, 3], "y": 2, "floor": [1, 2], "building": "Main Hall", "AP1": -50})
    table.to_parquet(tmp_path / "scans", partition_cols=["building", "floor"])
    labels = read_survey(tmp_path / "scans").labels
    assert labels[["x", "floor", "building"]].to_numpy().tolist() == [
        [1, 1, "Main Hall"],
        [3, 2, "Main Hall"],
    ]


def test_hidden_sheets_formulas_and_errors_in_a_workbook(tmp_path):
    book, path = Workbook(), tmp_path / "scans.xlsx"
    for sheet, dbm in ((book.active, -50), (book.create_sheet("old"), "=-70")):
        sheet.append(["x", "y", "AP1"])
        sheet.append([1, 2, dbm])
    book["old"].sheet_state = "hidden"
    book.save(path)
    assert read_survey(path).rss["AP1"].tolist() == [-50]
    for cell, message in (("=-60", "cell C2: a formula without a value"), ("#REF!", "row 2.*#REF!")):
        book.active["C2"] = cell
        book.save(path)
        with pytest.raises(InputError, match=message):
            read_survey(path)


def test_degrees_under_other_names_get_a_hint_that_a_shell_takes(read, tmp_path):
    with pytest.raises(InputError, match="--column 'latitude=pos x' --column 'longitude=pos y' or"):
        read("pos x,pos y,AP1 / 48.1,11.5,-50 / 48.1001,11.5,-60")
    database = {"trainingMacs": [[-50], [-60]], "trainingLabels": [[48.1, 11.5], [48.1009, 11.5]]}
    savemat(tmp_path / "site.mat", {"database": database})
    with pytest.raises(InputError, match="look like degrees"):
        read_survey(tmp_path / "site.mat")
    labels = read_survey(tmp_path / "site.mat", columns={"latitude": "x", "longitude": "y"}).labels
    assert np.hypot(*labels[["x", "y"]].diff().iloc[1]) == pytest.approx(100, abs=0.2)


@pytest.mark.parametrize("name", ["scans.csv", "scans.jsonl"])
def test_memory_follows_the_readings(read, name):
    """As a table of scans × access points, these would take 128 MB."""
    row = "{0},0,AP{0},-50" if name == "scans.csv" else '{{"x": {0}, "y": 0, "AP{0}": -50}}'
    header = ["scan,y,bssid,rss"] if name == "scans.csv" else []
    text = " / ".join([*header, *map(row.format, range(4000))])
    tracemalloc.start()
    scans = read(text, name, labelled=False).scans
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (scans.shape, scans.dbm.nnz) == ((4000, 4000), 4000)
    assert peak < 30e6


def test_a_folder_with_other_files(read, tmp_path):
    (tmp_path / "walls.csv").write_text("x1,y1,x2,y2\n0,0,1,1")
    (tmp_path / "plan.png").write_bytes(b"")
    read("x,y,AP1,AP2 / 1,2,-50,-60", "a.csv")
    read("AP2,x,y / -70,3,4", "b.csv")
    survey = read_survey(tmp_path)
    np.testing.assert_array_equal(survey.rss, [[-50, -60], [np.nan, -70]])
    assert "plan.png" in survey.notes[0]
    read("x,y,floor,AP1 / 1,2,3,-50", "c.csv")
    with pytest.raises(InputError, match="no column for floor"):
        read_survey(tmp_path)


def test_a_pair_with_any_names(tmp_path):
    (tmp_path / "a.txt").write_text("-50 100\n100  -60\n")
    (tmp_path / "b.csv").write_text("1,2,0,-1,-0\n3,4,0,0,-0\n")
    survey = read_survey(tmp_path / "a.txt", coordinates=tmp_path / "b.csv")
    assert survey.labels["floor"].tolist() == [-1, 0]
    assert read_survey([tmp_path / "b.csv", tmp_path / "a.txt"]).rss.equals(survey.rss)
    (tmp_path / "b.csv").write_text("1,2\n")
    with pytest.raises(InputError, match=r"2 scans, but b\.csv has 1"):
        read_survey(tmp_path / "a.txt", coordinates=tmp_path / "b.csv")


def test_splits_of_a_mat_file(tmp_path):
    path, rss = tmp_path / "site.mat", np.array([[-50, 100], [100, -60]])
    places = np.array([[1, 2, 0, 0.9999, 1], [3, 4, 0, 0, 1]])
    tables = {"trainingMacs": rss, "trainingLabels": places, "testMacs": rss - 1 * (rss < 0)}
    savemat(path, {"database": tables | {"testLabels": 0 * places}})
    assert read_survey(path).labels["floor"].tolist() == [1, 0]
    assert read_survey(path, labelled=False).rss.loc[0, "WAP001"] == -51
    with pytest.raises(InputError, match="withholds"):
        read_survey(path, like=read_survey(path))


@pytest.mark.parametrize("suffix", [".xlsx", ".parquet", ".mat", ".zip", ".jsonl", ".csv", ".pdf"])
def test_damaged_files(tmp_path, suffix):
    path = tmp_path / f"scans{suffix}"
    path.write_bytes(np.random.default_rng(0).bytes(500))
    with pytest.raises(InputError, match=path.name):
        read_survey(path)


def test_size_limits(read, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="over 2,000,000 scans"):
        read("x,y,AP1" + "\n1,2,-5" * 2_000_200)
    with zipfile.ZipFile(tmp_path / "big.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("scans.csv", "0" * 100_000)
    monkeypatch.setitem(reading.LIMITS, "bytes unpacked", 10_000)
    with pytest.raises(InputError, match="10,000 bytes unpacked"):
        read_survey(tmp_path / "big.zip")


@pytest.mark.real_data
def test_tampere_pair_matches_its_mat_file():
    survey, expected = read_survey(public("Training_rss_21Aug17.csv")), read_survey(public("TUT3.mat"))
    assert survey.labels["floor"].value_counts().sort_index().tolist() == [226, 197, 139, 118, 17]
    assert survey.labels["floor"].equals(expected.labels["floor"])
    assert survey.rss.equals(expected.rss)


@pytest.mark.real_data
def test_uji_files():
    train = read_survey(public("trainingData.zip"))
    test = read_survey(public("validationData.csv"), like=train)
    assert (train.rss.shape, test.rss.shape) == ((19937, 520), (1111, 520))
    assert (train.rss == 0).sum().sum() == 137
    assert projection_of(train.labels) is None


@pytest.mark.real_data
def test_uts_file():
    survey = read_survey(public("UTS_test.csv"))
    assert survey.rss.equals(read_survey(public("UTS1_tstrss.csv")).rss)
    assert (survey.labels["floor"].min(), survey.labels["building"][0]) == (-3, "New IT")
