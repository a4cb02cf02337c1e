"""Ctrl-C, Ctrl-Z and a closed terminal, typed at an interactive shell on a real pseudo-terminal."""
import contextlib
import os
import re
import select
import signal
from pathlib import Path

import pytest

from harness import HEAPTALLY, TIME_LIMIT_S, Recording
from serving import wait_for

CTRL_C, CTRL_D, CTRL_Z, CTRL_BACKSLASH = "\x03", "\x04", "\x1a", "\x1c"
PROMPT = "prompt> "
ECHO = r"""#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
static volatile sig_atomic_t caught;
static void catch(int number) { caught++; write(1, "caught\n", 7); }
int main(int count, char **words) {
    if (count > 1) signal(SIGINT, catch);
    void *volatile kept = malloc(4321);
    printf("ready %d %d\n", getpid(), getppid());
    for (char line[80]; fgets(line, sizeof line, stdin);) {
        for (int i = 0; i < 100000; i++) free(malloc(16));
        printf("heard %s", line);
    }
    return 10 + caught;
}"""


def state(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0]
    except OSError:
        return "Z"


class Terminal:
    def __init__(self, lab, fd):
        self.lab, self.fd, self.unread = lab, fd, ""
        self.pids = []

    def type(self, keys):
        os.write(self.fd, keys.encode())

    def expect(self, pattern):
        while not (found := re.search(pattern, self.unread, re.DOTALL)):
            assert select.select([self.fd], [], [], TIME_LIMIT_S / 4)[0], f"no {pattern} in {self.unread}"
            self.unread += os.read(self.fd, 4096).decode(errors="replace")
        self.unread = self.unread[found.end():]
        return found

    def record(self, command):
        """Returns the ids of the program and of its parent."""
        self.expect(PROMPT)
        self.type(f"'{HEAPTALLY}' run -o p.tally {command}\n")
        self.pids = [int(pid) for pid in self.expect(r"ready (\d+) (\d+)\s").groups()]
        return self.pids

    def status(self):
        self.expect(PROMPT)
        self.type("echo status $?\n")
        return int(self.expect(r"status (\d+)\s")[1])

    def close(self):
        if self.fd is not None:
            os.close(self.fd)
        self.fd = None

    def report(self):
        recording = Recording(self.lab, self.lab.path / "p.tally")
        assert recording.total("main", metric="unfreed") >= 4321
        return recording.report


@pytest.fixture
def terminal(lab):
    lab.build("echo.c", "-w", source=ECHO)
    ours, theirs = os.openpty()
    terminal = Terminal(lab, ours)
    # A session's leader gains the first terminal that it opens. Whoever runs the tests may ignore signals.
    with lab.start("env", "--default-signal", "sh", "-c",
                   'ulimit -c 0; exec bash --norc --noediting +o history -i <>"$0" >&0 2>&0',
                   os.ttyname(theirs), env={"PS1": PROMPT, "NO_COLOR": 1, "PROMPT_COMMAND": None}):
        try:
            yield terminal
        finally:
            os.close(theirs)
            terminal.close()
            for pid in terminal.pids:
                if state(pid) != "Z":
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(pid, signal.SIGKILL)


@pytest.mark.parametrize("options", ["", "--leaks", "--log"])
@pytest.mark.parametrize("key, status", [(CTRL_C, 130), (CTRL_BACKSLASH, 131)], ids=["int", "quit"])
def test_a_key_that_ends_the_program_leaves_a_whole_profile_and_its_summary(terminal, key, status, options):
    terminal.record(f"{options} ./echo")
    terminal.type(key)
    terminal.expect("Saved p.tally")
    assert terminal.status() == status
    report = terminal.report()
    assert (report["complete"], report["exit"]) == (True, status)


def test_ctrl_c_ends_the_loop_of_a_script_as_it_would_alone(terminal):
    terminal.expect(PROMPT)
    terminal.type(f"bash -c 'for i in 1 2; do \"$0\" run -o p.tally ./echo; done' '{HEAPTALLY}'\n")
    terminal.expect(r"ready \d")
    terminal.type(CTRL_C)
    terminal.expect("Saved p.tally")
    assert terminal.expect(rf"{PROMPT}|ready \d")[0] == PROMPT


def test_a_program_that_handles_ctrl_c_gets_each_once(terminal):
    terminal.record("./echo catching")
    for _ in range(3):
        terminal.type(CTRL_C)
        terminal.expect("caught")
        terminal.type("more\n")
        terminal.expect("heard more")
    terminal.type(CTRL_D)
    assert terminal.status() == 13
    assert terminal.report()["complete"]


@pytest.mark.parametrize("options", ["", "--leaks"])
def test_ctrl_z_stops_the_job_and_fg_goes_on_with_nothing_lost(terminal, options):
    program, _ = terminal.record(f"{options} ./echo")
    for word in "one", "two":
        terminal.type(CTRL_Z)
        terminal.expect(f"Stopped.*{PROMPT}")
        wait_for(lambda: state(program) == "T")
        terminal.type("fg\n")
        wait_for(lambda: state(program) != "T")
        terminal.type(f"{word}\n")
        terminal.expect(f"heard {word}")
    terminal.type(CTRL_D)
    assert terminal.status() == 10
    report = terminal.report()
    assert report["complete"] and report["heap"]["temporary"] == 200000


def test_a_program_that_stops_itself_gives_the_terminal_back(terminal):
    # As an editor does for Ctrl-Z, which it reads as a key.
    terminal.record("sh -c 'echo ready $$ $PPID; kill -TSTP $$; exec ./echo'")
    terminal.expect(f"Stopped.*{PROMPT}")
    terminal.type("fg\n")
    terminal.expect(r"ready \d")
    terminal.type(CTRL_D)
    assert terminal.status() == 10
    assert terminal.report()["complete"]


@pytest.mark.parametrize("is_stopped", [False, True], ids=["running", "stopped"])
def test_a_closed_terminal_ends_the_program_and_leaves_a_whole_profile(terminal, is_stopped):
    pids = terminal.record("./echo")
    if is_stopped:
        terminal.type(CTRL_Z)
        terminal.expect(f"Stopped.*{PROMPT}")
    terminal.close()
    wait_for(lambda: all(state(pid) == "Z" for pid in pids))
    report = terminal.report()
    # The end of its input may reach the program before the signal does.
    assert report["complete"] and report["exit"] in (10, 129, 143)


def test_a_program_that_ignores_the_closed_terminal_is_recorded_to_its_end(terminal):
    os.mkfifo(terminal.lab.path / "gate")
    pids = terminal.record("sh -c 'trap \"\" HUP; echo ready $$ $PPID; exec ./echo <gate >output'")
    terminal.close()
    (terminal.lab.path / "gate").write_text("late\n")
    wait_for(lambda: all(state(pid) == "Z" for pid in pids))
    report = terminal.report()
    assert (report["complete"], report["exit"], report["heap"]["temporary"]) == (True, 10, 100000)
