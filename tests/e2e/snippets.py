"""Short programs and libraries, given as text that follows tests/programs/snippet.h."""
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from harness import BUILD, Lab, Recording

NOBODY = 65534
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
    """Records without root's rights, from a copy of heaptally that any user can reach."""

    def record(self, *command, options=(), prefix=(), **run_options):
        drop = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"] * (os.geteuid() == 0)
        result = self.run(*prefix, *drop, "bin/heaptally", "run", "-q", "--fresh-names", "-o", "p.tally",
                          *options, "--", *command, **run_options)
        return Recording(self, self.path / "p.tally", result)


@pytest.fixture
def ordinary_lab():
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        for file in ("bin/heaptally", "lib/heaptally/libheaptally.so"):
            (Path(folder) / file).parent.mkdir(parents=True)
            shutil.copy(BUILD / file, Path(folder) / file)
        yield OrdinaryLab(Path(folder))
