"""The Keras networks of Laska et al. (section 5.2, Table 2). Only this module imports TensorFlow."""

import os
from contextlib import suppress
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ["KERAS_BACKEND"] = "tensorflow"

# TensorFlow greets on standard error before it reads its own log level, so that is closed meanwhile.
with Path(os.devnull).open("w") as _nowhere, os.fdopen(os.dup(2), "w") as _stderr:
    os.dup2(_nowhere.fileno(), 2)
    try:
        import keras
        import tensorflow as tf
    finally:
        os.dup2(_stderr.fileno(), 2)

# Networks this small train fastest side by side, on a thread each. That also fixes the order of every
# sum, so results do not depend on the number of cores. Once TensorFlow runs, the setting is the caller's.
with suppress(RuntimeError):
    tf.config.threading.set_intra_op_parallelism_threads(1)

VALIDATION_SHARE = 0.15
_BUILDING = Lock()  # Keras keeps global state while it builds a model


def architecture(
    kind: str, inputs: int, outputs: int, settings: Any, rng: np.random.Generator
) -> keras.Model:
    """The "DNN" or the "CNN", with linear outputs: the softmax is part of the loss."""
    layers = keras.layers

    def seed() -> int:
        return int(rng.integers(2**31))

    def weighted(layer: Any, *shape: int, **options: Any) -> Any:
        return layer(*shape, kernel_initializer=keras.initializers.GlorotUniform(seed()), **options)

    stack = [keras.Input((inputs,))]
    if kind == "DNN":
        for _ in range(settings.hidden_layers):
            stack.append(weighted(layers.Dense, settings.hidden_units, activation="relu"))
            stack.append(layers.Dropout(settings.dropout, seed=seed()))
    else:
        side = max(4, int(np.ceil(np.sqrt(inputs))))
        stack += [layers.Reshape((inputs, 1)), layers.ZeroPadding1D((0, side**2 - inputs))]
        stack.append(layers.Reshape((side, side, 1)))
        for block in ((16, 16), (8,)):
            stack += [
                weighted(layers.Conv2D, filters, 3, padding="same", activation="relu") for filters in block
            ]
            stack += [layers.MaxPool2D(2, padding="same"), layers.Dropout(0.25, seed=seed())]
        stack += [layers.Flatten(), weighted(layers.Dense, 128, activation="relu")]
    return keras.Sequential([*stack, weighted(layers.Dense, outputs)])


def _epoch_function(model: keras.Model, loss: Any, settings: Any, l2: float) -> Any:
    """A whole epoch as one graph, each step a fused Adam update. `Model.fit` leaves it every batch."""
    weights = [variable.value for variable in model.trainable_variables]
    moments = [(tf.Variable(tf.zeros_like(w)), tf.Variable(tf.zeros_like(w))) for w in weights]
    size = settings.batch

    def epoch(features: tf.Tensor, targets: tf.Tensor, done: tf.Tensor) -> tf.Tensor:
        def step(start: tf.Tensor, count: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            with tf.GradientTape() as tape:
                error = loss(
                    targets[start : start + size], model(features[start : start + size], training=True)
                )
            count += 1
            powers = {"beta1_power": 0.9**count, "beta2_power": 0.999**count}
            for weight, (m, v), gradient in zip(weights, moments, tape.gradient(error, weights), strict=True):
                if weight.shape.rank > 1:  # biases are not penalized
                    gradient += 2 * l2 * weight
                tf.raw_ops.ResourceApplyAdam(
                    var=weight.handle, m=m.handle, v=v.handle, grad=gradient, lr=settings.learning_rate,
                    beta1=0.9, beta2=0.999, epsilon=1e-7, **powers,
                )  # fmt: skip
            return start + size, count

        rows = tf.shape(features)[0]
        return tf.while_loop(lambda start, _: start < rows, step, (0, done), parallel_iterations=1)[1]

    tables = [tf.TensorSpec(shape) for shape in (model.input_shape, model.output_shape)]
    return tf.function(epoch, autograph=False).get_concrete_function(*tables, tf.TensorSpec(()))


def _cross_entropy(targets: tf.Tensor, outputs: tf.Tensor) -> tf.Tensor:
    return tf.reduce_mean(tf.nn.softmax_cross_entropy_with_logits(targets, outputs))


def _squared_error(targets: tf.Tensor, outputs: tf.Tensor) -> tf.Tensor:
    return tf.reduce_mean(tf.square(targets - outputs))


def train(
    kind: str, features: np.ndarray, targets: np.ndarray, loss_name: str, settings: Any, l2: float,
    patience: int | None, rng: np.random.Generator,
) -> tuple[keras.Model, int]:  # fmt: skip
    """The trained model, and the epoch that its weights are from."""
    loss = _squared_error if loss_name == "squared error" else _cross_entropy
    features, targets = features.astype(np.float32), targets.astype(np.float32)
    held = max(1, round(VALIDATION_SHARE * len(features))) if patience else 0
    validation, rows = np.split(rng.permutation(len(features)), [held])
    with _BUILDING:
        model = architecture(kind, features.shape[1], targets.shape[1], settings, rng)
        run_epoch = _epoch_function(model, loss, settings, l2)
        forward = tf.function(lambda batch: model(batch), autograph=False).get_concrete_function(
            tf.TensorSpec(model.input_shape)
        )
    steps, least, best, best_epoch = tf.constant(0.0), np.inf, None, settings.epochs
    for epoch in range(1, settings.epochs + 1):
        rows = rng.permutation(rows)
        steps = run_epoch(tf.constant(features[rows]), tf.constant(targets[rows]), steps)
        if patience:
            error = float(loss(targets[validation], forward(tf.constant(features[validation]))))
            if error < least:
                least, best, best_epoch = error, model.get_weights(), epoch
            elif epoch - best_epoch >= patience:
                break
    if best is not None:
        model.set_weights(best)
    return model, best_epoch
