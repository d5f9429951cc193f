"""Model files, and the commands that write and read them."""

import io
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer
from typer.testing import CliRunner

import adaloc
from adaloc import InputError
from adaloc.commands import localize
from adaloc.localizer import storage
from adaloc.projection import Projection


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


def run(*arguments):
    app = typer.Typer()
    app.command()(localize.fit)
    app.command()(localize.predict)
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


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


def test_commands_fit_a_folder_in_degrees_and_locate_bare_scans(survey, tmp_path):
    longitude, latitude = Projection(32).to_degrees(survey.labels.x + 3e5, survey.labels.y + 56e5)
    table = survey.rss.assign(
        longitude=longitude, latitude=latitude, floor=survey.labels.floor, building="=1+1"
    )
    (tmp_path / "scans").mkdir()
    for name, part in (("early", table[:80]), ("late", table[80:])):
        part.dropna(axis=1, how="all").to_csv(tmp_path / "scans" / f"{name}.csv", index=False)
    survey.rss.reindex([*survey.rss.index[:20], -1]).fillna(100).to_csv(tmp_path / "new.csv", index=False)

    assert "160 scans" in run("fit", tmp_path / "scans", "-o", tmp_path / "model").stdout
    result = run("predict", tmp_path / "model", tmp_path / "new.csv", "--area-sets")
    found = pd.read_csv(io.StringIO(result.stdout), dtype={"floor": str})
    assert found.known.tolist() == [True] * 20 + [False] and "1 of 21" in result.stderr
    np.testing.assert_allclose(found.latitude[:20], latitude[:20], atol=5e-5)
    assert found.floor[:20].tolist() == survey.labels.floor[:20].astype(str).tolist()
    assert found.building[0] == "'=1+1"
    with pytest.raises(InputError, match="exists and is no model"):
        run("fit", tmp_path / "new.csv", "-o", tmp_path / "new.csv")


def test_predict_imports_neither_tensorflow_nor_scikit_learn(survey, file):
    survey.rss[:3].to_csv(scans := file.with_name("new.csv"), index=False)
    script = (
        "import sys; from adaloc.commands.localize import predict; predict(sys.argv[1], sys.argv[2:]); "
        "assert not {'tensorflow', 'keras', 'sklearn', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, file, scans], check=True, capture_output=True)


def test_a_stored_file_of_format_version_1_opens():
    """Its survey has two floors, told apart by c, on which a and b cross at x = 5 m."""
    model = adaloc.load(Path(__file__).parent / "models" / "version-1.adaloc")
    found = model.predict([{"a": -60, "b": -60, "c": -80}]).iloc[0]
    assert (found["building"], found["floor"], found["x"]) == ("Main", 1, pytest.approx(5, abs=0.5))
