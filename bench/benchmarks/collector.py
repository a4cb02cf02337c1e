"""The collector's time per event on generated streams, by the number of rings and of its own threads.

Threads take turns at random, nearly every event has its own stamp, and most blocks are freed by another
thread, which is the hardest case. The plain path is the one that --log and triggers on the heap take, and
batches are what a run with contexts gets. "serial" is the share of one thread's time that others could not
take over. The gain of more threads is in throughput, by rounds and with intervals as in `overhead`.
"2 apart" is that of two separate replays at once, which is the most that this machine's cores allow.
"""
import json
import os
import shlex
import statistics

from bench import Bench
from intervals import Ratio, paired_ratio
from measure import Failure, measure
from table import Table

EVENTS = 30_000_000
USUAL, PLAIN, BATCHES = range(3)


def replay(bench: Bench, rings: int, path: int, threads: int, copies: int = 1) -> dict[str, float]:
    """With several copies at once, the time is per event of them all."""
    program = bench.heaptally.parents[1] / "tests/replay"
    command = [str(word) for word in (program, rings, EVENTS, 1, path, 0, 0, threads)]
    output = measure(["sh", "-c", '"$@" & ' * copies + "wait", "sh", *command], bench.folder).stdout
    results = [json.loads(line) for line in output.splitlines()]
    if len(results) != copies or any(result["found"] != result["expected"] for result in results):
        raise Failure(f"{shlex.join(command)} failed, or found wrong figures")
    return {"ns": statistics.fmean(result["ns_per_event"] for result in results) / copies,
            "serial": results[0]["serial_share"]}


def measure_threads(bench: Bench, table: Table, rings: int) -> None:
    cores = len(os.sched_getaffinity(0))
    ways = {f"{count} threads": (count, 1) for count in (2, 4, 8, 16) if count <= cores} | {"2 apart": (1, 2)}
    one: list[dict[str, float]] = []
    times: dict[str, list[float]] = {name: [] for name in ways}

    def gains() -> list[Ratio]:
        return [paired_ratio([result["ns"] for result in one], own) for own in times.values()]

    for _ in bench.until_narrow(gains):
        one.append(replay(bench, rings, USUAL, 1))
        for name, (threads, copies) in ways.items():
            times[name].append(replay(bench, rings, USUAL, threads, copies)["ns"])
    row = f"{rings} rings"
    table.put(row, "1 thread", statistics.median(result["ns"] for result in one), "{:.0f} ns")
    table.put(row, "serial", statistics.median(result["serial"] for result in one), "{:.1%}")
    for name, gain in zip(ways, gains()):
        table.put_ratio(row, name, gain)


def run(bench: Bench) -> Table:
    measure(["cmake", "--build", str(bench.heaptally.parents[1]), "--target", "replay"], bench.folder)
    table = Table()
    for rings in (1, 4, 64):
        for column, path in ("plain path", PLAIN), ("batches", BATCHES):
            table.put(f"{rings} rings", column, replay(bench, rings, path, 1)["ns"], "{:.0f} ns")
    measure_threads(bench, table, 64)
    return table
