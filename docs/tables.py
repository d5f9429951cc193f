"""The figures that the README and docs quote, generated from the tables in figures/.

A page holds `<!-- name -->` and `<!-- /name -->`; running this module rewrites what lies between.
"""

import re
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from adaloc.experiments.claims import read, tally
from adaloc.experiments.findings import PUBLIC, TAMPERE
from adaloc.experiments.localizer_scores import CASCADE, best_known, geometric_mean
from adaloc.folders import SHIPPED

Read = Callable[[str], pd.DataFrame]
BLOCK = re.compile(r"<!-- ([\w-]+) -->\n.*?<!-- /\1 -->", re.DOTALL)
HEADLINES = (
    r"^Tampere, \w+, DNN: accuracy|^Tampere, fine, SVM: accuracy|^Tampere, broad: DNN against CNN"
    r"|DNN regressor: share|^Floor sweep: NN against|^NN → NN → 1NN: (?:3D|brute)"
)


def markdown(table: pd.DataFrame, digits: int = 3) -> str:
    """A Markdown table. A column `x_ci` is folded into `x`, as ±."""

    def text(column: pd.Series) -> pd.Series:
        if column.dtype.kind != "f":
            return column.astype(str).fillna("")
        places = 0 if (column.dropna() % 1 == 0).all() or column.min() > 100 else digits
        places += {"acs_0.5": 1, "acs_1": 2}.get(
            str(column.name).removesuffix("_ci"), 0
        )  # ACS shrinks with λ
        return column.map(lambda value: "" if pd.isna(value) else f"{value:.{places}f}")

    cells = table.apply(text)
    for name in table.columns[table.columns.str.endswith("_ci")]:
        cells[name[:-3]] += cells.pop(name).replace(r"(.+)", r" ± \1", regex=True)
    rows = [cells.columns.str.replace("_", " "), ["---"] * cells.shape[1], *cells.to_numpy()]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def _table(path: str, columns: str, where: str = "", digits: int = 3) -> Callable[[Read], str]:
    def quote(read: Read) -> str:
        table = read(path).query(where) if where else read(path)
        wanted = [name for column in columns.split() for name in (column, f"{column}_ci") if name in table]
        return markdown(table[wanted], digits)

    return quote


def _headlines(read: Read) -> str:
    claims = read("claims.csv").dropna(subset="ours")
    rows = claims[claims["claim"].str.contains(HEADLINES)]
    return markdown(
        rows.assign(paper=rows["paper"].str.title())[
            ["paper", "claim", "published", "ours", "tolerance", "verdict"]
        ]
    )


def _chosen(read: Read) -> str:
    claims = read("claims.csv")
    parts = claims["claim"].str.extract(
        r"Tampere (?P<walls>.+): chosen at epoch (?P<epoch>\d), λ = (?P<λ>.+)"
    )
    rows = claims.join(parts).dropna(subset="walls")
    wide = rows.pivot(index=["λ", "epoch", "published"], columns="walls", values="ours")
    return markdown(wide.add_prefix("ours, ").reset_index())


def _position_sweeps(read: Read) -> str:
    random, whole = (read(f"{PUBLIC}/position_sweep{name}.csv") for name in ("", "_whole_positions"))
    names = {
        "error": "error, whole positions",
        "error_ci": "error, whole positions_ci",
        "wins": "wins, whole positions",
    }
    return markdown(random[["model", "error", "error_ci", "wins"]].merge(whole.rename(columns=names)), 2)


def _localizer_accuracy(read: Read) -> str:
    wide = read(f"{PUBLIC}/localizer_accuracy.csv").set_index(["dataset", "model"]).unstack()
    error, hit = wide["mean_3d"], wide["floor_hit"]
    columns = {
        "1NN, m": error["1NN"],
        "cascade, m": error[CASCADE],
        "best known, m": pd.Series(best_known()),
        "Localizer, m": error["Localizer"],
        "ratio": wide["to_best_known", "Localizer"],
        "1NN floor hit, %": hit["1NN"],
        "Localizer floor hit, %": hit["Localizer"],
    }
    return markdown(pd.DataFrame(columns).reset_index(names="set"), 2)


