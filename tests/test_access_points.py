import pytest

from adaloc.access_points import canonical_name


@pytest.mark.parametrize(
    "name", ["A4:2B:B0:11:0C:E2", " a4-2b-b0-11-0c-e2 ", "a42b.b011.0ce2", "A42BB0110CE2"]
)
def test_spellings_of_a_bssid(name):
    assert canonical_name(name) == "a4:2b:b0:11:0c:e2"


@pytest.mark.parametrize("name", ["WAP001", "Lobby-East", "=1+1"])
def test_other_names_are_kept(name):
    assert canonical_name(name) == name
