"""The stop for a leak scan, when signals, a debugger or a sandbox get in its way.

The cases under tests/cases/systems cover each kind of system call.
"""
import os
import signal
from pathlib import Path

import pytest

from harness import HEAPTALLY, TIME_LIMIT_S, Recording
from serving import collector_of, program_of, wait_for
from snippets import program, said

PRELUDE = """#include <heaptally.h>
    #include <poll.h>
    #include <sys/epoll.h>
    static char data[1 << 20];
    static int ends[2];
    static _Atomic pid_t waiter;
    SITE void lose(size_t size) { void *volatile block = malloc(size); block = NULL; }
    SITE void wipe(void) { char area[1 << 14]; explicit_bzero(area, sizeof area); }
    static int wait_for_events(int ms) {
        return epoll_wait(epoll_create1(0), &(struct epoll_event){ 0 }, 1, ms);
    }
    static void await_sleep(void) {
        char path[64], text[256] = "";
        while (!strstr(text, ") S ")) {
            usleep(1000);
            sprintf(path, "/proc/self/task/%d/stat", waiter);
            int fd = open(path, O_RDONLY);
            text[fd < 0 ? 0 : read(fd, text, sizeof text - 1)] = 0;
            close(fd);
        }
    }
    static pthread_t start_waiter(void *(*work)(void *)) {
        pthread_t thread;
        waiter = 0;
        CHECK(pthread_create(&thread, NULL, work, NULL) == 0);
        await_sleep();
        return thread;
    }
    #define WAITER(name, check) static void *name(void *unused) { \\
        void *block = malloc(100); waiter = syscall(SYS_gettid); CHECK(check); free(block); return NULL; }
    """


def record(lab, source, prefix=()):
    built = program(lab, PRELUDE + source)
    result = lab.run(*prefix, HEAPTALLY, "run", "-q", "--leaks", "-o", "p.tally", "--", built)
    return Recording(lab, lab.path / "p.tally", result)


@pytest.mark.parametrize("check", ["wait_for_events(100000) < 0 && errno == EINTR",
                                   "write(ends[1], data, sizeof data) == fcntl(ends[1], F_GETPIPE_SZ)"],
                         ids=["wait", "write"])
@pytest.mark.parametrize("end", ["pthread_kill(thread, SIGUSR1)", "pthread_cancel(thread)"],
                         ids=["signal", "cancel"])
def test_the_program_can_still_end_a_call_that_a_scan_has_met(lab, glibc, check, end):
    """The stack is too small for a handler to be left on it by each scan."""
    recording = record(lab, f"""WAITER(work, {check})
        static void ignore(int number) {{}}
        int main(void) {{
            pthread_attr_t small;
            pthread_attr_init(&small), pthread_attr_setstacksize(&small, 128 << 10);
            pthread_setattr_default_np(&small);
            alarm(20), signal(SIGUSR1, ignore), pipe(ends);
            pthread_t thread = start_waiter(work);
            for (int i = 0; i < 60; i++) heaptally_snapshot("round"), await_sleep();
            CHECK({end} == 0 && pthread_join(thread, NULL) == 0);
        }}""")
    assert not said(recording)
    assert recording.total("work", metric="lost", options=["--at", "round#60"]) == 0


def test_an_ignored_signal_stays_ignored_during_a_scan(lab):
    record(lab, """WAITER(work, wait_for_events(-1) == 0)
        int main(void) {
            start_waiter(work);
            pid_t parent = getpid(), child = fork();
            while (!child && kill(parent, SIGWINCH) == 0) usleep(50);
            for (int i = 0; i < 100; i++) heaptally_snapshot("round");
            kill(child, SIGKILL);
        }""")


def test_without_ptrace_only_the_end_is_scanned(lab):
    """exit() goes on for a while, as it flushes a stream of the program's."""
    recording = record(lab, """WAITER(polls, poll(NULL, 0, 100000) == 0)
        WAITER(writes, write(ends[1], data, sizeof data) == sizeof data)
        static ssize_t flush(void *cookie, const char *bytes, size_t size) { usleep(200000); return size; }
        int main(void) {
            pipe(ends), start_waiter(polls), start_waiter(writes);
            lose(7), wipe(), heaptally_snapshot("skipped");
            fputc(0, fopencookie(NULL, "w", (cookie_io_functions_t){ .write = flush }));
        }""", prefix=[lab.build("layout/no_ptrace.c")])
    assert recording.total(metric="lost") == 7
    assert "could not be stopped with ptrace" in said(recording)["leaks_unscanned"]


