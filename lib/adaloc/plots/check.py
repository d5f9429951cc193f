"""The coverage map of `adaloc check`."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from adaloc.floorplan import FloorPlan

MAX_FLOORS = 24


def coverage(
    labels: pd.DataFrame, marked: dict[str, np.ndarray], plan: FloorPlan | None, site: str
) -> Figure:
    """A map of the scans on each floor, over the plan if there is one. `marked` names up to two masks of scans."""
    floors = list(labels.groupby(["building", "floor"]).indices.items())
    title = f"{site}: where the scans are"
    if len(floors) > MAX_FLOORS:
        title += f" (the first {MAX_FLOORS} of {len(floors)} floors)"
        floors = floors[:MAX_FLOORS]
    points = labels[["x", "y"]].to_numpy()
    shown = points[floors[0][1]] if plan is None else np.vstack([points, plan.walls.reshape(-1, 2)])
    width, height = np.ptp(shown, axis=0) + 1
    columns = int(np.ceil(np.sqrt(len(floors))))
    rows = int(np.ceil(len(floors) / columns))
    panel = max(9 / columns, 4)
    size = (panel * columns, (panel * np.clip(height / width, 0.35, 1) + 0.7) * rows + 0.8)
    figure = Figure(figsize=size, layout="constrained")
    legend = {}
    for number, ((building, floor), scans) in enumerate(floors, 1):
        axes = figure.add_subplot(rows, columns, number)
        _draw_floor(axes, points[scans], {name: mask[scans] for name, mask in marked.items()}, plan)
        name = f"Building {building}, floor {floor}" if labels["building"].nunique() > 1 else f"Floor {floor}"
        axes.set_title(f"{name}: {len(scans):,} scans", fontsize="medium", parse_math=False)
        legend |= {label: handle for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)}
    figure.suptitle(title, parse_math=False)
    figure.legend(legend.values(), legend, loc="outside lower center", ncols=len(legend), frameon=False)
    return figure


def _draw_floor(
    axes: Axes, points: np.ndarray, marked: dict[str, np.ndarray], plan: FloorPlan | None
) -> None:
    if plan is not None:
        axes.add_collection(LineCollection(list(plan.walls.reshape(-1, 2, 2)), colors="0.3", linewidths=0.6))
    axes.scatter(*np.unique(points, axis=0).T, s=9, color="#0173b2", linewidths=0, label="scanned position")
    styles = (("x", "#d55e00"), ("+", "black"))
    for (name, mask), (marker, colour) in zip(marked.items(), styles, strict=False):
        if mask.any():
            axes.scatter(*points[mask].T, s=30, marker=marker, color=colour, linewidths=1, label=name)
    axes.set(xlabel="x (m)", ylabel="y (m)")
    axes.set_aspect("equal", adjustable="datalim")
    axes.ticklabel_format(useOffset=False, style="plain")
    axes.locator_params(nbins=5)
