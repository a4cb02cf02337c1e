"""Allocators inside shared libraries, which do not replace malloc."""
import re

import pytest

from harness import HEAPTALLY, MIB
from runtimes import conda

ALLOCATOR = """#include <sys/mman.h>
    #define API __attribute__((visibility(VISIBILITY), noipa))
    API void *ALLOCATE(size_t bytes, long unused) {
        size_t *start = mmap(0, bytes + 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        *start = bytes + 4096;
        return (char *)start + 4096;
    }
    API void RELEASE(char *block) { munmap(block - 4096, *(size_t *)(block - 4096)); }
    void *volatile kept;
    __attribute__((constructor)) static void early(void) { kept = ALLOCATE(7, 0); }
    void use(void) { RELEASE(ALLOCATE(1000, 0)); kept = ALLOCATE(300, 0); }"""
OPENER = """#include <dlfcn.h>\n#include <stdio.h>\n#include <stdlib.h>
    static long mapped_pages(void) {
        long pages = 0;
        FILE *file = fopen("/proc/self/statm", "r");
        return fscanf(file, "%ld", &pages) + fclose(file) + pages;
    }
    int main(int count, char **words) {
        long before = 0;
        for (int i = 0; i < atoi(words[2]); i++) {
            void *library = dlopen(words[1], RTLD_NOW);
            ((void (*)(void))dlsym(library, "use"))();
            dlclose(library);
            before = i == 1 ? mapped_pages() : before;
        }
        printf("%ld", mapped_pages() - before);
    }"""
USES_JEMALLOC = """#include <stddef.h>
    void *mallocx(size_t, int); void dallocx(void *, int); void *volatile kept;
    void use(void) { dallocx(mallocx(1000, 0), 0); kept = mallocx(300, 0); }"""


def library(lab, allocate, release, *flags, visibility="hidden"):
    return lab.build("own.c", "-shared", "-fPIC", f"-DALLOCATE={allocate}", f"-DRELEASE={release}",
                     f'-DVISIBILITY="{visibility}"', *flags, source=ALLOCATOR, output="libown.so")


def figures(recording, *path):
    return tuple(recording.total(*path, metric=metric) for metric in ("calls", "bytes", "unfreed"))


def notes(recording):
    return [note["text"] for note in recording.report["not_seen"]
            if note["kind"] in ("unpatched", "late_malloc", "contradictions")]


@pytest.mark.parametrize("allocate, release, visibility", [
    ("mi_malloc_aligned", "mi_free", "hidden"), ("arrow_mi_malloc_aligned", "arrow_mi_free", "default"),
    ("je_arrow_mallocx", "je_arrow_sdallocx", "hidden"), ("_rjem_malloc", "_rjem_free", "hidden")])
@pytest.mark.parametrize("is_opened", [False, True], ids=["linked", "opened"])
def test_an_allocator_in_a_library_is_recorded_from_its_constructors_on(lab, allocate, release, visibility,
                                                                        is_opened):
    own = library(lab, allocate, release, visibility=visibility)
    if is_opened:
        recording = lab.record(lab.build(source=OPENER), own, "1")
    else:
        recording = lab.record(lab.build("program.c", own, source="void use(void); int main() { use(); }"))
    assert figures(recording, "main", "use") == (2, 1300, 300)
    assert figures(recording, "early") == (1, 7, 7)
    assert not notes(recording)


@pytest.mark.parametrize("allocate, release", [("je_bootstrap_malloc", "je_bootstrap_free"),
                                               ("_mi_malloc", "_mi_free"), ("my_mallocx", "my_free")])
def test_names_that_only_resemble_entry_points_are_left_alone(lab, allocate, release):
    recording = lab.record(lab.build(source=OPENER), library(lab, allocate, release), "1")
    assert recording.total("use") == 0


def test_opening_a_library_again_and_again_leaves_nothing_behind(lab):
    program, own = lab.build(source=OPENER), library(lab, "mi_malloc", "mi_free")
    recording = lab.record(program, own, "200")
    assert figures(recording, "main", "use") == (400, 260_000, 60_000)
    # The agent's ring may grow meanwhile, by 128 pages.
    assert int(recording.stdout) - int(lab.run(program, own, "200").stdout) < 190


