import zipfile

import numpy as np
import pandas as pd
import pytest

from adaloc import InputError, read_survey

START = 1_600_000_000_000  # 2020-09-13 12:26:40
A, B = "02:aa:00:00:00:01", "02:aa:00:00:00:02"


def mark(second, x, y):
    return f"{START + 1000 * second}\tTYPE_WAYPOINT\t{x}\t{y}"


def wifi(second, bssid, dbm, age=0, ssid="café"):
    now = START + 1000 * second
    return f"{now}\tTYPE_WIFI\t{ssid}\t{bssid}\t{dbm}\t5180\t{now - 1000 * age}"


WALK = [
    "#\tSiteID:s\tFloorId:77\tFloorName:B2",
    "#\tBrand:Acme\tModel:P 9\tAPILevel:27",
    wifi(1, A, -40),
    mark(30, 8, 20),  # out of order
    mark(10, 0, 0),
    f"{START}\tTYPE_GYROSCOPE\t0.1\t0.2\t0.3\t3",
    wifi(12, A, -50, ssid=""),
    wifi(12, B, -60, age=11),
    mark(14, 8, 0),
    wifi(18, B, -61, age=10, ssid='a "b'),
    wifi(31, B, -70),
]
GET_SENSOR_DATA = [
    "% Date of creation: Tue Mar 28 10:00:00 GMT+02:00 2017",
    "% WIFI data: 'WIFI;AppTimestamp(s);SensorTimeStamp(s);Name_SSID;MAC_BSSID;RSS(dBm);'",
    "POSI;0.0;1;40.0000;-3.0000;2;10",
    f"WIFI;5.0;904.5;a;b;{A};{{mhz}}-50",
    f"WIFI;5.0;880.0;net;{B};{{mhz}}-60",
    f"WIFI;10.0;909.5;net;{B};{{mhz}}-61",
    "POSI;20.0;2;40.0004;-3.0000;2;10",
    f"WIFI;25.0;924.5;net;{B};{{mhz}}-62",
    "POSI;30.0;3;40.0004;-3.0001;3;10",
]


def save(path, lines, **options):
    path.parent.mkdir(exist_ok=True)
    path.write_text("\n".join(lines) + "\n", **{"encoding": "utf-8"} | options)
    return path


@pytest.mark.parametrize("saved", [{}, {"newline": "\r\n"}, {"encoding": "utf-16"}, {"encoding": "cp1252"}])
def test_scans_lie_between_marks_and_lose_their_cached_readings(tmp_path, saved):
    survey = read_survey(save(tmp_path / "one.txt", WALK, **saved))
    labels = survey.labels[["x", "y", "floor", "device", "walk"]]
    assert labels.to_numpy().tolist() == [[4, 0, -2, "P 9", "one"], [8, 5, -2, "P 9", "one"]]
    assert survey.labels["time"][0] == pd.Timestamp("2020-09-13 12:26:52")
    np.testing.assert_array_equal(survey.rss[[A, B]], [[-50, np.nan], [np.nan, -61]])
    assert "2 of 4 scans" in survey.notes[0]


def test_scans_without_a_position_can_be_predicted(tmp_path):
    path = save(tmp_path / "one.txt", [line for line in WALK if "WAYPOINT" not in line])
    assert read_survey(path, labelled=False).rss.max(axis=1).tolist() == [-40, -50, -61, -70]
    with pytest.raises(InputError, match="No Wi-Fi scans between two marks"):
        read_survey(path)


@pytest.mark.parametrize("mhz", ["2412;", ""])
def test_get_sensor_data(tmp_path, mhz):
    path = save(tmp_path / "logfile.txt", [line.format(mhz=mhz) for line in GET_SENSOR_DATA])
    survey = read_survey(path)
    assert survey.labels["latitude"].tolist() == pytest.approx([40.0001, 40.0002], abs=1e-9)
    assert survey.labels.loc[0, ["floor", "building"]].tolist() == [2, 10]
    assert survey.labels["time"][0] == pd.Timestamp("2017-03-28 08:00:05")
    np.testing.assert_array_equal(survey.rss[[A, B]], [[-50, np.nan], [np.nan, -61]])
    assert len(read_survey(path, labelled=False)) == 3


def test_each_log_of_a_folder_or_zip_is_a_walk(tmp_path):
    site = tmp_path / "site"
    site.mkdir()
    paths = [
        save(site / "monday" / "walk.txt", WALK),
        save(site / "friday" / "walk.txt", WALK),
        save(site / "no_wifi.txt", [mark(0, 1, 1), mark(9, 2, 2)]),
        save(site / "floor_info.json", ['{"map_info": {"width": 30}}']),
    ]
    with zipfile.ZipFile(tmp_path / "site.zip", "w") as archive:
        for path in paths:
            archive.write(path, path.relative_to(site))
    for source in (site, tmp_path / "site.zip"):
        assert read_survey(source).labels["walk"].tolist() == ["friday/walk"] * 2 + ["monday/walk"] * 2


def test_a_damaged_record_is_named_unless_the_log_ends_there(tmp_path):
    cut = wifi(19, A, -50)[:-25]
    with pytest.raises(InputError, match=r"one\.txt, line 12"):
        read_survey(save(tmp_path / "one.txt", [*WALK, cut, WALK[-1]]))
    (tmp_path / "one.txt").write_text("\n".join([*WALK, cut]), encoding="utf-8")
    assert len(read_survey(tmp_path / "one.txt")) == 2
