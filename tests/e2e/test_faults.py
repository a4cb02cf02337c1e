"""Kills and stops at random moments, a full disk, memory limits and a change of user: the program neither
hangs nor changes, and what was saved opens and tells the truth."""
import contextlib
import os
import random
import select
import signal
import time

import pytest

from cgroups import memory_cgroup
from harness import HEAPTALLY, MIB, TIME_LIMIT_S, Recording, need
from serving import collector_of, notes, program_of, wait_for
from users import STRANGER, need_root, shared_lab

STEPS = 40
CALLS_PER_STEP = 3 * 2000
KEPT_PER_STEP_BYTES = 1000
#: Snapshots bring checkpoints, so that faults also strike while one is being written.
MODES = [["--snapshot-every", "100ms", *more] for more in (
    [], ["--track", "memory,file,thread,mapping,stack,pagemap"], ["--leaks"], ["--log"])]


def seeds(quick, slow):
    return [pytest.param(seed, marks=[pytest.mark.slow] * (seed >= quick)) for seed in range(quick + slow)]


@pytest.fixture(scope="module")
def program(module_lab):
    return module_lab.build("recording/steady.c")


@pytest.fixture(scope="module")
def alone(module_lab, program):
    return module_lab.run(program, STEPS, status=3).stdout


class Run:
    """`steady` under heaptally. It does not end before `finish`."""

    def __init__(self, lab, launcher, seed):
        self.lab, self.launcher, self.random = lab, launcher, random.Random(seed)
        self.path = lab.path / "p.tally"
        self.output = launcher.stdout.readline()
        self.collector, self.program = collector_of(launcher), program_of(launcher)

    def reach_random_moment(self, most_steps=STEPS - 1):
        for _ in range(self.random.randrange(most_steps)):
            self.output += self.launcher.stdout.readline()
        time.sleep(self.random.random() / 200)

    def finish(self):
        """Returns all that the program printed, and heaptally's status."""
        self.launcher.stdin.close()
        status = self.launcher.wait(TIME_LIMIT_S)
        return self.output + self.launcher.stdout.read(), status

    def recording(self):
        recording = Recording(self.lab, self.path)
        assert recording.report["contradictions"] == 0 and "damaged" not in notes(recording)
        return recording


@contextlib.contextmanager
def start(lab, program, seed):
    with lab.start(HEAPTALLY, "run", "-q", "-o", "p.tally", *MODES[seed % len(MODES)], "--", program,
                   STEPS) as launcher:
        yield Run(lab, launcher, seed)


def assert_exact(recording):
    assert recording.report["complete"]
    assert recording.total("site_churn", metric="calls") == STEPS * CALLS_PER_STEP
    assert recording.total("site_kept", metric="unfreed") == STEPS * KEPT_PER_STEP_BYTES


def assert_incomplete(recording):
    assert not recording.report["complete"]
    assert "The recording is incomplete" in recording.text("--show", "summary")


@pytest.mark.parametrize("seed", seeds(4, 36))
def test_collector_killed_at_a_random_moment(lab, program, alone, seed):
    with start(lab, program, seed) as run:
        run.reach_random_moment()
        wait_for(run.path.exists)
        os.kill(run.collector, signal.SIGKILL)
        assert run.finish() == (alone, 125)
        assert "exited with 3" in run.launcher.stderr.read()
    assert_incomplete(run.recording())
    if (lab.path / "p.tlog").exists():
        assert "cut off" in lab.heaptally("log", "p.tlog").stderr


