"""The collector's time per event on generated streams, by the number of rings and of its own threads.

Threads take turns at random, nearly every event has its own stamp, and most blocks are freed by another
thread, which is the hardest case. The plain path is the one that --log and triggers on the heap take, and
batches are what a run with contexts gets. "serial" is the share of one thread's time that others could not
take over. The gain of more threads is in throughput, by rounds and with intervals as in `overhead`.
"""
import json
import os
import statistics

from bench import Bench
from intervals import paired_ratio
from measure import measure
from table import Table

EVENTS = 20_000_000
USUAL, PLAIN, BATCHES = range(3)


def replay(bench: Bench, rings: int, path: int, threads: int) -> dict[str, float]:
    program = bench.heaptally.parents[1] / "tests/replay"
    command = [str(word) for word in (program, rings, EVENTS, 1, path, 0, 0, threads)]
    return dict(json.loads(measure(command, bench.folder).stdout))


def measure_threads(bench: Bench, table: Table, rings: int) -> None:
    row = f"{rings} rings"
    counts = [count for count in (2, 4, 8, 16) if count <= len(os.sched_getaffinity(0))]
    times: dict[int, list[float]] = {count: [] for count in (1, *counts)}
    shares = []
    for _ in bench.until_narrow(lambda: [paired_ratio(times[1], times[count]) for count in counts]):
        for count, earlier in times.items():
            result = replay(bench, rings, USUAL, count)
            earlier.append(result["ns_per_event"])
            shares += [result["serial_share"]] * (count == 1)
    table.put(row, "1 thread", statistics.median(times[1]), "{:.0f} ns")
    table.put(row, "serial", statistics.median(shares), "{:.1%}")
    for count in counts:
        table.put_ratio(row, f"{count} threads", paired_ratio(times[1], times[count]))


def run(bench: Bench) -> Table:
    measure(["cmake", "--build", str(bench.heaptally.parents[1]), "--target", "replay"], bench.folder)
    table = Table()
    for rings in (1, 4, 64):
        for column, path in ("plain path", PLAIN), ("batches", BATCHES):
            times = [replay(bench, rings, path, 1)["ns_per_event"] for _ in range(bench.rounds)]
            table.put(f"{rings} rings", column, statistics.median(times), "{:.0f} ns")
    measure_threads(bench, table, 64)
    return table
