"""Runs the linters, both kinds of test and the fuzzers on a finished build, and counts the results.

Every stage runs even if an earlier one failed. Arguments go to pytest. A build with sanitizers has
neither linters nor fuzzers, and fails if any of its processes has left a report.
"""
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


def main() -> int:
    sanitized = "\nHEAPTALLY_SANITIZE:STRING=\n" not in (BUILD / "CMakeCache.txt").read_text()
    ctest = ["ctest", "--test-dir", str(BUILD), "--label-regex", "unit", "--fixture-exclude-any", "built",
             "--parallel", CORES, "--output-on-failure", "--no-tests=error"]
    pytest = [sys.executable, "-m", "pytest", "tests/e2e", "-q", "-n", CORES, "--durations=10", *sys.argv[1:]]
    counts: Counter[str] = Counter()
    if sanitized:
        clear_reports()
    else:
        counts += run_stage("Linters", [sys.executable, "tools/lint.py"])
    counts += run_stage("Unit tests", ctest, "--output-junit")
    counts += run_stage("End-to-end tests", pytest, "--junitxml")
    counts += check_reports() if sanitized else run_stage("Fuzzers", [sys.executable, "tests/fuzz/run.py"])
    print(f"\n{counts['skipped']} skipped" if counts["skipped"] else "")
    print(f"{counts['passed']} passed, {counts['failed']} failed")
    return 1 if counts["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
