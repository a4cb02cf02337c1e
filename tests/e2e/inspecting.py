"""Starts programs that wait to be inspected, and inspects them and their cores."""
import contextlib
import itertools
import resource
import signal
from pathlib import Path

import pytest

from harness import BUILD, Recording, need

HEAP_TOOL = BUILD / "tests/heap_tool"
NUMBERS = itertools.count()


@contextlib.contextmanager
def waiting(lab, *command, **options):
    """Yield the command once it has printed "ready PID". That is its `target`, and `lines` came before."""
    with lab.start(*command, **options) as child:
        child.lines = []
        for line in child.stdout:
            if line.startswith("ready "):
                child.target = int(line.split()[1])
                break
            child.lines.append(line)
        else:
            pytest.fail(f"it ended early: {child.stderr.read()}")
        yield child


def inspect(lab, subject, *options, **run_options):
    path = lab.path / f"inspected{next(NUMBERS)}.tally"
    return Recording(lab, path, lab.heaptally("inspect", "-o", path, *options, subject, **run_options))


def sizes_by_address(lines):
    return {int(address, 16): int(size) for address, size in map(str.split, lines)}


def walk(lab, subject):
    """The size of each block by its address. The walk must find no fault."""
    for _ in range(5):
        result = lab.run(HEAP_TOOL, subject, status=None)
        if "did not leave malloc" not in result.stderr:
            break
    assert (result.returncode, result.stderr) == (0, "")
    return sizes_by_address(result.stdout.splitlines())


def gcore(lab, pid):
    need("gcore")
    lab.run("gcore", "-o", "gcore", pid)
    return lab.path / f"gcore.{pid}"


def allow_cores():
    """For `preexec_fn`."""
    resource.setrlimit(resource.RLIMIT_CORE, (resource.getrlimit(resource.RLIMIT_CORE)[1],) * 2)


def kernel_core(lab, child):
    """Ends a child that was started with allow_cores()."""
    pattern = Path("/proc/sys/kernel/core_pattern").read_text().strip()
    if not pattern.startswith("core") or "/" in pattern or not resource.getrlimit(resource.RLIMIT_CORE)[1]:
        pytest.skip("needs the kernel to write cores into the current folder")
    child.send_signal(signal.SIGABRT)
    child.wait()
    return next(lab.path.glob("core*"))


def notes(inspection):
    return {note["kind"]: note["text"] for note in inspection.report["not_seen"]}
