"""Algorithm 1 of Laska et al., line by line, with no shortcut and no code from the library."""

from itertools import combinations

import numpy as np
import shapely
from scipy.spatial.distance import cdist
from sklearn.cluster import DBSCAN


def plain_ldce(
    rss, points, walls, *, stop_size, min_members, max_eps, eps, min_samples, wall_penalty, signal_penalty,
    overlap_penalty,
):  # fmt: skip
    """The final cluster of each scan, −1 for noise."""
    x = np.clip(np.nan_to_num(np.asarray(rss), nan=-110) + 110, 0, None)
    x, p = x / x.max(), np.asarray(points)
    tree = shapely.STRtree(shapely.linestrings(np.reshape(walls, (-1, 2, 2))) if len(walls) else [])

    def walls_between(a, b):
        lines = shapely.linestrings(np.stack(np.broadcast_arrays(a, b), axis=1))
        counts = np.bincount(tree.query(lines, predicate="intersects")[0], minlength=len(lines))
        return np.where(shapely.length(lines) > 0, counts, 0)

    def cluster_distance(a, b, finals):  # Eq. 6
        pa, pb = p[a].mean(axis=0), p[b].mean(axis=0)
        low, high = np.minimum(pa, pb), np.maximum(pa, pb)
        between = sum(((p[f] >= low) & (p[f] <= high)).all(axis=1).any() for f in finals if f is not b)
        return (
            np.linalg.norm(pa - pb)
            + wall_penalty * walls_between([pa], [pb])[0]
            + signal_penalty * np.linalg.norm(x[a].mean(axis=0) - x[b].mean(axis=0))
            + overlap_penalty * between
        )

    crossed = np.zeros((len(p), len(p)))
    for u in range(len(p) - 1):
        crossed[u, u + 1 :] = walls_between([p[u]], p[u + 1 :])
    distances = cdist(p, p) + wall_penalty * (crossed + crossed.T) + signal_penalty * cdist(x, x)  # Eq. 5
    base = DBSCAN(eps=eps, min_samples=min_samples, metric="precomputed").fit_predict(distances)
    expanding, finals = [list(np.flatnonzero(base == label)) for label in range(base.max() + 1)], []

    while len(expanding) > 1:
        least, m, n = min(
            (cluster_distance(expanding[i], expanding[j], finals), i, j)
            for i, j in combinations(range(len(expanding)), 2)
        )
        if not least < max_eps:
            break
        merged = expanding[m] + expanding[n]
        del expanding[n], expanding[m]
        (finals if len(merged) > stop_size else expanding).append(merged)

    finals += [cluster for cluster in expanding if len(cluster) > min_members]
    labels = np.full(len(p), -1)
    for label, cluster in enumerate(finals):
        labels[cluster] = label
    for cluster in expanding:
        if finals and len(cluster) <= min_members:
            distance, label = min((cluster_distance(cluster, f, finals), i) for i, f in enumerate(finals))
            if distance < 2 * max_eps:
                labels[cluster] = label
    return labels
