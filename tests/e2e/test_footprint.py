"""RAM outside the processes' RSS, the cgroup's account, copied pages, and the time of the peak's ledger."""
import os
import re
import shlex
import signal
import tempfile
from pathlib import Path

import pytest

from cgroups import memory_cgroup
from harness import HEAPTALLY, MIB, Recording, need
from serving import collector_of, wait_for
from users import OWNER, as_user, need_root, shared_lab

PYTHON = "/usr/bin/python3"


@pytest.fixture
def tmpfs_file():
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        yield Path(folder) / "spill"


def test_the_ledger_of_the_peak_is_from_before_the_teardown(lab):
    report = lab.record(lab.build("teardown.cpp")).report
    at_peak = report["resident"]["at_peak"]
    assert at_peak["live"] >= 0.98 * report["heap"]["peak"] and at_peak["kept"] < 6 * MIB
    assert at_peak["time"] == report["resident"]["peak_time"]


def test_a_ledger_from_another_time_than_the_peak_says_so(lab):
    program = lab.build(source=r"""
        #include <heaptally.h>
        #include <stdio.h>
        #include <sys/mman.h>
        #include <sys/syscall.h>
        #include <unistd.h>
        int main(void) {
            heaptally_snapshot("small");
            puts("ready"), fflush(stdout), getchar();
            long start = syscall(SYS_mmap, 0, 40 << 20, 3, MAP_PRIVATE | MAP_ANON | MAP_POPULATE, -1, 0);
            syscall(SYS_munmap, start, 40 << 20);
            puts("gone"), fflush(stdout), getchar();
        }""")
    with lab.start(HEAPTALLY, "run", "-o", "spike.tally", program) as run:
        run.stdout.readline()
        collector = collector_of(run)
        os.kill(collector, signal.SIGSTOP)
        try:
            print(file=run.stdin, flush=True)
            run.stdout.readline()
        finally:
            os.kill(collector, signal.SIGCONT)
        run.communicate("\n")
    report = Recording(lab, lab.path / "spike.tally").report
    assert report["resident"]["peak"] > 39 * MIB
    assert "ledger_time" in [note["kind"] for note in report["not_seen"]]


def test_a_program_is_named_as_it_was_started(lab):
    program = lab.build("checker.c", "-g0", source="#include <stdlib.h>\nint main() { malloc(1 << 20); }")
    (lab.path / "server").symlink_to(program)
    assert "main  server" in lab.record("./server").text("--metric", "peak", "--show", "summary")


def test_the_summary_opens_with_the_footprint_if_that_is_larger(lab):
    summary = lab.record(lab.build("ram_files.c"), "memfd").text("--show", "summary")
    assert re.search(r"Peak 4\d\.\d MiB of RAM", summary.split("\n\n")[1]) and summary.count("Peak") == 1
    assert summary.index("memfd cache") < summary.index("The process itself used at most")


@pytest.mark.parametrize("way, shown", [("anonymous", "fill_shared_cache"), ("memfd", "memfd cache"),
                                        ("sysv", "System V segment")])
def test_shared_memory_that_nobody_has_mapped_in_is_counted(lab, way, shown):
    recording = lab.record(lab.build("ram_files.c"), way)
    resident = recording.report["resident"]
    assert 40 * MIB <= resident["footprint"] < 44 * MIB
    # The resident size is noisy, so the highest sum may come just before the last pages.
    whole = pytest.approx(40 * MIB, abs=MIB)
    assert [(file["kind"], file["bytes"]) for file in resident["ram_files"]] == [(way, whole)]
    assert shown in recording.text("--show", "summary").split("Outside the")[1]


def test_a_page_that_is_mapped_in_counts_once(lab):
    resident = lab.record(lab.build("ram_files.c"), "mapped").report["resident"]
    assert 40 * MIB <= resident["peak"] <= resident["footprint"] < 44 * MIB


def test_a_closed_tmpfs_file_still_counts_and_breaks_a_budget(lab, tmpfs_file):
    recording = lab.record(lab.build("ram_files.c"), "tmpfs", tmpfs_file, options=["--max", "footprint=45M"],
                           quiet=False, status=1)
    assert 50 * MIB <= recording.report["resident"]["footprint"] < 54 * MIB
    assert str(tmpfs_file) in recording.stderr and "FAIL footprint" in recording.stderr


