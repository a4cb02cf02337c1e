"""Real jobs, under Open MPI and MPICH."""
import pytest

from harness import HEAPTALLY, MIB, Lab, Recording, need
from jobs import AS_ROOT, HOST, await_profile, grids, hear_of_a_signal, merge, profiles
from serving import notes

OPTIONS = {"openmpi": ["--oversubscribe", "--mca", "pml", "ob1", "--mca", "btl", "self,vader"], "mpich": []}
# Ranks talk through shared memory only.
ENVIRONMENT = {**AS_ROOT, "UCX_TLS": "self,sm"}


class Mpi:
    def __init__(self, lab, name):
        need(f"mpicc.{name}", f"mpirun.{name}")
        self.name = name
        self.solver = lab.build("jobs/solver.c", compiler=f"mpicc.{name}")

    def launcher(self, count):
        return [f"mpirun.{self.name}", *OPTIONS[self.name], "-np", count]

    def run(self, lab, count, *command, **options):
        return lab.run(*self.launcher(count), *command, env=ENVIRONMENT, **options)


@pytest.fixture(scope="module", params=OPTIONS)
def mpi(request, tmp_path_factory):
    return Mpi(Lab(tmp_path_factory.mktemp(request.param)), request.param)


def test_the_ranks_of_a_node_share_a_profile_and_a_summary(lab, mpi):
    result = mpi.run(lab, 3, HEAPTALLY, "run", "--", mpi.solver)
    assert result.stdout == "sum 3\n" and result.stderr.count("Saved") == 1
    assert "solver (rank " in result.stderr
    name, = profiles(lab)
    assert name.startswith(f"solver.{HOST}.")
    node = Recording(lab, lab.path / name)
    assert grids(node) == {0: 1, 1: 2, 2: 3}
    assert node.total("grid", metric="peak") <= 6 * MIB <= node.report["heap"]["peak"]
    assert (node.report["complete"], node.report["exit"]) == (True, 0)


def test_ranks_are_chosen_within_the_launcher(lab, mpi):
    result = mpi.run(lab, 4, HEAPTALLY, "run", "--ranks", "1,2-2,3-9", "-o", "p.tally", "--", mpi.solver)
    assert result.stdout == "sum 6\n" and result.stderr.count("Saved") == 1
    assert grids(Recording(lab, lab.path / f"p.{HOST}.tally")) == {1: 2, 2: 3, 3: 4}


def test_ranks_are_chosen_around_the_launcher(lab, mpi):
    job = lab.record(*mpi.launcher(3), mpi.solver, options=["--ranks", "0,2"], env=ENVIRONMENT)
    assert job.stdout == "sum 3\n"
    assert grids(job) == {0: 1, 2: 3} and job.total("grid") == 4 * MIB
    assert "Ranks other than 0,2 were not recorded" in job.text() and "missing_ranks" not in notes(job)


def test_a_name_with_the_rank_gives_each_its_own(lab, mpi):
    result = mpi.run(lab, 2, HEAPTALLY, "run", "-o", "p.%r.tally", "--", mpi.solver)
    assert result.stderr.count("Saved") == 1 and "That is 1 of 2 ranks" in result.stderr
    assert profiles(lab) == ["p.0.tally", "p.1.tally"]
    assert grids(merge(lab, "job", *profiles(lab))) == {0: 1, 1: 2}


def test_a_job_that_the_launcher_tears_down_keeps_every_rank(lab, mpi):
    assert mpi.run(lab, 3, HEAPTALLY, "run", "-o", "p.tally", "--", mpi.solver, 1, status=None).returncode
    assert grids(await_profile(lab, f"p.{HOST}.tally")) == {0: 1, 1: 2, 2: 3}


def test_a_signal_from_the_launcher_arrives_once(lab, mpi):
    assert hear_of_a_signal(lab, mpi.launcher(4), 4, ENVIRONMENT) == ["once"] * 4


@pytest.mark.parametrize("count", [16, pytest.param(200, marks=pytest.mark.slow)])
def test_many_ranks_behind_scripts_have_one_collector(lab, mpi, count):
    script = lab.write("rank.sh", f'"{HEAPTALLY}" run -o p.tally -- "$@" </dev/null >/dev/null\nexit\n')
    result = mpi.run(lab, count, "sh", script, lab.build("jobs/rank.c"), 1)
    assert result.stderr.count("Saved") == 1 and profiles(lab) == [f"p.{HOST}.tally"]
    node = Recording(lab, lab.path / f"p.{HOST}.tally")
    assert [rank["rank"] for rank in node.report["ranks"]] == list(range(count))
    assert node.total("grid") == count * MIB
