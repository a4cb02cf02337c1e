"""`run --holders` on C, C++, Rust and Fortran: the types of blocks, and the paths that keep them."""
import re

import pytest

from harness import HEAPTALLY, PROGRAMS, Recording, need
from runtimes import CONDA, conda, notes

#: The programs keep payloads of this size, and far less in all that is around them.
PAYLOAD = 100_000
slow = pytest.mark.slow

CONTAINERS = {
    "store->vector[*]->data": 4, "store->deque[*]->data": 5, "store->list[*].data": 6,
    "store->forward[*]->data": 7, "store->map[*]->data": 8, "store->set[*]": 9, "store->table[*]->data": 10,
    "store->maybe->data": 1, "store->either->data": 1, "store->tuple->data": 1, "store->pair.second->data": 1,
    "store->callback": 1, "store->apart->data": 1, "store->array[*].data": 3, "store->named->points": 1,
    "store->inner[*].data": 2, "work():jobs[*].data": 11, "per_thread[*].data": 12,
    "main():pending[*].data": 13, "[lost]": 60,
}
COLLECTIONS = {
    "STORE.vector[*].data": 4, "STORE.deque[*].data": 5, "STORE.table[*].data": 6, "STORE.names[*]": 7,
    "STORE.tree[*].data": 8, "STORE.plugins[*].frames.data": 9, "STORE.shared.frames.data": 1,
    "STORE.slice[*].data": 3, "STORE.text": 1, "STORE.messages[*].Text.0": 1,
    "STORE.messages[*].File.body.data": 1, "STORE.locked.data": 1, "SCRATCH[*].data": 14,
    "main():pending[*].data": 13,
}


def record(lab, *command):
    return lab.record(*command, options=["--holders"])


