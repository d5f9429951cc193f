"""Model files."""

import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import adaloc
from adaloc import InputError
from adaloc.localizer import storage


@pytest.fixture(scope="module")
def survey():
    return adaloc.simulate(scans=160, floors=2, length=36, seed=4)[0]


@pytest.fixture(scope="module")
def model(survey):
    return adaloc.Localizer(lam=0.4).fit(survey.rss, survey.labels.assign(building="Höfe"))


@pytest.fixture
def file(model, tmp_path):
    model.save(tmp_path / "site.adaloc")
    return tmp_path / "site.adaloc"


def rewrite(file, name, change):
    with zipfile.ZipFile(file) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    with zipfile.ZipFile(file, "w") as archive:
        for member, content in members.items():
            archive.writestr(member, change(content) if member == name else content)


def npy(array):
    np.save(content := io.BytesIO(), array, allow_pickle=True)
    return content.getvalue()


def test_a_loaded_model_is_the_saved_one(survey, model, file):
    loaded, rss = adaloc.load(file), survey.rss.mask(survey.rss < -60)
    found = [each.predict(rss, area_sets=True) for each in (model, loaded)]
    pd.testing.assert_frame_equal(*found, check_exact=True)
    pd.testing.assert_frame_equal(model.places_, loaded.places_, check_exact=True)
    assert loaded.get_params() == {"lam": 0.4} and loaded.areas_ == model.areas_
    loaded.save(file.with_name("again"))
    assert file.with_name("again").read_bytes() == file.read_bytes()


def test_damage_is_reported_or_harmless(survey, model, file):
    whole, expected = file.read_bytes(), model.predict(survey.rss[:5])
    for content in (b"", b"x,y\n1,2\n", whole[: len(whole) // 2]):
        file.write_bytes(content)
        with pytest.raises(InputError, match="damaged"):
            adaloc.load(file)
    for at in np.random.default_rng(0).integers(len(whole), size=150):
        file.write_bytes(whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :])
        try:
            loaded = adaloc.load(file)
        except InputError:
            continue
        assert loaded.predict(survey.rss[:5]).equals(expected)


@pytest.mark.parametrize(
    "change", [lambda array: array + 10**6, lambda array: array[:-1], lambda array: array.astype(object)]
)
@pytest.mark.parametrize(
    "name", ["radio_map.places", "radio_map.columns", "radio_map.starts", "site.fallback"]
)
def test_arrays_that_do_not_fit_are_refused(file, name, change):
    rewrite(file, f"{name}.npy", lambda content: npy(change(np.load(io.BytesIO(content)))))
    with pytest.raises(InputError, match="damaged"):
        adaloc.load(file)


def test_newer_missing_and_vast_files_are_refused(file, monkeypatch):
    rewrite(file, "model.json", lambda content: json.dumps(json.loads(content) | {"version": 2}))
    with pytest.raises(InputError, match=r"version 2.*Upgrade"):
        adaloc.load(file)
    with pytest.raises(InputError, match="no model file"):
        adaloc.load(file.with_name("absent"))
    monkeypatch.setattr(storage, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match="too large"):
        adaloc.load(file)


def test_a_failed_save_keeps_the_old_file(model, file, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    before = file.read_bytes()
    monkeypatch.setattr(storage.os, "fsync", full_disk)
    with pytest.raises(InputError, match="No space"):
        model.save(file)
    with pytest.raises(InputError, match="not fitted"):
        adaloc.Localizer().save(file)
    assert file.read_bytes() == before and list(file.parent.iterdir()) == [file]


def test_a_stored_file_of_format_version_1_opens():
    """Its survey has two floors, told apart by c, on which a and b cross at x = 5 m."""
    model = adaloc.load(Path(__file__).parent / "models" / "version-1.adaloc")
    found = model.predict([{"a": -60, "b": -60, "c": -80}]).iloc[0]
    assert (found["building"], found["floor"], found["x"]) == ("Main", 1, pytest.approx(5, abs=0.5))
