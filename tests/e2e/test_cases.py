"""Runs every case.json under tests/cases. The README there has the format."""
import json
import re
import shutil

import pytest

from glibcs import SYSTEM_VERSION, parse_version
from harness import GIB, KIB, MIB, ROOT, need

CASES = ROOT / "tests/cases"
SLOW_FOLDERS = {"scale"}
UNITS = {"K": KIB, "M": MIB, "G": GIB}
TIME_LIMIT_S = 600


def all_cases():
    for file in sorted(CASES.rglob("case.json")):
        folder = file.parent.relative_to(CASES)
        common = json.loads(file.read_text())
        for variant, changes in common.get("variants", {"": {}}).items():
            case = {**common, **changes}
            slow = case.get("slow", folder.parts[0] in SLOW_FOLDERS)
            name = f"{folder}-{variant}" if variant else str(folder)
            yield pytest.param(file.parent, case, id=name, marks=[pytest.mark.slow] * slow)


def number(figure):
    return float(figure[:-1]) * UNITS[figure[-1]] if isinstance(figure, str) else figure


def matches(value, wanted):
    low, high = wanted if isinstance(wanted, list) else (wanted, wanted)
    return isinstance(value, (int, float)) and number(low) <= value <= number(high)


def stack_figures(case, recording):
    for expected in case.get("expect", []):
        path = expected["path"]
        options = ("--resource", expected["resource"]) if "resource" in expected else ()
        for metric in sorted(expected.keys() - {"path", "resource"}):
            total = recording.total(*path, metric=metric, options=options)
            yield f"{metric} of {' > '.join(path)}", total, expected[metric]


def report_figures(case, recording):
    for key, wanted in case.get("report", {}).items():
        value = recording.report
        for part in key.split("."):
            value = value.get(part) if isinstance(value, dict) else None
        yield key, len(value) if isinstance(value, list) else value, wanted


def untrue_claims(case, lab, recording):
    for claim in case.get("holds", []):
        need("jq")
        result = lab.run("jq", "-e", f"def mib: . / {MIB}; {claim}", input=json.dumps(recording.report),
                         status=None)
        if result.returncode:
            yield f"{claim} does not hold{result.stderr}"
    for key, wanted in ("says", True), ("never_says", False):
        for pattern in case.get(key, []):
            summary = recording.text("--show", "summary")
            if bool(re.search(pattern, summary)) != wanted:
                yield f"{key} {pattern}, but the summary is\n{summary}"


def check_case(lab, folder, case, glibc_version):
    if glibc_version < parse_version(case.get("glibc", "0.0")):
        pytest.skip(f"needs glibc {case['glibc']}")
    need(*case.get("needs", []))
    shutil.copytree(folder, lab.path, dirs_exist_ok=True)
    lab.run("sh", "-ec", case.get("build", ""), env={"HEAPTALLY_INCLUDE": ROOT / "include"},
            timeout=TIME_LIMIT_S)
    recording = lab.record(*case["run"], options=case.get("options", ()), env=case.get("env"),
                           status=case.get("exit", 0), timeout=TIME_LIMIT_S)
    if "stdout" in case:
        assert recording.stdout == case["stdout"]
    figures = [*stack_figures(case, recording), *report_figures(case, recording)]
    wrong = [f"{what} is {value}, not {wanted}" for what, value, wanted in figures
             if not matches(value, wanted)]
    wrong += untrue_claims(case, lab, recording)
    assert not wrong, "\n".join(wrong)


@pytest.mark.parametrize("folder, case", list(all_cases()))
def test_case(lab, folder, case):
    check_case(lab, folder, case, SYSTEM_VERSION)
