"""A survey written in any layout, format and spelling reads back the same."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from adaloc.readers.surveys import read_survey

FLOOR_NAMES = {-2: "B2", -1: "B1", 0: "G", 1: "1st", 2: "Level 2"}
TITLES = {
    "x": ["x", "X", "Pos_x", "x (m)"],
    "y": ["y", "Y", "Pos_y", "y [m]"],
    "z": ["z", "Height"],
    "floor": ["floor", "FLOOR", "Floor_ID", "Storey"],
    "building": ["building", "BUILDINGID"],
    "time": ["time", "TIMESTAMP"],
    "device": ["device", "Phone type"],
}
DATES = [
    "%Y-%m-%dT%H:%M:%SZ",
    "%d/%m/%Y %H:%M:%S",
    "%m/%d/%y %I:%M:%S %p",
    "%d.%m.%Y %H:%M:%S",
    "%d %b %Y %X",
]


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def make(rng):
    scans, count = rng.integers(6, 15), rng.integers(2, 7)
    names = sorted(rng.bytes(6).hex(":") for _ in range(count))
    rss = rng.integers(-98, -30, (scans, count)) + pick(rng, [0, 0.5])
    rss = np.where(rng.random(rss.shape) < 0.4, np.nan, rss)
    rss[-1], rss[2] = -50, np.nan  # every access point is heard once, and one scan hears nothing
    floors = rng.integers(-2, 3, scans)
    labels = {
        "x": rng.uniform(-50, 2000, scans).round(2),
        "y": rng.uniform(-50, 50, scans).round(2),
        "z": floors * 3.5,
        "floor": floors,
        "building": rng.choice(pick(rng, [[0, 3], ["Café Nord", "=1+1", "<b>", "A; B, C"]]), scans),
        "time": pd.Timestamp("2024-03-13") - pd.to_timedelta(np.arange(scans) * -90_001, unit="s"),
        "device": rng.choice(["Jürgen's phone", "007", 'Tab 10"'], scans),
    }
    return pd.DataFrame(rss, columns=names), pd.DataFrame(labels).astype({"time": "datetime64[us]"})


def respell(rss, labels, rng):
    spell = pick(rng, [str, str.upper, lambda name: name.replace(":", "-"), lambda name: f" {name} "])
    seconds = labels["time"].astype("datetime64[s]").astype(int)
    times = [seconds, seconds * 1000, *(labels["time"].dt.strftime(form) for form in DATES)]
    floors = pick(rng, [labels["floor"], labels["floor"].map(FLOOR_NAMES)])
    labels = labels.assign(time=pick(rng, times), floor=floors, user=-60, note="by the door")
    titles = {name: pick(rng, choices) for name, choices in TITLES.items()}
    return rss.rename(columns=spell), labels.rename(columns=titles)


def wide(rss, labels, rng):
    table = labels.join(rss.fillna(pick(rng, [100, np.nan, -110, -200])))
    return table[rng.permutation(table.columns)]


def long(rss, labels, rng):
    readings = rss.stack().rename_axis(["scan", "BSSID"]).rename("RSSI").reset_index()
    readings = readings[readings["RSSI"].notna() | ~readings["scan"].duplicated()]
    return readings.join(labels, on="scan").drop(columns=pick(rng, [[], ["scan"]]))


def save(table, stem, rng):
    path = stem.with_suffix(pick(rng, [".csv", ".csv", ".tsv", ".xlsx", ".parquet"]))
    if path.suffix == ".parquet":
        table.to_parquet(path, index=False)
    elif path.suffix == ".xlsx":
        with pd.ExcelWriter(path) as book:
            table.to_excel(book, index=False, startrow=pick(rng, [0, 2]))
            for row in book.sheets["Sheet1"].iter_rows():
                for cell in row:
                    cell.data_type = cell.data_type.replace("f", "s")  # =1+1 as typed text
    else:
        dialects = (
            [("\t", "."), ("\t", ",")] if path.suffix == ".tsv" else [(",", "."), (";", ","), (";", ".")]
        )
        delimiter, decimal = pick(rng, dialects)
        lines = table.to_csv(index=False, sep=delimiter, decimal=decimal).splitlines()
        lines.insert(2, pick(rng, ["", "  ", delimiter * (table.shape[1] - 1)]))
        text = "\n".join(pick(rng, [[], ["Survey of 2024, wing A", ""]]) + lines)
        encoding = pick(rng, ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
        path.write_text(text, encoding=encoding, newline=pick(rng, ["\n", "\r\n"]))
    return path


def save_records(rss, labels, stem, rng):
    shape = pick(
        rng,
        [
            lambda heard: heard,
            lambda heard: {"rss": heard},
            lambda heard: {"wifi": [{"BSSID": name, "level": dbm} for name, dbm in heard.items()]},
        ],
    )
    scans = (scan.dropna().to_dict() for _, scan in rss.iterrows())
    records = [label | shape(scan) for label, scan in zip(labels.to_dict("records"), scans, strict=True)]
    stem.with_suffix(".jsonl").write_text("\n".join(map(json.dumps, records)))
    return stem.with_suffix(".jsonl")


def write(rss, labels, stem: Path, rng):
    rss, labels = respell(rss, labels, rng)
    layout = pick(rng, [wide, wide, long, None])
    return save(layout(rss, labels, rng), stem, rng) if layout else save_records(rss, labels, stem, rng)


@pytest.mark.parametrize("seed", range(50))
def test_named_layouts(seed, tmp_path):
    rng = np.random.default_rng(seed)
    rss, labels = make(rng)
    parts = pick(rng, [[slice(None)], [slice(4), slice(4, None)]])
    state = rng.integers(1 << 32)  # the files of one survey spell dates one way
    paths = [
        write(rss[part], labels[part], tmp_path / f"part{number}", np.random.default_rng(state))
        for number, part in enumerate(parts)
    ]
    source = pick(rng, [paths, tmp_path, tmp_path / "all.zip"])
    if source == tmp_path / "all.zip":
        with zipfile.ZipFile(source, "w", zipfile.ZIP_DEFLATED) as archive:
            for path in paths:
                archive.write(path, f"site/{path.name}")

    survey = read_survey(source)

    pd.testing.assert_frame_equal(survey.rss, rss)
    pd.testing.assert_frame_equal(survey.labels, labels)


@pytest.mark.parametrize("seed", range(12))
def test_layouts_without_names(seed, tmp_path):
    rng = np.random.default_rng(seed)
    rss, labels = make(rng)
    places = labels[["x", "y", "z", "floor"]].assign(building=1)
    delimiter, decimal = pick(rng, [(",", "."), (";", ","), ("\t", ".")])
    dialect = {"header": False, "index": False, "sep": delimiter, "decimal": decimal}
    rss.fillna([100, np.nan, -110, -200][seed % 4]).to_csv(tmp_path / "a_rss.csv", **dialect)
    places.to_csv(tmp_path / "a_crd.csv", **dialect)
    database = {"trainingMacs": rss.fillna(100).to_numpy(), "trainingLabels": places.to_numpy()}
    savemat(tmp_path / "a.mat", {"database": database})

    for name in ("a_rss.csv", "a.mat"):
        survey = read_survey(tmp_path / name)
        np.testing.assert_array_equal(survey.rss, rss)
        pd.testing.assert_frame_equal(survey.labels, places)
