"""Calls the agent in this process, through the table of functions that heaptally.h describes."""
from __future__ import annotations

import contextlib
import ctypes
import os
from collections.abc import Iterator

from ._command import Error

HEAPTALLY_QUERY = 0x48544C59


class Table(ctypes.Structure):
    """The start of `struct heaptally_table`. A snapshot waits for the collector, so it releases the GIL."""
    _fields_ = [
        ("size", ctypes.c_size_t),
        ("is_recording", ctypes.PYFUNCTYPE(ctypes.c_int)),
        ("set_recording", ctypes.c_void_p),
        ("pause_thread", ctypes.c_void_p),
        ("mark", ctypes.PYFUNCTYPE(None, ctypes.c_char_p)),
        ("snapshot", ctypes.CFUNCTYPE(None, ctypes.c_char_p)),
        ("enter_context", ctypes.PYFUNCTYPE(None, ctypes.c_int, ctypes.c_char_p)),
        ("leave_context", ctypes.PYFUNCTYPE(None, ctypes.c_int)),
    ]


def find_table() -> Table | None:
    """The agent answers this query with the address of its table, and the C library rejects it."""
    try:
        return Table.from_address(os.sysconf(HEAPTALLY_QUERY))
    except OSError:
        return None


def encode(name: str) -> bytes:
    return str(name).encode(errors="backslashreplace").replace(b"\0", b"\\x00")


def is_recording() -> bool:
    table = find_table()
    return bool(table and table.is_recording())


def attach(agent_path: str, address: bytes) -> None:
    """Loads the agent and connects it. The GIL is held throughout, so no other thread runs Python code."""
    try:
        attach_self = ctypes.PyDLL(agent_path).heaptally_attach_self
    except OSError as error:
        raise Error(f"cannot load the agent: {error}") from None
    attach_self.restype = ctypes.c_char_p
    reason = attach_self(address)
    if reason:
        raise Error(f"cannot record: {reason.decode()}")


def mark(name: str) -> None:
    """Names this moment, for the options --at, --from and --to of `heaptally report`."""
    if table := find_table():
        table.mark(encode(name))


def snapshot(name: str | None = None) -> None:
    """Makes a mark that also measures the resident memory and saves the profile so far."""
    if table := find_table():
        table.snapshot(None if name is None else encode(name))


@contextlib.contextmanager
def context(name: str, *, all_threads: bool = False) -> Iterator[None]:
    """Charges what this thread allocates to `name`, in a `with` block or a decorated function."""
    table = find_table()
    if table:
        table.enter_context(all_threads, encode(name))
    try:
        yield
    finally:
        if table:
            table.leave_context(all_threads)
