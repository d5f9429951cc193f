"""What must never change an answer: the order of rows or of named columns, and the index."""

import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import adaloc

SEEDS = range(2)
INDEXES = {
    "shuffled": lambda count, random: pd.Index(random.permutation(count)),
    "repeated": lambda count, random: pd.Index(random.integers(0, 5, count)),
    "text": lambda count, random: pd.Index([f"scan {number}" for number in random.permutation(count)]),
}
ORDERLESS = [
    adaloc.KNNLocalizer(),
    adaloc.KNNLocalizer(3, True, "sorensen", representation="powed"),
    adaloc.Localizer(),
]


def small_site(seed):
    survey, _ = adaloc.simulate(scans=130, floors=2, length=24, seed=seed)
    return survey.take(range(100)), survey.take(range(100, 130))


def assert_same(found, expected):
    pd.testing.assert_frame_equal(found.reset_index(drop=True), expected.reset_index(drop=True), atol=1e-6)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("model", ORDERLESS, ids=["1NN", "3NN", "Localizer"])
def test_no_order_of_rows_or_named_columns_changes_a_model(model, seed):
    random, (train, test) = np.random.default_rng(seed), small_site(seed)
    expected = clone(model).fit(train.rss, train.labels).predict(test.rss)
    rss, asked = (
        part.rss.sample(frac=1, random_state=random).sample(frac=1, axis=1, random_state=random)
        for part in (train, test)
    )
    found = clone(model).fit(rss, train.labels.loc[rss.index]).predict(asked)
    assert_same(found.loc[test.rss.index], expected)


@pytest.mark.parametrize("kind", ["shuffled", "repeated"])
@pytest.mark.parametrize("model", [*ORDERLESS[::2], adaloc.Cascade(floor="DT"), adaloc.TunedKNN()], ids=repr)
def test_no_index_changes_a_model(model, kind):
    random, (train, test) = np.random.default_rng(0), small_site(0)
    labels, truth = (
        part.labels[["x", "y", "z", "floor", "building"]].astype(float) for part in (train, test)
    )
    plain = clone(model).fit(train.rss, labels)
    index, asked = INDEXES[kind](len(train), random), INDEXES[kind](len(test), random)
    for rss, given in [
        (train.rss.set_axis(index), labels.to_numpy()),
        (train.rss.to_numpy(), labels.set_axis(index)),
    ]:
        fitted = clone(model).fit(rss, given)
        scans = test.rss.set_axis(asked) if isinstance(rss, pd.DataFrame) else test.rss.to_numpy()
        assert_same(fitted.predict(scans), plain.predict(test.rss))
        assert fitted.score(scans, truth.set_axis(asked)) == pytest.approx(plain.score(test.rss, truth))


@pytest.mark.parametrize("kind", INDEXES)
def test_no_index_changes_ldce(kind):
    floor = small_site(0)[0].select(floor=0)
    index, points = INDEXES[kind](len(floor), np.random.default_rng(0)), floor.labels[["x", "y"]]
    expected = adaloc.LDCE().fit(floor.rss, points).labels_
    assert np.array_equal(adaloc.LDCE().fit(floor.rss.set_axis(index), points.to_numpy()).labels_, expected)


@pytest.mark.parametrize("seed", SEEDS)
def test_no_order_or_index_changes_evaluate(seed):
    random, (train, test) = np.random.default_rng(seed), small_site(seed)
    found = adaloc.KNNLocalizer().fit(train.rss, train.labels).predict(test.rss)
    rows, expected = random.permutation(len(test)), adaloc.evaluate(test.labels, found)
    pairs = [(test.labels.iloc[rows], found.iloc[rows].iloc[:, ::-1]), (test.labels, found.iloc[rows])]
    for index in (make(len(test), random) for make in INDEXES.values()):
        pairs += [
            (test.labels.iloc[:, :5].to_numpy(), found.set_axis(index)),
            (test.labels.set_axis(index), found.to_numpy()),
        ]
    for labels, predictions in pairs:
        pd.testing.assert_series_equal(adaloc.evaluate(labels, predictions), expected)


def test_predict_writes_one_row_for_each_scan(tmp_path):
    random, (train, test) = np.random.default_rng(0), small_site(0)
    adaloc.Localizer().fit(train.rss, train.labels).save(tmp_path / "site.adaloc")
    rss = test.rss.sample(60, replace=True, random_state=random, ignore_index=True)  # with repeats
    silent = (random.random(60) < 0.2) | np.isin(np.arange(60), [0, 59])
    rss.loc[silent] = np.nan
    rss.to_csv(tmp_path / "scans.csv", index=False)
    command = [sys.executable, "-m", "adaloc", "predict", "site.adaloc", "scans.csv"]
    written = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout
    assert pd.read_csv(io.BytesIO(written))["x"].isna().tolist() == silent.tolist()
