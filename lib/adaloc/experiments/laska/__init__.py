"""Laska et al. (2020): `segmentation` has its settings, `protocol` its experiments, `scores` its tables."""

from adaloc.experiments.folds import SPLITS
from adaloc.experiments.folds import describe as describe_split
from adaloc.experiments.laska.protocol import (
    AreaResults,
    area_experiment,
    area_models,
    epoch_experiment,
    epochs_of,
    next_epoch_experiment,
    position_experiment,
)
from adaloc.experiments.laska.scores import (
    acs_scores,
    area_f1,
    area_scores,
    model_ranking,
    position_scores,
    select,
    shown_areas,
)
from adaloc.experiments.laska.segmentation import STUDIES, items, segment, site_facts, summary, table_1
from adaloc.experiments.models import own_models
from adaloc.experiments.statistics import over_seeds, seed_range
from adaloc.methods.acs import exponents
from adaloc.methods.area_models import TABLE_2
from adaloc.sources.sites import Site, open_floor

__all__ = [
    "SPLITS",
    "STUDIES",
    "TABLE_2",
    "AreaResults",
    "Site",
    "acs_scores",
    "area_experiment",
    "area_f1",
    "area_models",
    "area_scores",
    "describe_split",
    "epoch_experiment",
    "epochs_of",
    "exponents",
    "items",
    "model_ranking",
    "next_epoch_experiment",
    "open_floor",
    "over_seeds",
    "own_models",
    "position_experiment",
    "position_scores",
    "seed_range",
    "segment",
    "select",
    "shown_areas",
    "site_facts",
    "summary",
    "table_1",
]
