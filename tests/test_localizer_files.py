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
    assert loaded.get_params() == {"lam": 0.4, "keep_outliers": False} and loaded.areas_ == model.areas_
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
    rewrite(file, "model.json", lambda content: json.dumps(json.loads(content) | {"version": 3}))
    with pytest.raises(InputError, match=r"version 3.*Upgrade"):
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


def test_a_file_of_version_1_answers_as_its_release_did(tmp_path):
    """The table has simulated scans, and the answers of the release that wrote the file."""
    folder = Path(__file__).parent / "models"
    model, table = (
        adaloc.load(folder / "version-1-office.adaloc"),
        pd.read_csv(folder / "version-1-office.csv"),
    )
    found = model.predict(table.filter(like=":"))
    assert np.hypot(found.x - table.x, found.y - table.y).mean() < 0.05
    assert found[["floor", "known"]].equals(table[["floor", "known"]])
    assert (found.area == table.area).mean() > 0.97
    np.testing.assert_allclose(found.radius, table.radius, rtol=0.1)
    assert (found.confidence - table.confidence).abs().mean() < 0.03
    assert model.area_table_.size_m2.round().tolist() == [136, 106, 116, 121, 59, 153, 53, 137, 137]
    model.save(tmp_path / "again")
    assert adaloc.load(tmp_path / "again").predict(table.filter(like=":")).equals(found)


def test_rooms_retired_areas_and_notes_are_stored(survey, tmp_path):
    labels = survey.labels.assign(room=np.where(survey.labels.x < 18, "west", "=east"))
    labels.loc[labels.floor == 1, ["x", "y"]] = np.nan
    earlier = adaloc.Localizer().fit(survey.rss, survey.labels)
    model = adaloc.Localizer().fit(survey.rss, labels, keep=earlier)
    model.save(tmp_path / "model")
    loaded = adaloc.load(tmp_path / "model")
    pd.testing.assert_frame_equal(*(each.predict(survey.rss, area_sets=True) for each in (model, loaded)))
    pd.testing.assert_frame_equal(model.area_table_, loaded.area_table_)
    assert (loaded.notes_, loaded.error_) == (model.notes_, model.error_)
    assert model.area_table_.floor.isna().sum() == (earlier.area_table_.floor == 1).sum()


def test_a_refit_keeps_the_mode_and_may_replace_a_cut_model(model, file):
    file.write_bytes(file.read_bytes()[:500])
    file.chmod(0o600)
    assert storage.is_model(file)
    model.save(file)
    assert file.stat().st_mode & 0o777 == 0o600
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("scans.csv", "x,y")
    assert not storage.is_model(file)
