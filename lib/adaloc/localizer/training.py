"""A survey made ready for mapping: sorted, cleaned, brought up to date, and grouped."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from adaloc.errors import InputError, listed
from adaloc.localizer.changes import find_carried, find_periods, update
from adaloc.localizer.preprocessing import CARRIED, UNHEARD, Preprocessor, as_levels
from adaloc.localizer.radio_map import group_scans, scan_weights, with_values
from adaloc.localizer.visits import find_copies, find_places, find_visits
from adaloc.scans import Scans, move_columns
from adaloc.survey import far_outside


class Training(NamedTuple):
    """The scans that hear something, as `levels` with `labels` and `copies`; and the `silent` ones' labels.

    The labels are numbers: x, y, z, time in s and weight; and storey, room, device, walk, period, visit,
    place, donor and fingerprint, counted from 0, or −1 for none. `storey_names` has each storey's building
    and floor. A room without coordinates is a storey of its own, not `placed`, with all scans at the origin.
    """

    preprocessor: Preprocessor
    storey_names: pd.DataFrame
    room_names: list[Any]
    levels: csr_array
    labels: pd.DataFrame
    copies: csr_array
    silent: pd.DataFrame
    notes: list[str]


def _usable(scans: Scans, labels: pd.DataFrame, keep_outliers: bool) -> tuple[np.ndarray, list[str]]:
    """Which scans to learn from, and notes on the rest."""
    room_is_mapped = labels.groupby(["building", "floor", "room"])["x"].transform("count") > 0
    reasons = {
        "lie far outside the rest of their floor": far_outside(labels) & (not keep_outliers),
        "lack a position, in a room that has others": (labels["x"].isna() & room_is_mapped).to_numpy(),
    }
    notes = [
        f"Left out {applies.sum():,} of {len(scans):,} scans that {reason} "
        f"(scan {listed(np.flatnonzero(applies) + 1)}, counted from 1)."
        for reason, applies in reasons.items()
        if applies.any()
    ]
    return ~np.any(list(reasons.values()), axis=0), notes


def _numbered(labels: pd.DataFrame) -> pd.DataFrame:
    """The labels as numbers that do not depend on the order of the rows."""
    numbers = labels[["x", "y", "z"]].assign(placed=labels["x"].notna())
    numbers.loc[~numbers["placed"], ["x", "y", "z"]] = 0.0
    for name in ("building", "floor", "room", "device", "walk"):
        numbers[name] = pd.factorize(labels[name].to_numpy(), sort=True)[0]
    keys = np.column_stack(
        [numbers["building"], numbers["floor"], numbers["room"].mask(numbers["placed"], -1)]
    )
    numbers["storey"] = np.unique(keys, axis=0, return_inverse=True)[1]
    numbers["time"] = _seconds(labels["time"])
    return numbers


def _seconds(times: pd.Series) -> pd.Series:
    if pd.api.types.is_numeric_dtype(times):
        return times.astype(float)
    try:
        times = pd.to_datetime(times, utc=True, format="ISO8601")
    except (TypeError, ValueError):
        raise InputError(
            "Expected times as datetimes, seconds or text like 2024-01-15 10:00; "
            f"found {listed(times.iloc[:2])}. adaloc.read_survey reads other spellings."
        ) from None
    return (times - times.min()).dt.total_seconds()


def _column_order(levels: csr_array, labels: pd.DataFrame, names: pd.Index | None) -> np.ndarray:
    """Access points ranked by what they hold. Whole numbers keep the sums free of the rows' order."""
    positions = np.unique(labels[["storey", "x", "y"]].to_numpy(), axis=0, return_inverse=True)[1]
    whole = with_values(levels, np.rint(levels.data * 16 + 4000).astype(np.int64)).T
    by_name = np.zeros(levels.shape[1]) if names is None else names.argsort().argsort()
    return np.lexsort((by_name, whole @ positions, whole @ np.ones(len(positions), np.int64))).argsort()


