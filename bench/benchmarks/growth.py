"""How the CPU time of recording and of reading a profile grows when one dimension is ten times larger.

A factor of 10 means that the cost follows the job, and one near 100 that it follows its square. Each figure
is the least of all rounds.
"""
from dataclasses import dataclass, field

from bench import ROOT, SOURCES, Bench
from measure import measure
from table import Table

RULE_COUNT = 1000
READERS = [["report"], ["report", "--json"], ["export", "-f", "chrome"], ["export", "-f", "massif"],
           ["view", "--html", "page.html"]]


@dataclass
class Case:
    kind: str  # Of workloads/sizes.c.
    count: int  # The smaller of the two.
    options: list[str] = field(default_factory=list)
    readers: list[list[str]] = field(default_factory=lambda: READERS)


CASES = [
    Case("marks", 1400),
    Case("releases", 800, ["--pages"], []),
    Case("reserved", 800, ["--leaks"], []),
    Case("stacks", 5000, ["--leaks"], [*READERS, ["report", "--show", "leaks", "--suppressions", "rules"]]),
    Case("mappings", 3000, ["--track", "memory,mapping"]),
    Case("threads", 3000),
    Case("processes", 500),
    Case("contexts", 1000),
    Case("depth", 3000),
]


def costs_of(bench: Bench, case: Case, count: int) -> dict[str, float]:
    recording = ["run", "-q", "-o", "p.tally", *case.options, "--", "./sizes", case.kind, str(count)]
    commands = {" ".join(["run", *case.options]): recording,
                **{" ".join(reader): [*reader, "p.tally"] for reader in case.readers}}
    return {name: min(measure([str(bench.heaptally), *words], bench.folder).cpu_s
                      for _ in range(bench.rounds))
            for name, words in commands.items()}


def run(bench: Bench) -> Table:
    measure(["cc", "-O1", "-g", "-pthread", f"-I{ROOT}/include", f"{SOURCES}/sizes.c", "-o", "sizes"],
            bench.folder)
    (bench.folder / "rules").write_text("".join(f"leak:*absent{i}*name\n" for i in range(RULE_COUNT)))
    table = Table()
    for case in CASES:
        small, large = (costs_of(bench, case, count) for count in (case.count, 10 * case.count))
        for command in small:
            row = f"{case.count:,} {case.kind}: {command}"
            table.put(row, "time", small[command], "{:.3f} s")
            table.put(row, "at ten times", large[command], "{:.3f} s")
            table.put(row, "factor", large[command] / small[command], "{:.1f}")
    return table
