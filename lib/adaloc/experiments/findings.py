"""Our side of each published claim, read from the tables that `make paper` writes.

Each function yields (key in published.csv, our value, the table that it came from).
"""

from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd

Read = Callable[[str], pd.DataFrame]
Findings = Iterator[tuple[str, Any, str]]

TAMPERE, PUBLIC = "tampere-floor-0", "public-sets"
RWTH_AREA = 1500  # m²


def _orderings(table: pd.DataFrame) -> Iterator[tuple[str, str]]:
    for row in table.itertuples():
        yield (
            f"{row.first}>{row.second}",
            "within noise" if row.within_noise else "better" if row.difference > 0 else "worse",
        )


def site(read: Read) -> Findings:
    facts = read(path := f"{TAMPERE}/site.csv").iloc[0]
    yield from (
        (key, facts[key], path)
        for key in ("scans", "devices", "floors", "densest", "training_share", "training_regions")
    )
    yield "extent", facts["bounding_box"] / RWTH_AREA, path
    yield "largest_merge", facts["largest_merge"], path


def static(read: Read) -> Findings:
    scores = read(path := f"{TAMPERE}/area_scores.csv").set_index(["segmentation", "model"])
    yield from (("/".join(key), value, path) for key, value in scores.stack().items())
    orders, rivals = read(ranks := f"{TAMPERE}/model_ranking.csv"), read(cuts := f"{TAMPERE}/rivals.csv")
    for name in ("broad", "fine"):
        own = scores.loc[name]
        accuracy, by_method = (
            own["accuracy"],
            rivals[rivals["segmentation"] == name].set_index("method")["accuracy"],
        )
        yield from ((f"{name}/best/{column}", own[column].idxmax(), path) for column in ("accuracy", "f1"))
        yield from ((f"{name}/best/{column}", own[column].idxmin(), path) for column in ("mean", "std"))
        yield f"{name}/cnn_gain", accuracy["CNN"] - accuracy["DNN"], path
        yield f"{name}/svm_below_knn", accuracy["SVM"] < accuracy.filter(like="k-NN").max(), path
        yield from (
            (f"{name}/{key}", word, ranks) for key, word in _orderings(orders[orders["segmentation"] == name])
        )
        yield f"{name}/beats_grid", by_method["LDCE"] > by_method["grid"], cuts
    near = read(path := f"{TAMPERE}/position_scores.csv").set_index("model").loc["DNN (reg)", "within_10_m"]
    yield "regressor_10_m", near, path
    yield "areas_safer", scores.loc[("broad", "DNN"), "accuracy"] >= near, path


def epochs(read: Read) -> Findings:
    for variant, folder in (("with walls", TAMPERE), ("without walls", f"{TAMPERE}-without-walls")):
        for row in read(path := f"{folder}/chosen_models.csv").to_dict("records"):
            yield f"{variant}/chosen/{row['epoch']}/{row['lambda']:g}", row["segmentation"], path
        table = read(path := f"{folder}/acs_by_seed.csv")
        areas, covered = (
            table.pivot_table(value, "epoch", "segmentation", fill_value=0) for value in ("areas", "covered")
        )
        acs, added = (
            table.pivot_table("acs", ["epoch", "lambda"], "segmentation"),
            areas.loc[2] - areas.loc[1],
        )
        last = areas.loc[5].sort_index(key=lambda names: names.str.split(":").str[1].astype(int))
        found = {
            **{f"first_areas/{name}": areas.loc[1, name] for name in ("15:40", "25:60")},
            "first_40:80": areas["40:80"].gt(0).idxmax(),
            "adds_most": added.idxmax(),
            "add_alike": added["15:40"] == added["25:60"],
            "finest_lower": acs.loc[(2, 0.5), ["5:20", "15:40", "25:60"]].idxmin() == "5:20",
            "rise_3": not (acs.loc[3] <= acs.loc[2]).loc[[0.5, 1]].any(axis=None),
            "covers_most": covered.loc[5].idxmax(),
            "granularities": last.diff().max() < 0,
        }
        yield from ((f"{variant}/{key}", value, path) for key, value in found.items())


def _paper_times(table: pd.DataFrame) -> pd.Series:
    """Prediction times as the paper took them: of the k-NN models only 1NN, by brute force."""
    return (
        table["brute_force_s"].fillna(table["predict_s"].where(~table.index.str.contains(r"\dNN"))).dropna()
    )


def sweeps(read: Read) -> Findings:
    sets = read(path := f"{PUBLIC}/datasets.csv")
    yield "multi_building", ", ".join(sets.loc[sets["buildings"] > 1, "dataset"]), path

    table = read(path := f"{PUBLIC}/building_sweep.csv").set_index("model")
    yield from ((f"misclassified/{model}", count, path) for model, count in table["misclassified"].items())
    yield "building/predict", table.loc["LSVM", "predict_s"] / table.loc["NN", "predict_s"], path
    yield "building/fit", table.loc["NN", "fit_s"] / table.loc["LSVM", "fit_s"], path
    yield "building/slowest", _paper_times(table)[["NN", "LSVM", "1NN"]].idxmax(), path

    table = read(path := f"{PUBLIC}/floor_sweep_means.csv").set_index("model")
    yield "floor/order", ", ".join(table["accuracy"].nlargest(3).index), path
    yield "floor/fastest", ", ".join(_paper_times(table).nsmallest(2).index), path
    yield "floor/dt_gap", table.loc["NN", "accuracy"] - table.loc["DT", "accuracy"], path
    yield from (
        (f"floor/{key}", word, f"{PUBLIC}/floor_ranking.csv")
        for key, word in _orderings(read(f"{PUBLIC}/floor_ranking.csv"))
    )

    table = read(path := f"{PUBLIC}/position_sweep.csv").set_index("model")
    yield "position/order", ", ".join(table["error"].nsmallest(2).index), path
    yield "position/fastest", _paper_times(table).idxmin(), path
    yield from ((f"position/{model}", error, path) for model, error in table["error"].items())
    yield from ((f"wins/{model}", wins / table["wins"].sum(), path) for model, wins in table["wins"].items())


def cascades(read: Read) -> Findings:
    ratios = read(path := f"{PUBLIC}/cascades.csv").set_index(["dataset", "model"])
    yield from (("/".join(key), value, path) for key, value in ratios.stack().items())
    timed = (
        read(path := f"{PUBLIC}/cascades_by_seed.csv")
        .dropna(subset="brute_force_s")
        .set_index(["model", "dataset"])
    )
    plain, seconds = timed.loc["1NN"], timed["brute_force_s"]
    yield "UJI1/speed_of_trees", seconds["DT → DT → W3NN", "UJI1"] / seconds["NN → NN → 1NN", "UJI1"], path
    yield "gain_grows", plain["train"].corr(seconds["1NN"] / seconds["NN → NN → 1NN"], "spearman") > 0.5, path
    yield "time_grows", plain["train"].corr(seconds["1NN"] / plain["scans"], "spearman") > 0.5, path


ALL = (site, static, epochs, sweeps, cascades)
