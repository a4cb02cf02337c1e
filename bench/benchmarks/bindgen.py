"""Optimised Rust that drives libclang, where resolving names is the cost.

Memory is the resident peak of heaptally's largest process. heaptrack runs only if --tools names it,
as it reaches the peers' memory cap here.
"""
import shutil
import subprocess

from bench import ROOT, Bench
from measure import Failure
from table import SIZE, Table


def build(bench: Bench) -> str:
    """Compiles within the build folder, so that only the first run waits for it."""
    folder = bench.heaptally.parents[1] / "bench/bindgen"
    shutil.copytree(ROOT / "tests/cases/scale/bindgen", folder, dirs_exist_ok=True)
    cargo = ["cargo", "build", "--quiet", "--release", "--offline"]
    if not shutil.which("cargo") or subprocess.call(cargo, cwd=folder):
        raise Failure(f"cargo cannot build {folder}")
    return str(folder / "target/release/bindings")


def run(bench: Bench) -> Table:
    command = [build(bench)]
    costs = bench.fastest(bench.tool_names("control", "exact"), command)
    table = Table()
    for tool, cost in costs.items():
        table.put(tool, "time", cost.wall_s, "{:.2f} s")
        table.put(tool, "wall", cost.wall_s / costs["native"].wall_s)
        table.put(tool, "file", cost.file_bytes, SIZE)
    table.put("exact", "memory", bench.run("exact", command, watch=True).watched_peak_bytes, SIZE)
    return table
