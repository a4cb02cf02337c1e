"""The cost per call with 4 and with 64 threads, which share the same number of calls.

A call is a malloc with its free, mostly on another thread. "added" is the CPU time of all processes
beyond that of the program alone; "collector" is that of heaptally's own processes, in a run of its own.
"""
from bench import Bench
from table import Table

CALLS = 6_400_000
FEW, MANY = 4, 64


def run(bench: Bench) -> Table:
    program = bench.compile("handoff")
    table = Table()
    for count in (FEW, MANY):
        command = [program, str(count), str(CALLS // count)]
        costs = bench.fastest(bench.tool_names("exact"), command)
        native = costs.pop("native")
        seconds = {"alone CPU": native.cpu_s}
        for tool, cost in costs.items():
            seconds[f"{tool} wall"] = cost.wall_s
            seconds[f"{tool} added"] = cost.cpu_s - native.cpu_s
        seconds["collector"] = bench.run("exact", command, watch=True).watched_cpu_s
        for column, value in seconds.items():
            table.put(f"{count} threads", column, value / CALLS * 1e9, "{:.0f} ns")
    for column, few in table.rows[f"{FEW} threads"].items():
        table.put("ratio", column, table.rows[f"{MANY} threads"][column].value / few.value)
    return table
