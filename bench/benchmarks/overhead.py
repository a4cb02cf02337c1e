"""Real programs under each profiler, against their time alone.

In each round the program runs alone and under each tool, in a new order. Rounds go on until the 95% intervals
are within --precision, or --seconds are spent on that workload. Wall time runs until the profile is on disk,
and CPU time covers every process. "control" is the program alone once more, and should be 1.00. The mean
leaves out "threads", which does nothing but allocate on every core.
"""
from bench import Bench
from table import Table


def run(bench: Bench) -> Table:
    tools = bench.tool_names("control", "exact", "sampled", "heaptrack")
    table = Table()
    for name, command in bench.workloads():
        bench.compare(table, name, tools, command)
    table.put_mean("geometric mean", [name for name in table.rows if name != "threads"] or list(table.rows))
    mean = table.rows["geometric mean"]
    if "heaptrack" in tools:
        for column in [column for column in mean if column.startswith(("exact", "sampled"))]:
            added = mean[f"heaptrack {column.split()[1]}"].value - 1
            table.put("added, of heaptrack's", column, (mean[column].value - 1) / added, "{:.0%}")
    return table
