"""Runs a command to the end of its last descendant, under limits, and says what that cost."""
import contextlib
import ctypes
import os
import resource
import shlex
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

PR_SET_CHILD_SUBREAPER = 36
TIME_LIMIT_S = 300
WATCH_INTERVAL_S = 0.005
# Python then calls malloc for every object, so that all tools record the same events.
ENVIRONMENT = {"PYTHONMALLOC": "malloc", "HEAPTALLY_RUNTIMES": "none", "DISPLAY": "", "DEBUGINFOD_URLS": ""}


class Failure(Exception):
    pass


@dataclass
class Cost:
    wall_s: float
    cpu_s: float  # Of every process, so work that was only moved to another core still shows.
    stdout: str
    watched_peak_bytes: float  # The largest resident peak of any process of the watched program.
    watched_cpu_s: float
    file_bytes: float = 0


def adopt_orphans() -> None:
    """Lets measure() wait for a profiler's daemons too."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def descendants(pid: int) -> Iterator[int]:
    with contextlib.suppress(OSError):
        for task in Path(f"/proc/{pid}/task").iterdir():
            for child in map(int, (task / "children").read_text().split()):
                yield child
                yield from descendants(child)


def kill_descendants() -> None:
    for pid in list(descendants(os.getpid())):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


class Overseer(threading.Thread):
    """Enforces the time limit, and polls the processes that run `program`, if one is given."""

    def __init__(self, program: Path | None) -> None:
        super().__init__()
        self.program = program
        self.finished = threading.Event()
        self.timed_out = False
        self.peak_bytes = 0
        self.ticks: dict[int, int] = {}

    def run(self) -> None:
        deadline = time.monotonic() + TIME_LIMIT_S
        while not self.finished.wait(WATCH_INTERVAL_S if self.program else 1):
            if time.monotonic() > deadline:
                self.timed_out = True
                kill_descendants()
            elif self.program:
                for pid in descendants(os.getpid()):
                    with contextlib.suppress(OSError, IndexError):  # It has just ended.
                        self.poll(pid)

    def poll(self, pid: int) -> None:
        folder = Path(f"/proc/{pid}")
        if (folder / "exe").readlink() == self.program:
            peak_kib = (folder / "status").read_text().split("VmHWM:")[1].split()[0]
            self.peak_bytes = max(self.peak_bytes, int(peak_kib) << 10)
            user, system = (folder / "stat").read_text().rsplit(")", 1)[1].split()[11:13]
            self.ticks[pid] = int(user) + int(system)


def reap_all() -> float:
    """Returns the CPU time of the children that are left."""
    cpu_s = 0.0
    with contextlib.suppress(ChildProcessError):
        while True:
            usage = os.wait4(-1, 0)[2]
            cpu_s += usage.ru_utime + usage.ru_stime
    return cpu_s


def measure(command: list[str], folder: Path, cap_bytes: int = 0, watch: Path | None = None) -> Cost:
    """`cap_bytes` limits the private memory of each process. Watching costs time of its own."""
    def set_cap() -> None:
        resource.setrlimit(resource.RLIMIT_DATA, (cap_bytes, cap_bytes))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    overseer = Overseer(watch)
    with tempfile.TemporaryFile("w+", errors="replace") as out, \
            tempfile.TemporaryFile("w+", errors="replace") as err:
        start = time.perf_counter()
        try:
            child = subprocess.Popen(command, cwd=folder, env={**os.environ, **ENVIRONMENT}, stdout=out,
                                     stderr=err, stdin=subprocess.DEVNULL,
                                     preexec_fn=set_cap if cap_bytes else None)
        except OSError as error:
            raise Failure(f"cannot run {command[0]}: {error.strerror}") from None
        overseer.start()
        try:
            _, status, usage = os.wait4(child.pid, 0)
            child.returncode = os.waitstatus_to_exitcode(status)
            cpu_s = usage.ru_utime + usage.ru_stime + reap_all()
            wall_s = time.perf_counter() - start
        finally:
            overseer.finished.set()
            overseer.join()
            kill_descendants()
        out.seek(0)
        err.seek(0)
        if overseer.timed_out:
            raise Failure(f"{shlex.join(command)}: no end after {TIME_LIMIT_S} s")
        if child.returncode:
            raise Failure(f"{shlex.join(command)}: exit {child.returncode}: {err.read()[-300:].strip()}")
        return Cost(wall_s, cpu_s, out.read(), overseer.peak_bytes,
                    sum(overseer.ticks.values()) / os.sysconf("SC_CLK_TCK"))
