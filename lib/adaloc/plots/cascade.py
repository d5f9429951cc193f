"""The cascade's shape and its prediction times."""

from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from adaloc.plots.style import BLUE, GREEN, ORANGE, colours, panels, shared_legend, styled
from adaloc.survey import Survey


@styled
def cascade_tree(survey: Survey) -> Figure:
    """Klus's Figure 1: the models that a cascade trains on this survey, and the scans that each sees."""
    floors = survey.labels.groupby(["building", "floor"]).size()
    figure, (panel,) = panels(
        f"{survey.title}: the models of a cascade", size=(8.5, 1.3 + 0.36 * len(floors))
    )

    def box(column: int, row: float, text: str, colour: tuple, parent: float | None = None) -> None:
        frame = {"boxstyle": "round,pad=0.3", "facecolor": (*colour, 0.25), "edgecolor": colour}
        panel.text(column, row, text, ha="center", va="center", bbox=frame)
        if parent is not None:
            panel.annotate(
                "",
                (column - 0.27, row),
                (column - 0.73, parent),
                arrowprops={"arrowstyle": "->", "color": "0.4"},
            )

    rows = pd.Series(np.arange(len(floors)), floors.index)
    box(0, rows.mean(), f"whole site\n{len(survey)} scans", BLUE)
    for building, inside in rows.groupby("building"):
        box(1, inside.mean(), f"building {building}\n{floors[building].sum()} scans", ORANGE, rows.mean())
        for (_, floor), row in inside.items():
            box(2, row, f"floor {floor}: {floors[building, floor]} scans", GREEN, inside.mean())
    for column, stage in enumerate(["1. Which building?", "2. Which floor?", "3. Where on it?"]):
        panel.text(column, -1.1, stage, ha="center", va="center", weight="bold")
    panel.set(xlim=(-0.4, 2.4), ylim=(len(floors) - 0.3, -1.5))
    panel.set_axis_off()
    return figure


@styled
def prediction_times(rows: pd.DataFrame, site: str) -> Figure:
    """Klus's Figure 2: time per test scan against training scans, with a fitted power law for each model."""
    searches = {"brute_force_s": "k-NN by scikit-learn's brute force", "predict_s": "k-NN by adaloc's search"}
    figure, axes = panels(f"{site}: prediction time", 1, 2, (9.5, 3.8), sharex=True, sharey=True)
    rows = rows.dropna(subset=list(searches))
    span = np.array([rows["train"].min() / 1.3, rows["train"].max() * 1.3])
    for panel, (column, search) in zip(axes, searches.items(), strict=True):
        for (model, colour), marker in zip(colours(rows["model"]).items(), cycle("sDo^v")):
            own = rows[rows["model"] == model]
            each = 1e6 * own[column] / own["scans"]
            panel.scatter(own["train"], each, 26, "none", marker=marker, edgecolors=[colour], label=model)
            if len(own) > 1:
                line = np.polyfit(np.log(own["train"]), np.log(each), 1)
                panel.plot(span, np.exp(np.polyval(line, np.log(span))), color=colour, linewidth=0.8)
        panel.set(title=search, xlabel="training scans", xscale="log", yscale="log", xlim=span)
        for axis in (panel.xaxis, panel.yaxis):
            axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}"))
            axis.set_minor_formatter(
                FuncFormatter(lambda value, _: f"{value:,g}" * (f"{value:e}"[0] in "25"))
            )
    axes[0].set_ylabel("time per test scan (µs)")
    shared_legend(figure, axes)
    return figure
