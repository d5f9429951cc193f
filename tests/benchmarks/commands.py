"""Whole commands, start-up included, as a user waits for them."""

import os
import subprocess
import sys
from contextlib import chdir
from multiprocessing import get_context
from tempfile import TemporaryDirectory

from timing import Table, best, gigabytes

import adaloc
from readers import write_long


def measure(*arguments, runs=1):
    """The seconds and the peak gigabytes of a command."""
    peaks = []

    def run():
        command = [sys.executable, "-m", "adaloc", *arguments]
        child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        if status:
            sys.exit(f"adaloc {' '.join(arguments)} failed.")
        peaks.append(gigabytes(usage))

    return best(run, budget=5, runs=runs), max(peaks)


if __name__ == "__main__":
    table = Table("commands")
    with TemporaryDirectory() as folder, chdir(folder):
        table.add("adaloc --help", "no input", measure("--help", runs=3)[0])
        survey, _ = adaloc.simulate(scans=1000, seed=11)
        survey.labels.join(survey.rss).to_csv("scans.csv", index=False)
        case = "1,000 simulated scans"
        table.add("adaloc fit", case, measure("fit", "scans.csv", "-o", "site.adaloc", runs=2)[0])
        table.add("adaloc predict", case, measure("predict", "site.adaloc", "scans.csv", runs=5)[0])
        table.add("adaloc check", case, measure("check", "scans.csv", "--out", "checked")[0])
        table.add("adaloc run --no-cache", "the simulated sites", measure("run", "--no-cache")[0])
        for access_points in (15_000, 30_000):
            with get_context("spawn").Pool(1) as apart:  # a child's peak memory starts from its parent's
                apart.apply(write_long, ("long.csv", 50_000, access_points))
            seconds, peak = measure("fit", "long.csv", "-o", "long.adaloc")
            case = f"long CSV, 50,000 simulated scans × {access_points:,}"
            table.add("adaloc fit", case, seconds)
            table.add("adaloc fit, peak memory", case, peak, unit="GB")
    table.save()
