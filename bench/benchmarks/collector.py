"""The collector's time per event on generated streams, by the number of rings.

Threads take turns at random, nearly every event has its own stamp, and most blocks are freed by another
thread, which is the hardest case. The plain path is the one that --log and triggers on the heap take.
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
        for plain, path in enumerate(["fast path", "plain path"]):
            command = [str(build / "tests/replay"), str(rings), str(EVENTS), "1", str(plain), "0"]
            times = [
                json.loads(measure(command, bench.folder).stdout)["ns_per_event"] for _ in range(bench.rounds)
            ]
            table.put(f"{rings} rings", path, min(times), "{:.0f} ns")
    return table
