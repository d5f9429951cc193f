"""Tasks for choosing the Localizer's constants, cut from training splits alone."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

import adaloc
from adaloc.survey import Survey


def training_split(name):
    return adaloc.load_dataset(name)[0]


def held_out(survey, groups, share=0.2):
    """A random share of the groups as the test scans, at most 800 of them."""
    rng, groups = np.random.default_rng(1), pd.factorize(groups)[0]
    held = rng.permutation(groups.max() + 1)[groups] < share * (groups.max() + 1)
    return survey.take(~held), survey.take(np.sort(rng.permutation(np.flatnonzero(held))[:800]))


def positions(survey):
    return survey.labels.groupby(["building", "floor", "x", "y"]).ngroup()


def between_spots(survey):
    """Spots no two of which are next to each other, and at most 800 scans from the rest."""
    spots = positions(survey)
    points = survey.labels.groupby(spots)[["x", "y", "floor"]].first().to_numpy() * [1, 1, 1e3]
    kept = np.zeros(len(points), bool)
    for spot, nearest in enumerate(KDTree(points).query(points, k=[2, 3])[1]):
        kept[spot] = not kept[nearest].any()
    others = np.flatnonzero(~kept[spots])
    return survey.take(kept[spots]), survey.take(others[:: 1 + len(others) // 800])


def on_grid(survey, cell):
    """The survey averaged over square cells, as several public radio maps are."""
    labels = survey.labels[["x", "y", "z", "floor", "building"]].copy()
    labels[["x", "y"]] = (labels[["x", "y"]] / cell).round() * cell
    cells = labels.groupby(["building", "floor", "x", "y"]).ngroup()
    return Survey(survey.rss.groupby(cells).mean(), labels.groupby(cells).first())


def bare(survey):
    """With nothing that tells the visits."""
    return Survey(survey.scans, survey.labels[["x", "y", "z", "floor", "building"]])


def spot_in_each_room(seed, length, noise):
    """Simulated: thirty noisy scans on each of a dozen spots, and users on those spots."""
    spots = adaloc.simulate(scans=12, length=length, seed=seed)[0].take(np.repeat(np.arange(12), 40))
    noisy = (spots.rss + np.random.default_rng(seed).normal(0, noise, spots.rss.shape)).round()
    survey = bare(Survey(noisy.reset_index(drop=True), spots.labels.reset_index(drop=True)))
    return held_out(survey, np.arange(len(survey)), 0.25)


def tasks():
    """Names, and pairs of surveys to fit on and to locate."""
    for name in ("DSI1", "LIB2", "TUT1", "TUT2", "TUT5", "TUT6", "TUT7", "UJI1"):
        survey = training_split(name)
        yield f"{name}, other positions", held_out(survey, positions(survey))
    for name in ("TUT3", "TUT4"):
        survey = training_split(name)
        yield f"{name}, other phones", (by_phone := held_out(survey, survey.labels["device"], 0.3))
    yield "TUT4, other positions", held_out(survey, positions(survey))
    yield "TUT4 on a 5 m grid, other phones", (on_grid(by_phone[0], 5), by_phone[1])

    mall = training_split("mall")
    walk = pd.factorize(mall.labels["walk"], sort=True)[0]
    for fold, (name, change) in enumerate(
        [("mall", None), ("mall, again", None), ("mall without walk labels", bare)]
        + [(f"mall on a {cell} m grid", partial(on_grid, cell=cell)) for cell in (1, 5)]
    ):
        train, test = mall.take(walk % 5 != fold), mall.take(walk % 5 == fold)
        yield f"{name}, other walks", (change(train) if change else train, test)

    library = training_split("library")
    month, spot = library.labels["month"], positions(library)
    for first, later in ((2, 7), (15, 21)):
        pair = (
            library.take((month == first) & (spot % 5 > 0)),
            library.take((month == later) & (spot % 5 == 0)),
        )
        yield f"library, month {first} to {later}, other positions", pair
    # Holding out a few spots leaves wider gaps than users meet. These users are between thinned spots.
    row = library.labels["y"].round(1).rank(method="dense") % 2 == 0
    for first, later in ((1, 9), (14, 24)):
        pair = bare(library.take((month == first) & row)), library.take((month == later) & ~row)
        yield f"library, month {first} to {later}, between the spots", pair
    for name in ("DSI1", "UJI1"):
        yield f"{name}, between the spots", between_spots(training_split(name))
    yield "library, month 15 to 16, same spots", (library.take(month == 15), library.take(month == 16))

    survey = training_split("DSI1")
    yield "DSI1, same spots", held_out(survey, np.arange(len(survey)))
    yield "simulated, a spot in each room", spot_in_each_room(5, 36, 3)
    yield "simulated, a spot in each small room", spot_in_each_room(6, 18, 5)
    walked = adaloc.simulate(scans=900, walks=30, seed=6)[0]
    yield "simulated, other walks", held_out(walked, walked.labels["walk"], 0.4)
    office = adaloc.simulate(scans=900, floors=2, length=48, seed=7)[0]
    yield "simulated, other positions", held_out(office, positions(office), 0.4)


def unsurveyed_floors():
    """The same for scans from a floor that the survey lacks."""
    for name, floors in {
        "TUT3": (1, 2),
        "TUT4": (1, 3),
        "TUT1": (2,),
        "TUT6": (1,),
        "TUT7": (1,),
        "UJI1": (1, 3),
    }.items():
        survey = training_split(name)
        for floor in floors:
            there = survey.labels["floor"] == floor
            users = survey.take(there)
            yield (
                f"{name} without floor {floor}",
                (survey.take(~there), users.take(np.arange(0, len(users), 1 + len(users) // 300))),
            )
    for seed, floor in ((8, 0), (9, 1)):
        office = adaloc.simulate(scans=600, floors=2, length=36, seed=seed)[0]
        yield f"simulated without floor {floor}", (office.select(floor=1 - floor), office.select(floor=floor))


def changing_sites():
    """The same for surveys whose access points changed: the scans to locate are of the latest time."""
    survey = training_split("TUT4")
    train, test = held_out(survey, positions(survey))
    rng, names = np.random.default_rng(3), survey.rss.columns
    moved = rng.permutation(names)[: len(names) // 3]
    swap = dict(zip(moved, np.roll(moved, 1), strict=True))
    late = rng.random(len(train)) < 0.25
    rss = pd.concat([train.rss[~late], train.rss[late].rename(columns=swap)]).loc[train.labels.index]
    times = pd.to_datetime(np.where(late, "2024-06-01", "2024-01-01"))
    pair = Survey(rss, train.labels.assign(time=times)), Survey(test.rss.rename(columns=swap), test.labels)
    yield "TUT4 with a third of the access points swapped", pair

    library = training_split("library")
    month, held = library.labels["month"], positions(library) % 3 == 0
    for last in (6, 13, 21):
        yield (
            f"library to month {last}",
            (library.take((month <= last) & ~held), library.take((month == last) & held)),
        )
