import json
import os
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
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
