"""A real limit on memory, which the kernel's OOM killer enforces."""
import contextlib
import os
import tempfile
from pathlib import Path

import pytest

from serving import wait_for


@contextlib.contextmanager
def memory_cgroup(limit_bytes):
    """Makes a child of our own memory cgroup, and yields the command by which a shell enters it."""
    lines = Path("/proc/self/cgroup").read_text().split()
    paths = [line.split(":", 2)[2] for line in lines if ":memory:" in line]
    parent = Path(f"/sys/fs/cgroup/memory{''.join(paths)}")
    if not paths or not os.access(parent, os.W_OK):
        pytest.skip("needs a writable memory cgroup of version 1")
    folder = Path(tempfile.mkdtemp(prefix="heaptally-test-", dir=parent))
    try:
        for name in "memory.limit_in_bytes", "memory.memsw.limit_in_bytes":
            if (folder / name).exists():
                (folder / name).write_text(str(limit_bytes))
        yield f"echo $$ > {folder}/cgroup.procs"
    finally:
        wait_for(lambda: not (folder / "cgroup.procs").read_text())
        folder.rmdir()
