"""Error distributions and ACS curves."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from adaloc.plots.style import PALETTE, colours, panels, shared_legend, styled


def _cdf(panel: Axes, errors: pd.DataFrame, xlabel: str, right: float) -> None:
    for model, colour in colours(errors["model"]).items():
        values = errors.loc[errors["model"] == model, "error"].to_numpy(float)
        dashes = "--" if "k-NN" in model or "reg" in model else "-"
        line: Any = {"color": colour, "linestyle": dashes, "linewidth": 1.3}
        sns.ecdfplot(values, ax=panel, label=model, **line)
        panel.plot([min(values.max(), right), right], [1, 1], **line)  # seaborn stops at the largest error
    panel.set(xlabel=xlabel, ylabel="share of scans", xlim=(-right / 60, right))
    panel.grid(color="0.92")


@styled
def area_cdfs(predictions: pd.DataFrame, site: str) -> Figure:
    """Figures 5 and 9. A curve starts at the model's accuracy; regressors are dashed."""
    inside = predictions.query("inside")
    groups = inside.groupby("segmentation", sort=False)
    figure, axes = panels(f"{site}: errors of the area models", 1, groups.ngroups, (9, 3.6), sharey=True)
    lowest = (inside["error"] == 0).groupby([inside["segmentation"], inside["model"]]).mean().min()
    for panel, (name, rows) in zip(axes, groups, strict=True):
        _cdf(
            panel,
            rows,
            "distance between true and predicted area centre (m)",
            max(inside["error"].quantile(0.999), 5),
        )
        panel.set(title=f"{name} segmentation", ylim=(max(0, lowest - 0.02), 1.003))
    shared_legend(figure, axes)
    return figure


@styled
def position_cdfs(errors: pd.DataFrame, site: str) -> Figure:
    """Figures 6 and 10."""
    figure, axes = panels(f"{site}: errors of the position regressors", size=(6.5, 3.6))
    _cdf(axes[0], errors, "2D error (m)", max(errors["error"].quantile(0.99), 1))
    shared_legend(figure, axes)
    return figure


@styled
def acs_by_epoch(scores: pd.DataFrame, site: str) -> Figure:
    """Figures 7 and 11: a panel for each λ. Bands span the seeds, and a ring marks the highest score."""
    groups = scores.groupby("lambda")
    figure, axes = panels(
        f"{site}: ACS of each segmentation", 1, groups.ngroups, (2 + 2.9 * groups.ngroups, 3.4)
    )
    order = sorted(
        scores["segmentation"].unique(), key=lambda name: [float(part) for part in name.split(":")]
    )
    for panel, (lam, rows) in zip(axes, groups, strict=True):
        sns.lineplot(
            rows,
            x="epoch",
            y="acs",
            hue="segmentation",
            style="segmentation",
            hue_order=order,
            style_order=order,
            palette=sns.color_palette(PALETTE, len(order)),
            markers=True,
            dashes=False,
            errorbar=("pi", 100),
            ax=panel,
        )
        best = rows.groupby(["epoch", "segmentation"])["acs"].mean().groupby("epoch").max()
        panel.scatter(
            best.index, best, s=120, facecolors="none", edgecolors="black", zorder=5, label="chosen"
        )
        panel.set(title=f"λ = {lam:g}", ylabel="ACS", xticks=sorted(rows["epoch"].unique()))
    shared_legend(figure, axes, "min_members:\nstop_size")
    return figure


@styled
def acs_example(example: Mapping[str, Any], room: tuple[float, float], scores: pd.DataFrame) -> Figure:
    """Figure 2: made-up segmentations with their F1, and which of them scores highest at each λ."""
    figure, axes = panels(
        "A made-up room: λ decides which segmentation wins",
        2,
        len(example),
        (8.5, 5.2),
        height_ratios=[1, 1.5],
    )
    grid = axes[0].get_gridspec()
    for panel in axes[len(example) :]:
        panel.remove()
    curves, winner = figure.add_subplot(grid[1, :]), scores.idxmax(axis=1)
    for panel, colour, (name, f1) in zip(axes, PALETTE, example.items(), strict=False):
        xs, ys = (
            np.linspace(0, side, cells + 1) for side, cells in zip(room, np.shape(f1)[::-1], strict=True)
        )
        panel.pcolormesh(
            xs, ys, np.ones_like(f1), facecolors=(*colour, 0.3), edgecolors="black", linewidth=0.8
        ).set_array(None)
        for (row, column), value in np.ndenumerate(f1):
            panel.text(
                xs[column : column + 2].mean(),
                ys[row : row + 2].mean(),
                f"{value:.2f}",
                ha="center",
                va="center",
            )
        panel.set(title=f"{name}: F1 of each area", aspect="equal", xlabel="x (m)", ylabel="y (m)")
        span = winner.index[winner == name]
        curves.plot(
            scores[name], color=colour, label=f"{name}: best for λ from {span.min():.2f} to {span.max():.2f}"
        )
        curves.fill_between(
            scores.index, scores[name], where=winner == name, color=colour, alpha=0.3, linewidth=0
        )
    curves.set(xlabel="λ", ylabel="ACS", xlim=(0, 1), ylim=(0, 1))
    curves.legend()
    return figure


@styled
def dots(
    table: pd.DataFrame, rows: str, value: str, xlabel: str, title: str, columns: str | None = None
) -> Figure:
    """One value for each model on each row, as the mean and range over seeds."""
    groups = list(table.groupby(columns, sort=False)) if columns else [("", table)]
    height = 1.3 + 0.42 * table[rows].nunique()
    figure, axes = panels(title, 1, len(groups), (4.5 + 2.5 * len(groups), height), sharex=True, sharey=True)
    for panel, (name, part) in zip(axes, groups, strict=True):
        sns.pointplot(
            part,
            x=value,
            y=rows,
            hue="model",
            order=table[rows].unique(),
            palette=colours(table["model"]),
            errorbar=("pi", 100),
            linestyle="none",
            dodge=0.4 * (part["model"].nunique() > 1),
            markersize=4,
            err_kws={"linewidth": 1.2},
            ax=panel,
        )
        panel.set(title=name, xlabel=xlabel, ylabel="")
        panel.grid(color="0.92")
    shared_legend(figure, axes)
    return figure
