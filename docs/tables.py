"""Fill in the tables and quoted figures of the README and docs, from figures/ and docs/timings/.

A page holds `<!-- name -->` and `<!-- /name -->`, each on its own line, and this script rewrites what lies
between. The name is one of `BLOCKS`, or the path of a table to show whole: in figures/, or timings/ here.
"""

import re
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd
from scipy.stats import gmean

from adaloc.experiments import claims, klus
from adaloc.experiments.claims import read
from adaloc.experiments.findings import MALL, PUBLIC, TAMPERE
from adaloc.running.results import contents, provenance
from adaloc.running.tables import significant, worded

DOCS = Path(__file__).parent
FIGURES = DOCS.parent / "figures"
PAGES = [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))]
BLOCK = re.compile(r"<!-- ([\w/.-]+) -->\n.*?<!-- /\1 -->", re.DOTALL)
NOT_MEASURED = "Not measured yet: `make paper` or `make bench` makes this."


def markdown(table: pd.DataFrame, headers: dict[str, str] | None = None) -> str:
    cells = worded(table, headers or {})
    rows = [cells.columns, ["---"] * cells.shape[1], *cells.to_numpy()]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def saved(path: str, columns: str = "", rows: str = "") -> str:
    """A table of figures/ under the headers that its notebook gave it, or some of its columns and rows."""
    table = read(path).query(rows) if rows else read(path)
    wanted = [name for column in columns.split() for name in (column, f"{column}_ci") if name in table]
    entries = {entry.get("path"): entry for entry in contents(FIGURES)}
    table = table[wanted] if wanted else table.drop(columns="site", errors="ignore")
    return markdown(table, entries[path].get("headers"))


def conclusions(paper: str) -> str:
    table = claims.conclusions(paper)
    table["verdict"] = "**" + table["verdict"] + "**"
    table["evidence"] += " [Table](figures/" + table["path"] + ")"
    return markdown(table[["conclusion", "verdict", "evidence"]])


def evidence(paper: str) -> str:
    table = read("evidence.csv").query("paper == @paper", local_dict={"paper": paper})
    table["conclusion"] = table["conclusion"].mask(table["conclusion"].duplicated(), "")
    table["outcome"] = "[" + table["outcome"] + "](../figures/" + table["path"] + ")"
    return markdown(table[["conclusion", "setting", "outcome", "found"]])


def ledger() -> str:
    """The README's paragraph on the published numbers."""
    counts = claims.tally().set_index("paper").drop(columns=claims.UNTESTABLE)
    parts = [
        f"- {part}: {row['reproduced']} of {row.sum()} reproduced, {row['better']} better here, "
        f"{row['worse']} worse"
        + (f", {row['differs']} different in other ways, such as a tie." if row["differs"] else ".")
        for part, row in counts.iterrows()
    ]
    return "\n".join(parts)


def klus_sets() -> str:
    sets = read(f"{PUBLIC}/datasets.csv")
    missing = [name for name in klus.DATASETS if name not in set(sets["dataset"])]
    text = f"These results cover {len(sets)} of the paper's {len(klus.DATASETS)} data sets"
    return text + (
        f": {', '.join(missing)} are missing, so means over sets need not match." if missing else "."
    )


def own_split() -> str:
    share = read(f"{TAMPERE}/site.csv")["training_share"].item()
    regions = read(f"{TAMPERE}/site.csv")["training_regions"].item()
    areas = read(f"{TAMPERE}/segmentation_summary.csv").set_index("segmentation").loc["broad", "areas"]
    return (
        "The paper sets aside Tampere's own training split, as a fifth of the scans that covers one region. "
        f"In our copy it is {share:.0%} of the scans, and "
        f"[reaches {regions} of the {areas} broad areas](../figures/{TAMPERE}/own_split.png)."
    )


def verdicts(paper: str, *items: str) -> str:
    return markdown(claims.verdicts(paper, *items).drop(columns="note").query("ours != ''"))


def chosen() -> str:
    stated = claims.published("laska").set_index("key")["published"].filter(like="chosen/")
    table = stated.index.str.extract(r"chosen/(?P<epoch>\d)/(?P<λ>.+)").assign(published=stated.to_numpy())
    columns = {
        "with walls": (TAMPERE, "segmentation_literal"),
        "without walls": (f"{TAMPERE}-without-walls", "segmentation_literal"),
        "with walls, indoor ground only": (TAMPERE, "segmentation"),
    }
    for header, (folder, column) in columns.items():
        choices = read(f"{folder}/chosen_models.csv").set_index(["epoch", "lambda"])[column]
        table[f"Ours, {header}"] = [choices[int(row.epoch), float(row.λ)] for row in table.itertuples()]
    return markdown(table)


