"""Time, memory and file size of the Localizer, on the public sets at hand and on 200,000 simulated scans.

Run `python tests/benchmarks/localizer.py`. It fails if a target is missed.
"""

import resource
import subprocess
import sys
import time
from collections.abc import Callable
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.neighbors import KNeighborsRegressor

import adaloc
from adaloc.experiments.benchmark import PUBLIC_SETS
from adaloc.folders import data_folder
from adaloc.sources.datasets import DATASETS

LARGE = "200,000 simulated"
RACED = ("TUT4", "TUT6", "TUT7", "UJI1")  # the four largest


def seconds(job: Callable[[], object], repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def splits(name: str) -> tuple[adaloc.Survey, adaloc.Survey]:
    if name != LARGE:
        return adaloc.load_dataset(name)
    survey, _ = adaloc.simulate(scans=202_000, buildings=4, floors=5, devices=20)
    return survey.take(np.arange(len(survey)) % 101 > 0), survey.take(np.arange(len(survey)) % 101 == 0)


def measure(name: str) -> dict[str, float]:
    """In a process of its own, so that the peak memory, data included, is this set's."""
    train, test = splits(name)
    model = adaloc.Localizer()
    row = {"fit_s": seconds(lambda: model.fit(train.rss, train.labels))}
    row["peak_gb"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        1e9 if sys.platform == "darwin" else 1e6
    )
    scan = test.rss.iloc[0].dropna().to_dict()
    row["scan_ms"] = 1000 * seconds(lambda: model.predict(scan), 51)
    row["batch_s"] = seconds(lambda: model.predict(test.rss), 3)
    if name in RACED:
        known, asked = (survey.rss.fillna(-110).to_numpy() for survey in (train, test))
        for metric in ("manhattan", "euclidean"):
            brute = KNeighborsRegressor(1, algorithm="brute", metric=metric)
            brute.fit(known, train.labels[["x", "y"]])
            row[f"{metric}_s"] = seconds(lambda brute=brute: brute.predict(asked))
    with TemporaryDirectory() as folder:
        model.save(file := Path(folder, "model"))
        row["file_mb"] = file.stat().st_size / 1e6
        if name == "office" or name in RACED[-1:]:
            test.rss[:20].to_csv(scans := Path(folder, "scans.csv"), index=False)
            command = [sys.executable, "-m", "adaloc", "predict", str(file), str(scans)]
            row["command_s"] = seconds(lambda: subprocess.run(command, check=True, capture_output=True))
    return row


def main() -> None:
    at_hand = [
        name for name in PUBLIC_SETS if all((data_folder() / file).exists() for file in DATASETS[name].files)
    ]
    names = ["office", *at_hand, LARGE]
    with get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        table = pd.DataFrame(pool.map(measure, names, chunksize=1), index=names)
    print(table.round(2).to_string(na_rep=""))
    usual, large = table.drop(LARGE), table.loc[LARGE]
    missed = {
        "a fit in 30 s and 2 GB": ((usual.fit_s > 30) | (usual.peak_gb > 2)).any(),
        "200,000 scans in 10 minutes and 4 GB": large.fit_s > 600 or large.peak_gb > 4,
        "one scan in 5 ms": (usual.scan_ms > 5).any(),
        "batches faster than brute force": (usual.batch_s > usual.get("manhattan_s", np.inf)).any(),
        "files under 20 MB": (usual.file_mb > 20).any(),
        "adaloc predict in 4 s": (usual.command_s > 4).any(),
    }
    if any(missed.values()):
        sys.exit(f"Missed: {'; '.join(target for target, failed in missed.items() if failed)}.")


if __name__ == "__main__":
    main()
