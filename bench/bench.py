"""What a benchmark works with: a scratch folder, the workloads, and ways to run them under each tool."""
import json
import math
import random
import shutil
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from intervals import Ratio, paired_ratio
from measure import Cost, Failure, measure
from table import Table
from tools import install, tools_for

ROOT = Path(__file__).resolve().parents[1]
SOURCES = ROOT / "bench/workloads"

WORKLOADS = {
    "python": ["/usr/bin/python3", f"{SOURCES}/parse.py"],
    "sqlite": ["sqlite3", ":memory:", f'.read "{SOURCES}/orders.sql"'],
    "lua": ["lua5.4", f"{SOURCES}/trees.lua"],
    "perl": ["perl", f"{SOURCES}/words.pl"],
    "clang": ["clang++", "-O1", "-c", f"{SOURCES}/templates.cpp", "-o", "/dev/null"],
    "jq": ["jq", "-n", "-f", f"{SOURCES}/group.jq"],
    "threads": ["./handoff", "4", "1500000"],
}
FAILED = Cost(math.nan, math.nan, "nan", math.nan, math.nan, math.nan)


@dataclass
class Patience:
    """When rounds that are measured for an interval may end."""
    precision: float  # Half the interval's width, as a share of its value.
    seconds: int


class Bench:
    def __init__(self, heaptally: Path, folder: Path, rounds: int, chosen_tools: list[str],
                 chosen_workloads: list[str], minutes: int, patience: Patience) -> None:
        self.heaptally, self.folder, self.rounds, self.minutes = heaptally, folder, rounds, minutes
        self.patience = patience
        self.tools = tools_for(heaptally)
        self.failed_tools: set[str] = set()
        self._chosen_tools, self._chosen_workloads = chosen_tools, chosen_workloads

    def tool_names(self, *usual: str) -> list[str]:
        names = [tool for tool in self._chosen_tools or usual if tool != "native"]
        if "heaptrack" in names:
            install("heaptrack")
            self.tools = tools_for(self.heaptally)
        return names

    def compile(self, name: str) -> str:
        """Builds workloads/NAME.c or NAME.cpp, and returns the command that runs it."""
        compiler, suffix = ("cc", "c") if Path(f"{SOURCES}/{name}.c").exists() else ("c++", "cpp")
        measure([compiler, "-O2", "-g", "-pthread", f"{SOURCES}/{name}.{suffix}", "-o", name], self.folder)
        return f"./{name}"

    def workloads(self) -> Iterator[tuple[str, list[str]]]:
        self.compile("handoff")
        for name in self._chosen_workloads:
            if sys.stderr.isatty():
                print(f"{name}...\033[K", end="\r", file=sys.stderr, flush=True)
            yield name, WORKLOADS[name]

    def outputs(self) -> list[Path]:
        """The files that the last run wrote."""
        return sorted((self.folder / "out").iterdir())

    def attempt(self, tool: str, command: list[str], watch: bool = False) -> Cost:
        """Runs a command within the tool's limits. A failure is told, and costs FAILED."""
        watched = self.heaptally if watch else None
        try:
            return measure(command, self.folder, self.tools[tool].cap_bytes, watched)
        except Failure as failure:
            print(failure, file=sys.stderr)
            self.failed_tools.add(tool)
            return FAILED

    def run(self, tool: str, command: list[str], watch: bool = False) -> Cost:
        """Profiles a command. With `watch`, heaptally's own processes are measured too."""
        shutil.rmtree(self.folder / "out", ignore_errors=True)
        (self.folder / "out").mkdir()
        cost = self.attempt(tool, self.tools[tool].prefix + command, watch)
        if cost is not FAILED:
            cost.file_bytes = sum(file.stat().st_size for file in self.outputs())
        return cost

    def take_turns(self, tools: list[str], command: list[str], rounds: int) -> dict[str, list[Cost]]:
        """The costs of "native" and of each tool. One that fails has only FAILED, and drops out."""
        costs: dict[str, list[Cost]] = {tool: [] for tool in ["native", *tools]}
        for _ in range(rounds):
            for tool, earlier in costs.items():
                if FAILED not in earlier:
                    cost = self.run(tool, command)
                    costs[tool] = [FAILED] if cost is FAILED else [*earlier, cost]
        return costs

    def fastest(self, tools: list[str], command: list[str]) -> dict[str, Cost]:
        """The least wall time and the least CPU time of all rounds."""
        best = {}
        for tool, costs in self.take_turns(tools, command, self.rounds).items():
            best[tool] = min(costs, key=lambda cost: cost.wall_s)
            best[tool].cpu_s = min(cost.cpu_s for cost in costs)
        return best

    def until_narrow(self, ratios: Callable[[], list[Ratio]]) -> Iterator[int]:
        """Counts `rounds`, and then more until those ratios are precise or the time is up."""
        deadline, done = time.monotonic() + self.patience.seconds, 0
        while done < self.rounds or (time.monotonic() < deadline
                                     and any(ratio.error > self.patience.precision for ratio in ratios())):
            yield done
            done += 1

    def compare(self, table: Table, row: str, tools: list[str], command: list[str]) -> None:
        """Adds each tool's times as ratios to the program's alone. Slow peers get no extra rounds."""
        costs: dict[str, list[Cost]] = {tool: [] for tool in ["native", *tools]}

        def ratios(tool: str) -> dict[str, Ratio]:
            own, alone = costs[tool], costs["native"]
            return {"wall": paired_ratio([cost.wall_s for cost in own], [cost.wall_s for cost in alone]),
                    "CPU": paired_ratio([cost.cpu_s for cost in own], [cost.cpu_s for cost in alone])}

        ours = [tool for tool in tools if not self.tools[tool].is_peer]
        self.run("native", command)  # Fills the caches of files.
        for done in self.until_narrow(lambda: [ratio for tool in ours for ratio in ratios(tool).values()]):
            turns = ["native", *(tools if done < self.rounds else ours)]
            for tool in random.sample(turns, len(turns)):
                costs[tool].append(FAILED if FAILED in costs[tool] else self.run(tool, command))
        table.put(row, "alone", statistics.median(cost.wall_s for cost in costs["native"]), "{:.2f} s")
        table.put(row, "rounds", len(costs["native"]), "{:.0f}")
        for tool in tools:
            for kind, ratio in ratios(tool).items():
                table.put_ratio(row, f"{tool} {kind}", ratio)

    def report(self) -> Any:
        """`report --json` of the last run."""
        command = [str(self.heaptally), "report", "out/p.tally", "--json"]
        return json.loads(measure(command, self.folder).stdout)
