"""`heaptally run`: statuses, signals, pipes, checkpoints, and programs that it cannot see into."""
import os
import signal

import pytest

from harness import HEAPTALLY, Recording, need
from serving import collector_of, wait_for

HELLO = ('#include <stdio.h>\n#include <stdlib.h>\n'
         'int main(void) { free(malloc(9)); puts("hello"); return 3; }')
CHURN = """#include <stdio.h>
#include <stdlib.h>
int main(void) {
    void *volatile kept = malloc(4321);
    puts("ready"); fflush(stdout);
    getchar();
    for (int i = 0; i < 3000000; i++) free(malloc(16));
    puts("done");
}"""


def test_statuses_are_those_of_env(lab):
    lab.write("data", "not a program")
    assert "No such file" in lab.heaptally("run", "--", "./missing", status=127).stderr
    assert "Permission denied" in lab.heaptally("run", "--", "./data", status=126).stderr
    assert not list(lab.path.glob("*.tally*"))
    assert lab.record("sh", "-c", "kill -TERM $$", status=143).report["exit"] == 143


def test_unwritable_output_is_refused_before_the_program_starts(lab):
    result = lab.heaptally("run", "-o", "no/such/p.tally", "--", "touch", "ran", status=125)
    assert "no/such/p.tally" in result.stderr
    assert not (lab.path / "ran").exists()


def test_a_pipeline_is_a_tree_with_each_status(lab):
    recording = lab.record("sh", "-c", "sh -c 'kill -KILL $$' | sh -c 'exit 4' | cat", quiet=False)
    root, *children = recording.report["processes"]
    assert sorted(child["exit"] for child in children) == [0, 4, 137]
    assert all(child["parent"] == root["pid"] for child in children)
    assert "4 processes" in recording.stderr


def test_a_killed_process_does_not_add_to_its_successors_peak(lab):
    source = ("#include <signal.h>\n#include <stdlib.h>\n"
              "int main(void) { return malloc(50000000) && raise(SIGKILL); }")
    recording = lab.record("sh", "-c",
                           f"for i in 1 2 3 4 5 6 7 8 9; do {lab.build(source=source)}; done; true")
    assert recording.total("main", metric="peak") == 50_000_000
    assert recording.total("main", metric="unfreed") == 9 * 50_000_000


def test_the_programs_pipes_close_when_it_closes_them(lab):
    with lab.start(HEAPTALLY, "run", "-q", "--", "sh", "-c", "exec >&-; read line; exit 5") as launcher:
        assert launcher.stdout.read() == ""
        launcher.stdin.close()
        assert launcher.wait() == 5


def test_descriptors_and_signal_state_are_the_programs_own(lab):
    command = ["sh", "-c", "ls /proc/self/fd; grep -E 'Sig(Blk|Ign|Cgt)|Threads' /proc/self/status"]
    assert lab.record(*command).stdout == lab.run(*command).stdout


def test_a_signal_to_the_launcher_reaches_the_program(lab):
    script = "trap 'exit 9' TERM; echo ready; read line"
    with lab.start(HEAPTALLY, "run", "-q", "-o", "p", "--", "sh", "-c", script) as launcher:
        launcher.stdout.readline()
        launcher.terminate()
        assert launcher.wait() == 9
    assert Recording(lab, lab.path / "p").report["complete"]


def test_names_the_descendants_that_it_waits_for(lab):
    with lab.start(HEAPTALLY, "run", "-o", "p", "--", "sh", "-c",
                   "exec 3<&0; cat <&3 >/dev/null &") as launcher:
        assert "waiting for cat" in launcher.stderr.readline()
        launcher.send_signal(signal.SIGINT)
        assert launcher.wait() == 0
    report = Recording(lab, lab.path / "p").report
    assert not report["complete"] and "still_running" in [note["kind"] for note in report["not_seen"]]


def test_a_killed_collector_leaves_its_checkpoint_and_frees_the_program(lab):
    with lab.start(HEAPTALLY, "run", "-q", "-o", "p", "--", lab.build(source=CHURN)) as launcher:
        launcher.stdout.readline()
        wait_for((lab.path / "p").exists)
        os.kill(collector_of(launcher), signal.SIGKILL)
        stdout, stderr = launcher.communicate("\n")
    assert (stdout, launcher.returncode) == ("done\n", 125) and "collector died" in stderr
    recording = Recording(lab, lab.path / "p")
    assert not recording.report["complete"]
    assert recording.total("main", metric="unfreed") >= 4321


