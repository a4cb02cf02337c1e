"""A small server under `heaptally run`, for tests that act on a recording while it goes on."""
import contextlib
import time
from pathlib import Path

from harness import HEAPTALLY, TIME_LIMIT_S, Recording


def notes(recording):
    return {note["kind"] for note in recording.report["not_seen"]}


def all_trackers(lab):
    rows = lab.heaptally("run", "--track", "list").stdout.splitlines()[1:]
    return ",".join(name for name in (row.split()[0] for row in rows) if name.isalpha())


def wait_for(condition):
    """Return the first true result."""
    deadline = time.monotonic() + TIME_LIMIT_S / 4
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def children_of(launcher):
    """Maps the ids of its children to their names, the oldest first."""
    pids = Path(f"/proc/{launcher.pid}/task/{launcher.pid}/children").read_text().split()
    return {int(pid): Path(f"/proc/{pid}/comm").read_text().strip() for pid in pids}


def collector_of(launcher):
    return next(pid for pid, name in children_of(launcher).items() if name.startswith("heaptally"))


def program_of(launcher):
    return next(pid for pid, name in children_of(launcher).items() if not name.startswith("heaptally"))


class Server:
    def __init__(self, lab, child):
        self.lab, self.child = lab, child
        self.pid = int(child.stdout.readline())
        self.path = lab.path / "server.tally"

    def ask(self, *requests):
        for request in requests:
            print(request, file=self.child.stdin, flush=True)
            assert self.child.stdout.readline() == "ok\n"

    def ctl(self, *words, **options):
        return self.lab.heaptally("ctl", self.pid, *words, **options)

    def finish(self):
        self.child.communicate(timeout=TIME_LIMIT_S)
        assert self.child.returncode == 0
        return Recording(self.lab, self.path)


@contextlib.contextmanager
def serve(lab, *options):
    program = lab.build("moments/server.c")
    with lab.start(HEAPTALLY, "run", "-q", "-o", "server.tally", *options, "--", program) as child:
        yield Server(lab, child)
