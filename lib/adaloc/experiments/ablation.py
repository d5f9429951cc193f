"""What each part of the Localizer earns: the test error with that one part taken away."""

from functools import partial

import numpy as np
import pandas as pd

from adaloc.experiments.localizer_scores import Splits
from adaloc.jobs import run_all
from adaloc.localizer.belief import Belief, believe, estimate
from adaloc.localizer.evidence import CLUES, Evidence, weigh
from adaloc.localizer.intake import prepare
from adaloc.localizer.radio_map import build_map
from adaloc.localizer.rehearsal import USUAL_WEIGHTS, Rehearsal, learn_weights, rehearse
from adaloc.survey import Survey

WHOLE = "the whole method"
LEFT_OUT = {"without kriging": CLUES[:3], "without the smoothed map": CLUES[6:]}


def _without(evidence: Evidence, clues: tuple[str, ...]) -> Evidence:
    return evidence._replace(clues=evidence.clues * ~np.isin(CLUES, clues)[:, None])


def _errors(train: Survey, test: Survey) -> dict[str, float]:
    training = prepare(train.rss, train.labels)
    radio_map = build_map(training.levels, training.places, training.points, training.storeys)
    rehearsal = rehearse(radio_map, training.levels, training.places)
    usual = float(np.median(rehearsal.evidence.mismatch))
    levels = training.intake.read(test.rss).levels
    hears = np.diff(levels.indptr) > 0
    evidence = weigh(radio_map, levels[hears])

    def taught(lessons: Rehearsal, clues: tuple[str, ...] = ()) -> Belief:
        weights = learn_weights(
            radio_map, lessons._replace(evidence=_without(lessons.evidence, clues)), usual
        )
        return believe(_without(evidence, clues), weights, usual)

    clean = ~rehearsal.degraded
    undegraded = Rehearsal(
        Evidence(*(array[clean] for array in rehearsal.evidence)), rehearsal.places[clean], ~clean[clean]
    )
    whole = taught(rehearsal)
    likeliest = whole.places[
        np.arange(len(whole.places)), (np.log(whole.probabilities) - evidence.prior).argmax(axis=1)
    ]
    beliefs = {
        WHOLE: whole,
        **{name: taught(rehearsal, clues) for name, clues in LEFT_OUT.items()},
        "without rehearsal": believe(evidence, USUAL_WEIGHTS, usual),
        "without degraded scans": taught(undegraded),
        "likeliest place, not the median": Belief(
            likeliest[:, None].copy(), np.ones((len(likeliest), 1), np.float32)
        ),
    }
    buildings, truth = pd.factorize(training.storey_names["building"])[0], test.labels[["x", "y", "z"]][hears]
    return {
        name: np.linalg.norm(estimate(belief, radio_map, buildings).points - truth, axis=1).mean()
        for name, belief in beliefs.items()
    }


def parts(splits: Splits) -> pd.DataFrame:
    """Mean 3D error over the test scans that hear something, and its ratio to that of the whole method."""
    results = run_all([partial(_errors, *split) for split in splits.values()], "parts")
    return pd.DataFrame(
        {"dataset": name, "variant": variant, "mean_3d": error, "ratio": error / errors[WHOLE]}
        for name, errors in zip(splits, results, strict=True)
        for variant, error in errors.items()
    )
