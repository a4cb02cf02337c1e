"""`heaptally attach`, on processes that the tests start."""
import contextlib
import mmap
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from harness import HEAPTALLY, MIB, Recording, need
from serving import wait_for

STATIC_JEMALLOC = ["-l:libjemalloc_pic.a", "-lm"]
ROUNDS = [5, pytest.param(200, marks=pytest.mark.slow)]
THREADED_PYTHON = """
import json, signal, threading
done = []
signal.signal(signal.SIGTERM, lambda *_: done.append(True))
def work():
    while not done:
        data = [{"n": n, "text": "x" * 900} for n in range(200)]
        assert json.loads(json.dumps(data)) == data
def supervise():
    while not done:
        thread = threading.Thread(target=lambda: bytes(10000))
        thread.start()
        thread.join()
threads = [threading.Thread(target=job) for job in (work, work, work, supervise)]
[thread.start() for thread in threads]
print(0, flush=True)
while not done:
    threads[0].join(0.05)
"""


@contextlib.contextmanager
def running(lab, *command, **options):
    with lab.start(*command, **options) as process:
        assert process.stdout.readline() == "0\n"
        yield process


def tell(server, *commands):
    for command in commands:
        server.stdin.write(command + "\n")
        server.stdin.flush()
        answer = int(server.stdout.readline())
    return answer


def assert_ends_well(server):
    server.stdin.close()
    assert server.wait() == 0


@contextlib.contextmanager
def attached(lab, pid, *options):
    """Yields the recording, which can be read after the block."""
    path = lab.path / "attached.tally"
    with lab.start(HEAPTALLY, "attach", "-o", path, *options, pid) as command:
        assert "Ctrl-C detaches" in (line := command.stderr.readline()), line
        recording = Recording(lab, path)
        yield recording
        command.send_signal(signal.SIGINT)
        recording.stderr = command.stderr.read()
        assert command.wait() == 0, recording.stderr


@contextlib.contextmanager
def held_attach(lab, pid, function):
    """Like `attached`, but gdb holds the command at the start of this function during the block."""
    need("gdb")
    with lab.start("gdb", "-q", "-nx", "-ex", f"break {function}", "-ex", "run", "-ex", r"echo \nheld\n",
                   "--args", HEAPTALLY, "attach", "-q", "--for", "0", "-o", "held.tally", pid) as gdb:
        assert "held\n" in gdb.stdout
        yield Recording(lab, lab.path / "held.tally")
        assert "exited normally" in gdb.communicate("continue\n")[0]


def refusal(lab, pid, *options):
    maps = Path(f"/proc/{pid}/maps")
    before = maps.exists() and "heaptally" in maps.read_text()
    error = lab.heaptally("attach", "--for", "0", *options, pid, status=2).stderr
    assert before == (maps.exists() and "heaptally" in maps.read_text())
    assert not list(lab.path.glob(f"*.{pid}.tally"))
    return error


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def survive(lab, pid, rounds):
    """Gives the calls of each round."""
    calls = []
    for index in range(rounds):
        options = ["--sample", "4K"] * (index % 3 == 1)
        lab.heaptally("attach", "-q", "--for", "20ms", "-o", "round.tally", *options, pid)
        report = Recording(lab, lab.path / "round.tally").report
        assert report["complete"]
        kinds = {note["kind"] for note in report["not_seen"]}
        assert kinds <= {"attached", "names", "waited", "short_stacks"}
        calls.append(report["heap"]["calls"])
    return calls


@pytest.mark.parametrize("flags", [
    [], ["-fno-plt", "-Wl,-z,now"], ["-no-pie", "-fno-pie"], ["-ljemalloc"], STATIC_JEMALLOC,
    [*STATIC_JEMALLOC, "-Wl,--exclude-libs,ALL"],
], ids=["plain", "no_plt", "non_pie", "jemalloc", "own_jemalloc", "hidden_jemalloc"])
def test_each_attach_counts_exactly_what_happened_during_it(lab, flags):
    with running(lab, lab.build("attach/server.c", *flags)) as server:
        for puts, commands in ((3, ["drop"]), (5, [])):
            tell(server, "put")
            with attached(lab, server.pid, "--no-older") as recording:
                tell(server, "get", *["put"] * puts, *commands)
            assert recording.total("main", "handle_get") == 5000
            assert recording.total("main", "handle_put", metric="calls") == 2 * puts
            assert recording.report["heap"]["unfreed"] == 700 * puts
            assert recording.report["complete"]
            assert [note["kind"] for note in recording.report["not_seen"]] == ["attached"]
            assert "before the attach are unknown" in " ".join(recording.stderr.split())
            assert "a library that is opened after the attach" in " ".join(recording.stderr.split())
        assert_ends_well(server)