def _row_order(levels: csr_array, labels: pd.DataFrame) -> np.ndarray:
    signature = levels @ np.sqrt(np.arange(levels.shape[1]) + 2)
    keys = labels[["walk", "device", "time", "room", "z", "y", "x", "storey"]].to_numpy().T
    return np.lexsort((signature, *keys))


def _grouped(levels: csr_array, labels: pd.DataFrame) -> tuple[pd.DataFrame, csr_array]:
    """The labels with visit, fingerprint and weight, and the near-copies. A scan goes with its donor."""
    copies = find_copies(levels)
    visits = find_visits(labels, copies)
    latest = labels.groupby("place")["period"].idxmin()
    takers = np.flatnonzero(labels["donor"].isin(latest.index))
    donors = latest[labels["donor"][takers]].to_numpy()
    visits[takers] = visits[donors]
    borrowed = csr_array((np.ones(len(takers), bool), (donors, takers)), shape=copies.shape)
    labels = labels.assign(place=np.unique(labels["place"], return_inverse=True)[1], visit=visits)
    labels["fingerprint"], labels["weight"] = group_scans(levels, labels), scan_weights(labels)
    return labels, copies + borrowed


def prepare(scans: Scans, given: pd.DataFrame, keep_outliers: bool = False) -> Training:
    """A checked survey, in an order that depends on its content alone."""
    given = given.reindex(columns=["x", "y", "z", "building", "floor", "room", "device", "walk", "time"])
    usable, notes = _usable(scans, given, keep_outliers)
    scans, given = scans.take(usable), given[usable].reset_index(drop=True)
    labels, access_points = _numbered(given), scans.access_points
    zero_dbm = float(scans.dbm.data.min() - 1)
    levels = as_levels(scans.dbm, zero_dbm)
    ranks = _column_order(levels, labels, access_points.canonical)
    levels, _ = move_columns(levels, ranks, len(ranks))
    order = _row_order(levels, labels)
    levels, labels = levels[order], labels.iloc[order]

    names = np.arange(len(ranks)) if scans.names is None else scans.names
    labels["place"] = find_places(labels)
    carried = find_carried(levels, labels, zero_dbm)
    if carried.any():
        notes.append(f"Ignored as carried along, being strong everywhere: {listed(names[carried[ranks]])}.")
    levels, _ = move_columns(levels, np.where(carried, -1, np.arange(len(ranks))), len(ranks))
    labels["period"] = find_periods(labels["time"].to_numpy())
    levels, changed, labels["donor"] = update(levels, labels)
    if changed.any():
        notes.append(
            f"Newer scans replace old readings of {changed.sum():,} access points that came, went or moved."
        )

    mapped = np.bincount(levels.indices, minlength=len(ranks)) > 0
    columns = np.select([carried, mapped], [CARRIED, mapped.cumsum() - 1], UNHEARD)
    hears = np.diff(levels.indptr) > 0
    levels, _ = move_columns(levels[hears], columns, mapped.sum())
    silent, labels = labels[~hears], labels[hears]
    storeys, firsts = np.unique(labels["storey"], return_index=True)
    storey_names = given.loc[labels.index[firsts], ["building", "floor"]].reset_index(drop=True)
    storey_names["placed"] = labels["placed"].to_numpy()[firsts]
    silent = silent[silent["storey"].isin(storeys)]
    silent, labels = (
        table.assign(storey=np.searchsorted(storeys, table["storey"])).reset_index(drop=True)
        for table in (silent, labels)
    )

    labels, copies = _grouped(levels, labels)
    preprocessor = Preprocessor(access_points, columns[ranks], zero_dbm, peaks=levels.max(axis=0).toarray())
    room_names = pd.factorize(given["room"].to_numpy(), sort=True)[1].tolist()
    return Training(preprocessor, storey_names, room_names, levels, labels, copies, silent, notes)
