"""Builds the fuzzers with clang, ASan and UBSan, and runs them.

Without --seconds, each makes a fixed number of runs with a fixed seed. With it, each goes on from the corpus
that it left in the build folder. An input that fails is saved there too.
"""
import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "e2e"))

import seeds  # noqa: E402
from harness import BUILD, ROOT, Lab, environment  # noqa: E402

NAMES = sorted(source.stem for source in (HERE / "targets").glob("*.c"))
QUICK_RUNS = 500
FEWER_RUNS = {"objects": 40}  # Each of its runs reads a whole process.
LIMITS = ["-max_len=32768", "-timeout=30", "-malloc_limit_mb=256", "-rss_limit_mb=2048"]


def build(names, is_long):
    """Gives the folder. A quick run would spend more on optimising than it gained."""
    folder, level = (BUILD / "fuzz", "-O1") if is_long else (BUILD / "fuzz-quick", "-O0")
    if not (folder / "build.ninja").exists():
        subprocess.run(["cmake", "-S", ROOT, "-B", folder, "-G", "Ninja", "--log-level=WARNING",
                        "-DHEAPTALLY_WEB=OFF", "-DHEAPTALLY_SANITIZE=fuzzer", "-DCMAKE_C_COMPILER=clang",
                        "-DCMAKE_BUILD_TYPE=Fuzz", f"-DCMAKE_C_FLAGS_FUZZ={level} -w -gline-tables-only"],
                       check=True, stdout=subprocess.DEVNULL)
    subprocess.run(["ninja", "--quiet", "-C", folder, *(f"fuzz_{name}" for name in names)], check=True)
    return folder


def fuzz(name, seconds, folder, lab):
    """Prints one line, or all the output of a failure."""
    own, failures = lab.path / name, folder / "failures"
    corpus = folder / "corpus" / name if seconds else own / "corpus"
    corpus.mkdir(parents=True, exist_ok=True)
    failures.mkdir(exist_ok=True)
    shutil.copy(folder / "fuzzers" / name, own)  # The build may change during a long run.
    runs = FEWER_RUNS.get(name, QUICK_RUNS)
    length = [f"-max_total_time={seconds}"] if seconds else ["-seed=1", f"-runs={runs}"]
    command = [own / name, *length, *LIMITS, "-close_fd_mask=3", f"-artifact_prefix={failures}/{name}-",
               corpus, own / "seeds", *(HERE / "inputs").glob(name)]
    started = time.monotonic()
    child = subprocess.Popen(command, cwd=own, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE,
                             errors="replace",
                             env=environment({"UBSAN_OPTIONS": "print_stacktrace=1", "XDG_CACHE_HOME": own}))
    output = child.stderr.read()
    _, status, usage = os.wait4(child.pid, 0)
    progress = re.findall(r"^#(\d+)\s+\w+\s+cov: (\d+).*\n", output, re.MULTILINE) or [(0, 0)]
    if status:
        print(re.sub(r"(?m)^(#\d+\s|\s+NEW_FUNC|INFO:).*\n", "", output))
        print(f"To see it again, give that file to {folder / 'fuzzers' / name}")
    print(f"{name:14}{'FAILED' if status else 'passed'}: {progress[-1][0]} runs, {progress[-1][1]} edges, "
          f"{time.monotonic() - started:.0f} s, {usage.ru_utime + usage.ru_stime:.0f} s of CPU", flush=True)
    return not status


def main():
    parser = argparse.ArgumentParser(prog="./dev fuzz", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(NAMES)} (default: all)")
    parser.add_argument("--seconds", type=int, default=0, metavar="N", help="how long each runs")
    arguments = parser.parse_args()
    names = list(dict.fromkeys(arguments.names)) or NAMES
    for name in set(names) - set(NAMES):
        parser.error(f"'{name}' is none of {', '.join(NAMES)}")
    folder = build(names, arguments.seconds > 0)
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        lab = Lab(Path(scratch))
        for name in names:
            (lab.path / name / "seeds").mkdir(parents=True)
            for number, seed in enumerate(getattr(seeds, name, lambda lab: [])(lab)):
                lab.write(f"{name}/seeds/{number}", seed)
        passed = list(pool.map(lambda name: fuzz(name, arguments.seconds, folder, lab), names))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
