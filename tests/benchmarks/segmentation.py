"""LDCE against the plain transcription, as a pool, and on very large floors."""

import sys
import tracemalloc
from pathlib import Path

from timing import available, best, duration, heading, ratio, row

import adaloc
from adaloc.experiments.laska import STUDIES
from adaloc.methods.ldce import segmentation_pool

sys.path.append(str(Path(__file__).parents[1]))
from transcription import plain_ldce

STUDY = STUDIES["Tampere"]
SETTINGS = STUDY.ldce | {"min_members": 60, "stop_size": 100}


def large_floor(name, settings, **site):
    survey, plan = adaloc.simulate(seed=5, **site)
    ldce = adaloc.LDCE(**settings)
    seconds = best(lambda: ldce.fit(survey.rss, survey.labels, plan), runs=3)
    tracemalloc.start()
    ldce.fit(survey.rss, survey.labels, plan)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    row(
        name, f"{len(survey):,}", len(plan.walls), len(ldce.areas_), duration(seconds), f"{peak / 1e6:.0f} MB"
    )


if __name__ == "__main__":
    floor, plan = adaloc.load_floor("tampere" if "tampere" in available(["tampere"]) else "campus", floor=0)
    ldce, points = adaloc.LDCE(**SETTINGS), floor.labels[["x", "y"]]
    one = best(lambda: ldce.fit(floor.rss, floor.labels, plan))
    plain = best(lambda: plain_ldce(floor.rss, points, plan.walls, **SETTINGS), runs=1)
    pool = best(lambda: segmentation_pool(ldce, STUDY.pool, floor.rss, floor.labels, plan))
    heading(f"LDCE on {floor.title} with walls", "work", "adaloc", "peer", "ratio")
    row(
        "one fit, against the plain transcription",
        duration(one),
        duration(plain),
        f"{ratio(plain, one)} faster",
    )
    row("a pool of five, against one fit", duration(pool), duration(one), f"{ratio(pool, one)} the time")

    heading(
        "LDCE on one simulated floor", "case", "scans", "walls", "areas", "time", "peak memory, input aside"
    )
    sparse = SETTINGS | {"eps": 2}
    large_floor("small floor, eps = 2", sparse, scans=10_000, length=126, wings=6, access_points=60)
    large_floor(
        "ten times the floor, eps = 2", sparse, scans=100_000, length=420, wings=18, access_points=600
    )
    for name, settings in (("Table 1", SETTINGS), ("derived settings", {})):
        for scans in (10_000, 100_000):
            large_floor(
                f"300 × 180 m, {name}", settings, scans=scans, length=300, wings=10, access_points=500
            )
