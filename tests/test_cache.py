import importlib
import pickle
import shutil
import sys
from functools import partial

import pytest
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import adaloc
from adaloc import cache
from adaloc.folders import PACKAGE

CELL = """
import functools
from dataclasses import dataclass
import numba
import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
import adaloc

SCALE = 1.5
WEIGHTS = {"near": 21}

@functools.cache
def offset(step=31):
    return step + 41

@numba.njit
def compiled(x):
    return x + 51

@dataclass
class Settings:
    depth: int = 61

class Base(TransformerMixin, BaseEstimator):
    width = 71
    def transform(self, x):
        return np.sqrt(x) + 81

class Model(Base):
    def __init__(self, k=91):
        self.k = k
    @property
    def size(self):
        return 101
    @staticmethod
    def shrink(x):
        return x / 111
    def fit(self, x, y):
        self.inner_ = adaloc.KNNLocalizer(), Settings(), super().transform(x)
        return [SCALE * WEIGHTS["near"] * offset() * compiled(row) + 121 for row in x]
"""


def key_of_cell(source):
    scope = {"__name__": "__main__"}
    exec(source, scope)
    return cache.key(scope["Model"]())


@pytest.mark.parametrize("edit", ["1.5", "sqrt", *map(str, range(21, 131, 10))])
def test_any_edit_to_a_notebooks_model_changes_its_key(edit):
    edited = key_of_cell(CELL.replace(edit, "log" if edit == "sqrt" else "7"))
    assert edited and edited != key_of_cell(CELL)


def test_running_a_cell_again_keeps_its_key():
    assert key_of_cell(CELL) == key_of_cell("# a comment\nunrelated = 3\n" + CELL) is not None


@pytest.mark.parametrize(
    "model",
    [
        "import own_parts\ndef fit(): return own_parts.scale()",
        "def fit():\n    from own_parts import scale\n    return scale()",
    ],
)
def test_an_edit_to_a_module_that_a_model_uses_changes_its_key(tmp_path, monkeypatch, model):
    monkeypatch.syspath_prepend(tmp_path)
    keys = []
    for scale in (1, 1, 22):
        (tmp_path / "own_parts.py").write_text(f"def scale(): return {scale}")
        monkeypatch.delitem(sys.modules, "own_parts", raising=False)
        importlib.invalidate_caches()
        scope = {"__name__": "own_model"}
        exec(model, scope)
        keys.append(cache.key(scope["fit"]))
    assert keys[0] == keys[1] != keys[2] and all(keys)


def test_parameters_count_at_any_depth():
    def key(k, power):
        return cache.key(make_pipeline(FunctionTransformer(lambda x: x**power), KNeighborsRegressor(k)))

    assert key(1, 2) == key(1, 2) and len({key(1, 2), key(3, 2), key(1, 3), None}) == 4


def test_a_survey_is_keyed_by_its_content():
    survey, _ = adaloc.simulate(scans=30)
    before = cache.key(survey)
    assert (
        survey.rss is not None
        and cache.key(survey) == cache.key(pickle.loads(pickle.dumps(survey))) == before
    )
    survey.rss.iloc[0] -= 1
    assert cache.key(survey) != before


@pytest.mark.parametrize(
    ("file", "stale"),
    [
        ("methods/search.py", [True, True]),
        ("localizer/model.py", [False, True]),
        ("plots/maps.py", [False] * 2),
    ],
)
def test_only_code_that_a_fit_may_reach_is_part_of_its_key(tmp_path, monkeypatch, file, stale):
    def keys():
        return [cache.key(partial(model.fit)) for model in (adaloc.KNNLocalizer(), adaloc.Localizer())]

    before = keys()
    copy = shutil.copytree(
        PACKAGE, tmp_path / "adaloc", ignore=shutil.ignore_patterns("shipped", "__pycache__")
    )
    (copy / file).write_text((copy / file).read_text("utf-8") + "\nCHANGED = 1\n", "utf-8")
    monkeypatch.setattr(cache, "PACKAGE", copy)
    assert [key is None for key in keys()] == stale  # edited under a running kernel
    monkeypatch.setattr(adaloc, "_imported_at", float("inf"))
    assert all(keys()) and [old != new for old, new in zip(before, keys(), strict=True)] == stale
