"""The papers' ten conclusions, each tested in several settings by one rule, from the result tables.

A conclusion holds if every test holds, does not hold if none does even partly, and else partly holds.
A lead within noise is a tie, and supports nothing. Without the test of the paper's protocol, it is untested.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import pandas as pd

from adaloc.experiments import claims
from adaloc.experiments.findings import CASCADE, FLOOR, MALL, PUBLIC, TAMPERE, epochs, stop_sizes
from adaloc.experiments.klus import wins
from adaloc.experiments.statistics import grows, margins

HOLDS, PARTLY, TIE, REVERSED, FAILS, UNTESTED = "holds", "partly", "tie", "reversed", "fails", "untested"
VERBS = {PARTLY: "partly holds", TIE: "is a tie", REVERSED: "is reversed", UNTESTED: "is untested"}
PAPERS_WAY, HELD_OUT = "under the paper's protocol", "with positions held out"

Outcome = tuple[str, str]  # one of the words above, and the figures behind it


class Check(NamedTuple):
    """One setting of a conclusion. Its `rule` gets the tables at `paths`, cut to the `rows` of a query."""

    setting: str
    rule: Callable[..., Outcome]
    paths: list[str]
    rows: str = ""


def _contest(pairs: pd.DataFrame, favourite: str, style: str = "{:.1%}") -> Outcome:
    """Whether `favourite` beats every other beyond noise, with its score and its nearest rival's."""
    own = pairs.set_index("first").loc[[favourite]].sort_values("lead")
    rival = own.iloc[0]
    scores = [style.format(rival[column]) for column in ("first_value", "second_value")]
    text = f"{favourite} {scores[0]}, {rival['second']} {scores[1]}"
    if (own["lead"] > own["ci"]).all():
        return HOLDS, text
    return REVERSED if (own["lead"] < -own["ci"]).any() else TIE, text


def _parts(*held: bool) -> str:
    return HOLDS if all(held) else PARTLY if any(held) else FAILS


def _tied(is_tie: bool) -> str:
    return ", a tie" if is_tie else ""


def _area_or_position(pairs: pd.DataFrame) -> Outcome:
    outcome, text = _contest(pairs, "area")
    return outcome, text.replace("area", "area right").replace("position", "position within 10 m")


def _granularity(pool: pd.DataFrame) -> Outcome:
    last = pool[pool["epoch"] == pool["epoch"].iloc[-1]]
    areas = last.groupby("segmentation")["areas"].mean().sort_index(key=stop_sizes)
    falls = areas.is_monotonic_decreasing and areas.iloc[0] > areas.iloc[-1]
    return HOLDS if falls else FAILS, f"{', '.join(areas.map('{:.0f}'.format))} areas as stop_size grows"


def _trade_off(pool: pd.DataFrame) -> Outcome:
    """Over the epochs, λ = 1 must choose more areas than λ = 0, and λ = 0 more reliable ones."""
    chosen = pool.loc[pool.groupby(["epoch", "lambda"])["acs"].idxmax()]
    lead, ci = chosen.loc[chosen["lambda"] == 0, ["lead", "ci"]].iloc[0]
    areas = chosen.pivot_table("areas", "epoch", "lambda")
    detailed = (areas[1] >= areas[0]).all() and (areas[1] > areas[0]).any()
    right = chosen.groupby("lambda")["accuracy_all"].mean()
    text = "; ".join(
        f"λ = {lam} gives {areas[lam].mean():.0f} areas, {right[lam]:.0%} right" for lam in (0, 1)
    )
    return _parts(lead > ci, detailed), text + _tied(abs(lead) <= ci)


def _published_choices(*tables: pd.DataFrame) -> Outcome:
    stated = claims.published("laska").set_index("key")["published"].filter(like="chosen/")
    with_walls, without = (pd.Series(dict(epochs(table))).reindex(stated.index) == stated for table in tables)
    text = f"{with_walls.sum()} of {len(stated)} match, and {without.sum()} without walls"
    return _parts(*with_walls), text


