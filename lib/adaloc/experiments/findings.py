"""Our side of each published claim, from the tables that `make paper` writes.

Each function of `FINDINGS` takes one table, and yields keys of published.csv with our values.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from adaloc.experiments.statistics import grows, leaders, margins

Findings = Iterator[tuple[str, Any]]

TAMPERE, MALL, PUBLIC = "tampere-floor-0", "mall", "public-sets"
CASCADE = "NN → NN → 1NN"
FLOOR = ["dataset", "building", "floor"]


def stop_sizes(names: pd.Index) -> pd.Index:
    """The stop_size of each segmentation of a pool, such as "15:40"."""
    return names.str.split(":").str[1].astype(int)


def _cells(*keys: str) -> Callable[[pd.DataFrame], Findings]:
    """A table's every cell, under its row's `keys` and its column, as in "broad/DNN/f1"."""
    return lambda table: (("/".join(key), cell) for key, cell in table.set_index([*keys]).stack().items())


def _site(facts: pd.DataFrame) -> Findings:
    yield from facts.iloc[0].items()


def _area_rankings(table: pd.DataFrame) -> Findings:
    table = table[table["split"] == "paper"]
    yield "areas_safer", leaders(table.query("segmentation == 'broad' and measure == 'answer'"))
    for (name, measure), pairs in table.groupby(["segmentation", "measure"]):
        yield f"{name}/best/{measure}", leaders(pairs)
    for name, pairs in table[table["measure"] == "accuracy"].groupby("segmentation"):
        cnn = pairs.set_index(["first", "second"]).loc["CNN", :].loc["DNN"]
        yield f"{name}/no_cnn_gain", cnn["lead"] <= cnn["ci"]
        yield f"{name}/svm_or_knn", leaders(pairs, [*set(pairs["first"]) - {"SVM", "k-NN (k=2)"}])


def _regressor(scores: pd.DataFrame) -> Findings:
    yield "regressor_10_m", scores.set_index("model").loc["DNN (reg)", "within_10_m"]


def epochs(table: pd.DataFrame) -> Findings:
    """Section 6.3.2, by the paper's literal sum over whole polygons."""
    table = table.assign(
        model=table["segmentation"], acs=table["acs_literal"], covered=table["covered_literal"]
    )
    table = table.assign(run=table["seed"], seed=0)  # the runs are the only units here
    for (epoch, lam), rows in table.groupby(["epoch", "lambda"]):
        alone = rows["model"].nunique() == 1
        chosen = rows["model"].iloc[0] if alone else leaders(margins(rows, "acs", ["run"]))
        yield f"chosen/{epoch}/{lam:g}", chosen
    areas = table.pivot_table("areas", "epoch", "model", fill_value=0).sort_index(axis=1, key=stop_sizes)
    acs, added = table.pivot_table("acs", ["epoch", "lambda"], "model"), areas.loc[2] - areas.loc[1]
    finer = table.query("epoch == 2 and `lambda` == 0.5 and model in ['5:20', '15:40', '25:60']")
    yield from ((f"first_areas/{name}", count) for name, count in areas.loc[1].items())
    yield "first_40:80", areas["40:80"].gt(0).idxmax()
    yield "adds_most", added.idxmax()
    yield "add_alike", added["15:40"] == added["25:60"]
    yield "finest_lower", leaders(margins(finer, "acs", ["run"], lower=True))
    yield "rise_3", not (acs.loc[3] <= acs.loc[2]).loc[[0.5, 1]].any(axis=None)
    yield "covers_most", table.pivot_table("covered", "epoch", "model").loc[5].idxmax()
    yield "granularities", areas.loc[5].diff().max() < 0


def _building_sweep(table: pd.DataFrame) -> Findings:
    table = table.set_index("model")
    yield from ((f"misclassified/{model}", count) for model, count in table["misclassified"].items())
    yield "building/predict", table.loc["LSVM", "predict_s"] / table.loc["NN", "predict_s"]
    yield "building/fit", table.loc["NN", "fit_s"] / table.loc["LSVM", "fit_s"]


def _speeds(rows: pd.DataFrame, unit: list[str], fastest: bool = True) -> pd.DataFrame:
    """Margins in log prediction time as the paper took it: of the k-NN models only 1NN, by brute force."""
    seconds = rows["brute_force_s"].fillna(rows["predict_s"].mask(rows["model"].str.contains(r"\dNN")))
    return margins(rows.assign(time=np.log(seconds)), "time", unit, lower=fastest)


def _building_rankings(rows: pd.DataFrame) -> Findings:
    perfect = rows[rows["model"].isin(["NN", "LSVM", "1NN"])]
    yield "building/slowest", leaders(_speeds(perfect, FLOOR[:1], fastest=False))


def _floor_rankings(rows: pd.DataFrame) -> Findings:
    accuracy, speeds = margins(rows, "accuracy", FLOOR[:2]), _speeds(rows, FLOOR[:2])
    yield "floor/best", leaders(accuracy)
    yield "floor/second", leaders(accuracy, ["NN"])
    yield "floor/third", leaders(accuracy, ["NN", "LSVM"])
    yield "floor/fastest", leaders(speeds)
    yield "floor/second_fastest", leaders(speeds, ["DT"])


def _floor_sweep(table: pd.DataFrame) -> Findings:
    accuracy = table.set_index("model")["accuracy"]
    yield "floor/dt_gap", accuracy["NN"] - accuracy["DT"]


def _position_rankings(rows: pd.DataFrame) -> Findings:
    errors = margins(rows, "error", FLOOR, lower=True)
    yield "position/best", leaders(errors)
    yield "position/second", leaders(errors, ["1NN"])
    yield "position/fastest", leaders(_speeds(rows, FLOOR))


def _position_sweep(table: pd.DataFrame) -> Findings:
    for row in table.itertuples():
        yield f"position/{row.model}", row.error
        yield f"wins/{row.model}", row.wins / table["wins"].sum()


def _times(rows: pd.DataFrame) -> Findings:
    timed = rows.dropna(subset="brute_force_s").set_index(["model", "dataset"])
    plain, seconds = timed.loc["1NN"], timed["brute_force_s"]
    yield "gain_grows", grows(plain["train"], seconds["1NN"] / seconds[CASCADE])[0]
    yield "time_grows", grows(plain["train"], seconds["1NN"] / plain["scans"])[0]
    yield "UJI1/speed_of_trees", seconds["DT → DT → W3NN", "UJI1"] / seconds[CASCADE, "UJI1"]


FINDINGS: dict[str, Callable[[pd.DataFrame], Findings]] = {
    f"{TAMPERE}/site.csv": _site,
    f"{TAMPERE}/area_scores.csv": _cells("segmentation", "model"),
    f"{TAMPERE}/comparisons.csv": _area_rankings,
    f"{TAMPERE}/position_scores.csv": _regressor,
    f"{TAMPERE}/acs_by_seed.csv": epochs,
    f"{PUBLIC}/building_sweep.csv": _building_sweep,
    f"{PUBLIC}/building_sweep_rows.csv": _building_rankings,
    f"{PUBLIC}/floor_sweep_means.csv": _floor_sweep,
    f"{PUBLIC}/floor_sweep_rows.csv": _floor_rankings,
    f"{PUBLIC}/position_sweep.csv": _position_sweep,
    f"{PUBLIC}/position_sweep_by_floor.csv": _position_rankings,
    f"{PUBLIC}/cascades.csv": _cells("dataset", "model"),
    f"{PUBLIC}/cascades_by_seed.csv": _times,
}
