"""Fixtures that the tests share."""

import os
import signal
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data_dir():
    folder = os.environ.get("GIBBSFIT_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs real data: set GIBBSFIT_DATA to its folder")
    return Path(folder)


def pytest_configure():
    # A shell's background job ignores Ctrl-C, and would hand that on to the tests' children.
    signal.signal(signal.SIGINT, signal.default_int_handler)
