"""Finds and runs the `heaptally` command."""
from __future__ import annotations

import functools
import os
import re
import shutil
from pathlib import Path
# Bound now, since a test may replace what is in the module with mocks.
from subprocess import DEVNULL, PIPE, Popen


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


def try_command(*arguments: str | Path, stdin: int = DEVNULL, stdout: int = PIPE,
                stderr: int = PIPE) -> tuple[int, bytes, bytes]:
    """Returns the command's status, and what it wrote to the two pipes."""
    try:
        with Popen([find_command(), *arguments], stdin=stdin, stdout=stdout, stderr=stderr) as child:
            output, errors = child.communicate()
    except OSError as error:
        raise Error(f"cannot run heaptally: {error}") from None
    return child.returncode, output, errors


def run_command(*arguments: str | Path) -> str:
    """Returns the command's output."""
    status, output, errors = try_command(*arguments)
    if status:
        raise failure(errors)
    return output.decode(errors="surrogateescape")
