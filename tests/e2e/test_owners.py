"""Who had the resident memory, and on what evidence the ledger names its parts."""
import ctypes.util
from mmap import PAGESIZE as PAGE_BYTES

import pytest

from harness import MIB, SANITIZER, need


def near(mebibytes, within=1):
    return pytest.approx(mebibytes * MIB, abs=within * MIB)


def large_owners(report):
    return {owner["function"]: (owner["part"], owner["resident"])
            for owner in report["owners"] if owner["resident"] > 3 * MIB}


@pytest.fixture
def program(lab):
    lab.write("data.bin", b"x" * 16 * MIB)
    return lab.build("owners.c", "-D_GNU_SOURCE", "-ldl")


EACH = {"map_table": ("mappings", near(40)), "map_index": ("mappings", near(30)),
        "map_queue": ("shared", near(20)), "data.bin": ("files", near(16)), "read_config": ("live", near(10))}


@pytest.mark.parametrize("mode, options", [("each", []), ("forked", []), ("each", ["--sample", "64K"]),
                                           ("each", ["--track", "memory,mapping,shmposix"])])
def test_mappings_files_and_blocks_are_in_one_table(lab, program, mode, options):
    recording = lab.record(program, mode, options=options)
    assert large_owners(recording.report) == EACH
    assert list(large_owners(recording.report)) == list(EACH)
    assert "map_table" in recording.text("--show", "summary")


def test_pages_has_the_same_owners(lab, program):
    owners = large_owners(lab.record(program, "each", options=["--pages"]).report)
    assert owners == {**EACH, "read_config": ("mappings", near(10))}


def test_owners_follow_selectors_and_survive_a_merge(lab, program):
    first, second = lab.record(program, "each"), lab.record(program, "each")
    assert list(large_owners(first.json("--focus", "map_index"))) == ["map_index"]
    lab.heaptally("merge", first.path, second.path, "-o", "both.tally")
    first.path = lab.path / "both.tally"
    assert large_owners(first.json())["map_table"] == ("mappings", near(80))


def test_mappings_that_nobody_asked_for_stay_out_of_other_reports(lab, program):
    recording = lab.record(program, "each", options=["--log"])
    assert [resource["name"] for resource in recording.report["resources"]] == ["memory"]
    assert not recording.report.get("mappings")
    assert "mmap" not in lab.heaptally("log", recording.path.with_suffix(".tlog")).stdout
    assert recording.total("map_table", metric="peak", options=["--resource", "mapping"]) == 40 * MIB


@pytest.mark.parametrize("mode, part", [("arena", "mappings"), ("raw", "unexplained")])
def test_a_mapping_beside_an_arena_is_not_that_arenas_free_memory(lab, program, mode, part):
    ledger = lab.record(program, mode).report["resident"]["at_end"]
    assert (ledger[part], ledger["kept"]) == (near(128), near(0))


def test_a_librarys_zeroed_variables_are_globals_at_any_size(lab):
    lab.build("big.c", "-shared", "-fPIC", source="char big[24 << 20];", output="libbig.so")
    program = lab.build("opener.c", "-ldl", source="""#include <dlfcn.h>
        #include <string.h>
        int main(void) { memset(dlsym(dlopen("./libbig.so", RTLD_NOW), "big"), 1, 24 << 20); }""")
    assert lab.record(program).report["resident"]["at_end"]["globals"] == near(24)


def test_lazily_freed_pages_are_shown(lab, program):
    recording = lab.record(program, "lazy")
    assert recording.report["resident"]["at_end"]["lazy_free"] == near(24)
    assert "lazily freed" in recording.text("--show", "summary")


def test_many_mappings_are_each_accounted_for(lab):
    program = lab.build(source="""#include <sys/mman.h>
        static char *all[100000];
        int main(void) {
            for (int i = 0; i < 100000; i++) all[i] = mmap(0, 4096, 3, MAP_PRIVATE | MAP_ANON, -1, 0);
            for (int i = 0; i < 99000; i++) munmap(all[i], 4096);
        }""")
    unfreed = lab.record(program).total("main", metric="unfreed", options=["--resource", "mapping"])
    assert unfreed == 1000 * PAGE_BYTES


POOL = """
#include <sys/mman.h>
static char *next, *end;
static void grow(void) { end = (next = mmap(0, 4 << 20, 3, MAP_PRIVATE | MAP_ANON, -1, 0)) + (4 << 20); }
void *foo_get(void) { if (next == end) grow(); return (next += 1 << 20) - (1 << 20); }
"""
POOL_USER = """
#include <string.h>
void *foo_get(void);
__attribute__((noipa)) void load(void) { for (int i = 0; i < 32; i++) memset(foo_get(), 1, 1 << 20); }
__attribute__((noipa)) void sort(void) { for (int i = 0; i < 16; i++) memset(foo_get(), 1, 1 << 20); }
int main(void) { load(); sort(); }
"""


