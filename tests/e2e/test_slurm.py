"""Jobs under a Slurm of the tests' own: munge, a controller and two nodes, all on this machine's loopback."""
import contextlib
import getpass
import ipaddress
import os
import re
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import HEAPTALLY, MIB, TIME_LIMIT_S, Lab, Recording, need
from jobs import grids, hear_of_a_signal, merge, profiles
from serving import wait_for

pytestmark = pytest.mark.slow

NODES = ["north", "south"]
CONFIGURATION = """
ClusterName=heaptally
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthType=auth/munge
AuthInfo=socket={home}/munge.socket
StateSaveLocation={home}
SlurmdSpoolDir={home}/%n
SlurmctldPidFile={home}/controller.pid
SlurmdPidFile={home}/%n.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SlurmdParameters=config_overrides
ReturnToService=2
NodeName=north NodeHostname={host} NodeAddr=127.0.0.1 Port={ports[1]} CPUs=4
NodeName=south NodeHostname={host} NodeAddr=127.0.0.1 Port={ports[2]} CPUs=4
PartitionName=all Nodes=north,south Default=YES State=UP
"""


def free_ports(count):
    with contextlib.ExitStack() as held:
        return [held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
                for _ in range(count)]


class Slurm(contextlib.ExitStack):
    """Its daemons stay in the foreground, and end with the block. Their logs are in `lab`."""

    def __init__(self, lab):
        super().__init__()
        self.lab = lab
        self.variables = {name: None for name in os.environ if name.startswith("SLURM")}

    def daemon(self, name, *command):
        log = self.enter_context(open(self.lab.path / f"{name}.log", "w"))
        child = self.enter_context(self.lab.start(*command, env=self.variables, stdin=subprocess.DEVNULL,
                                                  stdout=log, stderr=log))
        self.callback(child.wait, TIME_LIMIT_S)
        self.callback(child.terminate)

    def ask(self, *command):
        return self.lab.run(*command, env=self.variables, status=None).stdout.split()

    def start(self):
        # munged wants every folder above its socket open to all.
        home = Path(self.enter_context(tempfile.TemporaryDirectory()))
        home.chmod(0o755)
        self.variables["SLURM_CONF"] = home / "slurm.conf"
        (home / "slurm.conf").write_text(CONFIGURATION.format(
            home=home, host=socket.gethostname().split(".")[0], user=getpass.getuser(), ports=free_ports(3)))
        self.lab.run("/usr/sbin/mungekey", "--create", "--keyfile", home / "munge.key")
        self.daemon("munge", "/usr/sbin/munged", "--foreground", "--origin=127.0.0.1",
                    f"--socket={home}/munge.socket",
                    *(f"--{kind}-file={home}/munge.{kind}" for kind in ("key", "pid", "seed")))
        wait_for((home / "munge.pid").exists)
        self.daemon("controller", "/usr/sbin/slurmctld", "-D")
        for node in NODES:
            (home / node).mkdir()
            self.daemon(node, "/usr/sbin/slurmd", "-D", "-N", node)
        wait_for(lambda: self.ask("sinfo", "--noheader", "--Node", "--format=%t") == ["idle"] * len(NODES))
        self.callback(wait_for, lambda: not self.ask("squeue", "--noheader"))
        self.callback(self.ask, "scancel", "--partition=all")

    def srun(self, lab, *words, **options):
        return lab.run("srun", "--nodes=2", "--ntasks=4", "--ntasks-per-node=2", *words,
                       env={**self.variables, "UCX_TLS": "self,sm"}, **options)


@pytest.fixture(scope="module")
def slurm(tmp_path_factory):
    need("srun", "/usr/sbin/slurmctld", "/usr/sbin/slurmd", "/usr/sbin/munged")
    if not ipaddress.ip_address(socket.gethostbyname(socket.gethostname())).is_loopback:
        pytest.skip("Slurm listens at the address of the host's name, which is not on loopback")
    with Slurm(Lab(tmp_path_factory.mktemp("slurm"))) as slurm:
        slurm.start()
        yield slurm


def test_two_nodes_give_two_profiles_and_one_summary(lab, slurm):
    rank = ["sh", "-c", 'exec "$0" $((SLURM_PROCID + 1))', lab.build("jobs/rank.c")]
    result = slurm.srun(lab, HEAPTALLY, "run", "-o", "p.tally", "--", *rank)
    assert result.stderr.count("Saved") == 1 and "That is 2 of 4 ranks" in result.stderr
    assert profiles(lab) == ["p.north.tally", "p.south.tally"]
    assert [grids(Recording(lab, lab.path / name)) for name in profiles(lab)] == [{0: 1, 1: 2}, {2: 3, 3: 4}]

    job = merge(lab, "job", *profiles(lab))
    assert job.report["complete"] and job.total("grid") == 10 * MIB
    assert [rank["host"] for rank in job.report["ranks"]] == ["north", "north", "south", "south"]
    table = job.text("--show", "ranks", "--metric", "bytes", "--focus", "grid")
    assert re.search(r"^ *south +7.0 MiB\n *north +3.0 MiB$", table, re.MULTILINE), table


def test_an_mpi_job_with_chosen_ranks(lab, slurm):
    need("mpicc.mpich")
    solver = lab.build("jobs/solver.c", compiler="mpicc.mpich")
    result = slurm.srun(lab, "--mpi=pmi2", HEAPTALLY, "run", "--ranks", "1-3", "--", solver)
    assert result.stdout == "sum 6\n" and result.stderr.count("Saved") == 1
    assert [name.split(".")[:2] for name in profiles(lab)] == [["solver", node] for node in NODES]
    assert grids(merge(lab, "job", *profiles(lab))) == {1: 2, 2: 3, 3: 4}


def test_a_signal_from_slurm_arrives_once(lab, slurm):
    assert hear_of_a_signal(lab, ["srun", "--nodes=2", "--ntasks=4"], 4, slurm.variables) == ["once"] * 4


def test_a_step_that_slurm_ends_for_a_failed_rank_keeps_its_profiles(lab, slurm):
    script = """"$0" $((SLURM_PROCID + 1)) >ready.$SLURM_PROCID
        [ $SLURM_PROCID = 0 ] || exec sleep 600
        until [ $(cat ready.* | wc -l) = 4 ]; do sleep 0.05; done
        exit 3"""
    result = slurm.srun(lab, "--kill-on-bad-exit", HEAPTALLY, "run", "-q", "-o", "p.tally", "--", "sh", "-c",
                        script, lab.build("jobs/rank.c"), status=None)
    assert result.returncode
    assert grids(merge(lab, "job", *profiles(lab))) == {0: 1, 1: 2, 2: 3, 3: 4}
