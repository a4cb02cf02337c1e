"""The size of each profile, and the time and memory that a text report of it takes.

The readers are `heaptally report` and heaptrack_print. The fastest round counts.
"""
import math

from bench import FAILED, Bench
from table import SIZE, Table


def read_profile(bench: Bench, tool: str) -> tuple[float, float]:
    """Seconds and peak resident bytes."""
    reader = ["time", "--format=%M", "--output=peak", *bench.tools[tool].reader, str(bench.outputs()[0])]
    costs = [bench.attempt(tool, reader) for _ in range(bench.rounds)]
    if FAILED in costs:
        return math.nan, math.nan
    return min(cost.wall_s for cost in costs), int((bench.folder / "peak").read_text()) << 10


def run(bench: Bench) -> Table:
    table = Table()
    for name, command in bench.workloads():
        for tool in bench.tool_names("exact", "heaptrack"):
            cost = bench.run(tool, command)
            table.put(name, f"{tool} file", cost.file_bytes, SIZE)
            if bench.tools[tool].reader:
                seconds, peak = (math.nan, math.nan) if cost is FAILED else read_profile(bench, tool)
                table.put(name, f"{tool} report", seconds, "{:.2f} s")
                table.put(name, f"{tool} memory", peak, SIZE)
    return table
