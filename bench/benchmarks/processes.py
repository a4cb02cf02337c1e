"""A parallel make that starts 2,000 short processes.

Each job is one `cksum` of a small file, with twice as many jobs at once as there are cores.
"""
import os

from bench import Bench
from table import SIZE, Table

PROCESS_COUNT = 2000


def run(bench: Bench) -> Table:
    jobs = " ".join(f"job{number}" for number in range(PROCESS_COUNT))
    (bench.folder / "Makefile").write_text(f".PHONY: all {jobs}\nall: {jobs}\n{jobs}:\n\t@cksum Makefile\n")
    make = ["make", f"--jobs={2 * len(os.sched_getaffinity(0))}"]
    costs = bench.fastest(bench.tool_names("control", "exact"), make)
    table = Table()
    for tool, cost in costs.items():
        added_s = cost.wall_s - costs["native"].wall_s
        table.put(tool, "time", cost.wall_s, "{:.2f} s")
        table.put(tool, "wall", cost.wall_s / costs["native"].wall_s)
        table.put(tool, "added per process", added_s / PROCESS_COUNT * 1e3, "{:+.2f} ms")
        table.put(tool, "file", cost.file_bytes, SIZE)
    return table
