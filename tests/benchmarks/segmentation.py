"""LDCE with derived settings as a floor fills up, and with the paper's settings on its own floor."""

from functools import partial

import numpy as np
from timing import Table, available, best

import adaloc
from adaloc.experiments.laska import STUDIES
from adaloc.methods.ldce import segmentation_pool


def simulated(scans, spots=None):
    """30 access points on 40 × 40 m, with path loss and 4 dB of noise; anywhere, or on a few spots."""
    rng = np.random.default_rng(0)
    access_points, points = rng.uniform(0, 40, (30, 2)), rng.uniform(0, 40, (scans, 2))
    if spots:
        points = points[rng.integers(spots, size=scans)]
    metres = np.linalg.norm(points[:, None] - access_points, axis=2)
    dbm = np.rint(-35 - 30 * np.log10(1 + metres) + rng.normal(0, 4, metres.shape))
    return np.where(dbm > -90, dbm, np.nan), points


if __name__ == "__main__":
    table = Table("segmentation")
    adaloc.LDCE().fit(*simulated(500))
    for layout, spots in (("spread over 40 × 40 m", None), ("on 20 spots", 20)):
        for scans in (5_000, 50_000):
            seconds = best(partial(adaloc.LDCE().fit, *simulated(scans, spots)), budget=2, runs=5)
            table.add("one fit, derived settings", f"{scans:,} simulated scans {layout}", seconds)

    floor, plan = adaloc.load_floor("tampere" if "tampere" in available(["tampere"]) else "campus", floor=0)
    study, scans = STUDIES["Tampere"], (floor.scans, floor.labels, plan)
    ldce = adaloc.LDCE(**study.ldce, min_members=60, stop_size=100)
    table.add("one fit with walls, Table 1", floor.title, best(partial(ldce.fit, *scans)))
    table.add("a pool of five", floor.title, best(partial(segmentation_pool, ldce, study.pool, *scans)))
    table.save()
