"""The two layouts of the public benchmarks: one MATLAB file, or signals and coordinates without headers."""

from pathlib import Path

from adaloc.labels import complete_labels
from adaloc.readers.surveys import read_survey
from adaloc.readers.surveys.matlab import matlab_split
from adaloc.readers.surveys.reading import Reading
from adaloc.survey import Survey


def read_mat(path: str | Path) -> tuple[Survey, Survey]:
    """The training and test surveys of a `.mat` file. Labels are as stored: withheld ones are all zero."""
    file = Path(path)

    def survey(split: str) -> Survey:
        rss, labels = (
            table.reset_index(drop=True) for table in matlab_split(file, split, Reading(not_heard=100))
        )
        return Survey(rss, complete_labels(labels), file.stem)

    return survey("train"), survey("test")


def read_pair(rss_path: str | Path, coordinates_path: str | Path) -> Survey:
    """A table of signals, and one of x, y, z, floor and building with the same rows."""
    return read_survey(rss_path, coordinates=coordinates_path, not_heard=100)
