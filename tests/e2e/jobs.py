"""What the tests of parallel jobs share."""
import json
import socket

from harness import MIB, Recording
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
