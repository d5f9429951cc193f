"""What a benchmark found: as tables, as a figure, and as files for a paper."""

import html
import unicodedata
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import stats

import adaloc
from adaloc.errors import InputError, unknown
from adaloc.experiments.claims import best_known
from adaloc.experiments.statistics import mean_and_interval, ranks
from adaloc.export import write_csv

if TYPE_CHECKING:
    from matplotlib.figure import Figure

KEYS = ["dataset", "model"]
METRICS = {
    "error_3d": "Mean 3D error (m)",
    "error_2d": "Mean 2D error (m)",
    "floor_hit": "Floor hit (%)",
    "building_hit": "Building hit (%)",
}
ORACLE = "oracle k-NN"
_LATEX = {sign: rf"\{sign}" for sign in "#$%&_{}"} | {
    **{"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}", "|": r"\textbar{}"},
    **{"<": "$<$", ">": "$>$", "[": "{[}", "*": "{*}", "±": r"$\pm$", "→": r"$\to$", "–": "--", "−": "$-$"},
}


class Comparison:
    """The result of `adaloc.benchmark`. Every interval is a 95% interval over whole positions or walks.

    `errors` has a row for each dataset, model, seed and scan. `failures` says which model failed where, and
    why; such a model has no rows for that data set. A `metric` is "error_3d", "error_2d", "floor_hit" or
    "building_hit": by default the 3D error, or the 2D error if some model gives no z.
    """

    def __init__(self, errors: list[pd.DataFrame], fits: list[dict[str, Any]], about: pd.DataFrame) -> None:
        self._fits = pd.DataFrame(fits, columns=[*KEYS, "seed", "fit_s", "predict_s", "chosen", "failure"])
        self._about, self.models = about, list(self._fits["model"].unique())
        failed = self._fits.dropna(subset="failure").drop_duplicates(KEYS)
        self.failures = failed[KEYS].assign(message=failed["failure"]).reset_index(drop=True)
        rows = (
            pd.concat(errors) if errors else pd.DataFrame(columns=[*KEYS, "seed", "scan", "group", *METRICS])
        )
        is_whole = ~pd.MultiIndex.from_frame(rows[KEYS]).isin(pd.MultiIndex.from_frame(failed[KEYS]))
        self.errors = rows[is_whole].reset_index(drop=True)
        self._scores: dict[str, pd.DataFrame] = {}

    def __repr__(self) -> str:
        parts = [self._caption(self._metric(None)), self.table().to_string()]
        if self._about["overlaps"].nunique() > 1:
            parts.append(self.summary().round(3).to_string(na_rep="–"))
        return "\n\n".join([*parts, *self._failed()])

    def scores(self, metric: str | None = None) -> pd.DataFrame:
        """A row for each data set and model: the `mean` in m or %, and `ci`, half the interval's width."""
        metric = self._metric(metric)
        if metric not in self._scores:
            self._scores[metric] = _means(self.errors, metric)
        return self._scores[metric].copy()

    def table(self, metric: str | None = None) -> pd.DataFrame:
        """Data sets × models, as text: the mean ± half the interval's width."""
        cells = pd.DataFrame("failed", self._about.index, self.models)
        for dataset, model, mean, ci in self.scores(metric).itertuples(index=False):
            cells.loc[dataset, model] = f"{mean:.2f} ± {ci:.2f}".removesuffix(" ± nan").replace("nan", "–")
        return cells.rename(index=self._about["title"])

    def compare(self, model: str, metric: str | None = None) -> pd.DataFrame:
        """This model less each other one, scan by scan. `within_noise` is whether the interval holds 0."""
        if model not in self.models:
            raise unknown("model", model, self.models)
        metric, scan = self._metric(metric), ["dataset", "seed", "scan"]
        is_own = self.errors["model"] == model
        # A splitter may test a scan more than once.
        rows = self.errors.assign(turn=self.errors.groupby([*scan, "model"]).cumcount())
        own = rows.loc[is_own, [*scan, "turn", metric]].rename(columns={metric: "own"})
        pairs = rows[~is_own].merge(own, on=[*scan, "turn"])
        pairs[metric] = (pairs["own"].astype(float) - pairs[metric].astype(float)).round(9)
        table = _means(pairs, metric).rename(columns={"mean": "difference"})
        within_noise = (table["difference"].abs() <= table["ci"]).astype("boolean").mask(table["ci"].isna())
        return self._titled(table.assign(within_noise=within_noise))

    def summary(self, metric: str | None = None) -> pd.DataFrame:
        """Over the data sets, for each model: the geometric mean error, the mean rank, and its test.

        Sets that share scans count once. A model that failed on any set is left blank.
        """
        metric = self._metric(metric, ["error_3d", "error_2d"])
        means = self.errors.astype({metric: float}).groupby(KEYS)[metric].mean(skipna=False).unstack()
        means = means.reindex(self._about.index).dropna(how="all").dropna(axis="columns")
        table = pd.DataFrame(columns=["geometric_mean", "mean_rank", "p_to_first"], dtype=float)
        if not means.empty:
            independent = means.groupby(self._about["overlaps"]).agg(stats.gmean)
            table = pd.concat(
                [independent.agg(stats.gmean).rename("geometric_mean"), ranks(independent)], axis=1
            )
        return table.reindex(pd.Index(self.models, name="model"))

    def times(self) -> pd.DataFrame:
        """Mean seconds to fit and to place all test scans, and the setting that a tuned k-NN chose."""
        return self._titled(self._by_model())

    def credits(self) -> pd.Series:
        """Whom to cite for each registered data set."""
        return self._about.loc[self._about["credit"] != "", "credit"]

    def leaderboard(self) -> pd.DataFrame:
        """All metrics as numbers. On an official split, with the lowest published mean 3D error of a k-NN."""
        table = self.scores("error_3d").rename(columns={"mean": "error_3d", "ci": "error_3d_ci"})
        others = self.errors.groupby(KEYS)[["error_2d", "floor_hit", "building_hit"]].mean() * [1, 100, 100]
        official = self._about.query("split == 'the official split'")["registered"]
        table = table.join(others, on=KEYS).assign(
            best_known=table["dataset"].map(official).map(best_known())
        )
        table["to_best_known"] = table["error_3d"] / table["best_known"]
        return self._titled(table.merge(self._by_model()[[*KEYS, "chosen"]]))

    def cdf(self, metric: str | None = None) -> "Figure":
        """The distribution of each model's errors, with a panel for each data set."""
        metric = self._metric(metric, ["error_3d", "error_2d"])
        return adaloc.plots.error_cdfs(self._titled(self.errors), metric)  # loads Matplotlib only now

    def latex(self, metric: str | None = None) -> str:
        """`table` as a LaTeX float that needs no package. Each row's best is bold, the oracle aside."""
        metric = self._metric(metric)
        cells = self.table(metric).map(lambda cell: _latex(cell).replace(" ", r"\,"))
        scores = self._titled(self.scores(metric)).query("model != @ORACLE").round(2)
        best = scores.groupby("dataset")["mean"].transform("max" if "hit" in metric else "min")
        for dataset, model in scores.loc[scores["mean"] == best, KEYS].itertuples(index=False):
            cells.loc[dataset, model] = rf"\textbf{{{cells.loc[dataset, model]}}}"
        rows = [
            ["Data set", *map(_latex, cells.columns)],
            *([_latex(name), *row] for name, row in cells.iterrows()),
        ]
        rules = [0, len(cells)]
        if "error" in metric and self._about["overlaps"].nunique() > 1:
            means = self.summary(metric)["geometric_mean"]
            rows.append(["Geometric mean", *(f"{mean:.2f}".replace("nan", "--") for mean in means)])
            rules.append(len(cells) + 1)
        lines = [" & ".join(row) + (r" \\ \hline" if at in rules else r" \\") for at, row in enumerate(rows)]
        return "\n".join(
            [
                r"\begin{table*}\footnotesize\setlength{\tabcolsep}{4pt}\renewcommand{\arraystretch}{1.2}",
                rf"\caption{{{_latex(self._caption(metric))}}}\medskip",
                rf"\centerline{{\begin{{tabular}}{{l{'r' * len(self.models)}}} \hline",
                *lines,
                "\\end{tabular}}\n\\end{table*}\n",
            ]
        )

    def save(self, folder: str | Path) -> Path:
        """Write CSV files, table.tex, cdf.pdf, cdf.svg and report.html into this folder, and return it."""
        folder = Path(folder).expanduser()
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot make the folder {folder}: {error.strerror}. Choose another.") from None
        tables = {
            "summary": ("Over all data sets", self.summary().reset_index()),
            "differences": (f"{self.models[0]} less each other model (m)", self.compare(self.models[0])),
            "scores": ("All metrics", self.leaderboard()),
            "times": ("Times (s)", self.times()),
            "credits": ("Data to cite", self.credits().reset_index()),
            "failures": ("Failures", self.failures),
        }
        write_csv(self._titled(self.errors), folder / "errors.csv", float_format="%.6g")
        (folder / "table.tex").write_text(self.latex(), "utf-8")
        adaloc.plots.save_vector(self.cdf(), folder / "cdf.pdf", folder / "cdf.svg")
        page = [
            _PAGE,
            *(f"<p>{html.escape(line)}</p>" for line in [self._caption(self._metric(None)), *self._failed()]),
        ]
        page += [
            self.table().reset_index(names="Data set").to_html(index=False),
            '<img src="cdf.svg" alt="Error distributions">',
        ]
        for name, (title, table) in tables.items():
            write_csv(table, folder / f"{name}.csv", float_format="%.6g")
            if len(table) and name != "failures":
                shown = table.rename(columns=_HEADERS).to_html(
                    index=False, na_rep="–", float_format="{:.3g}".format
                )
                page += [f"<h2>{html.escape(title)}</h2>", shown]
        (folder / "report.html").write_text("\n".join(page), "utf-8")
        return folder

    def _metric(self, metric: str | None, choices: Any = METRICS) -> str:
        if metric is None:
            return "error_3d" if self.errors["error_3d"].notna().all() else "error_2d"
        if metric not in choices:
            raise unknown("metric", metric, choices)
        return metric

    def _by_model(self) -> pd.DataFrame:
        fits = self._fits.merge(self.errors[KEYS].drop_duplicates()).groupby(KEYS, sort=False)
        chosen = fits["chosen"].agg(lambda settings: "; ".join(settings.unique()))
        return fits[["fit_s", "predict_s"]].mean().assign(chosen=chosen).reset_index()

    def _titled(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(dataset=table["dataset"].map(self._about["title"]))

    def _failed(self) -> list[str]:
        return [f"{model} failed on {dataset}. {why}" for dataset, model, why in self.failures.to_numpy()]

    def _caption(self, metric: str) -> str:
        text = f"{METRICS[metric]} ± half its 95% interval over positions or walks."
        text += f" Test scans: {'; '.join(self._about['split'].unique())}."
        if self._about["overlaps"].duplicated().any():
            text += " Sets that share scans count once in the geometric mean."
        if ORACLE in self.models:
            text += " The oracle k-NN's setting was chosen on the test scans."
        return text


_HEADERS = METRICS | {
    **{"dataset": "Data set", "model": "Model", "credit": "Credit", "chosen": "Chosen setting"},
    **{"geometric_mean": "Geometric mean error (m)", "mean_rank": "Mean rank", "ci": "±", "error_3d_ci": "±"},
    **{"p_to_first": "p of the gap to the first (Nemenyi)", "difference": "Difference"},
    **{"within_noise": "Within noise", "fit_s": "Fit", "predict_s": "Predict"},
    **{"best_known": "Best published k-NN (m)", "to_best_known": "Ratio to it"},
}
_PAGE = """<!doctype html><html lang="en"><meta charset="utf-8"><title>Benchmark</title>
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>body { font: 15px/1.5 sans-serif; max-width: 70em; margin: auto; padding: 1em } img { max-width: 100% }
table { display: block; overflow-x: auto; border: 0; border-collapse: collapse; margin: 1em 0 }
td, th { border: 0; border-bottom: 1px solid #ccc; padding: .2em .7em; text-align: left }</style>
<h1>Benchmark</h1>"""


def _means(rows: pd.DataFrame, metric: str) -> pd.DataFrame:
    scale = 100 if "hit" in metric else 1
    found = [
        (*keys, *np.multiply(mean_and_interval(part, metric), scale))
        for keys, part in rows.groupby(KEYS, sort=False)
    ]
    return pd.DataFrame(found, columns=[*KEYS, "mean", "ci"]).astype({"mean": float, "ci": float})


def _latex(text: str) -> str:
    """Text that pdflatex sets as it stands. A sign that its fonts lack is given by name or by number."""

    def sign(letter: str) -> str:
        if letter in _LATEX or letter.isascii() or ("À" <= letter <= "ÿ" and letter not in "ÐðÞþ"):
            return _LATEX.get(letter, letter if letter.isprintable() else " ")
        name = unicodedata.name(letter, "").replace("LAMDA", "LAMBDA")
        return name.split()[-1].lower() if name.startswith("GREEK") else f"U+{ord(letter):04X}"

    return "".join(map(sign, unicodedata.normalize("NFC", text)))
