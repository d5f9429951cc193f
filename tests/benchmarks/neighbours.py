"""KNNLocalizer.predict, DataFrame in and out, against the bare searches of faiss and scikit-learn."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
from sklearn.neighbors import NearestNeighbors
from timing import TWELVE, available, best, duration, heading, ratio, row

import adaloc


def faiss_time(known, asked, k):
    """Runs in a process of its own: with faiss's OpenMP loaded, scikit-learn falls back to one thread."""
    import faiss

    flat = faiss.IndexFlat(known.shape[1], faiss.METRIC_L1)
    flat.add(known)
    return best(lambda: flat.search(asked, k), budget=0.3)


def times(train, rss, k):
    """Each peer gets ready arrays of its faster type, and neither votes nor averages."""
    zero = train.rss.min().min() - 1
    known, asked = (
        np.ascontiguousarray((scans - zero).clip(lower=0).fillna(0), "float32") for scans in (train.rss, rss)
    )
    brute = NearestNeighbors(n_neighbors=k, algorithm="brute", metric="manhattan").fit(known.astype(float))
    doubles = asked.astype(float)
    ours = adaloc.KNNLocalizer(k, weighted=k > 1).fit(train.rss, train.labels)
    own, theirs = (
        best(work, budget=0.3) for work in (lambda: ours.predict(rss), lambda: brute.kneighbors(doubles))
    )
    return np.array([own, apart.submit(faiss_time, known, asked, k).result(), theirs])


def report(name, seconds):
    row(name, *map(duration, seconds), ratio(seconds[1], seconds[0]), ratio(seconds[2], seconds[0]))


if __name__ == "__main__":
    sets, apart = available(TWELVE), ProcessPoolExecutor(1, get_context("spawn"))
    heading("Exact k-NN", "work", "adaloc", "faiss", "scikit-learn", "against faiss", "against scikit-learn")
    each = {name: times(train, test.rss, 1) for name, (train, test) in sets.items()}
    for name, seconds in each.items():
        report(f"1NN, {name}", seconds)
    report(f"**1NN, all {len(sets)} sets**", sum(each.values()))
    report("W11NN, all sets", sum(times(train, test.rss, 11) for train, test in sets.values()))
    report(
        "1NN, one scan, mean of the sets",
        sum(times(train, test.rss[:1], 1) for train, test in sets.values()) / len(sets),
    )
    large, _ = adaloc.simulate(scans=200_500, buildings=4, floors=5, seed=7)
    train, rss = large.take(np.arange(200_500) % 401 > 0), large.rss[::401].copy()
    for name, scans, k in (
        ("1NN, 500 scans", rss, 1),
        ("W11NN, 500 scans", rss, 11),
        ("1NN, one scan", rss[:1], 1),
    ):
        report(f"{name}, simulated map of 200,000", times(train, scans, k))

    heading("Cascade NN → NN → 1NN", "set", "fit", "predict", "predict with scikit-learn's k-NN", "ratio")
    for name in (
        min(sets, key=lambda name: len(sets[name][0])),
        max(sets, key=lambda name: len(sets[name][0])),
    ):
        (train, test), ours, theirs = sets[name], adaloc.Cascade(), adaloc.Cascade(search="scikit-learn")
        fit = min(
            best(lambda model=model, train=train: model.fit(train.rss, train.labels), runs=1)
            for model in (ours, theirs)
        )
        ours, theirs = (
            best(lambda model=model, rss=test.rss: model.predict(rss)) for model in (ours, theirs)
        )
        row(name, duration(fit), duration(ours), duration(theirs), ratio(theirs, ours))
