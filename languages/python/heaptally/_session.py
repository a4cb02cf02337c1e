"""Makes sure that this process is recorded for a while, and gets the profile afterwards."""
from __future__ import annotations

import os
import shutil
import socket
import tempfile
from pathlib import Path

from . import _agent
from ._command import failure, run_command, try_command


class Collector:
    """A `heaptally self-attach` that records this process. src/cli/self_attach.c describes the exchange."""

    def __init__(self, path: Path) -> None:
        self._errors = tempfile.TemporaryFile()
        self._socket, theirs = socket.socketpair()
        self._socket.settimeout(None)
        self._lines = self._socket.makefile("rb")
        try:
            with theirs:
                os.set_blocking(theirs.fileno(), True)
                try_command("self-attach", str(os.getpid()), path,
                            stdin=theirs.fileno(), stdout=theirs.fileno(), stderr=self._errors.fileno())
            _agent.attach(os.fsdecode(self._read_line()), self._read_line())
        except BaseException:
            self._send(b"-")
            self._close()
            raise

    def _send(self, request: bytes) -> None:
        try:
            self._socket.send(request, socket.MSG_NOSIGNAL)
        except ConnectionError:
            pass  # The command has ended, and its last line or its error says how.

    def _read_line(self) -> bytes:
        line = self._lines.readline()
        if not line:
            self._errors.seek(0)
            raise failure(self._errors.read())
        return line[:-1]

    def _close(self) -> None:
        self._lines.close()
        self._socket.close()
        self._errors.close()

    def finish(self) -> None:
        """Ends the recording, and waits until the profile is saved."""
        try:
            self._send(b"+")
            self._read_line()
        finally:
            self._close()


class Session:
    """Starts a recording of its own, unless one is going on already."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.pid = os.getpid()
        self.collector = None if _agent.is_recording() else Collector(path)

    def finish(self) -> None:
        """Leaves the profile at `path`. A recording that this session did not start goes on."""
        if self.collector:
            self.collector.finish()
        else:
            shutil.copyfile(run_command("ctl", str(self.pid), "snapshot").rstrip("\n"), self.path)
