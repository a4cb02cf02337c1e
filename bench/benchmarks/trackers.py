"""What single calls cost with the heap alone ("exact"), and with the trackers of resources on as well.

The program times its own batches and gives the fastest.
"""
from bench import Bench
from table import Table

CALLS = ("open and close", "memcpy", "malloc and free")


def run(bench: Bench) -> Table:
    costs = bench.take_turns(bench.tool_names("exact", "tracked"), [bench.compile("calls")], bench.rounds)
    table = Table()
    for tool, rounds in costs.items():
        for call, times in zip(CALLS, zip(*(cost.stdout.split() for cost in rounds))):
            table.put(tool, call, min(map(float, times)), "{:,.0f} ns")
    return table
