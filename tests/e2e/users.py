"""Running things as a user other than the tests' own, which takes root."""
import contextlib
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from harness import BUILD, Lab

#: Neither has an account, so neither owns anything else.
OWNER, STRANGER = 64201, 64202


def as_user(uid):
    """Options for `Lab.run` and `Lab.start`."""
    return dict(user=uid, group=uid, extra_groups=[])


def need_root():
    if os.geteuid():
        pytest.skip("only root can become another user")


class SharedLab(Lab):
    """A folder that all can write to, as /tmp is, with a `command` that all can run."""

    def __init__(self, path):
        super().__init__(path / "work")
        path.chmod(0o755)
        self.path.mkdir()
        self.path.chmod(0o1777)
        for part in "bin", "lib/heaptally":
            shutil.copytree(BUILD / part, path / part, symlinks=True)
        self.command = path / "bin/heaptally"

    def heaptally(self, *arguments, **options):
        return self.run(self.command, *arguments, **options)


@contextlib.contextmanager
def shared_lab():
    with tempfile.TemporaryDirectory(prefix="heaptally-test-") as folder:
        yield SharedLab(Path(folder))
