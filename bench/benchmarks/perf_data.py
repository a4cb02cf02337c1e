"""Reports on perf's DWARF stacks of bindgen with inlined frames, against `perf report --stdio`.

perf records at its default rate. For ten times the samples, bindgen runs ten times in one recording, which
only heaptally reads. Nearly each of bindgen's samples has a stack of its own, so gzip, whose stacks repeat,
shows what the number of samples alone costs. heaptally starts each round without its cache of names. Times
are the least of all rounds, and memory is the largest resident peak of any one process.
"""
import json
import shlex
import shutil

from bench import Bench
from benchmarks.bindgen import build
from measure import Cost, measure
from table import SIZE, Table

GZIP = "seq 3000000 | gzip"


def record(bench: Bench, line: str, repeats: int) -> tuple[int, int]:
    """Writes perf.data, and returns its numbers of samples and of distinct stacks."""
    measure(["env", f"HOME={bench.folder}", "perf", "record", "-q", "-e", "cpu-clock", "-m", "8M",
             "--call-graph", "dwarf", "-o", "perf.data", "sh", "-c", f"{line} >/dev/null;" * repeats],
            bench.folder)
    command = [str(bench.heaptally), "report", "perf.data", "--json", "--top", "1"]
    figures = json.loads(measure(command, bench.folder).stdout)
    return figures["heap"]["samples"], figures["sites_omitted"] + 1


def report(bench: Bench, command: list[str]) -> tuple[Cost, int]:
    """Returns the cost and the resident peak."""
    shutil.rmtree(bench.folder / "names", ignore_errors=True)
    cost = measure(["env", f"HOME={bench.folder}", f"XDG_CACHE_HOME={bench.folder / 'names'}",
                    "time", "-f", "%M", "-o", "peak", *command], bench.folder)
    return cost, int((bench.folder / "peak").read_text()) << 10


def run(bench: Bench) -> Table:
    bindgen = shlex.quote(build(bench))
    ours = {"heaptally": [str(bench.heaptally), "report", "perf.data"]}
    both = {"perf report": ["perf", "report", "--stdio", "--inline", "-i", "perf.data"], **ours}
    table = Table()
    for name, line, repeats, readers in [("bindgen", bindgen, 1, both), ("bindgen x10", bindgen, 10, ours),
                                         ("gzip", GZIP, 1, ours), ("gzip x10", GZIP, 10, ours)]:
        samples, stacks = record(bench, line, repeats)
        for reader, command in readers.items():
            results = [report(bench, command) for _ in range(bench.rounds)]
            row = f"{name}, {reader}"
            table.put(row, "samples", samples, "{:,.0f}")
            table.put(row, "stacks", stacks, "{:,.0f}")
            table.put(row, "time", min(cost.wall_s for cost, _ in results), "{:.2f} s")
            table.put(row, "cpu", min(cost.cpu_s for cost, _ in results), "{:.2f} s")
            table.put(row, "memory", max(peak for _, peak in results), SIZE)
    return table
