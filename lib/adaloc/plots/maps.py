"""Floors: walls, scans, their density, and areas."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import shapely
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import LinearSegmentedColormap, Normalize, PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from shapely.plotting import patch_from_polygon

from adaloc.floorplan import FloorPlan, wall_array
from adaloc.methods.areas import xy
from adaloc.plots.style import BLUE, GREY, PALETTE, panels, styled
from adaloc.survey import Survey

CELL = 2.0  # m
DENSITY = LinearSegmentedColormap.from_list("density", ["#fbdfae", "#f3a04a", "#a8380a"])
CLUSTER_COLOURS = np.array([colour for colour in PALETTE if colour != GREY])


def map_panels(
    title: str, survey: Survey, plan: FloorPlan | None, count: int = 1, columns: int | None = None
) -> tuple[Figure, np.ndarray]:
    """`count` maps of one floor at equal aspect, with its walls, under the site's name and a title."""
    walls = wall_array(plan).reshape(-1, 2, 2)
    corners = np.vstack([xy(survey.labels), *walls])
    low, high = corners.min(axis=0) - CELL, corners.max(axis=0) + CELL
    aspect = (high - low)[1] / (high - low)[0]
    columns = min(count, columns or (1 if aspect < 0.75 and count <= 3 else 3 if aspect > 1.2 else 2))
    rows, width = -(-count // columns), 8.0 if columns == 1 else 10.0
    height = rows * (min((width - 1.3) / columns * aspect, 5) + 0.4) + 0.8
    figure, axes = panels(
        f"{survey.title}: {title}", rows, columns, (width, height), sharex=True, sharey=True
    )
    for number, panel in enumerate(axes):
        panel.add_collection(LineCollection(list(walls), colors="0.55", linewidths=0.5, zorder=2))
        panel.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal", visible=number < count)
        panel.set_xlabel("x (m)", visible=number + columns >= count)
        panel.set_ylabel("y (m)", visible=number % columns == 0)
        panel.xaxis.set_major_locator(MaxNLocator(3 if abs(high[0]) > 1e4 else "auto", steps=[1, 2, 5, 10]))
        panel.ticklabel_format(style="plain")
    return figure, axes[:count]


def _cell_counts(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.unique(points // CELL, axis=0, return_counts=True)


def draw_density(figure: Figure, axes: np.ndarray, point_sets: Sequence[np.ndarray]) -> None:
    """The scans in each 2 × 2 m square, on one colour scale for all panels."""
    counted = [_cell_counts(points) for points in point_sets]
    scale = PowerNorm(0.6, 1, max(2, *(counts.max() for _, counts in counted)))
    for panel, (cells, counts) in zip(axes, counted, strict=True):
        squares = CELL * (cells[:, None] + np.array([[0, 0], [1, 0], [1, 1], [0, 1]]))
        shading = panel.add_collection(
            PolyCollection(squares, array=counts, cmap=DENSITY, norm=scale, linewidths=0), autolim=False
        )
    figure.colorbar(
        shading,
        ax=figure.axes,
        label="scans per 2 × 2 m",
        shrink=0.7,
        aspect=30,
        ticks=MaxNLocator(5, integer=True),
    )


def draw_scans(panel: Axes, points: np.ndarray, colour: Any = "0.3", size: float = 2, **options: Any) -> None:
    panel.scatter(points[:, 0], points[:, 1], s=size, color=colour, linewidths=0, zorder=3, **options)


def draw_areas(
    panel: Axes, areas: Sequence[shapely.Geometry], plan: FloorPlan | None = None, **look: Any
) -> None:
    """The areas' outlines, as far as they lie inside the plan's."""
    indoors = shapely.intersection(areas, plan.outline) if plan and plan.outline else areas
    look = {"facecolor": "none", "edgecolor": "black", "linewidth": 1.1, "zorder": 4} | look
    for part in shapely.get_parts(indoors):
        if isinstance(part, shapely.Polygon) and not part.is_empty:
            panel.add_patch(patch_from_polygon(part, **look))


def _label_areas(panel: Axes, scores: pd.DataFrame) -> None:
    """Each area's F1, the worst first. One that must leave its area to be seen keeps a line to it."""
    room, placed = np.ptp(panel.get_xlim()) * np.array([0.048, 0.024]), np.empty((0, 2))
    box = {"boxstyle": "round,pad=0.15", "facecolor": "white", "edgecolor": "none", "alpha": 0.9}
    for ground, f1 in scores.sort_values("f1")[["ground", "f1"]].itertuples(index=False):
        for home in shapely.get_coordinates(ground.point_on_surface()):
            spots = home + np.outer([0, -0.5, 0.5, -1, 1, -1.5, 1.5, -2, 2, -3, 3], [0, room[1]])
            hides = (np.abs(spots[:, None] - placed) < room).all(axis=2).any(axis=1)
            on_ground = shapely.intersects_xy(ground, *spots.T)
            spot = spots[np.argmin(2 * hides + ~on_ground)]
            placed = np.vstack([placed, spot])
            if not shapely.intersects_xy(ground, *spot):
                panel.plot(*np.transpose([home, spot]), "k.-", markevery=[0], linewidth=0.7, zorder=5)
            panel.text(spot[0], spot[1], f"{f1:.2f}", ha="center", va="center", size=8, bbox=box, zorder=6)


@styled
def segmentations(
    cuts: Mapping[str, Any],
    survey: Survey,
    plan: FloorPlan | None = None,
    title: str = "areas over the density of scans",
) -> Figure:
    """A panel for each fitted LDCE, or list of polygons."""
    figure, axes = map_panels(title, survey, plan, len(cuts))
    points = xy(survey.labels)
    draw_density(figure, axes, [points] * len(cuts))
    for panel, (name, cut) in zip(axes, cuts.items(), strict=True):
        areas = getattr(cut, "areas_", cut)
        draw_scans(panel, points)
        draw_areas(panel, areas, plan)
        panel.set_title(f"{name}: {len(areas)} {'area' if len(areas) == 1 else 'areas'}")
    return figure


@styled
def f1_map(shown: Mapping[str, pd.DataFrame], model: str, survey: Survey, plan: FloorPlan | None) -> Figure:
    """Laska's Figures 4 and 8, from each segmentation's table of `ground` and `f1`."""
    figure, axes = map_panels(f"F1 of the {model} on each area", survey, plan, len(shown))
    worst = min(0.9, *(scores["f1"].min() for scores in shown.values()))
    scale = ScalarMappable(Normalize(worst, 1), "viridis")
    for panel, (name, scores) in zip(axes, shown.items(), strict=True):
        for ground, colour in zip(scores["ground"], scale.to_rgba(scores["f1"].to_numpy()), strict=True):
            draw_areas(panel, [ground], facecolor=colour, edgecolor="white", zorder=1)
        draw_scans(panel, xy(survey.labels), size=1)
        _label_areas(panel, scores)
        panel.set_title(f"{name}: {len(scores)} areas")
    figure.colorbar(scale, ax=figure.axes, label="F1", shrink=0.7, aspect=30)
    return figure


@styled
def merge_stages(
    ldce: Any, survey: Survey, plan: FloorPlan | None = None, steps: Sequence[int] | None = None
) -> Figure:
    """Laska's Figure 3: the clusters after each number of merges in `steps`. Past the last come the areas."""
    merges, points = len(ldce.merges_), xy(survey.labels)
    steps = [0, merges // 2, merges * 4 // 5, merges + 1] if steps is None else steps
    figure, axes = map_panels("LDCE's clusters as they merge (noise in grey)", survey, plan, len(steps))
    for panel, step in zip(axes, steps, strict=True):
        clusters = ldce.labels_ if step > merges else ldce.stage(step)
        member = clusters >= 0
        _, first, codes = np.unique(clusters[member], return_index=True, return_inverse=True)
        # Colours go round from left to right, so that neighbours differ.
        shades = np.argsort(np.argsort(points[member][first, 0]))[codes] % len(CLUSTER_COLOURS)
        draw_scans(panel, points[~member], "0.75", 3)
        draw_scans(panel, points[member], CLUSTER_COLOURS[shades], 8)
        if step > merges:
            draw_areas(panel, ldce.areas_, plan)
        panel.set_title(
            f"final: {len(first)} areas" if step > merges else f"after {step} merges: {len(first)} clusters"
        )
    return figure


@styled
def coverage_by_epoch(
    survey: Survey,
    plan: FloorPlan | None,
    epoch: np.ndarray,
    chosen: Mapping[int, tuple[str, list]],
    lam: float,
) -> Figure:
    """Laska's Figure 1: the scans so far at each epoch, and the areas that ACS chooses from them."""
    last = int(epoch.max())
    figure, axes = map_panels(
        f"coverage, and the areas chosen at λ = {lam:g}", survey, plan, 2 * last, columns=2
    )
    so_far = [xy(survey.labels)[epoch <= number] for number in range(1, last + 1)]
    draw_density(figure, axes[::2], so_far)
    for number, (points, coverage, choice) in enumerate(zip(so_far, axes[::2], axes[1::2], strict=True), 1):
        name, areas = chosen.get(number, (None, []))
        coverage.set_title(f"epoch {number}: {len(points)} scans")
        draw_scans(choice, points, BLUE)
        draw_areas(choice, areas, plan)
        choice.set_title(f"LDCE ({name}): {len(areas)} areas" if name else "too few scans for two areas")
    return figure
