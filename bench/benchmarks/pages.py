"""What --pages costs on each workload, and how well its anonymous peak repeats.

The spread is the largest peak of 20 runs over the smallest, less 1. In that pipeline the reader starts to
grow only once the writer is waiting for it, so the peak does not depend on timing.
"""
from bench import FAILED, ROOT, Bench
from measure import measure
from table import SIZE, Table

REPEAT_COUNT = 20
PIPELINE = ["sh", "-c", "./stage hold 200 6 0 | ./stage second 150 4 0"]


def run(bench: Bench) -> Table:
    table = Table()
    for name, command in bench.workloads():
        costs = bench.fastest(["pages"], command)
        table.put(name, "wall", costs["pages"].wall_s / costs["native"].wall_s)

    source = f"{ROOT}/tests/cases/resident/pipeline/stage.c"
    measure(["cc", "-O2", "-static", source, "-o", "stage"], bench.folder)
    peaks = [bench.report()["resident"]["peak_anonymous"] for _ in range(REPEAT_COUNT)
             if bench.run("pages", PIPELINE) is not FAILED]
    if peaks:
        table.put("pipeline", "peak", max(peaks), SIZE)
        table.put("pipeline", "spread", max(peaks) / min(peaks) - 1, "{:.4%}")
    return table
