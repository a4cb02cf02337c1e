"""The interpreters to test with: Debian's, and for the slow tests those of tools/packages/conda.txt."""
import os
import re
from pathlib import Path

import pytest

from harness import ROOT

CONDA = Path(os.environ.get("HEAPTALLY_CONDA", Path.home() / ".cache/heaptally-dev"))


def conda(name, program):
    """The path of a program of that row of the list. Skips the test if it is not installed."""
    path = CONDA / name / "bin" / program
    if not path.exists():
        pytest.skip(f"needs `tools/install-runtimes {name}`")
    return path


def interpreters(language, program, system=None):
    """Parameters for a fixture, each the path of `program`."""
    rows = (ROOT / "tools/packages/conda.txt").read_text().splitlines()
    found = {name: CONDA / name / "bin" / program
             for name in (row.split()[0] for row in rows) if re.match(rf"{language}-\d", name)}
    if system:
        found["system"] = Path(system)
    return [pytest.param(path, id=name, marks=[pytest.mark.slow] * (name != "system")
                         + [pytest.mark.skipif(not path.exists(), reason=f"needs {path}")])
            for name, path in found.items()]


def by_line(recording, metric="bytes", *options):
    """Adds up the stacks by their last frame, which comes with its place."""
    totals = {}
    for stack, value in recording.folded(metric, "--lines", *options).items():
        totals[stack[-1]] = totals.get(stack[-1], 0) + value
    return totals


def notes(recording):
    return {note["kind"] for note in recording.report["not_seen"]}
