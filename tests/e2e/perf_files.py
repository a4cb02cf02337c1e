"""Records with the real perf, and writes perf.data files by hand for what this machine cannot record."""
import os
import struct

import pytest

from harness import Recording, need

IP, TID, TIME, CALLCHAIN, PERIOD, BRANCH_STACK, REGS_USER, STACK_USER = (
    1 << bit for bit in (0, 1, 2, 5, 8, 11, 12, 13))
USER, CONTEXT_USER, CONTEXT_KERNEL = 2, 2**64 - 512, 2**64 - 128
CONTEXT_DEFERRED = 2**64 - 640


def own_cache(lab):
    """The environment in which perf and heaptally keep and find builds in the lab."""
    return {"HOME": lab.path, "PERF_BUILDID_DIR": None}


def need_perf(lab):
    need("perf")
    probe = lab.run("perf", "record", "-N", "-B", "--no-bpf-event", "-e", "cpu-clock:u", "-o", os.devnull,
                    "true", status=None)
    if probe.returncode:
        pytest.skip(f"the kernel forbids perf: {' '.join(probe.stderr.split())[:200]}")


def perf_record(lab, options, *command, name="perf.data"):
    need_perf(lab)
    result = lab.run("perf", "record", "--no-bpf-event", "-o", name, *options.split(), "--", *command,
                     env=own_cache(lab), status=None)
    if "Permission error mapping pages" in result.stderr:
        pytest.skip("the kernel forbids perf a buffer of this size")
    # Old versions of perf ignore the word.
    if ",defer" in options and (result.returncode or "defer_callchain: 1" not in
                                lab.run("perf", "evlist", "-v", "-i", name).stdout):
        pytest.skip("needs a perf and a kernel that can defer call chains")
    assert result.returncode == 0, result.stderr
    return Recording(lab, lab.path / name)


def words(*numbers):
    return struct.pack(f"<{len(numbers)}Q", *numbers)


def text(name):
    return name.encode().ljust((len(name) + 8) // 8 * 8, b"\0")


def record(kind, body=b"", misc=USER):
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


def pipe_start(fields=CALLCHAIN, branches=0, registers=0):
    """The start of a recording of cpu-clock in the form for pipes. All records carry a thread and a time."""
    attr = struct.pack("<IIQQQQQ", 1, 128, 0, 1, IP | TID | TIME | PERIOD | fields, 0, 1 << 18)
    attr = (attr.ljust(72, b"\0") + words(branches, registers)).ljust(128, b"\0")
    return b"PERFILE2" + words(16) + record(64, attr + words(1))


def ids(pid):
    return struct.pack("<II", pid, pid)


def mapping(time, start, size, path, pid=7):
    return record(1, ids(pid) + words(start, size, 0) + text(path) + ids(pid) + words(time))


def naming(time, name, pid=7, misc=0):
    return record(3, ids(pid) + text(name) + ids(pid) + words(time), misc=misc)


def execution(time, name, pid=7):
    return naming(time, name, pid, misc=1 << 13)


def command_line(*arguments):
    strings = b"".join(struct.pack("<I", len(text(word))) + text(word) for word in arguments)
    return record(80, words(11) + struct.pack("<I", len(arguments)) + strings)


def fork(time, pid, parent):
    return record(7, struct.pack("<4I", pid, parent, pid, parent) + words(time) + ids(pid) + words(time))


def sample(time, *chain, pid=7, more=b""):
    fields = words(chain[0]) + ids(pid) + words(time, 10)
    return record(9, fields + words(len(chain) + 1, CONTEXT_USER, *chain) + more)


def deferred_sample(time, address, cookie, pid=7):
    return record(9, words(address) + ids(pid) + words(time, 10, 2, CONTEXT_DEFERRED, cookie))


def deferred_chain(time, cookie, *chain, pid=7):
    return record(22, words(cookie, len(chain), *chain) + ids(pid) + words(time))


ROUND = record(68)
