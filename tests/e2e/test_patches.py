"""Allocators linked into the program, and --wrap."""
import platform
import re
from pathlib import Path

import pytest

from harness import PROGRAMS, need

POOL = PROGRAMS / "patches/pool.c"
POOL_USER = "void use_pool(void);\nint main(void) { use_pool(); return 0; }"
JEMALLOC = ["-l:libjemalloc_pic.a", "-lm"]
HIDDEN = "-Wl,--exclude-libs,ALL"
CXX = """#include <cstdlib>\n#include <cstring>\n#include <new>
    void *volatile kept;
    __attribute__((noipa)) void site() {
        delete[] (char *)(kept = new char[1]);
        kept = realloc(calloc(2, 10), 300);
        try { kept = new char[(size_t)kept << 12 | 1ul << 62]; } catch (const std::bad_alloc &) {}
        delete (long *)(kept = new long);
    }
    int main() { site(); }"""


def figures(recording, *path):
    return tuple(recording.total(*path, metric=metric) for metric in ("calls", "bytes", "unfreed"))


def notes(recording, kind):
    return [note["text"] for note in recording.report["not_seen"] if note["kind"] == kind]


@pytest.mark.parametrize("flags", [
    JEMALLOC, [*JEMALLOC, HIDDEN], [*JEMALLOC, "-no-pie"], [*JEMALLOC, "-s", "-rdynamic"],
    ["-l:libtcmalloc_minimal.a"],
], ids=["jemalloc", "hidden", "non_pie", "stripped", "tcmalloc"])
def test_a_linked_allocator_counts_each_call_once_with_its_operators(lab, flags):
    recording = lab.record(lab.build("program.cpp", *flags, source=CXX))
    exception_bytes = recording.total("site", "__cxa_allocate_exception")
    assert figures(recording, "main", "site") == (4 + bool(exception_bytes), 329 + exception_bytes, 300)
    assert not notes(recording, "unpatched") + notes(recording, "own_malloc") + notes(recording, "jump")


def test_what_libraries_allocate_before_the_program_starts_is_seen(lab):
    library = lab.build("early.c", "-shared", "-fPIC", output="libearly.so", source="""#include <stdlib.h>
        void *kept; __attribute__((constructor)) static void early(void) { kept = malloc(123); }""")
    program = lab.build("program.c", library, *JEMALLOC, source="""#include <stdlib.h>
        extern void *kept; int main(void) { free(kept); return 0; }""")
    assert figures(lab.record(program), "early") == (1, 123, 0)


def test_a_malloc_that_calls_libcs_counts_once_also_when_sampled(lab):
    program = lab.build(source="""#include <stddef.h>
        void *__libc_malloc(size_t); void __libc_free(void *);
        __attribute__((noinline)) void *malloc(size_t size) { return __libc_malloc(size); }
        __attribute__((noinline)) void free(void *block) { __libc_free(block); }
        int main(void) { for (int i = 0; i < 100000; i++) free(malloc(100)); return 0; }""")
    assert figures(lab.record(program), "main") == (100_000, 10_000_000, 0)
    sampled = lab.record(program, options=["--sample", "4K", "--seed", "1"])
    assert sampled.total("main") == pytest.approx(10_000_000, rel=0.1)


@pytest.mark.parametrize("prefix", ["mi_", "je_", "_rjem_"])
def test_prefixed_allocators_need_no_option(lab, prefix):
    renamed = lab.write("renamed.c", re.sub(r"\bpool_", prefix, POOL.read_text()))
    recording = lab.record(lab.build("program.c", renamed, source=POOL_USER))
    assert figures(recording, "main", "use_pool") == (4, 4321, 300)


def test_a_linked_function_may_copy_a_string_or_have_six_arguments(lab):
    recording = lab.record(lab.build(source="""#include <stdlib.h>\n#include <string.h>
        #define API __attribute__((noipa))
        API void *mi_malloc(size_t size) { return malloc(size + 8); }
        API void mi_free(void *block) { free(block); }
        API char *mi_strdup(const char *text) { return strcpy(malloc(64), text); }
        API void *mi_heap_recalloc_aligned_at(long heap, void *old, long count, long size, long a, long at)
        { return at == 77 ? realloc(old, count * size + 8) : 0; }
        int main(void) { return !mi_heap_recalloc_aligned_at(0, mi_strdup("four"), 3, 100, 1, 77); }"""))
    assert figures(recording, "main") == (2, 305, 300)


def test_a_global_allocator_of_rust_is_found(lab):
    need("rustc")
    lab.run("rustc", "-g", PROGRAMS / "patches/allocator.rs")
    recording = lab.record("./allocator")
    assert figures(recording, "allocator::site") == (3, 1320, 300)
    assert "inlined" in notes(recording, "unpatched")[0]


