import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import adaloc

SIZES = st.lists(st.floats(1, 500), min_size=1, max_size=20)


@given(SIZES, st.floats(0, 1))
def test_equation_3(sizes, f1):
    assert adaloc.acs([f1] * len(sizes), sizes, total_area=1500, lam=0) == pytest.approx(
        sum(sizes) / 1500 * f1
    )


@given(SIZES, st.floats(1, 4))
def test_equation_4(sizes, mu):
    f1 = np.linspace(0.2, 1, len(sizes))
    assert adaloc.acs(f1, sizes, total_area=1500, lam=1, mu=mu) == pytest.approx(sum(f1**mu) / 1500)


def test_a_worked_example_between_the_limits():
    assert adaloc.acs([0.9, 0.8], [100, 25], total_area=200, lam=0.5) == pytest.approx((9 + 4) / 200)


@pytest.mark.parametrize(
    ("f1", "sizes", "lam"), [([90], [5], 0), ([1], [0], 0), ([1, 1], [5], 0), ([1], [5], 2)]
)
def test_values_out_of_range_are_refused(f1, sizes, lam):
    with pytest.raises(adaloc.InputError):
        adaloc.acs(f1, sizes, total_area=10, lam=lam)
