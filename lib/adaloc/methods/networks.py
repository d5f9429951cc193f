"""The Keras networks of Laska et al. (section 5.2, Table 2). Only this module imports TensorFlow.

`architecture` has the layers. `train` does what `Model.fit` would, with Adam and early stopping, but runs
each epoch as one graph, which all fits of about the same shape share.
"""

import os
import platform
from contextlib import suppress
from functools import cache
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ["KERAS_BACKEND"] = "tensorflow"
if platform.machine() in ("x86_64", "AMD64"):
    # oneDNN halves the time of a step, but TensorFlow only chooses it on processors with AVX-512.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")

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
# The CNN's loss lies flat for its first hundred steps or so, which on a small floor outlasts the patience.
# So training does not stop within this many steps, unless the loss has fallen to this share of its first.
SLOW_START, STARTED = 400, 0.8
_BUILDING = Lock()  # Keras keeps global state while it builds a model


def _image_side(inputs: int) -> int:
    return max(4, int(np.ceil(np.sqrt(inputs))))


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
        side = _image_side(inputs)
        stack += [layers.Reshape((inputs, 1)), layers.ZeroPadding1D((0, side**2 - inputs))]
        stack.append(layers.Reshape((side, side, 1)))
        for block in ((16, 16), (8,)):
            stack += [
                weighted(layers.Conv2D, filters, 3, padding="same", activation="relu") for filters in block
            ]
            stack += [layers.MaxPool2D(2, padding="same"), layers.Dropout(0.25, seed=seed())]
        stack += [layers.Flatten(), weighted(layers.Dense, 128, activation="relu")]
    return keras.Sequential([*stack, weighted(layers.Dense, outputs)])


def _cross_entropy(targets: tf.Tensor, outputs: tf.Tensor) -> tf.Tensor:
    return tf.reduce_mean(tf.nn.softmax_cross_entropy_with_logits(targets, outputs))


def _squared_error(targets: tf.Tensor, outputs: tf.Tensor) -> tf.Tensor:
    return tf.reduce_mean(tf.square(targets - outputs))


class _State(NamedTuple):
    """What training changes: the weights, Adam's two moments, and the seeds of the dropout."""

    weights: list[tf.Variable]
    means: list[tf.Variable]
    squares: list[tf.Variable]
    seeds: list[tf.Variable]


def _state(weights: list[np.ndarray], model: keras.Model) -> _State:
    zeros = [np.zeros_like(weight) for weight in weights]
    seeds = [seed.numpy() for seed in model.non_trainable_variables]
    return _State(*([tf.Variable(array) for array in arrays] for arrays in (weights, zeros, zeros, seeds)))


def _values(variables: list[tf.Variable]) -> list[tf.Tensor]:
    return [variable.read_value() for variable in variables]