def _localizer_parts(read: Read) -> str:
    ratios = read(f"{PUBLIC}/localizer_parts.csv").groupby("variant", sort=False)["ratio"].agg(geometric_mean)
    return markdown(ratios.rename("error over the whole method's").reset_index())


def _localizer_areas(read: Read) -> str:
    wrong = read(f"{TAMPERE}/localizer_area_errors.csv").groupby("segmentation")[["DNN", "Localizer"]].mean()
    fewer = 100 * (1 - wrong["Localizer"] / wrong["DNN"])
    return markdown(wrong.add_suffix(" wrong, %").assign(**{"fewer errors, %": fewer}).reset_index(), 1)


QUOTES: dict[str, Callable[[Read], str]] = {
    "headlines": _headlines,
    "tally": lambda read: markdown(tally()),
    "table-4": _table(f"{TAMPERE}/area_scores.csv", "segmentation model mean accuracy f1 accuracy_all"),
    "area-ranking": _table(
        f"{TAMPERE}/model_ranking.csv", "segmentation first second difference ci within_noise"
    ),
    "chosen": _chosen,
    "splits": _table(
        f"{TAMPERE}/splits.csv", "split segmentation areas inside accuracy accuracy_all", "model == 'DNN'"
    ),
    "next-epoch": _table(
        f"{TAMPERE}/next_epoch.csv", "epoch segmentation inside accuracy accuracy_all", "`lambda` == 0.5"
    ),
    "rivals": _table(
        f"{TAMPERE}/rivals.csv",
        "segmentation method areas covered inside accuracy accuracy_all acs_0 acs_0.5 acs_1",
    ),
    "second-floor": _table(
        "tampere-floor-1/area_scores.csv",
        "segmentation model inside accuracy",
        "model in ['DNN', 'CNN', 'SVM']",
    ),
    "reading-areas": _table(f"{TAMPERE}/readings_areas.csv", "reading areas covered noise inside", digits=2),
    "readings": _table(f"{TAMPERE}/readings.csv", "reading segmentation model areas inside accuracy acs_0.5"),
    "floor-ranking": _table(
        f"{PUBLIC}/floor_ranking.csv", "first second difference ci within_noise", digits=2
    ),
    "position-sweep": _position_sweeps,
    "localizer-summary": _table(f"{PUBLIC}/localizer_summary.csv", "model sets geometric_mean"),
    "localizer-accuracy": _localizer_accuracy,
    "localizer-parts": _localizer_parts,
    "localizer-areas": _localizer_areas,
    "localizer-hardships": _table(
        f"{PUBLIC}/localizer_hardships.csv", "hardship dataset 1NN Localizer", digits=2
    ),
    "localizer-honesty": _table(
        f"{PUBLIC}/localizer_honesty.csv",
        "dataset known radius_m radius_holds areas confidence area_hit set_size set_holds",
        digits=1,
    ),
    "localizer-strangers": _table(
        f"{PUBLIC}/localizer_strangers.csv", "left_out unknown_there unknown_elsewhere", digits=1
    ),
    "table-v": _table(
        f"{PUBLIC}/cascades.csv",
        "model floor_hit mean_3d brute_force_s predict_s",
        "dataset == 'mean' and values == 'ratio'",
        2,
    ),
}


def pages() -> list[Path]:
    return [SHIPPED / "README.md", *sorted(SHIPPED.glob("docs/*.md"))]


def refreshed(page: str, read: Read) -> str:
    """The page with every block generated afresh."""
    return BLOCK.sub(lambda block: f"<!-- {block[1]} -->\n{QUOTES[block[1]](read)}<!-- /{block[1]} -->", page)


if __name__ == "__main__":
    for path in pages():
        path.write_text(refreshed(path.read_text("utf-8"), read), "utf-8")
