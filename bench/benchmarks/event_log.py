"""The size of --log on real programs, and what it costs.

The size is that of the whole file, with its stacks and names, over the events that the recording entered.
Times are the wall time of the fastest round, against a recording without the log.
"""
from bench import Bench
from table import Table


def run(bench: Bench) -> Table:
    table = Table()
    for name, command in bench.workloads():
        costs = bench.fastest(["exact", "logged"], command)
        heap = bench.report()["heap"]
        event_count = 2 * heap["calls"] - heap["unfreed_blocks"]
        table.put(name, "events", event_count, "{:,.0f}")
        table.put(name, "bytes each", (bench.folder / "out/p.tlog").stat().st_size / event_count, "{:.2f}")
        table.put(name, "wall, of exact", costs["logged"].wall_s / costs["exact"].wall_s)
    return table
