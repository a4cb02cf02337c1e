"""Finds and runs the `heaptally` command."""
from __future__ import annotations

import functools
import os
import re
import shutil
import subprocess
from pathlib import Path


class Error(RuntimeError):
    """A recording could not be made or read."""


@functools.cache
def find_command() -> str:
    """pip installs the command under the same prefix as this package. In a checkout, it is on the PATH."""
    installed = re.fullmatch(r"(.*)/lib(?:64)?/python[^/]*/[^/]*-packages/heaptally/[^/]*", __file__)
    if installed and os.access(f"{installed[1]}/bin/heaptally", os.X_OK):
        return f"{installed[1]}/bin/heaptally"
    command = shutil.which("heaptally")
    if not command:
        raise Error("the heaptally command is neither installed with this package nor on the PATH")
    return os.path.abspath(command)


def failure(stderr: bytes) -> Error:
    """Makes an exception of what the command printed."""
    return Error(stderr.decode(errors="replace").strip() or "the heaptally command was killed")


def run_command(*arguments: str | Path) -> str:
    """Returns the command's output."""
    result = subprocess.run([find_command(), *arguments], stdin=subprocess.DEVNULL, capture_output=True)
    if result.returncode:
        raise failure(result.stderr)
    return os.fsdecode(result.stdout)