OLDER = "[before the attach]"


def test_older_blocks_have_one_owner_and_their_frees_count(lab, glibc):
    with running(lab, lab.build("attach/server.c")) as server:
        with attached(lab, server.pid) as recording:
            tell(server, "put", "drop")
        older = recording.total(OLDER, metric="peak")
        assert 100 * 1000 <= older < 102 * 1000 + 2 * mmap.PAGESIZE  # A stream's buffer is up to a page.
        assert recording.total(OLDER, metric="unfreed") == older - 100 * 1000
        assert recording.json("--ignore", "before the attach")["heap"]["unfreed"] == 700
        assert "unknown" not in recording.stderr and not recording.report["findings"]
        assert_ends_well(server)


def test_the_ledger_is_whole_after_an_attach(lab):
    script = """if True:
        import mmap, sys
        small, large = [str(n) * 9 for n in range(300000)], [b"x" * size for size in [5000, 500000] * 50]
        mapped = mmap.mmap(-1, 30 << 20, flags=mmap.MAP_PRIVATE)
        mapped.write(b"x" * (30 << 20))
        print(0, flush=True)
        for line in sys.stdin:
            small.clear()
            print(0, flush=True)"""
    with running(lab, "/usr/bin/python3", "-c", script) as server:
        with attached(lab, server.pid) as recording:
            lab.heaptally("ctl", server.pid, "snapshot", "full")
            tell(server, "clear")
    ledger = recording.json("--at", "full")["resident"]["at_moment"]
    assert ledger["unexplained"] < MIB and ledger["live"] > 55 * MIB
    assert ledger["mappings"] == pytest.approx(30 * MIB, abs=MIB)
    # A string's header is smaller from Python 3.12 on, and pymalloc rounds to 16 bytes.
    sizes = "import sys; print(sum((sys.getsizeof(str(n) * 9) + 15) & -16 for n in range(300000)))"
    cleared = int(lab.run("/usr/bin/python3", "-c", sizes).stdout)
    assert recording.total(OLDER, metric="peak") - recording.total(OLDER, metric="unfreed") > cleared
    assert not recording.report["contradictions"] and not recording.report["findings"]


def test_older_blocks_are_exact_in_a_busy_process(lab):
    """Each is freed sooner or later, and then none is left.

    The threads may replace all their blocks before the listing, so only the reserve is sure to be in it.
    """
    def older_bytes_left():
        lab.heaptally("ctl", process.pid, "snapshot")
        return Recording(lab, recording.path).total(OLDER, metric="unfreed")

    with lab.start(lab.build("inspect/churn.c"), 4, 0, "forever") as process:
        process.stdout.readline()
        with attached(lab, process.pid) as recording:
            assert older_bytes_left() >= 2000 * 500
            print(end="x", file=process.stdin, flush=True)
            wait_until(lambda: older_bytes_left() < 30000)
    assert recording.total(OLDER, metric="bytes") >= 2000 * 500
    assert recording.total(OLDER, metric="unfreed") < 30000 and not recording.report["contradictions"]


@pytest.mark.unsanitized("the leak check cannot run under a debugger")
@pytest.mark.parametrize("freed", [MIB, 20 * MIB])
def test_a_peak_before_the_listing_is_explained_with_the_older_blocks(lab, freed):
    script = f"""if True:
        import mmap, sys
        kept, mapped = [b"x" * size for size in [5000] * 10000], mmap.mmap(-1, {freed})
        mapped.write(b"x" * {freed})
        print(0, flush=True)
        for line in sys.stdin:
            mapped.close()
            print(0, flush=True)"""
    with running(lab, "/usr/bin/python3", "-c", script) as server:
        with held_attach(lab, server.pid, "older_blocks_report") as recording:
            lab.heaptally("ctl", server.pid, "snapshot")
            tell(server, "shrink")
    report = recording.report
    ledger = report["resident"]["at_peak"]
    assert ledger["live"] > 10000 * 5000 and ledger["unexplained"] < freed + MIB
    assert ("ledger_time" in [note["kind"] for note in report["not_seen"]]) == (freed > MIB)


