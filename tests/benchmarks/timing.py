"""What the benchmarks share: a clock, the data sets at hand, and their tables in docs/timings/."""

import platform
import sys
from pathlib import Path
from time import perf_counter

import pandas as pd
from joblib import cpu_count

import adaloc
from adaloc.cache import processor
from adaloc.errors import UnavailableError

TIMINGS = Path(__file__).parents[2] / "docs" / "timings"
TWELVE = ["DSI1", "DSI2", "LIB1", "LIB2", *(f"TUT{n}" for n in range(1, 8)), "UJI1"]


def best(work, budget=0.3, runs=25):
    """The least time in seconds, of as many runs as fit the budget. Compile kernels beforehand."""
    times = []
    while len(times) < runs and sum(times) < budget:
        start = perf_counter()
        work()
        times.append(perf_counter() - start)
    return min(times)


def gigabytes(usage):
    """The peak memory in a process's resource usage."""
    return usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)


def available(names):
    """The sets that can be had, or the simulated campus if there is none."""
    sets = {}
    for name in names:
        try:
            sets[name] = adaloc.load_dataset(name)
        except UnavailableError as error:
            print(f"Left out {name}: {error}", file=sys.stderr)
    return sets or {"campus (simulated)": adaloc.load_dataset("campus")}


class Table:
    """One benchmark's rows. `ratio` is the peer's figure over adaloc's."""

    def __init__(self, name):
        self.name, self.rows = name, []

    def add(self, work, case, own, peers=None, unit="s"):
        for peer, value in (peers or {None: None}).items():
            ratio = value and value / own
            self.rows.append((work, case, unit, own, peer, value, ratio))
            beside = f"; {peer} {value:.3g} {unit}, {ratio:.3g}×" if peer else ""
            print(f"{work}, {case}: {own:.3g} {unit}{beside}", flush=True)

    def save(self):
        TIMINGS.mkdir(exist_ok=True)
        columns = ["work", "case", "unit", "adaloc", "peer", "peer_value", "ratio"]
        table = pd.DataFrame(self.rows, columns=columns).astype({"peer_value": float, "ratio": float})
        table.to_csv(TIMINGS / f"{self.name}.csv", index=False, float_format="%.4g")
        system = f"{platform.system()} with Python {platform.python_version()}"
        machine = f"These figures are from {cpu_count()} cores ({processor()}), on {system}.\n"
        (TIMINGS / "machine.txt").write_text(machine, "utf-8")
