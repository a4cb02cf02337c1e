"""Objects that no garbage collection has looked at, and the remedy for them."""
import pytest

from harness import MIB, need
from runtimes import interpreters

R = "summarise <- function() sum(numeric(15e6) + 1)\ntotal <- summarise()\n"
JULIA = "@noinline summarise() = sum(ones(40_000_000))\ntotal = summarise()\n"


def findings(recording):
    return [finding for finding in recording.report["findings"] if finding["kind"] == "uncollected"]


def check_remedy(lab, command, name, source, remedy, size):
    before = lab.record(*command, lab.write(name, source))
    (finding,) = findings(before)
    assert finding["function"] == "summarise" and remedy in finding["remedy"]
    assert size <= finding["bytes"] < size + MIB
    assert "perhaps garbage" in before.text()
    end_before = before.report["resident"]["at_end"]

    after = lab.record(*command, lab.write(name, source + remedy))
    end_after = after.report["resident"]["at_end"]
    assert not findings(after) and end_after["uncollected"] < 10 * MIB
    assert end_after["total"] < end_before["total"] - 0.9 * size


def test_gc_frees_what_r_had_not_collected(lab):
    need("Rscript")
    check_remedy(lab, ["Rscript"], "script.R", R, "gc()", 120_000_000)


@pytest.mark.parametrize("julia", interpreters("julia", "julia"))
def test_gc_frees_what_julia_had_not_collected(lab, julia):
    check_remedy(lab, [julia, "--startup-file=no"], "script.jl", JULIA, "GC.gc()", 320_000_000)


def test_neither_survivors_nor_native_blocks_count(lab):
    need("Rscript")
    library = lab.build("table.c", "-shared", "-fPIC", output="table.so", source="""#include <stdlib.h>
        #include <string.h>
        void *table;
        void fill(void) { table = memset(malloc(100 << 20), 1, 100 << 20); }""")
    script = lab.write("script.R", f'kept <- numeric(15e6) + 1\ngc()\ndyn.load("{library}")\n.C("fill")')
    recording = lab.record("Rscript", script)
    end = recording.report["resident"]["at_end"]
    assert end["live"] > 210 * MIB and end["uncollected"] < 10 * MIB and not findings(recording)


@pytest.mark.parametrize("julia", interpreters("julia", "julia"))
def test_a_julia_array_that_survived_does_not_count(lab, julia):
    script = lab.write("script.jl", "const kept = ones(40_000_000); GC.gc()")
    end = lab.record(julia, "--startup-file=no", script).report["resident"]["at_end"]
    assert end["live"] > 300 * MIB and end["uncollected"] < 10 * MIB
