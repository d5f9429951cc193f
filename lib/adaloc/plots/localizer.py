"""The Localizer's answers on the map, its errors beside others', and its progress as scans accumulate."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
import shapely
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Patch
from matplotlib.ticker import MaxNLocator
from shapely.plotting import patch_from_polygon

from adaloc.floorplan import FloorPlan
from adaloc.methods.areas import xy
from adaloc.plots.maps import CLUSTER_COLOURS, DENSITY, draw_scans, map_panels
from adaloc.plots.style import BLUE, GREEN, GREY, ORANGE, RED, SKY, colours, panels, shared_legend, styled
from adaloc.survey import Survey


def _fill(panel: Axes, area: shapely.Geometry, colour: Any, **options: Any) -> None:
    face = (*colour[:3], 0.35)
    panel.add_patch(patch_from_polygon(area, facecolor=face, edgecolor="0.15", linewidth=0.7, **options))


@styled
def answers(
    beliefs: Sequence[pd.DataFrame], found: pd.DataFrame, areas: Sequence[shapely.Geometry], scans: Survey,
    floor: Survey, plan: FloorPlan | None,
) -> Figure:  # fmt: skip
    """A map for each of `scans`: its belief over the places, and the row of `found` made from that."""
    figure, axes = map_panels("from a belief to an answer", floor, plan, len(beliefs))
    for panel, belief, row, truth in zip(axes, beliefs, found.itertuples(), xy(scans.labels), strict=True):
        for area in row.areas:
            _fill(panel, areas[area], SKY, label="set of areas")
        dots = 400 * belief["probability"]
        panel.scatter(*xy(belief).T, s=dots, color=ORANGE, alpha=0.7, linewidths=0, zorder=4)
        panel.scatter([], [], s=30, color=ORANGE, label="belief")
        panel.add_patch(
            Circle((row.x, row.y), row.radius, fill=False, ec="black", ls="--", zorder=5, label="radius")
        )
        panel.plot(row.x, row.y, "k+", markersize=9, zorder=6, label="point")
        panel.plot(*truth, "x", color=GREEN, markeredgewidth=2, zorder=6, label="truth")
        panel.set_title(f"radius {row.radius:.1f} m; area {row.area} with confidence {row.confidence:.0%}")
    shared_legend(figure, axes)
    return figure


@styled
def tilings(
    cuts: Mapping[str, tuple[Sequence[shapely.Geometry], np.ndarray]], survey: Survey, plan: FloorPlan | None,
    title: str,
) -> Figure:  # fmt: skip
    """A map for each set of areas and the positions that it was made from."""
    figure, axes = map_panels(title, survey, plan, len(cuts))
    for panel, (name, (areas, points)) in zip(axes, cuts.items(), strict=True):
        # Colours go round from left to right, so that neighbours differ.
        for rank, area in enumerate(sorted(areas, key=lambda area: area.centroid.x)):
            _fill(panel, area, CLUSTER_COLOURS[rank % len(CLUSTER_COLOURS)])
        draw_scans(panel, points)
        panel.set_title(f"{name}: {len(areas)} area{'s' * (len(areas) != 1)}")
    return figure


@styled
def errors(accuracy: pd.DataFrame, title: str) -> Figure:
    """Each model's error on each set: over the best known where all sets have one, else in metres."""
    relative = accuracy["to_best_known"].notna().all()
    figure, (panel,) = panels(title, size=(7.5, 1.6 + 0.3 * accuracy["dataset"].nunique()))
    sns.scatterplot(
        accuracy, x="to_best_known" if relative else "mean_3d", y="dataset", hue="model", style="model",
        palette=colours(accuracy["model"]), s=50, zorder=3, ax=panel,
    )  # fmt: skip
    if relative:
        panel.axvline(1, color=GREY, linewidth=1, label="best known k-NN")
    else:
        panel.set_xlim(0, 1.1 * accuracy["mean_3d"].max())
    panel.set(xlabel="mean 3D error" + (" / best known" if relative else " (m)"), ylabel="")
    panel.grid(axis="y", color="0.92")
    shared_legend(figure, [panel])
    return figure


@styled
def parts(table: pd.DataFrame, title: str) -> Figure:
    """How much the error grows without each part."""
    figure, (panel,) = panels(title, size=(8, 3))
    shown = table[table["variant"] != table["variant"].iloc[0]]
    means = np.exp(np.log(shown["ratio"]).groupby(shown["variant"], sort=False).mean())
    panel.barh(means.index, 100 * (means - 1), height=0.6, color=SKY, label="geometric mean")
    panel.scatter(
        100 * (shown["ratio"] - 1), shown["variant"], s=12, color="0.2", zorder=3, label="one data set"
    )
    panel.axvline(0, color=GREY, linewidth=1)
    panel.set(xlabel="increase in mean 3D error over the whole method (%)")
    panel.invert_yaxis()
    shared_legend(figure, [panel])
    return figure


@styled
def progress(table: pd.DataFrame, site: str) -> Figure:
    """Error on the next epoch's scans, coverage and the number of areas, epoch by epoch."""
    figure, axes = panels(f"{site}: the Localizer as scans accumulate", 1, 3, (11, 3.2), sharex=True)
    for name, colour in {"1NN": RED, "never refitted": BLUE, "Localizer": "black"}.items():
        axes[0].plot(table["epoch"], table[name], "o-", color=colour, label=name)
    axes[1].plot(table["epoch"], table["covered"], "ko-")
    axes[2].plot(table["epoch"], table["areas"], "ko-")
    for panel, label in zip(axes, ("error in the next epoch (m)", "floor covered (%)", "areas"), strict=True):
        panel.set(xlabel="last epoch fitted", ylabel=label, ylim=(0, 1.05 * panel.get_ylim()[1]))
        panel.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes[2].yaxis.set_major_locator(MaxNLocator(5, integer=True))
    shared_legend(figure, axes)
    return figure


@styled
def needs(cells: pd.DataFrame, stops: pd.DataFrame, survey: Survey, plan: FloorPlan | None) -> Figure:
    """The rehearsed error over the floor, the ground that no area covers, and the suggested stops."""
    figure, (panel,) = map_panels("where more scans are needed", survey, plan)
    corners = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) / 2
    squares = xy(cells)[:, None] + cells["size"].to_numpy()[:, None, None] * corners
    shading = PolyCollection(
        list(squares), array=cells["error"], cmap=DENSITY.with_extremes(bad="0.85"), lw=0
    )
    panel.add_collection(shading, autolim=False)
    figure.colorbar(shading, ax=panel, label="error in rehearsal (m)", shrink=0.7)
    draw_scans(panel, xy(survey.labels))
    for stop in stops.itertuples():
        box = {"boxstyle": "circle,pad=0.2", "facecolor": BLUE, "edgecolor": "white"}
        panel.text(stop.x, stop.y, stop.Index, ha="center", va="center", color="white", bbox=box, zorder=6)
    keys = [Patch(color="0.85", label="no scans near"), Patch(color=BLUE, label="suggested stops")]
    figure.legend(handles=keys, loc="outside lower center", ncols=2)
    return figure
