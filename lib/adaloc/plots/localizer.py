"""The Localizer on the map: its answers, its areas, and what a survey covers."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from shapely.plotting import patch_from_polygon

from adaloc.floorplan import FloorPlan, wall_array
from adaloc.localizer.check import FLOOR, Review, outside
from adaloc.localizer.model import Localizer
from adaloc.methods.areas import xy
from adaloc.plots.maps import CLUSTER_COLOURS, DENSITY, draw_scans, map_panels
from adaloc.plots.style import BLUE, GREEN, ORANGE, SKY, shared_legend, styled
from adaloc.survey import Survey, far_outside

MAX_FLOORS = 24
SQUARE = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) / 2


def _fill(panel: Axes, area: shapely.Geometry, colour: Any, **options: Any) -> None:
    face = (*colour[:3], 0.35)
    panel.add_patch(patch_from_polygon(area, facecolor=face, edgecolor="0.15", linewidth=0.7, **options))


@styled
def answers(
    model: Localizer, scans: Survey, floor: Survey, plan: FloorPlan | None, level: float = 0.9
) -> Figure:
    """A map of `floor` for each of `scans`: its belief over the places, and the answer made from that."""
    found = model.predict(scans.scans, level=level, abstain=False, area_sets=True)
    figure, axes = map_panels("from a belief to an answer", floor, plan, len(scans))
    for number, (panel, row) in enumerate(zip(axes, found.itertuples(), strict=True)):
        belief = model.belief(scans.take([number]).scans)
        for area in row.areas:
            _fill(panel, model.areas_[area], SKY, label="set of areas")
        dots = 400 * belief["probability"]
        panel.scatter(*xy(belief).T, s=dots, color=ORANGE, alpha=0.7, linewidths=0, zorder=4)
        panel.scatter([], [], s=30, color=ORANGE, label="belief")
        panel.add_patch(
            Circle((row.x, row.y), row.radius, fill=False, ec="black", ls="--", zorder=5, label="radius")
        )
        panel.plot(row.x, row.y, "k+", markersize=9, zorder=6, label="point")
        panel.plot(*xy(scans.labels)[number], "x", color=GREEN, markeredgewidth=2, zorder=6, label="truth")
        panel.set_title(f"radius {row.radius:.1f} m; area {row.area} with confidence {row.confidence:.0%}")
    shared_legend(figure, axes)
    return figure


@styled
def tilings(models: Mapping[str, Localizer], floor: Survey, plan: FloorPlan | None, title: str) -> Figure:
    """A map of each model's places and numbered areas on one floor. A number always has the same colour."""
    figure, axes = map_panels(title, floor, plan, len(models))
    for panel, (name, model) in zip(axes, models.items(), strict=True):
        table = model.area_table_
        own = table.index[(table[FLOOR] == floor.labels[FLOOR].iloc[0]).all(axis=1) & (table["size_m2"] > 0)]
        for number in own:
            area = model.areas_[number]
            _fill(panel, area, CLUSTER_COLOURS[number % len(CLUSTER_COLOURS)])
            panel.annotate(str(number), area.point_on_surface().coords[0], ha="center", va="center", size=8)
        draw_scans(panel, xy(model.places_[model.places_["area"].isin(own)]), "0.5")
        panel.set_title(f"{name}: {len(own)} area{'s' * (len(own) != 1)}")
    return figure


@styled
def coverage(review: Review) -> Figure:
    """A map of each floor with positions: scans, errors, gaps, suspect scans, and where to survey next."""
    survey = review.survey.take(review.survey.labels["x"].notna() & ~far_outside(review.survey.labels))
    floors = list(survey.labels.groupby(FLOOR))
    title = "coverage, errors and where to survey next"
    if len(floors) > MAX_FLOORS:
        title += f" (the first {MAX_FLOORS} of {len(floors)} floors)"
        floors = floors[:MAX_FLOORS]
    walls = FloorPlan(np.vstack([wall_array(plan) for plan in [None, *review.plans.values()]]))
    figure, axes = map_panels(title, survey, walls, len(floors), columns=3 if len(floors) > 6 else None)
    scale = Normalize(0, np.fmax(1, review.cells["error_m"].max()))
    for panel, (key, labels) in zip(axes, floors, strict=True):
        cells, stops, suspects = (
            table[(table[FLOOR] == list(key)).all(axis=1)]
            for table in (review.cells, review.stops, review.suspects)
        )
        plan = review.plans.get(key)
        own_walls = next(drawn for drawn in panel.collections if isinstance(drawn, LineCollection))
        own_walls.set_segments(list(wall_array(plan).reshape(-1, 2, 2)))
        squares = xy(cells)[:, None] + cells["side"].to_numpy(float)[:, None, None] * SQUARE
        colours = DENSITY.with_extremes(bad="0.88")
        shading = PolyCollection(
            list(squares), array=cells["error_m"], cmap=colours, norm=scale, antialiased=False, lw=0
        )
        panel.add_collection(shading, autolim=False)
        draw_scans(panel, np.unique(xy(labels), axis=0), "0.2", 3, label="scanned position")
        panel.scatter([], [], marker="s", color="0.88", label="no scans near")
        if len(suspects):
            panel.plot(*xy(suspects).T, "k+", label="suspect label", zorder=4)
        if plan and plan.outline and (beyond := outside(labels, plan.outline)).any():
            panel.plot(*xy(labels[beyond]).T, "x", color=GREEN, label="outside the plan", zorder=4)
        panel.scatter(*xy(stops).T, s=130, color=BLUE, edgecolor="white", label="survey next", zorder=5)
        for stop in stops.dropna(subset="x").itertuples():
            panel.text(stop.x, stop.y, stop.stop, ha="center", va="center_baseline", color="white", zorder=6)
        panel.set_title(f"{review.title(*key)}: {len(labels):,} scans")
    figure.colorbar(shading, ax=figure.axes, label="mean error on a new visit (m)", shrink=0.6, aspect=30)
    shared_legend(figure, axes)
    return figure
