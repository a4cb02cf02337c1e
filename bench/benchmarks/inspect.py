"""How long `inspect` stops a process, how long it takes in all, and how much memory it needs.

The process has a heap of 256-byte blocks, 4 GiB of them unless BENCH_INSPECT_GIB says otherwise.
The stop is the command's own measure, from the first thread's stop to the last one's release. Its memory is
its resident peak, as a share of the process's. The round with the shortest stop counts.
"""
import json
import os
import subprocess
import time

from bench import Bench
from measure import Failure
from table import Table

BLOCK_BYTES = 256
RANDOM_LINKS = {"a list": 0, "a list, and 4 random links in each block": 4}


def inspect(bench: Bench, pid: int) -> tuple[float, float, float]:
    """The seconds of the stop and of the command, and its share of memory."""
    started = time.monotonic()
    command = [str(bench.heaptally), "inspect", "-q", "-o", str(bench.folder / "p.tally"), str(pid)]
    _, status, usage = os.wait4(os.posix_spawn(command[0], command, os.environ), 0)
    wall_s = time.monotonic() - started
    if status:
        raise Failure("inspect failed")
    text = subprocess.check_output([bench.heaptally, "report", bench.folder / "p.tally", "--json"])
    report = json.loads(text)
    share = usage.ru_maxrss * 1024 / report["resident"]["at_peak"]["total"]
    return report["inspection"]["stopped_seconds"], wall_s, share


def run(bench: Bench) -> Table:
    table = Table()
    gib = float(os.environ.get("BENCH_INSPECT_GIB", 4))
    program = bench.compile("linked")
    for row, links in RANDOM_LINKS.items():
        command = [program, str(int(gib * (1 << 30)) // BLOCK_BYTES), str(BLOCK_BYTES), str(links), "wait"]
        with subprocess.Popen(command, cwd=bench.folder, stdin=subprocess.PIPE,
                              stdout=subprocess.PIPE) as target:
            assert target.stdout and target.stdout.readline()
            stop_s, wall_s, share = min(inspect(bench, target.pid) for _ in range(bench.rounds))
        table.put(row, "stop per GiB", stop_s / gib, "{:.2f} s")
        table.put(row, "in all per GiB", wall_s / gib, "{:.2f} s")
        table.put(row, "memory", share, "{:.0%}")
    return table
