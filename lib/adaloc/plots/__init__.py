"""Plots take result tables or shapes and return a Matplotlib figure. They train nothing."""

from adaloc.plots.charts import acs_by_epoch as acs_by_epoch
from adaloc.plots.charts import area_cdfs as area_cdfs
from adaloc.plots.charts import cascade_tree as cascade_tree
from adaloc.plots.charts import error_cdfs as error_cdfs
from adaloc.plots.charts import position_cdfs as position_cdfs
from adaloc.plots.charts import prediction_times as prediction_times
from adaloc.plots.localizer import answers as answers
from adaloc.plots.localizer import coverage as coverage
from adaloc.plots.localizer import tilings as tilings
from adaloc.plots.maps import coverage_by_epoch as coverage_by_epoch
from adaloc.plots.maps import f1_map as f1_map
from adaloc.plots.maps import map_panels as map_panels
from adaloc.plots.maps import merge_stages as merge_stages
from adaloc.plots.maps import segmentations as segmentations
from adaloc.plots.style import PALETTE as PALETTE
from adaloc.plots.style import colours as colours
from adaloc.plots.style import panels as panels
from adaloc.plots.style import save_vector as save_vector
from adaloc.plots.style import sliders as sliders
from adaloc.plots.style import styled as styled
