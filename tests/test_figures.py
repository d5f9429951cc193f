"""The committed results are complete, and follow from the present code."""

import json

import numpy as np
import pytest

import adaloc
from adaloc.experiments import klus, laska
from adaloc.experiments.claims import committed, read

FLOORS = [
    ("office", 0, "office-simulated"),
    ("tampere", 0, "tampere-floor-0"),
    ("tampere", 1, "tampere-floor-1"),
]


def assert_rows_stand(recomputed, path, keys, columns):
    both = recomputed.merge(read(path), on=keys, suffixes=("", "_committed"))
    assert len(both) == len(recomputed) > 0
    for column in columns:
        np.testing.assert_allclose(
            both[column], both[f"{column}_committed"], rtol=1e-5, atol=1e-9, err_msg=column
        )


def test_the_index_covers_both_papers_and_marks_what_is_simulated():
    index = read("index.csv")
    first, second = (index[index["paper"] == paper] for paper in ("laska", "klus"))
    assert set(first["item"]) == {
        *(f"Figure {n}" for n in range(1, 12)),
        *(f"Table {n}" for n in range(1, 5)),
    }
    assert set(second["item"]) == {
        "Figure 1",
        "Figure 2",
        *(f"Table {n}" for n in ("I", "II", "III", "IV", "V")),
    }
    assert first.loc[
        first["item"].isin(["Figure 4", "Figure 5", "Figure 6", "Figure 7", "Table 3"]), "simulated"
    ].all()
    assert (index["simulated"] == index["site"].str.contains("simulated")).all()
    assert all(committed(path).stat().st_size for path in index["path"])
    provenance = json.loads(committed("provenance.json").read_text("utf-8"))
    assert {name.split("-")[0] for name in provenance["notebooks"]} == set(index["notebook"])


@pytest.mark.real_data
@pytest.mark.parametrize(("site", "floor", "folder"), FLOORS)
def test_the_segmentations(site, floor, folder):
    here = laska.open_floor(site, floor=floor)
    shapes = laska.summary(laska.segment(here), here)
    assert_rows_stand(
        shapes, f"{folder}/segmentation_summary.csv", ["segmentation"], ["areas", "noise", "covered"]
    )
    pool = laska.summary(laska.segment(here, pool=True), here).assign(epoch=5, seed=0, **{"lambda": 0.0})
    keys = ["epoch", "segmentation", "seed", "lambda"]
    assert_rows_stand(pool, f"{folder}/acs_by_seed.csv", keys, ["areas", "covered"])


@pytest.mark.real_data
@pytest.mark.parametrize(("site", "floor", "folder"), FLOORS)
def test_the_rows_without_networks(site, floor, folder):
    table = laska.area_scores(
        laska.area_experiment(laska.open_floor(site, floor=floor), ["SVM", "k-NN (k=3)"])
    )
    keys = ["seed", "segmentation", "model"]
    assert_rows_stand(table, f"{folder}/area_scores_by_seed.csv", keys, ["mean", "accuracy", "f1"])


@pytest.mark.real_data
@pytest.mark.parametrize("name", ["LIB1", "LIB2", *(f"TUT{n}" for n in range(1, 8)), "UJI1", "UJI2"])
def test_the_neighbour_and_tree_rows_of_klus(name):
    sets = {name: list(adaloc.load_dataset(name))}
    sizes = ["train", "test", "floors", "positions"]
    assert_rows_stand(klus.describe(sets), "public-sets/datasets.csv", ["dataset"], sizes)
    rows = klus.sweep(sets, "position", ["1NN", "W11NN"], timed=False)
    keys = ["seed", "dataset", "building", "floor", "model"]
    assert_rows_stand(rows, "public-sets/position_sweep_by_floor.csv", keys, ["error"])
    if klus.scored_splits(sets):
        rows = klus.compare(sets, [["DT", "DT", "W3NN"]], timed=False)
        keys = ["seed", "dataset", "model"]
        assert_rows_stand(rows, "public-sets/cascades_by_seed.csv", keys, ["floor_hit", "mean_3d"])
