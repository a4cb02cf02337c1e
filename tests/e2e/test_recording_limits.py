"""The stated limits of what a recording or a view keeps: past each, the totals still hold."""
import csv
import io
import re

import pytest

from capped import CappedLab
from chunks import row_count
from harness import BUILD, HEAPTALLY, KIB, MIB, Recording, need
from serving import notes
from test_trackers import leftovers
from test_view import carried, serve

HEAD = """#define _GNU_SOURCE
#include <fcntl.h>
#include <heaptally.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#define REPEAT(times) for (long i = 0; i < (times); i++)
void *volatile kept;
char name[4096];
"""
DESCENT = """
__attribute__((noinline)) void down(long left) { if (left) down(left - 1); else kept = malloc(100); }
int main(int argc, char **argv) { REPEAT(argc - 1) down(atol(argv[i + 1]) - 1); }"""


@pytest.fixture
def lab(tmp_path):
    return CappedLab(tmp_path)


def build(lab, body):
    """`count` is the program's argument."""
    return lab.build(source=HEAD + f"int main(int n, char **argv) {{ long count = atol(argv[1]); {body} }}")


def test_depth_of_a_stack(lab):
    program = lab.build(source=HEAD + DESCENT)
    outer_count = len(*lab.record(program, 1).folded()) - 1
    whole, = lab.record(program, 64_997 - outer_count).folded()
    assert len(whole) == 64_997 and "main" in whole and "[truncated]" not in whole
    for depth in 64_998 - outer_count, 200_000:
        (cut, size), = lab.record(program, depth).folded().items()
        assert cut[0] == "[truncated]" and len(cut) == 1 + 64_998 and size == 100


def test_every_view_takes_the_deepest_stack(lab):
    recording = lab.record(lab.build(source=HEAD + DESCENT), 200_000, 64_000)
    assert "down" in recording.text() and recording.report["heap"]["bytes"] == 200
    assert lab.heaptally("diff", recording.path, recording.path).stdout
    lab.heaptally("view", recording.path, "--html", "page.html")
    listing = lab.heaptally("export", "--format", "list").stdout
    exports = {line.split()[0]: None for line in listing.splitlines()}
    for format in exports:
        exports[format] = lab.heaptally("export", recording.path, "--format", format, text=False).stdout
        assert 0 < len(exports[format]) < 64 * MIB, format
    assert len(set(re.findall(rb'<rect x="[^"]*" y="(\d+)"', exports["svg"]))) == 1 + 500
    for row in csv.DictReader(io.StringIO(exports["csv"].decode())):
        assert 31_990 < len(row["callers"].removesuffix(";…")) <= 32_000 and row["callers"].endswith("…")


def test_functions_of_a_call_graph(lab):
    functions = "".join(f"__attribute__((noinline)) void f{i}(void) {{ kept = malloc({1000 + i}); }}\n"
                        for i in range(85))
    calls = "".join(f"f{i}();" for i in range(85))
    program = lab.build(source=HEAD + functions + f"int main(void) {{ {calls} }}")
    graph = lab.heaptally("export", lab.record(program).path, "--format", "dot").stdout
    assert len(re.findall(r"^\s*\w+ \[label=", graph, re.MULTILINE)) == 80 and "f84" in graph


@pytest.mark.parametrize("limit, body, note", [
    (15_000, 'REPEAT(count) { heaptally_mark("m"); kept = malloc(1); }', "too_many_marks"),
    (65_536, 'REPEAT(count) { sprintf(name, "%ld", i); heaptally_enter_context(name); kept = malloc(1); '
             'heaptally_leave_context(); }', "merged_contexts"),
    (512, 'REPEAT(count) { heaptally_enter_context("c"); kept = malloc(1); }', "deep_contexts"),
], ids=["marks", "contexts", "path"])
def test_marks_and_contexts(lab, limit, body, note):
    program = build(lab, body)
    for count in limit, limit + 1:
        recording = lab.record(program, count)
        assert recording.total("main") == count and (note in notes(recording)) == (count > limit)


