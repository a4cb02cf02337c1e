"""The agent inside a program: allocators, operators, every way to start a process, and its stacks."""
import platform
import ctypes.util
import re
import shutil

import pytest

from harness import BUILD, ROOT, need

AGENT = BUILD / "lib/heaptally/libheaptally.so"
WORKLOADS = ROOT / "bench/workloads"
ALLOCATORS = {"glibc": "", "jemalloc": "libjemalloc.so.2", "tcmalloc": "libtcmalloc_minimal.so.4",
              "mimalloc": ctypes.util.find_library("mimalloc") or "libmimalloc.so.2"}
NO_RUNTIMES = {"HEAPTALLY_RUNTIMES": "none"}


def figures(recording, *path):
    return [recording.total(*path, metric=metric) for metric in ("calls", "bytes", "unfreed")]


def test_needs_only_libc_of_version_2_28(lab):
    assert re.findall(r"NEEDED.*\[(.*)\]", lab.run("readelf", "-d", AGENT).stdout) == ["libc.so.6"]
    versions = re.findall(r"GLIBC_([\w.]+)", lab.run("objdump", "-T", AGENT).stdout)
    assert versions and all(tuple(map(int, version.split("."))) <= (2, 28) for version in versions)


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_allocators_own_functions_are_seen_only_where_they_exist(lab, allocator):
    recording = lab.record(lab.build("recording/own_api.c"), env={"LD_PRELOAD": ALLOCATORS[allocator]})
    assert recording.stdout == allocator + "\n"
    assert figures(recording, "main", "site_own") == [3, 1007, 7]


@pytest.mark.parametrize("allocator", ["glibc", "jemalloc", "tcmalloc"])
def test_new_keeps_handlers_and_exceptions(lab, allocator):
    program = lab.build("recording/operators.cpp", "-std=c++17", "-fno-allocation-dce")
    recording = lab.record(program, env={"LD_PRELOAD": ALLOCATORS[allocator]})
    assert recording.stdout == "caught after 1, nothrow gave 0, own 0\n"
    assert figures(recording, "site_reserve") == [1, 5000, 0]
    assert figures(recording, "site_odd") == [2, 100, 100]
    assert figures(recording, "site_after") == [2, 100, 77]


def test_replaced_operators_stay_the_programs(lab):
    program = lab.build("recording/operators.cpp", "-std=c++17", "-fno-allocation-dce", "-DREPLACE")
    recording = lab.record(program)
    assert recording.stdout == lab.run(program).stdout
    assert figures(recording, "site_after") == [2, 132, 93]


@pytest.mark.parametrize("way", [
    "execl", "execlp", "execle", "execv", "execvp", "execvpe", "fexecve", "execveat", "posix_spawn",
    "posix_spawnp", "system", "popen", "clone", "_Fork", "daemon"
])
def test_follows_every_way_to_start_a_process(lab, way):
    recording = lab.record(lab.build("recording/launchers.c"), way)
    assert figures(recording, "main", "site_child") == [1, 123, 123]
    assert recording.report["complete"]
    assert not {note["kind"] for note in recording.report["not_seen"]} & {"not_followed", "still_running"}


def test_a_hook_needs_little_stack(lab):
    recording = lab.record(lab.build("recording/tight_stacks.c"))
    # The walk through a signal frame follows all registers, and aarch64 has twice as many.
    assert int(recording.stdout) < (4096 if platform.machine() == "aarch64" else 3072)
    assert figures(recording, "site_thread") == [1, 66, 66]
    assert figures(recording, "main", "site_handler") == [1, 55, 55]


def test_bad_unwind_tables_truncate_and_do_not_crash(lab):
    recording = lab.record(lab.build("recording/bad_tables.c"))
    assert recording.total("[truncated]", "lying") == 1000
    assert recording.total("[truncated]", "bare") == 10_000
    assert recording.total("main", "through_register") == 100_000
    assert "no_unwind_tables" in [note["kind"] for note in recording.report["not_seen"]]


def test_runs_beside_address_sanitizer(lab):
    program = lab.build("recording/own_api.c", "-fsanitize=address")
    recording = lab.record(program, env={"ASAN_OPTIONS": "detect_leaks=0"})
    assert (recording.stdout, recording.stderr) == ("glibc\n", "")
    assert figures(recording, "main", "site_own") == [3, 1007, 7]


