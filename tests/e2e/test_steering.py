"""ctl, pauses, triggers, filters and the clock."""
import os
import re
import shutil
import signal
import tempfile

import pytest

from harness import HEAPTALLY, MIB, ROOT, Recording
from serving import notes, serve, wait_for

HEAD = """#include <heaptally.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
void *volatile kept;
"""


def moments(recording):
    return [mark["name"] for mark in recording.report["marks"]]


def test_leak_between_two_marks_is_named_first(lab):
    with serve(lab) as server:
        server.ask("login", "search")
        server.ctl("mark", "A")
        server.ask(*["search", "search", "login"] * 20)
        path = lab.heaptally("ctl", server.child.pid, "snapshot", "B").stdout.strip()
        running = Recording(lab, path).json("--from", "A", "--to", "B")
        server.ask("login")
        recording = server.finish()
    for report in (running, recording.json("--from", "A", "--to", "B")):
        assert "handle_login" in str(report["sites"][0]["stack"])
    assert not running["complete"]
    assert Recording(lab, path).total("load_tables", metric="resident", options=["--at", "B"]) == 8 * MIB
    assert recording.total("handle_login", metric="live", options=["--from", "A", "--to", "B"]) == 20000
    text = recording.text("--from", "A", "--to", "B", "--show", "sites")
    assert re.search(r"handle_\w+|load_tables", text)[0] == "handle_login"


def test_frees_count_while_paused(lab):
    with serve(lab, "--paused") as server:
        server.ask("login")
        assert server.ctl("status").stdout == f"paused {server.path}\n"
        server.ctl("start")
        assert "already" in server.ctl("start").stderr
        server.ask("login", "search")
        server.ctl("stop")
        server.ask("login", "flush", "search")
        recording = server.finish()
    assert recording.report["heap"]["calls"] == 3
    assert recording.report["heap"]["unfreed"] == 1000
    assert moments(recording) == ["resumed", "paused"]
    assert "paused" in notes(recording)


def test_pause_without_live_blocks_stops_sending_frees(lab):
    """The program looks at the shared mode, since idleness shows in nothing but its speed."""
    program = lab.build("idle.c", "-D_GNU_SOURCE", f"-I{ROOT / 'src'}", source=HEAD + """
        #include "wire/shared.h"
        int main(void) {
            char line[512];
            struct control *control = NULL;
            for (FILE *maps = fopen("/proc/self/maps", "r"); fgets(line, sizeof line, maps);)
                if (strstr(line, "memfd:heaptally") && strstr(line, " 00000000 "))
                    sscanf(line, "%p", (void **)&control);
            heaptally_start();
            void *empty = malloc(0);
            heaptally_stop();
            for (int i = 0; i < 300; i++, usleep(1000))
                if (control->mode == MODE_IDLE) return 1;
            free(empty);
            while (control->mode != MODE_IDLE) usleep(1000);
            heaptally_start();
            free(kept = malloc(10));
        }""")
    recording = lab.record(program, options=["--paused"])
    assert (recording.report["heap"]["calls"], recording.report["heap"]["unfreed"]) == (2, 0)


def test_signals_toggle_and_take_snapshots(lab):
    with serve(lab, "--paused", "--toggle-signal", "usr1", "--snapshot-signal", "SIGRTMIN+1") as server:
        os.kill(server.pid, signal.SIGUSR1)
        for _ in range(10):
            server.ask("login")
            os.kill(server.pid, signal.SIGRTMIN + 1)
            server.ask("nothing")
        os.kill(server.pid, signal.SIGUSR1)
        server.ask("login")
        recording = server.finish()
    assert moments(recording) == ["resumed", *(f"signal#{i + 1}" for i in range(10)), "paused"]
    assert recording.total("handle_login", metric="live", options=["--at", "signal#4"]) == 4000
    assert recording.total("handle_login") == 10000


def test_ten_triggers_give_ten_snapshots_and_exact_figures(lab):
    program = lab.build(source=HEAD + """
        int main(void) { for (int i = 0; i < 43; i++) kept = malloc(1 << 18); }""")
    recording = lab.record(program, options=["--snapshot-growth", "1M"])
    assert moments(recording) == [f"growth#{i + 1}" for i in range(10)]
    for number in (1, 7, 10):
        assert recording.total(metric="live", options=["--at", f"growth#{number}"]) == number * MIB
    plain = lab.record(program).report["heap"]
    assert recording.report["heap"] == {**plain, "peak_time": recording.report["heap"]["peak_time"]}


def test_threshold_fires_again_after_a_fall_and_under_a_rate_limit(lab):
    program = lab.build(source=HEAD + """
        int main(int count, char **words) {
            for (int i = atoi(words[1]); i; i--) {
                void *large = kept = malloc(1 << 20);
                free(kept = malloc(1000));
                free(kept = malloc(1000));
                free(large);
            }
        }""")
    options = ["--snapshot-above", "heap=1049000"]
    assert moments(lab.record(program, 3, options=options)) == ["heap#1", "heap#2", "heap#3"]
    flood = lab.record(program, 5000, options=options)
    assert "trigger_rate" in notes(flood) and 100 <= len(moments(flood)) < 1000


