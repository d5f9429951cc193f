"""The coverage map of `adaloc check`."""

import numpy as np
from matplotlib.figure import Figure

from adaloc.floorplan import FloorPlan
from adaloc.plots.maps import draw_scans, map_panels
from adaloc.plots.style import BLUE, RED, shared_legend, styled
from adaloc.survey import Survey

MAX_FLOORS = 24


@styled
def coverage(survey: Survey, marked: dict[str, np.ndarray], plan: FloorPlan | None) -> Figure:
    """A map of each floor's scans, over the plan if any. `marked` names up to two masks of scans."""
    floors = list(survey.labels.groupby(["building", "floor"]).indices.items())
    title = "where the scans are"
    if len(floors) > MAX_FLOORS:
        title += f" (the first {MAX_FLOORS} of {len(floors)} floors)"
        floors = floors[:MAX_FLOORS]
    figure, axes = map_panels(title, survey, plan, len(floors), columns=3 if len(floors) > 6 else None)
    points = survey.labels[["x", "y"]].to_numpy()
    several = survey.labels["building"].nunique() > 1
    for panel, ((building, floor), scans) in zip(axes, floors, strict=True):
        draw_scans(panel, np.unique(points[scans], axis=0), BLUE, 9, label="scanned position")
        for (name, mask), marker, colour in zip(marked.items(), "x+", (RED, "black"), strict=False):
            x, y = points[scans[mask[scans]]].T
            if len(x):
                panel.scatter(x, y, s=30, marker=marker, color=colour, linewidths=1, label=name, zorder=4)
        place = f"building {building}, floor {floor}" if several else f"floor {floor}"
        panel.set_title(f"{place}: {len(scans):,} scans")
    shared_legend(figure, axes)
    return figure