def test_marks_of_pauses(lab):
    program = build(lab, 'REPEAT(count) { heaptally_stop(); heaptally_start(); kept = malloc(1); }'
                         'heaptally_mark("m");')
    for count in 500, 501:
        recording = lab.record(program, count)
        names = [mark["name"].split("#")[0] for mark in recording.report["marks"]]
        assert names == ["paused", "resumed"] * 500 + ["m"]
        assert recording.total("main") == count and ("too_many_pauses" in notes(recording)) == (count > 500)


def test_measured_snapshots(lab):
    program = build(lab, 'kept = malloc(1); REPEAT(count) heaptally_snapshot("s");')
    assert "unmeasured_snapshots" not in notes(lab.record(program, 256))
    recording = lab.record(program, 257)
    assert "unmeasured_snapshots" in notes(recording)
    assert recording.json("--at", "s#256")["resident"]["at_moment"]["total"] > 0
    assert recording.json("--at", "s#257")["resident"]["at_moment"] is None


@pytest.mark.slow
def test_history(lab):
    """8,192 sites have blocks of every age, which would take a million entries."""
    program = lab.build(source=HEAD + """
        void *blocks[1 << 18];
        __attribute__((noinline)) void *branch(int path, int depth) {
            if (!depth) return malloc(8);
            if (path & 1) return kept = branch(path >> 1, depth - 1);
            return branch(path >> 1, depth - 1);
        }
        int main(void) {
            long live = 0;
            REPEAT(1 << 20) {
                if (i == 1 << 19) heaptally_mark("half"), printf("%ld", live * 8);
                void **block = &blocks[rand() % (1 << 18)];
                live += !*block;
                free(*block);
                *block = branch(rand(), 13);
            }
        }""")
    recording = lab.record(program, options=["--time-unit=calls"])
    assert row_count(recording.path, b"cells") <= 65_536 + 5 * row_count(recording.path, b"sites")
    assert recording.total("branch", metric="live", options=["--at", "half"]) == int(recording.stdout)
    assert recording.total("branch", metric="calls") == 1 << 20
    assert recording.json("--at", "300000")["estimated"] and not recording.json("--at", "half")["estimated"]


@pytest.mark.slow
def test_ledgers_of_ends(lab):
    """Short processes are not all measured, so these take their time."""
    program = build(lab, "REPEAT(count) { if (!fork()) { memset(kept = malloc(1 << 20), 1, 1 << 20);"
                         "usleep(250000); exit(0); } wait(NULL); }")
    assert 1 < row_count(lab.record(program, 120).path, b"ledgers") <= 64 + 2  # The peak has two processes.


def test_heaps_of_a_ledger(lab):
    program = lab.build(source=HEAD + """
        void *work(void *done) { kept = malloc(100); pthread_barrier_wait(done); pause(); return NULL; }
        int main(void) {
            pthread_t thread;
            pthread_barrier_t done;
            pthread_barrier_init(&done, NULL, 41);
            REPEAT(40) pthread_create(&thread, NULL, work, &done);
            pthread_barrier_wait(&done);
        }""")
    recording = lab.record("prlimit", f"--stack={MIB}", program, env={"MALLOC_ARENA_MAX": 64})
    assert 32 <= row_count(recording.path, b"heaps") <= 32 * row_count(recording.path, b"ledgers")
    assert recording.total("work") == 4000


def test_length_of_names(lab):
    program = build(lab, "memset(name, 'n', count); heaptally_mark(name); heaptally_enter_context(name);"
                         "kept = malloc(1);")
    for length in 255, 256, 4000:
        report = lab.record(program, length).report
        assert [row["name"] for row in report["marks"] + report["contexts"][-1:]] == ["n" * 255] * 2


def test_marks_in_one_file(lab):
    program = build(lab, 'REPEAT(count) { sprintf(name, "m%ld", i); heaptally_mark(kept = strdup(name)); }')
    for count, kept_count in (200, 200), (15_000, 200):
        lab.heaptally("view", lab.record(program, count).path, "--html", "page.html")
        assert len(set(re.findall(r"at=(m\d+)", " ".join(carried(lab.path / "page.html"))))) == kept_count


