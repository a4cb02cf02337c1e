"""`record()`, which measures a block of code."""
from __future__ import annotations

import contextlib
import functools
import itertools
import json
import os
import shutil
import tempfile
import weakref
from pathlib import Path
from typing import Any

from . import _agent
from ._command import Error, run_command
from ._session import Session

_numbers = itertools.count(1)


def new_context_name() -> str:
    return f"record-{os.getpid()}-{next(_numbers)}"


def _remove_folder(folder: str, pid: int) -> None:
    if os.getpid() == pid:  # A forked child leaves it to its parent.
        shutil.rmtree(folder, ignore_errors=True)


def temporary_profile(owner: object) -> Path:
    """A path for a profile, whose folder is removed with `owner`."""
    folder = tempfile.mkdtemp(prefix="heaptally-")
    weakref.finalize(owner, _remove_folder, folder, os.getpid())
    return Path(folder, "python.tally")


class Recording:
    """Records the body of one `with` statement. The results can be read once that has ended."""

    path: Path
    """The profile, which every heaptally command opens."""

    def __init__(self, output: str | os.PathLike[str] | None = None) -> None:
        self.path = temporary_profile(self) if output is None else Path(output).absolute()
        self._session: Session | None = None
        self._scope = contextlib.ExitStack()
        self.context: str | None = None
        self.is_saved = False

    def __enter__(self) -> Recording:
        if self._session:
            raise Error("a recording is made once; call record() again")
        self._session = Session(self.path)
        if not self._session.collector:
            # Within a longer recording, a context tells this block's allocations from the others.
            self.context = new_context_name()
            self._scope.enter_context(_agent.context(self.context, all_threads=True))
        return self

    def __exit__(self, *exception: object) -> None:
        self._scope.close()
        if self._session and self._session.pid == os.getpid():
            self._session.finish()
            self.is_saved = True

    def _read(self, command: str, *options: str) -> str:
        if not self.is_saved:
            raise Error("the results exist only after the `with` block, in the process that entered it")
        selectors = ["--context", self.context, "--metric", "own_peak"] if self.context else []
        return run_command(command, self.path, *selectors, *options)

    def report(self, *options: str) -> str:
        """The text of `heaptally report` with these options."""
        return self._read("report", *options)

    def summary(self) -> str:
        """The peak, and the lines that had allocated the memory."""
        return self.report("--show", "sites" if self.context else "summary")

    def flame_graph(self) -> str:
        """An SVG picture of the stacks at the peak."""
        return self._read("export", "--format", "svg", "--lines", "--frames", "script")

    @functools.cached_property
    def json(self) -> dict[str, Any]:
        """What `heaptally report --json` gives."""
        return dict(json.loads(self.report("--json")))

    @property
    def peak(self) -> int:
        """The most bytes that the heap held at once, of those that were allocated within the block."""
        return int(self.json["heap"]["own_peak" if self.context else "peak"])


def record(output: str | os.PathLike[str] | None = None) -> Recording:
    """Records a `with` block, in any interpreter. The profile is saved as `output`, if that is given."""
    return Recording(output)
