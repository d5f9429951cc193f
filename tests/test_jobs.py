import os
import shutil
import subprocess
import sys
import threading
from functools import partial

import pandas as pd
import pytest

import adaloc
from adaloc import cache, jobs
from adaloc.experiments import scores, static
from adaloc.experiments.segmentation import segmenter
from adaloc.folders import PACKAGE
from adaloc.sources.sites import open_floor

CALLS = []


def square(number):
    CALLS.append(number)
    if number < 0:
        raise KeyboardInterrupt
    return number**2


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("ADALOC_CACHE", str(tmp_path))
    monkeypatch.setenv("ADALOC_JOBS", "1")
    CALLS.clear()
    return tmp_path


def squares(*numbers, **options):
    return jobs.run_all([partial(square, number) for number in numbers], "squares", **options)


def test_an_interrupted_batch_goes_on_where_it_stopped(folder):
    with pytest.raises(KeyboardInterrupt):
        squares(2, 3, -1, 4)
    assert squares(2, 3, 4, 4) == [4, 9, 16, 16] and CALLS == [2, 3, -1, 4]


def test_a_broken_entry_is_computed_again(folder):
    squares(5)
    (entry,) = folder.iterdir()
    entry.write_bytes(entry.read_bytes()[:3])
    assert squares(5) == [25] and CALLS == [5, 5]


def test_timings_and_nbval_bypass_the_cache(folder, monkeypatch):
    squares(2), squares(2, timed=True), squares(2, timed=True, reuse=False)
    monkeypatch.setenv("PYTEST_CURRENT_TEST", "notebooks/02_static_analysis.ipynb::Cell 0 (setup)")
    squares(2)
    assert CALLS == [2] * 4


def test_simultaneous_writers_leave_one_whole_entry(folder):
    writers = [threading.Thread(target=cache.store, args=("entry", [n] * 200_000)) for n in range(6)]
    for writer in writers:
        writer.start()
    for writer in writers:
        writer.join()
    assert [path.name for path in folder.iterdir()] == ["entry"] and len(set(cache.load("entry"))) == 1


def test_data_settings_and_seed_each_make_a_new_fit(folder):
    site = open_floor("campus", 0, 0)

    def entries(**options):
        static.area_experiment(site.survey, segmenter(site), "SVM", folds=2, **options)
        return len(list(folder.iterdir()))

    counts = [entries(), entries(), entries(seeds=[1]), entries(gamma="auto")]
    site.survey.rss.iloc[0] -= 1
    assert [*counts, entries()] == [4, 4, 8, 12, 16]


@pytest.mark.parametrize(
    ("file", "stale"), [("methods/networks.py", True), ("methods/search.py", True), ("plots/maps.py", False)]
)
def test_code_that_a_fit_reaches_is_part_of_its_key(tmp_path, monkeypatch, file, stale):
    def key():
        cache._sources.cache_clear()
        return cache.key(partial(static.fit_predict))

    before = key()
    copy = shutil.copytree(PACKAGE, tmp_path / "adaloc", ignore=shutil.ignore_patterns("shipped"))
    (copy / file).write_text((copy / file).read_text("utf-8") + "\nCHANGED = 1\n", "utf-8")
    with monkeypatch.context() as patch:
        patch.setattr(cache, "PACKAGE", copy)
        patch.setattr(cache, "LOADED_AT", float("inf"))
        after = key()
    assert (after != before) == stale and key() == before


def test_code_edited_under_a_running_kernel_shares_no_key(monkeypatch):
    before = cache.key(partial(static.fit_predict))
    monkeypatch.setattr(cache, "LOADED_AT", 1.0)
    assert cache.key(partial(static.fit_predict)) != before


def test_a_resumed_run_reuses_only_its_own_timings(folder, monkeypatch):
    squares(2, timed=True, reuse=False)
    os.utime(next(folder.iterdir()), (10, 10))
    squares(3, timed=True, reuse=False)
    monkeypatch.setenv(jobs.RESUMING_SINCE, "20")
    assert squares(2, 3, timed=True, reuse=False) == [4, 9] and CALLS == [2, 3, 2]


def test_a_cluster_gives_the_local_tables_even_if_a_worker_is_killed(tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    site = open_floor("campus", 0, 0)

    def table():
        results = static.area_experiment(site.survey, segmenter(site), ["DNN", "SVM"], folds=3, epochs=5)
        return scores.area_scores(results)

    expected = table()
    with distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as scheduler:
        address = scheduler.scheduler_address
        command = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--host", "127.0.0.1"]
        command += ["--nthreads", "1", "--no-nanny", "--no-dashboard"]
        homes = [tmp_path / "first", tmp_path / "second"]
        workers = []
        for home in homes:
            home.mkdir()
            own = os.environ | {"ADALOC_CACHE": str(home), "ADALOC_DATA": str(home)}
            workers.append(subprocess.Popen(command, cwd=home, env=own, stderr=subprocess.DEVNULL))
        store, stored = cache.store, []

        def store_then_kill(name, result):
            store(name, result)
            stored.append(name)
            if len(stored) == 3:
                workers[0].kill()

        try:
            scheduler.wait_for_workers(2, timeout=120)
            monkeypatch.setattr(cache, "store", store_then_kill)
            monkeypatch.setenv("ADALOC_CACHE", str(tmp_path / "client"))
            monkeypatch.setenv("ADALOC_SCHEDULER", address)
            pd.testing.assert_frame_equal(table(), expected)
            assert workers[0].wait(10) != 0 and len(stored) == 12
            assert scheduler.scheduler.n_tasks >= 12
            assert not any(list(home.iterdir()) for home in homes)
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


def test_a_malformed_scheduler_address_is_explained(folder, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setenv("ADALOC_SCHEDULER", "nonsense://127.0.0.1:1")
    with pytest.raises(adaloc.InputError, match="No Dask scheduler"):
        squares(2)