def test_size_of_a_source_file(lab):
    text = "#include <stdlib.h>\nint main(void) { return !malloc(9); }\n"
    recording = lab.record(lab.build("a.c", source=text))
    with serve(lab, recording.path) as server:
        lab.write("a.c", text.ljust(16 * MIB))
        assert len(server.source("a.c")["text"]) == 16 * MIB
        lab.write("a.c", text.ljust(16 * MIB + 1))
        assert "limit" in server.source("a.c")["error"]


def test_threads_beyond_the_last_ring(lab):
    """Linux often allows no 32,512 threads, so a limit on the size of files makes the rings fewer."""
    program = lab.build(source=HEAD + """
        pthread_barrier_t all;
        void *work(void *unused) { kept = malloc(1); pthread_barrier_wait(&all); return unused; }
        int main(void) {
            pthread_t threads[100];
            pthread_attr_t small;
            pthread_attr_init(&small);
            pthread_attr_setstacksize(&small, 1 << 16);
            pthread_barrier_init(&all, NULL, 100);
            REPEAT(100) pthread_create(&threads[i], &small, work, NULL);
            REPEAT(100) pthread_join(threads[i], NULL);
        }""")
    lab.run("prlimit", f"--fsize={356 * MIB}", HEAPTALLY, "run", "-q", "-o", "few.tally", program)
    recording = Recording(lab, lab.path / "few.tally")
    note, = [note for note in recording.report["not_seen"] if note["kind"] == "ringless"]
    missing = int(note["text"].split()[0])
    assert 0 < missing < 100 and recording.total("work") == 100 - missing and not recording.report["complete"]


@pytest.fixture(scope="module")
def maker(module_lab):
    """Makes as many resources as its first argument says, each with the second as the format of its text."""
    make = "long make(const char *text)"
    library = module_lab.build("make.c", "-shared", "-fPIC", source=make + "{ static long n; return ++n; }")
    module_lab.heaptally("module", module_lab.write("made.ini", f"[create]\nfunction = {make}\ntext = text"))
    return module_lab.build("maker.c", library, source=HEAD + make + """;
        int main(int argc, char **argv) { REPEAT(atol(argv[1])) sprintf(name, argv[2], i), make(name); }""")


def test_leftovers(lab, maker):
    for count in 100_000, 100_001:
        recording = lab.record(maker, count, "%ld", options=["--track", maker.parent / "made.so"])
        assert recording.total("main", metric="unfreed", options=["--resource", "made"]) == count
        assert sum(row["count"] for row in leftovers(recording, "made")) == 100_000
        assert ("leftover_limit" in notes(recording)) == (count > 100_000)


def test_inherited_leftovers(lab):
    program = build(lab, "REPEAT(997) dup(0); REPEAT(count) { if (!fork()) exit(0); wait(NULL); }")
    recording = lab.record(program, 12, options=["--track", "file"])
    assert sum(row["count"] for row in leftovers(recording, "fd", kind="inherited")) == 10_000
    assert recording.total("main", metric="unfreed", options=["--resource", "fd"]) == 997


def test_text_of_a_resource(lab, maker):
    for length in 511, 512, 4000:
        recording = lab.record(maker, 1, "t" * length, options=["--track", maker.parent / "made.so"])
        assert [row["text"] for row in leftovers(recording, "made")] == ["t" * 511]


def test_path_of_a_descriptor(lab):
    program = build(lab, "open(argv[2], O_RDONLY);")
    for length in 1020, 1021, 4000:
        path = str(lab.path)
        while len(path) < length:
            path += "/" + "p" * (length - len(path) - 1 if length - len(path) < 250 else 200)
        recording = lab.record(program, 0, lab.write(path, ""), options=["--track", "file"])
        row, = leftovers(recording, "fd", kind="created")
        assert row["text"].startswith(path[:1020]) and not row["text"].startswith(path[:1020] + "p")


