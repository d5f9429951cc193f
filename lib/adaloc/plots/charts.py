"""Charts: error distributions, ACS curves, and the cascade's shape and times."""

from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from adaloc.plots.style import BLUE, GREEN, ORANGE, PALETTE, colours, panels, shared_legend, styled
from adaloc.survey import Survey

DASHES = ["-", "--", "-.", (0, (4, 4)), ":", (0, (6, 1, 1, 1, 1, 1))]  # tell the curves apart in print
TREND_SETS = 5  # with fewer data sets, a line through their times would mostly fit noise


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
    """Laska's Figures 5 and 9. A curve starts at the model's accuracy; regressors are dashed."""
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
    """Laska's Figures 6 and 10."""
    figure, axes = panels(f"{site}: errors of the position regressors", size=(8, 3.6))
    _cdf(axes[0], errors, "2D error (m)", max(errors["error"].quantile(0.99), 1))
    shared_legend(figure, axes)
    return figure


@styled
def acs_by_epoch(scores: pd.DataFrame, site: str) -> Figure:
    """Laska's Figures 7 and 11: a panel for each λ. Bands span the seeds, and a ring marks the choice."""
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
def cascade_tree(survey: Survey) -> Figure:
    """Klus's Figure 1: the models that a cascade trains on this survey, and the scans that each sees."""
    groups = survey.labels.groupby(["building", "floor"])
    floors, names = groups.size(), groups["floor_name" if "floor_name" in survey.labels else "floor"].first()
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
            box(
                2,
                row,
                f"floor {names[building, floor]}: {floors[building, floor]} scans",
                GREEN,
                inside.mean(),
            )
    for column, stage in enumerate(["1. Which building?", "2. Which floor?", "3. Where on it?"]):
        panel.text(column, -1.1, stage, ha="center", va="center", weight="bold")
    panel.set(xlim=(-0.4, 2.4), ylim=(len(floors) - 0.3, -1.5))
    panel.set_axis_off()
    return figure


@styled
def prediction_times(rows: pd.DataFrame, site: str) -> Figure:
    """Klus's Figure 2: time per test scan against training scans. With few data sets, bars and no trend."""
    searches = {"brute_force_s": "k-NN by scikit-learn's brute force", "predict_s": "k-NN by adaloc's search"}
    rows = rows.dropna(subset=list(searches))
    palette, few = colours(rows["model"]), rows["dataset"].nunique() < TREND_SETS
    figure, axes = panels(f"{site}: prediction time", 1, 2, (9.5, 3.8), sharey=not few)
    for panel, (column, search) in zip(axes, searches.items(), strict=True):
        times = rows.assign(each=1e6 * rows[column] / rows["scans"])
        if few:
            times["size"] = times["dataset"] + "\n" + times["train"].astype(str)
            sns.barplot(times, x="size", y="each", hue="model", palette=palette, saturation=1, ax=panel)
        else:
            for (model, own), marker in zip(times.groupby("model", sort=False), cycle("sDo^v")):
                line = np.polyfit(np.log(own["train"]), np.log(own["each"]), 1)
                span = np.array([own["train"].min(), own["train"].max()])
                panel.loglog(
                    span, np.exp(np.polyval(line, np.log(span))), color=palette[model], linewidth=0.8
                )
                panel.plot(own["train"], own["each"], marker, color=palette[model], mfc="none", label=model)
        panel.set(title=search, xlabel="training scans", ylabel="time per test scan (µs)")
    shared_legend(figure, axes)
    return figure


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