def test_a_library_is_patched_before_a_thread_of_its_dependency_can_run_it(lab):
    starter = lab.build("starter.c", "-shared", "-fPIC", "-pthread", output="libstarter.so", source="""
        #include <pthread.h>
        void use(void);
        static void *work(void *unused) { use(); return unused; }
        __attribute__((constructor)) static void start(void) {
            pthread_t thread;
            pthread_create(&thread, 0, work, 0), pthread_join(thread, 0);
        }""")
    own = library(lab, "mi_malloc", "mi_free", "-Wl,--no-as-needed", starter)
    assert figures(lab.record(lab.build(source=OPENER), own, "1"), "work", "use") == (2, 1300, 300)


def test_a_shared_jemalloc_that_does_not_replace_malloc_is_recorded(lab):
    user = lab.build("user.c", "-shared", "-fPIC", "-ljemalloc", source=USES_JEMALLOC, output="libuser.so")
    recording = lab.record(lab.build("program.c", user, source="void use(void); int main() { use(); }"))
    assert figures(recording, "main", "use") == (2, 1300, 300)
    assert not notes(recording)


def test_a_leak_scan_says_that_it_can_miss_leaks_in_a_librarys_allocator(lab):
    own = library(lab, "mi_malloc", "mi_free")
    program = lab.build("program.c", own, source="void use(void); int main() { use(); }")
    recording = lab.record(program, options=("--leaks",))
    assert "leaks_allocator" in [note["kind"] for note in recording.report["not_seen"]]
    assert "it can miss leaks" in " ".join(recording.text("--show", "summary").split())


def test_a_stripped_library_with_a_hidden_allocator_is_named(lab):
    user = lab.build("user.c", "-shared", "-fPIC", "-l:libjemalloc_pic.a", "-lm", "-Wl,--exclude-libs,ALL",
                     "-s", source=USES_JEMALLOC, output="libuser.so")
    recording = lab.record(lab.build("program.c", user, source="void use(void); int main() { use(); }"))
    assert "libuser.so seems to have jemalloc linked in" in notes(recording)[0]


def test_a_program_that_only_names_an_allocator_is_not_said_to_have_it(lab):
    program = lab.build(source="""#include <stdio.h>
        int main(void) { return puts("<jemalloc>: , mimalloc: error: , tcmalloc: large alloc") < 0; }""")
    assert not notes(lab.record(program))


def test_a_recording_within_a_recording_is_named(lab):
    recording = lab.record(HEAPTALLY, "run", "-q", "-o", "inner.tally", "true")
    assert [note["kind"] for note in recording.report["not_seen"] if note["kind"] != "names"] == [
        "inner_recording"]


@pytest.mark.slow
@pytest.mark.parametrize("pool", ["mimalloc", "jemalloc"])
def test_the_buffers_of_pyarrow_go_to_the_python_function_that_made_them(lab, pool):
    script = lab.write("job.py", """import pyarrow
def load():
    return [pyarrow.allocate_buffer(10 << 20) for _ in range(5)]
kept = load()""")
    recording = lab.record(conda("python-data", "python"), script, env={"ARROW_DEFAULT_MEMORY_POOL": pool})
    assert recording.total("load", metric="peak") == pytest.approx(50 * MIB, abs=10_000)
    assert not notes(recording)


@pytest.mark.slow
def test_the_heap_of_redis_is_what_redis_counts(lab):
    server = conda("redis", "redis-server")
    script = lab.write("load.sh", f"""{server} --port 0 --unixsocket s --save '' >log &
        cli="{conda("redis", "redis-cli")} -s s"
        until $cli ping >/dev/null 2>&1; do sleep 0.1; done
        $cli eval "for i = 1, 50000 do redis.call('set', i, string.rep('x', 500)) end" 0 >/dev/null
        $cli info memory; $cli shutdown nosave; wait""")
    recording = lab.record("sh", script)
    used = int(re.search(r"used_memory:(\d+)", recording.stdout)[1])
    # Redis counts the sizes that jemalloc rounds up to.
    recorded = recording.total(metric="unfreed", options=["--process", "redis-server"])
    assert 0.75 * used < recorded < 1.05 * used
    assert not [note for note in notes(recording) if "still live" in note]