@pytest.mark.parametrize("flags, options", [([], []), (["-s"], []), ([], ["--pages"])])
def test_an_unknown_pool_goes_to_the_callers_that_grew_it(lab, flags, options):
    lab.build("foo.c", "-shared", "-fPIC", *flags, source=POOL, output="libfoo.so")
    user = lab.build("user.c", "-L.", "-lfoo", "-Wl,-rpath,$ORIGIN", source=POOL_USER)
    report = lab.record(user, options=options).report
    assert large_owners(report) == {"load": ("mappings", near(32)), "sort": ("mappings", near(16))}
    assert report["owners"][0]["note"] == "grew the pool of libfoo.so"


#: The library, and its remedy as a setting and as a call.
ALLOCATORS = {
    "jemalloc": ("jemalloc", {"MALLOC_CONF": "dirty_decay_ms:0,muzzy_decay_ms:0"}, "mallctl"),
    "mimalloc": ("mimalloc", {"MIMALLOC_PURGE_DELAY": "0", "MIMALLOC_DECOMMIT_DELAY": "0"}, "mi_collect"),
    "tcmalloc": ("tcmalloc_minimal", {"TCMALLOC_AGGRESSIVE_DECOMMIT": "1"},
                 "MallocExtension_ReleaseFreeMemory"),
}


@pytest.mark.parametrize("name", ALLOCATORS)
def test_each_allocator_has_its_own_name_and_remedies_that_work(lab, name):
    library, settings, function = ALLOCATORS[name]
    file = ctypes.util.find_library(library)
    if not file:
        pytest.skip(f"needs lib{library}")
    program = lab.build("owners.c", "-D_GNU_SOURCE", "-ldl", "-Wl,--no-as-needed", f"-l:{file}")
    recording = lab.record(program, "freed")
    ledger = recording.report["resident"]["at_end"]
    assert (ledger["kept_by"], ledger["returnable"]) == (name, 0)
    assert ledger["kept"] > 40 * MIB and ledger["unexplained"] + ledger["mappings"] < 4 * MIB
    assert f"kept by {name}" in recording.text() and "malloc_trim" not in recording.text()

    [finding] = recording.report["findings"]
    assert function in finding["remedy"]
    assert all(f"{variable}={value}" in finding["remedy"] for variable, value in settings.items())
    for mended in lab.record(program, "freed", env=settings), lab.record(program, "freed", function):
        assert mended.report["resident"]["at_end"]["total"] < ledger["total"] - finding["bytes"] * 0.8
        assert not mended.report["findings"]


def test_no_purge_is_advised_where_live_blocks_are_in_every_run(lab):
    file = ctypes.util.find_library("mimalloc") or pytest.skip("needs libmimalloc")
    program = lab.build("scattered.c", "-Wl,--no-as-needed", f"-l:{file}", source="""#include <stdlib.h>
        #include <string.h>
        #include <unistd.h>
        static void *all[600];
        int main(void) {
            for (int i = 0; i < 600; i++) all[i] = memset(malloc(100000), 1, 100000);
            for (int i = 0; i < 600; i++) if (i % 20) free(all[i]);
            usleep(300000);
        }""")
    assert [finding["kind"] for finding in lab.record(program).report["findings"]] == ["pinned"]


@pytest.mark.skipif(bool(SANITIZER), reason="the agent is built with a sanitizer")
def test_a_sanitizers_heap_is_neither_stacks_nor_freed_memory(lab):
    source = """#include <vector>
        int main() { for (int i = 0; i < 40000; i++) new std::vector<char>(1000, 1); }"""
    program = lab.build("vectors.cpp", "-fsanitize=address", "-O0", source=source)
    report = lab.record(program, env={"ASAN_OPTIONS": "detect_leaks=0"}).report
    ledger = report["resident"]["at_peak"]
    assert ledger["stacks"] + ledger["kept"] < MIB
    assert "sanitizer" in report["owners"][0]["function"]


@pytest.mark.slow
@pytest.mark.parametrize("options", [[], ["--pages"]])
@pytest.mark.parametrize("tool, name, source, heap", [
    ("java", "Fill.java", """public class Fill { public static void main(String[] a) {
        byte[][] all = new byte[2000][100000];
        for (byte[] each : all) java.util.Arrays.fill(each, (byte) 1); } }""", "Java heap"),
    ("node", "fill.js", "const all = []; for (let i = 0; i < 2e6; i++) all.push({ i, name: 's' + i });",
     "JavaScript heap (V8)"),
])
def test_a_collected_heap_is_named_and_no_function_holds_it(lab, tool, name, source, heap, options):
    need(tool)
    report = lab.record(tool, lab.write(name, source), options=options).report
    assert report["owners"][0]["function"] == heap
    assert report["owners"][0]["resident"] > report["resident"]["peak"] / 2
    assert report["resident"]["at_peak"]["unexplained"] < report["resident"]["peak"] / 20
