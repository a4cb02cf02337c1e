"""The profilers that are compared. Each writes into the folder out/."""
import os
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

PEER_CAP_BYTES = 6 << 30
CONDA = Path(os.environ.get("HEAPTALLY_CONDA", Path.home() / ".cache/heaptally-dev"))


@dataclass
class Tool:
    prefix: list[str]
    reader: list[str] = field(default_factory=list)  # Prints a report of the file that is put after it.
    is_peer: bool = False

    @property
    def cap_bytes(self) -> int:
        return PEER_CAP_BYTES if self.is_peer else 0


def install(*names: str) -> None:
    """Rows of tools/packages/conda.txt, as far as they can be had."""
    subprocess.run([Path(__file__).resolve().parents[1] / "tools/install-runtimes", *names], check=True)


def tools_for(heaptally: Path) -> dict[str, Tool]:
    # conda-forge has a newer heaptrack than Debian 12.
    newer = CONDA / "heaptrack/bin/heaptrack"
    heaptrack = str(newer) if newer.exists() else "heaptrack"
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
        "heaptrack": Tool([heaptrack, "-o", "out/p"], [f"{heaptrack}_print"], is_peer=True),
        "massif": Tool(["valgrind", "-q", "--tool=massif", "--massif-out-file=out/p"], ["ms_print"],
                       is_peer=True),
        "gperftools": Tool(["env", "LD_PRELOAD=libtcmalloc.so.4", "HEAPPROFILE=out/p"], is_peer=True),
    }
