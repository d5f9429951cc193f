"""The final cascades against plain k-NN on the test splits (Klus et al., Table V and Figure 2)."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import pandas as pd

from adaloc.errors import InputError
from adaloc.experiments.papers import BENCHMARKS, CASCADES
from adaloc.experiments.sweeps import Sets, stopwatch, train_and_test
from adaloc.jobs import run_all
from adaloc.methods.cascade import Cascade
from adaloc.methods.knn import KNNLocalizer
from adaloc.methods.stages import NEIGHBOURS
from adaloc.metrics import evaluate
from adaloc.survey import Survey

TIMES = {"brute_force_s": "scikit-learn", "predict_s": "adaloc"}
COMPARED = ["building_hit", "floor_hit", "mean_2d", "mean_3d", *TIMES]


def scored_splits(sets: Sets) -> dict[str, tuple[Survey, Survey]]:
    """The training and test scans of the sets whose test positions are known."""
    splits = {name: train_and_test(given) for name, given in sets.items()}
    return {name: (train, test) for name, (train, test) in splits.items() if test.has_positions}


def score(stages: tuple[str, ...], train: Survey, test: Survey, seed: int, timed: bool) -> dict[str, float]:
    """The metrics of plain k-NN (one stage) or a cascade (three), and if `timed` its prediction times."""

    def fitted(search: str) -> Any:
        if len(stages) == 1:
            return KNNLocalizer(*NEIGHBOURS[stages[0]], search=search).fit(train.rss, train.labels)
        building, floor, position = stages
        return Cascade(building, floor, position, seed, search).fit(train.rss, train.labels)

    model = fitted("adaloc")
    result = evaluate(test.labels, model.predict(test.rss)).to_dict()
    for column, search in TIMES.items() if timed else ():
        timed_model = model if search == "adaloc" else fitted(search)
        _, result[column] = stopwatch(partial(timed_model.predict, test.rss), budget=0.3)
    return result


def compare(
    sets: Sets, cascades: Any = None, seeds: Sequence[int] = (0,), retime: bool = True
) -> pd.DataFrame:
    """Every metric of each benchmark and cascade on each test split.

    The first seed's prediction is timed twice: with scikit-learn's brute force as k-NN, and with ours.
    """
    cascades = CASCADES if cascades is None else cascades
    if isinstance(cascades, str) or any(isinstance(stages, str) or len(stages) != 3 for stages in cascades):
        raise InputError(f"Expected cascades as triples such as [[NN, NN, 1NN]], found {cascades!r}.")
    benchmarks = dict.fromkeys(
        [*BENCHMARKS, *(stages[-1] for stages in cascades if stages[-1] in NEIGHBOURS)]
    )
    models = [*((name,) for name in benchmarks), *map(tuple, cascades)]
    cases = [(name, stages, split) for name, split in scored_splits(sets).items() for stages in models]
    rows = []
    for seed in seeds:
        clock = seed == seeds[0]
        jobs = [partial(score, stages, *split, seed, clock) for _, stages, split in cases]
        done = run_all(jobs, "cascades", timed=clock, reuse=not (clock and retime), processes=True)
        for (name, stages, (train, _)), result in zip(cases, done, strict=True):
            benchmark = stages[-1] if stages[-1] in benchmarks else BENCHMARKS[0]
            keys = {"seed": seed, "dataset": name, "model": " → ".join(stages), "benchmark": benchmark}
            rows.append(keys | {"train": len(train)} | result)
    if not rows:
        raise InputError(
            "None of these data sets has test labels, so no cascade can be scored. Add one that has."
        )
    return pd.DataFrame(rows)


def normalized(rows: pd.DataFrame) -> pd.DataFrame:
    """Table V for each seed: benchmarks raw, cascades as ratios to them, then means over the sets."""
    keys = ["seed", "dataset", "model", "benchmark"]
    plain = rows["model"] == rows["benchmark"]
    reference = rows[keys].merge(rows[plain].drop(columns="model"), how="left")[COMPARED]
    table = rows[keys].assign(values=plain.map({True: "raw", False: "ratio"}))
    table[COMPARED] = rows[COMPARED].where(plain, rows[COMPARED] / reference.where(reference > 0), axis=0)
    means = table.groupby(["seed", "model", "benchmark", "values"], sort=False, as_index=False)[
        COMPARED
    ].mean()
    return pd.concat([table, means.assign(dataset="mean")], ignore_index=True)


def timings(sets: Sets, rows: pd.DataFrame, cascades: Any = None, retime: bool = True) -> pd.DataFrame:
    """The points of Figure 2. With under three data sets, thinned copies of the first supply more sizes."""
    splits = scored_splits(sets)
    if len(splits) >= 3:
        return rows
    train, test = next(iter(splits.values()))
    thinned = {f"1/{step}": [train.take(range(0, len(train), step)), test] for step in (3, 9)}
    return pd.concat([rows, compare(thinned, cascades, retime=retime)], ignore_index=True)
