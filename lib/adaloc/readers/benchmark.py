"""The two layouts of the public benchmarks: one MATLAB file, or signals and coordinates without headers."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.io import loadmat

from adaloc.access_points import positional_names
from adaloc.survey import PLACE, Survey, complete_labels


def read_mat(path: str | Path) -> tuple[Survey, Survey]:
    """The training and the test survey in a `.mat` file."""
    tables = loadmat(path)["database"][0, 0]
    name = Path(path).stem
    return (
        _survey(tables["trainingMacs"], tables["trainingLabels"], name),
        _survey(tables["testMacs"], tables["testLabels"], name),
    )


def read_pair(rss_path: str | Path, coordinates_path: str | Path) -> Survey:
    """A table of signals, and one of x, y, z, floor and building with the same rows."""
    rss, places = (pd.read_csv(path, header=None).to_numpy() for path in (rss_path, coordinates_path))
    return _survey(rss, places, Path(rss_path).stem)


def _survey(signals: np.ndarray, places: np.ndarray, name: str) -> Survey:
    rss = np.where(signals == 100, np.nan, signals.astype(float))
    labels = complete_labels(places)
    labels[PLACE[3:]] = labels[PLACE[3:]].round().astype(int)
    return Survey(pd.DataFrame(rss, columns=positional_names(rss.shape[1]), copy=False), labels, name)
