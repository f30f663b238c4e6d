"""`pytest --skip-missing`, for platforms on which some test dependency has no wheel."""

import traceback
from contextlib import contextmanager

import pytest


def pytest_addoption(parser):
    parser.addoption(
        "--skip-missing",
        action="store_true",
        help="skip tests that need an absent or broken package",
    )


@contextmanager
def skipping_missing(config):
    try:
        yield
    except Exception as error:
        cause = error if config.getoption("--skip-missing") else None
        while cause is not None and not is_of_another_package(cause):
            cause = cause.__cause__
        if cause is None:
            raise
        pytest.skip(str(cause), allow_module_level=True)


def is_of_another_package(error):
    """Whether one is absent, or cannot import what it needs of another."""
    if not isinstance(error, ImportError):
        return False
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    name = error.name if isinstance(error, ModuleNotFoundError) else frame.f_globals["__package__"]
    return bool(name) and name.partition(".")[0] != "cnb"


class Module(pytest.Module):
    def collect(self):
        with skipping_missing(self.config):
            return super().collect()


def pytest_pycollect_makemodule(module_path, parent):
    return Module.from_parent(parent, path=module_path)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup(item):
    with skipping_missing(item.config):
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    with skipping_missing(item.config):
        return (yield)
