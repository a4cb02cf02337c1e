"""Reports on perf's DWARF stacks of bindgen with inlined frames, against `perf report --stdio`.

bindgen is recorded at perf's default of 4,000 samples a second, and again at ten times that rate, which
only heaptally reads. heaptally starts each round without its cache of names. Times are the least of all
rounds, and memory is the largest resident peak of any one process, perf's addr2line helpers included.
"""
import json
import shutil

from bench import Bench
from benchmarks.bindgen import build
from measure import Cost, measure
from table import SIZE, Table


def record(bench: Bench, program: str, name: str, rate: int) -> int:
    """Returns the number of samples."""
    measure(["env", f"HOME={bench.folder}", "perf", "record", "-q", "-e", "cpu-clock", "-F", str(rate),
             "-m", "8M", "--call-graph", "dwarf", "-o", name, program], bench.folder)
    report = measure([str(bench.heaptally), "report", name, "--json", "--top", "1"], bench.folder)
    return int(json.loads(report.stdout)["heap"]["samples"])


def report(bench: Bench, command: list[str]) -> tuple[Cost, int]:
    """Returns the cost and the resident peak."""
    shutil.rmtree(bench.folder / "names", ignore_errors=True)
    cost = measure(["env", f"HOME={bench.folder}", f"XDG_CACHE_HOME={bench.folder / 'names'}",
                    "time", "-f", "%M", "-o", "peak", *command], bench.folder)
    return cost, int((bench.folder / "peak").read_text()) << 10


def run(bench: Bench) -> Table:
    program = build(bench)
    few, many = record(bench, program, "few.data", 4000), record(bench, program, "many.data", 40000)
    rows = {"perf report": (few, ["perf", "report", "--stdio", "--inline", "-i", "few.data"]),
            "heaptally": (few, [str(bench.heaptally), "report", "few.data"]),
            "heaptally, 10x samples": (many, [str(bench.heaptally), "report", "many.data"])}
    table = Table()
    perf_s = 0.0
    for name, (samples, command) in rows.items():
        results = [report(bench, command) for _ in range(bench.rounds)]
        wall_s = min(cost.wall_s for cost, _ in results)
        perf_s = perf_s or wall_s
        table.put(name, "samples", samples, "{:,.0f}")
        table.put(name, "time", wall_s, "{:.2f} s")
        table.put(name, "cpu", min(cost.cpu_s for cost, _ in results), "{:.2f} s")
        table.put(name, "of perf's time", wall_s / perf_s, "{:.3f}")
        table.put(name, "memory", max(peak for _, peak in results), SIZE)
    return table
