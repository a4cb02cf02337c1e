"""The cost of one malloc and free of 16 bytes when their entries are patched.

"linked" has jemalloc in the program, and "shared" the same as a library, which needs no patch. "wrapped" is
the linked program with --wrap, which preserves every register. The program gives its fastest batch.
"""
from bench import SOURCES, Bench
from measure import measure
from table import Table

LINKED = ["-l:libjemalloc_pic.a", "-lm"]
WAYS: dict[str, tuple[list[str], list[str]]] = {
    "shared": (["-ljemalloc"], []),
    "linked": (LINKED, []),
    "wrapped": (LINKED, ["--wrap", "malloc:malloc,free:free"]),
}


def run(bench: Bench) -> Table:
    def pair_ns(*prefix: str) -> float:
        return min(float(measure([*prefix, "./pairs"], bench.folder).stdout) for _ in range(bench.rounds))

    table = Table()
    for way, (libraries, options) in WAYS.items():
        measure(["cc", "-O2", "-pthread", f"{SOURCES}/pairs.c", "-o", "pairs", *libraries], bench.folder)
        recorder = [str(bench.heaptally), "run", "-q", "-o", "pairs.tally", *options]
        table.put(way, "native", pair_ns(), "{:.1f} ns")
        table.put(way, "sampled", pair_ns(*recorder, "--sample", "512K", "--"), "{:.1f} ns")
        table.put(way, "exact", pair_ns(*recorder, "--"), "{:.1f} ns")
    return table
