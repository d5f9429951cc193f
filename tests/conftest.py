import os

import pytest
from hypothesis import settings

import adaloc
from adaloc.errors import UnavailableError

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

# No test downloads anything, or reads a fit that another run left behind.
os.environ |= {"ADALOC_OFFLINE": "1", "ADALOC_CACHE": "off"}


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """A test on real data is skipped when its file is absent."""
    report = yield
    if call.excinfo and call.excinfo.errisinstance(UnavailableError) and "real_data" in item.keywords:
        report.outcome, report.longrepr = "skipped", (str(item.path), 0, str(call.excinfo.value))
    return report


@pytest.fixture(scope="session")
def office():
    return adaloc.load_floor("office")


@pytest.fixture(scope="session")
def campus():
    return adaloc.load_dataset("campus")
