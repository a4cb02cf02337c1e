"""The cost of one malloc and free of 16 bytes, in a loop that does nothing else.

The program times its own batches and gives the fastest. Under "sampled", nearly every pair is unsampled,
and the few that are sampled are included.
"""
from bench import Bench
from table import Table


def run(bench: Bench) -> Table:
    tools = bench.tool_names("control", "paused", "sampled", "exact")
    costs = bench.take_turns(tools, [bench.compile("pairs")], bench.rounds)
    pair_ns = {tool: min(float(cost.stdout) for cost in rounds) for tool, rounds in costs.items()}
    table = Table()
    for tool, ns in pair_ns.items():
        table.put(tool, "per pair", ns, "{:.1f} ns")
        table.put(tool, "added", ns - pair_ns["native"], "{:+.1f} ns")
    return table
