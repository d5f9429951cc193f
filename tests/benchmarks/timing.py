"""What the benchmarks share: a clock, and Markdown tables."""

from time import perf_counter

import adaloc
from adaloc.errors import UnavailableError

TWELVE = ["DSI1", "DSI2", "LIB1", "LIB2", *(f"TUT{n}" for n in range(1, 8)), "UJI1"]


def best(work, budget=1.0, runs=9):
    """The least time in seconds, of as many runs as fit the budget. A quick first run only warms up."""
    times = []
    while len(times) < runs and (sum(times[1:]) < budget if times and times[0] < 10 else not times):
        start = perf_counter()
        work()
        times.append(perf_counter() - start)
    return min(times)


def available(names):
    """The sets that can be had, or the simulated campus if there is none."""
    sets = {}
    for name in names:
        try:
            sets[name] = adaloc.load_dataset(name)
        except UnavailableError as error:
            print(f"Left out {name}: {error}")
    return sets or {"campus (simulated)": adaloc.load_dataset("campus")}


def heading(title, *columns):
    print(f"\n## {title}\n\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|", flush=True)


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def duration(seconds):
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def ratio(theirs, ours):
    return f"{theirs / ours:.0f}×" if theirs > 10 * ours else f"{theirs / ours:.1f}×"