def payloads(report):
    return {holder["path"]: holder["retained"] // PAYLOAD for holder in report["holders"]}


def blocks(report):
    return {row["name"]: row["blocks"] for row in report["types"]}


def cycles(report):
    return "\n".join(finding["text"] for finding in report["findings"] if finding["kind"] == "cycle")


def includes(found, expected):
    assert {key: found.get(key) for key in expected} == expected


def check_containers(lab, program):
    recording = record(lab, program)
    report = recording.json("--top", "0", "--at", "full")
    includes(payloads(report), CONTAINERS)
    includes(blocks(report), {"Store": 1, "Tree": 40, "Widget": 20, "art::Mesh<unsigned long>": 1,
                              "node of std::map<int, std::unique_ptr<Payload>>": 8,
                              "text of std::string": 9})
    # Plain pointers, iterators and weak_ptrs lead to some of the same payloads.
    assert not [holder["path"] for holder in report["holders"] if holder["shared"]]
    assert "Tree::children[*] and Tree::parent" in cycles(report) and "Widget::on_click" in cycles(report)
    assert not notes(recording) & {"holders_damaged", "holders_debug_info"}


@pytest.mark.parametrize("compiler, flags", [
    ("g++", "-O2"),
    pytest.param("g++", "-O0", marks=slow),
    pytest.param("g++", "-gdwarf-4 -no-pie -fno-rtti", marks=slow),
    pytest.param("g++", "-gsplit-dwarf", marks=slow),
    pytest.param("g++", "-fdebug-types-section", marks=slow),
    pytest.param("clang++", "-O2", marks=slow),
    pytest.param("clang++", "-O0", marks=slow),
])
def test_paths_go_through_the_containers_of_libstdcxx(lab, compiler, flags):
    need(compiler)
    program = lab.build("holders/containers.cpp", "-std=c++17", *flags.split(), compiler=compiler)
    check_containers(lab, program)


@slow
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_paths_go_through_the_containers_of_libcxx(lab, level):
    check_containers(lab, lab.build("holders/containers.cpp", "-std=c++17", "-stdlib=libc++", level,
                                    f"-Wl,-rpath,{CONDA}/libcxx/lib", compiler=conda("libcxx", "clang++")))


@slow
def test_a_forked_child_holds_its_own_blocks_through_inherited_ones(lab):
    report = record(lab, lab.build("holders/containers.cpp", "-std=c++17", "-O0"), "fork").json("--top", "0")
    assert payloads(report)["store->map[*]->data"] == 8 + 30  # The parent's eight count once.


@slow
def test_a_stripped_program_has_its_classes_and_is_told_what_it_lacks(lab):
    recording = record(lab, lab.build("holders/containers.cpp", "-std=c++17", "-O1", "-g0", "-s"))
    report = recording.json("--top", "0")
    includes(blocks(report), {"Tree": 40, "Widget": 20, "art::Mesh<unsigned long>": 1})
    assert {row["evidence"] for row in report["types"]} == {"vtable", "content"}
    assert "Tree" in cycles(report)
    assert "holders_debug_info" in notes(recording)


@pytest.mark.parametrize("size, is_noted", [(1000, False), (4_000_000, True)])
def test_debug_information_is_asked_for_only_where_it_could_matter(lab, size, is_noted):
    source = f"#include <stdlib.h>\nvoid *kept;\nint main(void) {{ kept = malloc({size}); }}\n"
    recording = record(lab, lab.build("plain.c", "-g0", source=source))
    assert ("holders_debug_info" in notes(recording)) == is_noted


@pytest.mark.parametrize("compiler, level", [("gcc", "-O2"), ("gcc", "-O0"), ("clang", "-O0")])
def test_c_structs_are_followed_and_no_type_is_guessed(lab, compiler, level):
    need(compiler)
    report = record(lab, lab.build("holders/structs.c", level, compiler=compiler)).json("--top", "0")
    found = payloads(report)
    includes(found, {"app.queue[*]->value": 4, "app.buckets[*]->value": 5, "app.grid->rows[*]": 6,
                     "app.tree[*]->weights": 7, "app.pet": 1, "app.base->name": 1, "app.opaque": 1})
    assert [count for path, count in found.items() if path.endswith("in_slab->value")] == [8]
    # One more `entry *` points to a block that is too small for it, and only the program knows its pet.
    includes(blocks(report), {"entry": 9, "entry*[]": 1, "matrix": 1, "leaf": 7, "double[]": 6, "cat": None,
                              "dog": None, "header": None, "header (and more)": 1})


@pytest.mark.parametrize("may_trace", [True, False], ids=["ptrace", "signal"])
def test_a_variable_in_a_register_of_another_thread_is_named(lab, may_trace):
    source = """#include <pthread.h>
        #include <stdlib.h>
        #include <unistd.h>
        struct job { char *input; };
        static pthread_barrier_t ready;
        static void *work(void *unused) {
            struct job *job = malloc(sizeof *job);
            job->input = calloc(1, 300000);
            pthread_barrier_wait(&ready);
            pause();
            return job;
        }
        int main(void) {
            pthread_t thread;
            pthread_barrier_init(&ready, NULL, 2);
            pthread_create(&thread, NULL, work, NULL);
            pthread_barrier_wait(&ready);
        }"""
    prefix = [] if may_trace else [lab.build("layout/no_ptrace.c")]
    lab.run(*prefix, HEAPTALLY, "run", "--holders", "-o", "job.tally", lab.build("job.c", source=source))
    includes(payloads(Recording(lab, lab.path / "job.tally").json("--top", "0")), {"work():job->input": 3})


def test_a_library_under_python_keeps_its_own_paths(lab):
    source = """#include <vector>
        std::vector<std::vector<char>> cache;
        extern "C" void fill() { cache.assign(50, std::vector<char>(100000)); }"""
    lab.build("cache.cpp", "-shared", "-fPIC", source=source, output="libcache.so")
    script = "import ctypes; ctypes.CDLL('./libcache.so').fill(); kept = bytes(3_000_000)"
    found = payloads(record(lab, "/usr/bin/python3", "-c", script).json("--top", "0"))
    assert found["cache[*]"] == 50 and [n for path, n in found.items() if path.endswith("kept")] == [30]


def test_a_declared_class_is_found_in_the_library_that_defines_it(lab):
    library = lab.build("holders/opaque.cpp", "-DLIBRARY", "-shared", "-fPIC", output="libengine.so")
    report = record(lab, lab.build("holders/opaque.cpp", library)).json("--top", "0")
    includes(payloads(report), {"engine->samples": 8})
    includes(blocks(report), {"Engine": 1, "double[]": 1})


def test_a_lost_block_is_named_by_the_function_that_allocated_it(lab):
    source = """#include <memory>
        #include <vector>
        struct Point { double x, y; };
        struct Owner { Point *inner = new Point; char name[8]; };
        void *volatile last;
        int main() {
            for (int i = 0; i < 100; i++) {
                last = std::make_unique<Owner>().release();
                last = new std::vector<Point>(1000);
            }
            last = nullptr;
        }"""
    report = record(lab, lab.build("lost.cpp", source=source)).json("--top", "0")
    includes({row["name"]: (row["blocks"], row["evidence"]) for row in report["types"]},
             {"Owner": (100, "stack"), "Point[]": (100, "stack"), "Point": (100, "debug_info")})


@pytest.mark.parametrize("level", ["0", pytest.param("3", marks=slow)])
def test_paths_go_through_the_collections_of_rust(lab, level):
    need("rustc")
    lab.run("rustc", "--edition=2021", "-g", f"-Copt-level={level}", PROGRAMS / "holders/collections.rs")
    recording = record(lab, "./collections")
    report = recording.json("--top", "0")
    includes(payloads(report), {f"collections::{path}": count for path, count in COLLECTIONS.items()})
    includes(blocks(report), {"collections::Node": 40, "collections::Recorder": 10, "text of String": 8})
    assert not [holder["path"] for holder in report["holders"] if holder["shared"]]
    # With some compilers, a stale word on the stack still points to the last cycle.
    assert re.search(r"\b(19|20) cycles", cycles(report)) and "Node::next" in cycles(report)
    assert "previous" not in cycles(report)
    assert "holders_damaged" not in notes(recording)


def test_fortran_modules_hold_their_allocatable_arrays(lab):
    need("gfortran")
    report = record(lab, lab.build("holders/model.f90", compiler="gfortran")).json("--top", "0")
    includes(payloads(report), {"model::field": 4, "model::cells[*]%values": 5})
    includes(blocks(report), {"real(kind=8)[]": 6})


@pytest.mark.parametrize("seeds", [range(3), pytest.param(range(3, 60), marks=slow)], ids=["few", "many"])
def test_a_corrupt_heap_gives_less_detail_and_a_note(lab, seeds):
    program = lab.build("holders/corrupt.cpp", "-std=c++17", "-O0")
    for seed in seeds:
        recording = record(lab, program, seed)
        report = recording.json("--top", "0", "--at", "corrupt")
        assert payloads(report)["intact"] == 10
        assert sum(row["bytes"] for row in report["types"]) == report["heap_graph"]["bytes"]
        assert "holders_damaged" in notes(recording)


@pytest.mark.parametrize("variables, head, tail", [
    ("struct { struct link *head, *tail; } queue;", "queue.head", "queue.tail"),
    ("struct link *head, *tail;", "head", "tail")])
def test_a_list_with_two_ends_is_one_holder(lab, variables, head, tail):
    source = f"""#include <stdlib.h>
        struct link {{ struct link *next, *previous; char text[{PAYLOAD}]; }};
        {variables}
        int main(void) {{
            for (int i = 0; i < 21; i++) {{
                struct link *link = calloc(1, sizeof *link);
                link->previous = {tail};
                *({tail} ? &{tail}->next : &{head}) = link;
                {tail} = link;
            }}
        }}"""
    report = record(lab, lab.build("list.c", "-O0", source=source)).report
    assert [holder["retained"] // PAYLOAD for holder in report["holders"] if holder["main"]] == [21]


def test_a_small_header_is_not_taken_for_an_array(lab):
    source = """#include <stdlib.h>
        struct header { int kind; } *kept;
        struct image { struct header header; char *pixels; };
        int main(void) {
            struct image *image = calloc(1, sizeof *image);
            image->pixels = calloc(1, 9000);
            kept = &image->header;
        }"""
    includes(blocks(record(lab, lab.build("header.c", "-O0", source=source)).json("--top", "0")),
             {"header[]": None, "header (and more)": 1})


def test_a_cycle_has_one_name_whichever_of_its_blocks_comes_first(lab):
    source = """#include <cstdlib>
        #include <memory>
        #include <vector>
        struct Child { std::shared_ptr<struct Parent> parent; char text[3000]; };
        struct Parent { std::vector<std::shared_ptr<Child>> children; };
        void drop(int count) {
            void *hole = malloc(16 * count);
            auto parent = std::make_shared<Parent>();
            free(hole);
            parent->children.reserve(count);
            while (count--) parent->children.push_back(std::make_shared<Child>(parent));
        }
        int main() { for (int i = 0; i < 20; i++) drop(5 + i); }"""
    program = lab.build("cycle.cpp", "-std=c++20", "-O0", source=source)
    report = lab.record(program, options=["--holders", "--leaks"]).report
    assert "lost" not in [finding["kind"] for finding in report["findings"]]
    text = cycles(report)
    assert "[] objects" not in text
    assert text.count("Parent::children[*]") == text.count("Parent::children") > 0