def position_sweeps() -> str:
    random, whole = (
        read(f"{PUBLIC}/position_sweep{name}.csv").set_index("model").filter(["error", "error_ci", "wins"])
        for name in ("", "_whole_positions")
    )
    headers = {
        "error": "Error, random split (m)",
        "wins": "Floors won",
        "held_error": "Error, positions held out (m)",
        "held_wins": "Floors won then",
    }
    return markdown(random.join(whole.add_prefix("held_")).reset_index(), headers)


def _localizer_scores() -> pd.DataFrame:
    return read(f"{PUBLIC}/localizer_accuracy.csv").pivot_table(index="dataset", columns="model", sort=False)


def localizer_headline() -> str:
    scores = _localizer_scores()
    ratios = scores["to_best_known"].dropna()
    own, errors = ratios["Localizer"], scores["mean_3d"]
    text = (
        f"On {len(own)} public test sets, its mean 3D error is **{gmean(own):.2f} times** the best known "
        f"figure of a k-NN tuned for each set (geometric mean; from {own.min():.2f} to {own.max():.2f}, and "
        f"lower on {(own < 1).sum()}). Plain 1NN has {gmean(ratios['1NN']):.2f}. Without TUT3 and TUT4, each "
        f"of which trains on the other's test scans, it is {gmean(own.drop(['TUT3', 'TUT4'])):.2f}."
    )
    if MALL in errors.index:
        mall = errors.loc[MALL]
        text += (
            f" On held-out walks in a mall it is {mall['Localizer']:.1f} m off, and 1NN {mall['1NN']:.1f} m."
        )
    return text


def localizer_example() -> str:
    error = _localizer_scores().loc["TUT7", ("mean_3d", "Localizer")]
    return f'With `"TUT7"`, which is downloaded on first use, it prints a `mean_3d` of {error:.2f} m.'


def localizer_accuracy() -> str:
    scores = _localizer_scores()
    best = claims.best_known()
    columns = {
        **scores["mean_3d"].add_suffix(" (m)"),
        "Best known (m)": best.reindex(scores.index),
        "Localizer over best known": scores["to_best_known", "Localizer"],
        "Right floor, 1NN (%)": scores["floor_hit", "1NN"],
        "Right floor, Localizer (%)": scores["floor_hit", "Localizer"],
    }
    return markdown(pd.DataFrame(columns).reset_index(names="dataset"))


def localizer_coverage() -> str:
    holds = read(f"{PUBLIC}/localizer_calibration.csv").set_index("dataset")["radius_holds"]
    others = [f"{share:.0f}% on {name}" for name, share in holds[~holds.between(85, 96)].items()]
    text = (
        f"Its 90% radius holds 85 to 96% of the test scans on {len(holds) - len(others)} of {len(holds)} sets"
    )
    return text + (f", but {', '.join(others)}." if others else ".")


def localizer_areas() -> str:
    wrong = read(f"{TAMPERE}/localizer_area_errors.csv").groupby("segmentation")[["DNN", "Localizer"]].mean()
    fewer = 100 * (1 - wrong["Localizer"] / wrong["DNN"])
    return markdown(wrong.add_suffix(" wrong (%)").assign(**{"Fewer errors (%)": fewer}).reset_index())


def localizer_months() -> str:
    errors, kept = read("library/errors_by_epoch.csv"), read("library/areas_by_epoch.csv")["kept"].dropna()
    ratios = errors["all so far"] / errors["latest alone"]
    return (
        f"Over the library's {len(ratios)} months, a fit on all months so far has {ratios.mean():.2f} times "
        f"the error of a fit on the latest alone (from {ratios.min():.2f} to {ratios.max():.2f}). "
        f"With `keep`, {kept.mean():.0f}% of the scans keep their area from one month to the next "
        f"(at least {kept.min():.0f}%)."
    )


def leaderboard() -> str:
    wide = (
        read("leaderboard.csv")
        .drop(columns="chosen")
        .pivot_table(index="dataset", columns="model", sort=False)
    )
    table = wide["error_3d"].join(wide["error_3d_ci"].add_suffix("_ci"))
    table["Best published k-NN"] = wide["best_known"].max(axis=1)
    return markdown(table.reset_index(), {model: model for model in wide["error_3d"]})


