"""Real programs under each profiler, against their time alone.

Tools take turns within a round, and the fastest round of each counts. Wall time runs until the profile
is on disk, and CPU time covers every process. "control" is the program alone once more: its distance
from 1.00 is the noise. The mean leaves out "threads", which does nothing but allocate on every core.
"""
import math

from bench import Bench
from table import Table


def run(bench: Bench) -> Table:
    tools = bench.tool_names("control", "exact", "sampled", "heaptrack")
    table = Table()
    for name, command in bench.workloads():
        costs = bench.fastest(tools, command)
        native = costs.pop("native")
        table.put(name, "alone", native.wall_s, "{:.2f} s")
        for tool, cost in costs.items():
            table.put(name, f"{tool} wall", cost.wall_s / native.wall_s)
            table.put(name, f"{tool} CPU", cost.cpu_s / native.cpu_s)

    real = [row for name, row in table.rows.items() if name != "threads"] or list(table.rows.values())
    mean = {column: math.prod(row[column].value for row in real) ** (1 / len(real))
            for column in real[0] if column != "alone"}
    for column, value in mean.items():
        table.put("geometric mean", column, value)
    if "heaptrack" in tools:
        for column in [column for column in mean if column.startswith(("exact", "sampled"))]:
            added = mean[f"heaptrack {column.split()[1]}"] - 1
            table.put("added, of heaptrack's", column, (mean[column] - 1) / added, "{:.0%}")
    return table