@pytest.mark.unsanitized("the leak check cannot run under a debugger")
def test_the_agent_of_an_earlier_attach_is_no_part_of_the_peak(lab):
    with running(lab, lab.build("attach/server.c")) as server:
        with attached(lab, server.pid) as first:
            tell(server, *["get", "put"] * 10)
        with held_attach(lab, server.pid, "inject_agent") as second:
            time.sleep(0.1)  # The collector's timer fires meanwhile.
    assert second.report["resident"]["peak"] == pytest.approx(first.report["resident"]["peak"], abs=100000)


def test_a_leak_is_named_first_between_two_marks(lab):
    with running(lab, lab.build("attach/server.c")) as server:
        for _ in range(2):
            with attached(lab, server.pid) as recording:
                tell(server, "put")
                lab.heaptally("ctl", server.pid, "mark", "before")
                tell(server, "get", "put", "get", "put")
                lab.heaptally("ctl", server.pid, "stop")
                tell(server, "put")
                lab.heaptally("ctl", server.pid, "start")
                tell(server, "mark", "put")
            window = ("--from", "before", "--to", "inside")
            assert "handle_put" in str(recording.json(*window)["sites"][0]["stack"])
            assert recording.total(metric="live", options=window) == 2 * 700


def test_a_long_pause_does_not_end_the_recording(lab):
    with running(lab, lab.build("attach/server.c")) as server:
        with attached(lab, server.pid) as recording:
            lab.heaptally("ctl", server.pid, "stop")
            for _ in range(10):  # Each takes a round of the collector, which meanwhile lets the pause settle.
                assert lab.heaptally("ctl", server.pid, "status").stdout.startswith("paused")
            lab.heaptally("ctl", server.pid, "start")
            tell(server, "get")
        assert recording.report["complete"] and recording.total("handle_get") == 5000


def test_descriptors_can_be_tracked_more_than_once(lab):
    with running(lab, lab.build("attach/server.c")) as server:
        for _ in range(2):
            with attached(lab, server.pid, "--track", "memory,file") as recording:
                tell(server, "open")
            assert recording.total("handle_open", metric="unfreed", options=("--resource", "fd")) == 1
            tell(server, "open")
        assert_ends_well(server)


def test_python_functions_are_named(lab):
    script = "print(0, flush=True)\ndef remember(): kept.append(bytes(400))\nkept = []\n" \
             "while input(): remember(); print(0, flush=True)"
    with running(lab, sys.executable, "-c", script) as process:
        for _ in range(2):
            with attached(lab, process.pid) as recording:
                tell(process, "a", "b")
            assert 800 < recording.total("remember", metric="unfreed") < 1000


def test_a_sampled_attach_leaves_nothing_behind_for_an_exact_one(lab):
    with running(lab, lab.build("attach/server.c")) as server:
        with attached(lab, server.pid, "--sample", "100M"):
            tell(server, "put")
        with attached(lab, server.pid, "--no-older") as recording:
            tell(server, "put", "get")
        assert (recording.report["heap"]["calls"], recording.report["heap"]["unfreed"]) == (3, 700)


def test_children_and_libraries_that_come_later_are_recorded(lab):
    lab.build("plugin.c", "-shared", "-fPIC", output="plugin.so",
              source="#include <stdlib.h>\nvoid *volatile kept;\nvoid in_plugin(void) { kept = malloc(77); }")
    with running(lab, lab.build("attach/server.c")) as server:
        for _ in range(2):
            with attached(lab, server.pid) as recording:
                tell(server, "fork", "plugin", "plugin")
            assert recording.total("in_child") == 11
            assert recording.total("main", "in_plugin") == 2 * 77
            assert [process["command"] for process in recording.report["processes"]][1:] == ["true"]
            tell(server, "fork", "plugin")
        assert_ends_well(server)


def test_children_are_left_alone_after_the_recording(lab):
    with running(lab, lab.build("attach/server.c"), env={"LD_PRELOAD": None}) as server:
        for _ in range(2):
            with attached(lab, server.pid):
                assert tell(server, "preloads")
            assert not tell(server, "preloads")


