"""The profilers that are compared. Each writes into the folder out/."""
from dataclasses import dataclass, field
from pathlib import Path

PEER_CAP_BYTES = 6 << 30


@dataclass
class Tool:
    prefix: list[str]
    reader: list[str] = field(default_factory=list)  # Prints a report of the file that is put after it.
    is_peer: bool = False

    @property
    def cap_bytes(self) -> int:
        return PEER_CAP_BYTES if self.is_peer else 0


def tools_for(heaptally: Path) -> dict[str, Tool]:
    run, report = [str(heaptally), "run", "-q", "-o", "out/p.tally"], [str(heaptally), "report"]
    return {
        "native": Tool([]),
        "control": Tool([]),
        "exact": Tool([*run, "--"], report),
        "sampled": Tool([*run, "--sample", "512K", "--"], report),
        "paused": Tool([*run, "--paused", "--"], report),
        "stackless": Tool([*run, "--stack-depth", "none", "--"], report),
        "logged": Tool([*run, "--log", "--"]),
        "pages": Tool([*run, "--pages", "--"], report),
        "tracked": Tool([*run, "--track", "memory,file,shmposix,shmsysv,gobject,qobject,memtransfer,thread",
                         "--"], report),
        "runtimes": Tool([*run, "--runtimes", "auto", "--"], report),
        # For the command `env VARIABLE PYTHON SCRIPT`.
        "memray": Tool(["sh", "-c", 'exec "$0" "$1" "$2" -m memray run --quiet --native '
                        '--trace-python-allocators --output out/p "$3"'], is_peer=True),
        "heaptrack": Tool(["heaptrack", "-o", "out/p"], ["heaptrack_print"], is_peer=True),
        "massif": Tool(["valgrind", "-q", "--tool=massif", "--massif-out-file=out/p"], ["ms_print"],
                       is_peer=True),
        "gperftools": Tool(["env", "LD_PRELOAD=libtcmalloc.so.4", "HEAPPROFILE=out/p"], is_peer=True),
    }