def test_a_broken_footprint_budget_names_the_file_and_not_the_heap(lab):
    recording = lab.record(lab.build("ram_files.c"), "memfd")
    text = lab.heaptally("check", recording.path, "--max", "footprint=20M", status=1).stdout
    assert "memfd cache" in text and "allocated by" not in text


def test_the_summary_names_the_signal_that_killed_the_program(lab):
    assert "exit 137 (SIGKILL)" in lab.record("sh", "-c", "kill -9 $$", quiet=False, status=137).stderr


def test_what_a_file_held_before_the_run_is_not_counted(lab, tmpfs_file):
    tmpfs_file.write_bytes(bytes(100 * MIB))
    resident = lab.record(lab.build("ram_files.c"), "tmpfs", tmpfs_file).report["resident"]
    assert resident["footprint"] < 54 * MIB


def test_an_oom_kill_is_explained_by_the_files_in_the_cgroup(lab):
    fill = "import os\nfd = os.memfd_create('hoard')\nwhile 1: os.write(fd, bytes(1 << 14)); sum(range(999))"
    with memory_cgroup(96 * MIB) as enter:
        recording = lab.record("sh", "-c", f"{enter} && exec {PYTHON} -c {shlex.quote(fill)}", status=137,
                               quiet=False)
    cgroup = recording.report["resident"]["cgroup"]
    assert cgroup["tmpfs"] > 40 * MIB and cgroup["processes"] < 16 * MIB
    assert "memfd hoard" in recording.stderr and "cgroup's limit" in recording.stderr


def test_a_collector_that_the_oom_killer_ends_is_reported(lab):
    # The program volunteers the collector as the first victim, and itself as the second.
    fill = """if True:
        import os
        for pid in open(f'/proc/{os.getppid()}/task/{os.getppid()}/children').read().split():
            open(f"/proc/{pid}/oom_score_adj", "w").write("500" if int(pid) == os.getpid() else "1000")
        fd = os.memfd_create("hoard")
        while True: os.write(fd, bytes(1 << 16))"""
    command = shlex.join([str(HEAPTALLY), "run", "-o", "oom.tally", PYTHON, "-c", fill])
    with memory_cgroup(96 * MIB) as enter:
        result = lab.run("sh", "-c", f"{enter} && exec {command}", status=125)
    assert "reached its memory limit of 96.0 MiB" in result.stderr


def test_a_profile_is_saved_as_the_limit_nears_and_shows_other_processes(lab):
    hold = f"exec {PYTHON} -c 'import sys; data = b\"x\" * (int(sys.argv[1]) << 20); input(1)'"
    path, wait = lab.path / "near.tally", "echo && read line"

    def is_near():
        cgroup = path.exists() and path.stat().st_size and Recording(lab, path).report["resident"]["cgroup"]
        return cgroup and cgroup["total"] > 96 * MIB
    with memory_cgroup(128 * MIB) as enter, lab.start("sh", "-c", f"{enter} && {hold} 60") as other:
        other.stdout.read(1)
        script = f"{enter} && {wait} && {hold} 40"
        with lab.start(HEAPTALLY, "run", "-o", path, "sh", "-c", script) as run:
            run.stdout.readline()
            lab.heaptally("ctl", run.pid, "snapshot")  # The next periodic checkpoint is then 10 s away.
            run.stdin.write("\n")
            run.stdin.flush()
            wait_for(is_near)
            report = Recording(lab, path).report
            resident = report["resident"]
            run.communicate("\n")
        os.kill(other.pid, signal.SIGKILL)
    assert report["seconds"] < 10
    assert resident["limit"] == 128 * MIB and resident["at_peak"]
    assert 60 * MIB <= resident["cgroup"]["other_processes"] < 70 * MIB


COPIER = r"""
#include <heaptally.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
enum { BYTES = 24 << 20 };
__attribute__((noinline)) char *load_table(void) { return memset(malloc(BYTES), 1, BYTES); }
__attribute__((noinline)) char *load_constants(void) { return memset(malloc(BYTES), 1, BYTES); }
int main(int argc, char **argv)
{
    char *table = load_table(), byte;
    int ready[2], done[2];
    if (!load_constants() || pipe(ready) || pipe(done)) return 1;
    for (int i = 0; i < 2; i++) {
        if (fork()) continue;
        if (*argv[1] == 'c') memset(table, 2, BYTES);
        memset(malloc(BYTES), 1, BYTES);
        strncpy(argv[0], "pool: worker", strlen(argv[0]) + 1 + strlen(argv[1]));
        close(done[1]);
        _exit(write(ready[1], "", 1) + read(done[0], &byte, 1));
    }
    if (*argv[1] == 'p') memset(table, 2, BYTES);
    if (read(ready[0], &byte, 1) + read(ready[0], &byte, 1) != 2) return 1;
    heaptally_snapshot("ready");
    close(done[1]);
    while (wait(NULL) > 0) continue;
}
"""


