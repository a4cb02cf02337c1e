"""What --holders costs for heaps of 1 and 10 million blocks.

The times are the collector's own measures of the graph at the end: how long the program was stopped, and
that with the work afterwards. Memory is the collector's resident peak, less that of a plain run of the same
program. Its budget is 100 bytes for each block and 8 for each pointer.
"""
from bench import Bench
from measure import measure
from table import Table

HEAPS: dict[str, tuple[str, list[str]]] = {
    "list with 2 random links, untyped": ("linked", ["64", "2"]),
    "map of C++ objects, typed": ("sessions", []),
}


def collector_peak(bench: Bench, options: list[str], command: list[str]) -> float:
    (bench.folder / "out").mkdir(exist_ok=True)
    recording = [str(bench.heaptally), "run", "-q", "-o", "out/p.tally", *options, "--", *command]
    return measure(recording, bench.folder, watch=bench.heaptally).watched_peak_bytes


def run(bench: Bench) -> Table:
    table = Table()
    for name, (source, arguments) in HEAPS.items():
        program = bench.compile(source)
        smaller_s = 0.0
        for count in (1_000_000, 10_000_000):
            row, command = f"{name}, {count:,} blocks", [program, str(count), *arguments]
            plain_bytes = collector_peak(bench, [], command)
            added_bytes = collector_peak(bench, ["--holders"], command) - plain_bytes
            graph = bench.report()["heap_graph"]
            total_s = graph["stop_seconds"] + graph["work_seconds"]
            table.put(row, "stopped", graph["stop_seconds"], "{:.2f} s")
            table.put(row, "in all", total_s, "{:.2f} s")
            if smaller_s:
                table.put(row, "times the smaller", total_s / smaller_s, "{:.1f}")
            table.put(row, "memory", added_bytes / (1 << 20), "{:.0f} MiB")
            budget_bytes = 100 * graph["blocks"] + 8 * graph["pointers"]
            table.put(row, "of its budget", added_bytes / budget_bytes, "{:.0%}")
            smaller_s = total_s
    return table
