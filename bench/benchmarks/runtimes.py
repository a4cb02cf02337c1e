"""Python, R and Julia programs, with their functions in the stacks, against their time alone.

The fastest round counts, and wall time runs until the profile is on disk. Python is the one that memray is
installed in, if it is, and memray runs with `--native --trace-python-allocators`, which records as much.
"of memray's" is the time that heaptally adds, as a part of what memray adds.
"""
import os
import subprocess
from pathlib import Path

from bench import ROOT, SOURCES, Bench
from table import Table

CONDA = Path(os.environ.get("HEAPTALLY_CONDA", Path.home() / ".cache/heaptally-dev"))
MEMRAY_PYTHON, JULIA = CONDA / "memray/bin/python3", CONDA / "julia-1.12/bin/julia"
PROGRAMS = {"parse.py": MEMRAY_PYTHON, "objects.py": MEMRAY_PYTHON, "library.py": MEMRAY_PYTHON,
            "models.R": Path("/usr/bin/Rscript"), "trees.jl": JULIA}


def run(bench: Bench) -> Table:
    subprocess.run([ROOT / "tools/install-runtimes", "memray", "julia-1.12"], check=True)
    table = Table()
    for name, program in PROGRAMS.items():
        if program == MEMRAY_PYTHON and not program.exists():
            program = Path("/usr/bin/python3")
        if not program.exists():
            continue
        tools = bench.tool_names("runtimes", "memray")
        costs = bench.fastest([tool for tool in tools if tool != "memray" or program == MEMRAY_PYTHON],
                              ["env", "PYTHONMALLOC=pymalloc", str(program), str(SOURCES / name)])
        native = costs.pop("native")
        table.put(name, "alone", native.wall_s, "{:.2f} s")
        for tool, cost in costs.items():
            table.put(name, f"{tool} wall", cost.wall_s / native.wall_s)
            table.put(name, f"{tool} CPU", cost.cpu_s / native.cpu_s)
        if {"runtimes", "memray"} <= costs.keys():
            added = {tool: cost.wall_s - native.wall_s for tool, cost in costs.items()}
            table.put(name, "of memray's", added["runtimes"] / added["memray"], "{:.0%}")
    return table