@pytest.mark.parametrize("writer, copies", [("children", 2), ("parent", 1), ("nobody", 0)])
def test_pages_that_were_copied_after_a_fork_are_counted(lab, writer, copies):
    recording = lab.record(lab.build(source=COPIER), writer)
    report = recording.report
    assert 0 <= report["resident"]["at_peak"]["copied"] - copies * 24 * MIB < MIB
    found = [finding["function"] for finding in report["findings"] if finding["kind"] == "copied"]
    assert found == ["load_table"] * bool(copies)
    worker = report["processes"][1]
    assert worker["title"] == "pool: worker" and "title" not in report["processes"][0]
    assert "pool: worker (" in recording.text("--show", "summary")


def test_a_share_of_the_peak_has_the_name_of_that_time(lab):
    program = lab.build("launcher.c", source=r"""
        #include <heaptally.h>
        #include <stdlib.h>
        #include <string.h>
        #include <sys/wait.h>
        #include <unistd.h>
        int main(void) {
            if (fork()) return wait(NULL) < 0;
            memset(malloc(30 << 20), 1, 30 << 20);
            heaptally_snapshot("before");
            execlp("true", "true", NULL);
        }""")
    recording = lab.record(program)
    child = recording.report["processes"][1]
    assert child["command"] == "true"
    assert f"launcher ({child['pid']}) 30." in recording.text("--show", "summary")


def test_shared_memory_is_counted_for_a_user_who_may_not_ask_its_size():
    need_root()
    with shared_lab() as lab:
        resident = lab.record(lab.build("ram_files.c"), "anonymous", **as_user(OWNER)).report["resident"]
    assert 40 * MIB <= resident["footprint"] < 44 * MIB


@pytest.mark.parametrize("deleted, kind", [("i % 10 > 0", "pinned"), ("i > 10000", "kept")])
def test_freed_memory_is_found_in_a_running_server(lab, deleted, kind):
    need("redis-server", "redis-cli")

    def ask(*words, status=0):
        return lab.run("redis-cli", "-s", "redis.socket", *words, status=status).stdout

    def snapshot(name):
        lab.heaptally("ctl", run.pid, "snapshot", name)
        return Recording(lab, lab.path / "redis.tally").json("--at", name)
    with lab.start(HEAPTALLY, "run", "-o", "redis.tally", "redis-server", "--port", "0", "--save", "",
                   "--unixsocket", "redis.socket", "--enable-debug-command", "yes",
                   env={"MALLOC_CONF": "dirty_decay_ms:-1"}) as run:
        wait_for(lambda: "PONG" in ask("ping", status=None))
        ask("debug", "populate", 100000, "key", 300)
        ask("eval", f"for i = 0, 99999 do if {deleted} then redis.call('del', 'key:' .. i) end end", 0)
        before = snapshot("deleted")
        ask("memory", "purge")
        after = snapshot("purged")
        ask("shutdown", "nosave", status=None)
        run.communicate()
    [finding] = [finding for finding in before["findings"] if finding["kind"] in ("pinned", "kept")]
    assert finding["kind"] == kind and "snapshot 'deleted'" in finding["text"]
    returned = before["resident"]["at_moment"]["total"] - after["resident"]["at_moment"]["total"]
    assert ("MEMORY PURGE" in finding["remedy"]) == (kind == "kept") == (returned > 0.9 * finding["bytes"])


def test_gc_freeze_stops_the_copies_that_a_collection_makes(lab):
    script = lab.write("fork.py", """
import gc, os, sys, time
rows = [[i] for i in range(400_000)]
if sys.argv[1] == "freeze":
    gc.freeze()
if os.fork() == 0:
    gc.collect()
    time.sleep(0.2)
else:
    os.wait()
os._exit(0)
""")
    before, after = (lab.record("/usr/bin/python3", script, way).report for way in ("plain", "freeze"))
    assert "gc.freeze()" in {found["kind"]: found["remedy"] for found in before["findings"]}["copied"]
    assert before["resident"]["at_peak"]["copied"] > 20 * MIB > 4 * after["resident"]["at_peak"]["copied"]
