"""What live blocks cost the collector, and whether huge untouched ones are counted rightly.

Memory is the resident peak of heaptally's largest process, so it includes the rings and any moment at
which a table grows. The cost per block is what it exceeds that of a run without blocks by.
"""
from bench import Bench
from table import SIZE, Table

SHAPES = {
    "20 million of 24 B": (20_000_000, 24),
    "130 of 1 GiB": (130, 1 << 30),
}
ENOUGH_TO_AVERAGE = 1_000_000


def run(bench: Bench) -> Table:
    program = bench.compile("hold")
    idle = bench.run("exact", [program, "0", "0"], watch=True)
    table = Table()
    for row, (count, size) in SHAPES.items():
        cost = bench.run("exact", [program, str(count), str(size)], watch=True)
        table.put(row, "true peak", count * size, "{:,.0f}")
        table.put(row, "reported peak", bench.report()["heap"]["peak"], "{:,.0f}")
        table.put(row, "memory", cost.watched_peak_bytes, SIZE)
        if count >= ENOUGH_TO_AVERAGE:
            added_bytes = cost.watched_peak_bytes - idle.watched_peak_bytes
            table.put(row, "per block", added_bytes / count, "{:.1f} B")
    return table
