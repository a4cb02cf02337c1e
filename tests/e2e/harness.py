"""Builds programs, runs them under heaptally and reads the results. Tests use it through `lab`:

    def test_counts_a_block(lab):
        program = lab.build(source="#include <stdlib.h>\\nint main(void) { return !malloc(100); }")
        recording = lab.record(program)
        assert recording.total("main", metric="bytes") == 100
        assert recording.report["heap"]["calls"] == 1
"""
import contextlib
import functools
import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("HEAPTALLY_BUILD", ROOT / "build")).resolve()
HEAPTALLY = BUILD / "bin/heaptally"
PROGRAMS = ROOT / "tests/programs"
SANITIZER = "".join(re.findall(r"HEAPTALLY_SANITIZE:STRING=(.*)", (BUILD / "CMakeCache.txt").read_text()))

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
TIME_LIMIT_S = 120
COMPILERS = {".c": "gcc", ".cpp": "g++"}
# Optimised and without frame pointers, yet with every allocation and call that the source shows.
COMPILER_FLAGS = ["-O2", "-g", "-pthread", "-fno-builtin", "-fno-optimize-sibling-calls"]


def need(*programs):
    """Skip the test unless all these programs are installed."""
    missing = [program for program in programs if not shutil.which(program)]
    if missing:
        pytest.skip(f"needs {', '.join(missing)}")


def environment(extra=None):
    """Ours, without the settings of whoever runs the tests. A value of None removes a variable."""
    kept = {name: value for name, value in os.environ.items()
            if not name.startswith(("HEAPTALLY_", "DEBUGINFOD_")) and name not in ("LINES", "COLUMNS")}
    kept["XDG_CACHE_HOME"] = BUILD / "tests/cache"
    return {name: str(value) for name, value in {**kept, **(extra or {})}.items() if value is not None}


def open_files(pid):
    """Maps each link of /proc/PID/fd to its target, without those that the process closes meanwhile."""
    targets = {}
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            targets[link] = os.readlink(link)
    return targets


class Stacks(dict):
    """Folded stacks: maps each tuple of frames, root first, to its value."""

    def __init__(self, text):
        super().__init__()
        for line in text.splitlines():
            stack, value = line.rsplit(" ", 1)
            frames = tuple(stack.split(";"))
            self[frames] = self.get(frames, 0) + int(value)

    def through(self, *path):
        """The stacks that hold these whole frames in this order, not necessarily adjacent."""
        def holds(stack):
            frames = iter(stack)
            return all(name in frames for name in path)
        return {stack: value for stack, value in self.items() if holds(stack)}

    def total(self, *path):
        return sum(self.through(*path).values())


class Recording:
    """A profile, with the `returncode`, `stdout` and `stderr` of the run that made it."""

    def __init__(self, lab, path, result=None):
        self.lab, self.path = lab, Path(path)
        self._stacks = {}
        if result:
            self.returncode, self.stdout, self.stderr = result.returncode, result.stdout, result.stderr

    def text(self, *options):
        return self.lab.heaptally("report", self.path, *options).stdout

    def json(self, *options):
        return json.loads(self.text("--json", *options))

    @functools.cached_property
    def report(self):
        return self.json()

    def folded(self, metric="bytes", *options):
        key = ("--metric", metric, *options)
        if key not in self._stacks:
            result = self.lab.heaptally("export", self.path, "--format", "folded", *key)
            self._stacks[key] = Stacks(result.stdout)
        return self._stacks[key]

    def total(self, *path, metric="bytes", options=()):
        return self.folded(metric, *options).total(*path)


class Lab:
    """A scratch folder, `path`, in which commands run."""

    def __init__(self, path):
        self.path = path
        self._recordings = 0

    def write(self, name, contents):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return path

    @contextlib.contextmanager
    def start(self, *command, env=None, **options):
        """Yield a running command with three pipes. If it outlasts the block, its group is killed."""
        defaults = dict(cwd=self.path, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        if options.get("text", True):
            defaults["errors"] = "replace"
        with subprocess.Popen([str(word) for word in command], env=environment(env), start_new_session=True,
                              **{**defaults, **options}) as child:
            try:
                yield child
            finally:
                if child.returncode is None:
                    with contextlib.suppress(ProcessLookupError):
                        os.killpg(child.pid, signal.SIGKILL)

    def run(self, *command, status=0, input=None, timeout=TIME_LIMIT_S, **options):
        """Run to the end. The status, as a shell gives it, must be `status` unless that is None."""
        with self.start(*command, **options) as child:
            stdout, stderr = child.communicate(input, timeout)
        code = 128 - child.returncode if child.returncode < 0 else child.returncode
        assert status in (None, code), f"{' '.join(child.args)}: exit {code}, not {status}\n{stderr}"
        return subprocess.CompletedProcess(child.args, code, stdout, stderr)

    def heaptally(self, *arguments, **options):
        return self.run(HEAPTALLY, *arguments, **options)

    def build(self, name="program.c", *flags, source=None, compiler=None, output=None):
        """Compile tests/programs/NAME, or `source` saved under that name, and return the program's path."""
        file = PROGRAMS / name if source is None else self.write(name, source)
        program = self.path / (output or file.stem)
        self.run(compiler or COMPILERS[file.suffix], *COMPILER_FLAGS, f"-I{ROOT / 'include'}",
                 f"-I{PROGRAMS}", file, "-o", program, *flags)
        return program

    def record(self, *command, options=(), quiet=True, **run_options):
        """Run a command under `heaptally run`, with `options` for heaptally."""
        self._recordings += 1
        path = self.path / f"{self._recordings}.tally"
        result = self.heaptally("run", *["-q"] * quiet, "-o", path, *options, "--", *command, **run_options)
        return Recording(self, path, result)
