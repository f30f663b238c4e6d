"""`pytest --skip-missing`, for platforms on which some test dependency has no wheel."""

from contextlib import contextmanager

import pytest


def pytest_addoption(parser):
    parser.addoption(
        "--skip-missing", action="store_true", help="skip tests that need an absent package"
    )


@contextmanager
def skipping_missing(config):
    try:
        yield
    except Exception as error:
        cause = error if config.getoption("--skip-missing") else None
        while cause is not None and not isinstance(cause, ModuleNotFoundError):
            cause = cause.__cause__
        if cause is None or not cause.name or cause.name.partition(".")[0] == "cnb":
            raise
        pytest.skip(f"{cause.name} is not installed", allow_module_level=True)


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
