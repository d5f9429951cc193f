import warnings
from io import BytesIO

import pandas as pd
import shapely

from adaloc import plots


def test_a_chinese_name_is_drawn_without_warnings():
    figure, _ = plots.panels("图书馆", size=(2, 1))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        figure.savefig(BytesIO())


def test_a_long_title_stays_on_the_figure():
    errors = pd.DataFrame({"model": "DNN (reg)", "error": [1.0, 2.0]})
    figure = plots.position_cdfs(
        errors, "the east wing of the old campus, building 2 floor 3 without walls (simulated)"
    )
    figure.draw_without_rendering()
    title = figure.texts[0].get_window_extent()
    assert title.x0 >= 0 and title.x1 <= figure.bbox.x1


def test_each_f1_stands_on_its_own_area_in_its_own_colour(office):
    ground = [
        shapely.box(10, 0, 13, 12),
        shapely.box(13, 5, 15, 7),
    ]  # their centres are too close for two labels
    scores = pd.DataFrame({"ground": ground, "f1": [0.96, 0.66]})
    panel = plots.f1_map({"fine": scores}, "SVM", office[0], None).axes[0]
    spots = {text.get_text(): text.get_position() for text in panel.texts}
    assert shapely.contains_xy(ground[0], *spots["0.96"]) and shapely.contains_xy(ground[1], *spots["0.66"])
    assert abs(spots["0.96"][1] - spots["0.66"][1]) > 1.5
    good, bad = (sum(patch.get_facecolor()[:3]) for patch in panel.patches)
    assert good > bad + 0.5


def test_few_data_sets_get_no_trend_line():
    def lines(count):
        rows = pd.DataFrame({"dataset": list("abcde"), "train": [100, 200, 400, 800, 1600]})[:count]
        rows = rows.assign(model="1NN", scans=10, brute_force_s=rows["train"] / 1e4, predict_s=0.001)
        panel = plots.prediction_times(rows, "sets").axes[0]
        return [line for line in panel.lines if len(set(line.get_xdata())) > 1]

    assert not lines(3) and lines(5)