def test_a_stopped_collector_frees_the_program(lab):
    with lab.start(HEAPTALLY, "run", "-q", "-o", "p", "--", lab.build(source=CHURN)) as launcher:
        launcher.stdout.readline()
        os.kill(collector_of(launcher), signal.SIGSTOP)
        assert launcher.communicate("\n")[0] == "done\n"
    report = Recording(lab, lab.path / "p").report
    assert not report["complete"] and "abandoned" in [note["kind"] for note in report["not_seen"]]


@pytest.mark.parametrize("prefix", [[], ["sh", "-c", '"$0"; exit $?'], ["env"]],
                         ids=["root", "child", "exec"])
@pytest.mark.parametrize("kind, compiler, flags", [("static", "gcc", ["-static"]), ("musl", "musl-gcc", []),
                                                   ("32-bit", "gcc", ["-m32"]), ("setuid", "gcc", [])])
def test_an_unreachable_program_runs_unchanged_and_is_named(lab, prefix, kind, compiler, flags):
    need(compiler)
    program = lab.build("hello.c", *flags, source=HELLO, compiler=compiler)
    if kind == "setuid":
        if os.geteuid():
            pytest.skip("only root can give a program to another user")
        os.chown(program, 65534, -1)
        program.chmod(0o4755)
    recording = lab.record(*prefix, program, status=3)
    assert (recording.stdout, recording.stderr) == ("hello\n", "")
    note, = [note for note in recording.report["not_seen"] if note["kind"] == kind]
    assert "hello" in note["text"]


def test_a_musl_program_survives_a_preload_that_it_inherits_from_a_static_one(lab):
    need("musl-gcc")
    inner = lab.build("hello.c", source=HELLO, compiler="musl-gcc")
    source = "#include <unistd.h>\nint main(int count, char **words) { return execv(words[1], words + 1); }"
    recording = lab.record(lab.build("outer.c", "-static", source=source), inner, status=3)
    assert (recording.stdout, recording.stderr) == ("hello\n", "")


@pytest.mark.parametrize("flags", ["-Urn", "-Urpf", "-Urmpf --mount-proc"])
def test_follows_a_program_into_new_namespaces(lab, flags):
    if lab.run("unshare", *flags.split(), "true", status=None).returncode:
        pytest.skip("this machine allows no user namespaces")
    script = f"{lab.build(source=HELLO)} | cat"
    recording = lab.record("unshare", *flags.split(), "sh", "-c", script)
    assert recording.stdout == "hello\n" and recording.report["complete"]
    assert recording.folded("bytes").through("_start", "main", "puts")


def test_a_recording_within_a_recording_is_left_alone(lab):
    program = lab.build("recording/own_api.c")
    outer = lab.record(HEAPTALLY, "run", "-q", "-o", "inner", "--", program)
    assert Recording(lab, lab.path / "inner").total("site_own") == 1007
    assert outer.total("site_own") == 0


@pytest.mark.parametrize("first_seed", [0, 12])
def test_a_program_that_overwrites_our_memory_runs_on(lab, first_seed):
    program = lab.build("recording/vandal.c")
    for seed in range(first_seed, first_seed + 12):
        recording = lab.record(program, seed * 7919)
        assert recording.stdout == "survived\n"
        assert recording.total("churn", metric="calls") == 1_000_100 or not recording.report["complete"], seed


def test_a_full_disk_is_reported_and_keeps_the_status(lab):
    result = lab.heaptally("run", "-o", "/dev/full", "--", lab.build(source=HELLO), status=125)
    assert result.stdout == "hello\n"
    assert "exited with 3" in result.stderr and "No space left" in result.stderr


@pytest.mark.parametrize("variables", ["OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_STEP_ID=0 SLURM_PROCID"])
def test_ranks_come_from_the_launchers_environment(lab, variables):
    program = lab.build("exports/program.c")
    recording = lab.record("sh", "-c", f"for i in 2 0 1; do env {variables}=$i {program} & done; wait")
    ranks = [(rank["rank"], rank["heap"]["peak"]) for rank in recording.report["ranks"]]
    assert ranks == [(0, 305_000), (1, 305_000), (2, 305_000)]
    assert recording.total("leak", options=["--rank", "1-2"]) == 10_000


@pytest.mark.unsanitized("AddressSanitizer does not follow a change of stacks")
def test_a_small_stack_limit_is_the_programs_alone(lab):
    limited = ["sh", "-c", 'ulimit -s 64; exec "$@"', "sh", HEAPTALLY]
    result = lab.run(*limited, "run", "--fresh-names", "--leaks", "-o", "p.tally", "sh", "-c", "ulimit -s")
    assert result.stdout == "64\n" and "Saved p.tally" in result.stderr
    lab.run(*limited, "export", "p.tally", "-f", "sqlite", "-o", "p.db")
