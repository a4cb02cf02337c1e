"""Each finding has a program that raises it, and a twin that follows the remedy and does not."""
import pytest

from harness import ROOT, need

WORKLOADS = ROOT / "bench/workloads"


@pytest.fixture(scope="module")
def program(module_lab):
    return module_lab.build("leaks/findings.c")


@pytest.mark.parametrize("kind, figure, options", [
    # Counted in calls, time does not depend on the machine's load.
    ("growth", "heap.peak", ["--time-unit", "calls"]), ("lost", "heap.lost", ["--leaks"]),
    ("pinned", "resident.at_end.kept", []), ("untouched", "heap.peak", []), ("small_steps", "heap.calls", []),
    ("churn", "heap.temporary", []), ("tiny_blocks", "resident.at_end.overhead", [])])
def test_a_fault_is_found_and_its_remedy_works(lab, program, kind, figure, options):
    faulty = lab.record(program, kind, options=options, quiet=False)
    mended = lab.record(program, kind, "mended", options=options, quiet=False)
    assert [(row["kind"], row["function"]) for row in faulty.report["findings"]] == [(kind, kind)]
    assert f"Worth a look\n  {kind}  findings.c:" in faulty.stderr
    assert mended.report["findings"] == [] and "Worth a look" not in mended.stderr
    before, after = faulty.report, mended.report
    for key in figure.split("."):
        before, after = before[key], after[key]
    assert after < before / 5


@pytest.mark.parametrize("command", [
    ["python3", "-c", "import json; print(len(json.dumps([{'n': str(n)} for n in range(50000)])))"],
    ["git", "--version"],
    pytest.param(["python3", WORKLOADS / "parse.py"], marks=pytest.mark.slow),
    pytest.param(["clang", "-O2", "-c", WORKLOADS / "templates.cpp"], marks=pytest.mark.slow),
    pytest.param(["sqlite3", ":memory:", f".read {WORKLOADS}/orders.sql"], marks=pytest.mark.slow)],
    ids=lambda command: command[0])
def test_a_healthy_program_has_none(lab, command):
    need(command[0])
    assert lab.record(*command).report["findings"] == []
