import re

import numpy as np
import pandas as pd
import pytest
import shapely
from scipy import stats

import adaloc
from adaloc.experiments import claims, conclusions, laska, robustness
from adaloc.experiments.findings import MALL, PUBLIC, TAMPERE
from adaloc.experiments.statistics import grows, leaders, margins
from adaloc.export import read_csv
from adaloc.folders import SHIPPED


def scores(**models):
    """One seed's rows, with a unit for each of a model's values."""
    return pd.DataFrame(models).reset_index(names="unit").melt("unit", var_name="model").assign(seed=0)


def write(folder, path, table):
    (folder / path).parent.mkdir(exist_ok=True)
    table.to_csv(folder / path, index=False)


def judged(folder, start):
    table = conclusions.judge(conclusions.evidence(folder))
    return table[table["conclusion"].str.startswith(start)].squeeze()


@pytest.mark.parametrize(
    ("claimed", "tolerance", "better", "ours", "verdict"),
    [
        ("0.89", "± 0.02", "higher", 0.91, "reproduced"),
        ("0.89", "± 0.02", "higher", 0.911, "better"),
        ("0.89", "± 0.02", "higher", 0.86, "worse"),
        ("10", "± 20%", "lower", 8, "reproduced"),
        ("10", "± 20%", "lower", 7.9, "better"),
        ("10", "± 20%", "", 12.1, "differs"),
        ("0.3", "at most", "lower", 0.1, "reproduced"),
        ("0.3", "at most", "lower", 0.49, "worse"),
        ("DNN", "same", "", "DNN", "reproduced"),
        ("DNN", "same", "", "DNN ≈ SVM", "differs"),
    ],
)
def test_verdicts(claimed, tolerance, better, ours, verdict):
    assert claims.verdict(claimed, ours, tolerance, better) == verdict


def test_a_margin_is_the_paired_t_interval_and_copies_of_a_scan_add_nothing():
    first, second = np.random.default_rng(0).normal(size=(2, 9))
    low, high = stats.ttest_rel(first, second).confidence_interval()
    rows = scores(a=first, b=second)
    copies = pd.concat(rows.assign(group=rows["unit"], scan=copy) for copy in range(10))
    for pairs in (margins(rows, "value", ["unit"]), margins(copies, "value", ["group", "scan"])):
        assert pairs.loc[0, ["lead", "ci"]].tolist() == pytest.approx([(low + high) / 2, (high - low) / 2])


def test_seeds_that_disagree_widen_a_margin():
    rows = pd.concat(scores(a=[gap] * 9, b=[0] * 9).assign(seed=seed) for seed, gap in enumerate([1, 2, 6]))
    low, high = stats.ttest_1samp([1, 2, 6], 0).confidence_interval()
    assert margins(rows, "value", ["unit"]).loc[0, "ci"] == pytest.approx((high - low) / 2)


def test_a_ranking_names_the_models_within_noise_of_the_best():
    f1 = np.array([0.8, 0.9, 0.85, 0.95])
    rows = scores(CNN=f1 - 0.1, SVM=f1[::-1], DNN=f1 + 0.00002)
    assert leaders(margins(rows, "value", ["unit"])) == "DNN ≈ SVM"
    assert leaders(margins(rows, "value", ["unit"]), without=["SVM"]) == "DNN"
    assert leaders(margins(rows[rows["unit"] == 0], "value", ["unit"])) == "SVM ≈ DNN ≈ CNN"


def test_a_trend_must_be_beyond_noise():
    assert grows(range(10), [1, 0, 2, 3, 5, 4, 6, 7, 9, 8])[0]
    assert not grows(range(4), [1, 0, 2, 3])[0]


@pytest.mark.parametrize(
    ("leads", "verdict", "said"),
    [
        ((0.05, 0.05, 0.05, 0.05), "holds", "and on the mall with walks held out."),
        (
            (0.05, -0.05, 0.05, 0.05),
            "partly",
            "It is reversed with positions held out (DNN 75.0%, SVM 80.0%).",
        ),
        ((0.01, 0.01, -0.05, 0.01), "does not hold", "It is a tie under the paper's protocol"),
    ],
)
def test_a_conclusion_says_where_it_is_reversed(tmp_path, leads, verdict, said):
    for site, own in ((TAMPERE, leads[:2]), (MALL, leads[2:])):
        pairs = pd.DataFrame({"split": ["paper", "positions"], "lead": own, "ci": 0.02, "second_value": 0.8})
        pairs = pairs.assign(first="DNN", second="SVM", first_value=0.8 + pairs["lead"])
        write(tmp_path, f"{site}/comparisons.csv", pairs.assign(measure="accuracy", segmentation="broad"))
    row = judged(tmp_path, "The DNN beats")
    assert row["verdict"] == verdict and said in row["evidence"]


