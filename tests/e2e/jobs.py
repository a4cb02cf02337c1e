"""What the tests of parallel jobs share."""
import json
import signal
import socket

from harness import HEAPTALLY, MIB, TIME_LIMIT_S, Recording
from serving import wait_for

HOST = socket.gethostname().split(".")[0]
AS_ROOT = {"OMPI_ALLOW_RUN_AS_ROOT": 1, "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": 1}


def grids(recording):
    """Maps each rank to the MiB that it allocated in grid()."""
    return {rank["rank"]: recording.total("grid", options=["--rank", rank["rank"]]) / MIB
            for rank in recording.report["ranks"]}


def profiles(lab):
    return sorted(path.name for path in lab.path.glob("*.tally"))


def merge(lab, name, *inputs):
    lab.heaptally("merge", "-q", *inputs, "-o", name)
    return Recording(lab, lab.path / name)


def await_profile(lab, name):
    """For a collector that no rank has waited for."""
    def is_complete():
        return json.loads(lab.heaptally("report", name, "--json", status=None).stdout or "{}").get("complete")
    wait_for(is_complete)
    return Recording(lab, lab.path / name)


def hear_of_a_signal(lab, launcher, count, env):
    """Sends the launcher a SIGUSR1, as for a checkpoint, and returns how often each rank got it."""
    with lab.start(*launcher, HEAPTALLY, "run", "-q", "--", lab.build("jobs/signalled.c"), env=env) as job:
        assert [job.stdout.readline() for _ in range(count)] == ["ready\n"] * count
        job.send_signal(signal.SIGUSR1)
        return job.communicate(timeout=TIME_LIMIT_S)[0].split()