def test_bare_preload_leaves_a_profile_when_the_program_ends(lab):
    program = lab.build("recording/launchers.c")
    # Without remembered names, saving takes long enough for a program that does not wait to be gone.
    lab.run(program, "system", env={"LD_PRELOAD": AGENT, "HEAPTALLY_FRESH_NAMES": "yes"})
    profile, = lab.path.glob("launchers.*.tally")
    assert "main;site_child 123" in lab.heaptally("export", profile, "--format", "folded", "--metric",
                                                  "bytes").stdout


def test_bare_preload_takes_settings_from_the_environment(lab):
    result = lab.run("sh", "-c", "echo one | cat", env={
        "LD_PRELOAD": AGENT,
        "HEAPTALLY_OUTPUT": "no/folder/p"
    })
    assert result.stdout == "one\n"
    assert "not recording" in result.stderr and "no/folder/p" in result.stderr


REAL_PROGRAMS = {
    "python": ["/usr/bin/python3", "-c", "import argparse, decimal, json, re; re.compile('(a|b)*' * 50)"],
    "perl": ["perl", "-e", "use POSIX; my %h; $h{$_ % 999} .= $_ for 1 .. 20000; print scalar sort keys %h"],
    "clang": ["clang", "-O1", "-c", ROOT / "tests/programs/recording/launchers.c", "-o", "/dev/null"],
}
WHOLE_WORKLOADS = {
    "python": ["/usr/bin/python3", WORKLOADS / "parse.py"],
    "perl": ["perl", WORKLOADS / "words.pl"],
    "clang": ["clang++", "-O1", "-c", WORKLOADS / "templates.cpp", "-o", "/dev/null"],
}


def assert_stacks_agree_with_libunwind(lab, command, env):
    need(command[0])
    (lab.path / "lib/heaptally").mkdir(parents=True)
    (lab.path / "bin").mkdir()
    shutil.copy(BUILD / "tests/libchecking_agent.so", lab.path / "lib/heaptally/libheaptally.so")
    shutil.copy(BUILD / "bin/heaptally", lab.path / "bin")
    result = lab.run("bin/heaptally", "run", "-q", "--", *command, env={"ORACLE_REPORT": "oracle", **env})
    lines = [line.split() for line in (lab.path / "oracle").read_text().splitlines()]
    assert sum(int(stacks) for stacks, _ in lines) > 5000
    assert sum(int(mismatches) for _, mismatches in lines) == 0, result.stderr


@pytest.mark.parametrize("command", [
    *(pytest.param(command, id=name) for name, command in REAL_PROGRAMS.items()),
    *(pytest.param(command, id=f"{name} workload", marks=pytest.mark.slow)
      for name, command in WHOLE_WORKLOADS.items()),
])
def test_every_stack_agrees_with_libunwind(lab, command):
    assert_stacks_agree_with_libunwind(lab, command, {"PYTHONMALLOC": "malloc", **NO_RUNTIMES})


@pytest.mark.parametrize("arguments", [["script.py"], ["-m", "script"]], ids=["file", "module"])
def test_stacks_that_are_predicted_under_python_frames_agree_with_libunwind(lab, arguments):
    lab.write("script.py", """
import atexit, sys, threading
def work():
    return sorted((str(i) for i in range(5000)), key=lambda text: text * 2)
if "again" not in globals():
    again = sys._getframe().f_code
    exec(again, {"again": 1})
    atexit.register(exec, again, {"again": 1})
    threading.Thread(target=work).start()
work()
""")
    assert_stacks_agree_with_libunwind(lab, ["/usr/bin/python3", *arguments], {})


@pytest.mark.parametrize("command", [
    [
        "sqlite3", ":memory:",
        "create table t as select value, hex(value * value) from generate_series(1, 20000)"
    ],
    ["jq", "-n", "[range(3000) | {a: ., b: tostring}] | group_by(.a % 7) | length"],
], ids=lambda command: command[0])
def test_calls_and_peak_agree_with_valgrind(lab, command):
    need("valgrind", command[0])
    heap = lab.record(*command).report["heap"]
    # DHAT, like us, counts a realloc as one more block of the new size.
    text = lab.run("valgrind", "--tool=dhat", "--dhat-out-file=/dev/null", *command).stderr.replace(",", "")
    total_bytes, calls = map(int, re.search(r"Total: +(\d+) bytes in (\d+) blocks", text).groups())
    peak = int(re.search(r"At t-gmax: +(\d+) bytes", text)[1])
    assert heap["calls"] == calls
    # It counts one byte for an empty block.
    assert heap["bytes"] == pytest.approx(total_bytes, rel=1e-4)
    assert heap["peak"] == pytest.approx(peak, rel=1e-4)