def test_a_child_forked_between_recordings_can_be_attached_to(lab):
    with running(lab, lab.build("attach/server.c")) as server:
        with attached(lab, server.pid):
            tell(server, "put")
        with attached(lab, tell(server, "succeed")) as recording:
            tell(server, "put")
        assert recording.total("handle_put", metric="unfreed") == 700
        assert_ends_well(server)


def test_the_recording_ends_with_the_process(lab):
    with running(lab, lab.build("attach/server.c")) as server:
        with lab.start(HEAPTALLY, "attach", server.pid) as command:
            command.stderr.readline()
            tell(server, "put")
            assert_ends_well(server)
            assert command.wait() == 0
    recording = Recording(lab, lab.path / f"server.{server.pid}.tally")
    assert (recording.report["exit"], recording.total("handle_put")) == (0, 1000)


@pytest.mark.parametrize("call, flags", [
    ("write", []), ("send", []), ("recv", []), ("write", STATIC_JEMALLOC),
], ids=["write", "send", "recv", "own_jemalloc"])
def test_a_transfer_is_not_cut_short(lab, call, flags):
    with running(lab, lab.build("attach/transfer.c", *flags), call) as process:
        lab.heaptally("attach", "-q", "--for", "0", process.pid)
        assert_ends_well(process)


def test_the_profile_says_what_is_unseen_of_r(lab):
    need("Rscript")
    script = 'cat("0\\n"); readLines(file("stdin"))'
    with running(lab, "Rscript", "-e", script) as process:
        with attached(lab, process.pid) as recording:
            pass
        assert "runtime_attached" in [note["kind"] for note in recording.report["not_seen"]]


def test_a_sleep_is_not_cut_short(lab):
    program = lab.build(source="""#include <stdio.h>\n#include <time.h>\n#include <unistd.h>
        static double now(void)
        { struct timespec t; clock_gettime(CLOCK_MONOTONIC, &t); return t.tv_sec + t.tv_nsec / 1e9; }
        int main(int count, char **words) {
            puts("0"); fflush(stdout);
            for (double start; start = now(), access("attached", F_OK) != 0;)
                if (usleep(300000) != 0 || now() - start < 0.3) return 1;
        }""")
    with running(lab, program) as sleeper:
        wait_for(lambda: "\nState:\tS" in Path(f"/proc/{sleeper.pid}/status").read_text())
        lab.heaptally("attach", "-q", "--for", "0", sleeper.pid)
        assert "libheaptally" in Path(f"/proc/{sleeper.pid}/maps").read_text()
        lab.write("attached", "")
        assert sleeper.wait() == 0


def test_the_recording_ends_if_the_command_is_killed(lab):
    with running(lab, "sh", "-c", "echo 0; read line; exit 0") as process:
        with lab.start(HEAPTALLY, "attach", "--for", "1h", "-o", "killed.tally", process.pid) as command:
            assert "Ctrl-C detaches" in command.stderr.readline()
            command.kill()
        recording = Recording(lab, lab.path / "killed.tally")
        wait_for(lambda: recording.path.exists() and recording.json()["complete"])
        lab.heaptally("attach", "-q", "--for", "0", process.pid)
        assert_ends_well(process)


def test_a_thread_finds_its_way_back_if_the_command_is_killed(lab):
    # The main thread is borrowed while another holds the loader's lock, so the call cannot end.
    lab.build("slow.c", "-shared", "-fPIC", output="slow.so", source="""#include <unistd.h>
        __attribute__((constructor)) static void hold(void)
        { char byte; write(1, "0\\n", 2); read(0, &byte, 1); }""")
    program = lab.build(source="""#include <dlfcn.h>\n#include <pthread.h>\n#include <signal.h>
        static void *load(void *unused) { return dlopen("./slow.so", RTLD_NOW); }
        int main(void) {
            pthread_t thread; void *library = 0; sigset_t mask;
            pthread_create(&thread, 0, load, 0);
            int failure = pthread_join(thread, &library);
            sigprocmask(SIG_BLOCK, 0, &mask);
            return failure || !library || sigismember(&mask, SIGTERM);
        }""")
    with running(lab, program) as process:
        status = Path(f"/proc/{process.pid}/status")
        wait_until(lambda: "State:\tS" in status.read_text())
        with lab.start(HEAPTALLY, "attach", process.pid) as command:
            wait_until(lambda: "SigBlk:\tffff" in status.read_text())
            command.kill()
            command.wait()
        assert_ends_well(process)


