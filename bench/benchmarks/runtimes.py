"""Python, R and Julia programs, with their functions in the stacks, against their time alone.

Rounds and intervals are as in `overhead`. Python is the one that memray is installed in, if it is, and memray
runs with `--native --trace-python-allocators`, which records as much. imports.py only imports
sklearn.ensemble, and is not in Python's mean.
"""
from pathlib import Path

from bench import SOURCES, Bench
from table import Table
from tools import CONDA, install

MEMRAY_PYTHON, JULIA = CONDA / "memray/bin/python3", CONDA / "julia-1.12/bin/julia"
SCRIPTS = ["parse.py", "objects.py", "library.py"]
PROGRAMS = {**dict.fromkeys([*SCRIPTS, "imports.py"], MEMRAY_PYTHON),
            "models.R": Path("/usr/bin/Rscript"), "trees.jl": JULIA}


def run(bench: Bench) -> Table:
    install("memray", "julia-1.12")
    table = Table()
    for name, program in PROGRAMS.items():
        if name in SCRIPTS and not program.exists():
            program = Path("/usr/bin/python3")
        if not program.exists():
            continue
        tools = [tool for tool in bench.tool_names("control", "runtimes", "memray")
                 if tool != "memray" or program == MEMRAY_PYTHON]
        bench.compare(table, name, tools, ["env", "PYTHONMALLOC=pymalloc", str(program), str(SOURCES / name)])
    table.put_mean("Python's geometric mean", SCRIPTS)
    return table
