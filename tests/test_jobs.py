import os
import subprocess
import sys
import threading
import time
from functools import partial

import pytest

import adaloc
from adaloc import cache, jobs
from adaloc.experiments.models import resolve_model


def square(number):
    print(number)
    if number < 0:
        raise KeyboardInterrupt
    return number**2


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("ADALOC_CACHE", str(tmp_path))
    monkeypatch.setenv("ADALOC_JOBS", "1")
    return tmp_path


@pytest.fixture
def calls(capsys):
    return lambda: [int(number) for number in capsys.readouterr().out.split()]


def squares(*numbers, **options):
    return jobs.run_all([partial(square, number) for number in numbers], "squares", **options)


def test_an_interrupted_batch_goes_on_where_it_stopped(folder, calls):
    with pytest.raises(KeyboardInterrupt):
        squares(2, 3, -1, 4)
    assert squares(2, 3, 4, 4) == [4, 9, 16, 16] and calls() == [2, 3, -1, 4]


def test_damage_anywhere_in_an_entry_is_noticed(folder, calls):
    squares(1234)
    (entry,) = folder.iterdir()
    whole = entry.read_bytes()
    for at in range(len(whole)):
        entry.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        assert squares(1234) == [1522756]
    assert len(calls()) == 1 + len(whole)


def test_timings_are_kept_apart_and_can_be_taken_again(folder, calls):
    squares(2), squares(2, timed=True), squares(2, timed=True), squares(2, timed=True, reuse=False)
    assert calls() == [2] * 3


def test_a_resumed_run_reuses_only_its_own_timings(folder, monkeypatch, calls):
    squares(2, timed=True, reuse=False)
    os.utime(next(folder.iterdir()), (10, 10))
    squares(3, timed=True, reuse=False)
    monkeypatch.setenv(jobs.RESUMING_SINCE, "20")
    assert squares(2, 3, timed=True, reuse=False) == [4, 9] and calls() == [2, 3, 2]


def test_simultaneous_writers_leave_one_whole_entry(folder):
    writers = [threading.Thread(target=cache.store, args=("entry", [n] * 200_000)) for n in range(6)]
    for writer in writers:
        writer.start()
    for writer in writers:
        writer.join()
    assert [path.name for path in folder.iterdir()] == ["entry"] and len(set(cache.load("entry"))) == 1


def test_a_failure_costs_no_other_result_and_is_not_cached(folder):
    first, failed, last = squares(2, "two", 3, catch=True)
    assert (first, last) == (4, 9) and failed.message.startswith("TypeError")
    assert len(list(folder.iterdir())) == 2


def test_what_cannot_be_keyed_runs_but_is_not_cached(folder):
    locks = [threading.Lock(), threading.Lock()]
    assert jobs.run_all([partial(id, lock) for lock in locks], "locks") == [id(lock) for lock in locks]
    assert not list(folder.iterdir())


def test_a_model_is_found_in_the_current_folder(tmp_path, monkeypatch):
    source = (
        "from adaloc import KNNLocalizer as Model\nready = Model(k=3)\nmake = lambda: Model(k=5)\nk = 1\n"
    )
    (tmp_path / "own_models.py").write_text(source)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    assert [resolve_model(f"own_models:{name}").k for name in ("Model", "ready", "make")] == [1, 3, 5]
    for name in ("own_models", "own_models:Absent", "own_models:k", "absent_module:Model"):
        with pytest.raises(adaloc.InputError, match=name):
            resolve_model(name)


def test_a_cluster_gives_the_local_results_even_if_a_worker_is_killed(tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    sums = [partial(time.sleep, 0.02 + number / 1000) for number in range(6)]
    sums += [partial(sum, range(number)) for number in range(6)]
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
            assert jobs.run_all(sums, "sums") == [None] * 6 + [0, 0, 1, 3, 6, 10]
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
