"""Runs the linters, both kinds of test and the fuzzers on a finished build, and counts the results.

Every stage runs even if an earlier one failed. Other arguments go to pytest, which then runs alone. A build
with sanitizers has neither linters nor fuzzers, and fails if any of its processes has left a report.
"""
import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("HEAPTALLY_BUILD", ROOT / "build"))
REPORTS = BUILD / "reports"
GLIBC_CASES = ["tests/e2e/test_cases.py", "-k", "case[heap or case[leaks or case[systems"]
CORES = str(len(os.sched_getaffinity(0)))


def outcome(case: ElementTree.Element) -> str:
    if case.find("failure") is not None or case.find("error") is not None:
        return "failed"
    return "passed" if case.find("skipped") is None else "skipped"


def run_stage(title: str, command: list[str], junit_option: str = "") -> Counter[str]:
    """A stage without a JUnit report counts as one test."""
    print(f"\n== {title}", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch, "junit.xml")
        status = subprocess.call(command + ([junit_option, str(report)] if junit_option else []), cwd=ROOT)
        cases = ElementTree.parse(report).iter("testcase") if report.exists() else []
        counts = Counter(map(outcome, cases))
    if status and not counts["failed"]:
        counts["failed"] = 1
    return counts or Counter(passed=1)


def clear_reports() -> None:
    shutil.rmtree(REPORTS, ignore_errors=True)
    REPORTS.mkdir()
    REPORTS.chmod(0o1777)  # Some tests change their user.


def check_reports() -> Counter[str]:
    print("\n== Sanitizers")
    reports = sorted(REPORTS.iterdir())
    for report in reports:
        print(f"{report}:\n{report.read_text(errors='replace')}")
    return Counter(failed=len(reports)) if reports else Counter(passed=1)


def check_sources() -> Counter[str]:
    """What a linter asks for changes with its version, so only those of Debian 12 are heeded."""
    if "VERSION_CODENAME=bookworm" in Path("/etc/os-release").read_text():
        return run_stage("Linters", [sys.executable, "tools/lint.py"])
    print("\n== Linters\nThey are skipped: the sources follow those of Debian 12.")
    script = ('cmake -S . -B "$1" -G Ninja --log-level=WARNING -DCMAKE_C_COMPILER=clang -DHEAPTALLY_WEB=OFF '
              '-DHEAPTALLY_WERROR=ON -DCMAKE_BUILD_TYPE=None && ninja -C "$1" -k 0 all unit_tests')
    return Counter(skipped=1) + run_stage("Build with clang", ["sh", "-c", script, "sh", f"{BUILD}/clang"])


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev test", description=__doc__, allow_abbrev=False)
    parser.add_argument("--all", action="store_true", help="run the slow tests too")
    parser.add_argument("--cases", action="store_true", help="only unit tests and cases that depend on glibc")
    arguments, selection = parser.parse_known_args()
    sanitized = "\nHEAPTALLY_SANITIZE:STRING=\n" not in (BUILD / "CMakeCache.txt").read_text()
    ctest = ["env", "--chdir", str(BUILD), "ctest", "--label-regex", "unit", "--fixture-exclude-any", "built",
             "--parallel", CORES, "--output-on-failure", "--no-tests=error"]
    pytest = [sys.executable, "-m", "pytest", "-q", "-n", CORES, "--durations=10",
              *["--all"] * arguments.all, *GLIBC_CASES * arguments.cases, *selection]
    # Without a path, the workers of pytest 7 do not learn the options of conftest.py.
    if not any("tests/e2e" in word for word in pytest):
        pytest.append("tests/e2e")
    is_whole = not selection and not arguments.cases
    counts: Counter[str] = Counter()
    if sanitized:
        clear_reports()
    elif is_whole:
        counts += check_sources()
    if not selection:
        # The ctest of Debian 11 writes no report.
        counts += run_stage("Unit tests", ctest, "" if arguments.cases else "--output-junit")
    counts += run_stage("End-to-end tests", pytest, "--junitxml")
    if sanitized:
        counts += check_reports()
    elif is_whole:
        counts += run_stage("Fuzzers", [sys.executable, "tests/fuzz/run.py"])
    print(f"\n{counts['skipped']} skipped" if counts["skipped"] else "")
    print(f"{counts['passed']} passed, {counts['failed']} failed")
    return 1 if counts["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
