"""Laska et al. (2020): `segmentation` has its settings, `protocol` its experiments, `scores` its tables."""

from functools import partial

from adaloc.experiments import claims
from adaloc.experiments.claims import side_by_side as side_by_side
from adaloc.experiments.folds import SPLITS as SPLITS
from adaloc.experiments.folds import describe_split as describe_split
from adaloc.experiments.laska.protocol import AreaResults as AreaResults
from adaloc.experiments.laska.protocol import area_experiment as area_experiment
from adaloc.experiments.laska.protocol import area_models as area_models
from adaloc.experiments.laska.protocol import epoch_experiment as epoch_experiment
from adaloc.experiments.laska.protocol import epochs_of as epochs_of
from adaloc.experiments.laska.protocol import next_epoch_experiment as next_epoch_experiment
from adaloc.experiments.laska.protocol import position_experiment as position_experiment
from adaloc.experiments.laska.scores import acs_scores as acs_scores
from adaloc.experiments.laska.scores import area_f1 as area_f1
from adaloc.experiments.laska.scores import area_scores as area_scores
from adaloc.experiments.laska.scores import model_ranking as model_ranking
from adaloc.experiments.laska.scores import position_scores as position_scores
from adaloc.experiments.laska.scores import select as select
from adaloc.experiments.laska.scores import shown_areas as shown_areas
from adaloc.experiments.laska.segmentation import STUDIES as STUDIES
from adaloc.experiments.laska.segmentation import items as items
from adaloc.experiments.laska.segmentation import segment as segment
from adaloc.experiments.laska.segmentation import site_facts as site_facts
from adaloc.experiments.laska.segmentation import summary as summary
from adaloc.experiments.laska.segmentation import table_1 as table_1
from adaloc.experiments.models import own_models as own_models
from adaloc.experiments.statistics import over_seeds as over_seeds
from adaloc.experiments.statistics import seed_range as seed_range
from adaloc.methods.acs import exponents as exponents
from adaloc.methods.area_models import TABLE_2 as TABLE_2
from adaloc.sources.sites import Site as Site
from adaloc.sources.sites import open_floor as open_floor

verdicts, conclusions = partial(claims.verdicts, "laska"), partial(claims.conclusions, "laska")
