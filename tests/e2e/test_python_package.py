"""`import heaptally`: marks, snapshots, contexts and record()."""
import sys

import pytest

from harness import HEAPTALLY, KIB, MIB, Recording
from python_package import ENVIRONMENT, run_script, write_script
from runtimes import by_line, conda, interpreters

UNDER_RUN = [HEAPTALLY, "run", "-q", "-o", "outer.tally", "--"]
both_ways = pytest.mark.parametrize("before", [[], UNDER_RUN], ids=["alone", "under_run"])

LABELS = """
    import heaptally
    heaptally.mark("before")
    with heaptally.context("load \\udc80\\0"):
        kept = bytearray(8 << 20)
    heaptally.snapshot("after")
    other = bytearray(4 << 20)
    print(1)
"""

# Makes ptrace kill the process, and any that it starts.
FORBID_PTRACE = r"""
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>
int main(int count, char **words)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ptrace, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW) };
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, rules }) ||
           execv(words[1], words + 1);
}
"""


def near(size):
    return pytest.approx(size, abs=200 * KIB)


def test_labels_reach_the_profile(lab):
    recording = lab.record(sys.executable, write_script(lab, LABELS), env=ENVIRONMENT)
    assert [(mark["name"], mark["kind"]) for mark in recording.report["marks"]] == [
        ("before", "mark"), ("after", "snapshot")]
    context, = recording.report["contexts"]
    assert (context["name"], context["own_peak"]) == (r"load \udc80\x00", near(8 * MIB))


def test_labels_do_nothing_without_a_recording(lab):
    assert run_script(lab, LABELS) == 1
    assert [path.name for path in lab.path.iterdir()] == ["script.py"]


@both_ways
@pytest.mark.parametrize("python", interpreters("python", "python", sys.executable))
def test_record_measures_each_block_with_its_lines_and_objects(lab, python, before):
    first, second, made = run_script(lab, """
        import heaptally, json, sys
        def load():
            return bytearray(30 << 20)
        older = bytearray(50 << 20)
        with heaptally.record("first.tally") as first:
            load()
        with heaptally.record() as second:
            names = [None] * 50000
            for number in range(len(names)):
                names[number] = "%020d" % number
        assert "script.py:3" in first.summary() and "script.py:10" in second.summary()
        print(json.dumps([first.peak, second.peak, sum(map(sys.getsizeof, names)) + sys.getsizeof(names)]))
    """, python, before)
    assert first == near(30 * MIB) and second == near(made)
    lines = by_line(Recording(lab, lab.path / "first.tally"))
    assert lines[f"load ({lab.path}/script.py:3)"] == near(30 * MIB)


def test_record_needs_no_ptrace_and_leaves_no_child_or_file(lab):
    (lab.path / "tmp").mkdir()
    assert run_script(lab, """
        import heaptally, os
        descriptors = os.listdir("/proc/self/fd")
        with heaptally.record() as recording:
            bytearray(8 << 20)
            try:
                os.wait()
            except ChildProcessError:
                pass
        assert os.listdir("/proc/self/fd") == descriptors
        print(recording.peak)
    """, before=[lab.build(source=FORBID_PTRACE)], env={"TMPDIR": lab.path / "tmp"}) == near(8 * MIB)
    assert list((lab.path / "tmp").iterdir()) == []


def test_records_nest_and_end_with_an_exception(lab):
    assert run_script(lab, """
        import heaptally
        try:
            with heaptally.record() as outer:
                kept = bytearray(100 << 20)
                with heaptally.record() as inner:
                    bytearray(80 << 20)
                raise KeyError
        except KeyError:
            print([outer.peak, inner.peak])
    """) == [near(180 * MIB), near(80 * MIB)]


def test_a_forked_child_counts_and_does_not_end_the_recording(lab):
    assert run_script(lab, """
        import heaptally, os, sys
        with heaptally.record() as recording:
            if not os.fork():
                bytearray(20 << 20)
                sys.exit()
            os.wait()
            bytearray(8 << 20)
        assert recording.json["heap"]["bytes"] >= 28 << 20
        print(recording.peak)
    """) == near(20 * MIB)


def test_other_threads_run_on_through_many_recordings(lab):
    assert run_script(lab, """
        import heaptally, threading, zlib
        done = threading.Event()
        def work():
            while not done.is_set():
                data = repr(list(range(2000))).encode()
                assert zlib.decompress(zlib.compress(data)) == data
        threads = [threading.Thread(target=work) for _ in range(2)]
        for thread in threads:
            thread.start()
        peaks = []
        for _ in range(4):
            with heaptally.record() as recording:
                bytearray(40 << 20)
            peaks.append(recording.peak >> 20)
        assert all(thread.is_alive() for thread in threads)
        done.set()
        print(peaks)
    """) == [pytest.approx(40, abs=1)] * 4


@pytest.mark.parametrize("spins", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_an_allocator_in_a_library_is_patched_only_while_other_threads_sleep(lab, spins):
    lab.build("pool.c", "-shared", "-fPIC", "-l:libjemalloc_pic.a", "-lm", "-Wl,--exclude-libs,ALL",
              "-Wl,-Bsymbolic", output="pool.so", source="""
        #include <stdlib.h>
        #include <unistd.h>
        void *take(void) { return malloc(8 << 20); }
        void idle(int spins) { for (;;) if (!spins) pause(); }""")
    peak, kinds = run_script(lab, f"""
        import ctypes, heaptally, json, threading
        pool = ctypes.CDLL("./pool.so")
        threading.Thread(target=pool.idle, args=[{spins}], daemon=True).start()
        with heaptally.record() as recording:
            pool.take()
        print(json.dumps([recording.peak, [note["kind"] for note in recording.json["not_seen"]]]))
    """, env={"GLIBC_TUNABLES": "glibc.rtld.optional_static_tls=8192"})
    assert (peak, "unpatched" in kinds) == (near(0 if spins else 8 * MIB), spins)


@pytest.mark.slow
def test_record_sees_the_pool_of_an_arrow_that_is_loaded_already(lab):
    assert run_script(lab, """
        import heaptally, pyarrow
        pyarrow.array(range(1000))
        with heaptally.record() as recording:
            pyarrow.allocate_buffer(100 << 20)
        print(recording.peak)
    """, conda("python-data", "python")) == near(100 * MIB)


@pytest.mark.parametrize("statement, before, env, message", [
    ('with heaptally.record("missing/a.tally"): pass', [], {}, "missing"),
    ("with heaptally.record() as recording: recording.peak", [], {}, "only after the `with` block"),
    ("with heaptally.record(): pass", [], {"PATH": "/nowhere"}, "nor on the PATH"),
    ("with heaptally.record(): pass", [*UNDER_RUN[:-1], "--paused", "--"], {}, "paused"),
], ids=["output", "early", "command", "paused"])
def test_errors_name_their_cause(lab, statement, before, env, message):
    assert message in run_script(lab, f"""
        import heaptally, json
        try:
            {statement}
        except heaptally.Error as error:
            print(json.dumps(str(error)))
    """, before=before, env=env)
