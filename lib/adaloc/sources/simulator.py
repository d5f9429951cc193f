"""Simulated surveys: office buildings, a radio model, and surveyors who stand or walk."""

from itertools import pairwise

import numpy as np
import pandas as pd
import shapely
from scipy.spatial import KDTree
from shapely.affinity import translate

from adaloc.errors import InputError
from adaloc.floorplan import FloorPlan
from adaloc.methods.ldce.walls import count_walls
from adaloc.survey import Survey

ROOM, DEPTH, HALL, DOOR, STOREY, STREET = 6.0, 7.5, 3.0, 1.0, 3.5, 14.0  # m
WING = 2 * DEPTH + HALL
AREA_PER_ACCESS_POINT = 55.0  # m²
AT_ONE_METRE, PATH_LOSS_EXPONENT, WALL_LOSS, FLOOR_LOSS = -42.0, 2.9, 3.5, 8.0  # dBm, -, dB, dB
SHADOWING, SHADOWING_RANGE, FADING, DEVICE_OFFSET = 4.0, 4.0, 4.0, 3.0  # dB, m, dB, dB
SENSITIVITY, DROPPED, REACH = -92.0, 0.08, 50.0  # dBm, share, m
LABEL_ERROR, DAYS = 0.7, 270  # m; nine months
STEP, PACE = (1.0, 2.0), 0.75  # m between the scans of a walk; m/s
WALK_SHADOWING, MEMORY = 3.0, 0.85  # dB; correlation of shadowing and label error from one scan to the next
REFRESHED, CACHED_SCANS = 0.7, 10  # share of readings that a scan measures anew; scans that an old one lasts


def _corner(building: int, length: float) -> np.ndarray:
    return np.array([building * (length + STREET), 0.0])


def building_plan(building: int = 0, length: float = 84, wings: int = 1) -> FloorPlan:
    """The plan of every floor of one building: `wings` halls side by side, with rooms along both sides."""
    width, edges = wings * WING, np.linspace(0, length, max(1, round(length / ROOM)) + 1)
    walls = [(0, 0, 0, width), (length, 0, length, width), (0, width, length, width)]
    rooms, halls = [], []
    for base in np.arange(wings) * WING:
        walls.append((0, base, length, base))
        halls.append(shapely.box(0, base + DEPTH, length, base + DEPTH + HALL))
        for outer, inner in ((base, base + DEPTH), (base + WING, base + DEPTH + HALL)):
            walls += [(x, outer, x, inner) for x in edges[1:-1]]
            walls += [(a + DOOR, inner, b, inner) for a, b in pairwise(edges)]
            rooms += [shapely.box(a, min(outer, inner), b, max(outer, inner)) for a, b in pairwise(edges)]
    named = {f"Room {building + 1}.{number:02}": room for number, room in enumerate(rooms, 1)}
    named |= {f"Hall {building + 1}.{number}": hall for number, hall in enumerate(halls, 1)}
    x, y = _corner(building, length)
    return FloorPlan(
        np.array(walls, float) + np.array([x, y, x, y]),
        shapely.box(x, y, x + length, y + width),
        {name: translate(room, x, y) for name, room in named.items()},
    )


def _stand(rng: np.random.Generator, count: int, length: float, wings: int) -> pd.DataFrame:
    """Positions on one floor, and when (0 to 1) each was visited. Rooms differ in how early and how often."""
    bays = max(1, round(length / ROOM))
    bay, wing, side = (axis.ravel() for axis in np.indices((bays, wings, 3)))
    depth = np.where(side == 1, HALL, DEPTH)
    corners = np.column_stack([bay * length / bays, wing * WING + np.array([0, DEPTH, DEPTH + HALL])[side]])
    sizes = np.column_stack([np.full(len(bay), length / bays), depth])
    opens = np.clip(0.9 * bay / bays + 0.1 * side + rng.normal(-0.15, 0.08, len(bay)), 0, 0.9)
    popularity = np.where(side == 1, 1.0, rng.gamma(1.2, size=len(bay)) * (rng.random(len(bay)) > 0.2))
    space = rng.choice(len(bay), count, p=popularity / popularity.sum())
    when = opens[space] + (1 - opens[space]) * rng.beta(1, 3, count)
    x, y = (corners[space] + sizes[space] * rng.beta(2, 2, (count, 2))).T
    return pd.DataFrame({"x": x, "y": y, "when": when})