def test_without_ptrace_a_single_thread_is_scanned_at_snapshots(lab):
    recording = record(lab, 'int main(void) { lose(7), wipe(), heaptally_snapshot("first"); lose(1); }',
                       prefix=[lab.build("layout/no_ptrace.c")])
    assert recording.total(metric="lost", options=["--at", "first"]) == 7 and not said(recording)


def test_under_yama_the_collector_is_named_for_the_moment_of_each_stop(lab):
    recording = record(lab, """#include <sys/prctl.h>
        WAITER(work, wait_for_events(-1) == 0)
        int main(void) {
            prctl(PR_SET_PTRACER, 1), start_waiter(work);
            lose(7), wipe(), heaptally_snapshot("first");
        }""", prefix=[lab.build("leaks/named_tracer_only.c")])
    assert recording.total(metric="lost", options=["--at", "first"]) == 7 and not said(recording)
    assert [name == "1" for name in recording.stdout.split()] == [True, False, True, False, True]


def test_a_call_that_cannot_be_finished_skips_the_scan(lab):
    recording = record(lab, """#include <sys/socket.h>
        WAITER(work, recvmmsg(ends[0], &(struct mmsghdr){ 0 }, 1, 0, NULL) == 1)
        int main(void) {
            socketpair(AF_UNIX, SOCK_DGRAM, 0, ends);
            setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ 100 }, sizeof(struct timeval));
            start_waiter(work);
            lose(7), wipe(), heaptally_snapshot("skipped");
        }""")
    assert recording.total(metric="lost") == 7
    assert "timeout a stop would have started over" in said(recording)["leaks_unscanned"]


def stopped_by_tracer(pid):
    return [path for path in Path(f"/proc/{pid}/task").glob("*/stat") if ") t " in path.read_text()]


def test_the_program_runs_on_if_the_collector_is_killed_during_a_stop(lab):
    built = program(lab, PRELUDE + """WAITER(waits, wait_for_events(1500) == 0)
        WAITER(writes, write(ends[1], data, sizeof data) == sizeof data)
        int main(void) {
            pipe(ends);
            pthread_t first = start_waiter(waits), second = start_waiter(writes);
            memset(malloc(64 << 20), 1, 64 << 20);
            puts("ready"), fflush(stdout);
            while (!poll(&(struct pollfd){ 0, POLLIN }, 1, 0)) heaptally_snapshot("round");
            for (size_t left = sizeof data; left;) left -= read(ends[0], data, left);
            CHECK(pthread_join(first, NULL) == 0 && pthread_join(second, NULL) == 0);
            puts("done");
        }""")
    with lab.start(HEAPTALLY, "run", "-q", "--leaks", "-o", "p.tally", "--", built) as child:
        assert child.stdout.readline() == "ready\n"
        pid, collector = program_of(child), collector_of(child)
        wait_for(lambda: len(stopped_by_tracer(pid)) == 2)
        os.kill(collector, signal.SIGKILL)
        output, errors = child.communicate("\n", TIME_LIMIT_S)
    assert output == "done\n" and "failed" not in errors


def test_a_program_that_is_killed_during_a_stop_ends(lab):
    built = program(lab, PRELUDE + """WAITER(waits, wait_for_events(-1) == 0)
        int main(void) {
            start_waiter(waits);
            memset(malloc(64 << 20), 1, 64 << 20);
            puts("ready"), fflush(stdout);
            for (;;) heaptally_snapshot("round");
        }""")
    with lab.start(HEAPTALLY, "run", "-q", "--leaks", "-o", "p.tally", "--", built) as child:
        assert child.stdout.readline() == "ready\n"
        pid = program_of(child)
        wait_for(lambda: stopped_by_tracer(pid))
        os.kill(pid, signal.SIGKILL)
        child.communicate(timeout=TIME_LIMIT_S)
    assert child.returncode == 128 + signal.SIGKILL
