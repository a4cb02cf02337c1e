"""Fixtures that choose the glibc of the programs which a test compiles. Each gives its version, as (2, 43).

A test that takes `glibc` runs twice: with the system's, and with the newest, from tools/install-glibc.
One that takes `newest_glibc` runs with the newest only. Installed programs, such as sh, keep the system's.
"""
import os

import pytest

from runtimes import CONDA

NEWEST = CONDA / "glibc-newest"


def parse_version(text):
    return tuple(int(part) for part in text.split(".")[:2])


SYSTEM_VERSION = parse_version(os.confstr("CS_GNU_LIBC_VERSION").split()[1])


@pytest.fixture
def newest_glibc(monkeypatch):
    if not (NEWEST / "version").exists():
        pytest.skip("needs the newest glibc, which tools/install-glibc fetches")
    version = parse_version((NEWEST / "version").read_text())
    monkeypatch.setenv("PATH", str(NEWEST / "bin"), prepend=os.pathsep)
    return version


@pytest.fixture(params=["system_glibc", "newest_glibc"])
def glibc(request):
    return SYSTEM_VERSION if request.param == "system_glibc" else request.getfixturevalue("newest_glibc")
