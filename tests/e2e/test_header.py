"""<heaptally.h>: marks, pauses and contexts from the program's own code."""
import signal

import pytest

from serving import notes
from test_attach import attached, running, tell

HEAD = "#include <heaptally.h>\n#include <stdio.h>\n#include <stdlib.h>\nvoid *volatile kept;\n"


@pytest.mark.parametrize("flags", [[], ["-no-pie", "-fno-pie"], ["-fno-plt", "-Wl,-z,now"]], ids=" ".join)
def test_header_steers_the_recording(lab, flags):
    recording = lab.record(lab.build("moments/api.c", *flags))
    assert recording.stdout == "1\n"
    assert recording.total("use_pauses") == 700
    assert recording.total("use_pauses", metric="unfreed") == 400
    assert recording.total("keep", metric="live", options=["--from", "begun", "--to", "middle"]) == 400
    assert recording.total("keep", metric="live", options=["--at", "paused"]) == 200
    assert "paused" in notes(recording)
    for context, size in {"alice": 6000, "alice/parse": 3000, "parse": 6000, "night/bob": 6000,
                          "night/forked": 70000, "night": 76000}.items():
        assert recording.total("keep", options=["--context", context]) == size, context


@pytest.mark.parametrize("flags", [[], ["-static"], ["-DHEAPTALLY_DISABLE"]], ids=" ".join)
def test_header_does_nothing_unprofiled(lab, flags):
    assert lab.run(lab.build("moments/api.c", *flags)).stdout == "0\n"


@pytest.mark.parametrize("name, standard", [("a.c", "c89"), ("a.c", "c11"), ("a.cpp", "c++98")])
def test_header_is_clean_in_strict_builds(lab, name, standard):
    lab.build(name, f"-std={standard}", "-pedantic", "-Wall", "-Wextra", "-Wshadow", "-Werror",
              source="#include <heaptally.h>\nint main(void) { return heaptally_is_recording(); }")


def test_scopes_end_with_an_exception(lab):
    recording = lab.record(lab.build("scopes.cpp", source=HEAD + """
        int main() {
            try {
                heaptally::process_context outer("outer");
                heaptally::context inner("inner");
                kept = new char[100];
                heaptally::thread_pause pause;
                kept = new char[2000];
                throw 1;
            } catch (int) {}
            kept = new char[30];
        }"""))
    assert recording.total("main") == 130
    assert recording.total("main", options=["--context", "outer/inner"]) == 100


def test_limits_on_marks_and_contexts_are_stated(lab):
    recording = lab.record(lab.build(source=HEAD + """
        int main(void) {
            char name[32];
            for (int i = 0; i < 70000; i++) {
                sprintf(name, "%d", i);
                heaptally_mark(name);
                heaptally_enter_context(name);
                free(kept = malloc(1));
                heaptally_leave_context();
            }
            for (int i = 0; i < 1000; i++) heaptally_enter_context("deep");
            for (int i = 0; i < 1000; i++) heaptally_leave_context();
            heaptally_enter_context("7");
            kept = malloc(500);
        }"""))
    assert {"too_many_marks", "merged_contexts", "deep_contexts"} <= notes(recording)
    assert recording.total("main") == 70500
    assert recording.total("main", options=["--context", "7"]) == 501


def test_header_and_signals_work_after_each_attach(lab):
    program = lab.build("late.c", "-no-pie", "-fno-pie", source=HEAD + """
        #include <signal.h>
        static volatile int caught;
        static void on_signal(int number) { caught++; }
        int main(void) {
            char line[64];
            signal(SIGUSR2, on_signal);
            do {
                heaptally_enter_context("job");  /* Never left, yet each recording starts outside it. */
                kept = malloc(100);
                printf("%d\\n", caught);
                fflush(stdout);
            } while (fgets(line, sizeof line, stdin));
        }""")
    with running(lab, program) as server:
        for count in (1, 3):
            with attached(lab, server.pid, "--snapshot-signal", "USR2") as recording:
                server.send_signal(signal.SIGUSR2)
                assert tell(server, "go") == count
            assert [context["name"] for context in recording.report["contexts"]] == ["job"]
            assert [mark["name"] for mark in recording.report["marks"]] == ["signal"]
            server.send_signal(signal.SIGUSR2)
            assert tell(server, "go") == count + 1


def test_python_is_steered_through_a_library(lab):
    lab.build("shim.c", "-shared", "-fPIC", output="shim.so", source=HEAD + """
        void enter(const char *name) { heaptally_enter_context(name); }
        void leave(void) { heaptally_leave_context(); }
        void start(void) { heaptally_start(); }""")
    script = lab.write("job.py", """import ctypes
shim, kept = ctypes.CDLL("./shim.so"), []
def grow(): kept.append(bytearray(1000000))
grow()
shim.start()
for name in [b"a", b"b", b"b"] * 10:
    shim.enter(name); grow(); shim.leave()
""")
    recording = lab.record("/usr/bin/python3", script, options=["--paused"])
    assert recording.total("grow") // 1000000 == 30
    assert recording.total("grow", options=["--context", "b"]) // 1000000 == 20
    assert "late_block" not in notes(recording)
