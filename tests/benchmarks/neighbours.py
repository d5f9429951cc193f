"""KNNLocalizer.predict, DataFrame in and out, against the bare searches of faiss and scikit-learn."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
from sklearn.neighbors import NearestNeighbors
from timing import TWELVE, Table, available, best

import adaloc


def faiss_time(known, asked):
    """Runs in a process of its own: with faiss's OpenMP loaded, scikit-learn falls back to one thread."""
    import faiss

    flat = faiss.IndexFlat(known.shape[1], faiss.METRIC_L1)
    flat.add(known)
    return best(lambda: flat.search(asked, 1))


def times(train, rss, apart):
    """Our time and the peers'. Each peer gets ready arrays of its faster type, and only searches."""
    ours = adaloc.KNNLocalizer().fit(train.scans, train.labels)
    known, asked = (ours.transformer_.transform(scans) for scans in (train.scans, rss))
    brute = NearestNeighbors(n_neighbors=1, algorithm="brute", metric="manhattan").fit(known)
    ours.predict(rss)
    return best(lambda: ours.predict(rss)), {
        "faiss": apart.submit(faiss_time, known.astype("float32"), asked.astype("float32")).result(),
        "scikit-learn": best(lambda: brute.kneighbors(asked)),
    }


def main(apart):
    table, sets = Table("neighbours"), available(TWELVE)
    for name, (train, test) in sets.items():
        table.add("1NN", name, *times(train, test.rss, apart))
    own, peers = zip(*(times(train, test.rss[:1], apart) for train, test in sets.values()), strict=True)
    means = {peer: np.mean([each[peer] for each in peers]) for peer in peers[0]}
    table.add("1NN, one scan", f"mean of {len(sets)} sets", np.mean(own), means)

    name = max(sets, key=lambda name: len(sets[name][0]))
    train, test = sets[name]
    model = adaloc.KNNLocalizer(5, metric="sorensen", representation="powed").fit(train.scans, train.labels)
    some = test.rss[:100]
    model.predict(some)
    own = best(lambda: model.predict(some))
    model.use_search("scikit-learn")
    table.add(
        "5NN, Sørensen, powed",
        f"{name}, {len(some)} scans",
        own,
        {"scikit-learn": best(lambda: model.predict(some))},
    )
    table.save()


if __name__ == "__main__":
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        main(process)