@cache
def _epoch_graph(kind: str, inputs: int, outputs: int, regression: bool, settings: Any) -> tuple[Any, list]:
    """One epoch of any model of this shape, and the shapes of its weights. Tracing is slow, so it is kept."""
    model = architecture(kind, inputs, outputs, settings, np.random.default_rng(0))
    loss = _squared_error if regression else _cross_entropy

    def step(state: _State, features: tf.Tensor, targets: tf.Tensor, l2: tf.Tensor, count: tf.Tensor) -> None:
        weights, means, squares, seeds = state
        values = _values(weights)
        with tf.GradientTape() as tape:
            tape.watch(values)
            found, next_seeds = model.stateless_call(values, _values(seeds), features, training=True)
            error = loss(targets, found)
        gradients = [
            gradient + 2 * l2 * value if value.shape.rank > 1 else gradient  # biases are not penalized
            for value, gradient in zip(values, tape.gradient(error, values), strict=True)
        ]
        adam = {"lr": settings.learning_rate, "beta1": 0.9, "beta2": 0.999, "epsilon": 1e-7}
        adam |= {"beta1_power": 0.9**count, "beta2_power": 0.999**count}
        with tf.control_dependencies(gradients):  # a weight that is still being read would be copied
            for weight, m, v, gradient in zip(weights, means, squares, gradients, strict=True):
                tf.raw_ops.ResourceApplyAdam(var=weight.handle, m=m.handle, v=v.handle, grad=gradient, **adam)
        for seed, value in zip(seeds, next_seeds, strict=True):
            seed.assign(value)

    def epoch(
        state: _State, tables: list, rows: tf.Tensor, validation: tf.Tensor, l2: tf.Tensor, steps: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        def batch(start: tf.Tensor, count: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            features, targets = (tf.gather(table, rows[start : start + settings.batch]) for table in tables)
            step(state, features, targets, l2, count + 1)
            return start + settings.batch, count + 1

        size = tf.size(rows)
        _, steps = tf.while_loop(lambda start, _: start < size, batch, (0, steps), parallel_iterations=1)
        features, targets = (tf.gather(table, validation) for table in tables)
        found, _ = model.stateless_call(_values(state.weights), _values(state.seeds), features)
        return steps, loss(targets, found)

    state = _state(model.get_weights(), model)
    tables = [tf.TensorSpec((None, width)) for width in (inputs, outputs)]
    rows, number = tf.TensorSpec((None,), tf.int64), tf.TensorSpec(())
    graph = tf.function(epoch, autograph=False).get_concrete_function(
        state, tables, rows, rows, number, number
    )
    return graph, [weight.shape for weight in model.weights]


def _padded(array: np.ndarray, shape: tuple[int, ...], value: float = 0) -> np.ndarray:
    result = np.full(shape, value, np.float32)
    result[*map(slice, array.shape)] = array
    return result


def train(
    kind: str, features: np.ndarray, targets: np.ndarray, regression: bool, settings: Any, l2: float,
    patience: int | None, rng: np.random.Generator,
) -> tuple[keras.Model, int]:  # fmt: skip
    """The trained model, and the epoch that its weights are from. Classes are one-hot rows of `targets`."""
    (size, inputs), outputs = features.shape, targets.shape[1]
    held = max(1, round(VALIDATION_SHARE * size)) if patience else 0
    validation, rows = np.split(rng.permutation(size), [held])
    # Shapes are rounded up, with inputs that are always 0 and classes that never win. Neither learns.
    wide_inputs = inputs + -inputs % 64 if kind == "DNN" else _image_side(inputs) ** 2
    wide_outputs = outputs if regression else outputs + -outputs % 32
    with _BUILDING:
        model = architecture(kind, inputs, outputs, settings, rng)
        run_epoch, shapes = _epoch_graph(kind, wide_inputs, wide_outputs, regression, settings)
    *others, last_bias = best = model.get_weights()
    state = _state([*map(_padded, others, shapes), _padded(last_bias, shapes[-1], -1e9)], model)
    tables = [
        tf.constant(_padded(features, (size, wide_inputs))),
        tf.constant(_padded(targets, (size, wide_outputs))),
    ]

    steps, first, least, best_epoch = tf.constant(0.0), np.inf, np.inf, 0
    for epoch in range(1, settings.epochs + 1):
        rows = rng.permutation(rows)
        checked = validation if patience else rows[:1]
        steps, error = run_epoch(
            state, tables, tf.constant(rows), tf.constant(checked), tf.constant(l2, tf.float32), steps
        )
        if not patience or float(error) < least:
            least, best, best_epoch = float(error), [weight.numpy() for weight in state.weights], epoch
            first = least if epoch == 1 else first
        elif epoch - best_epoch >= patience and (least < STARTED * first or steps >= SLOW_START):
            break
    model.set_weights(
        [wide[*map(slice, weight.shape)] for wide, weight in zip(best, model.weights, strict=True)]
    )
    return model, best_epoch
