"""The cases that depend on glibc, in programs that are linked to the newest one and run with its loader."""
import pytest

import test_cases
from glibcs import NEWEST, parse_version

FOLDERS = ("heap/", "leaks/", "systems/")


@pytest.mark.parametrize("compiler", ["cc", "gcc", "clang"])
def test_nothing_of_the_system_glibc_is_loaded(lab, newest_glibc, compiler):
    source = """#include <gnu/libc-version.h>
        #include <stdio.h>
        int main(void) {
            FILE *maps = fopen("/proc/self/maps", "r");
            puts(gnu_get_libc_version());
            for (int byte; (byte = getc(maps)) != EOF;) putchar(byte);
        }"""
    recording = lab.record(lab.build(source=source, compiler=compiler))
    version, *maps = recording.stdout.splitlines()
    libraries = [line for line in maps if ".so" in line and "libheaptally" not in line]
    assert parse_version(version) == newest_glibc
    assert libraries and all(str(NEWEST.resolve()) in line for line in libraries)
    assert recording.total("main", metric="calls") > 0 and not recording.stderr


@pytest.mark.parametrize("folder, case",
                         [case for case in test_cases.all_cases() if case.id.startswith(FOLDERS)])
def test_case(lab, newest_glibc, folder, case):
    test_cases.check_case(lab, folder, case, newest_glibc)
