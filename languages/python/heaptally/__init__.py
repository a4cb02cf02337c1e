"""Measures where a Python program's memory goes, with the heaptally profiler.

    with heaptally.record() as recording:
        table = load_orders()
    print(recording.peak, recording.summary())

`mark`, `snapshot` and `context` label a recording, and do nothing when there is none.
"""
from typing import Any

from ._agent import context, mark, snapshot
from ._command import Error
from ._recording import Recording, record

__all__ = ["Error", "Recording", "context", "mark", "record", "snapshot"]


def load_ipython_extension(shell: Any) -> None:
    """Called by `%load_ext heaptally`."""
    from ._notebook import register
    register(shell)