def test_kinds_of_resource(lab):
    for name, count in ("a", 16), ("b", 15), ("c", 16):
        lab.heaptally("module", lab.write(f"{name}.ini", "".join(
            f"[resource]\nname = {name}{i}\n[create]\nfunction = int {name}{i}(void)\nresource = {name}{i}\n"
            for i in range(count))))
    for second, is_over in ("./b.so", False), ("./c.so", True):
        recording = lab.record("true", options=["--track", f"memory,./a.so,{second}"])
        assert ("resource_limit" in notes(recording)) == is_over
        assert recording.json("--resource", f"{second[2]}14")["heap"]["calls"] == 0


def test_variables_of_a_binary(lab):
    variables = "".join(f"char v{i}[{100 + i // 100}];\n" for i in range(10_100))
    recording = lab.record(lab.build(source=variables + "int main(void) {}"), options=["--track", "globals"])
    module, = [row for row in recording.json("--top", "0")["globals"] if row["binary"].endswith("program")]
    assert {row["name"] for row in module["variables"]} == {f"v{i}" for i in range(100, 10_100)}


def test_length_of_a_symbol(lab):
    def name_of(length):
        symbol = "_ZN" + ("99" + "n" * 99) * 81
        symbol += f"{length - len(symbol) - 3}{'f' * (length - len(symbol) - 3)}Ev"
        assert len(symbol) == length
        program = lab.build("program.c", "-g0", source=HEAD + f"""void named(void) __asm__("{symbol}");
            __attribute__((noinline)) void named(void) {{ kept = malloc(1); }}
            int main(void) {{ named(); }}""")
        stack, = lab.record(program).folded()
        return stack[-1]

    assert name_of(8 * KIB).startswith("n" * 99 + "::")
    assert name_of(8 * KIB + 1).startswith("_ZN99")


def test_contexts_of_sp_rtrace(lab):
    compat = BUILD / "compat"
    flags = f"-I{compat / 'include'}", f"-L{compat / 'lib'}", "-lsp-rtrace1"
    program = lab.build("program.c", *flags, source=HEAD + """
        #include <sp_rtrace_context.h>
        int main(void) { REPEAT(33) {
            sprintf(name, "c%ld", i);
            unsigned context = sp_context_create(name);
            sp_context_enter(context);
            kept = malloc(context ? 1 : 2);
            sp_context_exit(context);
        } }""")
    lab.heaptally("sp-rtrace", "-s", "-m", "-e", "memory", "-o", ".", "-x", program)
    text = lab.heaptally("sp-rtrace-postproc", "-i", *lab.path.glob("*.rtrace")).stdout
    assert re.findall(r"@(\w+) .*malloc\(1\)", text) == [f"{1 << bit:x}" for bit in range(32)]
    assert re.search(r"^\d+\. \[.*\] malloc\(2\)", text, re.MULTILINE)


@pytest.mark.slow
def test_periods_of_sp_rtrace(lab):
    program = build(lab, "REPEAT(count) { kept = malloc(77); heaptally_stop(); heaptally_start(); }")
    lab.heaptally("sp-rtrace", "-s", "-m", "-e", "memory", "-o", ".", "-x", program, 600, cpu_s=60)
    counts = [lab.heaptally("sp-rtrace-postproc", "-i", path).stdout.count("malloc(77)")
              for path in lab.path.glob("*.rtrace")]
    assert sorted(counts) == [1] * 500 + [100]


@pytest.mark.slow
def test_plots_of_sp_rtrace(lab):
    need("gnuplot")
    program = build(lab, "REPEAT(150000) free(kept = malloc(1001 + i % count));")
    for count in 60, 61:
        lab.heaptally("sp-rtrace", "-s", "-m", "-b", "0", "-e", "memory", "-o", ".", "-x", program, count)
        trace, = lab.path.glob("*.rtrace")
        lab.heaptally("sp-rtrace-timeline", "-c", "-g", "-i", trace, "-o", "sizes")
        lab.heaptally("sp-rtrace-timeline", "-l", "-i", trace, "-o", "lives")
        bars, = lab.path.glob("sizes*")
        assert (">1001<" in bars.read_text()) == (count == 60)
        trace.unlink()
