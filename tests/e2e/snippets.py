"""Short programs and libraries, given as text that follows tests/programs/snippet.h."""
import os

import pytest

from harness import Lab, Recording
from users import OWNER, shared_lab

ALL_TRACKERS = ["--track", "memory,mapping,stack,globals,file,shmposix,shmsysv,memtransfer,thread"]
ONE_BLOCK = "SITE void site_one(void) { CHECK(malloc(100)); }\n"


def program(lab, text, *flags, name="program.c", **options):
    return lab.build(name, *flags, source='#include "snippet.h"\n' + text, **options)


def library(lab, name, text, *flags):
    return program(lab, text, "-shared", "-fPIC", *flags, name="library.c", output=name)


def figures(recording, *path):
    return [recording.total(*path, metric=metric) for metric in ("calls", "bytes", "unfreed")]


def said(recording):
    """What the profile says that it has not seen, by kind. Missing names depend on the machine."""
    return {note["kind"]: note["text"] for note in recording.report["not_seen"]
            if note["kind"] not in ("names", "waited")}


class OrdinaryLab(Lab):
    """Records without root's rights. `prefix` runs before they are dropped."""

    def __init__(self, shared):
        super().__init__(shared.path)
        self.path.chmod(0o777)
        self.command = shared.command

    def record(self, *command, prefix=()):
        drop = ["setpriv", f"--reuid={OWNER}", f"--regid={OWNER}", "--clear-groups"] * (os.geteuid() == 0)
        result = self.run(*prefix, *drop, self.command, "run", "-q", "--fresh-names", "-o", "p.tally", "--",
                          *command)
        return Recording(self, self.path / "p.tally", result)


@pytest.fixture
def ordinary_lab():
    with shared_lab() as shared:
        yield OrdinaryLab(shared)
