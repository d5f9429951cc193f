import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

import adaloc
from adaloc import errors
from adaloc.scans import as_scans, canonical_name, move_columns, positional_names, training_set


@pytest.mark.parametrize(
    "name",
    [
        *("04:2B:B0:11:0C:E2", " 04-2b-b0-11-0c-e2 ", "042b.b011.0ce2", "042BB0110CE2", "4:2b:b0:11:c:e2"),
        *("X04.2b.b0.11.0c.e2", "x04_2b_b0_11_0c_e2", "wifi-04:2b:b0:11:0c:e2", "RSSI_042bb0110ce2"),
        *("wifi_rssi_04:2b:b0:11:0c:e2", "04:2b:b0:11:0c:e2_dBm"),
    ],
)
def test_spellings_of_a_bssid(name):
    assert canonical_name(name) == "04:2b:b0:11:0c:e2"


@pytest.mark.parametrize(
    "name", ["WAP001", "Lobby-East", "=1+1", "freq_04:2b:b0:11:0c:e2", "2024-01-15 10:00:00"]
)
def test_other_names_are_kept(name):
    assert canonical_name(name) == name


@pytest.mark.parametrize("form", [lambda rss: rss, pd.DataFrame.to_numpy, lambda rss: rss.to_dict("records")])
def test_gaps_filled_with_minus_110_are_not_heard_and_other_fillers_are_refused(office, form):
    rss = office[0].rss
    assert as_scans(form(rss.fillna(-110))).dbm.nnz == rss.count().sum()
    for filler in (-100, -105, 0, 100):
        with pytest.raises(adaloc.InputError, match=f"{filler}.*NaN"):
            as_scans(form(rss.fillna(filler)))
    with pytest.raises(adaloc.InputError, match="-100"):
        as_scans(form(rss[:1].map(lambda _: -100.0)))


def test_true_readings_of_minus_100_and_0_are_kept():
    table = [[-100, -60, np.nan, np.nan], [-100, 0, np.nan, -70], [np.nan, -100, -50, -99]]
    assert as_scans(table).dbm.nnz == 8


def test_degrees_are_refused_even_beside_a_typo(office):
    survey, _ = office
    degrees = survey.labels[["x", "y"]].to_numpy() / 1e5 + [6.06, 50.78]
    degrees[0] = 0
    with pytest.raises(adaloc.InputError, match="degrees"):
        training_set(survey.rss, degrees)


def test_rows_pair_by_index_only_if_both_have_one():
    rss = pd.DataFrame({"a": [-10.0, -20, -30]}).iloc[[2, 0, 1]]
    labels = pd.DataFrame({"x": [1, 2, 3], "y": 0})
    for given in (labels, labels.iloc[[2, 0, 1]].to_numpy()):
        assert training_set(rss, given)[1]["x"].tolist() == [3, 1, 2]
    assert training_set(rss.to_numpy(), labels.iloc[[2, 0, 1]])[1]["x"].tolist() == [3, 1, 2]


def test_unnamed_columns_must_match_in_number_but_unknown_names_are_ignored():
    def unnamed(count):
        scans = as_scans(pd.DataFrame([-40.0 - np.arange(count)], columns=positional_names(count)))
        return adaloc.Survey(scans, [[0, 0]]).rss

    trained = as_scans(unnamed(12).iloc[:, 2:]).access_points
    assert trained.match(unnamed(12).iloc[:, :4]).dbm.data.tolist() == [-42, -43]
    for count in (8, 10, 13):
        with pytest.raises(adaloc.InputError, match=f"Expected 12 .* found {count}"):
            trained.match(unnamed(count))
    assert trained.match({"WAP003": -50, "WAP099": -60}).dbm.data.tolist() == [-50]


def test_matching_counts_the_readings_it_drops():
    scans = as_scans([[-10, -20, -30], [np.nan, -50, np.nan]])
    moved, dropped = move_columns(scans.dbm, np.array([1, -1, 0]), 2)
    assert moved.toarray().tolist() == [[-30, -10], [0, 0]] and dropped.tolist() == [1, 1]


def test_rooms_suffice_only_where_asked():
    scans, rooms = [{"a": -40}, {"a": -70}], pd.DataFrame({"room": ["hall", "lab"]})
    assert training_set(scans, rooms, rooms_suffice=True)[1]["x"].isna().all()
    with pytest.raises(adaloc.InputError, match="Only the Localizer"):
        training_set(scans, rooms)
    with pytest.raises(adaloc.InputError, match="lack a position"):
        training_set(scans, rooms.where(rooms == "lab"), rooms_suffice=True)


def test_an_unfitted_model_raises_our_error_and_scikit_learns():
    with pytest.raises(errors.NotFittedError) as raised:
        errors.check_fitted(adaloc.KNNLocalizer(), "map_")
    assert isinstance(raised.value, NotFittedError) and isinstance(raised.value, adaloc.InputError)
