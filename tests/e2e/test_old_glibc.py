"""The agent in programs that are built for glibc 2.28 and run with its loader, from conda-forge's sysroot."""
import json
import os
import platform
import re
import shlex

import pytest

import test_cases
from harness import BUILD, HEAPTALLY, MIB, ROOT, Recording
from runtimes import CONDA

TOOLS = CONDA / "glibc-2.28"
TARGET = "x86_64-conda-linux-gnu"
LIBC = TOOLS / TARGET / "sysroot/lib64"
# What Debian has built for its own glibc.
TOO_NEW = ("rustc", "jemalloc")

pytestmark = [pytest.mark.slow,
              pytest.mark.skipif(platform.machine() != "x86_64" or not LIBC.exists(), reason=f"needs {LIBC}")]


def use_old_compilers(lab, monkeypatch):
    """Unlike a RUNPATH, an RPATH also holds for the libraries of libraries, such as the agent's."""
    flags = (f"-Wl,--dynamic-linker={LIBC}/ld-linux-x86-64.so.2 -Wl,--disable-new-dtags "
             f"-Wl,-rpath,{LIBC}:{TOOLS}/lib")
    for name in ("cc", "gcc", "g++"):
        script = f'#!/bin/sh\nexec {TOOLS}/bin/{TARGET}-{name} {flags} "$@"\n'
        lab.write(f"compilers/{name}", script).chmod(0o755)
    monkeypatch.setenv("PATH", str(lab.path / "compilers"), prepend=os.pathsep)


@pytest.fixture(autouse=True)
def old_compilers(lab, monkeypatch):
    use_old_compilers(lab, monkeypatch)


def test_nothing_of_the_newer_glibc_is_loaded(lab):
    source = """#include <gnu/libc-version.h>
        #include <stdio.h>
        int main(void) {
            FILE *maps = fopen("/proc/self/maps", "r");
            puts(gnu_get_libc_version());
            for (int byte; (byte = getc(maps)) != EOF;) putchar(byte);
        }"""
    recording = lab.record(lab.build(source=source))
    version, *maps = recording.stdout.splitlines()
    libraries = {os.path.basename(line.split()[-1]) for line in maps if ".so" in line}
    assert version == "2.28"
    assert libraries <= {"ld-2.28.so", "libc-2.28.so", "libpthread-2.28.so", "libheaptally.so"}
    assert recording.total("main", metric="calls") > 0 and not recording.stderr


def test_heaptally_itself_compiles_there(lab):
    """The headers of its other libraries are Debian's."""
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        if entry["file"].startswith(f"{ROOT}/src/") and entry["file"].endswith(".c"):
            flags = re.findall(r"(?<= )(?:-[DI]|-std=|-isystem )\S+", entry["command"])
            lab.run("gcc", "-fsyntax-only", "-Werror=implicit-function-declaration", entry["file"],
                    *shlex.split(" ".join(flags)), "-idirafter", "/usr/include",
                    "-idirafter", "/usr/include/x86_64-linux-gnu")


def is_portable(folder, case):
    texts = [case.get("build", ""), *(source.read_text() for source in folder.glob("*.c"))]
    return not any(word in text for word in TOO_NEW for text in texts)


@pytest.mark.parametrize("folder, case", [
    case for case in test_cases.all_cases()
    if case.id.startswith(("heap/", "leaks/", "resident/", "resources/", "allocators/own"))
    and is_portable(*case.values)])
def test_case(lab, folder, case):
    test_cases.check_case(lab, folder, case, (2, 28))


def test_attach(lab):
    source = """#include <stdio.h>
        #include <stdlib.h>
        #include <sys/prctl.h>
        void *volatile kept;
        int main(void) {
            prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
            puts("ready");
            fflush(stdout);
            getchar();
            kept = malloc(1 << 20);
        }"""
    with lab.start(lab.build(source=source)) as program:
        assert program.stdout.readline() == "ready\n"
        with lab.start(HEAPTALLY, "attach", "-o", "p.tally", program.pid) as attach:
            assert "recording process" in attach.stderr.readline()
            program.communicate()
            attach.communicate()
    assert (program.returncode, attach.returncode) == (0, 0)
    assert Recording(lab, lab.path / "p.tally").total("main") == MIB