def _ratios(rows: pd.DataFrame, column: str) -> pd.Series:
    """The cascade over plain 1NN on each data set, averaged over the seeds."""
    wide = rows.pivot_table(column, "dataset", "model")
    return wide[CASCADE] / wide["1NN"]


def _saving(rows: pd.DataFrame) -> Outcome:
    brute_force, ours = (_ratios(rows, column).mean() for column in ("brute_force_s", "predict_s"))
    text = f"{1 - brute_force:.0%} saved with brute force; {ours:.1f} times the time with adaloc's search"
    return HOLDS if brute_force < 0.3 else FAILS, text


def _price(rows: pd.DataFrame) -> Outcome:
    """Both ratios must lie within the ledger's tolerance of the published ones."""
    stated = claims.published("klus").set_index("key")
    ratios = {column: _ratios(rows, column).mean() for column in ("mean_3d", "floor_hit")}
    near = []
    for column, ratio in ratios.items():
        claim = stated.loc[f"mean/{CASCADE}/{column}"]
        near.append(claims.verdict(claim["published"], ratio, claim["tolerance"]) == "reproduced")
    return _parts(*near), f"error {ratios['mean_3d'] - 1:+.1%}, floor hit {ratios['floor_hit'] - 1:+.1%}"


def _classifiers(buildings: pd.DataFrame, floors: pd.DataFrame) -> Outcome:
    """The paper has a tie on buildings too, so there it is enough that none makes fewer mistakes."""
    wrong = buildings.groupby("model")["misclassified"].sum() / buildings["seed"].nunique()
    rival = wrong.drop("NN").idxmin()
    outcome, text = _contest(margins(floors, "accuracy", FLOOR[:2]), "NN", "{:.1f}%")
    text = f"wrong buildings: NN {wrong['NN']:.2g}, {rival} {wrong[rival]:.2g}; right floors: {text}"
    return _parts(wrong["NN"] <= wrong[rival], outcome == HOLDS), text + _tied(outcome == TIE)


def _regressors(rows: pd.DataFrame) -> Outcome:
    """The paper gives two grounds: the lowest mean error, and the most floors won."""
    lowest, errors = _contest(margins(rows, "error", FLOOR, lower=True), "1NN", "{:.2f} m")
    most, shares = _contest(margins(rows.assign(won=wins(rows)), "won", FLOOR), "1NN", "{:.0%}")
    text = f"error: {errors}{_tied(lowest == TIE)}; floors won: {shares}{_tied(most == TIE)}"
    return _parts(lowest == HOLDS, most == HOLDS), text


def _growth(rows: pd.DataFrame) -> Outcome:
    sizes, saved = rows.groupby("dataset")["train"].mean(), 1 - _ratios(rows, "brute_force_s")
    rises, correlation = grows(sizes, saved)
    ends = f"{saved[sizes.idxmin()]:.0%} on the smallest set, {saved[sizes.idxmax()]:.0%} on the largest"
    outcome = HOLDS if rises else TIE if correlation > 0 else FAILS
    return outcome, f"{ends}; rank correlation {correlation:.2f}"


def _laska(rule: Callable[..., Outcome], table: str, measure: str = "") -> list[Check]:
    settings = {
        PAPERS_WAY: (TAMPERE, "paper"),
        HELD_OUT: (TAMPERE, "positions"),
        "on the mall": (MALL, "paper"),
        "on the mall with walks held out": (MALL, "positions"),
    }
    rows = f" and measure == '{measure}' and segmentation == 'broad'" if measure else ""
    return [
        Check(setting, rule, [f"{site}/{table}.csv"], f"split == '{split}'{rows}")
        for setting, (site, split) in settings.items()
    ]


