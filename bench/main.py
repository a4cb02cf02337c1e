"""Measures heaptally beside its peers. Without a NAME, runs every benchmark but the soak."""
import argparse
import importlib
import json
import os
import pkgutil
import shutil
import sys
import tempfile
from pathlib import Path
from types import ModuleType

import benchmarks
from bench import ROOT, WORKLOADS, Bench, Patience
from measure import Failure, adopt_orphans
from tools import tools_for

FIRST = "overhead"


def find_benchmarks() -> dict[str, ModuleType]:
    names = sorted((module.name for module in pkgutil.iter_modules(benchmarks.__path__)),
                   key=lambda name: (name != FIRST, name))
    return {name: importlib.import_module(f"benchmarks.{name}") for name in names}


def summary(module: ModuleType) -> str:
    return str(module.__doc__).splitlines()[0]


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_arguments(known: dict[str, ModuleType]) -> argparse.Namespace:
    listing = "".join(f"  {name:14}{summary(module)}\n" for name, module in known.items())
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__,
                                     epilog=f"benchmarks:\n{listing}",
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    tools = tools_for(Path())
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--tools", type=lambda text: text.split(","), default=[],
                        help=f"some of {','.join(tools)}, in place of a benchmark's usual ones")
    parser.add_argument("--only", type=lambda text: text.split(","), default=list(WORKLOADS),
                        help=f"some of the workloads {','.join(WORKLOADS)}")
    parser.add_argument("--rounds", type=positive, default=3,
                        help="how many times each thing is measured, at least (3)")
    parser.add_argument("--precision", type=positive, default=4, metavar="PERCENT",
                        help="where intervals are given, add rounds until they are within this (4)")
    parser.add_argument("--seconds", type=positive, default=60,
                        help="but add none after this long on one workload (60)")
    parser.add_argument("--runs", type=positive, default=1,
                        help="repeat each benchmark whole, and give the median of each figure (1)")
    parser.add_argument("--minutes", type=positive, default=20, help="how long the soak lasts (20)")
    parser.add_argument("--json", action="store_true", help="print one JSON object for each benchmark")
    parser.add_argument("--heaptally", type=Path,
                        default=Path(os.environ.get("HEAPTALLY_BUILD", ROOT / "build"), "bin/heaptally"))
    arguments = parser.parse_args()
    for given, choices in ((arguments.names, list(known)), (arguments.tools, list(tools)),
                           (arguments.only, list(WORKLOADS))):
        for name in set(given).difference(choices):
            parser.error(f"'{name}' is none of {', '.join(choices)}")
    if not shutil.which(arguments.heaptally.resolve()):
        parser.error(f"{arguments.heaptally} is not built")
    return arguments


def run_benchmark(name: str, module: ModuleType, arguments: argparse.Namespace) -> bool:
    """Prints its table. False if a run failed, other than a peer's."""
    with tempfile.TemporaryDirectory(prefix="heaptally-bench-") as scratch:
        bench = Bench(arguments.heaptally.resolve(), Path(scratch), arguments.rounds, arguments.tools,
                      arguments.only, arguments.minutes,
                      Patience(arguments.precision / 100, arguments.seconds))
        try:
            first, *others = (module.run(bench) for _ in range(arguments.runs))
        except Failure as failure:
            print(f"{name}: {failure}", file=sys.stderr)
            return False
    table = first.median_with(others)
    if arguments.json:
        print(json.dumps({"benchmark": name, "rows": table.values(), "intervals": table.intervals()}),
              flush=True)
    else:
        print(f"\n{name}: {module.__doc__}".rstrip(), table.text(), sep="\n\n", flush=True)
    return all(bench.tools[tool].is_peer for tool in bench.failed_tools)


def main() -> int:
    known = find_benchmarks()
    arguments = parse_arguments(known)
    adopt_orphans()
    usual = [name for name, module in known.items() if not hasattr(module, "ONLY_WHEN_NAMED")]
    results = [run_benchmark(name, known[name], arguments) for name in arguments.names or usual]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
