"""The collector's time per event on generated streams, by the number of rings and of its own threads.

Threads take turns at random, nearly every event has its own stamp, and most blocks are freed by another
thread, which is the hardest case. More threads help only where there are cores for them.
"""
import json

from bench import Bench
from measure import measure
from table import Table

EVENTS = 20_000_000


def run(bench: Bench) -> Table:
    build = bench.heaptally.parents[1]
    measure(["cmake", "--build", str(build), "--target", "replay"], bench.folder)
    table = Table()
    for rings in (1, 4, 64):
        for threads in (1, 2, 4):
            command = [str(build / "tests/replay"), str(rings), str(EVENTS), "1", str(threads), "0"]
            times = [
                json.loads(measure(command, bench.folder).stdout)["ns_per_event"] for _ in range(bench.rounds)
            ]
            table.put(f"{rings} rings", f"{threads} threads", min(times), "{:.0f} ns")
    return table