def test_triggers_by_clock_and_kernel_write_the_profile(lab):
    limits = ["resident=4M", "virtual=8M", "stack=64", "system=0.001%", "resident=100%"]
    with serve(lab, "--snapshot-after", "10ms", "--snapshot-every", "100ms",
               *(f"--snapshot-above={limit}" for limit in limits)) as server:
        wait_for(lambda: server.path.exists() and
                 {"after", "every#2", "resident", "virtual", "stack", "system"}
                 <= set(moments(Recording(lab, server.path))))
        assert server.finish().report["complete"]


def test_stack_of_any_thread_triggers(lab):
    program = lab.build(source=HEAD + """
        #include <pthread.h>
        void *work(void *unused) {
            char room[1 << 20];
            kept = room;
            kept = malloc(1);
            getchar();
            return kept;
        }
        int main(void) { pthread_t thread; pthread_create(&thread, 0, work, 0); pthread_join(thread, 0); }""")
    with lab.start(HEAPTALLY, "run", "-q", "-o", "a.tally", "--snapshot-above=stack=900K", program) as child:
        path = lab.path / "a.tally"
        wait_for(lambda: path.exists() and moments(Recording(lab, path)) == ["stack"])
        child.communicate()


@pytest.mark.parametrize("options, expected", [
    (["--only", "f?r*"], {"first"}),
    (["--only", "first", "--only", "*/second"], {"first", "second"}),
    (["--skip", "first"], {"second"}),
    (["--skip-children"], {"second"}),
])
def test_filters_choose_processes(lab, options, expected):
    for name in ("first", "second"):
        lab.build(f"{name}.c", source=HEAD + f"""
            __attribute__((noinline)) void {name}(void) {{ kept = malloc(10); }}
            int main(void) {{ {name}(); }}""")
    recording = lab.record("sh", "-c", "./first; exec ./second", options=options)
    assert {name for name in ("first", "second") if recording.total(name)} == expected
    assert "filtered" in notes(recording)


@pytest.mark.parametrize("depth", [0, 1, 3, 126, 200])
def test_stack_depth_keeps_the_innermost_frames(lab, depth):
    program = lab.build(source=HEAD + """
        __attribute__((noinline)) void leaf(void) { free(kept = malloc(1)); }
        __attribute__((noinline)) void dive(int left) {
            if (left) dive(left - 1);
            for (int i = 0; i < 4; i++) leaf();
        }
        int main(void) { dive(299); }""")
    whole, expected = lab.record(program).folded("calls"), {}
    for stack, calls in whole.items():
        cut = stack if len(stack) < depth else ("[truncated]", *stack[len(stack) - depth:])
        expected[cut] = expected.get(cut, 0) + calls
    assert lab.record(program, options=["--stack-depth", depth]).folded("calls") == expected


@pytest.mark.parametrize("unit, moment, live", [("calls", "4096", 4096 * 64), ("bytes", "256K", 256 * 1024)])
def test_counted_time_repeats(lab, unit, moment, live):
    program = lab.build(source=HEAD + "int main(void) { for (int i = 0; i < 9000; i++) kept = malloc(64); }")
    first, second = (lab.record(program, options=["--time-unit", unit]) for _ in range(2))
    assert first.total(metric="live", options=["--at", moment]) == live
    assert first.total(metric="live", options=["--from", moment]) == 9000 * 64 - live
    # What was resident depends on when the pages were counted.
    for key in first.report["heap"].keys() - {"resident", "resident_blocks"}:
        assert first.report["heap"][key] == second.report["heap"][key]


@pytest.mark.parametrize("options, message", [
    (["--toggle-signal", "KILL"], "not a signal"),
    (["--toggle-signal", "10", "--snapshot-signal", "USR1"], "different signals"),
    (["--snapshot-every", "1ms"], "at least 100 ms"),
    (["--snapshot-above", "rss"], "not a threshold"),
    (["--snapshot-above", "heap=120%"], "not a percentage"),
    (["--only", "x" * 2000], "under 1024 bytes"),
    (["--log-file", "missing/a.tlog"], "cannot write the log"),
])
def test_bad_options_are_refused_before_the_program_runs(lab, options, message):
    result = lab.heaptally("run", *options, "--", "echo", "ran", status=125)
    assert message in result.stderr and not result.stdout


def test_ctl_says_what_is_wrong(lab):
    own = os.getpid()
    for words, message in [([own, "start"], "not being recorded"), (["x", "start"], "not a process id"),
                           ([own, "go"], "not an action"), ([own, "mark"], "needs a name")]:
        assert message in lab.heaptally("ctl", *words, status=2).stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to run as a second user")
def test_program_that_changed_its_user_can_be_steered_only_by_ours(lab):
    nobody = 65534
    script = f"""import ctypes, os, sys
os.setgid({nobody}); os.setuid({nobody}); ctypes.CDLL(None).prctl(4, 1)  # Its new user may read its maps.
print(os.getpid(), flush=True); sys.stdin.read()"""
    with lab.start(HEAPTALLY, "run", "-q", "/usr/bin/python3", "-c", script) as child, \
            tempfile.TemporaryDirectory() as folder:
        pid = int(child.stdout.readline())
        os.chmod(folder, 0o755)
        refused = lab.run(shutil.copy(HEAPTALLY, folder), "ctl", pid, "stop", user=nobody, group=nobody,
                          cwd=folder, status=2)
        assert "only the user who started" in refused.stderr
        assert lab.heaptally("ctl", pid, "status").stdout.startswith("recording")
        child.communicate()