@pytest.mark.parametrize("name, flags", [("jemalloc", JEMALLOC), ("tcmalloc", ["-l:libtcmalloc_minimal.a"])])
def test_a_stripped_program_with_a_hidden_allocator_is_pointed_out(lab, name, flags):
    recording = lab.record(lab.build("program.cpp", *flags, HIDDEN, "-s", source=CXX))
    assert f"seems to have {name} linked in" in notes(recording, "unpatched")[0]


def test_a_hidden_allocator_is_pointed_out_in_a_program_that_exports_nothing(lab):
    source = "#include <stdlib.h>\nvoid *volatile kept;\nint main(void) { return !(kept = malloc(1)); }"
    recording = lab.record(lab.build("program.c", *JEMALLOC, HIDDEN, "-no-pie", "-s", source=source))
    assert "seems to have jemalloc linked in" in notes(recording, "unpatched")[0]


@pytest.mark.parametrize("options", [
    ["--wrap-prefix", "pool_"],
    ["--wrap", "malloc:pool_malloc,free:pool_free", "--wrap", "calloc:pool_calloc, realloc:pool_realloc",
     "--wrap", "posix_memalign:pool_posix_memalign"],
], ids=["prefix", "functions"])
@pytest.mark.parametrize("place", ["program", "library", "opened_twice"])
def test_wrapped_functions_are_recorded_wherever_they_are(lab, options, place):
    library = lab.build("patches/pool.c", "-shared", "-fPIC", "-Wl,-Bsymbolic", output="libpool.so")
    times = 2 if place == "opened_twice" else 1
    if place == "opened_twice":
        # The mapping takes the first copy's place, so the second one's arena is elsewhere.
        program = lab.build(source=f"""#include <dlfcn.h>\n#include <sys/mman.h>
            int main(void) {{
                for (int i = 0; i < 2; i++) {{
                    void *library = dlopen("{library}", RTLD_NOW);
                    ((void (*)(void))dlsym(library, "use_pool"))();
                    dlclose(library);
                    mmap(0, 1 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
                }}
            }}""")
    else:
        program = lab.build("program.c", POOL if place == "program" else library, source=POOL_USER)
    recording = lab.record(program, options=options)
    assert figures(recording, "main", "use_pool") == (4 * times, 4321 * times, 300 * times)
    assert not notes(recording, "unpatched") + notes(recording, "not_wrapped")


def test_a_wrapped_function_gets_all_its_arguments_and_may_throw(lab):
    program = lab.build("program.cpp", source="""#include <cstdlib>
        extern "C" __attribute__((noipa))
        void *get(size_t size, int b, int c, int d, int e, int f, int g, double h) {
            if (b + c + d + e + f + g + h != 7.5) throw 1;
            return malloc(size + 16);
        }
        int main() {
            free(get(100, 1, 1, 1, 1, 1, 2, 0.5));
            try { get(1, 0, 0, 0, 0, 0, 0, 0); } catch (int) { return !get(20, 2, 1, 1, 1, 1, 1, 0.5); }
            return 1;
        }""")
    recording = lab.record(program, options=["--wrap", "malloc:get"])
    assert figures(recording, "main") == (2, 120, 20)
    assert not notes(recording, "jump")


def test_wrapped_mapping_functions_count_once_as_mappings(lab):
    program = lab.build(source="""#define _GNU_SOURCE
        #include <sys/mman.h>\n#include <sys/syscall.h>\n#include <unistd.h>
        #define NOINLINE __attribute__((noipa))
        NOINLINE void *get(void *a, size_t b, int c, int d, int e, long f) { return mmap(a, b, c, d, e, f); }
        NOINLINE void *move(void *a, size_t b, size_t c, int d)
        { return (void *)syscall(SYS_mremap, a, b, c, d); }
        NOINLINE int put(void *a, size_t b) { return syscall(SYS_munmap, a, b); }
        int main(void) {
            void *range = get(0, 1 << 16, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            return put(move(range, 1 << 16, 4 << 16, MREMAP_MAYMOVE), 1 << 16);
        }""")
    recording = lab.record(program, options=["--track=mapping", "--wrap=mmap:get,mremap:move,munmap:put"])
    totals = [recording.total("main", metric=metric, options=("--resource", "mapping"))
              for metric in ("calls", "unfreed")]
    assert totals == [2, 3 << 16]


@pytest.fixture
def entries(lab):
    def record(body, *options):
        names = set(re.findall(r"(\w+)\(\d", body))
        source = "".join(f"char *{name}(long);\n" for name in names) + """
            char *take(long size) { static char arena[9999], *next = arena; return (next += size) - size; }
            int main(void) { %s }""" % body
        program = lab.build("program.c", PROGRAMS / f"patches/entries_{platform.machine()}.S", source=source)
        return lab.record(program, options=options)
    return record


