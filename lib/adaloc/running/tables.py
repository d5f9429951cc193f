"""Result tables as people read them: headers in words with units, and three significant digits."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

UNITS = {"s": "s", "m": "m", "m2": "m²"}
WORDS = tomllib.loads(Path(__file__).with_name("words.toml").read_text("utf-8"))


def significant(value: float, digits: int = 3) -> str:
    """A number to this many significant digits. Whole digits are all kept, and 99.96 is not 100.

    >>> [significant(value) for value in (0.0012345, 2.5, 9.996, 99.96, 12345.6)]
    ['0.00123', '2.50', '10.0', '99.96', '12346']
    """
    if value == 0 or not np.isfinite(value):
        return f"{value + 0:g}"
    if 99.95 <= value < 100:
        digits += 1
    exponent = int(f"{value:.{digits - 1}e}".split("e")[1])
    return f"{value:.{max(digits - 1 - exponent, 0)}f}"


def _header(column: Any, own: Mapping[str, str]) -> str:
    name = str(column)
    if known := own.get(name) or WORDS["headers"].get(name):
        return known
    if not re.fullmatch(r"[a-z][a-z0-9_ ()%²]+", name):  # a name such as k-NN, or words already
        return name
    stem, _, suffix = name.rpartition("_")
    if stem and suffix in UNITS:
        name = f"{stem} ({UNITS[suffix]})"
    return name.replace("_", " ").capitalize()


def _texts(column: pd.Series) -> pd.Series:
    values = column.dropna()
    if values.dtype.kind != "f":
        texts = values.map(lambda value: ("yes" if value else "no") if isinstance(value, bool) else value)
    elif column.name in ("latitude", "longitude"):
        texts = values.map("{:.6f}".format)
    elif all(float(f"{value:.2g}") == value for value in values):  # settings, such as 0.5
        texts = values.map(lambda value: np.format_float_positional(value, trim="-"))
    elif (values % 1 == 0).all():  # counts
        texts = values.map("{:.0f}".format)
    else:
        texts = values.map(significant)
    return texts.astype(str).reindex(column.index, fill_value="")


def _with_interval(text: str, half_width: float) -> str:
    """The interval has as many decimals as the value, or enough not to read as zero."""
    if pd.isna(half_width):
        return text
    decimals = max(len(number.partition(".")[2]) for number in (text, significant(half_width, 1)))
    return f"{text} ± {half_width:.{decimals}f}"


def worded(table: pd.DataFrame, headers: Mapping[str, str]) -> pd.DataFrame:
    """The table as text. A column `x_ci` joins `x` after a ±, and empty columns go."""
    table = table.reset_index(drop=True).dropna(axis=1, how="all")
    shown = table.apply(_texts)
    for column in table.columns:
        if (interval := f"{column}_ci") in table:
            shown[column] = list(map(_with_interval, shown[column], table[interval]))
            del shown[interval]
    return shown.rename(columns=lambda column: _header(column, headers))


class Shown(pd.DataFrame):
    """A DataFrame that a notebook shows whole and worded, with the same text on any screen."""

    def __repr__(self) -> str:
        return "No rows." if self.empty else worded(self, self.attrs["headers"]).to_string(index=False)

    def _repr_html_(self) -> str:
        return (
            "No rows." if self.empty else worded(self, self.attrs["headers"]).to_html(index=False, border=0)
        )
