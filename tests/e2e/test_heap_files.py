"""The files of heaptrack, Go, gperftools and jemalloc open with the totals that their own tools give."""
import gzip
import json
import re

import pytest

from harness import HEAPTALLY, Recording, need

PROGRAM = """#include <stdlib.h>
void *volatile kept;
static inline __attribute__((always_inline)) void *inlined(size_t bytes) { return malloc(bytes); }
__attribute__((noinline)) void keep(void) { for (int i = 0; i < 3000; i++) kept = inlined(4096); }
__attribute__((noinline)) void spike(void) { kept = malloc(8 << 20); free(kept); }
__attribute__((noinline)) void churn(void) { for (int i = 0; i < 5000; i++) free(kept = malloc(1024)); }
int main(void) { keep(); spike(); churn(); }
"""
GO_PROGRAM = """package main
import ("os"; "runtime"; "runtime/pprof"; "strings")
var kept [][]byte
var last []byte
//go:noinline
func keep() { for i := 0; i < 3000; i++ { kept = append(kept, make([]byte, 4096)) } }
//go:noinline
func churn() { for i := 0; i < 5000; i++ { last = make([]byte, 1024) } }
var text string
//go:noinline
func spell() { text = strings.Repeat("x", 1 << 20) }
func write(kind string, name string, debug int) {
    file, _ := os.Create(name)
    pprof.Lookup(kind).WriteTo(file, debug)
    file.Close()
}
func main() {
    runtime.MemProfileRate = 8192
    keep(); churn(); spell(); runtime.GC(); runtime.GC()
    write("heap", "heap.pb.gz", 0); write("heap", "heap.txt", 1); write("goroutine", "other.pb.gz", 0)
}
"""
KEPT_BYTES = 3000 * 4096
HEAPTRACK = "v 10400 3\nX app\ns 4 main\ni 10 0 1\nt 1 0\na 20 1\n+ 0\n+ 0\nc 5\n- 0\n# strings: 1\n"


@pytest.fixture
def program(lab):
    return lab.build("program.c", source=PROGRAM)


def error_of(lab, *arguments):
    result = lab.heaptally(*arguments, status=None)
    assert result.returncode
    return result.stderr


def test_heaptrack_totals_are_those_of_heaptrack_print(lab, program):
    need("heaptrack", "heaptrack_print")
    lab.run("heaptrack", "-o", "tracked", program, env={"DISPLAY": None, "WAYLAND_DISPLAY": None})
    recording = Recording(lab, next(lab.path.glob("tracked.*")))
    heap = recording.report["heap"]
    for cost, metric in ("allocations", "calls"), ("peak", "peak"), ("leaked", "unfreed"):
        printed = lab.run("heaptrack_print", "--disable-builtin-suppressions", "--flamegraph-cost-type", cost,
                          "-F", "stacks", recording.path).stdout
        assert heap[metric] == sum(int(line.split()[-1]) for line in (lab.path / "stacks").open())
    # It takes any free of the first kind of block that follows another free for a temporary one.
    assert int(re.search(r"temporary memory allocations: (\d+)", printed)[1]) - heap["temporary"] in (0, 1)
    assert recording.total("main", "keep", "inlined", metric="unfreed") == KEPT_BYTES
    assert recording.total("main", "spike", metric="peak") == 8 << 20
    assert recording.total("churn", metric="temporary") == 5000

    ours = lab.record(program)
    changes = json.loads(lab.heaptally("diff", recording.path, ours.path, "--json", "--focus=^main$").stdout)
    assert changes["totals"]["peak"]["old"] == changes["totals"]["peak"]["new"]


@pytest.mark.parametrize("file, name", [("app.c", "grow"), ("app.cpp", "main::grow")])
def test_heaptrack_gives_inlined_c_functions_no_scope(lab, file, name):
    names = "".join(f"s {len(text):x} {text}\n" for text in ["main", "main::grow", file])
    text = HEAPTRACK.replace("s 4 main\ni 10 0 1\n", f"{names}i 10 0 2 3 5 1 3 9\n")
    assert Recording(lab, lab.write("tracked", text)).total("main", name, metric="unfreed") == 32


def test_go_totals_are_those_of_pprof(lab):
    need("go")
    env = {"GOCACHE": HEAPTALLY.parents[1] / "tests/cache/go", "GOFLAGS": None, "HOME": lab.path}
    lab.run("go", "run", lab.write("main.go", GO_PROGRAM), env=env)
    for name in "heap.pb.gz", "heap.txt":
        recording = Recording(lab, lab.path / name)
        heap = recording.report["heap"]
        for index, key in (("inuse_space", "live"), ("inuse_objects", "live_blocks"),
                           ("alloc_space", "bytes"), ("alloc_objects", "calls")):
            top = lab.run("go", "tool", "pprof", "-top", "-symbolize=none", f"-sample_index={index}",
                          *["-unit=B"] * ("space" in index), name, env=env).stdout
            # From text, pprof rounds each stack's estimate down.
            assert heap[key] == pytest.approx(int(re.search(r"of (\d+)B? total", top)[1]),
                                              abs=30 * (name == "heap.txt"))
        assert recording.total("main.main", "main.keep", metric="live") == pytest.approx(KEPT_BYTES, rel=0.2)
        places = {site["place"]["function"] for site in recording.report["sites"]}
        assert "main.spell" in places and not any(name.startswith("strings.") for name in places)
        assert recording.report["estimated"] and not {"peak", "peak_time", "unfreed", "temporary"} & set(heap)
    plain = lab.write("heap.pb", gzip.decompress((lab.path / "heap.pb.gz").read_bytes()))
    assert Recording(lab, plain).folded("live") == Recording(lab, lab.path / "heap.pb.gz").folded("live")
    assert "of 'goroutine', and not of the heap" in error_of(lab, "report", "other.pb.gz")


