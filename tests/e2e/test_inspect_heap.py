"""The walk of the heap that `heaptally inspect` makes, held against what a recording or the program knows."""
import re

import pytest

from harness import HEAPTALLY
from inspecting import inspect, notes, sizes_by_address, waiting, walk
from runtimes import interpreters
from test_old_glibc import LIBC, use_old_compilers


@pytest.fixture(params=["system", "newest", pytest.param("oldest", marks=pytest.mark.slow)])
def any_glibc(request, lab, monkeypatch):
    if request.param == "newest":
        request.getfixturevalue("newest_glibc")
    elif request.param == "oldest" and not LIBC.exists():
        pytest.skip(f"needs {LIBC}")
    elif request.param == "oldest":
        use_old_compilers(lab, monkeypatch)


def live_blocks(lab, log):
    """What the log leaves allocated, with the sizes that were asked for."""
    live = {}
    for line in lab.heaptally("log", log).stdout.splitlines():
        _, _, what, *words = line.split()
        if what == "alloc":
            live[int(words[0], 16)] = int(words[1])
        elif what == "free":
            del live[int(words[0], 16)]
    return live


@pytest.mark.parametrize("arguments", [
    (0, 30000), (8, 6000), pytest.param((40, 20000), marks=pytest.mark.slow),
    pytest.param((3, 300000, "large"), marks=pytest.mark.slow)], ids=str)
def test_walk_finds_the_blocks_of_the_live_table(lab, any_glibc, arguments):
    program = lab.build("inspect/churn.c")
    with waiting(lab, HEAPTALLY, "run", "-q", "--log", "-o", "run.tally", program, *arguments, "list") as run:
        found = walk(lab, run.target)
        run.communicate()
    recorded = live_blocks(lab, "run.tlog")
    assert len(recorded) > 5000
    assert found.keys() == recorded.keys()
    assert all(0 <= found[address] - size < 4096 + 40 for address, size in recorded.items())
    assert sizes_by_address(run.lines).items() <= found.items()


@pytest.mark.parametrize("feature, settings", [
    ("sbrk", {}), ("nobrk", {}), ("fork", {}), ("large", {"MALLOC_ARENA_MAX": 2}),
    ("plain", {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}),
    ("plain", {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=100:glibc.malloc.tcache_max=20000:"
                                 "glibc.malloc.mxfast=160"}),
], ids=str)
def test_walk_copes_with_unusual_heaps(lab, any_glibc, feature, settings):
    with waiting(lab, lab.build("inspect/churn.c"), 3, 15000, "list", feature, env=settings) as child:
        found, held = walk(lab, child.target), sizes_by_address(child.lines)
    assert held.items() <= found.items()
    assert len(found) - len(held) <= 3, "only each thread's table of thread-local storage is libc's own"


def test_walk_needs_no_libc_of_its_own_file(lab):
    with waiting(lab, lab.build("inspect/churn.c", "-static", "-s"), 2, 10000, "list") as child:
        found, held = walk(lab, child.target), sizes_by_address(child.lines)
    assert held.items() <= found.items() and len(found) - len(held) < 10


@pytest.mark.parametrize("threads", [0, 4])
def test_threads_are_stopped_outside_malloc(lab, any_glibc, threads):
    with waiting(lab, lab.build("inspect/churn.c"), threads, 0, "forever") as child:
        for _ in range(10):
            walk(lab, child.target)


@pytest.mark.slow
def test_threads_are_stopped_outside_the_calls_with_which_malloc_maps(lab):
    program = lab.build(source="""
        #include <malloc.h>
        #include <stdio.h>
        #include <unistd.h>
        int main(void)
        {
            mallopt(M_MMAP_THRESHOLD, 128 << 10);
            printf("ready %d\\n", getpid());
            fflush(stdout);
            void *block = NULL;
            for (unsigned step = 0;; step++) {
                block = realloc(block, (step % 2 ? 600 : 200) << 10);
                for (volatile int work = 0; work < 800; work++)
                    continue;
            }
        }""")
    with waiting(lab, program) as child:
        for _ in range(300):
            walk(lab, child.target)


@pytest.mark.parametrize("python", interpreters("python", "python3", "/usr/bin/python3"))
def test_walk_finds_pythons_objects(lab, python):
    script = """if True:
        import os, sys
        if hasattr(sys, "_is_gil_enabled") and not sys._is_gil_enabled():
            sys.exit(print("mimalloc\\nready 0"))
        made = [bytes(size % 400 + 2) for size in range(60000)]
        kept, gone = made[::3], [id(each) for each in made[1::3]]
        print(*map(id, kept))
        print(*gone)
        del made
        os.write(1, b"ready %d\\n" % os.getpid())
        os.read(0, 1)"""
    with waiting(lab, python, "-u", "-c", script) as child:
        if child.lines == ["mimalloc\n"]:
            pytest.skip("this build has no pymalloc")
        found = walk(lab, child.target)
    kept, gone = ([int(word) for word in line.split()] for line in child.lines)
    rounded = [(size % 400 + 35 + 15) // 16 * 16 for size in range(0, 60000, 3)]
    assert [found.get(address) for address in kept] == rounded
    assert len(found.keys() & gone) < 10, "a few were used again"


@pytest.mark.parametrize("damage, words", [
    ("overflow", "past the end of the block at"), ("top", "impossible size"), ("cached", "a thread's cache"),
    ("binned", "a list of free chunks breaks")])
def test_damage_is_reported_with_its_address(lab, glibc, damage, words):
    with waiting(lab, lab.build("inspect/damage.c"), damage) as child:
        inspection = inspect(lab, child.target)
    text = notes(inspection)["heap_damaged"]
    assert words in text and child.lines[0].strip() in re.findall(r"0x\w+", text)
    assert "Warning: The heap is damaged" in inspection.stdout
    assert inspection.total("blocks of 1000 B", metric="peak") >= 1000 * 1000, "the rest is still read"
