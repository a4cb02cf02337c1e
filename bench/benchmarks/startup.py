"""The time to profile `true`, until the profile is on disk."""
import statistics

from bench import Bench
from table import Table

RUNS_PER_ROUND = 10


def run(bench: Bench) -> Table:
    table = Table()
    tools = bench.tool_names("exact", "heaptrack")
    for tool, costs in bench.take_turns(tools, ["/bin/true"], RUNS_PER_ROUND * bench.rounds).items():
        times_ms = [cost.wall_s * 1e3 for cost in costs]
        table.put(tool, "median", statistics.median(times_ms), "{:.1f} ms")
        table.put(tool, "slowest", max(times_ms), "{:.1f} ms")
    return table