def test_jumps_calls_and_relative_operands_are_moved(entries):
    assembly = (PROGRAMS / f"patches/entries_{platform.machine()}.S").read_text()
    names = re.findall(r"function (starts_with_\w+)", assembly)
    calls = "".join(f"if (!{name}({1 << index})) return 1;" for index, name in enumerate(names))
    recording = entries(calls, *[f"--wrap=malloc:{name}" for name in names])
    assert figures(recording, "main") == (len(names), 2**len(names) - 1, 2**len(names) - 1)


def test_registers_that_the_function_spares_are_kept(entries):
    recording = entries("return (long)counts_on_registers(0) != 77;", "--wrap=malloc:frugal")
    assert figures(recording, "main", "counts_on_registers") == (1, 7, 7)


@pytest.mark.skipif(" sve " not in Path("/proc/cpuinfo").read_text(), reason="needs Arm's scalable vectors")
def test_scalable_vectors_that_the_function_spares_are_kept(entries):
    recording = entries("return counts_on_scalable_registers(7) != 0;", "--wrap=malloc:frugal")
    assert figures(recording, "main", "counts_on_scalable_registers") == (1, 7, 7)


def test_unsafe_patches_are_refused_with_the_reason(entries):
    recording = entries("return !loops_to_its_start(1) || !has_no_room(2) || !starts_with_jump(4);",
                        "--wrap=malloc:loops_to_its_start,malloc:has_no_room,malloc:starts_with_jump")
    assert figures(recording, "main") == (1, 4, 4)
    looping, crowded = notes(recording, "unpatched")
    assert "loops_to_its_start could not be patched, because it jumps back" in looping
    assert "has_no_room could not be patched, because another function starts" in crowded


def test_blocks_whose_frees_cannot_be_seen_are_not_shown_as_leaks(entries):
    recording = entries("return !starts_with_jump(4);", "--wrap=malloc:starts_with_jump,free:has_no_room")
    assert figures(recording, "main") == (0, 0, 0)
    assert "were not recorded either" in notes(recording, "unpatched")[0]


def test_names_that_no_file_has_are_reported(lab):
    recording = lab.record("true", options=["--wrap", "malloc:missing", "--wrap-prefix", "absent_"])
    function, prefix = notes(recording, "not_wrapped")
    assert "missing" in function and "absent_" in prefix


@pytest.mark.parametrize("wrap, complaint", [("pool_get", "not TYPE:SYMBOL"), ("malloc:", "not TYPE:SYMBOL"),
                                             ("alloc:get", "'alloc' is not a type"),
                                             ("malloc:get,free:get", "two types"), ("mmap:get", "--track")])
def test_a_bad_wrap_is_refused_before_the_program_runs(lab, wrap, complaint):
    assert complaint in lab.heaptally("run", "--wrap", wrap, "--", "touch", "ran", status=125).stderr
    assert not (lab.path / "ran").exists()


@pytest.mark.slow
def test_the_peak_of_rustc_is_near_massifs(lab):
    need("rustc", "valgrind")
    rustc = Path(lab.run("rustc", "--print", "sysroot").stdout.strip()) / "bin/rustc"
    command = [rustc, "--emit=metadata", PROGRAMS / "patches/allocator.rs"]
    recording = lab.record(*command)
    lab.run("valgrind", "--tool=massif", "--depth=1", "--peak-inaccuracy=0.1", "--massif-out-file=massif",
            *command)
    peak = max(map(int, re.findall(r"mem_heap_B=(\d+)", (lab.path / "massif").read_text())))
    assert recording.report["heap"]["peak"] == pytest.approx(peak, rel=0.1)
    assert any("rustc_interface" in frame for stack in recording.folded("peak") for frame in stack)


@pytest.mark.parametrize("flags, words", [
    (["-O2"], "inlined malloc into main"), (["-O2", "-flto", "-rdynamic"], "inlined malloc into main"),
    (["-O2", "-g0"], "If the compiler has inlined it"), (["-O2", "-fno-inline"], None),
], ids=["inlined", "link_time", "unknown", "called"])
def test_an_inlined_allocator_is_pointed_out(lab, flags, words):
    program = lab.build("program.c", *flags, source="""#include <stddef.h>
        static char space[1 << 20]; static size_t used; void *volatile kept;
        void *malloc(size_t size) { used += (size + 15) & -16; return space + sizeof space - used; }
        void free(void *block) { kept = block; }
        void *calloc(size_t count, size_t size) { return malloc(count * size); }
        int main(void) { for (int i = 0; i < 100; i++) kept = malloc(1000); return 0; }""")
    found = notes(lab.record(program), "unpatched")
    assert words in found[0] if words else not found