@pytest.mark.parametrize(("seconds", "verdict"), [(0.29, "holds"), (0.49, "does not hold")])
def test_a_saving_of_half_is_not_over_70_per_cent(tmp_path, seconds, verdict):
    times = pd.DataFrame({"model": ["1NN", "NN → NN → 1NN"], "brute_force_s": [1, seconds], "predict_s": 1})
    write(tmp_path, f"{PUBLIC}/cascades_by_seed.csv", times.assign(dataset="A"))
    row = judged(tmp_path, "The cascade cuts")
    assert row["verdict"] == verdict and row["evidence"].endswith("It is untested with positions held out.")


def test_what_the_results_lack_is_untested(tmp_path):
    assert set(conclusions.judge(conclusions.evidence(tmp_path))["verdict"]) == {"untested"}
    write(
        tmp_path,
        f"{TAMPERE}/area_scores.csv",
        claims.read(f"{TAMPERE}/area_scores.csv").query("model == 'SVM'"),
    )
    write(tmp_path, f"{TAMPERE}/position_scores.csv", pd.DataFrame({"model": ["k-NN"], "within_10_m": 0.5}))
    tested = claims.judge(tmp_path).query("verdict != @claims.UNTESTABLE")
    assert len(tested) == 10 and tested["claim"].str.contains("SVM").all()


def test_each_claim_counts_once():
    stated = claims.published("laska", "klus")
    assert stated["claim"].is_unique and stated.loc[stated["key"] != "", "key"].is_unique
    assert stated.loc[stated["key"] == "", "note"].all()


def test_the_committed_verdicts_follow_from_real_data_and_none_is_missing(tmp_path):
    ledger, tests = claims.judge(), conclusions.evidence()
    for name, table in {"claims": ledger, "evidence": tests, "conclusions": conclusions.judge(tests)}.items():
        stored = read_csv(claims.committed(f"{name}.csv"), dtype=str, keep_default_na=False)
        pd.testing.assert_frame_equal(table, stored, check_dtype=False)
    assert ledger.loc[ledger["tolerance"] != "", "ours"].all()
    assert "untested" not in set(tests["outcome"])
    sources = {*ledger["table"], *tests["path"]} - {""}
    assert not claims.read("index.csv").set_index("path").loc[list(sources), "simulated"].any()


@pytest.mark.real_data
def test_the_readmes_example_prints_the_documented_error(capsys):
    readme = (SHIPPED / "README.md").read_text("utf-8")
    exec(re.search(r"```python\n(.*?)```", readme, re.DOTALL)[1].replace('"campus"', '"TUT7"'), {})
    printed = float(re.search(r"mean_3d +([\d.]+)", capsys.readouterr().out)[1])
    assert printed == pytest.approx(float(re.search(r"`mean_3d` of ([\d.]+) m", readme)[1]), abs=0.01)


def test_a_grid_has_as_many_cells_as_ldce_and_covers_the_scans():
    survey, _ = adaloc.simulate(scans=300, seed=1)
    outline = shapely.box(*survey.labels[["x", "y"]].min(), *survey.labels[["x", "y"]].max())
    cells = robustness.grid_areas(survey, [outline] * 6, outline)
    assert len(cells) == 6 and shapely.area(cells) == pytest.approx(outline.area / 6)


@pytest.mark.parametrize(("split", "column"), [("paper", "accuracy"), ("positions", "accuracy_all")])
def test_comparisons_score_both_sides_as_the_static_analysis_does(split, column):
    site, models = laska.open_floor("office"), ["SVM", "k-NN (k=2)"]
    pairs = robustness.comparisons(site, models, split, folds=2).set_index(["first", "second"])
    results = laska.area_experiment(site, models, split=split, folds=2)
    expected = laska.area_scores(results).query("segmentation == 'broad'").set_index("model")[column]
    accuracy = pairs[pairs["measure"] == "accuracy"].loc[tuple(models)]
    assert [accuracy["first_value"], accuracy["second_value"]] == pytest.approx(expected.tolist())
    # A scan that either side lacked would drop out of its pair, and change the favourite's score.
    assert pairs.loc[[("area", "position"), ("LDCE", "grid")], "first_value"].tolist() == pytest.approx(
        [expected["SVM"]] * 2
    )


def test_the_last_contender_must_give_positions():
    with pytest.raises(adaloc.InputError, match="regressor"):
        robustness.comparisons(laska.open_floor("office"), ["k-NN (k=2)", "SVM"], "paper", folds=2)