@pytest.mark.parametrize("seed", seeds(2, 10))
def test_collector_stopped_briefly_at_random_moments_loses_nothing(lab, program, alone, seed):
    with start(lab, program, seed) as run:
        for _ in range(3):
            run.reach_random_moment(STEPS // 3)
            os.kill(run.collector, signal.SIGSTOP)
            time.sleep(run.random.random() / 10)
            os.kill(run.collector, signal.SIGCONT)
        assert run.finish() == (alone, 3)
    assert_exact(run.recording())


@pytest.mark.parametrize("seed", seeds(0, 8))
def test_collector_stopped_for_good_at_a_random_moment(lab, program, alone, seed):
    with start(lab, program, seed) as run:
        run.reach_random_moment(STEPS // 2)
        os.kill(run.collector, signal.SIGSTOP)
        assert run.finish() == (alone, 3)
    recording = run.recording()
    if recording.report["complete"]:  # The program was so far ahead that it never had to wait.
        assert_exact(recording)
    else:
        assert_incomplete(recording)


@pytest.mark.parametrize("prefix, starter", [
    ([], "eval"), pytest.param([], "sh -c", marks=pytest.mark.slow),
    pytest.param(["unshare", "-Urpf"], "eval", marks=pytest.mark.slow)], ids=["known", "new", "namespace"])
def test_programs_that_start_under_a_stopped_collector_do_not_each_wait_for_it(lab, prefix, starter):
    if lab.run(*prefix, "true", status=None).returncode:
        pytest.skip("this machine allows no user namespaces")
    # Each would wait for 5 s, and together for longer than the time limit.
    script = f"echo ready; read line; {starter} 'for i in $(seq 100); do (/bin/true; :); done'; echo done"
    with lab.start(HEAPTALLY, "run", "-q", "-o", "p.tally", "--", *prefix, "sh", "-c", script) as launcher:
        launcher.stdout.readline()
        collector = collector_of(launcher)
        os.kill(collector, signal.SIGSTOP)
        try:
            assert launcher.communicate("\n", TIME_LIMIT_S / 2) == ("done\n", "")
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.kill(collector, signal.SIGCONT)
    assert {"abandoned", "not_followed"} & notes(Recording(lab, lab.path / "p.tally"))


@pytest.mark.parametrize("seed", seeds(4, 36))
def test_program_killed_at_a_random_moment_loses_no_event(lab, program, alone, seed):
    with start(lab, program, seed) as run:
        run.reach_random_moment()
        os.kill(run.program, signal.SIGKILL)
        output, status = run.finish()
    assert status == 137 and alone.startswith(output)
    recording, steps = run.recording(), output.count("\n")
    assert recording.report["complete"] and recording.report["exit"] == 137
    assert steps <= recording.total("site_churn", metric="calls") / CALLS_PER_STEP <= steps + 1
    assert recording.total("site_kept", metric="unfreed") / KEPT_PER_STEP_BYTES in (steps, steps + 1)


@pytest.mark.parametrize("seed", seeds(1, 7))
def test_launcher_killed_at_a_random_moment_leaves_the_recording_to_go_on(lab, program, alone, seed):
    with start(lab, program, seed) as run:
        run.reach_random_moment()
        collector = os.pidfd_open(run.collector)
        run.launcher.kill()
        assert run.finish() == (alone, -signal.SIGKILL)
        assert select.select([collector], [], [], TIME_LIMIT_S)[0]
        os.close(collector)
    assert_exact(run.recording())


@pytest.mark.parametrize("options", ["", "--log"])
def test_a_disk_that_fills_up_keeps_the_last_checkpoint(lab, program, alone, options):
    lab.write("script", f"""mkdir disk && mount -t tmpfs -o size=8m none disk || exit 77
        "{HEAPTALLY}" run -q -o disk/p.tally {options} -- sh -c '
            "{HEAPTALLY}" ctl $$ snapshot >/dev/null
            until [ -e disk/p.tally ]; do sleep 0.01; done
            cat /dev/zero >disk/filler 2>/dev/null
            exec "{program}" {STEPS}'
        status=$?; cp disk/p.* . && exit $status""")
    if lab.run("unshare", "-Urm", "true", status=None).returncode:
        pytest.skip("this machine allows no user namespaces")
    result = lab.run("unshare", "-Urm", "sh", "script", status=125)
    assert result.stdout == alone
    assert "exited with 3" in result.stderr and "No space left" in result.stderr
    assert_incomplete(Recording(lab, lab.path / "p.tally"))
    assert not list(lab.path.glob("*.part"))


@pytest.mark.unsanitized("a sanitizer reserves terabytes")
@pytest.mark.parametrize("limit", ["-v 300000", "-v 200000", "-v 100000", "-d 60000"])
def test_a_hard_limit_on_memory_shrinks_the_budgets_and_not_the_figures(lab, program, alone, limit):
    script = f'ulimit {limit}; MALLOC_ARENA_MAX=1 "$0" run -o p.tally -- "$1" {STEPS}'
    assert lab.run("sh", "-c", script, HEAPTALLY, program, status=3).stdout == alone
    assert_exact(Recording(lab, lab.path / "p.tally"))


@pytest.mark.unsanitized("a sanitizer reserves terabytes")
def test_a_budget_that_a_limit_forbids_is_refused(lab):
    script = 'ulimit -v 200000; "$0" run --max-stacks 2000000 -- echo ran'
    result = lab.run("sh", "-c", script, HEAPTALLY, status=125)
    assert result.stdout == "" and "ulimit -v" in result.stderr


def test_oom_kill_in_a_cgroup_that_holds_heaptally_too(lab):
    program = lab.build("resident.c")
    with memory_cgroup(200 * MIB) as enter:
        result = lab.run("sh", "-c", f'{enter} && exec "$0" run -o p.tally -- "$1" endless', HEAPTALLY,
                         program, status=137)
    assert "OOM killer ended resident" in result.stderr
    report = Recording(lab, lab.path / "p.tally").report
    assert report["complete"] and report["heap"]["peak"] > 100 * MIB


@pytest.mark.parametrize("namespaces", [[], ["unshare", "--net", "--pid", "--fork"]], ids=["plain", "apart"])
def test_follows_a_program_that_changes_its_user(alone, namespaces):
    need_root()
    need("setpriv")
    with shared_lab() as lab:
        if lab.run(*namespaces, "true", status=None).returncode:
            pytest.skip("this machine allows no namespaces")
        recording = lab.record(*namespaces, "setpriv", f"--reuid={STRANGER}", f"--regid={STRANGER}",
                               "--clear-groups", lab.build("recording/steady.c"), STEPS, status=3)
        assert (recording.stdout, recording.stderr) == (alone, "")
        assert_exact(recording)


def test_a_process_that_is_killed_out_of_the_collectors_reach_leaves_the_recording_whole(lab):
    # Neither socket can be reached, so nobody learns the id that the child has outside.
    apart = ["unshare", "-Urmnpf", "bash", "-c"]
    if lab.run(*apart, "true", status=None).returncode:
        pytest.skip("this machine allows no user namespaces")
    recording = lab.record(*apart, "mount -t tmpfs none /tmp; (kill -KILL $BASHPID); echo $?",
                           env={"TMPDIR": None})
    assert recording.stdout == "137\n" and recording.report["complete"]
    assert 0 in [process["pid"] for process in recording.report["processes"]]


def test_a_user_who_cannot_read_the_agent_runs_unchanged_and_is_named(alone):
    need_root()
    need("setpriv")
    with shared_lab() as lab:
        (lab.command.parents[1] / "lib").chmod(0o700)
        recording = lab.record("setpriv", f"--reuid={STRANGER}", f"--regid={STRANGER}", "--clear-groups",
                               lab.build("recording/steady.c"), STEPS, status=3)
        assert (recording.stdout, recording.stderr) == (alone, "")
        assert "agent_unreadable" in notes(recording)
