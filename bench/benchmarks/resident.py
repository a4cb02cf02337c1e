"""What measuring resident memory costs a run that holds 16 GiB, and how near the peak it comes.

The blocks are so few that recording them costs nothing, so "measuring" is all of the collector's CPU time,
as a part of the program's time alone. It needs 18 GiB of free memory.
"""
from bench import Bench
from table import SIZE, Table

SHAPES = {
    "16 GiB in blocks of 16 MiB": (1024, 16 << 20),
}


def run(bench: Bench) -> Table:
    program = bench.compile("fill")
    table = Table()
    for row, (count, size) in SHAPES.items():
        command = [program, str(count), str(size)]
        costs = bench.fastest(bench.tool_names("exact"), command)
        resident = bench.report()["resident"]
        table.put(row, "wall", costs["exact"].wall_s / costs["native"].wall_s)
        collector_s = bench.run("exact", command, watch=True).watched_cpu_s
        table.put(row, "measuring", collector_s / costs["native"].wall_s, "{:.1%}")
        table.put(row, "peak", resident["peak"], SIZE)
        table.put(row, "unexplained", resident["at_peak"]["unexplained"], SIZE)
    return table