def jeprof_total(lab, program, path, *options):
    printed = lab.run("jeprof", "--text", "--show_bytes", *options, program, path).stdout
    return int(re.search(r"Total: (\d+)", printed)[1])


def test_gperftools_totals_are_those_of_its_header_and_of_pprof(lab, program):
    lab.run(program, env={"LD_PRELOAD": "libtcmalloc.so.4", "HEAPPROFILE": "dump"})
    if not (lab.path / "dump.0001.heap").exists():
        pytest.skip("needs gperftools")
    recording = Recording(lab, lab.path / "dump.0001.heap")
    totals = list(map(int, re.findall(r"\d+", recording.path.read_text().splitlines()[0])))
    assert recording.report["heap"] == dict(zip(("live_blocks", "live", "calls", "bytes"), totals))
    assert recording.total("main", "keep", "inlined", metric="live") == KEPT_BYTES
    assert "in use when this file was written" in recording.text() and not recording.report["estimated"]
    assert "it has live, calls, bytes" in error_of(lab, "report", recording.path, "--metric", "peak")
    assert "no history" in error_of(lab, "report", recording.path, "--at", "peak")
    changes = json.loads(lab.heaptally("diff", recording.path, lab.record(program).path, "--json").stdout)
    assert changes["metric"] == "live" and "peak" not in changes["totals"]

    need("go")
    lab.run("go", "tool", "pprof", "-proto", "-symbolize=none", "-output=converted.pb.gz", recording.path,
            env={"HOME": lab.path})
    converted = Recording(lab, lab.path / "converted.pb.gz")
    assert converted.report["heap"] == recording.report["heap"]
    assert converted.total("main", "keep", metric="live") == KEPT_BYTES

    lab.build("program.c", "-O0", source=PROGRAM)
    rebuilt = Recording(lab, recording.path)
    assert not rebuilt.total("keep", metric="live")
    assert "changed since it ran" in str(rebuilt.report["not_seen"])


@pytest.mark.parametrize("accumulates", [False, True])
def test_jemalloc_totals_are_those_of_jeprof(lab, program, accumulates):
    need("jeprof")
    settings = f"prof:true,prof_final:true,lg_prof_sample:13,prof_accum:{str(accumulates).lower()}"
    lab.run(program, env={"LD_PRELOAD": "libjemalloc.so.2", "MALLOC_CONF": settings})
    recording = Recording(lab, next(lab.path.glob("jeprof.*.heap")))
    heap = recording.report["heap"]
    if accumulates:
        assert abs(heap["bytes"] - jeprof_total(lab, program, recording.path, "--alloc_space")) <= 5
    else:
        assert heap["live"] == pytest.approx(jeprof_total(lab, program, recording.path), abs=5)
        assert not {"bytes", "calls"} & set(heap) and "In all" not in recording.text()
    assert abs(recording.total("main", "keep", metric="live") - KEPT_BYTES) < 3 * heap["live_error"]
    assert recording.report["sites"][0]["place"]["function"] == "inlined"


def test_our_own_pprof_export_opens_again(lab, program):
    ours = lab.record(program)
    lab.heaptally("export", ours.path, "-f", "pprof", "--at", "end", "-o", "out.pb.gz")
    assert Recording(lab, lab.path / "out.pb.gz").folded("live") == ours.folded("unfreed")


def test_heaptrack_file_that_is_cut_off_opens_with_a_warning(lab):
    assert Recording(lab, lab.write("whole.gz", gzip.compress(HEAPTRACK.encode()))).report["complete"]
    cut = Recording(lab, lab.write("cut.gz", gzip.compress(HEAPTRACK.encode(), 0)[:-25]))
    assert cut.report["heap"]["peak"] == 64 and "cut off" in str(cut.report["not_seen"])


@pytest.mark.parametrize("contents, message", [
    (HEAPTRACK.replace("10400 3", "20000 9").encode(), "version 9"),
    (HEAPTRACK.replace("- 0", "- 7").encode(), "line 10: it is malformed"),
    (b"v 10400 3\nx 4 /app\n", "raw recording"),
    (b"heap profile: 1: 2 [3: 4] @ growth\n", "'growth' are not supported"),
    (b"heap_v2/1024\n@ 0x10\n  t*: 1: x\n", "line 3: expected figures"),
    (gzip.compress(b"some text"), "compressed"),
    (gzip.compress(b"PERFILE2" + bytes(96)), "decompress it first"),
    (b"\x32\x00\x0a\x02\x08\x05\x60\x01", "a string that it does not have"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_unusable_file_gets_its_cause(lab, contents, message):
    assert message in error_of(lab, "report", lab.write("bad", contents))


@pytest.mark.parametrize("start, mebibytes, message", [
    (b"v 10400 3\ns 1 ", 65, "a line may have at most 64"),
    (b"\x32\x00\x0a\x02\x08\x00" * 800, 257, "at most 256")],
    ids=["line", "pprof"])
@pytest.mark.slow
def test_small_compressed_file_cannot_take_any_amount_of_memory(lab, start, mebibytes, message):
    contents = gzip.compress(start) + gzip.compress(b"a" * (1 << 20)) * mebibytes + gzip.compress(b"\n\n")
    assert message in error_of(lab, "report", lab.write("large.gz", contents))
