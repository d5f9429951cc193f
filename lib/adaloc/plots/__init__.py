"""Plots take result tables or shapes and return a Matplotlib figure. They train nothing."""

from adaloc.plots.benchmark import error_cdfs, save_vector
from adaloc.plots.charts import acs_by_epoch, area_cdfs, cascade_tree, position_cdfs, prediction_times
from adaloc.plots.localizer import answers, coverage, tilings
from adaloc.plots.maps import coverage_by_epoch, f1_map, map_panels, merge_stages, segmentations
from adaloc.plots.style import PALETTE, colours, panels, sliders, styled

__all__ = [
    "PALETTE",
    "acs_by_epoch",
    "answers",
    "area_cdfs",
    "cascade_tree",
    "colours",
    "coverage",
    "coverage_by_epoch",
    "error_cdfs",
    "f1_map",
    "map_panels",
    "merge_stages",
    "panels",
    "position_cdfs",
    "prediction_times",
    "save_vector",
    "segmentations",
    "sliders",
    "styled",
    "tilings",
]