def _timed(name: str) -> pd.DataFrame:
    return pd.read_csv(DOCS / "timings" / f"{name}.csv")


def _amount(value: float, unit: str) -> str:
    return f"{significant(1000 * value)} ms" if unit == "s" and value < 1 else f"{significant(value)} {unit}"


def timings(name: str) -> str:
    """A benchmark's table. Each peer's cell has its figure, and that over adaloc's."""
    rows: dict[tuple, dict[str, str]] = {}
    for row in _timed(name).itertuples():
        own = {"work": row.work, "case": row.case, "adaloc": _amount(row.adaloc, row.unit)}
        cells = rows.setdefault((row.work, row.case, row.unit), own)
        if pd.notna(row.peer):
            cells[row.peer] = f"{_amount(row.peer_value, row.unit)} ({significant(row.ratio, 2)}×)"
    table = pd.DataFrame(rows.values())
    return markdown(table, {column: column for column in table.columns[2:]})


def search_speed() -> str:
    rows = _timed("neighbours").query("work == '1NN'")
    gains = [
        f"{significant(gmean(ratios), 2)} times as fast as {peer} "
        f"(from {significant(ratios.min(), 2)} to {significant(ratios.max(), 2)})"
        for peer, ratios in rows.groupby("peer")["ratio"]
    ]
    return (
        f"As a geometric mean over {rows['case'].nunique()} public sets, exact 1NN is {' and '.join(gains)}."
    )


def paper_times() -> str:
    steps = pd.DataFrame(provenance(FIGURES)["notebooks"]).T
    times = steps["seconds"].astype(float).groupby(lambda name: name.split("-")[0]).agg(["size", "sum"])
    return markdown(times.reset_index(names="notebook"), {"size": "Steps", "sum": "Time (s)"})


BLOCKS: dict[str, Callable[[], str]] = {
    **{f"conclusions-{paper}": partial(conclusions, paper) for paper in ("laska", "klus")},
    **{f"evidence-{paper}": partial(evidence, paper) for paper in ("laska", "klus")},
    "ledger": ledger,
    "klus-sets": klus_sets,
    "own-split": own_split,
    "table-4": lambda: markdown(claims.side_by_side()),
    "laska-rankings": partial(verdicts, "laska", "Figure 9", "Figure 10"),
    "klus-claims": partial(verdicts, "klus"),
    "chosen": chosen,
    "splits": partial(
        saved,
        f"{TAMPERE}/splits.csv",
        "split segmentation areas inside accuracy accuracy_all",
        "model == 'DNN'",
    ),
    "next-epoch": partial(
        saved,
        f"{TAMPERE}/next_epoch.csv",
        "epoch segmentation inside accuracy accuracy_all",
        "`lambda` == 0.5",
    ),
    "second-floor": partial(
        saved,
        "tampere-floor-1/area_scores.csv",
        "segmentation model inside accuracy",
        "model in ['DNN', 'CNN', 'SVM']",
    ),
    "position-sweep": position_sweeps,
    "localizer-headline": localizer_headline,
    "localizer-example": localizer_example,
    "localizer-accuracy": localizer_accuracy,
    "localizer-coverage": localizer_coverage,
    "localizer-areas": localizer_areas,
    "localizer-months": localizer_months,
    "leaderboard": leaderboard,
    "search-speed": search_speed,
    "paper-times": paper_times,
    "machine": lambda: (DOCS / "timings" / "machine.txt").read_text("utf-8").strip(),
}


def block(name: str) -> str:
    """A block's text, or `NOT_MEASURED` if the results lack what it needs."""
    try:
        if name.startswith("timings/"):
            return timings(Path(name).stem)
        return saved(name) if name.endswith(".csv") else BLOCKS[name]()
    except (*claims.MISSING, FileNotFoundError) as error:
        print(f"{name} is not measured yet: {error!r}", file=sys.stderr)
        return NOT_MEASURED


def refreshed(page: str) -> str:
    """The page with every block generated afresh."""
    return BLOCK.sub(lambda found: f"<!-- {found[1]} -->\n{block(found[1])}\n<!-- /{found[1]} -->", page)


if __name__ == "__main__":
    for path in PAGES:
        path.write_text(refreshed(path.read_text("utf-8")), "utf-8")
