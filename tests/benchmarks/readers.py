"""Time and memory of `read_survey` on a wide CSV, beside `pandas.read_csv`.

Run `python tests/benchmarks/readers.py`. It fails if a target is missed.
"""

import sys
import time
from collections.abc import Callable
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread

import numpy as np
import pandas as pd
import psutil

from adaloc.readers.surveys import read_survey

SCANS, ACCESS_POINTS = 20_000, 520


def wide_csv() -> tuple[str, str]:
    """The header and rows of a survey as sparse as UJIIndoorLoc."""
    rng = np.random.default_rng(0)
    shape = (SCANS, ACCESS_POINTS)
    rss = np.where(rng.random(shape) < 0.035, rng.integers(-100, -30, shape), 100)
    table = pd.DataFrame(rss).add_prefix("WAP").copy()
    table[["x", "y"]] = rng.uniform(0, 300, (SCANS, 2)).round(4)
    table[["floor", "building", "phone"]] = rng.integers(0, 4, (SCANS, 3))
    table["timestamp"] = 1_700_000_000 + np.arange(SCANS)
    header, _, rows = table.to_csv(index=False).partition("\n")
    return header + "\n", rows


def seconds(read: Callable[[Path], object], path: Path) -> float:
    start = time.perf_counter()
    read(path)
    return time.perf_counter() - start


def megabytes(path: Path) -> float:
    """How far reading raises the resident memory of a fresh process. Arrow's is hidden from tracemalloc."""
    process, reader = psutil.Process(), Thread(target=read_survey, args=(path,))
    before = peak = process.memory_info().rss
    reader.start()
    while reader.is_alive():
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.002)
    return (peak - before) / 1e6


def main() -> None:
    header, rows = wide_csv()
    results = []
    with TemporaryDirectory() as folder:
        path = Path(folder, "scans.csv")
        for copies, repeats in ((1, 10), (10, 3)):
            path.write_text(header + rows * copies)
            pairs = [(seconds(pd.read_csv, path), seconds(read_survey, path)) for _ in range(repeats)]
            with get_context("spawn").Pool(1) as fresh:
                results.append((SCANS * copies, *np.min(pairs, axis=0), fresh.apply(megabytes, (path,))))
    table = pd.DataFrame(results, columns=["scans", "read_csv s", "read_survey s", "peak MB"])
    table["ratio"] = table["read_survey s"] / table["read_csv s"]
    growth = (table.iloc[1] / table.iloc[0])[["read_survey s", "peak MB"]]
    print(table.round(3).to_string(index=False))
    print("Ten times the scans: {:.1f} times the time, {:.1f} times the memory".format(*growth))
    sys.exit(int(table["ratio"][0] > 1.5 or growth.max() > 13))


if __name__ == "__main__":
    main()
