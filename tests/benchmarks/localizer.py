"""The Localizer on the four largest public sets, against scikit-learn's Euclidean 1NN on ready arrays."""

from functools import partial

from sklearn.neighbors import KNeighborsRegressor
from timing import Table, available, best

import adaloc

if __name__ == "__main__":
    table, sets = Table("localizer"), available(["TUT4", "TUT6", "TUT7", "UJI1"])
    office, _ = adaloc.load_floor("office")
    adaloc.Localizer().fit(office.scans, office.labels).predict(office.rss)
    models = {name: adaloc.Localizer() for name in sets}
    for name, (train, _) in sets.items():
        table.add("fit", name, best(partial(models[name].fit, train.scans, train.labels), runs=1))
    for name, (train, test) in sets.items():
        known, asked = (survey.rss.fillna(-110).to_numpy() for survey in (train, test))
        brute = KNeighborsRegressor(1, algorithm="brute").fit(known, train.labels[["x", "y"]])
        own, peer = (
            best(work, budget=1)
            for work in (partial(models[name].predict, test.rss), partial(brute.predict, asked))
        )
        table.add("all test scans", name, own, {"scikit-learn's 1NN": peer})
    for name, (_, test) in sets.items():
        table.add("one scan", name, best(partial(models[name].predict, test.rss.iloc[0].dropna().to_dict())))
    table.save()
