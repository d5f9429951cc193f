"""Times as people and loggers write them."""

import re
import warnings

import numpy as np
import pandas as pd

from adaloc.errors import InputError
from adaloc.readers.surveys import cells
from adaloc.readers.surveys.reading import Reading

_YEAR_LAST = r"^(\d{1,2})[/.-] ?(\d{1,2})[/.-] ?(\d{4}|\d{2})(?!\d)"
_SPREADSHEET_DAYS = (36526, 54789)  # 2000 to 2050; day 25569 starts Unix time
_COMPACT = r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d(\d{6})?"  # 20240131 is a date, not a count of seconds


def parse_times(column: pd.Series, reading: Reading) -> np.ndarray:
    """Trimmed text as times without a zone, NaT where blank. Unix times and offsets become UTC."""
    codes, values = pd.factorize(column, use_na_sentinel=False)
    texts = pd.Series(values, dtype="str")
    counted = texts.str.fullmatch(r"\d+([.,]\d+)?([eE]\+?\d+)?") & ~texts.str.fullmatch(_COMPACT)
    times = pd.Series(pd.NaT, texts.index, dtype="datetime64[us]")
    if not counted.all():
        written = texts.mask(counted).str.replace(r"^(\d{1,2}:\d\d)", r"1970-01-01 \1", regex=True)
        times = _written(written, column, codes, reading)
    if counted.any():
        counts = texts[counted].str.replace(",", ".").astype(float)
        if counts.between(*_SPREADSHEET_DAYS).all():
            reading.note(f'Took the numbers in "{column.name}" as spreadsheet dates.')
            counts = ((counts - 25569) * 86400).round()
        times[counted] = _unix(counts)
    advice = 'To go without times, give columns={"time": None} (--column time=).'
    cells.require(column, (times.notna() | texts.isna()).to_numpy()[codes], "a date or time", advice)
    if times.max() < pd.Timestamp("1980"):
        reading.note(f'"{column.name}" holds no calendar dates: its times serve only to order the scans.')
    return times.to_numpy()[codes]


def _unix(counts: pd.Series) -> pd.Series:
    """Seconds, or thousandths, millionths or billionths of one: whichever gives a date before 5000."""
    thousands = np.searchsorted([1e11, 1e14, 1e17], counts)
    return pd.to_datetime(
        (counts.where(counts < 1e19) * 1e6 / 1000.0**thousands).round(), unit="us"
    ).dt.as_unit("us")


def _written(texts: pd.Series, column: pd.Series, codes: np.ndarray, reading: Reading) -> pd.Series:
    swappable = texts.str.contains(re.sub(r"\((?!\?)", "(?:", _YEAR_LAST))
    if reading.day_first is not None or not swappable.any():
        return _parse(texts, reading.day_first is not False)
    parts = texts[swappable].str.extract(_YEAR_LAST).astype(int)
    days, months = (parts[0] > 12).sum(), (parts[1] > 12).sum()
    if days or months or texts[swappable].str.match(r"\d+\.").all():  # nobody writes month.day.year
        return _parse(texts, days >= months)
    by_day, by_month = _parse(texts, True), _parse(texts, False)
    if not by_day.equals(by_month):
        row = int((by_day.ne(by_month) & by_day.notna()).to_numpy()[codes].argmax())
        doubt = f'{cells.where(column, row)}: "{column.iloc[row]}" may have the day or the month first'
        if not by_day.rank().equals(by_month.rank()):
            raise InputError(
                f"{doubt}, and the order of the scans depends on it. "
                "Give day_first=True or False (--day-first or --month-first)."
            )
        reading.note(f"{doubt}. Took the day; the scans are in the same order either way.")
    return by_day


def _parse(texts: pd.Series, day_first: bool) -> pd.Series:
    def year_first(date: re.Match[str]) -> str:
        day, month = (date[1], date[2]) if day_first else (date[2], date[1])
        return f"{'20' * (len(date[3]) == 2)}{date[3]}-{month:0>2}-{day:0>2}"

    texts = texts.str.replace(_YEAR_LAST, year_first, regex=True)
    # Without a year, the parser would make one up; given 2024-13-01, it would swap day and month.
    texts = texts.where(
        texts.str.contains(r"\d{4}|\d[ -][A-Za-z]{3}[ -]\d") & ~texts.str.match(r"\d{4}-(1[3-9]|[2-9]\d)-")
    )
    with warnings.catch_warnings(action="ignore"):
        times = pd.to_datetime(texts, format="mixed", errors="coerce", utc=True)
    return times.dt.tz_localize(None).dt.as_unit("us")