def _klus(rule: Callable[..., Outcome], *tables: str) -> list[Check]:
    return [
        Check(setting, rule, [f"{PUBLIC}/{prefix}{table}.csv" for table in tables])
        for setting, prefix in ((PAPERS_WAY, ""), (HELD_OUT, "held_out_"))
    ]


_CHOICES = [f"{TAMPERE}/acs_by_seed.csv", f"{TAMPERE}-without-walls/acs_by_seed.csv"]
CONCLUSIONS = {
    "laska": {
        "An area is found more reliably than a position": _laska(_area_or_position, "comparisons", "answer"),
        "Areas drawn from the data beat fixed ones": _laska(
            partial(_contest, favourite="LDCE"), "comparisons", "areas"
        ),
        "LDCE's settings control how fine the areas are": _laska(_granularity, "pool"),
        "ACS balances reliability against detail as data grows": [
            *_laska(_trade_off, "pool"),
            Check("for the published choices", _published_choices, _CHOICES),
        ],
        "The DNN beats the CNN, the SVM and regressors mapped to areas": _laska(
            partial(_contest, favourite="DNN"), "comparisons", "accuracy"
        ),
    },
    "klus": {
        "The cascade cuts prediction time by over 70%": _klus(_saving, "cascades_by_seed"),
        "The cascade costs 6% more error, and gains 4% in floor hit": _klus(_price, "cascades_by_seed"),
        "The NN is the best building and floor classifier": _klus(
            _classifiers, "building_sweep_rows", "floor_sweep_rows"
        ),
        "1NN is the best regressor": _klus(_regressors, "position_sweep_by_floor"),
        "The cascade's saving grows with the data set": _klus(_growth, "cascades_by_seed"),
    },
}


def _outcome(check: Check, figures: claims.Folder) -> Outcome:
    try:
        tables = [claims.read(path, figures) for path in check.paths]
        return check.rule(*(table.query(check.rows) if check.rows else table for table in tables))
    except claims.MISSING:
        return UNTESTED, ""


def evidence(figures: claims.Folder = None) -> pd.DataFrame:
    """A row for each conclusion and setting: the outcome, the figures behind it, and their table."""
    rows = [
        (paper, conclusion, check.setting, *_outcome(check, figures), check.paths[0])
        for paper, stated in CONCLUSIONS.items()
        for conclusion, checks in stated.items()
        for check in checks
    ]
    return pd.DataFrame(rows, columns=["paper", "conclusion", "setting", "outcome", "found", "path"])


def _sentence(tests: pd.DataFrame) -> str:
    """Where a conclusion has these tests' outcome, with the figures of the first such setting."""
    settings, (outcome, found) = list(tests["setting"]), tests[["outcome", "found"]].iloc[0]
    if found:
        settings[0] += f" ({found})"
    listed = " and ".join(filter(None, [", ".join(settings[:-1]), settings[-1]]))
    return f"It {VERBS.get(outcome, outcome)} {listed}."


def judge(tests: pd.DataFrame) -> pd.DataFrame:
    """Each conclusion's verdict, from the rows of `evidence`."""
    rows = []
    for (paper, conclusion), own in tests.groupby(["paper", "conclusion"], sort=False):
        outcomes = set(own["outcome"]) - {UNTESTED}
        if own["outcome"].iloc[0] == UNTESTED:
            verdict = UNTESTED
        elif outcomes == {HOLDS}:
            verdict = HOLDS
        else:
            verdict = PARTLY if outcomes & {HOLDS, PARTLY} else "does not hold"
        tables = own["path"].str.replace(r".*/(held_out_)?", "", regex=True)  # alike tests share a sentence
        sentences = " ".join(_sentence(alike) for _, alike in own.groupby(["outcome", tables], sort=False))
        rows.append((paper, conclusion, verdict, sentences, own["path"].iloc[0]))
    return pd.DataFrame(rows, columns=["paper", "conclusion", "verdict", "evidence", "path"])
