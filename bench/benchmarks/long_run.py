"""How the file and the collector's memory grow when a run is ten times as long.

The program replaces blocks of many sizes and lifetimes from 1,024 stacks. Memory is the resident peak of
heaptally's largest process, rings included.
"""
from bench import Bench
from table import SIZE, Table

SHORT_CALLS = 20_000_000


def run(bench: Bench) -> Table:
    program = bench.compile("churn")
    table = Table()
    for row, calls in (("short", SHORT_CALLS), ("long", 10 * SHORT_CALLS)):
        cost = bench.run("exact", [program, str(calls)], watch=True)
        heap = bench.report()["heap"]
        table.put(row, "calls", heap["calls"], "{:,.0f}")
        table.put(row, "allocated", heap["bytes"], SIZE)
        table.put(row, "time", cost.wall_s, "{:.1f} s")
        table.put(row, "file", cost.file_bytes, SIZE)
        table.put(row, "memory", cost.watched_peak_bytes, SIZE)
    for column, figure in table.rows["long"].items():
        table.put("growth", column, figure.value / table.rows["short"][column].value)
    return table
