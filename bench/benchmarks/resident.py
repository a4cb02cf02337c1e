"""What measuring resident memory costs a run that holds 16 GiB, and how near the peak it comes.

The blocks are so few that recording them costs nothing, so "measuring" is all of the collector's CPU time,
as a part of that run's wall time. It needs 18 GiB of free memory. In a virtual machine "wall" says little,
since the first run to touch the memory pays the host for it.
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
        watched = bench.run("exact", command, watch=True)
        table.put(row, "measuring", watched.watched_cpu_s / watched.wall_s, "{:.1%}")
        table.put(row, "peak", resident["peak"], SIZE)
        table.put(row, "unexplained", resident["at_peak"]["unexplained"], SIZE)
    return table
