"""The collector that the ranks of a node share. The tests play the launcher, to choose who ends when."""
import contextlib
import os
import shutil
import signal
import sys
from pathlib import Path

import pytest

from harness import HEAPTALLY, MIB, Recording, open_files
from jobs import HOST, await_profile, grids, merge, profiles

NOBODY = 65534
NODE = f"p.{HOST}.tally"


class Step(contextlib.ExitStack):
    def __init__(self, lab, program):
        super().__init__()
        self.lab, self.program = lab, program

    def environment(self, rank, count=None):
        return {"PMI_RANK": rank, "PMI_SIZE": count, "MPI_LOCALNRANKS": count,
                "PMIX_NAMESPACE": self.lab.path}

    def start(self, rank, *options, count=None, command=()):
        """Returns once the rank holds its grid, of one MiB more than its number."""
        child = self.enter_context(self.lab.start(HEAPTALLY, "run", "-o", "p.tally", *options, "--", *command,
                                                  self.program, rank + 1, env=self.environment(rank, count)))
        child.program_pid = int(child.stdout.readline())
        return child


@pytest.fixture(scope="module")
def program(module_lab):
    return module_lab.build("jobs/rank.c")


@pytest.fixture
def step(lab, program):
    with Step(lab, program) as step:
        yield step


def finish(rank, status=0):
    stderr = rank.communicate()[1]
    assert rank.returncode == status, stderr
    return stderr


def collector_of(starter):
    children = Path(f"/proc/{starter.pid}/task/{starter.pid}/children").read_text().split()
    pid, = set(map(int, children)) - {starter.program_pid}
    return pid


def meeting_place(collector):
    sockets = set(open_files(collector).values())
    rows = [line.split() for line in Path("/proc/net/unix").read_text().splitlines()]
    name, = {row[7] for row in rows if f"socket:[{row[6]}]" in sockets and "@heaptally-node-" in row[-1]}
    return name[1:]


def test_a_rank_outlives_the_one_that_started_the_collector(lab, step):
    first, second = step.start(0), step.start(1)
    assert finish(first) == ""
    third = step.start(2)
    assert finish(second) == ""
    assert f"Saved {NODE}" in finish(third)
    node = Recording(lab, lab.path / NODE)
    assert grids(node) == {0: 1, 1: 2, 2: 3}
    assert node.total("grid", metric="peak") == 5 * MIB
    assert node.report["complete"] and profiles(lab) == [NODE]


@pytest.mark.parametrize("victim", [0, 1])
def test_a_rank_that_is_killed_whole_harms_no_other(lab, step, victim):
    ranks = [step.start(0), step.start(1)]
    os.killpg(ranks[victim].pid, signal.SIGKILL)
    finish(ranks[victim], -signal.SIGKILL)
    finish(ranks[1 - victim])
    node = await_profile(lab, NODE)
    assert grids(node) == {0: 1, 1: 2} and node.report["exit"] is None


def test_a_program_is_recorded_to_its_end_without_its_heaptally(lab, step):
    orphan, other = step.start(0), step.start(1)
    orphan.kill()
    orphan.wait()
    other.stdin.close()
    assert other.stdout.read() == ""
    orphan.stdin.close()
    assert other.wait() == 0
    node = Recording(lab, lab.path / NODE)
    assert grids(node) == {0: 1, 1: 2} and node.report["complete"]


def test_each_rank_keeps_its_own_status(lab, step):
    ranks = [step.start(0), step.start(1)]
    os.kill(ranks[1].program_pid, signal.SIGTERM)
    finish(ranks[1], 128 + signal.SIGTERM)
    finish(ranks[0])
    report = Recording(lab, lab.path / NODE).report
    assert [report["exit"], *(process["exit"] for process in report["processes"])] == [143, 0, 143]


def test_a_program_that_cannot_be_run_spoils_nothing(lab, step):
    first = step.start(0)
    lab.heaptally("run", "-o", "p.tally", "--", "./missing", env=step.environment(1), status=127)
    finish(first)
    assert Recording(lab, lab.path / NODE).total("grid") == MIB


def test_the_last_to_leave_waits_for_a_rank_that_is_due(lab, step):
    first = step.start(0, count=2)
    first.stdin.close()
    assert first.stdout.read() == ""
    assert "Saved" in finish(step.start(1, count=2))
    assert first.wait() == 0
    assert grids(Recording(lab, lab.path / NODE)) == {0: 1, 1: 2}


