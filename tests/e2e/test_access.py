"""--access, on programs that are rebuilt with the flags that heaptally prints."""
import json

import pytest

from harness import MIB, ROOT, need

SOURCE = r"""
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#define APART __attribute__((noinline))
void *volatile kept;
volatile long sink;
APART void counted(void)
{
    volatile int *numbers = malloc(4000);
    for (int i = 0; i < 1000; i++) numbers[i] = i;
    for (int i = 0; i < 3000; i++) numbers[i % 1000] += 1;
    free((void *)numbers);
}
APART void copied(void)
{
    char *text = memset(kept = malloc(1 << 20), 'a', 99);
    text[99] = 0;
    sink = strlen(text);
}
APART void logged(void) { for (int i = 0; i < 10; i++) free(memset(kept = malloc(64), 1, 64)); }
APART void reserved(void) { free(kept = malloc(5000)); }
APART void *bump(void *counter)
{
    for (int i = 0; i < 100000; i++) atomic_fetch_add((atomic_long *)counter, 1);
    return NULL;
}
APART void shared(void)
{
    atomic_long *counter = calloc(1, sizeof *counter);
    pthread_t thread;
    pthread_create(&thread, NULL, bump, counter);
    bump(counter);
    pthread_join(thread, NULL);
    if (atomic_load(counter) != 200000) abort();
}
APART void input(int frees_early)
{
    char *buffer = memset(kept = malloc(16 << 20), 1, 16 << 20);
    sink = buffer[5];
    if (frees_early) free(buffer);
    usleep(400000);
    if (!frees_early) free(buffer);
}
int main(int count, char **words)
{
    if (count > 1) input(*words[1] == 'e');
    else counted(), copied(), logged(), reserved(), shared();
    return 0;
}
"""


def flags(lab, compiler):
    need(compiler)
    return lab.heaptally("access-flags", compiler).stdout.split()


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_counts_are_exact(lab, compiler):
    program = lab.build("program.c", "-Werror", *flags(lab, compiler), source=SOURCE, compiler=compiler)
    lab.run(program)
    recording = lab.record(program, options=["--access"], quiet=False)
    found = {name: [recording.total(name, metric=metric) for metric in ("read", "written", "unread")]
             for name in ("counted", "copied", "logged", "reserved", "shared")}
    assert found == {"counted": [12000, 16000, 0], "copied": [100, 100, 0], "logged": [0, 640, 640],
                     "reserved": [0, 0, 0], "shared": [1600008, 1600000, 0]}
    assert "Use by rebuilt code" in recording.stderr


def test_memory_held_after_its_last_use_is_found(lab):
    program = lab.build("program.c", *flags(lab, "gcc"), source=SOURCE)
    late, early = (lab.record(program, when, options=["--access"]).report for when in ("late", "early"))
    assert [(row["kind"], row["function"]) for row in late["findings"]] == [("idle", "input")]
    assert early["findings"] == []
    assert early["heap"]["idle"] < 4 * MIB < late["heap"]["idle"]


def test_a_program_that_was_not_rebuilt_is_told_so(lab):
    recording = lab.record("ls", options=["--access"], quiet=False)
    assert "access-flags" in recording.stderr
    lab.heaptally("report", recording.path, "--metric", "read", status=2)


@pytest.mark.parametrize("compiler", ["g++", pytest.param("clang++", marks=pytest.mark.slow)])
def test_agrees_with_dhat(lab, compiler):
    need("valgrind")
    rebuilt = lab.build(ROOT / "bench/workloads/access.cpp", "-gdwarf-4", *flags(lab, compiler),
                        compiler=compiler)
    heap = lab.record(rebuilt, 100, options=["--access"]).report["heap"]
    lab.run("valgrind", "--tool=dhat", "--dhat-out-file=dhat.json", rebuilt, 100)
    points = json.loads((lab.path / "dhat.json").read_text())["pps"]
    assert heap["read"] == pytest.approx(sum(point["rb"] for point in points), rel=0.01)
    assert heap["written"] == pytest.approx(sum(point["wb"] for point in points), rel=0.01)


def test_what_a_forked_child_reads_is_read(lab):
    program = lab.build("program.c", *flags(lab, "gcc"), source="""#include <stdlib.h>\n#include <sys/wait.h>
        #include <unistd.h>
        volatile int *table, *spare;
        __attribute__((noinline)) void build(void) { table = malloc(400); }
        __attribute__((noinline)) void waste(void) { spare = malloc(40), *spare = 1; }
        int main(void) {
            build(), waste();
            for (int i = 0; i < 100; i++) table[i] = i;
            for (int child = 0; child < 2; child++, wait(0))
                if (!fork()) { for (int i = 0; i < 100; i++) table[i]; exit(0); }
        }""")
    recording = lab.record(program, options=["--access"])
    found = {name: [recording.total(name, metric=metric) for metric in ("read", "written", "unread")]
             for name in ("build", "waste")}
    assert found == {"build": [800, 400, 0], "waste": [0, 4, 40]}
