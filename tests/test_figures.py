"""The committed results are complete, and follow from the present code."""

import json

import numpy as np
import pandas as pd
import pytest
import shapely

from adaloc.experiments import cascades, scores, static, sweeps
from adaloc.experiments.claims import committed, read
from adaloc.experiments.segmentation import segmenter, summary
from adaloc.sources.sites import open_floor, open_sets


def assert_rows_stand(recomputed, path, keys, columns):
    both = recomputed.merge(read(path), on=keys, suffixes=("", "_committed"))
    assert len(both) == len(recomputed) > 0
    for column in columns:
        np.testing.assert_allclose(
            both[column], both[f"{column}_committed"], rtol=1e-5, atol=1e-9, err_msg=column
        )


def test_the_index_covers_both_papers_and_marks_what_is_simulated():
    index = read("index.csv")
    laska, klus = (index[index["paper"] == paper] for paper in ("laska", "klus"))
    assert set(laska["item"]) == {
        *(f"Figure {n}" for n in range(1, 12)),
        *(f"Table {n}" for n in range(1, 5)),
    }
    assert set(klus["item"]) == {
        "Figure 1",
        "Figure 2",
        *(f"Table {n}" for n in ("I", "II", "III", "IV", "V")),
    }
    assert laska.loc[
        laska["item"].isin(["Figure 4", "Figure 5", "Figure 6", "Figure 7", "Table 3"]), "simulated"
    ].all()
    assert (index["simulated"] == index["site"].str.contains("simulated")).all()
    assert all(committed(path).stat().st_size for path in index["path"])
    provenance = json.loads(committed("provenance.json").read_text("utf-8"))
    assert {name.split("-")[0] for name in provenance["notebooks"]} == set(index["notebook"])


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("site", "floor", "folder"),
    [("office", 0, "office-simulated"), ("tampere", 0, "tampere-floor-0"), ("tampere", 1, "tampere-floor-1")],
)
def test_segmentations_and_the_rows_without_networks(site, floor, folder):
    place = open_floor(site, floor=floor)
    segment = segmenter(place)
    shapes = summary(segment.require(place.survey), place.survey)
    assert_rows_stand(
        shapes, f"{folder}/segmentation_summary.csv", ["segmentation"], ["areas", "covered", "noise"]
    )
    table = scores.area_scores(static.area_experiment(place.survey, segment, ["SVM", "k-NN (k=3)"]))
    assert_rows_stand(
        table,
        f"{folder}/area_scores_by_seed.csv",
        ["seed", "segmentation", "model"],
        ["mean", "accuracy", "f1"],
    )

    pool = segmenter(place, pool=True)(place.survey)
    sizes = [(5, name, len(areas), shapely.union_all(areas).area) for name, areas in pool.items()]
    last = pd.DataFrame(sizes, columns=["epoch", "segmentation", "areas", "covered"]).assign(
        seed=0, **{"lambda": 0.0}
    )
    assert_rows_stand(
        last, f"{folder}/acs_by_seed.csv", ["epoch", "segmentation", "seed", "lambda"], ["areas", "covered"]
    )


@pytest.mark.real_data
@pytest.mark.parametrize("name", ["LIB1", "LIB2", *(f"TUT{n}" for n in range(1, 8)), "UJI1", "UJI2"])
def test_the_neighbour_and_tree_rows_of_klus(name):
    sets, left_out = open_sets([name, "office"])
    if left_out:
        pytest.skip(left_out[0])
    sets = {name: sets[name]}
    assert_rows_stand(
        sweeps.describe(sets),
        "public-sets/datasets.csv",
        ["dataset"],
        ["train", "test", "floors", "positions"],
    )
    rows = sweeps.sweep(sets, "position", ["1NN", "W3NN", "W11NN"], timed=False)
    assert_rows_stand(
        rows,
        "public-sets/position_sweep_by_floor.csv",
        ["seed", "dataset", "building", "floor", "model"],
        ["error"],
    )
    for train, test in cascades.scored_splits(sets).values():
        models = [("1NN",), ("W3NN",), ("DT", "DT", "W3NN")]
        rows = pd.DataFrame(
            {"model": " → ".join(stages)} | cascades.score(stages, train, test, 0, timed=False)
            for stages in models
        )
        assert_rows_stand(
            rows.assign(seed=0, dataset=name),
            "public-sets/cascades_by_seed.csv",
            ["seed", "dataset", "model"],
            ["floor_hit", "mean_3d"],
        )
