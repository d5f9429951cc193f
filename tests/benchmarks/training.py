"""Five folds of a network, against `keras.Model.fit` fold after fold: same layers, batches and epochs.

Each side runs in its own process with all cores, and is timed after TensorFlow's import.
"""

import json
import os
import subprocess
import sys
from functools import partial
from time import perf_counter

import numpy as np
from timing import available, duration, heading, ratio, row

import adaloc
from adaloc.experiments.folds import stratified_folds
from adaloc.experiments.laska import STUDIES
from adaloc.jobs import run_all
from adaloc.methods.area_models import TABLE_2, scale_features
from adaloc.scans import NOT_HEARD, as_scans

EPOCHS = 20


def load_folds(site):
    floor, plan = adaloc.load_floor(site, floor=0)
    settings = STUDIES["Tampere"].ldce | {"min_members": 60, "stop_size": 100} if site == "tampere" else {}
    classes = adaloc.LDCE(**settings).fit(floor.rss, floor.labels, plan).locate(floor.labels)
    floor, classes = floor.take(classes >= 0), classes[classes >= 0]
    signals = as_scans(floor.rss).above(NOT_HEARD)
    splits = stratified_folds(floor.labels, classes, 5, seed=0)
    return [
        (*scale_features(signals[train], signals[test]), classes[train], classes[test])
        for train, test in splits
    ]


def ours(kind, train, test, classes, true):
    from adaloc.methods.networks import Network

    return np.mean(Network(kind, epochs=EPOCHS, patience=None).fit(train, classes).predict(test) == true)


def theirs(kind, train, test, classes, true):
    from adaloc.methods.networks import architecture, keras

    model = architecture(kind, train.shape[1], classes.max() + 1, np.random.default_rng(0))
    for weight in model.trainable_variables:
        if weight.ndim > 1:
            weight.regularizer = keras.regularizers.L2(TABLE_2.penalty / (2 * len(train)))
    model.compile(
        keras.optimizers.Adam(TABLE_2.learning_rate), keras.losses.SparseCategoricalCrossentropy(True)
    )
    model.fit(train, classes, batch_size=TABLE_2.batch, epochs=EPOCHS, verbose=0)
    return np.mean(np.argmax(model(test), axis=1) == true)


def measure(side, kind, site):
    import tensorflow as tf

    folds = load_folds(site)
    if side == "keras":
        tf.constant(0)  # starts TensorFlow with its own default threads
    __import__("adaloc.methods.networks")
    start = perf_counter()
    if side == "keras":
        scores = [theirs(kind, *fold) for fold in folds]
    else:
        scores = run_all([partial(ours, kind, *fold) for fold in folds], kind)
    print(json.dumps([perf_counter() - start, np.mean(scores)]))


if __name__ == "__main__" and len(sys.argv) > 1:
    measure(*sys.argv[1:])
elif __name__ == "__main__":
    heading(
        f"Five folds of {EPOCHS} epochs",
        "network",
        "site",
        "adaloc",
        "Model.fit",
        "ratio",
        "accuracy, adaloc",
        "accuracy, Model.fit",
    )
    real = [("DNN", "tampere"), ("CNN", "tampere")] if "tampere" in available(["tampere"]) else []
    for kind, site in [*real, ("DNN", "office")]:
        command, quiet = (
            [sys.executable, __file__],
            {"env": os.environ | {"ADALOC_CACHE": "off"}, "stderr": subprocess.DEVNULL},
        )
        (fast, score), (slow, reference) = (
            json.loads(subprocess.check_output([*command, side, kind, site], **quiet))
            for side in ("adaloc", "keras")
        )
        name = "office (simulated)" if site == "office" else site
        row(kind, name, duration(fast), duration(slow), ratio(slow, fast), f"{score:.3f}", f"{reference:.3f}")
