"""The two papers' algorithms. They know no paths, data set names or plots.

Laska et al.: `ldce` (Algorithm 1, Eq. 5 and 6), `acs` (Eq. 2), `area_models` and `networks` (Table 2).
Klus et al.: `cascade`, its `stages`, and `knn` with its `representations` and `search`.
"""
