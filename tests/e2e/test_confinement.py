"""Programs that leave the agent little room: seccomp filters, limits, and forks in signal handlers."""
import pytest

from harness import HEAPTALLY


def kinds(recording):
    return {note["kind"] for note in recording.report["not_seen"]}


@pytest.mark.parametrize("way", ["prctl", "seccomp"])
def test_a_filter_that_kills_for_our_calls_is_obeyed_and_the_count_stays_exact(lab, way):
    recording = lab.record(lab.build("recording/sandboxed.c"), way)
    assert recording.stdout == "done\n"
    assert recording.total("site_inside", metric="calls") == 100000
    assert "seccomp" in kinds(recording)


@pytest.mark.parametrize("way, calls", [("exec", 0), ("exec-mild", 100000)])
def test_the_agent_follows_an_exec_only_where_the_filter_lets_it_live(lab, way, calls):
    recording = lab.record(lab.build("recording/sandboxed.c"), way)
    assert recording.stdout == "done\n"
    assert recording.total("site_inside", metric="calls") == calls
    assert ("seccomp" in kinds(recording)) == (not calls)


def test_strict_mode_ends_the_recording_and_not_the_program(lab):
    program = lab.build("recording/sandboxed.c")
    if lab.run("sh", "-c", '"$0" strict; echo $?', program).stdout == "77\n":
        pytest.skip("strict mode is refused under another filter")
    recording = lab.record(program, "strict")
    assert recording.stdout == "done\n"
    assert "no_clock" in kinds(recording)


def test_a_child_without_thread_local_storage_can_exit(lab):
    source = """#define _GNU_SOURCE
        #include <sched.h>
        #include <sys/wait.h>
        #include <unistd.h>
        static _Alignas(64) char stack[65536], storage[65536];
        static int leave(void *unused) { _exit(7); }
        int main(void) {
            int flags = CLONE_VM | CLONE_VFORK | CLONE_SETTLS | SIGCHLD, status;
            waitpid(clone(leave, stack + sizeof stack, flags, 0, 0, storage + 32768), &status, 0);
            return WIFEXITED(status) ? WEXITSTATUS(status) : 1;
        }"""
    assert lab.record(lab.build("program.c", "-Wl,-z,now", source=source), status=7).report["complete"]


@pytest.mark.parametrize("function", ["fork", "_Fork"])
def test_a_child_forked_by_a_signal_handler_goes_on_in_the_interrupted_call(lab, function):
    recording = lab.record(lab.build("recording/handler_forks.c", f"-DFORK={function}"))
    assert recording.report["exit"] == 0
    assert len(recording.report["processes"]) > 1


@pytest.mark.unsanitized("it reserves terabytes of addresses")
@pytest.mark.parametrize("limit", ["-S -v 60000", "-v 500000"])
def test_a_limit_on_address_space_leaves_room_for_the_collector(lab, limit):
    script = f'ulimit {limit}; "$0" run -o limited.tally -- sh -c "ls; ulimit -v"'
    result = lab.run("sh", "-c", script, HEAPTALLY)
    assert result.stdout.split()[-1] == limit.split()[-1]
    assert "Saved limited.tally" in result.stderr