@pytest.mark.parametrize("rounds", ROUNDS)
@pytest.mark.parametrize("arguments, flags", [(["1"], []), (["3", "storm"], []), (["2"], ["-ljemalloc"])],
                         ids=["alone", "threads_and_signals", "jemalloc"])
def test_a_malloc_loop_survives(lab, rounds, arguments, flags):
    with running(lab, lab.build("attach/churn.c", *flags), *arguments) as process:
        assert any(survive(lab, process.pid, rounds))
        assert Path(f"/proc/{process.pid}/maps").read_text().count("memfd:heaptally") <= 4
        resident_pages = int(Path(f"/proc/{process.pid}/statm").read_text().split()[1])
        assert resident_pages * os.sysconf("SC_PAGE_SIZE") < 32 * MIB
        process.terminate()
        assert process.wait() == 0


@pytest.mark.parametrize("rounds", ROUNDS)
def test_threaded_python_survives(lab, rounds):
    with running(lab, sys.executable, "-c", THREADED_PYTHON) as process:
        assert any(survive(lab, process.pid, rounds))
        process.terminate()
        assert (process.wait(), process.stderr.read()) == (0, "")


@pytest.mark.parametrize("rounds", ROUNDS)
def test_redis_survives_under_load(lab, rounds):
    need("redis-check-rdb", "redis-benchmark", "redis-cli")
    # It is one program under several names, and this package starts no service.
    (lab.path / "redis-server").symlink_to(shutil.which("redis-check-rdb"))
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with lab.start("./redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "") as server:
        assert any("Ready to accept" in line for line in server.stdout)
        with lab.start("redis-benchmark", "-p", port, "-l", "-c", "8", "-r", "1000", "-t", "set,get",
                       stdout=subprocess.DEVNULL) as load:
            assert any(survive(lab, server.pid, rounds))
            assert load.poll() is None
        assert lab.run("redis-cli", "-p", port, "ping").stdout == "PONG\n"
        server.terminate()
        assert server.wait() == 0


def test_refuses_a_stopped_job_and_leaves_it_stopped(lab):
    with running(lab, lab.build("attach/server.c")) as server:
        server.send_signal(signal.SIGSTOP)
        os.waitpid(server.pid, os.WUNTRACED)
        assert "it is stopped" in refusal(lab, server.pid)
        assert "State:\tT" in Path(f"/proc/{server.pid}/status").read_text()


def test_refuses_a_static_program(lab):
    with running(lab, lab.build("attach/churn.c", "-static"), "1") as process:
        assert "statically linked" in refusal(lab, process.pid)


def test_refuses_a_process_that_is_being_recorded(lab):
    program = lab.build("attach/server.c")
    with running(lab, program) as server, attached(lab, server.pid):
        assert "being recorded already" in refusal(lab, server.pid)
    with running(lab, HEAPTALLY, "run", "-q", "-o", "run.tally", "--", program) as server:
        assert "being recorded already" in refusal(lab, tell(server, "succeed"))
        assert_ends_well(server)


def test_refuses_a_process_under_its_own_seccomp_filter_unless_told(lab):
    program = lab.build(source="""#include <linux/filter.h>\n#include <linux/seccomp.h>\n#include <stdio.h>
        #include <sys/prctl.h>
        int main(void) {
            struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
            prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
            prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 1, &allow });
            puts("0"); fflush(stdout); return getchar() != EOF;
        }""")
    with running(lab, program) as process:
        assert "seccomp filter" in refusal(lab, process.pid)
        lab.heaptally("attach", "--for", "0", "--despite-seccomp", process.pid)
        assert_ends_well(process)


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, for chroot")
def test_refuses_a_process_that_cannot_see_the_agent(lab):
    program = lab.build(source="""#include <stdio.h>\n#include <unistd.h>
        int main(void) { puts(chroot(".") ? "no" : "0"); fflush(stdout); return getchar() != EOF; }""")
    with running(lab, program) as process:
        assert "its own view of the files" in refusal(lab, process.pid)


def test_refuses_what_is_no_process_or_needs_the_start(lab):
    assert "no such process" in refusal(lab, 2**31 - 1)
    assert "not a process id" in refusal(lab, "redis")
    assert "only with `heaptally run`" in refusal(lab, 2**31 - 1, "--wrap", "malloc:get")
