"""The `.mat` layout of the public benchmarks: a struct `database` with a training and a test split."""

import numpy as np
import pandas as pd

from adaloc.errors import InputError
from adaloc.labels import PLACE
from adaloc.readers.surveys import cells
from adaloc.readers.surveys.files import File
from adaloc.readers.surveys.reading import Reading
from adaloc.readers.surveys.signals import wide_signals
from adaloc.readers.surveys.tables import readable
from adaloc.scans import positional_names

FIELDS = {"train": ("trainingMacs", "trainingLabels"), "test": ("testMacs", "testLabels")}


def matlab_split(file: File, split: str, reading: Reading) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The signals and labels of the "train" or "test" split."""
    from scipy.io.matlab import MatReadError, loadmat

    with readable(file), file.open("rb") as stream:
        try:
            database = loadmat(stream, variable_names=["database"]).get("database", np.empty(0))
        except (MatReadError, NotImplementedError, IndexError, TypeError) as error:
            raise InputError(f"{file.name} cannot be read: {error}. Save it in MATLAB with -v7.") from None
        if not set(FIELDS[split]) <= set(database.dtype.names or ()):
            raise InputError(f"{file.name}: expected a struct `database` with {' and '.join(FIELDS[split])}.")
        signals, places = (np.asarray(database[field].item(), dtype=float) for field in FIELDS[split])
    if not signals.size or len(signals) != len(places) or not 2 <= places.shape[1] <= len(PLACE):
        raise InputError(
            f"{file.name}: expected signals, and x, y[, z[, floor[, building]]] with as many rows; "
            f"the {split} split has shapes {signals.shape} and {places.shape}."
        )
    index = cells.located(f"{file.name}, row", np.arange(len(signals)) + 1)
    labels = pd.DataFrame(places, index, PLACE[: places.shape[1]])
    for name, column in labels.items():
        values = cells.finite_numbers(column, "a number")
        labels[name] = values.round().astype(int) if name in ("floor", "building") else values
    table = pd.DataFrame(signals, index, positional_names(signals.shape[1]), copy=False)
    return wide_signals(table, {}, reading), labels
