"""Choose the Localizer's constants on the tasks of localizer_tasks.py, which use training splits alone.

python tests/benchmarks/localizer_constants.py fit                      # USUAL_WEIGHTS and UNSURVEYED
python tests/benchmarks/localizer_constants.py score features.RIDGE=0.05  # every task, with other constants
"""

import ast
import importlib
import os
import sys
import tempfile
from dataclasses import replace

if any("=" in argument for argument in sys.argv):
    os.environ["NUMBA_CACHE_DIR"] = tempfile.mkdtemp()  # compiled code holds its constants

import numpy as np
import pandas as pd
from localizer_tasks import changing_sites, tasks, unsurveyed_floors
from scipy.optimize import brentq
from scipy.special import expit
from scipy.stats import gmean
from sklearn.linear_model import LogisticRegression

import adaloc
from adaloc.localizer import validation
from adaloc.localizer.belief import conditions_of
from adaloc.localizer.calibration import minimized
from adaloc.localizer.features import CONDITIONS, Evidence, weigh
from adaloc.localizer.radio_map import build_map
from adaloc.localizer.training import prepare
from adaloc.scans import training_set

FALSE_ALARMS = 0.04  # the share of their confidence that scans from surveyed ground may lose
ODD_SAMPLES = 0.3  # the weight of a survey's few-reading, moved and on-spot samples, beside its task's scans
RARITY = 0.25  # of scans from an unsurveyed floor, against all others


def weighed(train, test):
    """The map with the test positions as further places; and samples, with conditions, of both surveys."""
    training = prepare(*training_set(train.scans, train.labels))
    radio_map = build_map(training.levels, training.labels)
    own = validation.cross_validate(training, radio_map)
    usual = np.median(own.evidence.mismatch[own.kinds <= validation.Kind.OTHER_PHONE])
    odd = np.random.default_rng(0).permutation(np.flatnonzero(own.kinds > validation.Kind.OTHER_PHONE))[:150]
    own = validation.Samples(
        Evidence(*(array[odd] for array in own.evidence)), own.places[odd], own.kinds[odd]
    )

    levels = training.preprocessor.read(test.scans).levels
    rows = np.flatnonzero(np.diff(levels.indptr))[:: 1 + len(test) // 400]
    evidence = weigh(radio_map, levels[rows], radio_map.neighbours(*radio_map.nearest(levels[rows])))
    truth = test.labels.iloc[rows].merge(training.storey_names.reset_index(names="storey"), how="left")
    samples = validation.Samples(evidence, len(radio_map.positions) + np.arange(len(rows)), 0 * rows)
    wider = replace(
        radio_map,
        positions=np.vstack([radio_map.positions, truth[["x", "y", "z"]]]),
        storeys=np.append(radio_map.storeys, truth["storey"].fillna(-1)),
    )
    return wider, [(each, conditions_of(each.evidence, usual)) for each in (samples, own)]


def usual_weights(sites):
    scores = [
        (share / len(sites), validation.energy_score(radio_map, *pair))
        for radio_map, pairs in sites
        for share, pair in zip((1, ODD_SAMPLES), pairs, strict=True)
    ]

    def mean_score(weights):
        parts = [[share * part for part in score(weights)] for share, score in scores]
        return tuple(sum(column) for column in zip(*parts, strict=True))

    return minimized(mean_score, validation.USUAL_WEIGHTS, 1e-4)


def unsurveyed_odds(surveyed, unsurveyed):
    """Logistic regression on the conditions, its intercept then set for FALSE_ALARMS."""
    used = ~np.isin(CONDITIONS, ["always", "closeness", "lead"])
    groups = [[pairs[0][1] for _, pairs in sites] for sites in (surveyed, unsurveyed)]
    odd = [conditions for _, (_, (_, conditions)) in surveyed]
    parts = [(part, 0, 1 / len(surveyed)) for part in groups[0]] + [(np.vstack(odd), 0, ODD_SAMPLES)]
    parts += [(part, 1, RARITY / len(unsurveyed)) for part in groups[1]]
    table = np.vstack([part for part, _, _ in parts]) * used
    there = np.concatenate([np.full(len(part), kind) for part, kind, _ in parts])
    weights = np.concatenate([np.full(len(part), 1e4 * share / len(part)) for part, _, share in parts])
    # Twice as steep as fitted, so that the doubt falls on few scans rather than a little on all.
    slopes = 2 * LogisticRegression().fit(table, there, weights).coef_[0]

    def alarms(intercept):
        return np.mean([expit(intercept + part @ slopes).mean() for part in groups[0]]) - FALSE_ALARMS

    return np.append(brentq(alarms, -50, 50), slopes[1:])


def fit():
    surveyed, unsurveyed = ([weighed(*pair) for _, pair in group()] for group in (tasks, unsurveyed_floors))
    print("USUAL_WEIGHTS", *usual_weights(surveyed).round(2).tolist(), sep="\n")
    print("UNSURVEYED", unsurveyed_odds(surveyed, unsurveyed).round(2).tolist())


def score(settings):
    for setting in settings:
        name, value = setting.split("=")
        module, constant = name.split(".")
        setattr(importlib.import_module(f"adaloc.localizer.{module}"), constant, ast.literal_eval(value))
    rows = {}
    for name, (train, test) in [*tasks(), *changing_sites()]:
        model = adaloc.Localizer().fit(train.scans, train.labels)
        found = model.predict(test.scans, abstain=False)
        errors = np.linalg.norm(found[["x", "y", "z"]] - test.labels[["x", "y", "z"]], axis=1)
        rows[name] = {
            "stated": model.error_,
            "error": errors.mean(),
            "holds": np.mean(errors <= found.radius),
        }
    table = pd.DataFrame(rows).T
    print(table.round(2).to_string(), f"\ngeometric mean error: {gmean(table.error[table.error > 1]):.3f} m")


if __name__ == "__main__":
    fit() if sys.argv[1:] == ["fit"] else score(sys.argv[2:])
