"""Plots take result tables or shapes and return a Matplotlib figure. They train nothing."""

from adaloc.plots.benchmark import error_cdfs, save_vector
from adaloc.plots.cascade import cascade_tree, prediction_times
from adaloc.plots.curves import acs_by_epoch, acs_example, area_cdfs, dots, position_cdfs
from adaloc.plots.maps import (
    coverage_by_epoch,
    f1_map,
    merge_stages,
    segmentations,
    signal_maps,
    train_and_test,
)
from adaloc.plots.widgets import sliders

__all__ = [
    "acs_by_epoch",
    "acs_example",
    "area_cdfs",
    "cascade_tree",
    "coverage_by_epoch",
    "dots",
    "error_cdfs",
    "f1_map",
    "merge_stages",
    "position_cdfs",
    "prediction_times",
    "save_vector",
    "segmentations",
    "signal_maps",
    "sliders",
    "train_and_test",
]
