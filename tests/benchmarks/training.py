"""Four folds of a network, against `keras.Model.fit` fold after fold: same layers, batches and epochs.

Each side runs in its own process with all cores and oneDNN, and is timed after TensorFlow's import.
"""

import os
from functools import partial
from multiprocessing import get_context

import numpy as np
from timing import Table, available, best

import adaloc
from adaloc.experiments.folds import stratified_folds
from adaloc.experiments.laska import STUDIES
from adaloc.jobs import run_all
from adaloc.methods.area_models import TABLE_2, NetworkClassifier, scale_features
from adaloc.scans import NOT_HEARD

FOLDS, EPOCHS = 4, 10


def load_folds(floor, plan, settings):
    classes = adaloc.LDCE(**settings).fit(floor.scans, floor.labels, plan).locate(floor.labels)
    floor, classes = floor.take(classes >= 0), classes[classes >= 0]
    signals = floor.scans.above(NOT_HEARD)
    splits = stratified_folds(floor.labels, classes, FOLDS, seed=0)
    return [(scale_features(signals[train], signals[test])[0], classes[train]) for train, test in splits]


def fit(kind, features, classes):
    NetworkClassifier(kind, epochs=EPOCHS, patience=None, random_state=0).fit(features, classes)


def ours(kind, folds):
    run_all([partial(fit, kind, *fold) for fold in folds], kind)


def theirs(kind, folds):
    from adaloc.methods.networks import architecture, keras

    for features, classes in folds:
        model = architecture(kind, features.shape[1], classes.max() + 1, TABLE_2, np.random.default_rng(0))
        for weight in model.trainable_variables:
            if weight.ndim > 1:
                weight.regularizer = keras.regularizers.L2(TABLE_2.penalty / (2 * len(features)))
        loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
        model.compile(keras.optimizers.Adam(TABLE_2.learning_rate), loss)
        model.fit(features, classes, batch_size=TABLE_2.batch, epochs=EPOCHS, verbose=0)


def measure(side, folds):
    os.environ |= {"ADALOC_CACHE": "off", "TF_ENABLE_ONEDNN_OPTS": "1", "TF_CPP_MIN_LOG_LEVEL": "3"}
    if side is theirs:
        import tensorflow as tf

        tf.constant(0)  # starts TensorFlow with its own default threads
    __import__("adaloc.methods.networks")
    return {kind: best(partial(side, kind, folds), runs=1) for kind in ("DNN", "CNN")}


if __name__ == "__main__":
    is_real = "tampere" in available(["tampere"])
    floor, plan = adaloc.load_floor("tampere" if is_real else "office", floor=0)
    folds = load_folds(
        floor, plan, STUDIES["Tampere"].ldce | {"min_members": 60, "stop_size": 100} if is_real else {}
    )
    with get_context("spawn").Pool(1, maxtasksperchild=1) as fresh:
        own, plain = (fresh.apply(measure, (side, folds)) for side in (ours, theirs))
    table = Table("training")
    for kind in own:
        table.add(
            f"{kind}, {FOLDS} folds of {EPOCHS} epochs", floor.title, own[kind], {"Model.fit": plain[kind]}
        )
    table.save()
