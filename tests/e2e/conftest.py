import ctypes

import pytest

pytest.register_assert_rewrite("harness")

from glibcs import glibc, newest_glibc  # noqa: E402, F401
from harness import SANITIZER, Lab  # noqa: E402

PR_SET_THP_DISABLE = 41


def pytest_configure():
    # The resident figures that tests expect are for small pages. Every descendant inherits this.
    ctypes.CDLL(None).prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0)


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="run the tests marked slow too")


def pytest_runtest_setup(item):
    for mark in item.iter_markers("unsanitized"):
        if SANITIZER and mark.kwargs.get("only", SANITIZER) == SANITIZER:
            pytest.skip(f"with -fsanitize={SANITIZER}: {mark.args[0]}")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--all"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("slow")])
        items[:] = [item for item in items if not item.get_closest_marker("slow")]


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path)


@pytest.fixture(scope="module")
def module_lab(tmp_path_factory):
    """For a fixture that records once for all the tests of a file."""
    return Lab(tmp_path_factory.mktemp("module"))
