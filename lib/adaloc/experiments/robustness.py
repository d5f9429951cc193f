"""How far Laska et al.'s results depend on our readings, on the split, and on LDCE itself."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from adaloc.errors import NoAreasError
from adaloc.experiments.folds import usable_splits
from adaloc.experiments.scores import acs_scores, area_scores
from adaloc.experiments.segmentation import Segmenter, summary
from adaloc.experiments.static import Areas, Segment, area_experiment
from adaloc.experiments.sweeps import Sets
from adaloc.methods.area_models import TABLE_2
from adaloc.methods.areas import xy
from adaloc.methods.ldce import LDCE
from adaloc.methods.partitions import grid_areas, kmeans_areas
from adaloc.sources.sites import Site
from adaloc.survey import Survey, join

LAMBDAS = (0, 0.5, 1)


def _score(site: Site, segment: Segment, models: Any, **options: Any) -> pd.DataFrame:
    """Accuracy and ACS for each seed, segmentation and model. Empty if there is no segmentation."""
    try:
        results = area_experiment(site.survey, segment, models, **options)
    except NoAreasError:
        return pd.DataFrame()
    keys = ["seed", "segmentation", "model"]
    scores = acs_scores(results, site.outline.area, LAMBDAS).pivot_table(
        "acs", [*keys, "areas", "covered"], "lambda"
    )
    scores = scores.rename(columns=lambda lam: f"acs_{lam:g}").reset_index()
    return area_scores(results)[[*keys, "inside", "accuracy", "f1", "accuracy_all"]].merge(scores)


def _stack(tables: dict[str, pd.DataFrame], name: str) -> pd.DataFrame:
    return (
        pd.concat({key: table for key, table in tables.items() if len(table)}, names=[name])
        .reset_index(0)
        .reset_index(drop=True)
    )


def segmentation_readings(ours: Segmenter) -> dict[str, Segmenter]:
    """Our reading of LDCE, and the others that the paper's text allows."""
    settings = LDCE(**ours.settings)
    return {
        "ours": ours,
        "RSS scaled by column": ours.changed(signal_scale="column"),
        "RSS in raw dBm": ours.changed(signal_scale="dBm"),
        "ζ and η swapped": ours.changed(
            signal_penalty=settings.overlap_penalty, overlap_penalty=settings.signal_penalty
        ),
        "bounding boxes": ours.changed(shape="box"),
        "concave hulls": ours.changed(shape="concave"),
        "no walls": replace(ours, walls=None),
    }


def reading_shapes(site: Site, ours: Segmenter) -> pd.DataFrame:
    """The broadest segmentation under each reading. One with fewer than two areas shows none."""
    rows = []
    for name, reading in segmentation_readings(ours).items():
        fitted = summary(reading.fit(site.survey), site.survey)
        rows.append(
            {"reading": name, **(fitted.iloc[0].drop("segmentation") if len(fitted) else {"areas": 0})}
        )
    return pd.DataFrame(rows)


def reading_scores(site: Site, ours: Segmenter, model: str = "DNN", **options: Any) -> pd.DataFrame:
    """Scores under each reading of LDCE, of the L2 penalty and of the SVM's gamma."""
    tables = {
        name: _score(site, reading, model, **options) for name, reading in segmentation_readings(ours).items()
    }
    tables["penalty as Keras's L2 factor"] = _score(site, ours, "DNN", l2=TABLE_2.penalty, **options)
    tables["SVM, gamma = scale (ours)"] = _score(site, ours, "SVM", **options)
    tables["SVM, gamma = auto"] = _score(site, ours, "SVM", gamma="auto", **options)
    return _stack(tables, "reading")


def split_scores(site: Site, ours: Segmenter, models: Sequence[str], **options: Any) -> pd.DataFrame:
    """Scores under the paper's split and under each honest one that the labels allow."""
    splits = usable_splits(site.survey.labels)
    return _stack({split: _score(site, ours, models, split=split, **options) for split in splits}, "split")


def rivals(site: Site, ours: Segmenter) -> dict[str, Segment]:
    """LDCE, and a grid and k-means with as many areas as each of its segmentations."""

    def grid(survey: Survey, share: float = 1) -> dict[str, Areas]:
        return {
            name: grid_areas(xy(survey.labels), len(areas), site.outline)
            for name, areas in ours(survey, share).items()
        }

    def kmeans(survey: Survey, share: float = 1) -> dict[str, Areas]:
        return {
            name: kmeans_areas(xy(survey.labels), len(areas), seed=0)
            for name, areas in ours(survey, share).items()
        }

    return {"LDCE": ours, "grid": grid, "k-means": kmeans}


def rival_scores(site: Site, ours: Segmenter, model: str = "DNN", **options: Any) -> pd.DataFrame:
    return _stack(
        {name: _score(site, segment, model, **options) for name, segment in rivals(site, ours).items()},
        "method",
    )


def every_floor(sets: Sets, least: int = 200) -> pd.DataFrame:
    """LDCE with derived settings and no walls, on each floor that has at least `least` labelled scans."""
    rows = []
    for name, splits in sets.items():
        survey = join([split for split in splits if split.has_positions])
        counts = survey.labels.groupby(["building", "floor"]).size()
        for building, floor in counts.index[counts >= least]:
            scans = survey.select(building, floor)
            ldce = LDCE().fit(scans.rss, scans.labels)
            shown = {
                key: ldce.settings_[key]
                for key in ("eps", "min_samples", "max_eps", "min_members", "stop_size")
            }
            found = {"areas": len(ldce.areas_), "inside": np.mean(ldce.locate(scans.labels) >= 0)}
            rows.append(
                {"dataset": name, "building": building, "floor": floor, "scans": len(scans)} | shown | found
            )
    return pd.DataFrame(rows)
