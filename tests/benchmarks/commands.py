"""Whole commands, as a user waits for them. `commands.py paper` also times the real-data notebooks."""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from timing import best, duration, heading, row

import adaloc
from adaloc.experiments import klus


def timed(name, *arguments, runs=1):
    line = [sys.executable, *(arguments if arguments[0] == "-c" else ("-m", "adaloc", *arguments))]
    row(name, duration(best(lambda: subprocess.run(line, check=True, capture_output=True), 3, runs)))


if __name__ == "__main__":
    home = Path.cwd()
    with TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["ADALOC_CACHE"] = folder + "/cache"
        heading("Commands", "command", "time")
        timed("`import adaloc`", "-c", "import adaloc", runs=3)
        timed("`adaloc --help`", "--help", runs=3)
        for name, site in (("1,000", {}), ("20,000", {"scans": 20_000, "buildings": 3, "floors": 4})):
            survey, _ = adaloc.simulate(**site, seed=11)
            survey.labels.join(survey.rss).to_csv("scans.csv", index=False)
            timed(f"`adaloc check`, {name} simulated scans", "check", "scans.csv", "--out", name, runs=2)
            timed(f"`adaloc fit`, {name} simulated scans", "fit", "scans.csv", "-o", "site.adaloc", runs=2)
            timed(f"`adaloc predict`, {name} simulated scans", "predict", "site.adaloc", "scans.csv", runs=3)
        timed("`adaloc run`, empty cache", "run")
        timed("`adaloc run 03` again, with another λ", "run", "03", "-p", "lambdas=[0.25]")
        if "paper" in sys.argv:
            real = ("--site", "tampere", "-p", f"datasets={klus.DATASETS}")
            timed("notebooks 01 to 04 on Tampere and Klus's sets, one seed, empty cache", "run", *real)
            timed("03 again, with another λ", "run", "03", *real[:2], "-p", "lambdas=[0.25]")
            timed("02 again, as after a change to a plot", "run", "02", *real[:2])
            timed("04 again, with `retime=false`", "run", "04", *real[2:], "-p", "retime=false")
        os.chdir(home)