def _walk(rng: np.random.Generator, count: int, length: float, wings: int) -> pd.DataFrame:
    """Positions and times (0 to 1) of one walk, along a hall and through the doors of some of its rooms."""
    bays = max(1, round(length / ROOM))
    middle = rng.integers(wings) * WING + DEPTH + HALL / 2
    along = np.cumsum(rng.uniform(*STEP, count))
    bay = rng.integers(bays)
    route = [((bay + rng.random()) * length / bays, middle)]
    while len(route) < 2 or shapely.LineString(route).length < along[-1]:
        left, side = bay * length / bays, rng.choice([-1, 1])
        hall = (left + DOOR / 2, middle + rng.uniform(-1, 1))
        door = (left + DOOR / 2, middle + side * HALL / 2)
        inside = (left + rng.beta(2, 2) * length / bays, door[1] + side * DEPTH * rng.beta(3, 1.5))
        route += [hall, door, inside, door, hall] if rng.random() < 0.6 else [hall]
        bay = np.clip(bay + rng.choice([-2, -1, 1, 2]), 0, bays - 1)
    x, y = shapely.get_coordinates(shapely.line_interpolate_point(shapely.LineString(route), along)).T
    return pd.DataFrame({"x": x, "y": y, "when": rng.random() + along / PACE / (DAYS * 86400)})


def _wander(rng: np.random.Generator, walk: np.ndarray, columns: int) -> np.ndarray:
    """Standard normal noise for each scan, that changes slowly along a walk and starts anew with the next."""
    noise = rng.normal(size=(len(walk), columns))
    for row in np.flatnonzero(walk[1:] == walk[:-1]) + 1:
        noise[row] = MEMORY * noise[row - 1] + np.sqrt(1 - MEMORY**2) * noise[row]
    return noise


def _cached(rng: np.random.Generator, rss: np.ndarray, walk: np.ndarray) -> np.ndarray:
    """The scans as a phone reports them: where it has not measured anew, it repeats its last reading."""
    starts = np.r_[True, walk[1:] != walk[:-1]]
    measured = (rng.random(rss.shape) < REFRESHED) | starts[:, None]
    return pd.DataFrame(np.where(measured, rss, np.nan)).groupby(walk).ffill(limit=CACHED_SCANS).to_numpy()


def _listen(
    rng: np.random.Generator, places: np.ndarray, stations: np.ndarray, walls: np.ndarray, offsets: np.ndarray
) -> np.ndarray:
    """Whole dBm for each place (x, y, z) and station; NaN where not heard.

    `offsets` are dB to add, for each place or for each place and station.
    """
    offsets = np.broadcast_to(offsets, (len(places), len(stations)))
    power = AT_ONE_METRE + rng.normal(0, 2, len(stations))
    waves = rng.normal(0, 1 / SHADOWING_RANGE, (len(stations), 3, 12))
    phases = rng.uniform(0, 2 * np.pi, (len(stations), 12))
    rss, tree = np.full((len(stations), len(places)), np.nan), KDTree(places)
    for j, station in enumerate(stations):
        near = np.array(tree.query_ball_point(station, REACH, return_sorted=True), int)
        gaps = places[near] - station
        level = power[j] - 10 * PATH_LOSS_EXPONENT * np.log10(np.maximum(np.linalg.norm(gaps, axis=1), 1))
        level -= WALL_LOSS * count_walls(places[near, :2], station[:2], walls)
        level -= FLOOR_LOSS * np.round(np.abs(gaps[:, 2]) / STOREY)
        # A sum of random waves is a smooth field: nearby scans share their shadowing.
        level += SHADOWING * np.sqrt(2 / 12) * np.cos(gaps @ waves[j] + phases[j]).sum(axis=1)
        level += offsets[near, j] + rng.normal(0, FADING, len(near))
        heard = (level > SENSITIVITY) & (rng.random(len(near)) > DROPPED)
        rss[j, near[heard]] = np.minimum(np.round(level[heard]), -20)
    return rss.T


