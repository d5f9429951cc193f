"""What every step of reading shares: the user's options, the notes so far, and the size limits."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from adaloc.errors import InputError, listed

NOT_HEARD_MARKS = (100, -110, -200)
LIMITS = {
    "scans": 2_000_000,
    "readings": 50_000_000,  # rows of a long table
    "cells": 1_200_000_000,  # rows × columns of one table
    "bytes unpacked": 5_000_000_000,  # of all files together
}


@dataclass
class Reading:
    """The options of `read_survey`, which describes them."""

    columns: Mapping[str, str | None] = field(default_factory=dict)
    coordinates: Path | None = None
    like: pd.DataFrame | None = None  # the training survey's labels
    labelled: bool = True
    split: str = "train"
    ignore: Sequence[str] = ()
    access_points: Sequence[str] = ()
    floors: Mapping[str, int] = field(default_factory=dict)
    not_heard: Sequence[float] = NOT_HEARD_MARKS
    day_first: bool | None = None
    decimal: str | None = None
    notes: list[str] = field(default_factory=list)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)


def check_size(name: str, count: int, unit: str) -> None:
    """Refuse input that is past one of the `LIMITS`."""
    if count > LIMITS[unit]:
        raise InputError(
            f"{name} has over {LIMITS[unit]:,} {unit}, which is the limit. Split it by building."
        )


def quoted(names: Iterable[object], most: int = 12) -> str:
    """A file's own names, for a message."""
    return listed((f'"{str(name)[:60]}"' for name in names), most)
