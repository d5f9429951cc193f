"""A benchmark's figure, and vector files of it."""

from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from adaloc.plots.style import colours, panels, styled

DASHES = ["-", "--", "-.", (0, (4, 4)), ":", (0, (6, 1, 1, 1, 1, 1))]  # tell the curves apart in print


@styled
def error_cdfs(errors: pd.DataFrame, metric: str = "error_3d") -> Figure:
    """The share of scans within each error: a panel for each `dataset`, and a curve for each `model`."""
    datasets, palette = errors.groupby("dataset", sort=False), colours(errors["model"])
    columns = int(np.ceil(np.sqrt(len(datasets)))) if len(datasets) > 3 else max(len(datasets), 1)
    rows = max(-(-len(datasets) // columns), 1)
    figure, axes = panels("", rows, columns, (max(5, 2.7 * columns), 0.9 + 2.2 * rows), sharey=True)
    shares, lines = np.linspace(0, 100, 401), {}
    for panel, (dataset, scans) in zip(axes, datasets, strict=False):
        for model, values in scans.groupby("model", sort=False)[metric]:
            style = {"color": palette[model], "linestyle": DASHES[list(palette).index(model) % len(DASHES)]}
            (lines[model],) = panel.plot(np.percentile(values, shares), shares, **style)
        furthest = scans.groupby("model")[metric].quantile(0.95).median()
        panel.set(title=dataset, xlabel=f"{metric[-2:].upper()} error (m)", ylim=(0, 100))
        panel.set_xlim(0, 1.3 * furthest if furthest > 0 else 1)
        panel.grid(alpha=0.3)
    for panel in axes[::columns]:
        panel.set_ylabel("Scans within it (%)")
    for panel in axes[len(datasets) :]:
        panel.remove()
    if lines:
        figure.legend(lines.values(), lines.keys(), loc="outside lower center", ncols=columns + 2)
    return figure


def save_vector(figure: Figure, *paths: Path) -> None:
    """Save as PDF or SVG. Fonts are embedded as TrueType, since publishers refuse Matplotlib's Type 3."""
    with matplotlib.rc_context({"pdf.fonttype": 42}):
        for path in paths:
            figure.savefig(path)