def simulate(
    *,
    scans: int = 1000,
    buildings: int = 1,
    floors: int = 1,
    length: float = 84,
    wings: int = 1,
    devices: int = 4,
    access_points: int | None = None,
    walks: int | None = None,
    seed: int = 0,
) -> tuple[Survey, FloorPlan]:
    """A simulated survey in time order, and the plan that all its floors share.

    Each building is `length` m long and `wings` × 18 m wide. `access_points` is the number on each
    floor, by default one to 55 m². The defaults give the registry's "office".

    With `walks`, the scans are shared among that many walks, and the labels have `walk`. Scans are then
    1 to 2 m apart, shadowing and label error change slowly along a walk, and the phone repeats old readings.

    >>> survey, plan = simulate(scans=300, floors=2, seed=4)
    >>> survey.title, plan.outline.area
    ('site (simulated)', 1512.0)
    """
    if min(buildings, floors, wings, devices) < 1 or length < ROOM or scans < buildings * floors:
        raise InputError("A simulated site needs a building of 6 m, a floor, a device and a scan per floor.")
    if walks is not None and not buildings * floors <= walks <= scans:
        raise InputError(f"Expected at least a walk for each floor and a scan for each walk; found {walks=}.")
    rng = np.random.default_rng(seed)
    plans = [building_plan(building, length, wings) for building in range(buildings)]
    walls, extent = np.vstack([plan.walls for plan in plans]), np.array([length, wings * WING])
    per_floor = access_points or round(extent.prod() / AREA_PER_ACCESS_POINT)
    storeys = buildings * floors
    # The number of scans in each walk, or on each floor where nobody walks.
    counts = [len(share) for share in np.array_split(np.arange(scans), walks or storeys)]
    move = _walk if walks else _stand
    visits, stations = [], []
    for storey in range(storeys):
        building, floor = divmod(storey, floors)
        corner, z = _corner(building, length), floor * STOREY
        for count in counts[storey::storeys]:
            visit = move(rng, count, length, wings)
            visit[["x", "y"]] += corner
            visits.append(visit.assign(z=z, floor=floor, building=building))
        stations.append(
            np.column_stack([corner + rng.random((per_floor, 2)) * extent, np.full(per_floor, z + 1)])
        )
    if walks:
        visits.sort(key=lambda visit: visit["when"].iloc[0])
        labels = pd.concat(visits, ignore_index=True)
        walk = np.repeat(np.arange(walks), [len(visit) for visit in visits])
        device = rng.integers(devices, size=walks)[walk]
    else:
        labels = pd.concat(visits).sort_values("when", ignore_index=True)
        device = rng.integers(devices, size=scans)
    places, offsets = labels[["x", "y", "z"]].to_numpy(), rng.normal(0, DEVICE_OFFSET, (devices, 1))[device]
    if walks:
        offsets = offsets + WALK_SHADOWING * _wander(rng, walk, per_floor * storeys)
        rss = _cached(rng, _listen(rng, places, np.vstack(stations), walls, offsets), walk)
        label_error = LABEL_ERROR * _wander(rng, walk, 2)
    else:
        rss = _listen(rng, places, np.vstack(stations), walls, offsets)
        label_error = rng.normal(0, LABEL_ERROR, (scans, 2))

    labels[["x", "y"]] = (labels[["x", "y"]] + label_error).round(2)
    labels["time"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(
        (labels.pop("when") * DAYS * 86400).round(), "s"
    )
    labels["device"] = [f"phone {number + 1}" for number in device]
    if walks:
        labels["walk"] = [f"walk {number + 1}" for number in walk]
    # Locally administered addresses, which differ between sites as real ones do.
    names = ["02:" + rng.bytes(5).hex(":") for _ in range(rss.shape[1])]
    survey = Survey(pd.DataFrame(rss, columns=names, copy=False), labels, "site", simulated=True)
    rooms = {name: room for plan in plans for name, room in plan.rooms.items()}
    return survey, FloorPlan(walls, shapely.union_all([plan.outline for plan in plans]), rooms)
