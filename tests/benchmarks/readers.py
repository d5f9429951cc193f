"""`read_survey` on a wide and on a long CSV, beside `pandas.read_csv`."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from timing import Table, best

import adaloc


def write_wide(path, scans, access_points=520):
    """A column for each access point, as sparse as UJIIndoorLoc."""
    rng = np.random.default_rng(0)
    shape = (scans, access_points)
    table = pd.DataFrame(np.where(rng.random(shape) < 0.035, rng.integers(-100, -30, shape), 100))
    table = table.add_prefix("WAP").copy()
    table[["x", "y"]] = rng.uniform(0, 300, (scans, 2)).round(4)
    table[["floor", "building", "phone"]] = rng.integers(0, 4, (scans, 3))
    table["timestamp"] = 1_700_000_000 + np.arange(scans)
    table.to_csv(path, index=False)


def write_long(path, scans, access_points, heard=30):
    """A row for each reading. Scans hear the nearest of the access points, which have 60 m² each."""
    rng, side = np.random.default_rng(0), np.sqrt(60 * access_points)
    points = rng.uniform(0, side, (scans, 2)).round(2)
    metres, nearest = KDTree(rng.uniform(0, side, (access_points, 2))).query(points, heard)
    names = np.array([f"02:00:00:00:{n // 256:02x}:{n % 256:02x}" for n in range(access_points)])
    dbm = np.rint(-35 - 30 * np.log10(1 + metres) + rng.normal(0, 4, metres.shape)).astype(int)
    table = pd.DataFrame(points, columns=["x", "y"]).rename_axis("scan").loc[np.repeat(range(scans), heard)]
    table.assign(bssid=names[nearest.ravel()], rssi=dbm.ravel()).to_csv(path)


if __name__ == "__main__":
    table = Table("readers")
    with TemporaryDirectory() as folder:
        path = Path(folder, "scans.csv")
        for case, write in {
            "wide CSV, 20,000 simulated scans × 520": partial(write_wide, scans=20_000),
            "long CSV, 50,000 simulated scans × 15,000": partial(
                write_long, scans=50_000, access_points=15_000
            ),
        }.items():
            write(path)
            own, plain = (
                best(partial(read, path), budget=3, runs=3) for read in (adaloc.read_survey, pd.read_csv)
            )
            table.add("read", case, own, {"pandas.read_csv": plain})
    table.save()
