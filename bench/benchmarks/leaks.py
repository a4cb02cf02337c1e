"""--leaks beside Valgrind's memcheck, and --access beside DHAT.

The scan's time is the collector's own measure, divided by the live bytes. Whole runs are wall time. DHAT runs
the plain build, and --access the one with the flags that heaptally prints.
"""
from bench import SOURCES, Bench
from measure import measure
from table import Table

HEAPS = {
    "1 GiB in 4 KiB blocks": ["262144", "4096", "8"],
    "512 MiB in 256 B blocks, 4 random links": ["2097152", "256", "4"],
    "256 MiB in 64 B blocks, 2 random links": ["4194304", "64", "2"],
    "128 MiB in 32 B blocks, 1 random link": ["4194304", "32", "1"],
}
MEMCHECK = ["valgrind", "-q", "--leak-check=full", "--undef-value-errors=no"]
DHAT = ["valgrind", "-q", "--tool=dhat", "--dhat-out-file=dhat.json"]


def record(bench: Bench, option: str, command: list[str]) -> float:
    (bench.folder / "out").mkdir(exist_ok=True)
    return measure([str(bench.heaptally), "run", "-q", "-o", "out/p.tally", option, "--", *command],
                   bench.folder).wall_s


def compare(bench: Bench, table: Table, row: str, ours_s: float, peer: list[str]) -> None:
    theirs_s = bench.attempt("massif", peer).wall_s
    table.put(row, "heaptally", ours_s, "{:.2f} s")
    table.put(row, "Valgrind", theirs_s, "{:.2f} s")
    table.put(row, "times faster", theirs_s / ours_s, "{:.1f}")


def run(bench: Bench) -> Table:
    table = Table()
    program = bench.compile("linked")
    for row, arguments in HEAPS.items():
        record(bench, "--leaks", [program, *arguments])
        leaks = bench.report()["leaks"]
        table.put(row, "scan per GiB", leaks["scan_seconds"] / leaks["scanned_bytes"] * (1 << 30), "{:.2f} s")
    for name, command in bench.workloads():
        compare(bench, table, f"--leaks, {name}", record(bench, "--leaks", command), MEMCHECK + command)

    flags = measure([str(bench.heaptally), "access-flags"], bench.folder).stdout.split()
    build = ["g++", "-O2", "-g", f"{SOURCES}/access.cpp", "-o"]
    measure([*build, "plain"], bench.folder)
    measure([*build, "rebuilt", *flags], bench.folder)
    ours_s = record(bench, "--access", ["./rebuilt", "250"])
    compare(bench, table, "--access", ours_s, [*DHAT, "./plain", "250"])
    return table
