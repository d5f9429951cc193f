"""The ways to tile one storey's surveyed ground with areas, along its walls."""

from dataclasses import dataclass

import numpy as np
import shapely
from scipy.spatial import KDTree

from adaloc.floorplan import FloorPlan, wall_array
from adaloc.methods.acs import MIN_AREA
from adaloc.methods.areas import locate
from adaloc.methods.ldce import LDCE, segmentation_pool
from adaloc.scans import Scans

POOL = (3, 5, 8, 12, 18, 28, 40)  # about this many areas in each segmentation
IN_SIGHT = 8  # nearest seeds, among which a tile seeks one that no wall hides
DOOR = 1.3  # m; a narrower gap in a wall still closes a room
PRECISION = 1e-6  # m


def polygonal(shape: shapely.Geometry) -> shapely.Geometry:
    """Without the stray lines and points that clipping leaves."""
    return shapely.union_all(
        [shapely.Polygon(), *(part for part in shapely.get_parts(shape) if part.area > 0)]
    )


def surveyed_ground(points: np.ndarray, reach: float, plan: FloorPlan | None) -> shapely.Geometry:
    """The indoor ground within `reach` m of a point."""
    thinned = np.unique(np.rint(points / (reach / 3)), axis=0, return_index=True)[1]
    ground = shapely.union_all(shapely.buffer(shapely.points(points[thinned]), reach, quad_segs=3))
    if plan is not None and plan.outline is not None:
        ground = polygonal(ground & shapely.make_valid(plan.outline))
    shapely.prepare(ground)
    return ground


@dataclass(frozen=True, eq=False)
class Tiles:
    """Small polygons that cover the `ground`, each with the seed that owns it: the nearest one in sight.

    `sizes` is each seed's ground in m², and `enclosures` the walled room that it stands in, or −1.
    """

    ground: shapely.Geometry
    seeds: np.ndarray
    polygons: np.ndarray
    owners: np.ndarray
    sizes: np.ndarray
    enclosures: np.ndarray

    def areas(self, seed_areas: np.ndarray) -> list[shapely.Geometry]:
        """The polygon of each area, given each seed's."""
        owned = (self.polygons[seed_areas[self.owners] == area] for area in range(seed_areas.max() + 1))
        return [polygonal(shapely.union_all(tiles) & self.ground) for tiles in owned]


def _voronoi(seeds: np.ndarray, ground: shapely.Geometry) -> np.ndarray:
    frame = shapely.box(*ground.bounds)
    if len(seeds) == 1:
        return np.array([frame])
    # On a regular grid four cells meet in a point, where rounding can tangle them. A nudge parts them.
    nudged = shapely.multipoints(seeds + np.random.default_rng(0).uniform(-1e-5, 1e-5, seeds.shape))
    return shapely.get_parts(shapely.voronoi_polygons(nudged, extend_to=frame, ordered=True))


def _cut(cells: np.ndarray, seeds: np.ndarray, walls: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The cells cut along the walls, and each piece's seed."""
    edges = shapely.union_all([*shapely.boundary(cells), *walls], grid_size=PRECISION)
    pieces = shapely.get_parts(shapely.polygonize([edges]))
    inner = shapely.get_coordinates(shapely.point_on_surface(pieces))
    nearest = KDTree(seeds).query(inner, np.arange(min(IN_SIGHT, len(seeds))) + 1)[1]
    sights = shapely.linestrings(
        np.stack([inner.repeat(nearest.shape[1], axis=0), seeds[nearest.ravel()]], axis=1)
    )
    hidden = np.zeros(nearest.size, bool)
    hidden[shapely.STRtree(walls).query(sights, predicate="intersects")[0]] = True
    return pieces, nearest[np.arange(len(pieces)), hidden.reshape(nearest.shape).argmin(axis=1)]


def tile(seeds: np.ndarray, ground: shapely.Geometry, plan: FloorPlan | None) -> Tiles:
    """Share the ground out among the seeds."""
    polygons, owners, enclosures = _voronoi(seeds, ground), np.arange(len(seeds)), np.full(len(seeds), -1)
    walls = shapely.linestrings(wall_array(plan).reshape(-1, 2, 2))
    if len(walls := walls[shapely.intersects(ground, walls)]):
        polygons, owners = _cut(polygons, seeds, walls)
        closed = shapely.union_all(shapely.buffer(walls, DOOR / 2, cap_style="square", quad_segs=1))
        if not (open_ground := polygonal(ground - closed)).is_empty:
            enclosures = locate(list(shapely.get_parts(open_ground)), seeds, nearest=True)
    sizes, edge = shapely.area(polygons), ~shapely.contains(ground, polygons)
    sizes[edge] = shapely.area(shapely.intersection(polygons[edge], ground))
    return Tiles(ground, seeds, polygons, owners, np.bincount(owners, sizes, len(seeds)), enclosures)


def _joined(clusters: np.ndarray, tiles: Tiles) -> np.ndarray:
    """Noise, and clusters with next to no ground, join the nearest cluster."""
    ground = np.bincount(clusters + 1, tiles.sizes)[clusters + 1]
    firm = (clusters >= 0) & (ground >= MIN_AREA)
    if not firm.any():
        return np.zeros(len(clusters), int)
    return np.unique(clusters[firm][KDTree(tiles.seeds[firm]).query(tiles.seeds)[1]], return_inverse=True)[1]


def _whole_rooms(areas: np.ndarray, tiles: Tiles) -> np.ndarray:
    """A walled room that is no larger than the mean area goes whole to the area with most of it."""
    shares = np.zeros((tiles.enclosures.max() + 2, areas.max() + 1))
    np.add.at(shares, (tiles.enclosures, areas), tiles.sizes)
    small = (tiles.enclosures >= 0) & (shares.sum(axis=1) <= shares.sum() / shares.shape[1])[tiles.enclosures]
    return np.where(small, shares.argmax(axis=1)[tiles.enclosures], areas)


def segmentations(scans: Scans, tiles: Tiles, plan: FloorPlan | None, each_seed: bool) -> list[np.ndarray]:
    """Each seed's area in every segmentation that LDCE proposes. The whole storey is the last resort."""
    count = len(tiles.seeds)
    stops = sorted({max(2, count // areas) for areas in POOL}, reverse=True)
    sizes = [(int(0.6 * stop), stop) for stop in stops]
    finest = LDCE(stop_size=stops[-1])  # so that the shared base clusters are small enough for all
    pool = segmentation_pool(finest, sizes, scans, tiles.seeds, plan) if count >= 6 else {}
    proposed = [ldce.labels_ for ldce in pool.values()] or [np.zeros(count, int)]
    if each_seed:
        proposed.append(np.arange(count))
    return [_joined(_whole_rooms(_joined(clusters, tiles), tiles), tiles) for clusters in proposed]