def test_a_rank_that_comes_too_late_overwrites_nothing(lab, step):
    assert "That is 1 of 2 ranks" in finish(step.start(0, count=2))
    assert "has 1 of the 2 ranks" in Recording(lab, lab.path / NODE).text()
    finish(step.start(1))
    assert profiles(lab) == [f"p.{HOST}.1.tally", NODE]
    assert grids(merge(lab, "job", *profiles(lab))) == {0: 1, 1: 2}


def test_late_ranks_name_all_their_files_alike(lab, step):
    options = ["--max", "peak=2M", "--junit", "p.xml"]
    finish(step.start(0, *options))
    starter, joiner = step.start(1, *options), step.start(2, *options)
    finish(starter)
    finish(joiner, 1)
    failed = {path.name: "<failure" in path.read_text() for path in lab.path.glob("*.xml")}
    assert failed == {f"p.{HOST}.xml": False, f"p.{HOST}.1.xml": True}


def test_ranks_with_other_options_do_not_mix(lab, step):
    for rank in [step.start(0), step.start(1, "--stack-depth", 9)]:
        finish(rank)
    assert [grids(Recording(lab, lab.path / name)) for name in profiles(lab)] == [{1: 2}, {0: 1}]


def test_the_job_goes_on_when_its_collector_dies(lab, step):
    ranks = [step.start(0), step.start(1)]
    os.kill(collector_of(ranks[0]), signal.SIGKILL)
    for rank in ranks:
        assert "collector died" in finish(rank)


def test_skipping_children_keeps_the_first_process_of_every_rank(lab, step):
    shell = ["sh", "-c", '"$0" 50 </dev/null >/dev/null; exec "$0" "$1"']
    for rank in [step.start(number, "--skip-children", command=shell) for number in range(2)]:
        finish(rank)
    assert grids(Recording(lab, lab.path / NODE)) == {0: 1, 1: 2}


def test_leaks_logs_and_budgets_cover_the_node(lab, step):
    options = ["--leaks", "--log", "--max", "peak=2.5M", "--junit", "budgets.xml"]
    first, second = step.start(0, *options), step.start(1, *options)
    finish(first)
    finish(second, 1)
    assert "<failure" in (lab.path / f"budgets.{HOST}.xml").read_text()
    assert Recording(lab, lab.path / NODE).report["leaks"]["reachable"]["bytes"] // MIB == 3
    assert str(2 * MIB) in lab.heaptally("log", f"p.{HOST}.tlog", "--rank", 1).stdout


@pytest.mark.skipif(os.geteuid() != 0, reason="needs a second user")
def test_another_user_is_not_let_in(lab, step):
    first = step.start(0)
    caller = """import socket, sys
with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as connection:
    connection.connect("\\0" + sys.argv[1])
    print(len(connection.recv(4096)))"""
    call = [sys.executable, "-c", caller, meeting_place(collector_of(first))]
    assert int(lab.run(*call).stdout) > 0
    assert int(lab.run(*call, user=NOBODY, cwd="/").stdout) == 0
    finish(first)
    assert grids(await_profile(lab, NODE)) == {0: 1}


@pytest.mark.skipif(os.geteuid() != 0, reason="needs a second user")
def test_a_rank_does_not_join_another_user(lab, step):
    first = step.start(0)
    place = meeting_place(collector_of(first))
    finish(first)
    holder = """import socket, sys
with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
    listener.bind("\\0" + sys.argv[1])
    listener.listen()
    print(flush=True)
    sys.stdin.read()"""
    with lab.start(sys.executable, "-c", holder, place, user=NOBODY, cwd="/") as other:
        assert other.stdout.readline() == "\n"
        assert "another user holds" in finish(step.start(1))
    assert grids(Recording(lab, lab.path / "p.1.tally")) == {1: 2}


def test_a_recording_around_a_launcher_says_that_ranks_ran_elsewhere(lab, program):
    job = lab.record("env", "PMI_RANK=1", "PMI_SIZE=8", "MPI_LOCALNRANKS=1", program, input="")
    assert "has 1 of the job's 8 ranks" in job.text()
    assert "has no rank" in lab.record(shutil.copy(program, lab.path / "srun"), input="").text()


@pytest.mark.parametrize("ranks", ["", "1,", "3-1", "-1", "a", "1-", "99999999999", ",".join(["1"] * 65)])
def test_a_bad_list_of_ranks_is_refused(lab, ranks):
    assert "--ranks" in lab.heaptally("run", f"--ranks={ranks}", "--", "true", status=125).stderr


def test_a_list_that_names_no_rank_of_the_job_is_pointed_out(lab, step):
    result = lab.heaptally("run", "--ranks", "4-7", "--", "echo", "ran", env=step.environment(0, 4))
    assert result.stdout == "ran\n" and "nothing is recorded" in result.stderr and not profiles(lab)
