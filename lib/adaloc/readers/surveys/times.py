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
# 20240131 is a date, not a count of seconds; so is 20240131140500123.
_COMPACT = (
    r"^((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)(?:[T_ -]?([0-2]\d)([0-5]\d)(?:([0-5]\d)\.?(\d{0,6}))?)?$"
)
_AS_FILE_NAME = r"^(\d{4})[-:_.](\d\d)[-:_.](\d\d)[T_ -](\d\d)[-:_.](\d\d)(?:[-:_.](\d\d))?$"
# Abbreviations that name one zone only, unlike CST, IST and BST, by their hours ahead of UTC
_ZONES = {"WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2, "EET": 2, "EEST": 3, "MSK": 3}
_ZONES |= {"HKT": 8, "SGT": 8, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13}
_ZONES |= {"EST": -5, "EDT": -4, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_SETTLE = "day_first=True or False (--day-first or --month-first)"


def parse_times(column: pd.Series, reading: Reading) -> np.ndarray:
    """Trimmed text as times without a zone, NaT where blank. Unix times and offsets become UTC."""
    distinct = column.drop_duplicates()
    order = _date_order(distinct, reading)
    times = _parse(distinct, order)
    advice = (
        "Write a zone as an offset, such as +01:00. "
        'To go without times, give columns={"time": None} (--column time=).'
    )
    cells.require(distinct, times.dt.year.between(1970, 2100) | distinct.isna(), "a date or time", advice)
    if times.max() < pd.Timestamp("1980"):
        reading.note(f'"{column.name}" holds no calendar dates: its times serve only to order the scans.')
    return times.to_numpy()[pd.Index(distinct).get_indexer(column)]


def seconds_of(column: pd.Series) -> np.ndarray:
    """Unix time, NaN where it cannot be read. For intervals, so it asks nothing about a date's order."""
    codes, values = pd.factorize(column, use_na_sentinel=False)
    texts = pd.Series(values, dtype="str")
    times = _parse(texts, "dmy")
    if times.hasnans:
        times = times.fillna(_parse(texts, "mdy"))
    return (times - pd.Timestamp(0)).dt.total_seconds().to_numpy()[codes]


def _date_order(texts: pd.Series, reading: Reading) -> str:
    """How to read dates such as 01/02/2024 and 24-01-31: "dmy", "mdy" or "ymd"."""
    dates = texts[texts.str.match(r"\d{1,2}[/.-] ?\d{1,2}[/.-] ?\d\d")]
    if dates.empty or reading.day_first is not None:
        return "mdy" if reading.day_first is False else "dmy"
    doubt = f'{cells.where(dates, 0)}: "{dates.iloc[0]}" may have'
    parts = dates.str.extract(_YEAR_LAST).dropna().astype(int).drop_duplicates()
    first, second, last = (parts[number] for number in range(3))
    days, months = (first > 12).sum(), (second > 12).sum()
    if len(parts) and first.min() >= 10 and not months and last.between(1, 31).all():
        # Surveys last days or months, so the reading that spans fewer years is the likelier.
        years, years_if_first = (np.ptp(y + second / 12 + d / 372) for y, d in ((last, first), (first, last)))
        if years > years_if_first + 4:
            return "ymd"
        if years > years_if_first or (len(parts) == 1 and dates.str.match(r"\d+-").all()):
            raise InputError(f"{doubt} the year first. If so, give it four digits; if not, give {_SETTLE}.")
    if days or months or dates.str.match(r"\d+\.").all():  # nobody writes month.day.year
        return "dmy" if days >= months else "mdy"
    if (first != second).any():
        if len(parts) > 1:
            raise InputError(f"{doubt} the day or the month first. Give {_SETTLE}.")
        reading.note(f"{doubt} the day or the month first. Took the day; all scans are of that one date.")
    return "dmy"


def _parse(texts: pd.Series, order: str) -> pd.Series:
    is_number = texts.str.fullmatch(r"\d+([.,]\d+)?([eE]\+?\d+)?")
    is_count = (is_number & ~texts.str.match(_COMPACT)).to_numpy()
    times = np.full(len(texts), np.datetime64("NaT", "us"))
    if is_count.any():
        times[is_count] = _counted(texts[is_count].str.replace(",", ".").astype(float))
    if not is_count.all():
        times[~is_count] = _written(texts[~is_count], order)
    return pd.Series(times, texts.index)


def _counted(counts: pd.Series) -> pd.Series:
    """A spreadsheet's days; or Unix time in s, ms, µs or ns, whichever gives a date before 5000."""
    if counts.between(*_SPREADSHEET_DAYS).all():
        counts = ((counts - 25569) * 86400).round()
    thousands = np.searchsorted([1e11, 1e14, 1e17], counts)
    micros = (counts.where(counts < 1e19) * 1e6 / 1000.0**thousands).round()
    return pd.to_datetime(micros, unit="us").dt.as_unit("us")


def _written(texts: pd.Series, order: str) -> pd.Series:
    def year_first(date: re.Match[str]) -> str:
        part = dict(zip(order, date.groups(), strict=True))
        return f"{'20' * (len(part['y']) == 2)}{part['y']}-{part['m']:0>2}-{part['d']:0>2}"

    respellings = [
        (r"^\d{1,2}:\d\d", lambda time: f"1970-01-01 {time[0]}"),
        (_COMPACT, lambda date: "{}-{}-{} {}:{}:{}.{}0".format(*date.groups("00"))),
        (_YEAR_LAST, year_first),
        (_AS_FILE_NAME, lambda date: "{}-{}-{} {}:{}:{}".format(*date.groups("00"))),
        (r"([+-]\d\d:?\d\d) ?(\(.*\)|\[.*\]|[A-Z]{3,4})$", lambda zone: zone[1]),  # the offset says it all
        # The parser would take UTC+1 as an hour behind, as POSIX does.
        (r"(?:UTC|GMT) ?([+-])(\d\d?)(?::?(\d\d))?\b", lambda zone: "{}{:0>2}{}".format(*zone.groups("00"))),
        (rf"\b({'|'.join(_ZONES)})\b", lambda zone: f"{_ZONES[zone[0]]:+03d}00"),
    ]
    is_iso = texts.str.fullmatch(r"\d{4}-\d\d-\d\d([T ]\d\d:[-\d:.+Z]+)?", na=True)
    for pattern, respell in [] if is_iso.all() else respellings:
        texts = texts.str.replace(pattern, respell, regex=True)
    # Without a year, the parser would make one up; given 2024-13-01, it would swap day and month.
    has_year = texts.str.contains(r"(?:^|[^+\d])(?:19|20)\d\d|\d[ -][A-Za-z]{3}[ -]\d")
    texts = texts.where(has_year & ~texts.str.match(r"\d{4}-(1[3-9]|[2-9]\d)-"))
    with warnings.catch_warnings(action="ignore"):
        times = pd.to_datetime(texts, format="mixed", errors="coerce", utc=True)
    return times.dt.tz_localize(None).dt.as_unit("us")
