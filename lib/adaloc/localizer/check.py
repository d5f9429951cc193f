"""What a survey covers, which of its scans deserve a second look, and where to survey next."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import shapely
from scipy.spatial import KDTree

from adaloc.floorplan import FloorPlan
from adaloc.labels import PLACE
from adaloc.localizer.model import Localizer
from adaloc.methods.areas import enclose, rooms_at, xy
from adaloc.projection import projection_of, with_degrees
from adaloc.survey import Survey, far_outside

FLOOR = ["building", "floor"]
MARGIN = 1.0  # m beyond the outline that still count as inside
MISPLACED = 50.0  # m; scans with the same strongest access point are rarely further apart
COVERED = 5.0  # m; ground this near to a scan is covered
APART = 10.0  # m between suggested stops
SUSPECT = [
    "far from the rest of their floor",
    "over 2 m above or below the rest of their floor",
    "far from the scans that share their strongest access point",
]


def floor_summary(survey: Survey) -> pd.DataFrame:
    """A row for each floor: scans, positions, access points heard, and what else the labels count."""
    dbm, rows = survey.scans.dbm, []
    for (building, floor), labels in survey.labels.reset_index(drop=True).groupby(FLOOR):
        row = {"building": building, "floor": floor}
        if names := survey.labels.attrs.get("floor_names"):
            row["floor_name"] = names.get(floor, str(floor))
        row["scans"] = len(labels)
        row["positions"] = len(labels[["x", "y"]].dropna().drop_duplicates())
        row["access points"] = len(np.unique(dbm[labels.index].indices))
        row |= {
            f"{name}s": column.nunique() for name, column in labels.filter(["room", "walk", "device"]).items()
        }
        if "time" in labels:
            days = labels["time"].dt.normalize()
            row |= {"days": days.nunique(), "first": days.min(), "last": days.max()}
        rows.append(row)
    return pd.DataFrame(rows)


def scan_flags(survey: Survey) -> pd.DataFrame:
    """Scans × findings, true where a finding applies. Time and memory follow the readings heard."""
    labels, dbm = survey.labels.filter([*PLACE, "room"]).reset_index(drop=True), survey.scans.dbm
    empty = np.diff(dbm.indptr) == 0
    # A scan's signals as one number: the sum of the hashes of its readings.
    hashes = pd.util.hash_pandas_object(pd.DataFrame({"of": dbm.indices, "dbm": dbm.data}), index=False)
    signals = np.diff(np.insert(hashes.to_numpy().cumsum(), 0, 0)[dbm.indptr])
    copy = labels.assign(signals=signals).duplicated().to_numpy()
    heights = labels.groupby(FLOOR)["z"].transform("median")
    flags = {
        "empty": empty,
        "duplicates of an earlier scan": copy & ~empty,
        "with an earlier scan's signals at another place": pd.Index(signals).duplicated() & ~copy & ~empty,
        SUSPECT[0]: np.asarray(far_outside(labels)),
        SUSPECT[1]: (labels["z"] - heights).abs().to_numpy() > 2,
        SUSPECT[2]: _misplaced(labels, survey.scans.above(-200).argmax(axis=1)) & ~empty,
    }
    return pd.DataFrame(flags, index=survey.labels.index)


def _misplaced(labels: pd.DataFrame, strongest: np.ndarray) -> np.ndarray:
    """A wrong label puts a scan far from the others that hear the same access point best."""
    alike = labels.groupby(strongest)
    offsets = labels[["x", "y", "floor"]] - alike[["x", "y", "floor"]].transform("median")
    distances, size = np.hypot(offsets["x"], offsets["y"]), alike["floor"].transform("size")
    far = distances > np.maximum(MISPLACED, 5 * distances.groupby(strongest).transform("quantile", 0.75))
    other_floor = offsets["floor"].abs() > 2  # a signal does cross an atrium
    other_building = labels.groupby([strongest, "building"])["floor"].transform("size") < 0.1 * size
    return ((size >= 5) & (far | other_floor | other_building)).to_numpy()


def outside(labels: pd.DataFrame, outline: shapely.Geometry) -> np.ndarray:
    """Which positions lie outside an outline. A scan without a position does not."""
    return labels["x"].notna().to_numpy() & ~shapely.intersects_xy(outline.buffer(MARGIN), xy(labels))


@dataclass(frozen=True, eq=False)
class Review:
    """What the owner of a survey wants to know. Every table has `building` and `floor`.

    floors: `floor_summary`, with `suspect` scans, the ground within 5 m of a scan (`covered_m2`, and
        `covered` in per cent of the plan's outline), and the mean error on a new visit (`error_m`).
    cells: a grid over each floor, with the distance to a scan (`gap_m`) and the error nearby (`error_m`).
    stops: where to survey next, with the `reason` and the `room`.
    suspects: each suspect `scan`, counted from 1, with its `finding`.
    """

    survey: Survey
    plans: Mapping[Any, FloorPlan]
    floors: pd.DataFrame
    cells: pd.DataFrame
    stops: pd.DataFrame
    suspects: pd.DataFrame

    def title(self, building: Any, floor: Any) -> str:
        """A floor as the user names it."""
        name = self.floors.set_index(FLOOR).loc[(building, floor), :].dropna().get("floor_name", floor)
        several = self.floors["building"].nunique() > 1
        return f"Building {building}, floor {name}" if several else f"Floor {name}"

    def sentences(self) -> list[str]:
        """For each floor: how much is covered, what error to expect, and where to survey next."""
        return [" ".join(self._about(floor)) for floor in self.floors.itertuples()]

    def _about(self, floor: Any) -> Iterator[str]:
        yield f"{self.title(floor.building, floor.floor)}:"
        if pd.isna(floor.covered_m2):
            yield f"{floor.scans:,} scans, without positions to map."
        else:
            share = "" if pd.isna(floor.covered) else f", {floor.covered:.0f}% of the plan"
            yield f"{floor.scans:,} scans cover {floor.covered_m2:,.0f} m²{share}."
        if pd.notna(floor.error_m):
            yield f"Expect a mean error of {floor.error_m:.1f} m on a new visit."
        if floor.suspect:
            yield f"Suspect scans: {floor.suspect:,}."
        stops = self.stops[(self.stops["building"] == floor.building) & (self.stops["floor"] == floor.floor)]
        for reason, found in stops.groupby("reason", sort=False):
            yield f"Survey next ({reason}): {'; '.join(_spot(stop) for _, stop in found.iterrows())}."


def _spot(stop: pd.Series) -> str:
    """A stop's room and position, as far as they are known."""
    words = [] if pd.isna(stop["room"]) else [str(stop["room"])]
    if pd.notna(stop.get("latitude")):
        words.append(f"latitude {stop['latitude']:.5f}, longitude {stop['longitude']:.5f}")
    elif pd.notna(stop["x"]):
        words.append(f"x = {stop['x']:.0f}, y = {stop['y']:.0f}")
    return " at ".join(words)


def review(
    survey: Survey,
    plan: FloorPlan | Mapping[Any, FloorPlan] | None = None,
    *,
    stops: int = 4,
    keep_outliers: bool = False,
) -> Review:
    """Review each floor, with up to `stops` suggestions. The errors are the Localizer's, in cross-validation.

    `plan` is for every floor, or a dict by (building, floor). Without an outline, a floor is taken to span
    the ground that any floor of its building was surveyed on.

    >>> import adaloc
    >>> survey, plan = adaloc.simulate(scans=200, length=36)
    >>> first = review(survey.take(survey.labels.x < 18), plan).stops.iloc[0]
    >>> first.reason, bool(first.x > 18)
    ('no scans near', True)
    """
    floors = floor_summary(survey).set_index(FLOOR)
    plans = dict.fromkeys(floors.index, plan) if isinstance(plan, FloorPlan) else plan or {}
    placed, model = survey.take(survey.labels["x"].notna()), Localizer(keep_outliers=keep_outliers)
    places = model.fit(placed.scans, placed.labels).places_ if len(placed) else placed.labels
    grids, advice = {}, {}
    for key, labels in survey.labels.groupby(FLOOR):
        own_plan = plans.get(key) or FloorPlan(np.empty((0, 4)))
        building = places[places["building"] == key[0]]
        own = building[building["floor"] == key[1]]
        if own.empty:
            advice[key] = _fewest_scans(labels, own_plan, stops)
            continue
        outline = own_plan.outline or enclose(xy(building), "concave").buffer(MARGIN)
        cells = grids[key] = _grid(outline, own)
        near = cells["gap_m"] <= COVERED
        floors.loc[key, "covered_m2"] = near.mean() * outline.area
        floors.loc[key, "covered"] = 100 * near.mean() if own_plan.outline else np.nan
        floors.loc[key, "error_m"] = own["error"].mean()
        chosen = _stops(cells, outline, stops)
        advice[key] = chosen.assign(room=_rooms(chosen, labels, own_plan))

    flags = scan_flags(survey)[SUSPECT]
    suspects = survey.labels[FLOOR].join(floors.filter(["floor_name"]), on=FLOOR)
    suspects = suspects.assign(x=survey.labels["x"], y=survey.labels["y"], finding=flags.idxmax(axis=1))
    suspects.insert(0, "scan", np.arange(len(survey)) + 1)
    suspects = suspects[flags.any(axis=1)].reset_index(drop=True)
    floors["suspect"] = suspects.groupby(FLOOR).size().reindex(floors.index, fill_value=0)
    floors = floors.reindex(columns=floors.columns.union(["covered_m2", "covered", "error_m"], sort=False))
    route = _by_floor(advice, ["reason", "room", "x", "y", "gap_m", "error_m"]).astype({"room": object})
    route.insert(2, "stop", route.groupby(FLOOR).cumcount() + 1)
    route = floors.filter(["floor_name"]).reset_index().merge(route)
    return Review(
        survey,
        plans,
        floors.reset_index(),
        _by_floor(grids, ["x", "y", "side", "gap_m", "error_m"]),
        with_degrees(route, projection_of(survey.labels)),
        suspects,
    )


def _by_floor(tables: dict[Any, pd.DataFrame], columns: list[str]) -> pd.DataFrame:
    parts = [table.assign(building=building, floor=floor) for (building, floor), table in tables.items()]
    return pd.concat(parts or [pd.DataFrame()], ignore_index=True).reindex(columns=FLOOR + columns)


def _grid(outline: shapely.Geometry, places: pd.DataFrame) -> pd.DataFrame:
    """Squares over one floor. A covered one has the mean error of the eight nearest places that have one."""
    left, bottom, right, top = outline.bounds
    side = max(1.0, max(right - left, top - bottom) / 120)
    x, y = np.meshgrid(np.arange(left, right, side) + side / 2, np.arange(bottom, top, side) + side / 2)
    cells = pd.DataFrame({"x": x.ravel(), "y": y.ravel(), "side": side, "error_m": np.nan})
    cells = cells[shapely.intersects_xy(outline.buffer(side / 4), xy(cells))]
    cells["gap_m"] = KDTree(xy(places)).query(xy(cells))[0]
    tested = places.dropna(subset="error")
    if len(tested):
        nearest = KDTree(xy(tested)).query(xy(cells), k=range(1, min(8, len(tested)) + 1))[1]
        cells["error_m"] = np.where(
            cells["gap_m"] <= COVERED, tested["error"].to_numpy()[nearest].mean(axis=1), np.nan
        )
    return cells


def _stops(cells: pd.DataFrame, outline: shapely.Geometry, count: int) -> pd.DataFrame:
    """The middles of the widest gaps for up to half of the stops, then the worst errors."""
    gaps = cells[cells["gap_m"] > COVERED]
    inside = shapely.distance(shapely.points(xy(gaps)), outline.boundary)
    gaps = gaps.assign(width=np.minimum(gaps["gap_m"] - COVERED, inside))
    worse = cells[cells["error_m"] > cells["error_m"].mean()]
    chosen: dict[int, str] = {}
    for reason, ranked, upto in (
        ("no scans near", gaps.sort_values(["width", "gap_m"], ascending=False), (count + 1) // 2),
        ("large errors", worse.sort_values(["error_m", "gap_m"], ascending=[False, True]), count),
    ):
        while len(chosen) < upto:
            free = ranked[KDTree(xy(cells.loc[list(chosen)])).query(xy(ranked))[0] >= APART]
            if free.empty:
                break
            chosen[free.index[0]] = reason
    return cells.loc[list(chosen)].assign(reason=list(chosen.values()))


def _rooms(stops: pd.DataFrame, labels: pd.DataFrame, plan: FloorPlan) -> np.ndarray:
    """Each stop's room in the plan, or else that of the nearest scan within reach; or None."""
    if plan.rooms:
        return rooms_at(plan, stops)
    named = labels.reindex(columns=["x", "y", "room"]).dropna()
    _, nearest = KDTree(xy(named)).query(xy(stops), distance_upper_bound=COVERED)
    return np.array([*named["room"], None])[nearest]


def _fewest_scans(labels: pd.DataFrame, plan: FloorPlan, count: int) -> pd.DataFrame:
    """Without positions: the rooms with under half of the usual number of scans."""
    scans = labels.reindex(columns=["room"])["room"].value_counts()
    every = scans.reindex(scans.index.union(list(plan.rooms)), fill_value=0)
    return pd.DataFrame(
        {"room": every[every < scans.median() / 2].nsmallest(count).index, "reason": "few scans"}
    )
